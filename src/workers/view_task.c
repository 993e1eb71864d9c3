/*
 * view_task.c
 *	  Deciding when a view runs a batch, and publishing what came of it.
 *
 * A round is the work of reading all that the view's streams held at some moment.  It begins when
 * the trigger's interval comes round, or when someone calls catch_up.  The streams are asked where
 * they end, those ends become the targets, and batches run until the targets are reached.  A view
 * with an immediate trigger also runs whenever a stream has news, and begins a round to confirm a
 * silence that would move its watermark.  Any other runs in rounds alone.
 *
 * Only catch_up's rounds make the views upstream run.  Other rounds take what those have committed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/rebuilds.h"
#include "change/swap.h"
#include "failure_point.h"
#include "identity.h"
#include "workers/batch.h"
#include "workers/pool.h"
#include "workers/retention.h"
#include "workers/riders.h"

#define ASK_AGAIN_MS 1000

/* How long inputs get to tell the time, before they are poked again or a round does without. */
#define CLOCK_PATIENCE_MS 250

#define RECLAIM_DELAY_MS 1000

/* streaming.tail() has no position, so changes are kept for it by age. */
#define WATCH_RETENTION (5 * USECS_PER_SEC)

typedef struct ViewTask
{
	MemoryContext definition;
	Engine *engine;
	List *filters; /* of its tables; they outlast the definition */
	List *riders;
	Retention *retention; /* or NULL */
	bool is_rebuild;
	bool is_halted; /* until its rebuild takes over */
	int nsupplies;
	Supply *supplies;
	bool more; /* run a batch whether or not there is news */
	bool held; /* its changelog is full */
	TimestampTz reclaim_due;

	/* See Batch. */
	TimestampTz due;
	TimestampTz alarm;
	TimestampTz clock_due;
	TimestampTz gaining_from;
	TimestampTz clock_asked; /* when the inputs were last poked for the time */

	Ticket round; /* the moment that the current round goes by, or 0 */
	TimestampTz round_began;
	bool round_was_asked;
	bool round_wants_clock;
	bool has_targets;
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

static void
make_supplies(const Task *task, ViewTask *self)
{
	ListCell *cell;

	MemoryContextSwitchTo(task->memory);
	self->nsupplies = list_length(self->engine->plan->streams);
	self->supplies = palloc(sizeof(Supply) * self->nsupplies);
	foreach (cell, self->engine->plan->streams)
		supply_init(&self->supplies[foreach_current_index(cell)], lfirst(cell));
}

/*
 * A rebuild does not wait for intervals.  And if its view has readers it trims nothing, since they
 * may lack those rows.
 */
static void
note_rebuilds(ViewTask *self, View *view)
{
	Rebuild *own = rebuild_of_view(view->object->id);
	Rebuild *rebuild = rebuild_by_id(view->object->id);

	self->is_halted = own && own->halts;
	self->is_rebuild = rebuild != NULL;
	if (rebuild && view->options.trigger != TRIGGER_MANUAL)
		view->options.trigger = TRIGGER_IMMEDIATE;
	if (rebuild && inputs_of_stream(rebuild->view) != NIL)
		view->options.retention = OPTION_OFF;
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
	note_rebuilds(self, view);
	worker = identity_assume(view->owner, view->object->settings);
	self->engine = engine_build(view);
	self->retention = retention_make(self->engine);
	identity_restore(worker);

	foreach (cell, self->engine->plan->streams)
		task->relations = lappend_oid(task->relations, ((Stream *) lfirst(cell))->relid);
	self->riders = riders_find(task);
	if (self->supplies == NULL)
		make_supplies(task, self);
	MemoryContextSwitchTo(task->memory);
	self->filters = pipeline_lend_filters(self->engine->pipeline, self->filters);
	MemoryContextSwitchTo(task->turn_memory);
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
		task_stop(task, problem);
	return problem == NULL;
}

/* When a round begins unasked.  Intervals count from the epoch: '1 minute' fires on the minute. */
static TimestampTz
next_round(const ViewTask *self, TimestampTz last_round)
{
	int64 trigger = self->engine->view->options.trigger;

	if (self->is_rebuild && trigger == TRIGGER_IMMEDIATE)
		return DT_NOBEGIN;
	if (trigger > 0)
		return (last_round / trigger + 1) * trigger;
	return trigger == TRIGGER_IMMEDIATE ? self->due : DT_NOEND;
}

static bool
is_immediate(const ViewTask *self)
{
	return self->engine->view->options.trigger == TRIGGER_IMMEDIATE;
}

/* Has each input report anew, even if it has no new rows. */
static void
ask_for_clock(ViewTask *self)
{
	self->clock_asked = GetCurrentTimestamp();
	for (int i = 0; i < self->nsupplies; i++)
		board_poke(self->supplies[i].relid, POKE_CLOCK);
}

static TimestampTz
next_clock_question(const ViewTask *self)
{
	if (self->clock_due > self->clock_asked)
		return self->clock_due;
	return TimestampTzPlusMilliseconds(self->clock_asked, CLOCK_PATIENCE_MS);
}

/* Asks for the time when this view needs it, or a reader does.  Returns when it will next. */
static TimestampTz
watch_clock(const Task *task, ViewTask *self)
{
	TimestampTz now = GetCurrentTimestamp();
	Card *card = board_lock(task->relid);
	bool poked = (card->pokes & POKE_CLOCK) != 0;

	card->pokes = 0;
	board_unlock(card);
	if (poked && self->gaining_from <= now)
		self->due = now;
	if (poked || next_clock_question(self) <= now)
		ask_for_clock(self);
	return next_clock_question(self);
}

/* Returns when the next will begin unasked, if none is under way. */
static TimestampTz
consider_round(const Task *task, ViewTask *self)
{
	TimestampTz now = GetCurrentTimestamp();
	Card *card = board_lock(task->relid);
	bool asked = card->asked > card->answered && card->asked_until > now;
	TimestampTz next;

	if (card->last_round == 0)
		card->last_round = self->engine->view->object->created_at;
	next = next_round(self, card->last_round);
	if (self->round == 0 && (asked || now >= next))
	{
		self->round = asked ? card->asked : shared_ticket();
		self->round_was_asked = asked;
		self->round_wants_clock = !asked && !is_immediate(self) &&
								  (self->engine->plan->by_clock || self->clock_due <= now);
		self->has_targets = false;
		self->round_began = now;
	}
	else if (self->round != 0 && self->round_was_asked && !asked)
		self->round = 0;
	card->reading = self->round != 0;
	board_unlock(card);
	return self->round == 0 ? next : DT_NOEND;
}

static bool
has_news(const Task *task, const ViewTask *self)
{
	bool is_news = false;

	for (int i = 0; i < self->nsupplies; i++)
		is_news |= supply_has_news(&self->supplies[i], task->slot);
	return is_news;
}

/* The reports last for this turn. */
static void
take_reports(const Task *task, ViewTask *self, bool for_batch)
{
	for (int i = 0; i < self->nsupplies; i++)
		supply_take_report(&self->supplies[i], task->slot, for_batch);
}

/* Is an input's report recent enough for the round?  If not, asks for one. */
static bool
has_answered(const ViewTask *self, const Supply *supply)
{
	if (supply->is_view && !self->round_was_asked)
		return !self->round_wants_clock || supply->report.arrived >= self->round ||
			   TimestampDifferenceExceeds(self->round_began, GetCurrentTimestamp(),
										  CLOCK_PATIENCE_MS);
	if (supply->report.as_of >= self->round)
		return true;
	board_ask(supply->relid, self->round);
	return false;
}

static bool
can_aim(const ViewTask *self)
{
	bool answered = true;

	if (self->round == 0 || self->has_targets)
		return false;
	for (int i = 0; i < self->nsupplies; i++)
		answered &= has_answered(self, &self->supplies[i]);
	return answered;
}

/* Has the inputs report for a new round.  Returns when to look again, or 0 if they have. */
static TimestampTz
prepare_round(const Task *task, ViewTask *self)
{
	TimestampTz patience_ends = TimestampTzPlusMilliseconds(self->round_began, CLOCK_PATIENCE_MS);
	TimestampTz now = GetCurrentTimestamp();

	if (self->round_wants_clock && self->clock_asked < self->round_began)
		ask_for_clock(self);
	take_reports(task, self, false);
	if (can_aim(self))
		return 0;
	if (self->round_wants_clock && now < patience_ends)
		return patience_ends;
	return TimestampTzPlusMilliseconds(now, ASK_AGAIN_MS);
}

static void
conclude_round(Card *card, ViewTask *self, const Batch *batch)
{
	bool is_capped = self->engine->view->options.max_batch_rows != OPTION_OFF;

	/* A rebuild's answer to catch_up is to take the place of its view. */
	if (batch->reached && self->round_was_asked && !self->is_rebuild)
		board_answer(card, self->round);

	/* With a cap that the user has set, each firing of the trigger is one batch. */
	if (batch->reached || (!self->round_was_asked && batch->counts && is_capped))
	{
		self->round = 0;
		card->last_round = self->round_began;
	}
}

static void
publish(const Task *task, ViewTask *self, Batch *batch)
{
	Card *card = board_lock(task->relid);

	if (batch->counts)
		board_record_batch(card, &batch->report);
	board_set_text(card->waiting_for, batch->waiting_for);
	board_set_text(card->straggler, batch->straggler);
	card->straggling_by = batch->straggling_by;
	board_set_text(card->unbounded, self->engine->plan->unbounded);
	card->health = batch->held ? HEALTH_WAITING : HEALTH_RUNNING;
	board_set_text(card->error,
				   batch->held ? psprintf("it waits for %s", batch->waiting_for) : NULL);
	if (self->round != 0 && self->has_targets)
		conclude_round(card, self, batch);
	card->reading = self->round != 0;
	if (batch->has_readers)
	{
		card->report =
			(StreamReport){card->answered, batch->arrived, batch->gaining_from, batch->idle_as_of};
		board_announce(card);
	}
	else
		board_unlock(card);

	for (int i = 0; i < self->nsupplies; i++)
		if (self->supplies[i].needs_intake)
			board_poke(self->supplies[i].relid, POKE_READERS);
}

static void
remember(ViewTask *self, const Batch *batch)
{
	self->has_targets |= batch->aims;
	self->more = batch->more;
	self->held = batch->held;
	self->due = batch->due;
	self->alarm = batch->alarm;
	self->clock_due = batch->clock_due;
	self->gaining_from = batch->gaining_from;
	if ((batch->logged || batch->held) && self->reclaim_due == DT_NOEND)
		self->reclaim_due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RECLAIM_DELAY_MS);
}

static bool
is_watched(const Task *task)
{
	Card *card = board_lock(task->relid);
	TimestampTz until = card->watched_until;

	board_unlock(card);
	return until != 0 && until > GetCurrentTimestamp();
}

/* The watcher cannot do this, since nothing of its transaction would be seen until it ends. */
static void
make_changelog(Task *task)
{
	Object *object = task_begin(task);

	if (object == NULL)
		return;
	changelog_create(object);
	object_save(object);
	pool_notify_at_commit();
	task_commit(task, false);
}

static void
run_batch(Task *task, ViewTask *self)
{
	Batch batch = {.task = task, .supplies = self->supplies, .bounded = !is_immediate(self)};
	int failures = task->failures;
	bool durable = false;
	Identity worker;

	self->more = true;
	take_reports(task, self, true);
	batch.aims = can_aim(self);
	if ((batch.bounded && !batch.aims && !self->has_targets) || !begin_batch(task, self))
		return;
	batch.engine = self->engine;
	batch.watched = is_watched(task);
	worker = identity_assume(self->engine->view->owner, self->engine->view->object->settings);
	batch_run(&batch);
	if (self->retention && batch.failure == NULL)
		retention_trim(self->retention, &batch);
	identity_restore(worker);
	if (batch.failure)
	{
		task_stop(task, batch.failure);
		return;
	}
	if (batch.logged)
		durable = riders_deliver(task, self->riders, batch.first_change);
	if (batch.counts)
		FAILURE_POINT("batch-before-commit");
	task_commit(task, durable);
	if (batch.counts)
		FAILURE_POINT("batch-after-commit");
	task->drained = !batch.more && batch.report.lag_rows == 0;
	riders_report(self->riders);
	remember(self, &batch);
	publish(task, self, &batch);
	if (self->is_rebuild && self->has_targets && batch.reached)
	{
		/*
		 * If the swap is what fails, that batch was no recovery, and the pauses must go on growing.
		 */
		task->failures = failures;
		swap_try(task, batch.report.watermark);
	}
}

/* A failing view leaves this for later, since any commit would count as its recovery. */
static TimestampTz
reclaim_changes(Task *task, ViewTask *self)
{
	Object *object;

	if (!self->engine->view->has_changelog || task->failures > 0)
		return DT_NOEND;
	if (self->reclaim_due <= GetCurrentTimestamp() && (object = task_begin(task)) != NULL)
	{
		self->reclaim_due = changelog_reclaim(object, is_watched(task) ? WATCH_RETENTION : 0);
		task_commit(task, false);
		self->more |= self->held;
	}
	return self->reclaim_due;
}

static ViewTask *
start_task(Task *task)
{
	ViewTask *self = MemoryContextAllocZero(task->memory, sizeof(ViewTask));

	self->definition =
		AllocSetContextCreate(task->memory, "view definition", ALLOCSET_DEFAULT_SIZES);
	self->more = true;
	self->due = self->alarm = self->clock_due = self->gaining_from = DT_NOEND;

	/* Readers must hear of what was committed last, which may not have been published. */
	board_announce(board_lock(task->relid));
	return self;
}

/* This transaction is no proof that an error has passed, so it is not committed. */
static bool
prepare_engine(Task *task, ViewTask *self)
{
	if (!begin_batch(task, self))
		return false;
	AbortCurrentTransaction();
	MemoryContextSwitchTo(task->turn_memory);
	return true;
}

static bool
wants_batch(const Task *task, const ViewTask *self)
{
	if (is_immediate(self))
		return self->more || self->alarm <= GetCurrentTimestamp() || has_news(task, self);
	return self->round != 0 && self->has_targets && (self->more || has_news(task, self));
}

/* Returns whether the view is to run no batch, for the sake of its rebuild. */
static bool
stands_still(Task *task, const ViewTask *self)
{
	Card *card = board_lock(task->relid);
	TimestampTz until = card->yield_until;

	if (self->is_halted)
	{
		card->health = HEALTH_WAITING;
		board_set_text(card->error, "it is being rebuilt, since a view that it reads was replaced");
	}
	board_unlock(card);
	task->due = self->is_halted ? DT_NOEND : until;
	return self->is_halted || (until != 0 && until > GetCurrentTimestamp());
}

static void
view_turn(Task *task)
{
	ViewTask *self = task->state ? task->state : (task->state = start_task(task));
	TimestampTz round_due;

	if (self->engine == NULL && !prepare_engine(task, self))
		return;
	if (stands_still(task, self))
		return;
	if (!self->engine->view->has_changelog && is_watched(task))
	{
		make_changelog(task);
		task->due = 0;
		return;
	}
	task->due = reclaim_changes(task, self);
	if (is_immediate(self))
	{
		TimestampTz clock_due = watch_clock(task, self);

		task->due = Min(task->due, Min(clock_due, self->alarm));
	}
	round_due = consider_round(task, self);
	if (self->round != 0 && !self->has_targets)
		round_due = prepare_round(task, self);
	task->due = Min(task->due, round_due);
	if (round_due == 0 || wants_batch(task, self))
	{
		run_batch(task, self);
		task->due = 0;
	}
}

const TaskMethods view_task = {view_turn, NULL};
