/*
 * push_log.c
 *	  The logged table in which a push stream keeps its chunks.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "monitor/board.h"
#include "sources/push_log.h"

enum
{
	COLUMN_NEXT_OFFSET,
	COLUMN_TRANSACTION_ROWS,
	COLUMN_TRANSACTION,
	COLUMN_WRITTEN,
	COLUMN_MAX_EVENT_TIME,
	COLUMN_NROWS,
	COLUMN_FUTURE_ROWS,
	COLUMN_SIZE,
	COLUMN_CONTINUED,
	COLUMN_CHUNK,
	NCOLUMNS
};

static char *
table_name(const Object *stream)
{
	return psprintf("pushed_%d", stream->id);
}

static char *
index_name(const Object *stream)
{
	return psprintf("pushed_%d_index", stream->id);
}

/* All but small chunks are stored out of line, so numbering them does not log them again. */
Oid
push_log_create(const Object *stream)
{
	catalog_execute(psprintf("CREATE TABLE streaming.%1$s (next_offset bigint, transaction_rows "
							 "bigint, transaction bigint, written timestamptz, max_event_time "
							 "timestamptz, nrows integer, future_rows integer, size integer, "
							 "continued boolean, chunk bytea);"
							 "ALTER TABLE streaming.%1$s ALTER chunk SET STORAGE EXTERNAL, "
							 "REPLICA IDENTITY FULL;"
							 "CREATE INDEX %2$s ON streaming.%1$s (next_offset)",
							 table_name(stream), index_name(stream)));
	return catalog_relation(table_name(stream), false);
}

static void
append(const Stream *stream, const ChunkWriter *rows, Datum packed, int32 size)
{
	Datum values[NCOLUMNS] = {
		[COLUMN_TRANSACTION] = Int64GetDatum(U64FromFullTransactionId(GetTopFullTransactionId())),
		[COLUMN_WRITTEN] = TimestampTzGetDatum(shared_ticket()),
		[COLUMN_MAX_EVENT_TIME] = TimestampTzGetDatum(rows->max_event_time),
		[COLUMN_NROWS] = Int32GetDatum(rows->nentries),
		[COLUMN_FUTURE_ROWS] = Int32GetDatum(rows->future_rows),
		[COLUMN_SIZE] = Int32GetDatum(size),
		[COLUMN_CHUNK] = packed,
	};
	bool nulls[NCOLUMNS] = {[COLUMN_NEXT_OFFSET] = true, [COLUMN_CHUNK] = size == 0};
	Relation table = table_open(linitial_oid(stream->object->parts), RowExclusiveLock);
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(table), values, nulls);

	CatalogTupleInsert(table, tuple);
	heap_freetuple(tuple);
	table_close(table, NoLock);
	board_poke_at_commit(stream->relid);
}

void
push_log_append(const Stream *stream, ChunkWriter *rows)
{
	append(stream, rows, chunk_finish(rows), rows->buffer.len);
}

void
push_log_append_mark(const Stream *stream, TimestampTz watermark)
{
	ChunkWriter no_rows = {.max_event_time = watermark};

	append(stream, &no_rows, (Datum) 0, 0);
}

void
push_log_scan_after(CatalogScan *scan, const Stream *stream, int64 offset)
{
	ScanKeyData key;

	ScanKeyInit(&key, COLUMN_NEXT_OFFSET + 1, BTGreaterStrategyNumber, F_INT8GT,
				Int64GetDatum(offset));
	catalog_begin(scan, table_name(stream->object), index_name(stream->object), 1, &key);
}

void
push_log_scan_new(CatalogScan *scan, const Stream *stream)
{
	ScanKeyData key;

	ScanKeyEntryInitialize(&key, SK_ISNULL | SK_SEARCHNULL, COLUMN_NEXT_OFFSET + 1, InvalidStrategy,
						   InvalidOid, InvalidOid, InvalidOid, (Datum) 0);
	catalog_begin(scan, table_name(stream->object), index_name(stream->object), 1, &key);
}

void
push_log_scan_all(CatalogScan *scan, const Stream *stream, Snapshot snapshot)
{
	catalog_begin_at(scan, table_name(stream->object), index_name(stream->object), 0, NULL,
					 snapshot);
}

bool
push_log_next(CatalogScan *scan, LoggedChunk *chunk)
{
	const Datum *values = scan->values;

	if (!catalog_next(scan))
		return false;
	chunk->tid = scan->tid;
	chunk->next_offset =
		scan->nulls[COLUMN_NEXT_OFFSET] ? -1 : DatumGetInt64(values[COLUMN_NEXT_OFFSET]);
	chunk->transaction_rows = DatumGetInt64(values[COLUMN_TRANSACTION_ROWS]);
	chunk->continued = DatumGetBool(values[COLUMN_CONTINUED]);
	chunk->transaction = DatumGetInt64(values[COLUMN_TRANSACTION]);
	chunk->written = DatumGetTimestampTz(values[COLUMN_WRITTEN]);
	chunk->nrows = DatumGetInt32(values[COLUMN_NROWS]);
	chunk->future_rows = DatumGetInt32(values[COLUMN_FUTURE_ROWS]);
	chunk->size = DatumGetInt32(values[COLUMN_SIZE]);
	chunk->max_event_time = DatumGetTimestampTz(values[COLUMN_MAX_EVENT_TIME]);
	chunk->packed = values[COLUMN_CHUNK];
	return true;
}

void
push_log_number(const Stream *stream, const LoggedChunk *chunk)
{
	Relation table = table_open(linitial_oid(stream->object->parts), RowExclusiveLock);
	int columns[] = {COLUMN_NEXT_OFFSET + 1, COLUMN_TRANSACTION_ROWS + 1, COLUMN_CONTINUED + 1};
	Datum values[] = {Int64GetDatum(chunk->next_offset), Int64GetDatum(chunk->transaction_rows),
					  BoolGetDatum(chunk->continued)};
	bool nulls[lengthof(columns)] = {0};
	HeapTupleData old = {.t_self = chunk->tid};
	HeapTuple new;
	Buffer buffer;

	if (!heap_fetch(table, SnapshotAny, &old, &buffer, false))
		elog(ERROR, "a chunk of stream \"%s\" has vanished", stream->name);
	new = heap_modify_tuple_by_cols(&old, RelationGetDescr(table), lengthof(columns), columns,
									values, nulls);
	ReleaseBuffer(buffer);
	CatalogTupleUpdate(table, &old.t_self, new);
	heap_freetuple(new);
	table_close(table, NoLock);
}

/* Never by TRUNCATE, which would take rows from under a running dump or a writer. */
void
push_log_delete(const Stream *stream, LoggedChunk *chunk)
{
	Relation table = table_open(linitial_oid(stream->object->parts), RowExclusiveLock);

	CatalogTupleDelete(table, &chunk->tid);
	table_close(table, NoLock);
}
