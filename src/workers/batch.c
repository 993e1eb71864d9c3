/*
 * batch.c
 *	  One micro-batch of a view: its input, its results and its progress, in one transaction.
 *
 * Input is gathered and run a few megabytes at a time, so a batch's memory does not depend on its
 * size.  All its rows are judged by the watermark that it began with.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "monitor/status.h"
#include "parallel/spreading.h"
#include "streaming.h"
#include "workers/batch.h"
#include "workers/gather.h"

#define DEFAULT_MAX_ROWS 1000000

#define MIN_RUN_BYTES (MAX_RUN_BYTES / 8)

/* After this long, a batch ends as soon as it can, so that other tasks get their turns. */
#define TARGET_DURATION_MS 200

/* How often the watermark is saved while it is gaining idle time and windows are open. */
#define IDLE_STEP_MS 1000

typedef struct Work
{
	Batch *batch;
	Engine *engine;
	int nreaders;
	Reader **readers;
	Counters counters;
	Outcome outcome;
	List *undecodable; /* InputRows */
	MemoryContext memory;
} Work;

int64
batch_watermark_delay(const Engine *engine, const Stream *stream)
{
	int64 own = engine->view->options.watermark_delay;

	return own != OPTION_OFF ? own : stream->watermark_delay;
}

/* Recording these makes other views wait for our commit, so they are kept until just before it. */
static void
count_rows(Work *work, const Gathering *gathering)
{
	MemoryContext caller = MemoryContextSwitchTo(work->memory);

	work->batch->report.rows_in += gathering->nrows;
	work->counters.rows_in -= gathering->again;
	for (int i = 0; gathering->flags != 0 && i < gathering->nrows; i++)
	{
		const InputRow *row = &gathering->rows[i];
		InputRow *copy;

		if (likely((row->entry->flags & (ENTRY_FUTURE | ENTRY_UNDECODABLE)) == 0))
			continue;
		if (row->entry->flags & ENTRY_FUTURE)
		{
			work->counters.future_rows += !row->cursor->again;
			continue;
		}
		*(copy = palloc(sizeof(InputRow))) = *row;
		copy->entry = memcpy(palloc(row->entry->size), row->entry, row->entry->size);
		work->undecodable = lappend(work->undecodable, copy);
		work->batch->report.rows_in--;
	}
	MemoryContextSwitchTo(caller);
}

/* From when on a reader's watermark gains the time that passes; DT_NOEND if it does not. */
static TimestampTz
gaining_from(const Reader *reader, const Supply *supply)
{
	if (supply->is_view)
		return reader->report.arrived != 0 ? reader->report.quiet_since : DT_NOEND;
	if (reader->stream->advance_when_idle == OPTION_OFF || reader->report.quiet_since == DT_NOEND ||
		TIMESTAMP_NOT_FINITE(reader->input->watermark) || !reader_is_drained(reader))
		return DT_NOEND;
	return Max(reader->report.quiet_since + reader->stream->advance_when_idle,
			   supply->gained_until);
}

/*
 * Moves each stream's watermark, and returns the least.  Silence counts only as far as a report
 * vouches for it: an intake that is paused or held up would not know if rows had come since.  A
 * view that is read gains it for itself.
 */
static TimestampTz
advance_event_time(Work *work)
{
	TimestampTz least = DT_NOEND;

	for (int i = 0; i < work->nreaders; i++)
	{
		Reader *reader = work->readers[i];
		Supply *supply = &work->batch->supplies[i];
		TimestampTz until = reader->report.as_of;
		TimestampTz from;

		reader_advance_watermark(reader, batch_watermark_delay(work->engine, reader->stream));
		if (!supply->is_view && !work->engine->plan->by_clock &&
			(from = gaining_from(reader, supply)) < until)
		{
			reader->input->watermark =
				Min(reader->input->watermark + (until - from), END_TIMESTAMP - 1);
			supply->gained_until = until;
		}
		least = Min(least, reader->input->watermark);
	}
	return least;
}

/* Returns the time before which every row that arrived, in any stream, has been taken. */
static TimestampTz
advance_clock(Work *work)
{
	TimestampTz least = DT_NOEND;

	for (int i = 0; i < work->nreaders; i++)
	{
		supply_advance_clock(&work->batch->supplies[i], work->readers[i]);
		least = Min(least, work->batch->supplies[i].arrived);
	}
	return least;
}

static TimestampTz
advance_watermark(Work *work)
{
	bool by_clock = work->engine->plan->by_clock;
	TimestampTz event_time = advance_event_time(work);

	if (by_clock || work->batch->has_readers)
		work->batch->arrived = advance_clock(work);
	return Max(by_clock ? work->batch->arrived : event_time, work->counters.watermark);
}

/*
 * Only a batch's last run closes windows, and what a run both opens and closes is never written. So
 * a view whose state expires has one run to a batch, unless the user has set the size of those.
 */
static bool
prefers_one_run(const Engine *engine)
{
	return engine->pipeline->expires && engine->view->options.max_batch_rows == OPTION_OFF;
}

static void
adapt_run_size(Engine *engine, bool overflowed, bool full)
{
	if (overflowed)
		engine->run_bytes = Max(engine->run_bytes * 2 / 3, MIN_RUN_BYTES);
	else if (full)
		engine->run_bytes = Min(engine->run_bytes * 33 / 32, MAX_RUN_BYTES);
}

static void
run_input(Work *work)
{
	Batch *batch = work->batch;
	int64 cap = work->engine->view->options.max_batch_rows;
	Gathering gathering = {
		.cap = task_row_cap(batch->task, cap != OPTION_OFF ? cap : DEFAULT_MAX_ROWS)};
	MemoryContext memory =
		AllocSetContextCreate(work->memory, "streaming input", ALLOCSET_DEFAULT_SIZES);
	bool one_run = prefers_one_run(work->engine);
	bool aligns = one_run && !work->engine->plan->by_clock;
	GatherRules rules = {work->engine->run_bytes, work->engine->last_run_bytes,
						 (int) (work->counters.batches % work->nreaders), aligns,
						 aligns && work->engine->pipeline->holds_rows};
	bool full;
	bool goes_on;

	gathering.room = gathering.cap;
	do
	{
		MemoryContextReset(memory);
		MemoryContextSwitchTo(memory);
		full = gather(&gathering, work->readers, work->nreaders, rules);
		goes_on = full && (!one_run || gather_unfinished(work->readers, work->nreaders) >= 0);
		count_rows(work, &gathering);
		batch->task->rows += gathering.nrows;
		batch->report.watermark = goes_on ? work->counters.watermark : advance_watermark(work);
		batch->failure =
			engine_run(work->engine, gathering.rows, gathering.nrows, work->counters.watermark,
					   batch->report.watermark, &work->outcome);
		MemoryContextSwitchTo(work->memory);
		gathering.winding_up =
			one_run || work->undecodable != NIL || spreading_goes_by_key(work->engine->spreading) ||
			TimestampDifferenceExceeds(batch->report.started_at, GetCurrentTimestamp(),
									   TARGET_DURATION_MS);
	} while (goes_on && batch->failure == NULL);
	work->engine->last_run_bytes = (int64) gathering.bytes;
	if (one_run)
		adapt_run_size(work->engine, work->outcome.overflowed, full);
}

static void
save_progress(Work *work)
{
	Batch *batch = work->batch;
	Counters *counters = &work->counters;
	bool changed = false;
	ListCell *cell;

	batch->counts = batch->report.rows_in > 0 || work->undecodable != NIL ||
					work->outcome.rows_out != 0 || work->outcome.state_rows != 0;
	for (int i = 0; i < work->nreaders; i++)
	{
		changed |= reader_save(work->readers[i]);
		batch->report.lag_rows += reader_lag(work->readers[i]);
	}
	counters->batches += batch->counts;
	counters->rows_in += batch->report.rows_in;
	counters->rows_out += work->outcome.rows_out;
	counters->late_rows += work->outcome.late_rows;
	counters->state_rows += work->outcome.state_rows;
	counters->watermark = batch->report.watermark;

	/* The clock alone is not worth a write: nothing can arrive behind it. */
	if (changed || batch->counts || TransactionIdIsValid(GetTopTransactionIdIfAny()))
		counters_save(counters);
	foreach (cell, work->undecodable)
		reader_record_undecodable(work->readers[((InputRow *) lfirst(cell))->reader],
								  work->engine->view->object, lfirst(cell));

	batch->report.batch_id = counters->batches;
	batch->report.rows_out = work->outcome.rows_out;
	batch->report.state_rows = counters->state_rows;
}

/* When to see how much idle time a reader's watermark has gained, if it is gaining any. */
static TimestampTz
next_gain(const Reader *reader, TimestampTz from, TimestampTz next_close)
{
	TimestampTz watermark = reader->input->watermark;
	int64 step = IDLE_STEP_MS * INT64CONST(1000);

	if (from == DT_NOEND || next_close == DT_NOEND)
		return DT_NOEND;
	if (next_close > watermark && next_close - step < watermark)
		step = next_close - watermark;
	return from + step;
}

/* A view that holds rows back is not idle, since those will come with the times that they have. */
static Ticket
idle_as_of(const Work *work)
{
	Ticket least = DT_NOEND;

	if (work->outcome.next_close != DT_NOEND || work->outcome.next_alarm != DT_NOEND)
		return 0;
	for (int i = 0; i < work->nreaders; i++)
	{
		Ticket own = reader_idle_as_of(work->readers[i]);

		least = Min(least, own);
	}
	return least;
}

/* Works out what should happen next. */
static void
look_ahead(Work *work)
{
	Batch *batch = work->batch;
	TimestampTz next_close = work->outcome.next_close;
	bool by_clock = work->engine->plan->by_clock;

	batch->reached = true;
	batch->alarm = work->outcome.next_alarm;
	if (by_clock)
		batch->clock_due = next_close;
	for (int i = 0; i < work->nreaders; i++)
	{
		const Reader *reader = work->readers[i];
		Supply *supply = &batch->supplies[i];
		TimestampTz from = by_clock ? DT_NOEND : gaining_from(reader, supply);
		TimestampTz *due = supply->is_view ? &batch->clock_due : &batch->due;

		batch->more |= reader_has_more(reader);
		batch->reached &= reader_has_reached(reader, supply->target.bounds) && !reader->passed_mark;
		supply->needs_intake = reader->report.throttled || reader_is_starved(reader);
		batch->gaining_from = Min(batch->gaining_from, from);
		*due = Min(*due, next_gain(reader, from, next_close));
	}
	if (batch->has_readers)
		batch->idle_as_of = idle_as_of(work);
	batch->waiting_for = batch_explain_wait(batch, work->readers, next_close);
	batch_find_straggler(batch, work->readers, next_close);
}

static void
open_readers(Work *work)
{
	Batch *batch = work->batch;
	const View *view = work->engine->view;

	work->readers = palloc(sizeof(Reader *) * work->nreaders);
	for (int i = 0; i < work->nreaders; i++)
	{
		const Stream *stream = list_nth(work->engine->plan->streams, i);
		Supply *supply = &batch->supplies[i];

		/* Rows past one target may be what keeps the intake from fetching those before another. */
		bool bounded = batch->bounded && !batch->aims && !supply->report.throttled;

		stream_check_select(stream, view->owner);
		work->readers[i] = reader_open(stream, view->object->id, supply->report,
									   bounded ? supply->target.bounds : NIL);
		reader_stop_at_marks(work->readers[i]);
		if (batch->aims)
			supply_aim(supply, work->readers[i]);
	}
}

/* Returns false if the batch cannot run. */
static bool
check_readers(Work *work)
{
	Batch *batch = work->batch;

	for (int i = 0; i < work->nreaders; i++)
	{
		if (supply_is_conclusive(&batch->supplies[i], work->readers[i], &batch->more))
			continue;
		batch->waiting_for =
			psprintf("stream \"%s\" to confirm where it ends", work->readers[i]->stream->name);
		return false;
	}
	for (int i = 0; i < work->nreaders && batch->failure == NULL; i++)
	{
		batch->supplies[i].doubted = 0;
		batch->failure = reader_check_for_loss(work->readers[i], work->engine->view->object);
	}
	return batch->failure == NULL;
}

static bool
is_drained(const Work *work)
{
	for (int i = 0; i < work->nreaders; i++)
		if (!reader_is_drained(work->readers[i]))
			return false;
	return true;
}

/*
 * Returns false if the batch must wait.  One without input need not, so that catch_up is answered.
 * The right to read a view is no right to halt it.
 */
static bool
check_changelog(Work *work)
{
	const Object *view = work->engine->view->object;
	Object *laggard;

	if (work->counters.staged_bytes <= streaming_max_changelog_size * INT64CONST(1024) ||
		is_drained(work) || (laggard = changelog_laggard(view, work->counters.changes)) == NULL ||
		laggard->kind != KIND_SINK || !compat_owns_relation(view->relid, object_owner(laggard)))
		return true;
	work->batch->held = true;
	work->batch->waiting_for =
		psprintf("sink \"%s\", whose backlog has passed streaming.max_changelog_size. Mend, "
				 "resume or drop the sink, or raise that setting.",
				 get_rel_name(laggard->relid));
	return false;
}

void
batch_run(Batch *batch)
{
	Engine *engine = batch->engine;
	int32 id = engine->view->object->id;
	Work work = {batch, engine, list_length(engine->plan->streams), .memory = CurrentMemoryContext};
	bool logs;

	batch->report.started_at = GetCurrentTimestamp();
	batch->due = batch->alarm = batch->clock_due = batch->gaining_from = DT_NOEND;
	work.counters = counters_load(id);
	open_readers(&work);
	if (!check_readers(&work) || !check_changelog(&work))
		return;
	batch->has_readers = engine->view->has_changelog && inputs_of_stream(id) != NIL;
	logs = batch->has_readers || (engine->view->has_changelog && batch->watched);
	batch->first_change = work.counters.changes;
	engine_log_changes(engine, logs ? changelog_begin(engine->output, &work.counters) : NULL);
	run_input(&work);
	if (batch->failure)
		return;
	batch->logged = work.counters.changes > batch->first_change;
	save_progress(&work);
	look_ahead(&work);
	if (batch->counts && engine->view->options.progress_channel)
		status_announce_batch(engine->view->options.progress_channel, engine->view->object,
							  &batch->report);
}
