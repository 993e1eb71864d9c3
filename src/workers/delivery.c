/*
 * delivery.c
 *	  One bounded run of a sink: reading its source, and writing batches to its target.
 *
 * A commit that takes rows back is never split: its halves could delete a key that is still there.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/table.h"
#include "access/tableam.h"
#include "commands/trigger.h"
#include "common/string.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "attempt.h"
#include "catalog/dead_letters.h"
#include "catalog/sink_records.h"
#include "sinks/pairing.h"
#include "staging/originals.h"
#include "workers/delivery.h"
#include "workers/durability.h"

#define BYTES_PER_RUN (8 * 1024 * 1024)

/* A call of a target's write(), which may be rolled back. */
typedef struct Writing
{
	Sink *sink;
	SinkBatch batch;
} Writing;

typedef struct Rehearsal
{
	const Delivery *delivery;
	SinkBatch batch;
} Rehearsal;

Delivery
delivery_begin(Sink *sink, StreamReport report)
{
	Delivery delivery = {sink, .before = counters_load(sink->object->id),
						 .began = GetCurrentTimestamp()};

	delivery.counters = delivery.before;
	stream_check_select(sink->source, sink->owner);
	delivery.reader = reader_open(sink->source, sink->object->id, report, NIL);
	if (sink->target->external)
		reader_defer_replays(delivery.reader, delivery.counters.batches);
	return delivery;
}

/*
 * Is each commit a batch of its own?  A table has many, of which a copy by key needs only the sum.
 */
static bool
goes_by_commits(const Sink *sink)
{
	if (sink->source->source == SOURCE_TABLE)
		return sink->target->external || !sink->updating || sink->key == NIL;
	return sink->source->source == SOURCE_VIEW && !sink->complete &&
		   (sink->retracts || !sink->target->external);
}

/* A sink's first rows are all inserts, so they can be cut anywhere. */
static void
choose_cuts(const Sink *sink, Reader *reader)
{
	Cursor *cursor = reader->cursors;
	int64 snapshot_end;

	if (!stream_begins_with_rows(sink->source))
		return;
	snapshot_end = sink_record_load(sink->object->id).snapshot_end;
	reader->indivisible = sink->retracts || goes_by_commits(sink);
	if (cursor->position->next_offset < snapshot_end && !sink->complete)
	{
		reader->indivisible = false;
		cursor->limit = snapshot_end;
	}
}

/*
 * A whole result goes with the run that reaches the end of the changelog.  So that must not be left
 * to a run that would find only the first rows of other readers, and nothing to deliver.
 */
static void
pass_others_rows(Reader *reader)
{
	const Stream *view = reader->stream;
	Position *position = reader->cursors->position;
	ListCell *cell;

	while (reader_has_more(reader))
	{
		foreach (cell, source_of(view)->fetch(view, &reader->report, 0, position->next_offset))
		{
			const Chunk *chunk = lfirst(cell);

			if (chunk->entries != chunk->end)
				return;
			position->next_offset = chunk->next_offset;
		}
		CHECK_FOR_INTERRUPTS();
	}
}

static Gathering
gather(const Sink *sink, Reader *reader, int64 cap)
{
	Gathering gathering = {.capacity = 256, .room = cap, .cap = cap};
	int64 end = reader->ncursors > 0 ? reader->cursors->limit : 0;

	choose_cuts(sink, reader);
	gathering.rows = palloc(sizeof(InputRow) * gathering.capacity);
	while ((!gathering.winding_up || reader->indivisible) && reader_take(reader, 0, &gathering))
		gathering.winding_up = gathering.bytes >= BYTES_PER_RUN;
	if (reader->ncursors > 0)
		reader->cursors->limit = end;
	if (sink->complete)
		pass_others_rows(reader);
	return gathering;
}

static DeadLetter
letter_about(const Delivery *delivery, const InputRow *row)
{
	if (row == NULL)
		return (DeadLetter){delivery->sink->object, REASON_ERROR};
	return (DeadLetter){delivery->sink->object,
						REASON_ERROR,
						.stream = delivery->sink->source->object,
						.topic = row->cursor->position->topic,
						.partition = row->cursor->position->partition,
						.offset = row->offset,
						.reader = delivery->sink->object,
						.again = row->cursor->again};
}

static void
refuse(Delivery *delivery, const Change *change, const char *error)
{
	DeadLetter letter = letter_about(delivery, change->input);

	if (delivery->sink->options.on_error == POLICY_STOP)
	{
		delivery->failure = psprintf("%s%s To set such rows aside, ALTER SINK with SET (on_error = "
									 "'skip') and then RESUME.",
									 error, pg_str_endswith(error, ".") ? "" : ".");
		return;
	}
	letter.error = error;
	letter.payload = sink_change_to_json(delivery->sink, change, delivery->sink->updating);
	if (change->input && !delivery->sink->retracts && !delivery->sink->complete)
		letter.original = original_of_row(delivery->sink->source, change->values, change->nulls);
	dead_letter_record(&letter);
	delivery->set_aside = true;
}

/* Deferred triggers would fire at the view's commit, where their errors would be the view's. */
static void
write_inside(void *argument)
{
	Writing *writing = argument;

	AfterTriggerSetState(makeNode(ConstraintsSetStmt));
	writing->sink->target->write(writing->sink, &writing->batch);
}

static void
account_for(Delivery *delivery, const SinkBatch *batch)
{
	delivery->wrote = true;
	delivery->counters.batches++;
	for (int i = 0; i < batch->nchanges && delivery->failure == NULL; i++)
	{
		if (batch->changes[i].refusal)
			refuse(delivery, &batch->changes[i], batch->changes[i].refusal);
		else
			delivery->counters.rows_out++;
	}
}

/* A row that a policy forbids has the code of a missing right, which is no fault of the row. */
static bool
blames_row(const ErrorData *error)
{
	return attempt_blames_data(error) ||
		   (error->funcname && strcmp(error->funcname, "ExecWithCheckOptions") == 0);
}

/* Returns an error that its rows are to blame for, or NULL. */
static ErrorData *
try_batch(const Delivery *delivery, SinkBatch batch)
{
	Sink *sink = delivery->sink;
	Writing writing = {sink, batch};
	ErrorData *error = NULL;

	writing.batch.id = delivery->counters.batches + 1;
	if (sink->target->external)
		sink->target->write(sink, &writing.batch);
	else
		error = attempt(write_inside, &writing);
	if (error && (!blames_row(error) || batch.nchanges == 0))
		ReThrowError(error);
	return error;
}

/* Marks the changes that the target refuses.  Returns whether it took any. */
static bool
find_refusals(const Delivery *delivery, SinkBatch batch)
{
	ErrorData *error = try_batch(delivery, batch);
	int half = batch.nchanges / 2;
	bool taken;

	if (error == NULL)
		return true;
	if (half == 0)
		batch.changes->refusal = attempt_describe(error);
	FreeErrorData(error);
	if (half == 0)
		return false;
	taken = find_refusals(delivery, (SinkBatch){0, batch.changes, half, batch.whole});
	return find_refusals(delivery, (SinkBatch){0, batch.changes + half, batch.nchanges - half,
											   batch.whole && !taken}) ||
		   taken;
}

static void
rehearse(void *argument)
{
	const Rehearsal *rehearsal = argument;

	find_refusals(rehearsal->delivery, rehearsal->batch);
}

/* Halves of a whole result would each pass for all of it, so they are only tried, and undone. */
static void
write_all_but_refused(Delivery *delivery, SinkBatch batch)
{
	ErrorData *error;
	int kept = 0;

	attempt_glance(rehearse, &(Rehearsal){delivery, batch});
	for (int i = 0; i < batch.nchanges; i++)
	{
		if (batch.changes[i].refusal)
			refuse(delivery, &batch.changes[i], batch.changes[i].refusal);
		else
			batch.changes[kept++] = batch.changes[i];
	}
	batch.nchanges = kept;
	if ((error = try_batch(delivery, batch)) != NULL)
		delivery->failure = psprintf("its target refuses the whole result, and no one row is to "
									 "blame: %s",
									 attempt_describe(error));
	else
		account_for(delivery, &batch);
}

static void
write_batch(Delivery *delivery, SinkBatch batch)
{
	ErrorData *error = try_batch(delivery, batch);
	int half = batch.nchanges / 2;

	if (error == NULL)
		account_for(delivery, &batch);
	else if (delivery->sink->options.on_error == POLICY_STOP || (half == 0 && !batch.whole))
		refuse(delivery, batch.changes, attempt_describe(error));
	else if (batch.whole)
		write_all_but_refused(delivery, batch);
	else
	{
		FreeErrorData(error);
		write_batch(delivery, (SinkBatch){0, batch.changes, half});
		write_batch(delivery, (SinkBatch){0, batch.changes + half, batch.nchanges - half});
	}
}

static TimestampTz
event_time_of(const Sink *sink, const Change *change)
{
	int column = sink->time_column;

	if (column < 0 || change->nulls[column] ||
		TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(change->values[column])))
		return DT_NOBEGIN;
	return DatumGetTimestampTz(change->values[column]);
}

static SinkBatch
read_changes(Delivery *delivery, const ChunkCodec *codec, const InputRow *rows, int nrows)
{
	const Sink *sink = delivery->sink;
	Size width = sink->source->desc->natts;
	Datum *values = palloc_extended(sizeof(Datum) * width * nrows, MCXT_ALLOC_HUGE);
	bool *nulls = palloc_extended(sizeof(bool) * width * nrows, MCXT_ALLOC_HUGE);
	SinkBatch batch = {.changes = palloc_extended(sizeof(Change) * nrows, MCXT_ALLOC_HUGE)};

	for (int i = 0; i < nrows; i++)
	{
		const ChunkEntry *entry = rows[i].entry;
		Change *change = &batch.changes[batch.nchanges];

		if (unlikely(entry->flags & ENTRY_UNDECODABLE))
		{
			reader_record_undecodable(delivery->reader, sink->object, &rows[i]);
			delivery->set_aside = true;
			continue;
		}
		*change = (Change){(entry->flags & ENTRY_RETRACTION) ? CHANGE_DELETE : CHANGE_INSERT,
						   values + width * i, nulls + width * i, .input = &rows[i]};
		chunk_read_row(codec, entry, change->values, change->nulls);
		change->event_time = event_time_of(sink, change);
		batch.nchanges++;
	}
	delivery->counters.rows_in += batch.nchanges;
	if (sink->retracts)
		pairing_net(&batch, sink);
	return batch;
}

static Change
copy_row(const Sink *sink, TupleTableSlot *row)
{
	HeapTuple tuple = ExecCopySlotHeapTuple(row);
	Change change = {CHANGE_INSERT, palloc(sizeof(Datum) * sink->desc->natts),
					 palloc(sizeof(bool) * sink->desc->natts)};

	if (HeapTupleHasExternal(tuple))
		tuple = toast_flatten_tuple(tuple, sink->desc);
	heap_deform_tuple(tuple, sink->desc, change.values, change.nulls);
	change.event_time = event_time_of(sink, &change);
	return change;
}

static void
add_whole_result(const Sink *sink, SinkBatch *batch, Snapshot snapshot)
{
	Relation table = table_open(sink->source->relid, AccessShareLock);
	TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(table, NULL);
	int capacity = batch->nchanges;

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (batch->nchanges == capacity)
		{
			capacity = Max(capacity * 2, 64);
			batch->changes = repalloc_huge(batch->changes, sizeof(Change) * capacity);
		}
		batch->changes[batch->nchanges++] = copy_row(sink, row);
	}
	batch->whole = true;
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	table_close(table, NoLock);
}

/* A snapshot of the view, and the reader's end moved to the commit that it shows. */
static Snapshot
snapshot_at_end(Reader *reader)
{
	for (;;)
	{
		Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
		int64 end = counters_load(reader->stream->object->id).changes;

		if (end == reader->cursors->limit)
			return snapshot;
		reader->cursors->limit = reader->report.partitions->end = end;
		UnregisterSnapshot(snapshot);
		CHECK_FOR_INTERRUPTS();
	}
}

/* The result is given only at the end of the changelog: a sink that is behind skips to the last. */
static void
write_rows(Delivery *delivery, const ChunkCodec *codec, const InputRow *rows, int nrows,
		   Snapshot result)
{
	const Sink *sink = delivery->sink;
	SinkBatch batch = read_changes(delivery, codec, rows, nrows);

	if (sink->options.emit == EMIT_INSERTS && sink->retracts)
		pairing_keep_only(&batch, CHANGE_INSERT);
	if (sink->complete)
	{
		pairing_keep_only(&batch, CHANGE_DELETE);
		if (!sink->updating)
			batch.nchanges = 0;
		if (!reader_has_more(delivery->reader))
			add_whole_result(sink, &batch, result);
	}
	if (batch.nchanges > 0 || batch.whole)
		write_batch(delivery, batch);
}

void
delivery_run(Delivery *delivery, Task *task)
{
	Sink *sink = delivery->sink;
	Snapshot result = sink->complete ? snapshot_at_end(delivery->reader) : NULL;
	Gathering gathering =
		gather(sink, delivery->reader, task_row_cap(task, sink->options.max_batch_rows));
	const ChunkCodec *codec = chunk_codec(sink->source);
	int end;

	task->rows += gathering.nrows;
	delivery->set_aside = delivery->reader->replayed_until != DT_NOBEGIN;
	if (sink->target->external && gathering.nrows > 0 && sink->source->source != SOURCE_KAFKA)
		durability_await();
	else if (sink->target->durable && gathering.nrows > 0)
		durability_require_standbys();
	for (int first = 0; first < gathering.nrows && delivery->failure == NULL; first = end)
	{
		end = goes_by_commits(sink) ? first + 1 : gathering.nrows;
		while (end < gathering.nrows && !gathering.rows[end].begins_transaction)
			end++;
		write_rows(delivery, codec, gathering.rows + first, end - first, result);
		if (sink->failure)
			delivery->failure = sink->failure;
	}
	if (result)
		UnregisterSnapshot(result);
}

BatchReport
delivery_report(const Delivery *delivery)
{
	return (BatchReport){.batch_id = delivery->wrote ? delivery->counters.batches : 0,
						 .started_at = delivery->began,
						 .rows_in = delivery->counters.rows_in - delivery->before.rows_in,
						 .rows_out = delivery->counters.rows_out - delivery->before.rows_out,
						 .watermark = DT_NOBEGIN,
						 .lag_rows = reader_lag(delivery->reader)};
}

void
delivery_save(Delivery *delivery)
{
	if (reader_save(delivery->reader))
		counters_save(&delivery->counters);
}
