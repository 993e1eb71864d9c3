/*
 * wakeup.h
 *	  A worker's sleep, which its latch or another thread can end.
 */
#ifndef STREAMING_WAKEUP_H
#define STREAMING_WAKEUP_H

#include "datatype/timestamp.h"

/* Writing a byte to this wakes the worker.  It never blocks, and is never closed. */
extern int wakeup_descriptor(void);

/* Sleeps until woken, or until then, which may be DT_NOEND. */
extern void wakeup_wait(TimestampTz until);

#endif
