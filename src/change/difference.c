/*
 * difference.c
 *	  Making a view's rows those of another table, by as few changes as will do.
 *
 * Both tables are sorted by the bytes of their rows, which needs no operator of any column's type
 * and spills to disk.  Deletes go before inserts, for the sake of users' unique indexes.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "change/difference.h"
#include "commands/view_parts.h"
#include "identity.h"
#include "sources/changelog.h"
#include "state/store.h"
#include "workers/watchdog.h"

/* A swap may take as long as it needs, if it gets through this many rows in each batch_timeout. */
#define ROWS_PER_TIMEOUT 10000

enum
{
	SORTED_IMAGE,
	SORTED_TID,
	SORTED_COLUMNS
};

/* Rows of a table, in the order of one of those. */
typedef struct Sorted
{
	Tuplesortstate *sort;
	TupleTableSlot *current;
} Sorted;

typedef struct Difference
{
	Store *view;
	Store *model;
	int ncolumns;
	bool retracts;
	ChangeWriter *changes; /* or NULL */
	MemoryContext row_memory;
} Difference;

static Sorted
begin_sort(int column)
{
	TupleDesc desc = CreateTemplateTupleDesc(SORTED_COLUMNS);
	AttrNumber number = (AttrNumber) (column + 1);
	Oid less = column == SORTED_IMAGE ? ByteaLessOperator : TIDLessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = false;

	TupleDescInitEntry(desc, SORTED_IMAGE + 1, "image", BYTEAOID, -1, 0);
	TupleDescInitEntry(desc, SORTED_TID + 1, "tid", TIDOID, -1, 0);
	return (Sorted){tuplesort_begin_heap(desc, 1, &number, &less, &collation, &nulls_first,
										 maintenance_work_mem / 3, NULL, TUPLESORT_NONE),
					MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple)};
}

static void
note_progress(void)
{
	static uint32 rows;

	CHECK_FOR_INTERRUPTS();
	if (++rows % ROWS_PER_TIMEOUT == 0)
		watchdog_renew();
}

static void
put_row(const Sorted *sorted, const bytea *image, ItemPointer tid)
{
	TupleTableSlot *row = ExecClearTuple(sorted->current);

	row->tts_values[SORTED_IMAGE] = PointerGetDatum(image);
	row->tts_isnull[SORTED_IMAGE] = image == NULL;
	row->tts_values[SORTED_TID] = PointerGetDatum(tid);
	row->tts_isnull[SORTED_TID] = false;
	tuplesort_puttupleslot(sorted->sort, ExecStoreVirtualTuple(row));
}

static bool
advance(const Sorted *sorted)
{
	note_progress();
	if (!tuplesort_gettupleslot(sorted->sort, true, false, sorted->current, NULL))
		return false;
	slot_getallattrs(sorted->current);
	return true;
}

static ItemPointer
current_tid(const Sorted *sorted)
{
	return (ItemPointer) DatumGetPointer(sorted->current->tts_values[SORTED_TID]);
}

static bytea *
image_of(const TupleTableSlot *row, int ncolumns)
{
	StringInfoData image;

	initStringInfo(&image);
	appendStringInfoSpaces(&image, VARHDRSZ);
	for (int i = 0; i < ncolumns; i++)
	{
		Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);
		const char *bytes = DatumGetPointer(row->tts_values[i]);
		int32 length = row->tts_isnull[i] ? -1 : column->attlen;
		Datum stored;

		if (!row->tts_isnull[i] && column->attbyval)
		{
			store_att_byval(&stored, row->tts_values[i], length);
			bytes = (const char *) &stored;
		}
		else if (!row->tts_isnull[i] && column->attlen == -1)
		{
			struct varlena *flat = PG_DETOAST_DATUM_PACKED(row->tts_values[i]);

			bytes = VARDATA_ANY(flat);
			length = (int32) VARSIZE_ANY_EXHDR(flat);
		}
		appendBinaryStringInfo(&image, (const char *) &length, sizeof(length));
		if (length > 0)
			appendBinaryStringInfo(&image, bytes, length);
	}
	SET_VARSIZE(image.data, image.len);
	return (bytea *) image.data;
}

/* With no columns to compare, the rows stay in the table's order. */
static Sorted
sort_table(const Difference *difference, Oid relid)
{
	Sorted sorted = begin_sort(difference->ncolumns > 0 ? SORTED_IMAGE : SORTED_TID);
	Relation table = table_open(relid, AccessShareLock);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	TupleTableSlot *row = table_slot_create(table, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		MemoryContext caller = MemoryContextSwitchTo(difference->row_memory);

		note_progress();
		slot_getallattrs(row);
		put_row(&sorted, image_of(row, difference->ncolumns), &row->tts_tid);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(difference->row_memory);
	}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	table_close(table, NoLock);
	tuplesort_performsort(sorted.sort);
	return sorted;
}

/* Fetches a row of the view that is about to change or go. */
static void
take_back(const Difference *difference, const Sorted *old)
{
	TupleTableSlot *row = store_fetch(difference->view, current_tid(old));

	if (difference->changes && difference->retracts)
		changelog_add(difference->changes, row, -1);
}

/* For readers that take nothing back it is the row that they have: they lack the new columns. */
static void
fill_new_columns(const Difference *difference, const Sorted *old, const Sorted *new)
{
	TupleTableSlot *row = store_fetch(difference->model, current_tid(new));

	take_back(difference, old);
	if (difference->changes && difference->retracts)
		changelog_add(difference->changes, row, 1);
	store_update(difference->view, row->tts_values, row->tts_isnull);
}

static int
compare_current(const Difference *difference, const Sorted *a, const Sorted *b)
{
	MemoryContext caller = MemoryContextSwitchTo(difference->row_memory);
	int order = DatumGetInt32(DirectFunctionCall2(byteacmp, a->current->tts_values[SORTED_IMAGE],
												  b->current->tts_values[SORTED_IMAGE]));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(difference->row_memory);
	return order;
}

/* Deletes the rows that only the view has, and returns those that only the model has. */
static Sorted
merge(const Difference *difference, const Sorted *old, const Sorted *new)
{
	Sorted missing = begin_sort(SORTED_TID);
	bool has_old = advance(old);
	bool has_new = new &&advance(new);

	while (has_old || has_new)
	{
		int order = !has_new ? -1 : !has_old ? 1 : compare_current(difference, old, new);

		if (order < 0)
		{
			take_back(difference, old);
			store_delete(difference->view);
		}
		else if (order > 0)
			put_row(&missing, NULL, current_tid(new));
		else if (difference->ncolumns < store_scratch(difference->view)->tts_tupleDescriptor->natts)
			fill_new_columns(difference, old, new);
		if (order <= 0)
			has_old = advance(old);
		if (order >= 0)
			has_new = advance(new);
	}
	tuplesort_performsort(missing.sort);
	return missing;
}

static void
apply(Difference *difference, const Object *view, const Object *model, const StoreLayout *layout)
{
	Sorted old = sort_table(difference, view->relid);
	Sorted new = model ? sort_table(difference, model->relid) : (Sorted){0};
	Sorted missing;

	difference->view = store_open(view->relid, layout);
	difference->model = model ? store_open(model->relid, layout) : NULL;
	missing = merge(difference, &old, model ? &new : NULL);
	while (advance(&missing))
	{
		TupleTableSlot *row = store_fetch(difference->model, current_tid(&missing));

		if (difference->changes)
			changelog_add(difference->changes, row, 1);
		store_append(difference->view, row->tts_values, row->tts_isnull);
	}
	tuplesort_end(missing.sort);
	tuplesort_end(old.sort);
	store_close(difference->view);
	if (model == NULL)
		return;
	tuplesort_end(new.sort);
	store_close(difference->model);
}

void
difference_apply(Object *view, const Object *model, int ncolumns, Counters *counters)
{
	Stream *output = stream_of_view(view);
	Difference difference = {.ncolumns = ncolumns};
	Identity caller;

	if (inputs_of_stream(view->id) != NIL)
	{
		difference.changes = changelog_begin(output, counters);
		difference.retracts = blueprint_of(view).plan->root->updating;
	}
	difference.row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "difference row", ALLOCSET_DEFAULT_SIZES);

	/* Triggers run as in a batch.  The transaction's own snapshot may be older than the last. */
	caller = identity_assume(output->owner, view->settings);
	PushActiveSnapshot(GetLatestSnapshot());
	apply(&difference, view, model, layout_make(output->desc));
	PopActiveSnapshot();
	identity_restore(caller);
	if (difference.changes)
		changelog_flush(difference.changes);
	MemoryContextDelete(difference.row_memory);
}
