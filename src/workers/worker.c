/*
 * worker.c
 *	  A process that serves some of the streams and views of one database, in turns.
 *
 * The workers of a database share its tasks by claiming their cards on the board.  Whenever the
 * objects or the workers change, each lets go of what exceeds its share and claims what is free.
 * Claims only spread the work: it is the object lock that keeps two batches of a view apart.
 */
#include "postgres.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/tables.h"
#include "catalog/version.h"
#include "monitor/board.h"
#include "parallel/aides.h"
#include "workers/activity.h"
#include "workers/crews.h"
#include "workers/pool.h"
#include "workers/task.h"
#include "workers/turns.h"
#include "workers/upkeep.h"
#include "workers/wakeup.h"
#include "workers/watchdog.h"
#include "workers/worker.h"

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
	task_discard(task);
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
	turns_abandon();
	foreach (cell, tasks)
		unclaim(lfirst(cell));
}

/*
 * Returns whether the object's task is ours, now or from before.  An error stays on the card until
 * a turn succeeds, whichever worker gives it.
 */
static bool
claim_task(const Object *object)
{
	Card *card = board_lock(object->relid);
	bool is_ours = card->server == my_slot;
	bool is_free = card->server < 0;
	bool is_failing = card->health == HEALTH_RETRYING;
	MemoryContext caller;
	Task *task;

	if (is_free)
		card->server = my_slot;
	board_unlock(card);
	if (!is_free)
		return is_ours;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	task = palloc(sizeof(Task));
	*task = (Task){object->kind == KIND_STREAM ? &stream_task :
				   object->kind == KIND_VIEW   ? &view_task :
												 &sink_task,
				   object->kind,
				   object->id,
				   object->relid,
				   object->revision,
				   my_slot,
				   .turn_memory = turn_memory,
				   .failures = is_failing ? 1 : 0};
	if (is_failing)
		turns_postpone(task);
	snprintf(task->name, sizeof(task->name), "%u", task->relid);
	task->memory =
		AllocSetContextCreate(TopMemoryContext, "streaming task", ALLOCSET_DEFAULT_SIZES);
	tasks = object->kind == KIND_STREAM ? lcons(task, tasks) : lappend(tasks, task);
	MemoryContextSwitchTo(caller);
	return true;
}

/*
 * A turn may have looked for a new relation with too old a snapshot, and the cache remembers that.
 * Its creator tells the pool before it sends the invalidation, but keeps its lock until afterwards.
 */
static bool
relation_exists(Oid relid)
{
	if (get_rel_relkind(relid) != '\0')
		return true;
	LockRelationOid(relid, AccessShareLock);
	return get_rel_relkind(relid) != '\0';
}

/* The crews that should run, in the turn's memory.  Frees the cards of objects that are gone. */
static List *
list_crews(void)
{
	List *crews;
	List *objects;
	List *running = NIL;
	List *relids = NIL;
	ListCell *cell;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(turn_memory);

	/* The turn of a task may time out on a lock, but this has to wait. */
	set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
					  false);
	objects = catalog_exists() && version_check(WARNING) ? object_list() : NIL;

	/* An older snapshot would miss a new object's relation, and the cache would remember that. */
	InvalidateCatalogSnapshot();
	foreach (cell, objects)
	{
		Object *object = lfirst(cell);

		relids = lappend_oid(relids, object->relid);
		if (object_is_running(object) && relation_exists(object->relid))
			running = lappend(running, object);
	}
	crews = crews_form(running);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(turn_memory);
	board_keep_only(MyDatabaseId, relids);
	return crews;
}

static bool
is_task_of(const Task *task, const Object *object)
{
	return task->id == object->id && task->relid == object->relid &&
		   task->revision == object->revision;
}

static bool
we_lead(List *crew)
{
	ListCell *cell;

	foreach (cell, tasks)
		if (is_task_of(lfirst(cell), linitial(crew)))
			return true;
	return false;
}

/* Returns whether it let go of any. */
static bool
release_all_but(List *crews)
{
	List *objects = NIL;
	int before = list_length(tasks);
	ListCell *cell;
	ListCell *object;

	foreach (cell, crews)
		objects = list_concat(objects, lfirst(cell));
	foreach (cell, list_copy(tasks))
	{
		bool keep = false;

		foreach (object, objects)
			keep |= is_task_of(lfirst(cell), lfirst(object));
		if (!keep)
			release_task(lfirst(cell));
	}
	return list_length(tasks) < before;
}

static void
reassign(void)
{
	List *crews = list_crews();
	int share = pool_share(my_slot, list_length(crews));
	List *ours = NIL;
	List *others = NIL;
	ListCell *crew;
	ListCell *cell;

	if (share < 0)
		return;

	/* If the last object has just been paused, this worker is about to go. */
	upkeep_announce_soon();
	upkeep_run();
	foreach (crew, crews)
	{
		if (list_length(ours) < share && we_lead(lfirst(crew)))
			ours = lappend(ours, lfirst(crew));
		else
			others = lappend(others, lfirst(crew));
	}
	if (release_all_but(ours))
		pool_offer(my_slot);
	if (share == 0)
		proc_exit(0);

	foreach (crew, others)
		if (list_length(ours) < share && claim_task(linitial((List *) lfirst(crew))))
			ours = lappend(ours, lfirst(crew));
	foreach (crew, ours)
		for_each_from (cell, (List *) lfirst(crew), 1)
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

/* Or the memory of each fetch and each batch goes back to the kernel, to be faulted in again. */
static void
keep_freed_memory(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 32 * 1024 * 1024);
	mallopt(M_TRIM_THRESHOLD, 64 * 1024 * 1024);
#endif
}

void
worker_connect(Oid database)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	for (size_t i = 0; i < lengthof(worker_settings); i++)
		if (GetConfigOption(worker_settings[i][0], true, false) != NULL)
			SetConfigOption(worker_settings[i][0], worker_settings[i][1], PGC_SUSET, PGC_S_SESSION);

	pgstat_report_appname(MyBgworkerEntry->bgw_name);
	keep_freed_memory();
}

bool
worker_heed_signals(void)
{
	bool reloads = ConfigReloadPending;

	QueryCancelPending = false;
	CHECK_FOR_INTERRUPTS();
	if (reloads)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	if (catchupInterruptPending)
		ProcessCatchupInterrupt();
	return reloads;
}

static void
start_up(void)
{
	static const int watched[] = {PROCOID,			AGGFNOID,	   CONSTROID,
								  AUTHMEMROLEMEM,	AUTHOID,	   FOREIGNDATAWRAPPEROID,
								  FOREIGNSERVEROID, USERMAPPINGOID};
	Oid database = pool_join(my_slot);

	if (!OidIsValid(database))
		proc_exit(0);
	worker_connect(database);
	aides_init(my_slot);
	watchdog_init();
	turn_memory = AllocSetContextCreate(TopMemoryContext, "streaming turn", ALLOCSET_DEFAULT_SIZES);
	before_shmem_exit(unclaim_all, (Datum) 0);
	CacheRegisterRelcacheCallback(note_relation_change, (Datum) 0);
	for (size_t i = 0; i < lengthof(watched); i++)
		CacheRegisterSyscacheCallback(watched[i], note_catalog_change, (Datum) 0);
}

/*
 * Without these statistics, autovacuum would never learn of our writes.  Returns when to try again.
 * The server spaces reports out by the ends of transactions, so after the last it must be forced.
 */
static TimestampTz
report_statistics(TimestampTz now)
{
	static TimestampTz due = DT_NOEND;

	if (pgstat_report_stat(now >= due) == 0)
		due = DT_NOEND;
	else if (due == DT_NOEND)
		due = TimestampTzPlusMilliseconds(now, 1000);
	return due;
}

static void
rest(TimestampTz until)
{
	TimestampTz upkeep_due = upkeep_run();
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz report_due = report_statistics(now);
	TimestampTz aides_due = aides_review(now);

	if (until <= now)
		return;
	activity_report_rest(tasks);
	pool->workers[my_slot].busy = false;
	wakeup_wait(Min(Min(until, aides_due), Min(report_due, upkeep_due)));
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
		if (worker_heed_signals())
			upkeep_expire_soon();
		while (pool_take_reassignment(my_slot))
			reassign();
		rest(turns_give(tasks, my_slot));
	}
}
