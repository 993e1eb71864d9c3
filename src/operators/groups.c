/*
 * groups.c
 *	  The groups that one run has touched, by key.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "operators/groups.h"

typedef struct GroupEntry
{
	const NullableDatum *keys;
	uint32 hash;
	char status;
} GroupEntry;

static inline uint32
hash_keys(const Groups *groups, const NullableDatum *keys)
{
	uint32 hash = 0;

	for (int i = 0; i < groups->nkeys; i++)
		hash = key_hash(hash, &groups->key_types[i], keys[i].value, keys[i].isnull);
	return hash;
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
groups_clear(Groups *groups)
{
	groups->table = NULL;
	groups->first = NULL;
	groups->last = &groups->first;
}

static LiveGroup *
make_group(Groups *groups, const NullableDatum *keys)
{
	MemoryContext caller = MemoryContextSwitchTo(groups->memory);
	Size states = offsetof(LiveGroup, keys) + sizeof(NullableDatum) * groups->nkeys;
	LiveGroup *group = palloc0(states + sizeof(LiveState) * groups->nstates);

	group->states = (LiveState *) ((char *) group + states);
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

LiveGroup *
groups_find_or_add(Groups *groups, const NullableDatum *keys, bool *is_new)
{
	GroupEntry *entry;
	bool found;

	if (unlikely(groups->table == NULL))
		groups->table = group_table_create(groups->memory, 64, groups);
	entry = group_table_insert(groups->table, keys, &found);
	if (unlikely(!found))
		entry->keys = make_group(groups, keys)->keys;
	*is_new = !found;
	return (LiveGroup *) ((char *) entry->keys - offsetof(LiveGroup, keys));
}
