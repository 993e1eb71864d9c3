/*
 * summary.h
 *	  What GROUP BY keeps of each group, and the row that it makes of that.
 *
 * A group's row in the state table holds, in this order:
 *
 *	key_n		its keys
 *	state_n		the stored state of each call
 *	closes_at	when it expires, if the step has an expiry
 *	shown		whether it has a row downstream, unless it only passes one on when it closes
 *	output_n	in that case too, the columns of that row which are not just keys
 *
 * For aggregates that have no state, the group's input rows are kept in a second table.
 */
#ifndef STREAMING_SUMMARY_H
#define STREAMING_SUMMARY_H

#include "operators/accumulator.h"
#include "operators/groups.h"
#include "operators/vetting.h"

/* The first field of the stages that aggregate. */
typedef struct Summary
{
	Stage stage;
	const AggregateStep *step;
	int nkeys;
	int ncalls;
	int nstates; /* live ones: for each call, and again for the rows taken back if there are any */
	Accumulator **accumulators;
	bool carries_on; /* one of those needs a group's stored state to begin */
	AggState *host;
	Groups groups;
	bool closing; /* all rows of this run have come, so groups may close */
	Vetting *vetting;
	struct Slices *slices; /* or NULL */
	Hazard adding;
	Hazard computing;

	int closes_at_column; /* in the state table, or -1 */
	int shown_column;	  /* likewise */
	int *output_columns;  /* where each output is found in the state table */
	List *all_outputs;

	Operand condition;
	Operand *outputs;
	bool has_output;
	TupleTableSlot *group_key; /* for dead letters */
	TupleTableSlot *group_row; /* keys and results, as the condition and outputs expect */
	TupleTableSlot *old_output;
	TupleTableSlot *new_output;
} Summary;

/* The stage must still give the layout its indexes, and initialize the groups. */
extern void summary_init(Summary *self, const AggregateStep *step);

/* Begins live states, from a group's stored row or else empty, in the memory of the groups. */
extern void summary_start(Summary *self, LiveState *states, const TupleTableSlot *stored);

/* Returns false if the row failed, and has left the states unfit for use. */
extern bool summary_add(Summary *self, LiveState *states, TupleTableSlot *row, int weight);

/* Writes the groups by this function.  After the last time in a run, it ends those that expire. */
extern void summary_spill(Summary *self, GroupWriter write);
extern void summary_flush(Summary *self, GroupWriter write);

/* Passes on the final row of a group that has this state, if it has one. */
extern void summary_emit(Summary *self, const TupleTableSlot *state);

/* Takes back the row that a stored group shows, if any. */
extern void summary_retract(Summary *self, const TupleTableSlot *stored);

/*
 * Passes on what changes from a group's stored row, which was read last, to its new one; and stores
 * that, unless the group closes in this run.  stored is NULL for a new group.
 */
extern void summary_save(Summary *self, const TupleTableSlot *stored, TupleTableSlot *state);

#endif
