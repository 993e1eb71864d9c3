/*
 * groups.h
 *	  The groups or partitions that one run has touched, by key.
 */
#ifndef STREAMING_GROUPS_H
#define STREAMING_GROUPS_H

#include "operators/stage.h"

/* The first field of what a stage notes about each. */
typedef struct GroupHead
{
	struct GroupHead *next; /* in order of first appearance, until they are sorted */
	NullableDatum *keys;
	TimestampTz time; /* for groups_write_sorted(); the stage may set it */
} GroupHead;

typedef struct Groups
{
	int nkeys;
	List *key_columns;
	KeyType *key_types;
	Size size;
	NullableDatum *probe;
	ExprContext *context; /* is cleared with the groups, and so is its memory: */
	MemoryContext memory;
	ExprContext *passing; /* is cleared after each group is written */
	struct group_table_hash *table;
	GroupHead *first;
	GroupHead **last;
	uint32 rows;
	char *spare; /* the rest of the block that groups_allocate() carves */
	Size nspare;
} Groups;

/* The keys are indexes of the PlanColumns.  The size is that of the stage's struct. */
extern void groups_init(Groups *groups, List *columns, List *keys, Size size);
extern void groups_clear(Groups *groups);

/* Memory that lasts as long as the groups, and cannot be freed.  It has no chunk header. */
extern void *groups_allocate(Groups *groups, Size size);

extern uint32 groups_hash(const Groups *groups, const NullableDatum *keys);

/* NULL if there is none. */
extern void *groups_find(const Groups *groups, const NullableDatum *keys, uint32 hash);

/* A new group has copies of the keys, and all else zeroed. */
extern void *groups_find_or_add(Groups *groups, const NullableDatum *keys, bool *is_new);

static inline void *
groups_for_row(Groups *groups, const TupleTableSlot *row, bool *is_new)
{
	row_pick(row, groups->key_columns, groups->probe);
	return groups_find_or_add(groups, groups->probe, is_new);
}

typedef void (*GroupWriter)(Stage *stage, GroupHead *group);

/* Calls the function for each group, in the passing memory, and then clears them. */
extern void groups_write(Groups *groups, Stage *stage, GroupWriter write);

/*
 * The same, but if there are many, in the order of an index on their times and the hashes of their
 * keys.  They then pass through that index once, however little of it is cached.
 */
extern void groups_write_sorted(Groups *groups, Stage *stage, GroupWriter write);

/* For groups that only save work within a run.  Call this before each row; it may clear them. */
extern void groups_limit_cache(Groups *groups);

extern bool groups_overflow(Groups *groups, Run *run);

/*
 * Call this after each row.  When the groups take much memory, it asks for the run to end.  That
 * cannot stop the rows of a flush or of a large join, so at last it returns true: the stage must
 * then write its groups out and clear them.
 */
static inline bool
groups_must_spill(Groups *groups, Run *run)
{
	return ++groups->rows % 64 == 0 && groups_overflow(groups, run);
}

#endif
