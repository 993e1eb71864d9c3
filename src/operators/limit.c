/*
 * limit.c
 *	  ORDER BY with LIMIT.
 *
 * Every input row is stored, with a flag that says whether it is shown.  One index has the rows in
 * order and another has those that are shown, so a flush costs what the limit is, however many rows
 * there are.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/lsyscache.h"

#include "operators/stage.h"

/* Safely less than what fits in a B-tree entry. */
#define MAX_SORT_KEY_SIZE (BLCKSZ / 4)

enum
{
	INDEX_IN_ORDER,
	INDEX_SHOWN
};

typedef struct LimitStage
{
	Stage stage;
	const LimitStep *step;
	int ninputs; /* and so the index of the flag */
	TupleTableSlot *output;
	bool changed;
} LimitStage;

typedef struct TidList
{
	int64 count;
	ItemPointerData *tids;
} TidList;

static void
pass_stored(LimitStage *self, TupleTableSlot *stored, int weight)
{
	memcpy(self->output->tts_values, stored->tts_values, sizeof(Datum) * self->output->tts_nvalid);
	memcpy(self->output->tts_isnull, stored->tts_isnull, self->output->tts_nvalid);
	stage_pass(&self->stage, self->output, weight);
}

static TupleTableSlot *
with_flag(LimitStage *self, TupleTableSlot *row, bool shown)
{
	TupleTableSlot *flagged = store_scratch(self->stage.store);

	memcpy(flagged->tts_values, row->tts_values, sizeof(Datum) * self->ninputs);
	memcpy(flagged->tts_isnull, row->tts_isnull, self->ninputs);
	flagged->tts_values[self->ninputs] = BoolGetDatum(shown);
	flagged->tts_isnull[self->ninputs] = false;
	return flagged;
}

static bool
is_sortable(const LimitStage *self, TupleTableSlot *row)
{
	Size size = 0;
	ListCell *cell;

	foreach (cell, self->step->sort_keys)
	{
		int column = ((SortKey *) lfirst(cell))->column;

		if (!row->tts_isnull[column] &&
			TupleDescAttr(row->tts_tupleDescriptor, column)->attlen == -1)
			size += toast_raw_datum_size(row->tts_values[column]);
	}
	return size <= MAX_SORT_KEY_SIZE;
}

static void
limit_put(Stage *stage, TupleTableSlot *row, int weight)
{
	LimitStage *self = (LimitStage *) stage;
	Store *store = stage_store(stage);

	if (!is_sortable(self, row))
	{
		if (weight > 0)
			stage_report_casualty(
				stage,
				psprintf("the values to sort by take more than %d bytes. Sort by a prefix, such as "
						 "left(column, 200).",
						 MAX_SORT_KEY_SIZE),
				row);
		return;
	}
	if (weight > 0)
	{
		row = with_flag(self, row, false);
		store_insert(store, row->tts_values, row->tts_isnull);
	}
	else
	{
		if ((row = store_find(store, row->tts_values, row->tts_isnull)) == NULL)
			elog(ERROR, "a row to be taken back is not among those ranked");
		if (DatumGetBool(row->tts_values[self->ninputs]))
			pass_stored(self, row, -1);
		store_delete(store);
	}
	stage->run->state_rows += weight;
	self->changed = true;
}

static int
compare_tids(const void *a, const void *b)
{
	return ItemPointerCompare((ItemPointer) a, (ItemPointer) b);
}

/* A stretch of an index's rows, sorted by where they are. */
static TidList
collect(Store *store, int index, int64 offset, int64 count)
{
	IndexScanDesc scan = store_scan_index(store, index);
	int64 capacity = 16;
	TidList list = {0, palloc(sizeof(ItemPointerData) * capacity)};
	TupleTableSlot *row;

	while (list.count < count && (row = store_next(store, scan)) != NULL)
	{
		if (offset-- > 0)
			continue;
		if (list.count == capacity)
			list.tids = repalloc(list.tids, sizeof(ItemPointerData) * (capacity *= 2));
		list.tids[list.count++] = row->tts_tid;
	}
	store_end_scan(scan);
	qsort(list.tids, list.count, sizeof(ItemPointerData), compare_tids);
	return list;
}

/* Shows or hides the rows of one list that are not in the other. */
static void
flip_difference(LimitStage *self, TidList these, TidList except, bool show)
{
	for (int64 i = 0; i < these.count; i++)
	{
		TupleTableSlot *row;

		if (bsearch(&these.tids[i], except.tids, except.count, sizeof(ItemPointerData),
					compare_tids))
			continue;
		row = store_fetch(self->stage.store, &these.tids[i]);
		pass_stored(self, row, show ? 1 : -1);
		row = with_flag(self, row, show);
		store_update(self->stage.store, row->tts_values, row->tts_isnull);
	}
}

static void
limit_flush(Stage *stage)
{
	LimitStage *self = (LimitStage *) stage;
	TidList wanted;
	TidList shown;

	if (!self->changed)
		return;
	wanted = collect(stage->store, INDEX_IN_ORDER, self->step->offset, self->step->count);
	shown = collect(stage->store, INDEX_SHOWN, 0, PG_INT64_MAX);
	flip_difference(self, shown, wanted, false);
	flip_difference(self, wanted, shown, true);
}

static void
limit_forget(Stage *stage)
{
	((LimitStage *) stage)->changed = false;
}

/* Among equals, those shown come first, so that they stay. */
static char *
order_sql(const LimitStep *step)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach (cell, step->sort_keys)
	{
		SortKey *key = lfirst(cell);

		appendStringInfo(&sql, "value_%d %s NULLS %s, ", key->column + 1,
						 key->descending ? "DESC" : "ASC", key->nulls_first ? "FIRST" : "LAST");
	}
	return psprintf("(%sshown DESC)", sql.data);
}

Stage *
limit_stage(const LimitStep *step)
{
	LimitStage *self = palloc0(sizeof(LimitStage));
	Step *input = linitial(step->step.inputs);
	List *columns = NIL;
	StoreLayout *layout;
	ListCell *cell;

	foreach (cell, input->columns)
	{
		PlanColumn *column = lfirst(cell);

		columns = stage_add_column(columns, psprintf("value_%d", list_length(columns) + 1),
								   column->type, column->collation);
	}
	columns = stage_add_column(columns, "shown", BOOLOID, InvalidOid);
	layout = stage_layout_for_rows(input, plan_tuple_desc(columns));
	layout->indexes = list_make2(order_sql(step), "(shown) WHERE shown");

	self->stage = (Stage){limit_put, limit_flush, limit_forget, .layout = layout};
	self->step = step;
	self->ninputs = list_length(input->columns);
	self->output = stage_make_slot(step->step.columns);
	return &self->stage;
}
