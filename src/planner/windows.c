/*
 * windows.c
 *	  Recognizing time windows: tumble(), hop(), date_bin() and date_trunc().
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "common/int.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "planner/planner.h"

static bool
is_event_time(const Expr *expression, List *columns)
{
	int index = expression_column_index(expression);

	return index >= 0 && ((PlanColumn *) list_nth(columns, index))->role == TIME_EVENT;
}

/* By its symbol, since the extension may be in any schema and others may use the same names. */
static bool
is_our_function(Oid function, const char *symbol)
{
	char *library;
	char *actual;

	fmgr_symbol(function, &library, &actual);
	return library != NULL && strcmp(actual, symbol) == 0;
}

/* The value of an argument that is passed by reference; NULL for a null. */
static void *
window_argument(List *arguments, int index, bool required)
{
	Const *value = expression_constant(list_nth(arguments, index));

	if (value == NULL || (value->constisnull && required))
		plan_refuse("a window whose size, slide, shift or time zone is not a constant",
					"Write a literal, such as '1 minute'.");
	return value->constisnull ? NULL : DatumGetPointer(value->constvalue);
}

static WindowGrid *
plan_grid(List *arguments, bool slides, Oid time_type)
{
	int next = 1;
	Interval *size = window_argument(arguments, next++, true);
	Interval *slide = slides ? window_argument(arguments, next++, true) : NULL;
	Interval *shift = window_argument(arguments, next++, true);
	text *zone = window_argument(arguments, next, false);

	if (zone && time_type != TIMESTAMPTZOID)
		plan_refuse("time_zone with a timestamp that has no time zone",
					"Leave time_zone out, or make the column a timestamptz.");
	return window_grid_create(size, slide, shift, zone ? text_to_cstring(zone) : NULL);
}

Step *
plan_window_function(const Scope *scope, RangeTblEntry *entry)
{
	static const char *const names[] = {"window_start", "window_end", "window_time"};
	static const TimeRole roles[] = {TIME_WINDOW_START, TIME_WINDOW_END, TIME_WINDOW_LAST};
	FuncExpr *call = (FuncExpr *) linitial_node(RangeTblFunction, entry->functions)->funcexpr;
	bool is_call =
		IsA(call, FuncExpr) && list_length(entry->functions) == 1 && !entry->funcordinality;
	bool slides = is_call && is_our_function(call->funcid, "streaming_hop");
	Windowing *windowing = palloc0(sizeof(Windowing));
	WindowStep *window;
	HeapTuple function;
	List *arguments;

	if (!slides && !(is_call && is_our_function(call->funcid, "streaming_tumble")))
		plan_refuse("a function in FROM other than tumble() and hop()",
					"Keep the value whole here, and expand it when you query the view.");
	if (scope->step == NULL)
		plan_refuse("a window with no stream before it", "Write FROM stream, tumble(ts, ...).");
	if (scope->step->aggregated)
		plan_refuse("a window over an aggregate", "Apply it when you query the view.");

	function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	arguments = expand_function_arguments(call->args, false, call->funcresulttype, function);
	ReleaseSysCache(function);
	arguments = (List *) expression_resolve(scope, (Node *) arguments);

	window = (WindowStep *) step_make(STEP_WINDOW, sizeof(WindowStep), scope->step);
	window->time = expression_finish(linitial(arguments));
	window->grid = plan_grid(arguments, slides, exprType(linitial(arguments)));
	windowing->grid = window->grid;
	windowing->on_event_time = is_event_time(window->time, scope->step->columns);
	for (size_t i = 0; i < lengthof(names); i++)
	{
		PlanColumn *column = palloc0(sizeof(PlanColumn));

		column->name = pstrdup(names[i]);
		column->type = exprType(linitial(arguments));
		column->typmod = -1;
		column->role = roles[i];
		column->windowing = windowing;
		window->step.columns = lappend(window->step.columns, column);
	}
	return &window->step;
}

/* The windows of which a finished expression is the start, if it truncates the event time. */
Windowing *
plan_truncation(Expr *expression, List *input_columns)
{
	FuncExpr *call = (FuncExpr *) expression;
	Windowing windowing = {.on_event_time = true};
	Const *first;
	Const *third;

	if (!IsA(call, FuncExpr) || list_length(call->args) < 2 ||
		!is_event_time(lsecond(call->args), input_columns))
		return NULL;
	first = expression_constant(linitial(call->args));
	third = list_length(call->args) > 2 ? expression_constant(lthird(call->args)) : first;
	if (first == NULL || first->constisnull || third == NULL || third->constisnull)
		return NULL;

	switch (call->funcid)
	{
		case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
		case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
			windowing.stride = DatumGetIntervalP(first->constvalue)->day * USECS_PER_DAY +
							   DatumGetIntervalP(first->constvalue)->time;
			break;
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			windowing.time_zone = TextDatumGetCString(third->constvalue);
			windowing.unit = TextDatumGetCString(first->constvalue);
			break;
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
			windowing.time_zone = pstrdup(pg_get_timezone_name(session_timezone));
			windowing.unit = TextDatumGetCString(first->constvalue);
			break;
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
			windowing.unit = TextDatumGetCString(first->constvalue);
			break;
		default:
			return NULL;
	}

	/* Try it once, so that a bad unit or stride is refused now and does not fail every row. */
	call = copyObject(call);
	lsecond(call->args) = makeConst(call->funcresulttype, -1, InvalidOid, sizeof(Timestamp),
									TimestampGetDatum(0), false, FLOAT8PASSBYVAL);
	expression_constant((Expr *) call);
	return memcpy(palloc(sizeof(Windowing)), &windowing, sizeof(Windowing));
}

TimestampTz
plan_window_end(const PlanColumn *column, TimestampTz value)
{
	const Windowing *windowing = column->windowing;
	TimestampTz end;

	if (column->role == TIME_WINDOW_END || TIMESTAMP_NOT_FINITE(value))
		return value;
	if (column->role == TIME_WINDOW_LAST)
		return value + 1;
	if (windowing->grid)
		return window_grid_end(windowing->grid, value);
	if (windowing->unit)
		return window_truncation_end(windowing->unit, windowing->time_zone, value);
	if (pg_add_s64_overflow(value, windowing->stride, &end) || !IS_VALID_TIMESTAMP(end))
		return DT_NOEND;
	return end;
}
