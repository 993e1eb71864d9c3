/*
 * barrier.h
 *	  Waiting, in a user's session, for a stream or view to catch up with the present.
 */
#ifndef STREAMING_BARRIER_H
#define STREAMING_BARRIER_H

#include "catalog/objects.h"
#include "monitor/board.h"

/*
 * Like object_by_relid(), but keeps no lock, which DROP EXTENSION would wait for as long as we do.
 */
extern Object *barrier_find(Oid relid);

/*
 * Returns once a view has committed all that its streams hold now, or a stream has found where they
 * end.  Raises an error if that cannot happen, or has not by the deadline, which may be DT_NOEND.
 */
extern void barrier_wait(const Object *object, TimestampTz deadline);

/* The same for a stream, returning its report. */
extern StreamReport barrier_report(const Object *stream, TimestampTz deadline);

/* Waits until a stream has itself read all that its source holds now. */
extern void barrier_wait_until_staged(const Object *stream, TimestampTz deadline);

#endif
