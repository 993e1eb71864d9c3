/*
 * changelog.h
 *	  The changes of a continuous view, logged for those who read it.
 *
 * Each is a row that was added or taken back.  The log has one partition, which ends at the view's
 * counter "changes".  A reader is any object with an input on the view, and reads through
 * view_source.  All that is here needs the view's object lock.
 */
#ifndef STREAMING_CHANGELOG_H
#define STREAMING_CHANGELOG_H

#include "executor/tuptable.h"

#include "catalog/progress.h"
#include "catalog/stream.h"

/* Adds the log to the view's parts, unless it has one.  The caller saves the object. */
extern void changelog_create(Object *view);

/* Logs the changes of one transaction. */
typedef struct ChangeWriter ChangeWriter;

/*
 * The counters must be as the transaction found them.  They are kept up to date, for the caller to
 * save.
 */
extern ChangeWriter *changelog_begin(const Stream *view, Counters *counters);

/*
 * Changes are added between a rewind and a flush, all in one subtransaction.  A rewind forgets
 * those since the last flush, whose subtransaction must have been rolled back.
 */
extern void changelog_rewind(ChangeWriter *writer);
extern void changelog_add(ChangeWriter *writer, TupleTableSlot *row, int weight);
extern void changelog_flush(ChangeWriter *writer);

/* Registers a reader, which will get the view's present rows if it wants them, and then all
 * changes.  Returns the offset between the two. */
extern int64 changelog_add_reader(const Stream *view, int32 reader, bool with_rows);

/* The reader that is furthest behind; NULL if all have reached the end. */
extern Object *changelog_laggard(const Object *view, int64 end);

/*
 * Deletes some of what every reader has passed, if it is old enough.  Returns when to call again.
 */
extern TimestampTz changelog_reclaim(const Object *view, int64 retention);

#endif
