/*
 * summary.c
 *	  What GROUP BY keeps of each group, and the row that it makes of that.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/expandeddatum.h"
#include "utils/timestamp.h"

#include "operators/lifetime.h"
#include "operators/members.h"
#include "operators/summary.h"

typedef struct Addition
{
	Summary *self;
	LiveState *states;
	TupleTableSlot *row;
} Addition;

void
summary_start(Summary *self, LiveState *states, const TupleTableSlot *stored)
{
	self->host->curaggcontext = self->groups.context;
	for (int i = 0; i < self->nstates; i++)
	{
		bool has_past = stored && i < self->ncalls;
		NullableDatum past = has_past ? row_get(stored, self->nkeys + i) : (NullableDatum){0};

		accumulator_start(self->accumulators[i % self->ncalls], &states[i],
						  has_past ? &past : NULL);
	}
}

static void
add_row(void *argument)
{
	Addition *addition = argument;
	Summary *self = addition->self;

	accumulators_add(self->accumulators, self->ncalls, addition->states,
					 self->stage.run->expressions, addition->row);
}

bool
summary_add(Summary *self, LiveState *states, TupleTableSlot *row, int weight)
{
	Addition addition = {self, weight > 0 ? states : states + self->ncalls, row};

	if (!hazard_try(&self->adding, add_row, &addition, row))
		return false;
	if (self->stage.annex)
		members_put(self->stage.annex, row, weight);
	return true;
}

/* The group_row has the keys, the stored states and the extremes. */
static void
compute_results(Summary *self)
{
	TupleTableSlot *group = self->group_row;

	for (int i = self->nkeys; i < self->nkeys + self->ncalls; i++)
	{
		NullableDatum result =
			accumulator_result(self->accumulators[i - self->nkeys], row_get(group, i));

		result.value = MakeExpandedObjectReadOnly(
			result.value, result.isnull, TupleDescAttr(group->tts_tupleDescriptor, i)->attlen);
		row_set(group, i, result);
	}
	if (self->stage.subquery)
	{
		int first = self->nkeys + self->ncalls + list_length(self->step->extremes);

		subquery_run(self->stage.subquery);
		row_copy(group, first, subquery_next(self->stage.subquery), 0, group->tts_nvalid - first);
	}
}

static void
evaluate(void *argument)
{
	Summary *self = argument;
	TupleTableSlot *output = self->new_output;

	compute_results(self);
	if (self->step->condition &&
		!operand_holds(&self->condition, self->stage.run->expressions, self->group_row))
		return;
	for (int i = 0; i < output->tts_nvalid; i++)
	{
		Datum value = operand_value(&self->outputs[i], self->stage.run->expressions,
									self->group_row, &output->tts_isnull[i]);

		if (!output->tts_isnull[i] && TupleDescAttr(output->tts_tupleDescriptor, i)->attlen == -1)
			value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
		output->tts_values[i] = value;
	}
	self->has_output = true;
}

/*
 * Computes a group's output into new_output, and returns whether it has one.  No single input row
 * is at fault if that fails, as in sum(a) / sum(b), and later ones may well mend it.  So the group
 * keeps its state and only goes without a row.
 */
static bool
compute_output(Summary *self, const TupleTableSlot *state)
{
	int nstored = self->nkeys + self->ncalls;

	row_copy(self->group_key, 0, state, 0, self->nkeys);
	row_copy(self->group_row, 0, state, 0, nstored);
	for (int i = 0; i < list_length(self->step->extremes); i++)
		row_set(self->group_row, nstored + i, members_extreme(self->stage.annex, state, i));
	if (self->stage.subquery)
		members_feed(self->stage.annex, state, self->stage.subquery);
	self->has_output = false;
	return hazard_try(&self->computing, evaluate, self, self->group_key) && self->has_output;
}

/* Reads what a stored group shows into old_output, and returns whether it shows anything. */
static bool
recall_output(Summary *self, const TupleTableSlot *stored)
{
	if (stored == NULL || self->shown_column < 0 ||
		!DatumGetBool(stored->tts_values[self->shown_column]))
		return false;
	for (int i = 0; i < self->old_output->tts_nvalid; i++)
		row_set(self->old_output, i, row_get(stored, self->output_columns[i]));
	return true;
}

void
summary_retract(Summary *self, const TupleTableSlot *stored)
{
	if (recall_output(self, stored))
		stage_pass(&self->stage, self->old_output, -1);
}

/* Passes on the difference between a group's old and new outputs, and notes the new in its row. */
static void
update_output(Summary *self, const TupleTableSlot *stored, TupleTableSlot *state)
{
	TupleTableSlot *old = self->old_output;
	TupleTableSlot *new = self->new_output;
	bool was_shown = recall_output(self, stored);
	bool shown = compute_output(self, state);

	row_put(state, self->shown_column, BoolGetDatum(shown));
	for (int i = 0; shown && i < new->tts_nvalid; i++)
		row_set(state, self->output_columns[i], row_get(new, i));
	if (was_shown && shown &&
		store_rows_match(new->tts_tupleDescriptor, self->all_outputs, old->tts_values,
						 old->tts_isnull, new->tts_values, new->tts_isnull))
		return;
	if (was_shown)
		stage_pass(&self->stage, old, -1);
	if (shown)
		stage_pass(&self->stage, new, 1);
}

void
summary_emit(Summary *self, const TupleTableSlot *state)
{
	if (compute_output(self, state))
		stage_pass(&self->stage, self->new_output, 1);
}

static void
end_group(Summary *self, const TupleTableSlot *state)
{
	if (self->step->step.lifetime.by_ttl)
		summary_retract(self, state);
	else if (!self->step->step.updating)
		summary_emit(self, state);
	if (self->stage.annex)
		members_delete(self->stage.annex, state);
}

void
summary_save(Summary *self, const TupleTableSlot *stored, TupleTableSlot *state)
{
	Stage *stage = &self->stage;

	if (self->step->step.updating)
		update_output(self, stored, state);
	if (self->closing && self->closes_at_column >= 0 &&
		DatumGetTimestampTz(state->tts_values[self->closes_at_column]) <= stage->run->closing)
	{
		end_group(self, state);
		if (stored)
			stage_delete(stage);
	}
	else if (stored)
		store_update(stage->store, state->tts_values, state->tts_isnull);
	else
		stage_append(stage, state);
}

static void
close_group(Stage *stage, TupleTableSlot *stored)
{
	Summary *self = (Summary *) stage;

	end_group(self, stored);
	stage_delete(stage);
	ReScanExprContext(self->groups.passing);
}

void
summary_spill(Summary *self, GroupWriter write)
{
	self->host->curaggcontext = self->groups.passing;
	groups_write_sorted(&self->groups, &self->stage, write);
}

void
summary_flush(Summary *self, GroupWriter write)
{
	self->closing = true;
	summary_spill(self, write);
	lifetime_expire(&self->stage, close_group);
}

static void
summary_forget(Stage *stage)
{
	Summary *self = (Summary *) stage;

	groups_clear(&self->groups);
	self->closing = false;
	ResetExprContext(self->host->tmpcontext);
}

static List *
add_output_columns(Summary *self, List *columns)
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
lay_out_state(Summary *self)
{
	const AggregateStep *step = self->step;
	List *columns = stage_add_columns(NIL, "key", step->group_columns, self->nkeys);
	StoreLayout *layout;

	for (int i = 0; i < self->ncalls; i++)
		columns =
			stage_add_column(columns, psprintf("state_%d", i + 1),
							 ((AggregateCall *) list_nth(step->calls, i))->stored_type, InvalidOid);
	self->closes_at_column = self->shown_column = -1;
	if (step->step.lifetime.expiry.column >= 0)
	{
		self->closes_at_column = list_length(columns);
		columns = stage_add_column(columns, "closes_at", TIMESTAMPTZOID, InvalidOid);
	}
	if (step->step.updating)
		columns = add_output_columns(self, columns);
	layout = layout_make(plan_tuple_desc(columns));
	layout->churns = true;
	return layout;
}

void
summary_init(Summary *self, const AggregateStep *step)
{
	const Step *input = step_input(&step->step);

	self->step = step;
	self->nkeys = list_length(step->keys);
	self->ncalls = list_length(step->calls);
	self->nstates = input->updating ? self->ncalls * 2 : self->ncalls;
	self->host = accumulator_host();
	self->accumulators = palloc(sizeof(Accumulator *) * self->ncalls);
	for (int i = 0; i < self->ncalls; i++)
	{
		self->accumulators[i] = accumulator_make(list_nth(step->calls, i), self->host);
		self->carries_on |= accumulator_carries_on(self->accumulators[i]);
	}
	self->vetting = vetting_make(&self->stage, step->vetted);
	self->adding = (Hazard){&self->stage, "a row is not aggregated"};
	self->computing = (Hazard){&self->stage, "a group has no result"};

	self->outputs = operands_make(step->outputs);
	if (step->condition)
		self->condition = operand_make(step->condition);
	self->group_key = stage_make_slot(list_truncate(list_copy(step->group_columns), self->nkeys));
	self->group_row = stage_make_slot(step->group_columns);
	self->old_output = stage_make_slot(step->step.columns);
	self->new_output = stage_make_slot(step->step.columns);

	self->stage.forget = summary_forget;
	self->stage.layout = lay_out_state(self);
	if (step->query)
		self->stage.subquery =
			subquery_make(step->query, list_truncate(list_copy(input->columns), step->nkept));
	if (step->query || step->extremes)
		self->stage.annex = members_stage(step);
}
