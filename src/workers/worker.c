/*
 * worker.c
 *	  A process that serves some of the streams and views of one database, in turns.
 *
 * The workers of a database share its tasks by claiming their cards on the board.  Whenever the
 * objects or the workers change, each lets go of what exceeds its share and claims what is free.
 * Claims only spread the work: it is the object lock that keeps two batches of a view apart.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "attempt.h"
#include "catalog/tables.h"
#include "monitor/board.h"
#include "workers/pool.h"
#include "workers/task.h"
#include "workers/wakeup.h"
#include "workers/worker.h"

#define FIRST_RETRY_MS 100
#define LAST_RETRY_MS 3200

/* Whatever the database or its owner has set, the worker's own transactions need these. */
static const char *const worker_settings[][2] = {
	{"search_path", "pg_catalog, pg_temp"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"session_replication_role", "origin"},
	{"row_security", "on"},
	{"client_min_messages", "error"},
	{"lock_timeout", "500ms"},
	{"transaction_timeout", "0"},
};

static int my_slot;
static List *tasks; /* in TopMemoryContext; streams first */
static MemoryContext turn_memory;

static void
stop_task(Task *task)
{
	if (task->state && task->methods->stop)
		task->methods->stop(task);
	task->state = NULL;
	task->relations = NIL;
	MemoryContextReset(task->memory);
}

static void
unclaim(const Task *task)
{
	Card *card = board_lock(task->relid);

	card->server = -1;
	card->reading = false;
	board_unlock(card);
}

static void
release_task(Task *task)
{
	stop_task(task);
	unclaim(task);
	tasks = list_delete_ptr(tasks, task);
	MemoryContextDelete(task->memory);
	pfree(task);
}

static void
unclaim_all(int code, Datum unused)
{
	ListCell *cell;

	AbortOutOfAnyTransaction();
	LWLockReleaseAll();
	foreach (cell, tasks)
		unclaim(lfirst(cell));
}

/* An error stays on the card until a turn succeeds, whichever worker gives it. */
static void
claim_task(const Object *object)
{
	Card *card = board_lock(object->relid);
	bool is_free = card->server < 0;
	bool is_failing = card->health == HEALTH_RETRYING;
	MemoryContext caller;
	Task *task;

	if (is_free)
		card->server = my_slot;
	board_unlock(card);
	if (!is_free)
		return;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	task = palloc(sizeof(Task));
	*task = (Task){object->kind == KIND_STREAM ? &stream_task : &view_task,
				   object->kind,
				   object->id,
				   object->relid,
				   object->revision,
				   my_slot,
				   .turn_memory = turn_memory,
				   .failures = is_failing ? 1 : 0};
	snprintf(task->name, sizeof(task->name), "%u", task->relid);
	task->memory =
		AllocSetContextCreate(TopMemoryContext, "streaming task", ALLOCSET_DEFAULT_SIZES);
	tasks = object->kind == KIND_STREAM ? lcons(task, tasks) : lappend(tasks, task);
	MemoryContextSwitchTo(caller);
}

/* The objects that should run, in the turn's memory.  Frees the cards of those that are gone. */
static List *
list_running(void)
{
	List *running = NIL;
	List *relids = NIL;
	ListCell *cell;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(turn_memory);

	/* The turn of a task may time out on a lock, but this has to wait. */
	set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
					  false);
	foreach (cell, catalog_installed() ? object_list() : NIL)
	{
		Object *object = lfirst(cell);

		relids = lappend_oid(relids, object->relid);
		if (object_is_running(object) && get_rel_relkind(object->relid) != '\0')
			running = lappend(running, object);
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(turn_memory);
	board_keep_only(MyDatabaseId, relids);
	return running;
}

static bool
is_current(const Task *task, List *running)
{
	ListCell *cell;

	foreach (cell, running)
	{
		Object *object = lfirst(cell);

		if (object->id == task->id)
			return object->relid == task->relid && object->revision == task->revision;
	}
	return false;
}

static void
reassign(void)
{
	List *running = list_running();
	int share = pool_share(my_slot, list_length(running));
	int before = list_length(tasks);
	ListCell *cell;

	if (share < 0)
		return;
	foreach (cell, list_copy(tasks))
		if (!is_current(lfirst(cell), running))
			release_task(lfirst(cell));

	/* Views go first, since a stream that moves has to connect and fetch again. */
	while (list_length(tasks) > share)
		release_task(llast(tasks));
	if (list_length(tasks) < before)
		pool_offer(my_slot);
	if (share == 0)
		proc_exit(0);

	foreach (cell, running)
		if (list_length(tasks) < share)
			claim_task(lfirst(cell));
	foreach (cell, tasks)
		((Task *) lfirst(cell))->reassigned = true;
}

static void
note_relation_change(Datum unused, Oid relid)
{
	ListCell *cell;

	foreach (cell, tasks)
	{
		Task *task = lfirst(cell);

		task->stale |= !OidIsValid(relid) || list_member_oid(task->relations, relid);
	}
}

static void
note_catalog_change(Datum unused, int cache, uint32 hash)
{
	note_relation_change(unused, InvalidOid);
}

/*
 * The same error is logged once, however often it comes back.  A lock timeout is how we give way to
 * a user's command, so it is news only when it happens again.
 */
static void
recover(Task *task)
{
	ErrorData *error;
	char *text;
	Card *card;
	bool is_new;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(turn_memory);
	error = CopyErrorData();
	FlushErrorState();
	AbortOutOfAnyTransaction();
	LWLockReleaseAll();
	MemoryContextSwitchTo(turn_memory);
	task_forget_session();
	text = attempt_describe(error);
	stop_task(task);

	card = board_lock(task->relid);
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		is_new = task->failures == 1;
	else
		is_new = task->failures == 0 || strncmp(card->error, text, BOARD_TEXT_SIZE / 2) != 0;
	card->health = HEALTH_RETRYING;
	board_set_text(card->error, text);
	board_unlock(card);
	if (is_new)
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("%s \"%s\" will be retried: %s", object_noun(task->kind), task->name, text));
	task->not_before = TimestampTzPlusMilliseconds(
		GetCurrentTimestamp(),
		Min((int64) FIRST_RETRY_MS << Min(task->failures, 16), LAST_RETRY_MS));
	task->failures++;
	RESUME_INTERRUPTS();
}

static void
give_turn(Task *task)
{
	MemoryContextSwitchTo(turn_memory);
	PG_TRY();
	{
		CHECK_FOR_INTERRUPTS();
		task->methods->turn(task);
	}
	PG_CATCH();
	{
		recover(task);
	}
	PG_END_TRY();
	MemoryContextReset(turn_memory);
}

/* Returns when the next turn is due. */
static TimestampTz
give_turns(void)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz due = DT_NOEND;
	ListCell *cell;

	foreach (cell, tasks)
	{
		Task *task = lfirst(cell);

		if (ProcDiePending || pool_is_dismissed(my_slot))
			return now;
		if (task->not_before <= now)
			give_turn(task);
		due = Min(due, task->not_before > now ? task->not_before : task->due);
	}
	return due;
}

static void
start_up(void)
{
	static const int watched[] = {PROCOID, AGGFNOID, CONSTROID, AUTHMEMROLEMEM, AUTHOID};
	Oid database = pool_join(my_slot);

	if (!OidIsValid(database))
		proc_exit(0);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	for (size_t i = 0; i < lengthof(worker_settings); i++)
		if (GetConfigOption(worker_settings[i][0], true, false) != NULL)
			SetConfigOption(worker_settings[i][0], worker_settings[i][1], PGC_SUSET, PGC_S_SESSION);

	turn_memory = AllocSetContextCreate(TopMemoryContext, "streaming turn", ALLOCSET_DEFAULT_SIZES);
	before_shmem_exit(unclaim_all, (Datum) 0);
	CacheRegisterRelcacheCallback(note_relation_change, (Datum) 0);
	for (size_t i = 0; i < lengthof(watched); i++)
		CacheRegisterSyscacheCallback(watched[i], note_catalog_change, (Datum) 0);
}

static void
rest(TimestampTz until)
{
	/* Without these statistics, autovacuum would never learn of our writes. */
	long flush_in = pgstat_report_stat(false);
	TimestampTz now = GetCurrentTimestamp();

	if (until <= now)
		return;
	if (flush_in > 0)
		until = Min(until, TimestampTzPlusMilliseconds(now, 1000));
	pool->workers[my_slot].busy = false;
	wakeup_wait(until);
	pool->workers[my_slot].busy = true;
}

void
streaming_worker_main(Datum slot)
{
	my_slot = DatumGetInt32(slot);
	start_up();
	for (;;)
	{
		ResetLatch(MyLatch);

		/* Between turns there is nothing to cancel, and leaving is no error to report. */
		if (ProcDiePending || pool_is_dismissed(my_slot))
			proc_exit(0);
		QueryCancelPending = false;
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		if (catchupInterruptPending)
			ProcessCatchupInterrupt();
		while (pool_take_reassignment(my_slot))
			reassign();
		rest(give_turns());
	}
}
