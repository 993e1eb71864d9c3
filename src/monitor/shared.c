/*
 * shared.c
 *	  The extension's shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "monitor/shared.h"
#include "streaming.h"
#include "workers/pool.h"

Shared *shared;

static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

static void
request_memory(void)
{
	if (previous_request_hook)
		previous_request_hook();
	RequestAddinShmemSpace(CACHELINEALIGN(sizeof(Shared)) + CACHELINEALIGN(sizeof(Pool)));
	RequestNamedLWLockTranche(EXTENSION_NAME, 1);
}

static void
attach_memory(void)
{
	bool found;

	if (previous_startup_hook)
		previous_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct("streaming", sizeof(Shared), &found);
	pool = ShmemInitStruct("streaming pool", sizeof(Pool), &found);
	if (!found)
	{
		memset(shared, 0, sizeof(Shared));
		memset(pool, 0, sizeof(Pool));
		shared->lock = &GetNamedLWLockTranche(EXTENSION_NAME)->lock;
		shared->tranche = LWLockNewTrancheId();
		pg_atomic_init_u64(&shared->last_ticket, 0);
		for (size_t i = 0; i < lengthof(shared->last_writers); i++)
			pg_atomic_init_u64(&shared->last_writers[i], 0);
	}
	LWLockRelease(AddinShmemInitLock);
}

void
shared_init(void)
{
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

Ticket
shared_ticket(void)
{
	uint64 now = GetCurrentTimestamp();
	uint64 last = pg_atomic_read_u64(&shared->last_ticket);
	uint64 ticket;

	do
		ticket = Max(now, last + 1);
	while (!pg_atomic_compare_exchange_u64(&shared->last_ticket, &last, ticket));
	return (Ticket) ticket;
}
