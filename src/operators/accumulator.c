/*
 * accumulator.c
 *	  One aggregate call, driven through the server's own support functions.
 *
 * A state starts afresh in each run, and is merged into the stored one at its end.  But one of an
 * SQL type is loaded and carried on, so that rows are added just as one long aggregation would add
 * them, unless merging is known to give the very same.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "executor/nodeAgg.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_agg.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "operators/accumulator.h"

/* The commonest transitions take less time than a call of their functions. */
typedef enum Shortcut
{
	SHORTCUT_NONE,
	SHORTCUT_COUNT,
	SHORTCUT_SUM,	 /* of an int4 */
	SHORTCUT_AVERAGE /* likewise; the state is an array of a count and a sum */
} Shortcut;

struct Accumulator
{
	const AggregateCall *call;
	AggState *host;
	AggStatePerTransData description; /* for AggGetAggref() */

	bool filtered;
	Operand filter;
	int narguments;
	Operand *arguments;
	Shortcut shortcut;

	int16 length; /* of the transition type */
	bool by_value;
	NullableDatum initial;
	bool carries_on;

	/* Each is NULL where there is no such function. */
	FunctionCallInfo transition;
	FunctionCallInfo final;
	FunctionCallInfo combine;
	FunctionCallInfo serialize;
	FunctionCallInfo deserialize;
	FunctionCallInfo add;
	FunctionCallInfo subtract;
};

static const NullableDatum null_datum = {.isnull = true};

AggState *
accumulator_host(void)
{
	AggState *host = makeNode(AggState);

	host->tmpcontext = CreateStandaloneExprContext();
	return host;
}

/* Readies a call.  From its expression, polymorphic functions learn their arguments' types. */
static FunctionCallInfo
prepare(const Accumulator *self, Oid function, int nargs, Expr *expression)
{
	FunctionCallInfo call;
	FmgrInfo *info;

	if (!OidIsValid(function))
		return NULL;
	call = palloc0(SizeForFunctionCallInfo(nargs));
	info = palloc(sizeof(FmgrInfo));
	fmgr_info(function, info);
	fmgr_info_set_expr((Node *) expression, info);
	InitFunctionCallInfoData(*call, info, nargs, self->call->aggref->inputcollid,
							 (Node *) self->host, NULL);
	for (int i = 0; i < nargs; i++)
		call->args[i].isnull = true;
	return call;
}

static void
prepare_functions(Accumulator *self, Form_pg_aggregate form)
{
	const AggregateCall *call = self->call;
	Aggref *aggref = call->aggref;
	Oid types[FUNC_MAX_ARGS];
	int ntypes = get_aggregate_argtypes(aggref, types);
	int nfinal = form->aggfinalextra ? ntypes + 1 : 1;
	Expr *expression = NULL;

	build_aggregate_transfn_expr(types, ntypes, 0, aggref->aggvariadic, call->transition_type,
								 aggref->inputcollid, form->aggtransfn, InvalidOid, &expression,
								 NULL);
	self->transition = prepare(self, form->aggtransfn, ntypes + 1, expression);
	build_aggregate_finalfn_expr(types, nfinal, call->transition_type, aggref->aggtype,
								 aggref->inputcollid, form->aggfinalfn, &expression);
	self->final = prepare(self, form->aggfinalfn, nfinal, expression);
	self->add = prepare(self, call->add_function, 2, NULL);
	self->subtract = prepare(self, call->subtract_function, 2, NULL);
	if (call->form == STATE_RESULT || !OidIsValid(form->aggcombinefn))
		return;

	types[0] = call->transition_type;
	build_aggregate_transfn_expr(types, 1, 0, false, call->transition_type, aggref->inputcollid,
								 form->aggcombinefn, InvalidOid, &expression, NULL);
	self->combine = prepare(self, form->aggcombinefn, 2, expression);
	if (call->form != STATE_SERIALIZED)
		return;

	build_aggregate_serialfn_expr(form->aggserialfn, &expression);
	self->serialize = prepare(self, form->aggserialfn, 1, expression);
	build_aggregate_deserialfn_expr(form->aggdeserialfn, &expression);
	self->deserialize = prepare(self, form->aggdeserialfn, 2, expression);
}

/* The server's counts, integer sums and averages, and extremes neither round nor overflow. */
static bool
merges_exactly(const AggregateCall *call, Form_pg_aggregate form)
{
	return form->aggfnoid < FirstGenbkiObjectId && OidIsValid(form->aggcombinefn) &&
		   (call->transition_type == INT8OID || call->transition_type == INT8ARRAYOID ||
			OidIsValid(form->aggsortop));
}

/* These states begin anew in each run, and so are too small to overflow. */
static Shortcut
choose_shortcut(const Accumulator *self)
{
	Oid aggregate = self->call->aggref->aggfnoid;

	if (self->carries_on || !FLOAT8PASSBYVAL)
		return SHORTCUT_NONE;
	return aggregate == F_COUNT_ || aggregate == F_COUNT_ANY ? SHORTCUT_COUNT :
		   aggregate == F_SUM_INT4							 ? SHORTCUT_SUM :
		   aggregate == F_AVG_INT4							 ? SHORTCUT_AVERAGE :
															   SHORTCUT_NONE;
}

Accumulator *
accumulator_make(const AggregateCall *call, AggState *host)
{
	Accumulator *self = palloc0(sizeof(Accumulator));
	Aggref *aggref = call->aggref;
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggref->aggfnoid));
	Datum initial =
		SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &self->initial.isnull);

	self->call = call;
	self->host = host;
	self->description.aggref = aggref;
	self->filtered = aggref->aggfilter != NULL;
	if (self->filtered)
		self->filter = operand_make(aggref->aggfilter);
	self->narguments = count_nonjunk_tlist_entries(aggref->args);
	self->arguments = operands_make(get_tlist_exprs(aggref->args, false));
	get_typlenbyval(call->transition_type, &self->length, &self->by_value);
	if (!self->initial.isnull)
	{
		Oid input;
		Oid parameter;

		getTypeInputInfo(call->transition_type, &input, &parameter);
		self->initial.value =
			OidInputFunctionCall(input, TextDatumGetCString(initial), parameter, -1);
	}
	prepare_functions(self, (Form_pg_aggregate) GETSTRUCT(tuple));
	self->carries_on = call->form == STATE_TRANSITION &&
					   !merges_exactly(call, (Form_pg_aggregate) GETSTRUCT(tuple));
	self->shortcut = choose_shortcut(self);
	ReleaseSysCache(tuple);
	return self;
}

bool
accumulator_carries_on(const Accumulator *self)
{
	return self->carries_on;
}

/* Calls a function of one or two arguments; any more stay null. */
static NullableDatum
invoke(Accumulator *self, FunctionCallInfo call, NullableDatum first, const NullableDatum *second)
{
	Datum result;

	call->args[0] = first;
	if (second)
		call->args[1] = *second;
	for (int i = 0; i < call->nargs && call->flinfo->fn_strict; i++)
		if (call->args[i].isnull)
			return null_datum;
	self->host->curpertrans = &self->description;
	call->isnull = false;
	result = FunctionCallInvoke(call);
	return (NullableDatum){result, call->isnull};
}

/* A flat copy that a transition function may change in place. */
static Datum
keep(const Accumulator *self, Datum value)
{
	MemoryContext caller;

	if (self->by_value)
		return value;
	caller = MemoryContextSwitchTo(self->host->curaggcontext->ecxt_per_tuple_memory);
	value = self->length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value)) :
								 datumCopy(value, false, self->length);
	MemoryContextSwitchTo(caller);
	return value;
}

void
accumulator_start(Accumulator *self, LiveState *state, const NullableDatum *stored)
{
	const NullableDatum *from = stored && self->carries_on ? stored : &self->initial;

	state->null = from->isnull;
	state->unset = from->isnull && self->initial.isnull;
	state->value = from->isnull ? (Datum) 0 : keep(self, from->value);
}

/* Takes over a by-reference state that the transition function has newly made. */
static Datum
replace_state(const Accumulator *self, const LiveState *state, Datum value, bool null)
{
	value = null ? (Datum) 0 : keep(self, value);
	if (!state->null)
		pfree(DatumGetPointer(state->value));
	return value;
}

static pg_noinline void
call_transition(Accumulator *self, LiveState *state, ExprContext *context, TupleTableSlot *row)
{
	FunctionCallInfo call = self->transition;
	bool any_null = false;
	Datum value;

	for (int i = 0; i < self->narguments; i++)
	{
		NullableDatum *argument = &call->args[i + 1];

		argument->value = operand_value(&self->arguments[i], context, row, &argument->isnull);
		any_null |= argument->isnull;
	}
	if (call->flinfo->fn_strict && (any_null || state->null))
	{
		if (!any_null && state->unset)
			*state = (LiveState){keep(self, call->args[1].value), false, false};
		return;
	}

	call->args[0].value = state->value;
	call->args[0].isnull = state->null;
	call->isnull = false;
	self->host->curpertrans = &self->description;
	value = FunctionCallInvoke(call);
	if (!self->by_value && (call->isnull || state->null || value != state->value))
		value = replace_state(self, state, value, call->isnull);
	*state = (LiveState){value, call->isnull, false};
}

static inline void
take_shortcut(const Accumulator *self, LiveState *state, ExprContext *context, TupleTableSlot *row)
{
	bool null = false;
	Datum value = self->narguments > 0 ? operand_value(self->arguments, context, row, &null) : 0;

	if (null)
		return;
	if (self->shortcut == SHORTCUT_AVERAGE)
	{
		int64 *totals = (int64 *) (DatumGetPointer(state->value) + ARR_OVERHEAD_NONULLS(1));

		totals[0]++;
		totals[1] += DatumGetInt32(value);
		return;
	}
	state->value = Int64GetDatum(DatumGetInt64(state->value) +
								 (self->shortcut == SHORTCUT_COUNT ? 1 : DatumGetInt32(value)));
	state->null = state->unset = false;
}

void
accumulators_add(Accumulator **each, int count, LiveState *states, ExprContext *context,
				 TupleTableSlot *row)
{
	for (int i = 0; i < count; i++)
	{
		Accumulator *self = each[i];

		if (self->filtered && !operand_holds(&self->filter, context, row))
			continue;
		if (self->shortcut != SHORTCUT_NONE)
			take_shortcut(self, &states[i], context, row);
		else
			call_transition(self, &states[i], context, row);
	}
}

/* As in a parallel plan, a deserialized state is combined into a new one before it is used. */
static NullableDatum
revive(Accumulator *self, NullableDatum stored)
{
	const NullableDatum dummy = {0};
	NullableDatum state;

	if (stored.isnull)
		return null_datum;
	stored.value = PointerGetDatum(PG_DETOAST_DATUM_COPY(stored.value));
	state = invoke(self, self->deserialize, stored, &dummy);
	return invoke(self, self->combine, null_datum, &state);
}

NullableDatum
accumulator_store(Accumulator *self, LiveState *state, const NullableDatum *stored)
{
	NullableDatum fresh = {state->value, state->null};
	bool has_past = stored && !stored->isnull;

	if (self->call->form == STATE_TRANSITION)
		return has_past && !self->carries_on ? accumulator_merge(self, *stored, fresh) : fresh;
	if (self->call->form == STATE_RESULT && self->final)
		fresh = invoke(self, self->final, fresh, NULL);
	if (fresh.isnull)
		return has_past ? *stored : null_datum;
	if (self->call->form == STATE_RESULT)
		return has_past ? invoke(self, self->add, *stored, &fresh) : fresh;
	if (has_past)
		fresh = invoke(self, self->combine, revive(self, *stored), &fresh);
	return invoke(self, self->serialize, fresh, NULL);
}

NullableDatum
accumulator_subtract(Accumulator *self, NullableDatum stored, LiveState *removed)
{
	NullableDatum less = accumulator_store(self, removed, NULL);

	return less.isnull ? stored : invoke(self, self->subtract, stored, &less);
}

NullableDatum
accumulator_merge(Accumulator *self, NullableDatum a, NullableDatum b)
{
	if (a.isnull || b.isnull)
		return a.isnull ? b : a;
	if (self->call->form == STATE_RESULT)
		return invoke(self, self->add, a, &b);
	if (self->call->form == STATE_TRANSITION)
		return invoke(self, self->combine, (NullableDatum){keep(self, a.value), false}, &b);
	b = revive(self, b);
	return invoke(self, self->serialize, invoke(self, self->combine, revive(self, a), &b), NULL);
}

NullableDatum
accumulator_result(Accumulator *self, NullableDatum stored)
{
	if (self->call->form == STATE_RESULT || self->final == NULL)
		return stored;

	/* A final function may scribble on its state, and this one is still needed. */
	if (self->call->form == STATE_SERIALIZED)
		stored = revive(self, stored);
	else if (!stored.isnull)
		stored.value = keep(self, stored.value);
	return invoke(self, self->final, stored, NULL);
}
