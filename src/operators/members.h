/*
 * members.h
 *	  The input rows of each group, for the aggregates that have no state to keep.
 *
 * A group is named by a row that begins with its keys.
 */
#ifndef STREAMING_MEMBERS_H
#define STREAMING_MEMBERS_H

#include "operators/stage.h"

extern Stage *members_stage(const AggregateStep *step);

extern void members_put(Stage *stage, const TupleTableSlot *row, int weight);
extern void members_delete(Stage *stage, const TupleTableSlot *group);

/* The value of the step's nth extreme, in the current memory context. */
extern NullableDatum members_extreme(Stage *stage, const TupleTableSlot *group, int index);

/*
 * Makes the group's rows the subquery's input, in the order that they came; a session's, by time.
 */
extern void members_feed(Stage *stage, const TupleTableSlot *group, Subquery *subquery);

#endif
