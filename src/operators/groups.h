/*
 * groups.h
 *	  The groups that one run has touched, by key.
 */
#ifndef STREAMING_GROUPS_H
#define STREAMING_GROUPS_H

#include "operators/accumulator.h"
#include "state/keys.h"

typedef struct LiveGroup
{
	struct LiveGroup *next; /* in order of first appearance */
	TimestampTz closes_at;	/* DT_NOEND if never */
	bool late;				/* its window has closed, so it takes no rows */
	ItemPointerData stored; /* invalid if it is new */
	LiveState *states;
	NullableDatum keys[FLEXIBLE_ARRAY_MEMBER];
} LiveGroup;

typedef struct Groups
{
	int nkeys;
	const KeyType *key_types;
	int nstates;
	MemoryContext memory;
	struct group_table_hash *table;
	LiveGroup *first;
	LiveGroup **last;
} Groups;

/* Forgets all groups.  Their memory is the caller's to reset. */
extern void groups_clear(Groups *groups);

/* A new group has copies of the keys, and all else zeroed. */
extern LiveGroup *groups_find_or_add(Groups *groups, const NullableDatum *keys, bool *is_new);

#endif
