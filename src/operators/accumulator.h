/*
 * accumulator.h
 *	  One aggregate call, driven through the server's own support functions.
 *
 * Its state has two forms: the live one that rows are added to, and the stored one that the plan
 * chose.  Live states belong to the memory of the AggState's current context.
 */
#ifndef STREAMING_ACCUMULATOR_H
#define STREAMING_ACCUMULATOR_H

#include "operators/stage.h"

typedef struct Accumulator Accumulator;

typedef struct LiveState
{
	Datum value;
	bool null;
	bool unset; /* the first input that is not null becomes the state */
} LiveState;

/* Aggregate functions look to this node for their memory.  Set its curaggcontext first. */
extern AggState *accumulator_host(void);

extern Accumulator *accumulator_make(const AggregateCall *call, AggState *host);

/* If not, accumulator_start() has no use for the stored state. */
extern bool accumulator_carries_on(const Accumulator *self);

/* Begins a run for one group.  stored is NULL for a new group. */
extern void accumulator_start(Accumulator *self, LiveState *state, const NullableDatum *stored);

/* Adds a row to the state of each. */
extern void accumulators_add(Accumulator **each, int count, LiveState *states, ExprContext *context,
							 TupleTableSlot *row);

/* Ends the run, given the same stored state again, and returns the new one. */
extern NullableDatum accumulator_store(Accumulator *self, LiveState *state,
									   const NullableDatum *stored);

/* A stored state, less the rows that were added to a live one that began empty. */
extern NullableDatum accumulator_subtract(Accumulator *self, NullableDatum stored,
										  LiveState *removed);

/* The stored state for the rows of two.  It may be one of them. */
extern NullableDatum accumulator_merge(Accumulator *self, NullableDatum a, NullableDatum b);

extern NullableDatum accumulator_result(Accumulator *self, NullableDatum stored);

#endif
