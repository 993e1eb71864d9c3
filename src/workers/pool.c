/*
 * pool.c
 *	  Which databases want workers, and which workers there are.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "monitor/shared.h"
#include "workers/pool.h"

#define LOOK_MS 2

Pool *pool;

/* What to do when this transaction ends. */
static bool notify_pending;
static List *held;

static void
wake_launcher(void)
{
	if (pool->launcher_latch)
		SetLatch(pool->launcher_latch);
}

DatabaseSlot *
pool_database(Oid database, bool make)
{
	DatabaseSlot *free_slot = NULL;

	for (int i = 0; i < POOL_DATABASES; i++)
	{
		if (pool->databases[i].oid == database)
			return &pool->databases[i];
		if (free_slot == NULL && !OidIsValid(pool->databases[i].oid))
			free_slot = &pool->databases[i];
	}
	if (!make || free_slot == NULL)
		return NULL;
	*free_slot = (DatabaseSlot){.oid = database, .noticed_at = shared_ticket()};
	return free_slot;
}

int
pool_count_workers(Oid database, bool leaving_too)
{
	int count = 0;

	for (int slot = 0; slot < POOL_SLOTS; slot++)
	{
		const WorkerSlot *worker = &pool->workers[slot];

		count += OidIsValid(worker->database) && (leaving_too || !worker->leaving) &&
				 (!OidIsValid(database) || worker->database == database);
	}
	return count;
}

void
pool_flag_workers(Oid database, int except_slot)
{
	for (int i = 0; i < POOL_SLOTS; i++)
	{
		WorkerSlot *worker = &pool->workers[i];

		if (worker->database != database || i == except_slot)
			continue;
		worker->reassign = true;
		if (worker->latch)
			SetLatch(worker->latch);
	}
}

void
pool_notify(Oid database)
{
	DatabaseSlot *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = pool_database(database, true)) != NULL)
		entry->wanted = Max(entry->wanted, 1);
	pool_flag_workers(database, -1);
	wake_launcher();
	LWLockRelease(shared->lock);
	if (entry == NULL)
		ereport(WARNING, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("streams can run in at most %d databases", POOL_DATABASES));
}

static void
end_transaction(XactEvent event, void *unused)
{
	ListCell *cell;

	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	if (event == XACT_EVENT_COMMIT && notify_pending)
		pool_notify(MyDatabaseId);
	foreach (cell, held)
		pool_release(lfirst_oid(cell));
	notify_pending = false;
	held = NIL;
}

static void
watch_transactions(void)
{
	static bool watching;

	if (!watching)
		RegisterXactCallback(end_transaction, NULL);
	watching = true;
}

void
pool_notify_at_commit(void)
{
	watch_transactions();
	notify_pending = true;
}

void
pool_release_at_end(Oid database)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	watch_transactions();
	held = lappend_oid(held, database);
	MemoryContextSwitchTo(caller);
}

bool
pool_serves(Oid database)
{
	bool found;

	LWLockAcquire(shared->lock, LW_SHARED);
	found = pool_database(database, false) != NULL;
	LWLockRelease(shared->lock);
	return found;
}

/* This takes no lock: latches are never freed, and waking the wrong process does no harm. */
void
pool_wake(uint64 slots)
{
	for (; slots != 0; slots &= slots - 1)
	{
		Latch *latch = *(Latch *volatile *) &pool->workers[pg_rightmost_one_pos64(slots)].latch;

		if (latch)
			SetLatch(latch);
	}
}

static bool
has_workers(Oid database)
{
	int count;

	LWLockAcquire(shared->lock, LW_SHARED);
	count = pool_count_workers(database, true);
	LWLockRelease(shared->lock);
	return count > 0;
}

/*
 * The command would wait for the workers too, but under a lock that one still connecting needs, and
 * with FORCE it would kill them.  This must not throw, so an interrupt only cuts the wait short.
 */
void
pool_hold(Oid database)
{
	TimestampTz now = GetCurrentTimestamp();
	DatabaseSlot *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = pool_database(database, true)) != NULL)
		entry->holds++;
	for (WorkerSlot *worker = pool->workers; worker < pool->workers + POOL_SLOTS; worker++)
	{
		if (worker->database != database || worker->dismissed_at != 0)
			continue;
		worker->leaving = true;
		worker->dismissed_at = now;
	}
	pool_flag_workers(database, -1);
	wake_launcher();
	LWLockRelease(shared->lock);

	while (has_workers(database) && !QueryCancelPending && !ProcDiePending &&
		   !TimestampDifferenceExceeds(now, GetCurrentTimestamp(), POOL_GRACE_MS))
		WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, LOOK_MS, PG_WAIT_EXTENSION);
}

void
pool_release(Oid database)
{
	DatabaseSlot *entry;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if ((entry = pool_database(database, false)) != NULL && entry->holds > 0)
	{
		entry->holds--;
		entry->noticed_at = shared_ticket();
	}
	wake_launcher();
	LWLockRelease(shared->lock);
}

static void
leave(int code, Datum slot)
{
	WorkerSlot *worker = &pool->workers[DatumGetInt32(slot)];

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	pool_flag_workers(worker->database, DatumGetInt32(slot));
	worker->failed = code != 0 && !worker->leaving;
	worker->leaving = true;
	worker->pid = 0;
	worker->latch = NULL;
	wake_launcher();
	LWLockRelease(shared->lock);
}

Oid
pool_join(int slot)
{
	WorkerSlot *worker = &pool->workers[slot];
	Oid database;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	database = worker->leaving ? InvalidOid : worker->database;
	worker->pid = MyProcPid;
	worker->latch = MyLatch;
	pool_flag_workers(worker->database, -1);
	LWLockRelease(shared->lock);
	before_shmem_exit(leave, Int32GetDatum(slot));
	return database;
}

bool
pool_take_reassignment(int slot)
{
	WorkerSlot *worker = &pool->workers[slot];

	/* Whoever sets the flag sets our latch afterwards, so a stale reading is put right. */
	if (!*(volatile bool *) &worker->reassign)
		return false;
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	worker->reassign = false;
	LWLockRelease(shared->lock);
	return true;
}

bool
pool_is_dismissed(int slot)
{
	return *(volatile TimestampTz *) &pool->workers[slot].dismissed_at != 0;
}

int
pool_share(int slot, int ncrews)
{
	WorkerSlot *self = &pool->workers[slot];
	DatabaseSlot *entry;
	int nworkers = 0;
	int rank = 0;
	int share;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	for (int i = 0; i < POOL_SLOTS; i++)
	{
		const WorkerSlot *worker = &pool->workers[i];

		if (worker->database != self->database || worker->pid == 0 || worker->leaving)
			continue;
		nworkers++;
		rank += worker->launched_at < self->launched_at;
	}
	share = ncrews / Max(nworkers, 1) + (rank < ncrews % Max(nworkers, 1));

	/* After another change, the count is out of date. */
	if (self->leaving)
		share = 0;
	else if (self->reassign)
		share = -1;
	else if ((entry = pool_database(self->database, false)) != NULL && entry->wanted != ncrews)
	{
		entry->wanted = ncrews;
		wake_launcher();
	}
	self->leaving |= share == 0;
	LWLockRelease(shared->lock);
	return share;
}

void
pool_offer(int slot)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	pool_flag_workers(pool->workers[slot].database, slot);
	LWLockRelease(shared->lock);
}
