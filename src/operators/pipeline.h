/*
 * pipeline.h
 *	  The stages of one view, wired together.
 */
#ifndef STREAMING_PIPELINE_H
#define STREAMING_PIPELINE_H

#include "operators/stage.h"

/* Where the rows of one stream go in.  Fill the slot, then push. */
typedef struct Inlet
{
	TupleTableSlot *row;
	bool updating;
	List *stages;
} Inlet;

typedef struct Pipeline
{
	Run run;
	Inlet *inlets;	 /* parallel to the plan's streams */
	List *stages;	 /* upstream first; the result is last */
	bool expires;	 /* the watermark frees some of its state */
	bool holds_rows; /* and not all of that is groups */
} Pipeline;

/* Builds it in the current memory context.  The descriptor is that of the view's table. */
extern Pipeline *pipeline_build(const ViewPlan *plan, TupleDesc result_desc);

/* The StoreLayouts of its tables: those of its state, then that of its result. */
extern List *pipeline_layouts(const Pipeline *pipeline);

/* Tells it the OIDs of those tables. */
extern void pipeline_attach(Pipeline *pipeline, List *relids);

/*
 * Gives its stages filters that outlive it, for one who builds it anew whenever a table has been
 * vacuumed.  Pass NIL the first time, in lasting memory, and from then on what that has returned.
 */
extern List *pipeline_lend_filters(Pipeline *pipeline, List *filters);

/* Call this in the memory of the run's expressions, which it resets. */
extern void pipeline_push(Pipeline *pipeline, const Inlet *inlet, int weight);
extern void pipeline_flush(Pipeline *pipeline);

/* Readies it for a new run, whether the last was flushed or rolled back. */
extern void pipeline_reset(Pipeline *pipeline);

#endif
