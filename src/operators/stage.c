/*
 * stage.c
 *	  What the operators have in common.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "attempt.h"
#include "operators/stage.h"

Store *
stage_store(Stage *stage)
{
	if (stage->store == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(stage->run->memory);

		stage->store = store_open(stage->relid, stage->layout);
		if (stage->filters)
			store_use_filters(stage->store, stage->filters);
		MemoryContextSwitchTo(caller);
	}
	return stage->store;
}

void
stage_insert(Stage *stage, const TupleTableSlot *row)
{
	store_insert(stage_store(stage), row->tts_values, row->tts_isnull);
	stage->run->state_rows++;
}

void
stage_append(Stage *stage, const TupleTableSlot *row)
{
	store_append(stage_store(stage), row->tts_values, row->tts_isnull);
	stage->run->state_rows++;
}

void
stage_delete(Stage *stage)
{
	store_delete(stage->store);
	stage->run->state_rows--;
}

/* A domain would not let a restore put back the nulls that stand for no value. */
List *
stage_add_column(List *columns, const char *name, Oid type, Oid collation)
{
	PlanColumn *column = palloc0(sizeof(PlanColumn));

	if (get_typtype(type) == TYPTYPE_PSEUDO)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a continuous view cannot keep a value of type %s in its state",
					   format_type_be(type)),
				errhint("Use its fields one by one, cast it to a named type, or convert it with "
						"to_jsonb() first."));
	column->name = pstrdup(name);
	column->type = getBaseType(type);
	column->typmod = -1;
	column->collation = type_is_collatable(type) ? collation : InvalidOid;
	return lappend(columns, column);
}

List *
stage_add_columns(List *columns, const char *prefix, List *models, int count)
{
	for (int i = 0; i < count; i++)
	{
		PlanColumn *model = list_nth(models, i);

		columns = stage_add_column(columns, psprintf("%s_%d", prefix, i + 1), model->type,
								   model->collation);
	}
	return columns;
}

StoreLayout *
stage_layout_for_rows(const Step *step, TupleDesc desc)
{
	StoreLayout *layout = layout_make(desc);

	layout->keyed = step->updating;
	layout->exact = true;
	for (int i = 0; i < list_length(step->columns); i++)
	{
		PlanColumn *column = list_nth(step->columns, i);

		if (step->has_identity && !list_member_int(step->identity, i))
			continue;
		if (layout->time_column < 0 && column->role >= TIME_WINDOW_START)
			layout->time_column = i;
		else
			layout->keys = lappend_int(layout->keys, i);
	}
	return layout;
}

void
stage_report_casualty(Stage *stage, bool late, const char *error, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(stage->run->memory);
	Casualty *casualty = palloc(sizeof(Casualty));

	*casualty = (Casualty){late, pstrdup(error), row ? stage_describe_row(row) : NULL};
	stage->run->casualties = lappend(stage->run->casualties, casualty);
	MemoryContextSwitchTo(caller);
}

/* Such a cast is the code of the type's owner, which the view's owner has not asked to run. */
static bool
may_have_json_cast(Oid type)
{
	return type >= FirstNormalObjectId || type == RECORDOID || type == RECORDARRAYOID;
}

bytea *
stage_describe_row(TupleTableSlot *row)
{
	TupleDesc desc = CreateTupleDescCopy(row->tts_tupleDescriptor);
	Datum *values = palloc(sizeof(Datum) * desc->natts);
	HeapTuple tuple;

	for (int i = 0; i < desc->natts; i++)
	{
		Oid type = getBaseType(TupleDescAttr(desc, i)->atttypid);
		Oid output;
		bool is_varlena;

		values[i] = row->tts_values[i];
		if (row->tts_isnull[i] || !may_have_json_cast(type))
			continue;
		getTypeOutputInfo(type, &output, &is_varlena);
		values[i] = CStringGetTextDatum(OidOutputFunctionCall(output, values[i]));
		TupleDescInitEntry(desc, (AttrNumber) (i + 1),
						   NameStr(TupleDescAttr(row->tts_tupleDescriptor, i)->attname), TEXTOID,
						   -1, 0);
	}
	desc->tdtypeid = RECORDOID;
	desc->tdtypmod = -1;
	tuple = heap_form_tuple(BlessTupleDesc(desc), values, row->tts_isnull);
	return DatumGetByteaP(DirectFunctionCall1(row_to_json, HeapTupleGetDatum(tuple)));
}

/* The slot counts as filled from the start, so a stage only has to set its values. */
TupleTableSlot *
stage_make_slot(List *columns)
{
	return ExecStoreAllNullTuple(
		MakeSingleTupleTableSlot(plan_tuple_desc(columns), &TTSOpsVirtual));
}

void
stage_emit(Stage *stage, TupleTableSlot *row, int weight)
{
	MemoryContext caller = MemoryContextSwitchTo(stage->downstream);

	stage_pass(stage, row, weight);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(stage->downstream);
}

bool
hazard_try_derived(Hazard *hazard, void (*work)(void *), void *argument, TupleTableSlot *row)
{
	Run *run = hazard->stage->run;
	Blame blame = run->blame;
	ErrorData *error = NULL;

	run->blame = BLAME_DERIVED;
	run->suspect = hazard;
	if (hazard_is_careful(hazard))
		error = attempt(work, argument);
	else
		work(argument);
	run->blame = blame;

	if (error && !attempt_blames_data(error))
		ReThrowError(error);
	if (error && row)
		stage_report_casualty(hazard->stage, false,
							  psprintf("%s: %s", hazard->loss, attempt_describe(error)), row);
	return error == NULL;
}

Operand
operand_make(Expr *expression)
{
	if (IsA(expression, Var))
		return (Operand){((Var *) expression)->varattno - 1, NULL};
	return (Operand){-1, ExecInitExpr(expression, NULL)};
}

Operand *
operands_make(List *expressions)
{
	Operand *operands = palloc(sizeof(Operand) * list_length(expressions));

	for (int i = 0; i < list_length(expressions); i++)
		operands[i] = operand_make(list_nth(expressions, i));
	return operands;
}
