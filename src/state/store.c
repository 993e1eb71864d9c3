/*
 * store.c
 *	  A table of state or results, in which rows are found by key.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "state/ceiling.h"
#include "state/hot_keys.h"
#include "state/store.h"
#include "state/writer.h"

/* A key is hot once a search for it passes this many dead index entries. */
#define HOT_KEY_ENTRIES 8

#define PENDING_BITS 16384

/* In place of the number of one of the further indexes. */
#define KEY_INDEX (-1)

struct StoreScan
{
	Store *store;
	IndexScanDesc scan;
	ScanDirection direction;
	List *columns; /* which must equal the keys; hashes may collide */
	const NullableDatum *keys;
	KeyFilter *filter; /* to be told if the index has no entry for the keys; or NULL */
	int64 ndead;	   /* how many entries of rows that have gone it has passed */
};

struct Store
{
	const StoreLayout *layout;
	Relation table;
	Relation key_index;
	KeyType *key_types; /* by column; each is looked up when it is first needed */
	TupleTableSlot *stored;
	TupleTableSlot *scratch;

	/* Each scan is begun once, and started over for every use. */
	StoreScan lookup;
	StoreScan by_time;
	StoreScan all;
	StoreScan *scans;
	StoreScan empty;	 /* is never begun */
	KeyFilters *filters; /* or NULL */
	Ceiling ceiling;
	HotKeys hot_keys;
	Writer *writer; /* opened by the first write */

	/* A search waits for the rows that are being appended only if its hash has a bit here. */
	uint64 pending_hashes[PENDING_BITS / 64];
};

static void
check_columns(Relation table, TupleDesc expected)
{
	TupleDesc actual = RelationGetDescr(table);
	bool same = actual->natts == expected->natts;

	/* Before PostgreSQL 16, a rule can turn an empty table into a view. */
	if (table->rd_rel->relkind != RELKIND_RELATION)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is no longer a table", RelationGetRelationName(table)),
				errhint("Drop the view and create it again."));
	for (int i = 0; same && i < actual->natts; i++)
		same = TupleDescAttr(actual, i)->atttypid == TupleDescAttr(expected, i)->atttypid;
	if (!same)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the columns of table \"%s\" do not fit its continuous view",
					   RelationGetRelationName(table)),
				errhint("Drop the view and create it again."));
}

Store *
store_open(Oid relid, const StoreLayout *layout)
{
	Store *store = palloc0(sizeof(Store));

	store->layout = layout;
	store->empty.store = store;
	store->hot_keys.memory = CurrentMemoryContext;
	store->table = table_open(relid, RowExclusiveLock);
	check_columns(store->table, layout->desc);
	store->stored = table_slot_create(store->table, NULL);
	store->scratch = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(layout->desc, &TTSOpsVirtual));
	store->key_types = palloc0(sizeof(KeyType) * layout->desc->natts);
	store->scans = palloc0(sizeof(StoreScan) * list_length(layout->indexes));
	if (layout->keyed)
		store->key_index = layout_open_key_index(store->table, layout);
	return store;
}

KeyFilters *
store_make_filters(const StoreLayout *layout)
{
	return key_filters_make(1 + list_length(layout->indexes));
}

void
store_use_filters(Store *store, KeyFilters *filters)
{
	key_filters_check(filters, store->table);
	store->filters = filters;
}

static void
end_scan(StoreScan *scan)
{
	Relation index;

	if (scan->scan == NULL)
		return;
	index = scan->scan->indexRelation;
	index_endscan(scan->scan);
	if (index != scan->store->key_index)
		index_close(index, NoLock);
}

void
store_close(Store *store)
{
	if (store->writer)
		writer_close(store->writer);
	end_scan(&store->lookup);
	end_scan(&store->by_time);
	end_scan(&store->all);
	for (int i = 0; i < list_length(store->layout->indexes); i++)
		end_scan(&store->scans[i]);
	if (store->key_index)
		index_close(store->key_index, NoLock);
	ExecDropSingleTupleTableSlot(store->stored);
	table_close(store->table, NoLock);
	CommandCounterIncrement();
}

TupleTableSlot *
store_scratch(Store *store)
{
	memset(store->scratch->tts_isnull, true, store->layout->desc->natts);
	return store->scratch;
}

static const KeyType *
type_of(const Store *store, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(store->table), column);

	if (store->key_types[column].length == 0)
		store->key_types[column] = key_type(attribute->atttypid, attribute->attcollation);
	return &store->key_types[column];
}

/* A scan allocates as it goes, and keeps that for longer than our callers' memory lasts. */
static StoreScan *
start_scan(Store *store, StoreScan *scan, int index, ScanKey keys, int nkeys)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(store));

	if (scan->scan == NULL)
		scan->scan = compat_index_beginscan(
			store->table,
			index == KEY_INDEX ? store->key_index : layout_open_index(store->table, index),
			SnapshotSelf, nkeys);
	index_rescan(scan->scan, keys, nkeys, NULL, 0);
	*scan = (StoreScan){store, scan->scan, ForwardScanDirection};
	MemoryContextSwitchTo(caller);
	return scan;
}

static bool
has_keys(const StoreScan *scan, const TupleTableSlot *row)
{
	ListCell *cell;

	foreach (cell, scan->columns)
	{
		int column = lfirst_int(cell);
		NullableDatum key = scan->keys[foreach_current_index(cell)];

		if (!key_equal(type_of(scan->store, column), key.value, key.isnull, row->tts_values[column],
					   row->tts_isnull[column]))
			return false;
	}
	return true;
}

TupleTableSlot *
store_next(StoreScan *scan)
{
	TupleTableSlot *row = scan->store->stored;

	while (scan->scan)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(scan->store));
		bool has_entry = index_getnext_tid(scan->scan, scan->direction) != NULL;
		bool is_live = has_entry && index_fetch_heap(scan->scan, row);

		MemoryContextSwitchTo(caller);
		if (!has_entry && scan->filter)
			key_filter_note_miss(scan->store->filters, scan->filter, scan->store->table,
								 scan->scan->indexRelation);
		scan->filter = NULL;
		if (!has_entry)
			break;
		CHECK_FOR_INTERRUPTS();
		scan->ndead += !is_live;
		if (!is_live)
			continue;
		slot_getallattrs(row);
		if (has_keys(scan, row))
			return row;
	}
	return NULL;
}

static List *
hashed_by(const Store *store, int index)
{
	return index == KEY_INDEX ? store->layout->keys :
								((StoreIndex *) list_nth(store->layout->indexes, index))->hashed;
}

static KeyFilter *
filter_of(const Store *store, int index)
{
	return store->filters ? &store->filters->each[index + 1] : NULL;
}

static bool
is_filtered_out(const KeyFilter *filter, uint32 hash)
{
	return filter && filter->words && key_filter_lacks(filter, hash);
}

static uint32
hash_columns(const Store *store, List *columns, const Datum *values, const bool *nulls)
{
	uint32 hash = 0;

	for (int i = 0; i < Min(list_length(columns), MAX_HASHED_KEYS); i++)
	{
		int column = list_nth_int(columns, i);

		hash = key_hash(hash, type_of(store, column), values[column], nulls[column]);
	}
	return hash;
}

static IndexKey
index_key(const Store *store, const Datum *values, const bool *nulls)
{
	int time = store->layout->time_column;

	return (IndexKey){time >= 0 && !nulls[time] ? DatumGetTimestampTz(values[time]) : 0,
					  hash_columns(store, store->layout->keys, values, nulls),
					  time >= 0 && nulls[time]};
}

void
store_settle(Store *store)
{
	if (store->writer)
		writer_settle(store->writer);
}

static void
settle_for(Store *store, uint32 hash)
{
	if (store->pending_hashes[hash % PENDING_BITS / 64] & UINT64CONST(1) << hash % 64)
		store_settle(store);
}

static StoreScan *
scan_key_index(Store *store, IndexKey key)
{
	ScanKeyData scan_keys[2];
	AttrNumber nscan_keys = store->layout->time_column >= 0 ? 2 : 1;

	if (key.time_is_null)
		ScanKeyEntryInitialize(&scan_keys[0], SK_ISNULL | SK_SEARCHNULL, 1, InvalidStrategy,
							   InvalidOid, InvalidOid, InvalidOid, (Datum) 0);
	else if (store->layout->time_column >= 0)
		ScanKeyInit(&scan_keys[0], 1, BTEqualStrategyNumber, F_TIMESTAMP_EQ,
					TimestampTzGetDatum(key.time));
	ScanKeyInit(&scan_keys[nscan_keys - 1], nscan_keys, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum((int32) key.hash));
	return start_scan(store, &store->lookup, KEY_INDEX, scan_keys, nscan_keys);
}

/* Has the row read last the key of this one?  Their hashes and times are the same. */
static bool
is_wanted(const Store *store, const Datum *values, const bool *nulls)
{
	const StoreLayout *layout = store->layout;
	const TupleTableSlot *row = store->stored;
	ListCell *cell;

	if (layout->exact)
		return store_rows_match(layout->desc, layout->keys, values, nulls, row->tts_values,
								row->tts_isnull);
	foreach (cell, layout->keys)
	{
		int i = lfirst_int(cell);

		if (!key_equal(type_of(store, i), values[i], nulls[i], row->tts_values[i],
					   row->tts_isnull[i]))
			return false;
	}
	return true;
}

static TupleTableSlot *
find_hot(Store *store, HotKey *hot, const Datum *values, const bool *nulls)
{
	for (int i = list_length(hot->tids) - 1; i >= 0; i--)
	{
		ItemPointer tid = list_nth(hot->tids, i);

		if (!table_tuple_fetch_row_version(store->table, tid, SnapshotSelf, store->stored))
		{
			hot->tids = list_delete_nth_cell(hot->tids, i);
			pfree(tid);
			continue;
		}
		slot_getallattrs(store->stored);
		if (is_wanted(store, values, nulls))
			return store->stored;
	}
	return NULL;
}

/*
 * Notes as many rows as a search has passed dead ones, which pays for the next search.  More would
 * make a small batch cost as much as its key has rows.
 */
static void
make_hot(Store *store, IndexKey key, int64 count)
{
	HotKey *hot = hot_keys_enter(&store->hot_keys, key);
	StoreScan *scan = scan_key_index(store, key);

	while (list_length(hot->tids) < count && store_next(scan))
		hot_keys_add_row(&store->hot_keys, hot, &store->stored->tts_tid);
	hot->complete = list_length(hot->tids) < count;
}

TupleTableSlot *
store_find(Store *store, const Datum *values, const bool *nulls)
{
	IndexKey key = index_key(store, values, nulls);
	bool is_timed = store->layout->time_column >= 0;
	KeyFilter *filter = is_timed ? NULL : filter_of(store, KEY_INDEX);
	HotKey *hot;
	TupleTableSlot *row;
	ItemPointerData tid;
	StoreScan *scan;

	settle_for(store, key.hash);
	if (is_timed ? ceiling_is_below(&store->ceiling, key, store->table, store->key_index) :
				   is_filtered_out(filter, key.hash))
		return NULL;
	hot = hot_keys_find(&store->hot_keys, key);
	row = hot ? find_hot(store, hot, values, nulls) : NULL;
	if (row || (hot && hot->complete))
		return row;
	scan = scan_key_index(store, key);
	scan->filter = filter;
	do
		row = store_next(scan);
	while (row && !is_wanted(store, values, nulls));
	if (scan->ndead < HOT_KEY_ENTRIES)
		return row;
	tid = store->stored->tts_tid;
	make_hot(store, key, scan->ndead);
	return row ? store_fetch(store, &tid) : NULL;
}

TupleTableSlot *
store_fetch(Store *store, ItemPointer tid)
{
	if (!table_tuple_fetch_row_version(store->table, tid, SnapshotSelf, store->stored))
		elog(ERROR, "a row of \"%s\" was changed from outside its continuous view",
			 RelationGetRelationName(store->table));
	slot_getallattrs(store->stored);
	return store->stored;
}

StoreScan *
store_scan_expiring(Store *store, TimestampTz after)
{
	const StoreLayout *layout = store->layout;
	ScanKeyData key;

	store_settle(store);
	ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_TIMESTAMP_GT, TimestampTzGetDatum(after));
	return start_scan(
		store, &store->by_time,
		layout->expiry_column == layout->time_column ? KEY_INDEX : layout->expiry_index, &key, 1);
}

StoreScan *
store_scan_all(Store *store)
{
	store_settle(store);
	return start_scan(store, &store->all, KEY_INDEX, NULL, 0);
}

StoreScan *
store_scan(Store *store, int index, const NullableDatum *keys, TimeSpan span,
		   ScanDirection direction)
{
	const StoreIndex *definition = list_nth(store->layout->indexes, index);
	ScanKeyData scan_keys[3];
	int nscan_keys = 0;
	AttrNumber time = definition->hashed ? 2 : 1;
	KeyFilter *filter = definition->hashed ? filter_of(store, index) : NULL;
	uint32 hash = 0;
	StoreScan *scan;

	for (int i = 0; i < Min(list_length(definition->hashed), MAX_HASHED_KEYS); i++)
		hash = key_hash(hash, type_of(store, list_nth_int(definition->hashed, i)), keys[i].value,
						keys[i].isnull);
	settle_for(store, hash);
	if (is_filtered_out(filter, hash))
		return &store->empty;
	if (definition->hashed)
		ScanKeyInit(&scan_keys[nscan_keys++], 1, BTEqualStrategyNumber, F_INT4EQ,
					Int32GetDatum((int32) hash));
	if (definition->timed)
	{
		ScanKeyInit(&scan_keys[nscan_keys++], time, BTGreaterEqualStrategyNumber, F_TIMESTAMP_GE,
					TimestampTzGetDatum(span.first));
		ScanKeyInit(&scan_keys[nscan_keys++], time, BTLessEqualStrategyNumber, F_TIMESTAMP_LE,
					TimestampTzGetDatum(span.last));
	}
	scan = start_scan(store, &store->scans[index], index, scan_keys, nscan_keys);
	scan->direction = direction;
	scan->columns = definition->hashed;
	scan->keys = keys;
	scan->filter = filter;
	return scan;
}

static void
note_in_filters(Store *store, TupleTableSlot *row)
{
	for (int i = KEY_INDEX; i < list_length(store->layout->indexes); i++)
	{
		KeyFilter *filter = filter_of(store, i);

		if (filter->words == NULL)
			continue;
		slot_getallattrs(row);
		key_filter_add(filter,
					   hash_columns(store, hashed_by(store, i), row->tts_values, row->tts_isnull));
	}
}

/* Keeps the filters and a hot key's list whole, and the ceiling above all keys. */
static void
note_written(void *argument, TupleTableSlot *row)
{
	Store *store = argument;
	IndexKey key;
	HotKey *hot;

	if (store->filters)
		note_in_filters(store, row);
	if (store->hot_keys.table == NULL && !store->ceiling.is_known)
		return;
	slot_getallattrs(row);
	key = index_key(store, row->tts_values, row->tts_isnull);
	ceiling_raise(&store->ceiling, key);
	if ((hot = hot_keys_find(&store->hot_keys, key)) != NULL)
		hot_keys_add_row(&store->hot_keys, hot, &row->tts_tid);
}

static Writer *
writer_of(Store *store)
{
	if (store->writer == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(store));

		key_filters_claim(store->filters, store->table);
		store->writer = writer_open(store->table, note_written, store);
		MemoryContextSwitchTo(caller);
	}
	return store->writer;
}

static void
note_pending(Store *store, uint32 hash)
{
	store->pending_hashes[hash % PENDING_BITS / 64] |= UINT64CONST(1) << hash % 64;
}

void
store_append(Store *store, const Datum *values, const bool *nulls)
{
	Writer *writer = writer_of(store);

	if (writer_count_pending(writer) == 0)
		memset(store->pending_hashes, 0, sizeof(store->pending_hashes));
	for (int i = store->layout->keyed ? KEY_INDEX : 0; i < list_length(store->layout->indexes); i++)
		note_pending(store, hash_columns(store, hashed_by(store, i), values, nulls));
	writer_append(writer, values, nulls);
}

void
store_insert(Store *store, const Datum *values, const bool *nulls)
{
	writer_insert(writer_of(store), values, nulls);
}

void
store_update(Store *store, const Datum *values, const bool *nulls)
{
	writer_update(writer_of(store), store->stored, values, nulls);
}

void
store_delete(Store *store)
{
	writer_delete(writer_of(store), store->stored);
}

bool
store_rows_match(TupleDesc desc, List *columns, const Datum *a, const bool *a_nulls, const Datum *b,
				 const bool *b_nulls)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		int i = lfirst_int(cell);
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (a_nulls[i] != b_nulls[i] ||
			(!a_nulls[i] && !datum_image_eq(a[i], b[i], column->attbyval, column->attlen)))
			return false;
	}
	return true;
}
