/*
 * windows.c
 *	  Recognizing time windows: tumble(), hop(), session(), date_bin() and date_trunc().
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "common/int.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "planner/planner.h"

const char *const window_bound_names[SESSION_KEYS] = {"window_start", "window_end", "window_time"};

/* The timely column, or the stream's event time, that the expression merely repeats; or NULL. */
static const PlanColumn *
time_column(const Expr *expression, List *columns)
{
	int index = expression_column_index(expression);
	const PlanColumn *column = index >= 0 ? list_nth(columns, index) : NULL;

	return column && (column->timely || column->role == TIME_EVENT) ? column : NULL;
}

/* Makes a column a bound of windows over this time, which may be NULL. */
static void
describe_bound(PlanColumn *column, TimeRole role, Windowing *windowing, const PlanColumn *time)
{
	column->role = role;
	column->windowing = windowing;
	if (time == NULL || !time->timely)
		return;
	column->timely = true;
	column->by_clock = time->by_clock;
	column->lacking = time->lacking;

	/* The window of a last instant ends no sooner than the window whose last instant that is. */
	column->lag = time->role == TIME_WINDOW_LAST ? time->lag : time_longest_wait(time);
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

static void
allow_for_zone(Windowing *windowing, const char *time_zone)
{
	if (!time_zone_has_shifts(time_zone))
		return;
	windowing->shortest = Max(windowing->shortest - MAX_CLOCK_SHIFT, 0);
	windowing->longest += MAX_CLOCK_SHIFT;
}

static void
plan_grid(Windowing *windowing, List *arguments, bool slides)
{
	int next = 1;
	Interval *size = window_argument(arguments, next++, true);
	Interval *slide = slides ? window_argument(arguments, next++, true) : NULL;
	Interval *shift = window_argument(arguments, next++, true);
	text *zone = window_argument(arguments, next, false);
	char *zone_name = zone ? text_to_cstring(zone) : NULL;

	if (zone && exprType(linitial(arguments)) != TIMESTAMPTZOID)
		plan_refuse("time_zone with a timestamp that has no time zone",
					"Leave time_zone out, or make the column a timestamptz.");
	windowing->grid = window_grid_create(size, slide, shift, zone_name);
	time_span(size, false, &windowing->shortest, &windowing->longest);
	allow_for_zone(windowing, zone_name);
}

static bool
is_call_of(const RangeTblEntry *entry, const char *symbol)
{
	FuncExpr *call = query_function_call(entry);

	return call && expression_is_our_function(call->funcid, symbol);
}

bool
window_is_session(const RangeTblEntry *entry)
{
	return is_call_of(entry, "streaming_session");
}

bool
window_is_function(const RangeTblEntry *entry)
{
	return is_call_of(entry, "streaming_tumble") || is_call_of(entry, "streaming_hop") ||
		   window_is_session(entry);
}

static Step *
plan_grid_rows(ViewPlan *plan, Step *input, List *arguments, Windowing *windowing)
{
	WindowStep *window = (WindowStep *) step_begin_rowwise(STEP_WINDOW, sizeof(WindowStep), input);

	window->time = expression_finish(linitial(arguments));
	window->grid = windowing->grid;
	for (size_t i = 0; i < lengthof(window_bound_names); i++)
		step_add_column(&window->step, window_bound_names[i], exprType(linitial(arguments)),
						InvalidOid);
	return step_end_rowwise(plan, &window->step);
}

static void
describe_bounds(Step *step, Windowing *windowing, const PlanColumn *time)
{
	static const TimeRole roles[] = {TIME_WINDOW_START, TIME_WINDOW_END, TIME_WINDOW_LAST};
	int first = list_length(step->columns) - (int) lengthof(roles);

	/* A session may be of any length, so its start says nothing of when it ends. */
	for (size_t i = windowing->grid ? 0 : 1; i < lengthof(roles); i++)
		describe_bound(list_nth(step->columns, first + (int) i), roles[i], windowing, time);
	if (step->kind == STEP_REMEMBER)
		describe_bounds(step_input(step), windowing, time);
}

void
plan_window_function(Scope *scope, int relation)
{
	ViewPlan *plan = scope->level->plan;
	RangeTblEntry *entry = rt_fetch(relation, scope->level->query->rtable);
	FuncExpr *call = query_function_call(entry);
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	List *arguments = expand_function_arguments(call->args, false, call->funcresulttype, function);
	Windowing *windowing = palloc0(sizeof(Windowing));
	const PlanColumn *time;
	Step *step;

	ReleaseSysCache(function);
	arguments = (List *) scope_resolve(scope, (Node *) arguments);
	if (contain_subplans((Node *) arguments))
		plan_refuse("a subquery in the arguments of a window",
					"Join its table before the window, and pass the column.");
	time = time_column(linitial(arguments), scope->step->columns);
	if (window_is_session(entry))
		step = plan_session_rows(plan, scope->step, linitial(arguments), lsecond(arguments));
	else
	{
		plan_grid(windowing, arguments, is_call_of(entry, "streaming_hop"));
		step = plan_grid_rows(plan, scope->step, arguments, windowing);
	}
	describe_bounds(step, windowing, time);
	scope_add_relation(scope, step, relation);
}

static Windowing *
truncation_windows(Oid function, const Const *first, const Const *third)
{
	Windowing *windowing = palloc0(sizeof(Windowing));

	switch (function)
	{
		case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
		case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
			windowing->stride = DatumGetIntervalP(first->constvalue)->day * USECS_PER_DAY +
								DatumGetIntervalP(first->constvalue)->time;
			return windowing;
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			windowing->time_zone = TextDatumGetCString(third->constvalue);
			break;
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
			windowing->time_zone = pstrdup(pg_get_timezone_name(session_timezone));
			break;
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
			break;
		default:
			return NULL;
	}
	windowing->unit = TextDatumGetCString(first->constvalue);
	return windowing;
}

/* Months, and what is made of them, are never a tenth off their usual length. */
static void
measure_truncation(Windowing *windowing)
{
	int64 usual = windowing->unit ? window_truncation_length(windowing->unit) : windowing->stride;
	int64 spread = windowing->unit && usual > 7 * USECS_PER_DAY ? usual / 10 : 0;

	windowing->shortest = usual - spread;
	windowing->longest = usual + spread;
	if (usual >= USECS_PER_HOUR)
		allow_for_zone(windowing, windowing->time_zone);
}

/* If a finished expression truncates a time, describes its column as the start of a window. */
void
plan_truncation(Expr *expression, List *input_columns, PlanColumn *column)
{
	FuncExpr *call = (FuncExpr *) expression;
	Windowing *windowing;
	const PlanColumn *time;
	Const *first;
	Const *third;

	if (!IsA(call, FuncExpr) || list_length(call->args) < 2 ||
		(time = time_column(lsecond(call->args), input_columns)) == NULL)
		return;
	first = expression_constant(linitial(call->args));
	third = list_length(call->args) > 2 ? expression_constant(lthird(call->args)) : first;
	if (first == NULL || first->constisnull || third == NULL || third->constisnull ||
		(windowing = truncation_windows(call->funcid, first, third)) == NULL)
		return;

	/* Try it once, so that a bad unit or stride is refused now and does not fail every row. */
	call = copyObject(call);
	lsecond(call->args) = makeConst(call->funcresulttype, -1, InvalidOid, sizeof(Timestamp),
									TimestampGetDatum(0), false, FLOAT8PASSBYVAL);
	expression_constant((Expr *) call);
	measure_truncation(windowing);
	describe_bound(column, TIME_WINDOW_START, windowing, time);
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
