/*
 * barrier.c
 *	  Waiting, in a user's session, for a stream or view to catch up with the present.
 *
 * The catalog is looked at in a subtransaction that is rolled back, so that we hold no lock and no
 * snapshot while we sleep.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "attempt.h"
#include "catalog/progress.h"
#include "catalog/rebuilds.h"
#include "catalog/tables.h"
#include "compat.h"
#include "monitor/status.h"
#include "workers/barrier.h"
#include "workers/durability.h"
#include "workers/task.h"

#define LOOK_MS 100
#define QUICK_LOOK_MS 10 /* at what will not wake us */
#define NOTICE_MS 10000

typedef struct Wait
{
	const Object *object;
	char *name;
	Ticket ticket;
	bool until_staged;
	List *ends; /* Bounds that the stream must reach, once it has answered */
	bool staged;
	bool rebuilding; /* the object, or one upstream of it, is about to be replaced */
	int64 rows_in;
	char *trouble; /* why it may be slow, or NULL */
	TimestampTz noticed_at;
} Wait;

typedef struct Search
{
	Oid relid;
	Object *object;
} Search;

/* Does someone wait for our lock, in a mode that makes the worker queue up behind them? */
static bool
blocks_through_waiter(const LOCKTAG *tag, LOCKMODE ours, LOCKMODE needed)
{
	LockData *data = GetLockStatusData();

	for (LockInstanceData *lock = data->locks; lock < data->locks + data->nelements; lock++)
		if (lock->waitLockMode != NoLock && memcmp(&lock->locktag, tag, sizeof(LOCKTAG)) == 0 &&
			DoLockModesConflict(lock->waitLockMode, ours) &&
			DoLockModesConflict(lock->waitLockMode, needed))
			return true;
	return false;
}

/* The server cannot detect this deadlock, since neither we nor the worker wait for a lock. */
static void
check_not_blocked_by_us(const Object *object, LOCKMODE needed)
{
	bool blocked = false;
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, object->relid);
	for (LOCKMODE mode = AccessShareLock; mode <= AccessExclusiveLock; mode++)
		blocked |= compat_holds_lock(&tag, mode) &&
				   (DoLockModesConflict(mode, needed) || blocks_through_waiter(&tag, mode, needed));
	if (blocked || object_lock_is_ours(object->relid))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("cannot wait for %s \"%s\", which this transaction has locked",
					   object_noun(object->kind), get_rel_name(object->relid)),
				errhint("Commit first."));
}

/* A rebuild goes by the name of the view that it replaces. */
static void
check_can_run(Wait *wait, const Object *object, const Object *replaced)
{
	const char *noun;
	char *name;
	Card *card;

	if (object == NULL || (name = get_rel_name((replaced ? replaced : object)->relid)) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("\"%s\" has been dropped", wait->name));
	noun = replaced ? "the rebuild of continuous view" : object_noun(object->kind);
	card = board_copy(object->relid);
	if (object->failure)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s \"%s\" has failed: %s", noun, name, status_error(object, card)));
	if (!object_is_running(object))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s \"%s\" is paused", noun, name),
				object->paused ?
					errhint("Run ALTER %s %s RESUME.", object_keyword(object->kind),
							quote_identifier(name)) :
					errhint("This database is a copy. Start it with CALL streaming.resume_all()."));
	check_not_blocked_by_us(object, task_lock_mode(object->kind));
	if (card->error[0] != '\0')
		wait->trouble = psprintf("The %s \"%s\" reports: %s", object_noun(object->kind), name,
								 status_error(object, card));
}

static bool
has_staged(const Wait *wait)
{
	List *positions = positions_load(input_load(wait->object->id, wait->object->id));
	ListCell *cell;

	foreach (cell, wait->ends)
	{
		PartitionReport *end = lfirst(cell);
		Position *position = positions_find(positions, end->topic, end->partition);

		if (position == NULL || position->next_offset < end->end)
			return false;
	}

	/* SELECT finds the rows by the report, which comes a moment after the commit. */
	return !board_copy(wait->object->relid)->report_is_behind;
}

/* 0 if it has just been dropped. */
static int
count_columns(const Object *object)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(object->relid));
	int count = tuple ? ((Form_pg_class) GETSTRUCT(tuple))->relnatts : 0;

	if (tuple)
		ReleaseSysCache(tuple);
	return count;
}

/*
 * Checks an object or, if it is being rebuilt, its rebuild.  Returns the id of the one that it did.
 */
static int32
look_at(Wait *wait, int32 id)
{
	Rebuild *rebuild = rebuild_of_view(id);
	Object *object = object_by_id(id);
	Object *successor = rebuild && object ? object_by_id(rebuild->id) : NULL;

	wait->rebuilding |= rebuild != NULL;
	if (successor == NULL)
	{
		check_can_run(wait, object, NULL);
		return id;
	}
	check_not_blocked_by_us(object, count_columns(successor) > count_columns(object) ?
										AccessExclusiveLock :
										task_lock_mode(KIND_VIEW));
	check_can_run(wait, successor, object);
	board_ask(successor->relid, wait->ticket);
	return successor->id;
}

static void
look(void *argument)
{
	Wait *wait = argument;
	List *ids = list_make1_int(wait->object->id);

	if (!catalog_installed())
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("\"%s\" has been dropped", wait->name));
	wait->trouble = NULL;
	wait->rebuilding = false;
	for (int i = 0; i < list_length(ids); i++)
		ids = list_concat_unique_int(ids, streams_of_reader(look_at(wait, list_nth_int(ids, i))));
	wait->rows_in = counters_load(wait->object->id).rows_in;
	wait->staged = wait->until_staged && has_staged(wait);
}

static bool
is_over(Wait *wait)
{
	bool was_rebuilding = wait->rebuilding;

	attempt_glance(look, wait);
	if (wait->rebuilding)
		return false;

	/* Readers have yet to get what the swap has changed. */
	if (was_rebuilding)
		wait->ticket = shared_ticket();
	return wait->until_staged ? wait->staged : board_ask(wait->object->relid, wait->ticket);
}

static void
doze(Wait *wait, TimestampTz deadline, long milliseconds)
{
	TimestampTz now = GetCurrentTimestamp();

	if (now >= deadline)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("timeout while waiting for \"%s\" to catch up", wait->name),
				wait->trouble ? errdetail_internal("%s", wait->trouble) : 0,
				errhint("See streaming.offsets for how far behind it is."));
	if (TimestampDifferenceExceeds(wait->noticed_at, now, NOTICE_MS))
	{
		ereport(NOTICE,
				errmsg("\"%s\" is still catching up; it has consumed %lld rows", wait->name,
					   (long long) wait->rows_in),
				wait->trouble ? errdetail_internal("%s", wait->trouble) : 0);
		wait->noticed_at = now;
	}
	WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
			  compat_wait_event("StreamingCatchUp"));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/*
 * The workers committed without waiting for the disk, or for a synchronous standby.  We do, but not
 * by the server's own wait, which has no deadline and takes a cancel request for success.
 */
static void
make_durable(Wait *wait, TimestampTz deadline)
{
	XLogRecPtr end = durability_flush();

	wait->trouble = "It waits for a synchronous standby.";
	while (!durability_is_acknowledged(end))
		doze(wait, deadline, QUICK_LOOK_MS);
}

static void
wait_for(Wait *wait, TimestampTz deadline)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "barrier", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	wait->noticed_at = GetCurrentTimestamp();
	while (!is_over(wait))
	{
		doze(wait, deadline, wait->until_staged ? QUICK_LOOK_MS : LOOK_MS);
		MemoryContextReset(memory);
	}
	make_durable(wait, deadline);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

static void
find(void *argument)
{
	Search *search = argument;

	search->object = object_by_relid(search->relid);
}

Object *
barrier_find(Oid relid)
{
	Search search = {relid};

	attempt_glance(find, &search);
	return search.object;
}

void
barrier_wait(const Object *object, TimestampTz deadline)
{
	wait_for(&(Wait){object, get_rel_name(object->relid), shared_ticket()}, deadline);
}

void
barrier_wait_until_staged(const Object *stream, TimestampTz deadline)
{
	Wait wait = {stream, get_rel_name(stream->relid), .until_staged = true};
	StreamReport report = barrier_report(stream, deadline);

	for (int slot = 0; slot < report.npartitions; slot++)
		wait.ends = lappend(wait.ends, &report.partitions[slot]);
	wait_for(&wait, deadline);
}

StreamReport
barrier_report(const Object *stream, TimestampTz deadline)
{
	Ticket asked = shared_ticket();
	StreamReport report;

	/* An intake that starts over between its answer and our look at it has nothing to report. */
	do
	{
		barrier_wait(stream, deadline);
		report = board_copy(stream->relid)->report;
	} while (report.as_of < asked);
	return report;
}
