/*
 * shared.h
 *	  The extension's shared memory.  Nothing in it outlives the server, and nothing has to.
 */
#ifndef STREAMING_SHARED_H
#define STREAMING_SHARED_H

#include "datatype/timestamp.h"
#include "lib/dshash.h"
#include "storage/lwlock.h"

/* A reading of the clock, nudged so that each one is later than all before it. */
typedef TimestampTz Ticket;

typedef struct Shared
{
	LWLock *lock; /* guards the handles, and the pool */
	pg_atomic_uint64 last_ticket;
	pg_atomic_uint64 last_writers[4096]; /* of tables; see state/key_filter.c */
	int tranche;
	bool board_exists;
	dsa_handle area;
	dshash_table_handle board;
} Shared;

extern Shared *shared;

/* For _PG_init(), in the postmaster. */
extern void shared_init(void);

extern Ticket shared_ticket(void);

#endif
