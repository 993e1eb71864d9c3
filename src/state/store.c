/*
 * store.c
 *	  A table of state or results, in which rows are found by key.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/tables.h"
#include "state/keys.h"
#include "state/store.h"

/* Columns of the key after these are compared, but not hashed. */
#define MAX_HASHED_KEYS 32

struct Store
{
	const StoreLayout *layout;
	Relation table;
	Relation index;
	KeyType *key_types;
	IndexScanDesc lookup;
	TupleTableSlot *stored;
	TupleTableSlot *scratch;

	/* Set up by the first write. */
	EState *estate;
	ResultRelInfo *target;
	EPQState recheck;
	TupleTableSlot *changed;
};

static List *
hashed_keys(const StoreLayout *layout)
{
	return list_truncate(list_copy(layout->keys), MAX_HASHED_KEYS);
}

static char *
index_name(Oid relid, int index)
{
	return psprintf("%s_index_%d", get_rel_name(relid), index);
}

char *
store_table_sql(const StoreLayout *layout, const char *table)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "CREATE TABLE %s (", table);
	for (int i = 0; i < layout->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(layout->desc, i);

		appendStringInfo(
			&sql, "%s%s %s", i > 0 ? ", " : "", quote_identifier(NameStr(column->attname)),
			format_type_extended(column->atttypid, column->atttypmod,
								 FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
		if (OidIsValid(column->attcollation))
			appendStringInfo(&sql, " COLLATE %s", generate_collation_name(column->attcollation));
	}

	/* The free space lets a changed row stay on its page, where the indexes need not know. */
	appendStringInfo(&sql, ")%s; ALTER TABLE %s REPLICA IDENTITY FULL",
					 layout->keyed ? " WITH (fillfactor = 50)" : "", table);
	return sql.data;
}

char *
store_indexes_sql(const StoreLayout *layout, Oid relid)
{
	char *table = catalog_qualified_name(relid);
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "CREATE INDEX ON %s (", table);
	if (layout->time_column >= 0)
		appendStringInfo(
			&sql, "%s, ",
			quote_identifier(NameStr(TupleDescAttr(layout->desc, layout->time_column)->attname)));
	appendStringInfoString(&sql, layout->keys ? "streaming.key_hash(" : "(0");
	foreach (cell, hashed_keys(layout))
		appendStringInfo(
			&sql, "%s%s", foreach_current_index(cell) > 0 ? ", " : "",
			quote_identifier(NameStr(TupleDescAttr(layout->desc, lfirst_int(cell))->attname)));
	appendStringInfoString(&sql, "))");

	foreach (cell, layout->indexes)
		appendStringInfo(&sql, "; CREATE INDEX %s ON %s %s",
						 index_name(relid, foreach_current_index(cell)), table,
						 (char *) lfirst(cell));
	return sql.data;
}

char *
store_no_statistics_sql(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "ALTER TABLE %s", catalog_qualified_name(relid));
	for (int i = 0; i < RelationGetDescr(table)->natts; i++)
		appendStringInfo(
			&sql, "%s ALTER %s SET STATISTICS 0", i > 0 ? "," : "",
			quote_identifier(NameStr(TupleDescAttr(RelationGetDescr(table), i)->attname)));
	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		for (int i = 0; i < index->rd_index->indnkeyatts; i++)
			if (index->rd_index->indkey.values[i] == InvalidAttrNumber)
				appendStringInfo(&sql, "; ALTER INDEX %s ALTER %d SET STATISTICS 0",
								 catalog_qualified_name(lfirst_oid(cell)), i + 1);
		index_close(index, NoLock);
	}
	table_close(table, NoLock);
	return sql.data;
}

/* A result table's indexes are its owner's to rename and rebuild, so we go by their shape. */
static bool
is_key_index(Relation index, const StoreLayout *layout)
{
	Form_pg_index form = index->rd_index;
	List *expressions = RelationGetIndexExpressions(index);
	List *hashed = NIL;
	Node *hash;
	ListCell *cell;

	if (!form->indisvalid || index->rd_rel->relam != BTREE_AM_OID ||
		list_length(expressions) != 1 || form->indnkeyatts != (layout->time_column >= 0 ? 2 : 1) ||
		form->indkey.values[0] != layout->time_column + 1 ||
		RelationGetIndexPredicate(index) != NIL)
		return false;
	hash = linitial(expressions);
	if (layout->keys == NIL)
		return equal(hash, makeConst(INT4OID, -1, InvalidOid, 4, Int32GetDatum(0), false, true));
	if (!IsA(hash, FuncExpr) || ((FuncExpr *) hash)->funcid != catalog_function("key_hash"))
		return false;
	foreach (cell, ((FuncExpr *) hash)->args)
		hashed =
			lappend_int(hashed, IsA(lfirst(cell), Var) ? ((Var *) lfirst(cell))->varattno - 1 : -1);
	return equal(hashed, hashed_keys(layout));
}

static Relation
open_key_index(Relation table, const StoreLayout *layout)
{
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (is_key_index(index, layout))
			return index;
		index_close(index, AccessShareLock);
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("table \"%s\" has lost the index by which its rows are found",
				   RelationGetRelationName(table)),
			errhint("Run: %s", store_indexes_sql(layout, RelationGetRelid(table))));
}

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
	ListCell *cell;

	store->layout = layout;
	store->table = table_open(relid, RowExclusiveLock);
	check_columns(store->table, layout->desc);
	store->stored = table_slot_create(store->table, NULL);
	store->scratch = MakeSingleTupleTableSlot(layout->desc, &TTSOpsVirtual);
	if (!layout->keyed)
		return store;

	store->index = open_key_index(store->table, layout);
	store->key_types = palloc(sizeof(KeyType) * list_length(layout->keys));
	foreach (cell, layout->keys)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(store->table), lfirst_int(cell));

		store->key_types[foreach_current_index(cell)] =
			key_type(column->atttypid, column->attcollation);
	}
	store->lookup = compat_index_beginscan(store->table, store->index, SnapshotSelf,
										   layout->time_column >= 0 ? 2 : 1);
	return store;
}

void
store_close(Store *store)
{
	if (store->estate)
	{
		AfterTriggerEndQuery(store->estate);
		EvalPlanQualEnd(&store->recheck);
		ExecCloseResultRelations(store->estate);
		ExecCloseRangeTableRelations(store->estate);
		ExecResetTupleTable(store->estate->es_tupleTable, false);
		FreeExecutorState(store->estate);
	}
	if (store->index)
	{
		index_endscan(store->lookup);
		index_close(store->index, NoLock);
	}
	ExecDropSingleTupleTableSlot(store->stored);
	table_close(store->table, NoLock);
	CommandCounterIncrement();
}

TupleTableSlot *
store_scratch(Store *store)
{
	return ExecClearTuple(store->scratch);
}

static bool
has_key(const Store *store, const Datum *values, const bool *nulls)
{
	const TupleTableSlot *row = store->stored;
	ListCell *cell;

	if (store->layout->exact)
		return store_rows_match(store->layout->desc, store->layout->keys, values, nulls,
								row->tts_values, row->tts_isnull);
	foreach (cell, store->layout->keys)
	{
		int i = lfirst_int(cell);

		if (!key_equal(&store->key_types[foreach_current_index(cell)], values[i], nulls[i],
					   row->tts_values[i], row->tts_isnull[i]))
			return false;
	}
	return true;
}

TupleTableSlot *
store_find(Store *store, const Datum *values, const bool *nulls)
{
	int time = store->layout->time_column;
	ScanKeyData keys[2];
	AttrNumber nkeys = time >= 0 ? 2 : 1;
	uint32 hash = 0;
	MemoryContext caller;

	for (int i = 0; i < Min(list_length(store->layout->keys), MAX_HASHED_KEYS); i++)
	{
		int column = list_nth_int(store->layout->keys, i);

		hash = key_hash(hash, &store->key_types[i], values[column], nulls[column]);
	}
	if (time >= 0 && nulls[time])
		ScanKeyEntryInitialize(&keys[0], SK_ISNULL | SK_SEARCHNULL, 1, InvalidStrategy, InvalidOid,
							   InvalidOid, InvalidOid, (Datum) 0);
	else if (time >= 0)
		ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_TIMESTAMP_EQ, values[time]);
	ScanKeyInit(&keys[nkeys - 1], nkeys, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum((int32) hash));

	caller = MemoryContextSwitchTo(GetMemoryChunkContext(store));
	index_rescan(store->lookup, keys, nkeys, NULL, 0);
	MemoryContextSwitchTo(caller);
	while (store_next(store, store->lookup))
		if (has_key(store, values, nulls))
			return store->stored;
	return NULL;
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

static IndexScanDesc
begin_scan(Store *store, Oid index, ScanKey keys, int nkeys)
{
	IndexScanDesc scan = compat_index_beginscan(store->table, index_open(index, AccessShareLock),
												SnapshotSelf, nkeys);

	index_rescan(scan, keys, nkeys, NULL, 0);
	return scan;
}

IndexScanDesc
store_scan_after(Store *store, TimestampTz time)
{
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_TIMESTAMP_GT, TimestampTzGetDatum(time));
	return begin_scan(store, RelationGetRelid(store->index), &key, 1);
}

IndexScanDesc
store_scan_index(Store *store, int index)
{
	char *name = index_name(RelationGetRelid(store->table), index);

	return begin_scan(store, catalog_relation(name, false), NULL, 0);
}

/* A scan allocates as it goes, and keeps that for longer than our callers' memory lasts. */
TupleTableSlot *
store_next(Store *store, IndexScanDesc scan)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(store));
	bool found = index_getnext_slot(scan, ForwardScanDirection, store->stored);

	MemoryContextSwitchTo(caller);
	if (!found)
		return NULL;
	slot_getallattrs(store->stored);
	return store->stored;
}

void
store_end_scan(IndexScanDesc scan)
{
	Relation index = scan->indexRelation;

	index_endscan(scan);
	index_close(index, NoLock);
}

/* Writes go through the executor, so that users' indexes, constraints and row triggers all work. */
static void
prepare_to_write(Store *store)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(store));
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	EState *estate = CreateExecutorState();

	entry->rtekind = RTE_RELATION;
	entry->relid = RelationGetRelid(store->table);
	entry->relkind = RELKIND_RELATION;
	entry->rellockmode = RowExclusiveLock;
	compat_init_range_table(estate, entry);
	estate->es_snapshot = GetActiveSnapshot();

	store->estate = estate;
	store->target = makeNode(ResultRelInfo);
	ExecInitResultRelation(estate, store->target, 1);
	ExecOpenIndices(store->target, false);
	compat_init_recheck(&store->recheck, estate);
	store->changed = table_slot_create(store->table, &estate->es_tupleTable);
	AfterTriggerBeginQuery();
	MemoryContextSwitchTo(caller);
}

/*
 * Switches to the executor's memory, and returns the caller's.  The executor keeps what it first
 * allocates, such as a trigger's function, for longer than our callers' memory lasts.
 */
static MemoryContext
begin_write(Store *store, bool of_stored_row)
{
	bool null;

	if (store->estate == NULL)
		prepare_to_write(store);
	ResetPerTupleExprContext(store->estate);

	/* A row cannot be changed by the command that made it. */
	if (of_stored_row && TransactionIdIsCurrentTransactionId(DatumGetTransactionId(slot_getsysattr(
							 store->stored, MinTransactionIdAttributeNumber, &null))))
		CommandCounterIncrement();
	store->estate->es_output_cid = GetCurrentCommandId(true);
	return MemoryContextSwitchTo(store->estate->es_query_cxt);
}

static TupleTableSlot *
changed_row(Store *store, const Datum *values, const bool *nulls)
{
	TupleTableSlot *row = ExecClearTuple(store->changed);
	int natts = store->layout->desc->natts;

	memcpy(row->tts_values, values, sizeof(Datum) * natts);
	memcpy(row->tts_isnull, nulls, sizeof(bool) * natts);
	return ExecStoreVirtualTuple(row);
}

void
store_insert(Store *store, const Datum *values, const bool *nulls)
{
	MemoryContext caller = begin_write(store, false);

	ExecSimpleRelationInsert(store->target, store->estate, changed_row(store, values, nulls));
	MemoryContextSwitchTo(caller);
}

void
store_update(Store *store, const Datum *values, const bool *nulls)
{
	MemoryContext caller = begin_write(store, true);

	ExecSimpleRelationUpdate(store->target, store->estate, &store->recheck, store->stored,
							 changed_row(store, values, nulls));
	MemoryContextSwitchTo(caller);
}

void
store_delete(Store *store)
{
	MemoryContext caller = begin_write(store, true);

	ExecSimpleRelationDelete(store->target, store->estate, &store->recheck, store->stored);
	MemoryContextSwitchTo(caller);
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
