/*
 * push_log.h
 *	  The logged table in which a push stream keeps its chunks.
 *
 * Writers add chunks that have no offsets.  The stream's intake numbers those that it can see,
 * which are those that have committed; so offsets follow the order of commits, and no reader can
 * pass a row that is yet to appear.
 */
#ifndef STREAMING_PUSH_LOG_H
#define STREAMING_PUSH_LOG_H

#include "catalog/tables.h"
#include "monitor/shared.h"
#include "staging/chunk.h"

typedef struct LoggedChunk
{
	ItemPointerData tid;
	int64 next_offset; /* after its last row; -1 until it is numbered */
	int64 transaction_rows;
	bool continued;
	int64 transaction; /* groups the chunks of one commit until they are numbered */
	Ticket written;
	int32 nrows;
	int32 future_rows;
	int32 size;
	TimestampTz max_event_time; /* for a mark, which has no rows, the watermark */
	Datum packed;				/* valid while its scan is on this row */
} LoggedChunk;

/* Returns the new table's OID. */
extern Oid push_log_create(const Object *stream);

extern void push_log_append(const Stream *stream, ChunkWriter *rows);
extern void push_log_append_mark(const Stream *stream, TimestampTz watermark);

/* Scans in order of offset: the chunks that end after this one, or those not numbered yet. */
extern void push_log_scan_after(CatalogScan *scan, const Stream *stream, int64 offset);
extern void push_log_scan_new(CatalogScan *scan, const Stream *stream);

/* Scans all that a snapshot sees: the numbered chunks in order, then the others. */
extern void push_log_scan_all(CatalogScan *scan, const Stream *stream, Snapshot snapshot);
extern bool push_log_next(CatalogScan *scan, LoggedChunk *chunk);

/* Stores a chunk's next_offset, transaction_rows and continued. */
extern void push_log_number(const Stream *stream, const LoggedChunk *chunk);
extern void push_log_delete(const Stream *stream, LoggedChunk *chunk);

#endif
