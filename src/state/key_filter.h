/*
 * key_filter.h
 *	  Telling, without a search, that an index lacks a hash.
 *
 * In a table that only grows, as that of a deduplication does, most searches find nothing.  Once
 * those have cost as much as reading the whole index would, its hashes go into a Bloom filter.
 *
 * This is all that is known of a table from one run to the next.  A filter may have too much, so a
 * delete or a rollback does it no harm.  It must never have too little, so it is dropped if anyone
 * else may have written the table, or if it is another table's file by now.
 */
#ifndef STREAMING_KEY_FILTER_H
#define STREAMING_KEY_FILTER_H

#include "storage/block.h"
#include "utils/relcache.h"

/* For one index, whose first column is a hash. */
typedef struct KeyFilter
{
	uint64 *words; /* NULL while there is no filter */
	uint32 nwords;
	int64 room;	   /* how many more hashes it can take */
	bool outgrown; /* there was one, and the next such search makes a larger */
	int64 misses;  /* the searches that have found nothing since there was one */
} KeyFilter;

typedef struct KeyFilters
{
	uint64 name;	/* by which others know that their holder was the table's last writer */
	Oid file;		/* of the table, at that time */
	bool is_writer; /* and so sees all that is added */
	int count;
	KeyFilter each[FLEXIBLE_ARRAY_MEMBER];
} KeyFilters;

/* They live in the current memory context. */
extern KeyFilters *key_filters_make(int count);

/* Call the first on opening the table, and the second, even with NULL, before changing it. */
extern void key_filters_check(KeyFilters *filters, Relation table);
extern void key_filters_claim(KeyFilters *filters, Relation table);

/* Call this for each search of the index that finds no entry.  It may make the filter. */
extern void key_filter_note_miss(KeyFilters *filters, KeyFilter *filter, Relation table,
								 Relation index);

/* These need a filter that has been made. */
extern void key_filter_add(KeyFilter *filter, uint32 hash);
extern bool key_filter_lacks(const KeyFilter *filter, uint32 hash);

#endif
