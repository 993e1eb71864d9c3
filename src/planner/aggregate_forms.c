/*
 * aggregate_forms.c
 *	  Deciding how each aggregate is kept current, and in what form its state is stored.
 *
 * The server's own aggregates with a state of type internal serialize it in ways that change
 * between major versions, so we never store that.  Sums and the like are stored as their result.
 * The others are rewritten in terms of those, or computed anew from the rows of their groups.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "catalog/tables.h"
#include "compat.h"
#include "planner/planner.h"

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

static FormData_pg_aggregate
describe(Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	FormData_pg_aggregate form;

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
	memcpy(&form, GETSTRUCT(tuple), offsetof(FormData_pg_aggregate, aggmtransspace));
	ReleaseSysCache(tuple);
	return form;
}

Oid
aggregate_result_combiner(Oid aggregate)
{
	FormData_pg_aggregate form = describe(aggregate);

	if (OidIsValid(form.aggfinalfn) || IsPolymorphicType(form.aggtranstype))
		return aggregate == F_SUM_INT8 || aggregate == F_SUM_NUMERIC ? F_NUMERIC_ADD : InvalidOid;
	return form.aggcombinefn;
}

/*
 * The counts and sums of exact numbers are the only ones whose rows are taken back by arithmetic.
 */
static void
choose_reversible_form(AggregateCall *call)
{
	bool is_numeric = call->aggref->aggtype == NUMERICOID;

	switch (call->aggref->aggfnoid)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
		case F_SUM_INT2:
		case F_SUM_INT4:
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
			call->form = STATE_RESULT;
			call->stored_type = call->aggref->aggtype;
			call->add_function = is_numeric ? F_NUMERIC_ADD : F_INT8PL;
			call->subtract_function = is_numeric ? F_NUMERIC_SUB : F_INT8MI;
			break;
		default:
			break;
	}
}

/* Its stored_type is invalid if it has no form that bears the demands. */
static AggregateCall
choose_form(const Aggref *aggref, Demands demands)
{
	FormData_pg_aggregate form = describe(aggref->aggfnoid);
	AggregateCall call = {(Aggref *) aggref};
	Oid types[FUNC_MAX_ARGS];
	int ntypes = get_aggregate_argtypes(call.aggref, types);

	call.transition_type =
		resolve_aggregate_transtype(aggref->aggfnoid, form.aggtranstype, types, ntypes);
	if (demands.retraction)
		choose_reversible_form(&call);
	else if (OidIsValid(call.add_function = add_function_of(aggref->aggfnoid)))
	{
		call.form = STATE_RESULT;
		call.stored_type = aggref->aggtype;
	}
	else if (call.transition_type != INTERNALOID)
	{
		call.form = STATE_TRANSITION;
		if (!demands.merging || OidIsValid(form.aggcombinefn))
			call.stored_type = call.transition_type;
	}
	else if (OidIsValid(form.aggcombinefn) && OidIsValid(form.aggserialfn) &&
			 aggref->aggfnoid >= FirstGenbkiObjectId)
	{
		call.form = STATE_SERIALIZED;
		call.stored_type = BYTEAOID;
	}
	if (OidIsValid(call.stored_type) && get_typtype(call.stored_type) == TYPTYPE_PSEUDO)
		call.stored_type = InvalidOid;
	return call;
}

SortKey *
aggregate_extreme(const Aggref *aggref, int column)
{
	TypeCacheEntry *type = lookup_type_cache(aggref->aggtype, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	Oid order = describe(aggref->aggfnoid).aggsortop;
	SortKey *key = sort_key_on(column);

	/* A long value would not fit in an index. */
	if (!OidIsValid(order) || (order != type->lt_opr && order != type->gt_opr) ||
		(type->typlen < 0 && aggref->aggtype != NUMERICOID))
		return NULL;
	key->descending = order == type->gt_opr;
	return key;
}

/* The server sorts to find distinct values, and users may rely on that order. */
static bool
can_flag_distinct(const Aggref *aggref, Demands demands)
{
	const char *name = get_func_name(aggref->aggfnoid);
	Oid type = linitial_oid(aggref->aggargtypes);

	return !demands.merging && !demands.forgetting && !demands.casualties &&
		   aggref->aggfnoid < FirstGenbkiObjectId &&
		   (strcmp(name, "count") == 0 || strcmp(name, "sum") == 0 || strcmp(name, "avg") == 0) &&
		   get_typtype(type) != TYPTYPE_PSEUDO && key_type(type, InvalidOid).method != KEY_IMAGE &&
		   !(demands.retraction && type == NUMERICOID && strcmp(name, "count") != 0);
}

static void
check_may_execute(const Aggref *aggref)
{
	if (compat_function_aclcheck(aggref->aggfnoid, GetUserId()) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_AGGREGATE, get_func_name(aggref->aggfnoid));
}

AggregateMethod
aggregate_method(const Aggref *aggref, Demands demands)
{
	check_may_execute(aggref);
	if (aggref->aggkind != AGGKIND_NORMAL || aggref->aggorder)
		return METHOD_EXECUTOR;
	if (demands.retraction && aggregate_extreme(aggref, 0))
		return METHOD_EXTREME;
	if (aggref->aggdistinct && !can_flag_distinct(aggref, demands))
		return METHOD_EXECUTOR;
	if (aggregate_decompose((Aggref *) aggref, demands))
		return METHOD_STATE;

	/* Results concatenate only if the delimiter is in the values. */
	if ((aggref->aggfnoid == F_STRING_AGG_TEXT_TEXT ||
		 aggref->aggfnoid == F_STRING_AGG_BYTEA_BYTEA) &&
		!expression_constant(lsecond_node(TargetEntry, aggref->args)->expr))
		return METHOD_EXECUTOR;
	return OidIsValid(choose_form(aggref, demands).stored_type) ? METHOD_STATE : METHOD_EXECUTOR;
}

static AggregateCall *
finish_call(Aggref *aggref, Demands demands)
{
	AggregateCall *call = palloc(sizeof(AggregateCall));

	*call = choose_form(aggref, demands);
	call->aggref = (Aggref *) expression_finish((Expr *) aggref);
	call->aggref->aggtranstype = call->transition_type;
	return call;
}

/* An ordered-set aggregate only collects its rows, so no one of them can fail. */
List *
aggregate_add_vetted(List *vetted, Aggref *aggref)
{
	check_may_execute(aggref);
	return aggref->aggkind == AGGKIND_NORMAL ? lappend(vetted, finish_call(aggref, (Demands){0})) :
											   vetted;
}

AggregateCall *
aggregate_call_make(ViewPlan *plan, Aggref *aggref, Demands demands)
{
	AggregateCall *call = finish_call(aggref, demands);

	if (call->form == STATE_SERIALIZED)
		stamp_state(plan, describe(aggref->aggfnoid).aggserialfn);
	return call;
}

bool
aggregate_call_collects(const AggregateCall *call)
{
	Oid add = call->add_function;

	return add == F_ARRAY_CAT || add == F_TEXTCAT || add == F_BYTEACAT;
}

bool
aggregate_call_merges(const AggregateCall *call)
{
	if (call->form == STATE_RESULT)
		return !aggregate_call_collects(call);
	return OidIsValid(describe(call->aggref->aggfnoid).aggcombinefn);
}
