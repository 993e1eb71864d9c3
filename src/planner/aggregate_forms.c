/*
 * aggregate_forms.c
 *	  Deciding in what form each aggregate's state is stored.
 *
 * The server's own aggregates with a state of type internal serialize it in ways that change
 * between major versions, so we never store that.  Sums and the like are stored as their result.
 * The others are rewritten here in terms of those.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/tables.h"
#include "compat.h"
#include "planner/planner.h"

typedef struct Spread
{
	const char *name;
	bool sample;
	bool root;
} Spread;

static const Spread spreads[] = {
	{"variance", true, false}, {"var_samp", true, false},	{"var_pop", false, false},
	{"stddev", true, true},	   {"stddev_samp", true, true}, {"stddev_pop", false, true},
};

static Expr *
call(Oid function, List *arguments)
{
	Oid type = get_func_rettype(function);
	Oid collation = type == TEXTOID ? exprCollation(linitial(arguments)) : InvalidOid;

	return (Expr *) makeFuncExpr(function, type, arguments, collation, collation,
								 COERCE_EXPLICIT_CALL);
}

static Expr *
cast(Expr *value, Oid type)
{
	return (Expr *) coerce_to_common_type(NULL, (Node *) value, type, "aggregate");
}

/* Another aggregate, over the rows that this one takes. */
static Expr *
sibling(const Aggref *original, Oid function, List *arguments)
{
	Aggref *aggref = copyObjectImpl(original);
	ListCell *cell;

	aggref->aggfnoid = function;
	aggref->aggtype = get_func_rettype(function);
	aggref->args = NIL;
	aggref->aggargtypes = NIL;
	foreach (cell, arguments)
	{
		AttrNumber number = (AttrNumber) (foreach_current_index(cell) + 1);

		aggref->args = lappend(aggref->args, makeTargetEntry(lfirst(cell), number, NULL, false));
		aggref->aggargtypes = lappend_oid(aggref->aggargtypes, exprType(lfirst(cell)));
	}
	return (Expr *) aggref;
}

static Expr *
argument(const Aggref *aggref, int index)
{
	return list_nth_node(TargetEntry, aggref->args, index)->expr;
}

static Expr *
count_of(const Aggref *aggref)
{
	return sibling(aggref, F_COUNT_ANY, list_make1(argument(aggref, 0)));
}

static Expr *
decompose_average(const Aggref *aggref, Oid sum, Oid divide, Oid count_type)
{
	return call(divide, list_make2(sibling(aggref, sum, list_make1(argument(aggref, 0))),
								   cast(count_of(aggref), count_type)));
}

static Expr *
decompose_spread(const Aggref *aggref, const Spread *spread)
{
	Oid type = getBaseType(exprType((Node *) argument(aggref, 0)));
	bool small = type == INT2OID || type == INT4OID;
	Expr *value = cast(argument(aggref, 0), small ? INT8OID : NUMERICOID);
	Expr *square = call(small ? F_INT8MUL : F_NUMERIC_MUL, list_make2(value, value));
	Oid sum = small ? F_SUM_INT8 : F_SUM_NUMERIC;

	return call(catalog_function("spread"),
				list_make5(count_of(aggref), sibling(aggref, sum, list_make1(value)),
						   sibling(aggref, sum, list_make1(square)),
						   makeBoolConst(spread->sample, false),
						   makeBoolConst(spread->root, false)));
}

/* With the delimiter before every value, results simply concatenate.  The first one is cut off. */
static Expr *
decompose_string_agg(const Aggref *aggref)
{
	Const *delimiter = expression_constant(argument(aggref, 1));
	bool is_text = aggref->aggtype == TEXTOID;
	Expr *piece;
	Expr *joined;
	Expr *length;

	if (delimiter == NULL)
		plan_refuse("string_agg() with a delimiter that is not constant",
					"Put the delimiter into the value.");
	if (delimiter->constisnull)
		return NULL;
	piece = call(is_text ? F_TEXTCAT : F_BYTEACAT, list_make2(delimiter, argument(aggref, 0)));
	joined = sibling(aggref, aggref->aggfnoid,
					 list_make2(piece, makeNullConst(aggref->aggtype, -1, aggref->aggcollid)));
	length = call(is_text ? F_TEXTLEN : F_LENGTH_BYTEA, list_make1(delimiter));
	return call(is_text ? F_SUBSTR_TEXT_INT4 : F_SUBSTR_BYTEA_INT4,
				list_make2(joined, call(F_INT4INC, list_make1(length))));
}

/* An expression over aggregates that can be stored, or NULL if this one needs no rewriting. */
Expr *
aggregate_decompose(Aggref *aggref)
{
	switch (aggref->aggfnoid)
	{
		case F_AVG_INT8:
			return decompose_average(aggref, F_SUM_INT8, F_NUMERIC_DIV, NUMERICOID);
		case F_AVG_NUMERIC:
			return decompose_average(aggref, F_SUM_NUMERIC, F_NUMERIC_DIV, NUMERICOID);
		case F_AVG_INTERVAL:
			return decompose_average(aggref, F_SUM_INTERVAL, F_INTERVAL_DIV, FLOAT8OID);
		case F_STRING_AGG_TEXT_TEXT:
		case F_STRING_AGG_BYTEA_BYTEA:
			return decompose_string_agg(aggref);
		default:
			break;
	}
	if (aggref->aggfnoid < FirstGenbkiObjectId && aggref->aggtype == NUMERICOID)
		for (size_t i = 0; i < lengthof(spreads); i++)
			if (strcmp(get_func_name(aggref->aggfnoid), spreads[i].name) == 0)
				return decompose_spread(aggref, &spreads[i]);
	return NULL;
}

/* The function that adds two results of an aggregate to give the result over the rows of both. */
static Oid
add_function_of(Oid aggregate)
{
	switch (aggregate)
	{
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
			return F_NUMERIC_ADD;
		case F_SUM_INTERVAL:
			return F_INTERVAL_PL;
		case F_STRING_AGG_TEXT_TEXT:
			return F_TEXTCAT;
		case F_STRING_AGG_BYTEA_BYTEA:
			return F_BYTEACAT;
		case F_ARRAY_AGG_ANYNONARRAY:
		case F_ARRAY_AGG_ANYARRAY:
			return F_ARRAY_CAT;
		default:
			return InvalidOid;
	}
}

/* Notes the version of whatever a serialization function belongs to. */
static void
stamp_state(ViewPlan *plan, Oid serializer)
{
	Oid extension = getExtensionOfObject(ProcedureRelationId, serializer);
	char *writer = OidIsValid(extension) ? psprintf("%s %s", get_extension_name(extension),
													catalog_extension_version(extension)) :
										   psprintf("PostgreSQL %s", PG_MAJORVERSION);

	if (plan->state_stamp == NULL)
		plan->state_stamp = writer;
	else if (strstr(plan->state_stamp, writer) == NULL)
		plan->state_stamp = psprintf("%s, %s", plan->state_stamp, writer);
}

static void
choose_form(ViewPlan *plan, AggregateCall *call, Form_pg_aggregate form)
{
	Aggref *aggref = call->aggref;

	call->add_function = add_function_of(aggref->aggfnoid);
	if (OidIsValid(call->add_function))
	{
		call->form = STATE_RESULT;
		call->stored_type = aggref->aggtype;
	}
	else if (call->transition_type != INTERNALOID)
	{
		call->form = STATE_TRANSITION;
		call->stored_type = call->transition_type;
	}
	else if (OidIsValid(form->aggcombinefn) && OidIsValid(form->aggserialfn))
	{
		call->form = STATE_SERIALIZED;
		call->stored_type = BYTEAOID;
		stamp_state(plan, form->aggserialfn);
	}
	if (!OidIsValid(call->stored_type) || get_typtype(call->stored_type) == TYPTYPE_PSEUDO)
		plan_refuse(psprintf("%s(), whose state cannot be stored", get_func_name(aggref->aggfnoid)),
					"Use an aggregate that has combine and serialization functions, or collect the "
					"values with array_agg() and finish when you query the view.");
}

AggregateCall *
aggregate_call_make(ViewPlan *plan, Aggref *aggref)
{
	AggregateCall *call = palloc0(sizeof(AggregateCall));
	Oid types[FUNC_MAX_ARGS];
	int ntypes = get_aggregate_argtypes(aggref, types);
	HeapTuple tuple;
	Form_pg_aggregate form;

	if (aggref->aggdistinct)
		plan_refuse("DISTINCT in an aggregate",
					"Add the value to GROUP BY and count the groups when you query the view, or "
					"estimate with the hll extension.");
	if (aggref->aggorder || aggref->aggkind != AGGKIND_NORMAL)
		plan_refuse("an aggregate with ORDER BY or WITHIN GROUP",
					"Collect the values with array_agg() and sort when you query the view, or "
					"estimate percentiles with the tdigest extension.");
	if (compat_function_aclcheck(aggref->aggfnoid, GetUserId()) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_AGGREGATE, get_func_name(aggref->aggfnoid));

	tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggref->aggfnoid));
	form = (Form_pg_aggregate) GETSTRUCT(tuple);
	call->aggref = (Aggref *) expression_finish((Expr *) aggref);
	call->transition_type =
		resolve_aggregate_transtype(aggref->aggfnoid, form->aggtranstype, types, ntypes);
	call->aggref->aggtranstype = call->transition_type;
	choose_form(plan, call, form);
	ReleaseSysCache(tuple);
	return call;
}
