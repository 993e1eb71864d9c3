/*
 * engine.c
 *	  A view made ready to run, and the running of rows through it.
 *
 * A subtransaction for each row would double its cost, so there is one for each run.  When the data
 * raises an error, the run is rolled back and tried again in a way that depends on who is to blame:
 *
 *	- One input row: without it.  A rehearsal finds, in one pass, all rows whose expressions fail.
 *	  What fails in an aggregate depends on the rows before it, so those are run first.
 *	- Some input row: in halves, until one row is left.
 *	- A row that stems from state: with a subtransaction for each such row, in that one place.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "attempt.h"
#include "catalog/dead_letters.h"
#include "operators/result.h"
#include "parallel/spreading.h"
#include "staging/originals.h"
#include "workers/engine.h"

/* One run, over some of the rows. */
typedef struct Trial
{
	Engine *engine;
	InputRow *rows;
	int next; /* the row being pushed; after success, the first that was not */
	int end;
	int nrows;
	TimestampTz closing;
	int64 late_rows;
	bool rehearsed;
	bool has_rejections;
	Spreading *spreading; /* NULL unless aides have some of the rows */
} Trial;

Engine *
engine_build(View *view)
{
	Engine *engine = palloc0(sizeof(Engine));
	Relation results = table_open(view->relid, AccessShareLock);
	ListCell *cell;

	engine->view = view;
	engine->run_bytes = MAX_RUN_BYTES;
	engine->plan = plan_view(view->query, &view->options);
	engine->pipeline = pipeline_build(engine->plan, CreateTupleDescCopy(RelationGetDescr(results)));
	pipeline_attach(engine->pipeline, lappend_oid(list_copy(view->state_tables), view->relid));
	engine->codecs = palloc(sizeof(ChunkCodec *) * list_length(engine->plan->streams));
	foreach (cell, engine->plan->streams)
		engine->codecs[foreach_current_index(cell)] = chunk_codec(lfirst(cell));
	engine->output = stream_of_view(view->object);
	engine->spreading = spreading_make(engine);
	table_close(results, NoLock);
	return engine;
}

static void
log_change(void *changes, TupleTableSlot *row, int weight)
{
	changelog_add(changes, row, weight);
}

void
engine_log_changes(Engine *engine, ChangeWriter *changes)
{
	engine->changes = changes;
	result_observe(llast(engine->pipeline->stages), changes ? log_change : NULL, changes);
}

static inline Inlet *
load_row(const Engine *engine, const InputRow *row)
{
	Inlet *inlet = &engine->pipeline->inlets[row->reader];

	chunk_read_row(engine->codecs[row->reader], row->entry, inlet->row->tts_values,
				   inlet->row->tts_isnull);
	return inlet;
}

static void
record_row(const Engine *engine, const InputRow *row, DeadLetterReason reason, const char *error,
		   const bytea *payload, const bytea *original)
{
	const Stream *stream = list_nth(engine->plan->streams, row->reader);

	dead_letter_record(&(DeadLetter){engine->view->object, reason, error, payload, stream->object,
									 row->cursor->position->topic, row->cursor->position->partition,
									 row->offset, original, engine->view->object,
									 row->cursor->again});
}

static void
record_late(Trial *trial, const InputRow *row)
{
	Run *run = &trial->engine->pipeline->run;

	run->blame = BLAME_NOBODY;
	record_row(trial->engine, row, REASON_LATE, run->late,
			   stage_describe_row(load_row(trial->engine, row)->row), NULL);
	pfree(run->late);
	run->late = NULL;
	trial->late_rows++;
}

/* A change of key is a delete, and then an insert. */
static void
push_postscript(const Engine *engine, const InputRow *row)
{
	Postscript *postscript = &engine->pipeline->run.postscript;
	InputRow old = *row;

	*postscript = postscript_read(row->entry);
	if ((old.entry = postscript->old_key) != NULL)
		pipeline_push(engine->pipeline, load_row(engine, &old), -1);
}

static void
run_trial(void *argument)
{
	Trial *trial = argument;
	Pipeline *pipeline = trial->engine->pipeline;
	Run *run = &pipeline->run;

	if (trial->engine->changes)
		changelog_rewind(trial->engine->changes);
	if (trial->spreading)
		spreading_rewind(trial->spreading, trial->end);
	MemoryContextSwitchTo(run->expressions->ecxt_per_tuple_memory);
	for (; trial->next < trial->end && !run->full; trial->next++)
	{
		const InputRow *row = &trial->rows[trial->next];

		CHECK_FOR_INTERRUPTS();
		if (row->rejection || (row->entry->flags & ENTRY_UNDECODABLE))
			continue;
		run->blame = BLAME_ROW;
		if (unlikely(row->entry->flags & ENTRY_POSTSCRIPT))
			push_postscript(trial->engine, row);
		if (likely(trial->spreading == NULL) || !spreading_push(trial->spreading, trial->next))
			pipeline_push(pipeline, load_row(trial->engine, row),
						  (row->entry->flags & ENTRY_RETRACTION) ? -1 : 1);
		if (unlikely(run->late))
			record_late(trial, row);
	}
	run->closing = trial->next == trial->nrows ? trial->closing : run->watermark;
	pipeline_flush(pipeline);
	if (trial->engine->changes)
		changelog_flush(trial->engine->changes);
}

/* Returns NULL if it succeeded, or an error that the data is to blame for. */
static ErrorData *
try_rows(Trial *trial, int first, int end)
{
	Run *run = &trial->engine->pipeline->run;
	ErrorData *error;

	pipeline_reset(trial->engine->pipeline);
	trial->next = first;
	trial->end = end;
	trial->late_rows = 0;
	error = attempt(run_trial, trial);
	if (error && (run->blame == BLAME_NOBODY || !attempt_blames_data(error)))
		ReThrowError(error);
	return error;
}

static void
reject(Trial *trial, int row, ErrorData *error)
{
	trial->rows[row].rejection = attempt_describe(error);
	trial->has_rejections = true;
	FreeErrorData(error);
}

static void
rehearse(Trial *trial, int first)
{
	Run *run = &trial->engine->pipeline->run;

	run->rehearsal = true;
	while (first < trial->nrows)
	{
		ErrorData *error = try_rows(trial, first, trial->nrows);

		if (error)
			reject(trial, trial->next++, error);
		first = trial->next;
	}
	run->rehearsal = false;
	trial->rehearsed = true;
}

typedef struct Description
{
	const Engine *engine;
	const InputRow *row;
	bytea *payload;
	bytea *original;
} Description;

static void
describe_row(void *argument)
{
	Description *description = argument;
	const Inlet *inlet = load_row(description->engine, description->row);

	description->payload = stage_describe_row(inlet->row);

	/* A row that may be taken back could be out of date by the time of a replay. */
	if (!inlet->updating)
		description->original =
			original_of_row(list_nth(description->engine->plan->streams, description->row->reader),
							inlet->row->tts_values, inlet->row->tts_isnull);
}

static void
record_rejection(const Engine *engine, const InputRow *row)
{
	Description description = {engine, row};

	/* Reading the row may be the very thing that failed.  Then its bytes are all that we have. */
	if (attempt(describe_row, &description) != NULL)
		description.payload = (bytea *) cstring_to_text_with_len(
			row->entry->body, (int) (row->entry->size - offsetof(ChunkEntry, body)));
	record_row(engine, row, REASON_ERROR, row->rejection, description.payload,
			   description.original);
}

/* Accounts for a run that has succeeded, and records what it left out. */
static void
settle(const Trial *trial, int first, Outcome *outcome)
{
	const Engine *engine = trial->engine;
	Run *run = &engine->pipeline->run;
	MemoryContext caller = MemoryContextSwitchTo(run->expressions->ecxt_per_tuple_memory);
	ListCell *cell;

	for (int i = first; trial->has_rejections && i < trial->next; i++)
	{
		if (trial->rows[i].rejection)
			record_rejection(engine, &trial->rows[i]);
		ResetExprContext(run->expressions);
	}
	foreach (cell, run->casualties)
	{
		Casualty *casualty = lfirst(cell);

		dead_letter_record(&(DeadLetter){engine->view->object,
										 casualty->late ? REASON_LATE : REASON_ERROR,
										 casualty->error, casualty->payload});
		outcome->late_rows += casualty->late;
		ResetExprContext(run->expressions);
	}
	MemoryContextSwitchTo(caller);
	outcome->rows_out += run->rows_out;
	outcome->state_rows += run->state_rows;
	outcome->late_rows += trial->late_rows;
	outcome->next_close = run->next_close;
	outcome->next_alarm = run->next_alarm;
}

static char *
explain_stop(const Trial *trial, const char *error, const InputRow *row)
{
	const Stream *stream = row ? list_nth(trial->engine->plan->streams, row->reader) : NULL;

	return psprintf("%s (%s). To set such rows aside, ALTER CONTINUOUS VIEW with SET (on_error = "
					"'skip') and then RESUME.",
					error,
					row ? psprintf("at offset %lld of partition %d of %s \"%s\"",
								   (long long) row->offset, row->cursor->position->partition,
								   object_noun(stream->object->kind), stream->name) :
						  "in a row computed from the view's state");
}

static const char *
first_failure(const Run *run)
{
	ListCell *cell;

	foreach (cell, run->casualties)
		if (!((Casualty *) lfirst(cell))->late)
			return ((Casualty *) lfirst(cell))->error;
	return NULL;
}

char *
engine_run(Engine *engine, InputRow *rows, int nrows, TimestampTz watermark, TimestampTz closing,
		   Outcome *outcome)
{
	Trial trial = {engine, rows, .nrows = nrows, .closing = closing};
	Run *run = &engine->pipeline->run;
	bool stops = engine->view->options.on_error == POLICY_STOP;
	int first = 0;
	int end = nrows;

	run->watermark = watermark;
	run->now = GetCurrentTransactionStartTimestamp();
	run->careful = NIL;
	run->rehearsal = false;
	if (engine->spreading && spreading_begin(engine->spreading, rows, nrows))
		trial.spreading = engine->spreading;
	for (;;)
	{
		ErrorData *error = try_rows(&trial, first, end);
		int culprit = run->blame == BLAME_ROW ? trial.next : first;

		if (error == NULL && stops && first_failure(run))
			return explain_stop(&trial, first_failure(run), NULL);
		if (error == NULL)
		{
			settle(&trial, first, outcome);
			if (trial.next == nrows)
				break;
			outcome->overflowed |= run->full;
			first = trial.next;
			end = nrows;
		}
		else if (run->blame == BLAME_DERIVED && !hazard_is_careful(run->suspect))
			run->careful = lappend(run->careful, run->suspect);
		else if (run->blame == BLAME_ROW && !stops && !trial.rehearsed)
			rehearse(&trial, first);
		else if (culprit > first)
			end = culprit;
		else if (run->blame != BLAME_ROW && trial.next - first > 1)
			end = first + (trial.next - first) / 2;
		else if (culprit == nrows || rows[culprit].rejection)
			ReThrowError(error);
		else if (stops)
			return explain_stop(&trial, error->message, &rows[culprit]);
		else
			reject(&trial, culprit, error);
	}
	if (trial.spreading)
		spreading_end(trial.spreading);
	pipeline_reset(engine->pipeline);
	return NULL;
}
