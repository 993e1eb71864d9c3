/*
 * key_filter.c
 *	  Telling, without a search, that an index lacks a hash.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "monitor/shared.h"
#include "state/key_filter.h"

/* A full filter then passes about 3% of the hashes that it lacks. */
#define HASHES_PER_WORD 8

/* Room for about twice the entries of a page.  A larger index than the limit allows gets none. */
#define WORDS_PER_PAGE (BLCKSZ / 100)
#define MAX_WORDS (16 * 1024 * 1024 / sizeof(uint64))

/* So many searches cost what reading a page's entries does. */
#define MISSES_PER_PAGE 8
#define MISSES_PER_LOOK 4096

KeyFilters *
key_filters_make(int count)
{
	KeyFilters *filters = palloc0(offsetof(KeyFilters, each) + sizeof(KeyFilter) * count);

	filters->name = shared_ticket();
	filters->count = count;
	return filters;
}

/* Tables that share a place only lose their filters too often. */
static pg_atomic_uint64 *
last_writer(Relation table)
{
	return &shared->last_writers[(murmurhash32(MyDatabaseId) + RelationGetRelid(table)) %
								 lengthof(shared->last_writers)];
}

static void
drop(KeyFilter *filter)
{
	if (filter->words)
		pfree(filter->words);
	*filter = (KeyFilter){0};
}

/* The view's object lock keeps other writers out from here until the table is closed. */
void
key_filters_check(KeyFilters *filters, Relation table)
{
	filters->is_writer = pg_atomic_read_u64(last_writer(table)) == filters->name &&
						 table->rd_rel->relfilenode == filters->file;
	for (int i = 0; !filters->is_writer && i < filters->count; i++)
		drop(&filters->each[i]);
}

void
key_filters_claim(KeyFilters *filters, Relation table)
{
	pg_atomic_write_u64(last_writer(table), filters ? filters->name : 0);
	if (filters == NULL)
		return;
	filters->file = table->rd_rel->relfilenode;
	filters->is_writer = true;
}

/* Hashes that are sought in order meet their words in order. */
static uint64 *
word_of(const KeyFilter *filter, uint32 hash)
{
	return &filter->words[(uint64) hash * filter->nwords >> 32];
}

static uint64
bits_of(uint32 hash)
{
	uint32 mixed = murmurhash32(hash);
	uint64 bits = 0;

	for (int i = 0; i < 4; i++, mixed /= 64)
		bits |= UINT64CONST(1) << mixed % 64;
	return bits;
}

bool
key_filter_lacks(const KeyFilter *filter, uint32 hash)
{
	return (bits_of(hash) & ~*word_of(filter, hash)) != 0;
}

/* A filter that is full goes.  The hashes that have filled it pay for the making of the next. */
void
key_filter_add(KeyFilter *filter, uint32 hash)
{
	filter->room -= key_filter_lacks(filter, hash);
	*word_of(filter, hash) |= bits_of(hash);
	if (filter->room >= 0)
		return;
	drop(filter);
	filter->outgrown = true;
}

/* The entries will do, whether or not their rows are still there. */
static void
fill(KeyFilter *filter, Relation table, Relation index)
{
	IndexScanDesc scan = compat_index_beginscan(table, index, SnapshotSelf, 0);

	scan->xs_want_itup = true;
	index_rescan(scan, NULL, 0, NULL, 0);
	while (filter->words && index_getnext_tid(scan, ForwardScanDirection) != NULL)
	{
		bool null;

		CHECK_FOR_INTERRUPTS();
		key_filter_add(filter,
					   DatumGetUInt32(index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, &null)));
	}
	index_endscan(scan);
}

void
key_filter_note_miss(KeyFilters *filters, KeyFilter *filter, Relation table, Relation index)
{
	bool is_paid = filter->outgrown;
	Size pages;

	if (filter->words || !filters->is_writer ||
		(!is_paid && ++filter->misses % MISSES_PER_LOOK != 0))
		return;
	filter->outgrown = false;
	pages = RelationGetNumberOfBlocks(index);
	is_paid |= filter->misses >= (int64) pages * MISSES_PER_PAGE;
	if (!is_paid || pages * WORDS_PER_PAGE > MAX_WORDS)
		return;
	filter->nwords = Max(pages * WORDS_PER_PAGE, MISSES_PER_LOOK);
	filter->room = (int64) filter->nwords * HASHES_PER_WORD;
	filter->words =
		MemoryContextAllocZero(GetMemoryChunkContext(filters), sizeof(uint64) * filter->nwords);

	/* After an error, the next check must drop what is half made. */
	filters->file = InvalidOid;
	fill(filter, table, index);
	filter->outgrown = false; /* if the entries did not fit, they will not the next time */
	filters->file = table->rd_rel->relfilenode;
}
