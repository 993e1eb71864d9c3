/*
 * stage.c
 *	  What the operators have in common.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "operators/stage.h"

Store *
stage_store(Stage *stage)
{
	if (stage->store == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(stage->run->memory);

		stage->store = store_open(stage->relid, stage->layout);
		MemoryContextSwitchTo(caller);
	}
	return stage->store;
}

/* A domain would not let a restore put back the nulls that stand for no value. */
List *
stage_add_column(List *columns, const char *name, Oid type, Oid collation)
{
	PlanColumn *column = palloc0(sizeof(PlanColumn));

	column->name = pstrdup(name);
	column->type = getBaseType(type);
	column->typmod = -1;
	column->collation = type_is_collatable(type) ? collation : InvalidOid;
	return lappend(columns, column);
}

StoreLayout *
stage_layout_for_rows(const Step *step, TupleDesc desc)
{
	StoreLayout *layout = palloc0(sizeof(StoreLayout));

	layout->desc = desc;
	layout->keyed = step->updating;
	layout->exact = true;
	layout->time_column = -1;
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
stage_report_casualty(Stage *stage, const char *error, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(stage->run->memory);
	Casualty *casualty = palloc(sizeof(Casualty));

	casualty->error = pstrdup(error);
	casualty->payload = stage_describe_row(row);
	stage->run->casualties = lappend(stage->run->casualties, casualty);
	MemoryContextSwitchTo(caller);
}

bytea *
stage_describe_row(TupleTableSlot *row)
{
	TupleDesc desc = BlessTupleDesc(row->tts_tupleDescriptor);
	HeapTuple tuple = heap_form_tuple(desc, row->tts_values, row->tts_isnull);

	return DatumGetByteaP(DirectFunctionCall1(row_to_json, HeapTupleGetDatum(tuple)));
}

/* The slot counts as filled from the start, so a stage only has to set its values. */
TupleTableSlot *
stage_make_slot(List *columns)
{
	return ExecStoreAllNullTuple(
		MakeSingleTupleTableSlot(plan_tuple_desc(columns), &TTSOpsVirtual));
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
