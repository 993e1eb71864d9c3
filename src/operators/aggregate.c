/*
 * aggregate.c
 *	  GROUP BY.
 *
 * A group's row in the state table holds, in this order:
 *
 *	key_n		its keys
 *	state_n		the stored state of each call
 *	closes_at	the end of its window, if it has one that closes
 *	shown		whether it has a row downstream, unless it only passes one on when it closes
 *	output_n	in that case too, the columns of that row which are not just keys
 *
 * A run gathers its rows by group in memory, and then writes each of those groups once.  A group
 * that begins and closes in the same run is never written at all.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/expandeddatum.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "attempt.h"
#include "operators/groups.h"

/* Once a run's groups take this much, it is flushed.  The check is made now and then. */
#define MEMORY_LIMIT (32 * 1024 * 1024)
#define ROWS_PER_MEMORY_CHECK 64

typedef struct AggregateStage
{
	Stage stage;
	const AggregateStep *step;
	int nkeys;
	int ncalls;
	Operand *keys;
	Accumulator **accumulators;
	Operand condition;
	Operand *outputs;

	int closes_at_column; /* in the state table, or -1 */
	int shown_column;	  /* likewise */
	int *output_columns;  /* where each output is found in the state table */
	List *all_outputs;

	AggState *host;
	ExprContext *lasting; /* memory for the run's groups */
	ExprContext *passing; /* memory for writing one group */
	Groups groups;
	uint32 rows;

	NullableDatum *key_values;
	TupleTableSlot *group_key; /* for dead letters */
	TupleTableSlot *group_row; /* keys and results, as the condition and outputs expect */
	TupleTableSlot *old_output;
	TupleTableSlot *new_output;
} AggregateStage;

/* What computing a group's output starts from, and whether there is one. */
typedef struct Evaluation
{
	AggregateStage *self;
	const TupleTableSlot *state;
	bool shown;
} Evaluation;

static NullableDatum
column_of(const TupleTableSlot *row, int column)
{
	return (NullableDatum){row->tts_values[column], row->tts_isnull[column]};
}

static void
set_column(TupleTableSlot *row, int column, NullableDatum value)
{
	row->tts_values[column] = value.value;
	row->tts_isnull[column] = value.isnull;
}

/* The key of a group's row in the state table; the other columns are null. */
static TupleTableSlot *
begin_state_row(AggregateStage *self, const LiveGroup *group)
{
	TupleTableSlot *row = ExecStoreAllNullTuple(store_scratch(stage_store(&self->stage)));

	for (int i = 0; i < self->nkeys; i++)
		set_column(row, i, group->keys[i]);
	if (self->closes_at_column >= 0)
		set_column(row, self->closes_at_column,
				   (NullableDatum){TimestampTzGetDatum(group->closes_at), false});
	return row;
}

static void
start_group(AggregateStage *self, LiveGroup *group)
{
	Run *run = self->stage.run;
	Blame blame = run->blame;
	int closing_key = self->step->closing_key;
	TupleTableSlot *stored;

	group->closes_at = DT_NOEND;
	if (closing_key >= 0)
	{
		if (!group->keys[closing_key].isnull)
			group->closes_at = plan_window_end(list_nth(self->step->key_columns, closing_key),
											   DatumGetTimestampTz(group->keys[closing_key].value));
		if ((group->late = group->closes_at <= run->watermark))
			return;
	}
	if (run->rehearsal)
		return;

	run->blame = BLAME_NOBODY;
	stored = begin_state_row(self, group);
	stored = store_find(self->stage.store, stored->tts_values, stored->tts_isnull);
	if (stored)
		group->stored = stored->tts_tid;
	for (int i = 0; i < self->ncalls; i++)
	{
		NullableDatum state = stored ? column_of(stored, self->nkeys + i) : (NullableDatum){0};

		accumulator_start(self->accumulators[i], &group->states[i], stored ? &state : NULL);
	}
	run->blame = blame;
}

static void
aggregate_put(Stage *stage, TupleTableSlot *row, int weight)
{
	AggregateStage *self = (AggregateStage *) stage;
	ExprContext *context = stage->run->expressions;
	LiveGroup *group;
	bool is_new;

	Assert(weight > 0);
	for (int i = 0; i < self->nkeys; i++)
		self->key_values[i].value =
			operand_value(&self->keys[i], context, row, &self->key_values[i].isnull);
	group = groups_find_or_add(&self->groups, self->key_values, &is_new);
	if (is_new)
		start_group(self, group);
	if (unlikely(group->late))
	{
		stage->run->late = true;
		stage->run->missed_window = group->closes_at;
		return;
	}
	for (int i = 0; i < self->ncalls; i++)
		accumulator_add(self->accumulators[i], stage->run->rehearsal ? NULL : &group->states[i],
						context, row);
	if (++self->rows % ROWS_PER_MEMORY_CHECK == 0 &&
		MemoryContextMemAllocated(self->groups.memory, true) > MEMORY_LIMIT)
		stage->run->full = true;
}

static void
evaluate(void *argument)
{
	Evaluation *evaluation = argument;
	AggregateStage *self = evaluation->self;
	TupleTableSlot *output = self->new_output;

	for (int i = 0; i < self->nkeys; i++)
		set_column(self->group_row, i, column_of(evaluation->state, i));
	for (int i = self->nkeys; i < self->nkeys + self->ncalls; i++)
	{
		NullableDatum result = accumulator_result(self->accumulators[i - self->nkeys],
												  column_of(evaluation->state, i));

		result.value = MakeExpandedObjectReadOnly(
			result.value, result.isnull,
			TupleDescAttr(self->group_row->tts_tupleDescriptor, i)->attlen);
		set_column(self->group_row, i, result);
	}
	if (self->step->condition && !operand_holds(&self->condition, self->passing, self->group_row))
		return;
	for (int i = 0; i < output->tts_nvalid; i++)
	{
		Datum value = operand_value(&self->outputs[i], self->passing, self->group_row,
									&output->tts_isnull[i]);

		if (!output->tts_isnull[i] && TupleDescAttr(output->tts_tupleDescriptor, i)->attlen == -1)
			value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
		output->tts_values[i] = value;
	}
	evaluation->shown = true;
}

/*
 * Computes a group's output into new_output, and returns whether it has one.  No single input row
 * is at fault if that fails, as in sum(a) / sum(b), and later ones may well mend it.  So the group
 * keeps its state and only goes without a row.
 */
static bool
compute_output(AggregateStage *self, const TupleTableSlot *state)
{
	Run *run = self->stage.run;
	Evaluation evaluation = {self, state, false};
	ErrorData *error = NULL;

	run->blame = BLAME_GROUP;
	if (run->careful)
		error = attempt(evaluate, &evaluation);
	else
		evaluate(&evaluation);
	run->blame = BLAME_NOBODY;

	if (error && !attempt_blames_data(error))
		ReThrowError(error);
	if (error)
	{
		for (int i = 0; i < self->nkeys; i++)
			set_column(self->group_key, i, column_of(state, i));
		stage_report_casualty(&self->stage, attempt_describe(error), self->group_key);
	}
	return evaluation.shown;
}

/* Passes on the difference between a group's old and new outputs, and notes the new in its row. */
static void
update_output(AggregateStage *self, const TupleTableSlot *stored, TupleTableSlot *state)
{
	TupleTableSlot *old = self->old_output;
	TupleTableSlot *new = self->new_output;
	bool was_shown = stored && DatumGetBool(stored->tts_values[self->shown_column]);
	bool shown = compute_output(self, state);

	set_column(state, self->shown_column, (NullableDatum){BoolGetDatum(shown), false});
	for (int i = 0; i < new->tts_nvalid; i++)
	{
		if (was_shown)
			set_column(old, i, column_of(stored, self->output_columns[i]));
		if (shown)
			set_column(state, self->output_columns[i], column_of(new, i));
	}
	if (was_shown && shown &&
		store_rows_match(new->tts_tupleDescriptor, self->all_outputs, old->tts_values,
						 old->tts_isnull, new->tts_values, new->tts_isnull))
		return;
	if (was_shown)
		stage_pass(&self->stage, old, -1);
	if (shown)
		stage_pass(&self->stage, new, 1);
}

/* A group's new row for the state table.  It keeps the spelling that its keys first had. */
static TupleTableSlot *
merge_group(AggregateStage *self, LiveGroup *group, const TupleTableSlot *stored)
{
	TupleTableSlot *state = begin_state_row(self, group);

	for (int i = 0; stored && i < self->nkeys; i++)
		set_column(state, i, column_of(stored, i));
	self->stage.run->blame = BLAME_ROWS;
	for (int i = 0; i < self->ncalls; i++)
	{
		NullableDatum past = stored ? column_of(stored, self->nkeys + i) : (NullableDatum){0};

		set_column(
			state, self->nkeys + i,
			accumulator_store(self->accumulators[i], &group->states[i], stored ? &past : NULL));
	}
	self->stage.run->blame = BLAME_NOBODY;
	return state;
}

static void
write_group(AggregateStage *self, LiveGroup *group)
{
	Run *run = self->stage.run;
	Store *store = self->stage.store;
	TupleTableSlot *stored =
		ItemPointerIsValid(&group->stored) ? store_fetch(store, &group->stored) : NULL;
	TupleTableSlot *state = merge_group(self, group, stored);
	bool closes = self->closes_at_column >= 0 && group->closes_at <= run->closing;

	if (self->step->step.updating)
		update_output(self, stored, state);
	else if (closes && compute_output(self, state))
		stage_pass(&self->stage, self->new_output, 1);

	if (stored && closes)
		store_delete(store);
	else if (stored)
		store_update(store, state->tts_values, state->tts_isnull);
	else if (!closes)
		store_insert(store, state->tts_values, state->tts_isnull);
	run->state_rows += (int) !closes - (int) (stored != NULL);
}

/* Starting at the old watermark skips the index entries of all the windows that have gone before.
 */
static void
close_windows(AggregateStage *self)
{
	Run *run = self->stage.run;
	Store *store = stage_store(&self->stage);
	IndexScanDesc scan = store_scan_after(store, run->watermark);
	MemoryContext caller = CurrentMemoryContext;
	TupleTableSlot *stored;

	while ((stored = store_next(store, scan)) != NULL)
	{
		TimestampTz closes_at = DatumGetTimestampTz(stored->tts_values[self->closes_at_column]);

		if (closes_at > run->closing)
		{
			run->next_close = Min(run->next_close, closes_at);
			break;
		}
		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(self->passing->ecxt_per_tuple_memory);
		if (!self->step->step.updating && compute_output(self, stored))
			stage_pass(&self->stage, self->new_output, 1);
		store_delete(store);
		run->state_rows--;
		MemoryContextSwitchTo(caller);
		ReScanExprContext(self->passing);
	}
	store_end_scan(scan);
}

/* Without GROUP BY there is a result even for no rows. */
static void
ensure_sole_group(AggregateStage *self)
{
	bool is_new;
	LiveGroup *group = groups_find_or_add(&self->groups, self->key_values, &is_new);

	if (!is_new)
		return;
	start_group(self, group);
	if (ItemPointerIsValid(&group->stored))
		groups_clear(&self->groups);
}

static void
aggregate_flush(Stage *stage)
{
	AggregateStage *self = (AggregateStage *) stage;

	if (self->nkeys == 0)
		ensure_sole_group(self);
	self->host->curaggcontext = self->passing;
	for (LiveGroup *group = self->groups.first; group; group = group->next)
	{
		MemoryContext caller = MemoryContextSwitchTo(self->passing->ecxt_per_tuple_memory);

		CHECK_FOR_INTERRUPTS();
		if (!group->late)
			write_group(self, group);
		MemoryContextSwitchTo(caller);
		ReScanExprContext(self->passing);
	}
	if (self->closes_at_column >= 0)
		close_windows(self);
}

static void
aggregate_forget(Stage *stage)
{
	AggregateStage *self = (AggregateStage *) stage;

	groups_clear(&self->groups);
	ReScanExprContext(self->passing);
	ReScanExprContext(self->lasting);
	ResetExprContext(self->host->tmpcontext);
	self->host->curaggcontext = self->lasting;
}

static List *
add_output_columns(AggregateStage *self, List *columns)
{
	self->shown_column = list_length(columns);
	columns = stage_add_column(columns, "shown", BOOLOID, InvalidOid);
	self->output_columns = palloc(sizeof(int) * list_length(self->step->outputs));
	for (int i = 0; i < list_length(self->step->outputs); i++)
	{
		PlanColumn *output = list_nth(self->step->step.columns, i);
		int source = self->outputs[i].column;
		bool is_key = source >= 0 && source < self->nkeys;

		self->all_outputs = lappend_int(self->all_outputs, i);
		self->output_columns[i] = is_key ? source : list_length(columns);
		if (!is_key)
			columns = stage_add_column(columns, psprintf("output_%d", i + 1), output->type,
									   output->collation);
	}
	return columns;
}

static StoreLayout *
lay_out_state(AggregateStage *self)
{
	const AggregateStep *step = self->step;
	StoreLayout *layout = palloc0(sizeof(StoreLayout));
	List *columns = NIL;

	for (int i = 0; i < self->nkeys; i++)
	{
		PlanColumn *key = list_nth(step->key_columns, i);

		columns = stage_add_column(columns, psprintf("key_%d", i + 1), key->type, key->collation);
		layout->keys = lappend_int(layout->keys, i);
	}
	for (int i = 0; i < self->ncalls; i++)
		columns =
			stage_add_column(columns, psprintf("state_%d", i + 1),
							 ((AggregateCall *) list_nth(step->calls, i))->stored_type, InvalidOid);
	self->closes_at_column = step->closing_key >= 0 ? list_length(columns) : -1;
	if (step->closing_key >= 0)
		columns = stage_add_column(columns, "closes_at", TIMESTAMPTZOID, InvalidOid);
	if (step->step.updating)
		columns = add_output_columns(self, columns);

	layout->desc = plan_tuple_desc(columns);
	layout->keyed = true;
	layout->time_column = self->closes_at_column;
	return layout;
}

static void
prepare_groups(AggregateStage *self)
{
	const AggregateStep *step = self->step;
	KeyType *key_types = palloc(sizeof(KeyType) * self->nkeys);
	List *group_columns = list_copy(step->key_columns);

	self->host = accumulator_host();
	self->lasting = CreateStandaloneExprContext();
	self->passing = CreateStandaloneExprContext();
	self->accumulators = palloc(sizeof(Accumulator *) * self->ncalls);
	for (int i = 0; i < self->nkeys; i++)
	{
		PlanColumn *key = list_nth(step->key_columns, i);

		key_types[i] = key_type(key->type, key->collation);
	}
	for (int i = 0; i < self->ncalls; i++)
	{
		AggregateCall *call = list_nth(step->calls, i);

		self->accumulators[i] = accumulator_make(call, self->host);
		group_columns =
			stage_add_column(group_columns, "result", call->aggref->aggtype, InvalidOid);
		((PlanColumn *) llast(group_columns))->type = call->aggref->aggtype;
	}
	self->groups =
		(Groups){self->nkeys, key_types, self->ncalls, self->lasting->ecxt_per_tuple_memory};
	self->key_values = palloc(sizeof(NullableDatum) * self->nkeys);
	self->group_key = stage_make_slot(step->key_columns);
	self->group_row = stage_make_slot(group_columns);
}

Stage *
aggregate_stage(const AggregateStep *step)
{
	AggregateStage *self = palloc0(sizeof(AggregateStage));

	self->stage = (Stage){aggregate_put, aggregate_flush, aggregate_forget};
	self->step = step;
	self->nkeys = list_length(step->keys);
	self->ncalls = list_length(step->calls);
	self->keys = operands_make(step->keys);
	self->outputs = operands_make(step->outputs);
	if (step->condition)
		self->condition = operand_make(step->condition);
	self->old_output = stage_make_slot(step->step.columns);
	self->new_output = stage_make_slot(step->step.columns);
	self->stage.layout = lay_out_state(self);
	prepare_groups(self);
	aggregate_forget(&self->stage);
	return &self->stage;
}
