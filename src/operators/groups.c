/*
 * groups.c
 *	  The groups that one run has touched, by key.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "operators/groups.h"

#define CACHE_LIMIT (STAGE_MEMORY_LIMIT / 8)

/* Of what groups_allocate() carves up.  A memory context gives out this size without waste. */
#define BLOCK_SIZE 8192

/* Past this many entries a table is out of the processor's cache anyway, and may fill up. */
#define MAX_SPARSE_TABLE 65536

/* Fewer groups gain nothing from being sorted. */
#define MIN_SORTED 1000

typedef struct GroupEntry
{
	const NullableDatum *keys;
	uint32 hash;
	char status;
} GroupEntry;

/* Unlike key_hash(), this is never stored, and so can be as cheap as one product for each key. */
static inline uint32
hash_keys(const Groups *groups, const NullableDatum *keys)
{
	uint64 hash = 0;

	for (int i = 0; i < groups->nkeys; i++)
	{
		const KeyType *type = &groups->key_types[i];

		if (!keys[i].isnull)
			hash += likely(type->method == KEY_INTEGER) ?
						(uint64) key_integer(type, keys[i].value) :
						key_hash_slowly(type, keys[i].value);
		hash = (hash ^ (hash >> 29)) * UINT64CONST(0x9e3779b97f4a7c15) + 1;
	}
	return (uint32) (hash >> 32);
}

static inline bool
keys_equal(const Groups *groups, const NullableDatum *a, const NullableDatum *b)
{
	for (int i = 0; i < groups->nkeys; i++)
		if (!key_equal(&groups->key_types[i], a[i].value, a[i].isnull, b[i].value, b[i].isnull))
			return false;
	return true;
}

#define SH_PREFIX group_table
#define SH_ELEMENT_TYPE GroupEntry
#define SH_KEY_TYPE const NullableDatum *
#define SH_KEY keys
#define SH_HASH_KEY(table, keys) hash_keys((table)->private_data, keys)
#define SH_EQUAL(table, a, b) keys_equal((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline pg_attribute_unused()
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

void
groups_init(Groups *groups, List *columns, List *keys, Size size)
{
	*groups = (Groups){list_length(keys), keys, .size = MAXALIGN(size)};
	groups->key_types = palloc(sizeof(KeyType) * groups->nkeys);
	groups->probe = palloc(sizeof(NullableDatum) * groups->nkeys);
	for (int i = 0; i < groups->nkeys; i++)
	{
		PlanColumn *key = list_nth(columns, list_nth_int(keys, i));

		groups->key_types[i] = key_type(key->type, key->collation);
	}
	groups->context = CreateStandaloneExprContext();
	groups->passing = CreateStandaloneExprContext();
	groups->memory = groups->context->ecxt_per_tuple_memory;
	groups_clear(groups);
}

void
groups_clear(Groups *groups)
{
	ReScanExprContext(groups->passing);
	ReScanExprContext(groups->context);
	groups->table = NULL;
	groups->nspare = 0;
	groups->first = NULL;
	groups->last = &groups->first;
}

uint32
groups_hash(const Groups *groups, const NullableDatum *keys)
{
	return hash_keys(groups, keys);
}

void *
groups_allocate(Groups *groups, Size size)
{
	size = MAXALIGN(size);
	if (size > BLOCK_SIZE / 8)
		return MemoryContextAlloc(groups->memory, size);
	if (size > groups->nspare)
	{
		groups->spare = MemoryContextAlloc(groups->memory, BLOCK_SIZE);
		groups->nspare = BLOCK_SIZE;
	}
	groups->nspare -= size;
	groups->spare += size;
	return groups->spare - size;
}

static GroupHead *
make_group(Groups *groups, const NullableDatum *keys)
{
	MemoryContext caller = MemoryContextSwitchTo(groups->memory);
	Size size = groups->size + sizeof(NullableDatum) * groups->nkeys;
	GroupHead *group = memset(groups_allocate(groups, size), 0, size);

	group->keys = (NullableDatum *) ((char *) group + groups->size);
	for (int i = 0; i < groups->nkeys; i++)
	{
		const KeyType *type = &groups->key_types[i];

		group->keys[i].isnull = keys[i].isnull;
		if (!keys[i].isnull)
			group->keys[i].value = datumCopy(keys[i].value, type->by_value, type->length);
	}
	*groups->last = group;
	groups->last = &group->next;
	MemoryContextSwitchTo(caller);
	return group;
}

void *
groups_find(const Groups *groups, const NullableDatum *keys, uint32 hash)
{
	GroupEntry *entry = groups->table ? group_table_lookup_hash(groups->table, keys, hash) : NULL;

	return entry ? (char *) entry->keys - groups->size : NULL;
}

void *
groups_find_or_add(Groups *groups, const NullableDatum *keys, bool *is_new)
{
	uint32 hash = hash_keys(groups, keys);
	GroupEntry *entry;
	bool found;

	if (unlikely(groups->table == NULL))
		groups->table = group_table_create(groups->memory, 64, groups);
	entry = group_table_lookup_hash(groups->table, keys, hash);
	*is_new = entry == NULL;
	if (unlikely(entry == NULL))
	{
		/* In a fuller table, the probes that the processor mispredicts are most of a row's cost. */
		if (groups->table->members * 4 >= groups->table->size &&
			groups->table->size < MAX_SPARSE_TABLE)
			group_table_grow(groups->table, groups->table->size * 2);
		entry = group_table_insert_hash(groups->table, keys, hash, &found);
		entry->keys = make_group(groups, keys)->keys;
	}
	return (char *) entry->keys - groups->size;
}

typedef struct SortedGroup
{
	TimestampTz time;
	int32 hash;
	GroupHead *group;
} SortedGroup;

#define ST_SORT sort_groups
#define ST_ELEMENT_TYPE SortedGroup
#define ST_COMPARE(a, b)                                                                           \
	((a)->time != (b)->time ? ((a)->time > (b)->time ? 1 : -1) :                                   \
							  ((a)->hash > (b)->hash) - ((a)->hash < (b)->hash))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void
sort(Groups *groups)
{
	MemoryContext caller;
	SortedGroup *sorted;
	size_t count = 0;

	if (groups->table == NULL || groups->table->members < MIN_SORTED)
		return;
	caller = MemoryContextSwitchTo(groups->passing->ecxt_per_tuple_memory);
	sorted = palloc(sizeof(SortedGroup) * groups->table->members);
	for (GroupHead *group = groups->first; group; group = group->next)
	{
		uint32 hash = 0;

		for (int i = 0; i < Min(groups->nkeys, MAX_HASHED_KEYS); i++)
			hash =
				key_hash(hash, &groups->key_types[i], group->keys[i].value, group->keys[i].isnull);
		sorted[count++] = (SortedGroup){group->time, (int32) hash, group};
	}
	sort_groups(sorted, count);
	groups->last = &groups->first;
	for (size_t i = 0; i < count; i++)
	{
		*groups->last = sorted[i].group;
		groups->last = &sorted[i].group->next;
	}
	*groups->last = NULL;
	MemoryContextSwitchTo(caller);
	ReScanExprContext(groups->passing);
}

void
groups_write(Groups *groups, Stage *stage, GroupWriter write)
{
	Blame blame = stage->run->blame;

	stage->run->blame = BLAME_NOBODY;
	for (GroupHead *group = groups->first; group; group = group->next)
	{
		MemoryContext caller = MemoryContextSwitchTo(groups->passing->ecxt_per_tuple_memory);

		CHECK_FOR_INTERRUPTS();
		write(stage, group);
		MemoryContextSwitchTo(caller);
		ReScanExprContext(groups->passing);
	}
	if (stage->store)
		store_settle(stage->store);
	stage->run->blame = blame;
	groups_clear(groups);
}

void
groups_write_sorted(Groups *groups, Stage *stage, GroupWriter write)
{
	sort(groups);
	groups_write(groups, stage, write);
}

void
groups_limit_cache(Groups *groups)
{
	if (++groups->rows % 16 == 0 && MemoryContextMemAllocated(groups->memory, true) > CACHE_LIMIT)
		groups_clear(groups);
}

bool
groups_overflow(Groups *groups, Run *run)
{
	Size used = MemoryContextMemAllocated(groups->memory, true);

	run->full |= used > STAGE_MEMORY_LIMIT;
	return used > STAGE_MEMORY_LIMIT * 3 / 2;
}
