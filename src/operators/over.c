/*
 * over.c
 *	  Window functions.
 *
 * Each row is kept with its results, and a flag that says whether it is shown.  When a partition
 * changes, it is read backwards from its end: first the affected rows, whose results may change,
 * and then as much context as their frames reach.  The server's executor computes over that
 * stretch.  What counts or sums from the start of the partition is continued from the stored result
 * of the last row of the context, so rows that come roughly in order cost little.
 *
 * A step that waits shows each row once, when the watermark has passed it and the rows that its
 * frame reaches.  It then keeps only the context for the rows still to come.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "operators/groups.h"
#include "operators/kept_rows.h"
#include "operators/vetting.h"

typedef struct Partition
{
	GroupHead group;
	NullableDatum *earliest; /* of the rows that have come or gone in this run */
} Partition;

typedef struct Row
{
	ItemPointerData tid;
	NullableDatum *values;
	NullableDatum *results; /* as the executor has just computed them */
} Row;

typedef struct OverStage
{
	Stage stage;
	const OverStep *step;
	int ninputs;
	int nresults;
	int shown_column; /* the results follow it */
	List *result_columns;
	int in_order; /* an index */
	Ordering ordering;
	Groups partitions;
	Vetting *vetting;
	Hazard hazard;
	TupleTableSlot *fed;
	TupleTableSlot *old_output;
	TupleTableSlot *new_output;

	/* The partition at hand.  Rows are numbered from its end. */
	StoreScan *scan; /* NULL when all have been read */
	List *rows;
	int naffected;
	int ncomputed;
} OverStage;

/* NULL if the partition has no more. */
static Row *
row_at(OverStage *self, int64 index)
{
	while (self->scan && index >= list_length(self->rows))
	{
		TupleTableSlot *stored = store_next(self->scan);
		Row *row;

		if (stored == NULL)
		{
			self->scan = NULL;
			break;
		}
		row = palloc(sizeof(Row));
		*row = (Row){stored->tts_tid, kept_rows_copy(stored)};
		self->rows = lappend(self->rows, row);
	}
	return index < list_length(self->rows) ? list_nth(self->rows, (int) index) : NULL;
}

static bool
is_shown(const OverStage *self, const Row *row)
{
	return !row->values[self->shown_column].isnull;
}

/* Extends a number of rows by that many more, and then by the peers of the last. */
static int
extend(OverStage *self, int count, int64 more)
{
	for (; more > 0 && row_at(self, count); more--)
		count++;
	while (count > 0 && row_at(self, count) &&
		   ordering_compare(&self->ordering, row_at(self, count)->values,
							row_at(self, count - 1)->values) == 0)
		count++;
	return count;
}

static int
count_affected(OverStage *self, const Partition *partition)
{
	int count = 0;
	Row *row;

	while ((row = row_at(self, count)) != NULL &&
		   (!is_shown(self, row) ||
			(partition->earliest &&
			 ordering_compare(&self->ordering, row->values, partition->earliest) >= 0)))
		count++;
	return extend(self, count, self->step->waits ? 0 : self->step->rows_after);
}

static bool
is_in_range(const OverStage *self, const Row *row, const Row *anchor)
{
	const SortKey *key = linitial(self->step->order);
	ListCell *cell;

	if (row->values[key->column].isnull || anchor->values[key->column].isnull)
		return false;
	foreach (cell, self->step->ranges)
	{
		RangeReach *range = lfirst(cell);

		if (DatumGetBool(OidFunctionCall5Coll(
				range->in_range, range->collation, row->values[key->column].value,
				anchor->values[key->column].value, range->offset->constvalue,
				BoolGetDatum(!key->descending), BoolGetDatum(key->descending))))
			return true;
	}
	return false;
}

/* Extends a number of rows by their context, or by that of a row to come if there are none. */
static int
add_context(OverStage *self, int count)
{
	Row *anchor = row_at(self, Max(count - 1, 0));

	count = extend(self, count, self->step->rows_before);
	while (self->step->ranges && row_at(self, count) &&
		   is_in_range(self, row_at(self, count), anchor))
		count++;
	return count;
}

static void
feed(OverStage *self)
{
	TupleTableSlot *fed = self->fed;

	subquery_begin(self->stage.subquery, self->stage.run);
	for (int i = self->ncomputed - 1; i >= 0; i--)
	{
		for (int column = 0; column < self->ninputs; column++)
			row_set(fed, column, row_at(self, i)->values[column]);
		row_put(fed, self->ninputs, Int32GetDatum(-i));
		row_put(fed, self->ninputs + 1, BoolGetDatum(i < self->naffected));
		subquery_feed(self->stage.subquery, fed->tts_values, fed->tts_isnull);
	}
}

static void
carry_on(OverStage *self, const Row *before, int index)
{
	const Carry *carry = list_nth(self->step->carries, index);
	NullableDatum past = before->values[self->shown_column + 1 + index];

	for (int i = 0; !past.isnull && i < self->naffected; i++)
	{
		NullableDatum *result = &row_at(self, i)->results[index];

		if (carry->by_difference)
			result->value = Int64GetDatum(DatumGetInt64(result->value) + DatumGetInt64(past.value) -
										  DatumGetInt64(before->results[index].value));
		else if (OidIsValid(carry->add_function) && result->isnull)
			*result = past;
		else if (OidIsValid(carry->add_function))
			result->value = OidFunctionCall2Coll(carry->add_function, carry->collation, past.value,
												 result->value);
	}
}

static void
compute(void *argument)
{
	OverStage *self = argument;
	TupleTableSlot *computed;

	subquery_run(self->stage.subquery);
	while ((computed = subquery_next(self->stage.subquery)) != NULL)
		row_at(self, -DatumGetInt32(computed->tts_values[0]))->results =
			kept_rows_copy(computed) + 1;
	for (int i = 0; self->ncomputed > self->naffected && i < self->nresults; i++)
		carry_on(self, row_at(self, self->naffected), i);
}

static TupleTableSlot *
fill(const OverStage *self, TupleTableSlot *output, const Row *row, const NullableDatum *results)
{
	for (int i = 0; i < self->ninputs; i++)
		row_set(output, i, row->values[i]);
	for (int i = 0; i < self->nresults; i++)
		row_set(output, self->ninputs + i, results[i]);
	return output;
}

/* Passes on the change to a row's new results, or to none.  Returns whether there is one. */
static bool
show(OverStage *self, const Row *row, const NullableDatum *results)
{
	TupleTableSlot *old = fill(self, self->old_output, row, row->values + self->shown_column + 1);
	TupleTableSlot *new = results ? fill(self, self->new_output, row, results) : NULL;

	if (is_shown(self, row) && results &&
		store_rows_match(new->tts_tupleDescriptor, self->result_columns, old->tts_values,
						 old->tts_isnull, new->tts_values, new->tts_isnull))
		return false;
	if (is_shown(self, row))
		stage_emit(&self->stage, old, -1);
	if (new)
		stage_emit(&self->stage, new, 1);
	return is_shown(self, row) || results;
}

static void
save(OverStage *self, Row *row, const NullableDatum *results)
{
	TupleTableSlot *changed = store_scratch(self->stage.store);

	row_copy(changed, 0, store_fetch(self->stage.store, &row->tid), 0, self->shown_column);
	if (results)
		row_put(changed, self->shown_column, BoolGetDatum(true));
	for (int i = 0; results && i < self->nresults; i++)
		row_set(changed, self->shown_column + 1 + i, results[i]);
	store_update(self->stage.store, changed->tts_values, changed->tts_isnull);
}

/*
 * Shows the rows that have become final, and deletes those that no later row can need.  The peers
 * of a row that is still open will be computed again with it, so they need their context too.
 */
static void
settle(OverStage *self)
{
	const OverStep *step = self->step;
	int nopen = step->closes_partition ? 0 : (int) Min(step->rows_after, self->naffected);
	int nneeded = step->closes_partition ? 0 : add_context(self, extend(self, nopen, 0));

	row_at(self, ALL_ROWS);
	for (int i = list_length(self->rows) - 1; i >= nopen; i--)
	{
		Row *row = row_at(self, i);
		bool changes = !is_shown(self, row) && show(self, row, row->results);

		if (i >= nneeded)
		{
			store_fetch(self->stage.store, &row->tid);
			stage_delete(&self->stage);
		}
		else if (changes)
			save(self, row, row->results);
	}
}

/*
 * Final rows that fail would fail again, and take all later ones with them.  The last is reported.
 */
static void
abandon(OverStage *self)
{
	for (int i = 0; i < self->naffected; i++)
	{
		Row *row = row_at(self, i);
		TupleTableSlot *lost =
			fill(self, self->old_output, row, row->values + self->shown_column + 1);

		if (i > 0 && !is_shown(self, row))
			stage_report_casualty(
				&self->stage, false,
				"a row has no result, since the window functions failed on its partition", lost);
		store_fetch(self->stage.store, &row->tid);
		stage_delete(&self->stage);
	}
}

/*
 * If the functions fail in a step that does not wait, the affected rows are not shown until later
 * rows mend the partition.
 */
static void
revise(Stage *stage, GroupHead *group)
{
	OverStage *self = (OverStage *) stage;
	Partition *partition = (Partition *) group;
	TimeSpan final = {DT_NOBEGIN, self->stage.run->closing};
	bool computed;

	self->scan = store_scan(stage_store(&self->stage), self->in_order, partition->group.keys, final,
							BackwardScanDirection);
	self->rows = NIL;
	if ((self->naffected = count_affected(self, partition)) == 0)
		return;
	self->ncomputed = add_context(self, self->naffected);
	feed(self);
	for (int i = 0; i < self->ninputs; i++)
		row_set(self->old_output, i, row_at(self, 0)->values[i]);
	memset(self->old_output->tts_isnull + self->ninputs, true, self->nresults);
	computed = hazard_try(&self->hazard, compute, self, self->old_output);

	if (self->step->waits && computed)
		settle(self);
	else if (self->step->waits)
		abandon(self);
	for (int i = self->naffected - 1; !self->step->waits && i >= 0; i--)
	{
		Row *row = row_at(self, i);

		if (show(self, row, computed ? row->results : NULL))
			save(self, row, computed ? row->results : NULL);
	}
}

static void
note_change(OverStage *self, const TupleTableSlot *row)
{
	bool is_new;
	Partition *partition = groups_for_row(&self->partitions, row, &is_new);
	MemoryContext caller;

	if (!is_new && ordering_compare_row(&self->ordering, row, partition->earliest) >= 0)
		return;
	caller = MemoryContextSwitchTo(self->partitions.memory);
	partition->earliest = kept_rows_copy(row);
	MemoryContextSwitchTo(caller);
}

static void
over_put(Stage *stage, TupleTableSlot *row, int weight)
{
	OverStage *self = (OverStage *) stage;
	TupleTableSlot *stored;

	if (!vetting_admits(self->vetting, row, weight) || stage->run->rehearsal ||
		lifetime_refuses(stage, row, weight) ||
		!kept_rows_sortable(stage, self->step->order, row, weight))
		return;
	if (weight > 0)
		stage_insert(stage, kept_rows_compose(stage, row, self->ninputs));
	else if ((stored = kept_rows_find(stage, row, self->ninputs)) != NULL)
	{
		show(self, &(Row){.values = kept_rows_copy(stored)}, NULL);
		stage_delete(stage);
	}
	if (self->step->waits)
		return;
	note_change(self, row);
	if (groups_must_spill(&self->partitions, stage->run))
		groups_write(&self->partitions, stage, revise);
}

static void
note_due(Stage *stage, TupleTableSlot *stored)
{
	bool is_new;

	groups_for_row(&((OverStage *) stage)->partitions, stored, &is_new);
}

static void
over_flush(Stage *stage)
{
	OverStage *self = (OverStage *) stage;

	if (self->step->waits)
		lifetime_expire(stage, note_due);
	groups_write(&self->partitions, stage, revise);
	if (!self->step->waits)
		lifetime_expire(stage, NULL);
}

static void
over_forget(Stage *stage)
{
	groups_clear(&((OverStage *) stage)->partitions);
}

static StoreLayout *
lay_out_state(OverStage *self, const Step *input)
{
	const OverStep *step = self->step;
	List *own =
		stage_add_columns(stage_add_column(NIL, "shown", BOOLOID, InvalidOid), "result",
						  list_copy_tail(step->step.columns, self->ninputs), self->nresults);
	StoreLayout *layout = kept_rows_layout(input, self->ninputs, own, &step->step.lifetime.expiry);
	List *order = lappend(list_copy(step->order), sort_key_on(self->ninputs + KEPT_SERIAL));

	/* Expiry rises with the order, or is the same for all of a partition. */
	if (step->waits)
		order = lcons(sort_key_on(self->ninputs + KEPT_EXPIRY), order);
	self->in_order = layout_add_index(layout, (StoreIndex){step->partition, order, step->waits});
	layout->churns = true;
	return layout;
}

Stage *
over_stage(const OverStep *step)
{
	OverStage *self = palloc0(sizeof(OverStage));
	const Step *input = step_input(&step->step);

	self->stage = (Stage){over_put, over_flush, over_forget};
	self->step = step;
	self->ninputs = list_length(input->columns);
	self->nresults = list_length(step->carries);
	self->shown_column = self->ninputs + KEPT_OWN;
	for (int i = 0; i < self->nresults; i++)
		self->result_columns = lappend_int(self->result_columns, self->ninputs + i);
	self->stage.layout = lay_out_state(self, input);
	self->stage.subquery = subquery_make(step->query, step->query_input);
	self->ordering = ordering_make(step->order, input->columns);
	self->vetting = vetting_make(&self->stage, step->vetted);
	self->hazard = (Hazard){&self->stage, "the last rows of a partition have no result"};
	self->fed = stage_make_slot(step->query_input);
	self->old_output = stage_make_slot(step->step.columns);
	self->new_output = stage_make_slot(step->step.columns);
	groups_init(&self->partitions, input->columns, step->partition, sizeof(Partition));
	return &self->stage;
}
