/*
 * aggregate.h
 *	  Moving groups from a GROUP BY in one process to its like in another.
 */
#ifndef STREAMING_AGGREGATE_H
#define STREAMING_AGGREGATE_H

#include "operators/stage.h"

/* For a run that hands over: passes on each group's new row for the state table. */
extern void aggregate_hand_over(Stage *stage);

/*
 * Takes such a row, whose values must last for the run.  No row with its key may come in the run.
 */
extern void aggregate_adopt(Stage *stage, const TupleTableSlot *state);

#endif
