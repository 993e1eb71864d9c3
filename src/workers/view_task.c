/*
 * view_task.c
 *	  Deciding when a view runs a batch, and publishing what came of it.
 *
 * A round is the work of reading all that the view's streams held at some moment.  It begins when
 * the trigger's interval comes round, or when someone calls catch_up.  The streams are asked where
 * they end, those ends become the targets, and batches run until the targets are reached.  A view
 * with an immediate trigger also runs whenever a stream has news, and begins a round to confirm a
 * silence that would move its watermark.  Any other runs in rounds alone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "failure_point.h"
#include "identity.h"
#include "workers/batch.h"
#include "workers/pool.h"
#include "workers/task.h"

#define ASK_AGAIN_MS 1000

typedef struct ViewTask
{
	MemoryContext definition;
	Engine *engine;
	int nsupplies;
	Supply *supplies;
	bool more;		 /* run a batch whether or not there is news */
	TimestampTz due; /* see Batch */

	Ticket round; /* the moment that the current round goes by, or 0 */
	TimestampTz round_began;
	bool round_was_asked;
	bool has_targets;
	MemoryContext round_memory;
} ViewTask;

static char *
check_state_stamp(const Engine *engine)
{
	const char *stored = engine->view->object->state_stamp;
	const char *current = engine->plan->state_stamp;

	if (strcmp(stored ? stored : "", current ? current : "") == 0)
		return NULL;
	return psprintf(
		"its state was written by %s, and could be misread by %s. Drop the view and create "
		"it again.",
		stored ? stored : "this extension", current ? current : "this extension");
}

/* An earlier task may have gained any of the idle time so far, so none of it is gained again. */
static Supply *
make_supplies(const Task *task, int count)
{
	Supply *supplies = MemoryContextAllocZero(task->memory, sizeof(Supply) * count);

	for (int i = 0; i < count; i++)
		supplies[i].gained_until = GetCurrentTimestamp();
	return supplies;
}

static void
load_definition(Task *task, ViewTask *self)
{
	Identity worker;
	View *view;
	ListCell *cell;

	task->stale = false;
	task->relations = NIL;
	MemoryContextReset(self->definition);
	MemoryContextSwitchTo(self->definition);
	view = view_load(object_by_id(task->id));
	task->relations = lappend_oid(list_copy(view->object->parts), view->relid);
	worker = identity_assume(view->owner, view->object->settings);
	self->engine = engine_build(view);
	identity_restore(worker);

	self->nsupplies = list_length(self->engine->plan->streams);
	if (self->supplies == NULL)
		self->supplies = make_supplies(task, self->nsupplies);
	foreach (cell, self->engine->plan->streams)
	{
		self->supplies[foreach_current_index(cell)].relid = ((Stream *) lfirst(cell))->relid;
		task->relations = lappend_oid(task->relations, ((Stream *) lfirst(cell))->relid);
	}
	MemoryContextSwitchTo(task->turn_memory);
}

static void
stop_view(Task *task, const char *reason)
{
	Object *object;

	AbortCurrentTransaction();
	if ((object = task_begin(task)) == NULL)
		return;
	task_fail(object, reason);
	task_commit(task, true);
}

/* Starts a transaction in which the engine can run.  Returns false, with none, if it cannot. */
static bool
begin_batch(Task *task, ViewTask *self)
{
	char *problem;

	if (task_begin(task) == NULL)
		return false;
	for (int i = 0; i < self->nsupplies; i++)
		if (!task_lock(task, self->supplies[i].relid, AccessShareLock))
			return false;
	if (self->engine == NULL || task->stale)
		load_definition(task, self);
	if ((problem = check_state_stamp(self->engine)) != NULL)
		stop_view(task, problem);
	return problem == NULL;
}

/* When a round begins unasked.  Intervals count from the epoch: '1 minute' fires on the minute. */
static TimestampTz
next_round(const ViewTask *self, TimestampTz last_round)
{
	int64 trigger = self->engine->view->options.trigger;

	if (trigger > 0)
		return (last_round / trigger + 1) * trigger;
	return trigger == TRIGGER_IMMEDIATE ? self->due : DT_NOEND;
}

static void
consider_round(Task *task, ViewTask *self)
{
	TimestampTz now = GetCurrentTimestamp();
	Card *card = board_lock(task->relid);
	bool asked = card->asked > card->answered && card->asked_until > now;

	if (card->last_round == 0)
		card->last_round = self->engine->view->object->created_at;
	if (self->round == 0 && (asked || now >= next_round(self, card->last_round)))
	{
		self->round = asked ? card->asked : shared_ticket();
		self->round_was_asked = asked;
		self->has_targets = false;
		self->round_began = now;
	}
	else if (self->round != 0 && self->round_was_asked && !asked)
		self->round = 0;
	card->reading = self->round != 0;
	if (self->round == 0)
		task->due = next_round(self, card->last_round);
	board_unlock(card);
}

/* Asks to be woken by a stream's next news.  Returns its card, locked. */
static Card *
listen_to(const Task *task, const Supply *supply)
{
	Card *card = board_lock(supply->relid);

	card->listeners |= UINT64CONST(1) << task->slot;
	return card;
}

static bool
has_news(const Task *task, const ViewTask *self)
{
	bool is_news = false;

	for (int i = 0; i < self->nsupplies; i++)
	{
		Card *card = listen_to(task, &self->supplies[i]);

		is_news |= card->news != self->supplies[i].news;
		board_unlock(card);
	}
	return is_news;
}

/* The reports last for this turn. */
static void
take_reports(const Task *task, ViewTask *self, bool for_batch)
{
	for (int i = 0; i < self->nsupplies; i++)
	{
		Card *card = listen_to(task, &self->supplies[i]);

		self->supplies[i].report = board_read_report(card);
		if (for_batch)
			self->supplies[i].news = card->news;
		board_unlock(card);
	}
}

static bool
set_targets(const Task *task, ViewTask *self)
{
	bool answered = true;

	take_reports(task, self, false);
	for (int i = 0; i < self->nsupplies; i++)
	{
		if (self->supplies[i].report.as_of >= self->round)
			continue;
		board_ask(self->supplies[i].relid, self->round);
		answered = false;
	}
	if (!answered)
		return false;

	MemoryContextReset(self->round_memory);
	MemoryContextSwitchTo(self->round_memory);
	for (int i = 0; i < self->nsupplies; i++)
	{
		Supply *supply = &self->supplies[i];

		supply->targets = NIL;
		for (int slot = 0; slot < supply->report.npartitions; slot++)
		{
			const PartitionReport *partition = &supply->report.partitions[slot];
			Bound *target = palloc(sizeof(Bound));

			*target = (Bound){pstrdup(partition->topic), partition->partition, partition->end};
			supply->targets = lappend(supply->targets, target);
		}
	}
	MemoryContextSwitchTo(task->turn_memory);
	return true;
}

static void
publish(const Task *task, ViewTask *self, Batch *batch)
{
	const ContinuousOptions *options = &self->engine->view->options;
	bool in_round = self->round != 0 && self->has_targets;
	Card *card = board_lock(task->relid);

	if (batch->counts)
	{
		batch->report.duration = GetCurrentTimestamp() - batch->report.started_at;
		if (card->nbatches > 0)
			batch->report.previous_start =
				card->batches[(card->nbatches - 1) % BOARD_BATCHES].started_at;
		card->batches[card->nbatches++ % BOARD_BATCHES] = batch->report;
	}
	board_set_text(card->waiting_for, batch->waiting_for);
	if (in_round && batch->reached)
		board_answer(card, self->round);

	/* With a cap that the user has set, each firing of the trigger is one batch. */
	if (in_round && (batch->reached || (!self->round_was_asked && batch->counts &&
										options->max_batch_rows != OPTION_OFF)))
	{
		self->round = 0;
		card->last_round = self->round_began;
	}
	card->reading = self->round != 0;
	board_unlock(card);

	for (int i = 0; i < self->nsupplies; i++)
		if (self->supplies[i].needs_intake)
			board_poke(self->supplies[i].relid, POKE_READERS);
}

static void
run_batch(Task *task, ViewTask *self)
{
	Batch batch = {.supplies = self->supplies};
	Identity worker;

	self->more = true;
	take_reports(task, self, true);
	if (!begin_batch(task, self))
		return;
	batch.engine = self->engine;
	batch.bounded = self->engine->view->options.trigger != TRIGGER_IMMEDIATE;
	worker = identity_assume(self->engine->view->owner, self->engine->view->object->settings);
	batch_run(&batch);
	identity_restore(worker);
	if (batch.failure)
	{
		stop_view(task, batch.failure);
		return;
	}
	if (batch.counts)
		FAILURE_POINT("batch-before-commit");
	task_commit(task, false);
	if (batch.counts)
		FAILURE_POINT("batch-after-commit");
	self->more = batch.more;
	self->due = batch.due;
	publish(task, self, &batch);
}

static ViewTask *
start_task(Task *task)
{
	ViewTask *self = MemoryContextAllocZero(task->memory, sizeof(ViewTask));

	self->definition =
		AllocSetContextCreate(task->memory, "view definition", ALLOCSET_DEFAULT_SIZES);
	self->round_memory = AllocSetContextCreate(task->memory, "view round", ALLOCSET_SMALL_SIZES);
	self->more = true;
	self->due = DT_NOEND;
	return self;
}

static void
view_turn(Task *task)
{
	ViewTask *self = task->state ? task->state : (task->state = start_task(task));
	bool may_run;

	/* This transaction is no proof that an error has passed, so it is not committed. */
	if (self->engine == NULL)
	{
		if (!begin_batch(task, self))
			return;
		AbortCurrentTransaction();
		MemoryContextSwitchTo(task->turn_memory);
	}

	task->due = DT_NOEND;
	consider_round(task, self);
	if (self->round != 0 && !self->has_targets)
	{
		self->has_targets = set_targets(task, self);
		self->more |= self->has_targets;
		task->due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ASK_AGAIN_MS);
	}
	may_run = self->engine->view->options.trigger == TRIGGER_IMMEDIATE ||
			  (self->round != 0 && self->has_targets);
	if (may_run && (self->more || has_news(task, self)))
	{
		run_batch(task, self);
		task->due = 0;
	}
}

const TaskMethods view_task = {view_turn, NULL};
