/*
 * state_tables.c
 *	  Emptying and copying whole tables of a view's state.
 *
 * Both go by the latest snapshot, since the transaction's own may be older than the last batch.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "change/state_tables.h"
#include "operators/stage.h"

typedef struct Walk
{
	Relation table;
	TableScanDesc scan;
	TupleTableSlot *row;
} Walk;

static Walk
begin_walk(Oid relid, LOCKMODE mode)
{
	Relation table = table_open(relid, mode);

	PushActiveSnapshot(GetLatestSnapshot());
	return (Walk){table, table_beginscan(table, GetActiveSnapshot(), 0, NULL),
				  table_slot_create(table, NULL)};
}

static bool
walk_on(const Walk *walk)
{
	CHECK_FOR_INTERRUPTS();
	return table_scan_getnextslot(walk->scan, ForwardScanDirection, walk->row);
}

static void
end_walk(const Walk *walk)
{
	ExecDropSingleTupleTableSlot(walk->row);
	table_endscan(walk->scan);
	table_close(walk->table, NoLock);
	PopActiveSnapshot();
}

/* After a TRUNCATE, a dump that had its snapshot would have the old offsets and no state. */
void
state_table_clear(Oid relid)
{
	Walk walk = begin_walk(relid, RowExclusiveLock);

	while (walk_on(&walk))
		simple_table_tuple_delete(walk.table, &walk.row->tts_tid, GetActiveSnapshot());
	end_walk(&walk);
	CommandCounterIncrement();
}

void
state_table_copy(Oid from, Oid to, const StoreLayout *layout, const int *sources,
				 TupleTableSlot *row)
{
	Walk walk = begin_walk(from, AccessShareLock);
	Store *store = store_open(to, layout);

	while (walk_on(&walk))
	{
		slot_getallattrs(walk.row);
		for (int i = 0; i < layout->desc->natts; i++)
			if (sources[i] >= 0)
				row_set(row, i, row_get(walk.row, sources[i]));
		store_append(store, row->tts_values, row->tts_isnull);
	}
	store_close(store);
	end_walk(&walk);
}
