/*
 * distinct.c
 *	  Telling the first row with each key from its repeats.
 *
 * The table has the keys as key_n; then expires_at, which the first row sets; and then copies_n,
 * the number of rows with that key that pass each filter.  Unless rows may be taken back, that only
 * counts to one.  A run reads each key once, and writes it once if it has changed.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "operators/groups.h"
#include "operators/lifetime.h"

typedef struct SeenKey
{
	GroupHead group;
	TimestampTz expires_at;
	ItemPointerData stored; /* invalid if it is new */
	bool changed;
	int64 copies[FLEXIBLE_ARRAY_MEMBER];
} SeenKey;

typedef struct DistinctStage
{
	Stage stage;
	int nkeys;
	int ncounts;
	Operand *filters;
	Groups seen;
	bool closing; /* all rows of this run have come */
	TupleTableSlot *output;
} DistinctStage;

static TupleTableSlot *
compose_row(DistinctStage *self, const SeenKey *key)
{
	TupleTableSlot *row = store_scratch(stage_store(&self->stage));

	for (int i = 0; i < self->nkeys; i++)
		row_set(row, i, key->group.keys[i]);
	row_put(row, self->nkeys, TimestampTzGetDatum(key->expires_at));
	for (int i = 0; i < self->ncounts; i++)
		row_put(row, self->nkeys + 1 + i, Int64GetDatum(key->copies[i]));
	return row;
}

static SeenKey *
find_key(DistinctStage *self, const TupleTableSlot *row)
{
	Stage *stage = &self->stage;
	bool is_new;
	SeenKey *key = groups_for_row(&self->seen, row, &is_new);
	TupleTableSlot *stored;

	if (!is_new)
		return key;
	key->expires_at = lifetime_expiry(stage, row);
	if (stage->layout->time_column >= 0)
		key->group.time = key->expires_at;
	stored = compose_row(self, key);
	stored = store_find(stage->store, stored->tts_values, stored->tts_isnull);
	if (stored)
		key->stored = stored->tts_tid;
	for (int i = 0; stored && i < self->ncounts; i++)
		key->copies[i] = DatumGetInt64(stored->tts_values[self->nkeys + 1 + i]);
	return key;
}

/* Returns whether this row is the first of those that have this count, or the last to go. */
static bool
count_row(const DistinctStage *self, SeenKey *key, int count, int weight)
{
	int64 before = key->copies[count];

	if (before == 0 ? weight < 0 : !self->stage.step->updating)
		return false;
	key->copies[count] += weight;
	key->changed = true;
	return before == 0 || key->copies[count] == 0;
}

static void
write_key(Stage *stage, GroupHead *group)
{
	DistinctStage *self = (DistinctStage *) stage;
	SeenKey *key = (SeenKey *) group;
	bool lasts = false;
	TupleTableSlot *row;

	if (!key->changed)
		return;
	for (int i = 0; i < self->ncounts; i++)
		lasts |= key->copies[i] > 0;
	if (self->closing && stage->layout->expiry_column >= 0)
		lasts &= key->expires_at > stage->run->closing;
	row = compose_row(self, key);
	if (ItemPointerIsValid(&key->stored))
	{
		store_fetch(stage->store, &key->stored);
		if (lasts)
			store_update(stage->store, row->tts_values, row->tts_isnull);
		else
			stage_delete(stage);
	}
	else if (lasts)
		stage_append(stage, row);
}

static void
write_keys(DistinctStage *self)
{
	groups_write_sorted(&self->seen, &self->stage, write_key);
}

static void
distinct_put(Stage *stage, TupleTableSlot *row, int weight)
{
	DistinctStage *self = (DistinctStage *) stage;

	if (stage->run->rehearsal || lifetime_refuses(stage, row, weight))
		return;
	if (count_row(self, find_key(self, row), 0, weight))
		stage_pass(stage, row, weight);
	if (groups_must_spill(&self->seen, stage->run))
		write_keys(self);
}

static void
flag_put(Stage *stage, TupleTableSlot *row, int weight)
{
	DistinctStage *self = (DistinctStage *) stage;
	SeenKey *key = NULL;

	if (stage->run->rehearsal || lifetime_refuses(stage, row, weight))
		return;
	row_copy(self->output, 0, row, 0, row->tts_nvalid);
	for (int i = 0; i < self->ncounts; i++)
	{
		bool passes = operand_holds(&self->filters[i], stage->run->expressions, row);

		if (passes && key == NULL)
			key = find_key(self, row);
		row_put(self->output, row->tts_nvalid + i,
				BoolGetDatum(passes && count_row(self, key, i, weight)));
	}
	stage_pass(stage, self->output, weight);
	if (groups_must_spill(&self->seen, stage->run))
		write_keys(self);
}

static void
distinct_flush(Stage *stage)
{
	DistinctStage *self = (DistinctStage *) stage;

	self->closing = true;
	write_keys(self);
	lifetime_expire(stage, NULL);
}

static void
distinct_forget(Stage *stage)
{
	DistinctStage *self = (DistinctStage *) stage;

	groups_clear(&self->seen);
	self->closing = false;
}

Stage *
distinct_stage(const DistinctStep *step)
{
	DistinctStage *self = palloc0(sizeof(DistinctStage));
	const Lifetime *lifetime = &step->step.lifetime;
	List *columns = NIL;
	List *keys = NIL;
	StoreLayout *layout;
	ListCell *cell;

	self->nkeys = list_length(step->keys);
	self->ncounts = Max(list_length(step->filters), 1);
	self->filters = operands_make(step->filters);
	foreach (cell, step->keys)
	{
		columns = lappend(columns, list_nth(step->step.columns, lfirst_int(cell)));
		keys = lappend_int(keys, foreach_current_index(cell));
	}
	columns = stage_add_columns(NIL, "key", columns, self->nkeys);
	columns = stage_add_column(columns, "expires_at", TIMESTAMPTZOID, InvalidOid);
	for (int i = 0; i < self->ncounts; i++)
		columns = stage_add_column(columns, psprintf("copies_%d", i + 1), INT8OID, InvalidOid);
	layout = layout_make(plan_tuple_desc(columns));
	layout->keyed = true;
	layout->keys = keys;
	layout->churns = step->step.updating;
	if (lifetime->expiry.column >= 0 && !lifetime->by_ttl)
		layout->time_column = self->nkeys;
	if (lifetime->expiry.column >= 0)
		layout_set_expiry(layout, self->nkeys);

	self->stage = (Stage){step->filters ? flag_put : distinct_put, distinct_flush, distinct_forget,
						  .layout = layout};
	groups_init(&self->seen, step->step.columns, step->keys,
				offsetof(SeenKey, copies) + sizeof(int64) * self->ncounts);
	self->output = stage_make_slot(step->step.columns);
	return &self->stage;
}
