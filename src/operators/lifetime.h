/*
 * lifetime.h
 *	  Judging rows by the watermark, and freeing the state that it has passed.
 */
#ifndef STREAMING_LIFETIME_H
#define STREAMING_LIFETIME_H

#include "operators/stage.h"

/* DT_NOEND if there is no deadline, or the row has a null for it. */
extern TimestampTz deadline_of(const Deadline *deadline, const TupleTableSlot *row);

/* If the input row is late for the stage's step, reports that and returns true. */
extern bool lifetime_refuses(Stage *stage, TupleTableSlot *row, int weight);

/*
 * The expiry, or else the first time after the watermark, where the search for such times begins.
 */
extern TimestampTz lifetime_after(TimestampTz expiry, TimestampTz watermark);

/* When what is kept of an input row may go.  That is always after the watermark. */
extern TimestampTz lifetime_expiry(const Stage *stage, const TupleTableSlot *row);

/*
 * Calls the function for each row of the stage's table whose expiry the watermark reaches in this
 * run, earliest first.  It may delete the row, and must not update any.  NULL just deletes.
 */
extern void lifetime_expire(Stage *stage, void (*expire)(Stage *stage, TupleTableSlot *stored));

#endif
