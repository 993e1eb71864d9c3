/*
 * times.c
 *	  Which columns the watermark governs, and the lifetimes of state that follow from them.
 */
#include "postgres.h"

#include <math.h>

#include "pgtime.h"
#include "utils/timestamp.h"

#include "planner/planner.h"

static PlanColumn *
column_at(List *columns, int index)
{
	return list_nth(columns, index);
}

static void
go_by(ViewPlan *plan, const PlanColumn *column)
{
	if (plan->closes_windows && plan->by_clock != column->by_clock)
		plan_refuse(
			"both event time and the time of arrival",
			"A view has one watermark. Make a view for each, and combine them when you query them.");
	plan->closes_windows = true;
	plan->by_clock = column->by_clock;
}

Deadline
time_deadline(ViewPlan *plan, List *columns, int index)
{
	PlanColumn *column = column_at(columns, index);

	go_by(plan, column);
	return (Deadline){index, column->role == TIME_EVENT ? NULL : column, column->lag};
}

static Deadline
or_else(Deadline first, Deadline second)
{
	second.otherwise = first.otherwise;
	first.otherwise = memcpy(palloc(sizeof(Deadline)), &second, sizeof(Deadline));
	return first;
}

/* An outer join leaves nulls in the times of one side or the other. */
Deadline
time_final(ViewPlan *plan, List *columns)
{
	int best = time_of_keys(columns, NIL, false);
	Deadline deadline = best >= 0 ? time_deadline(plan, columns, best) : NEVER;

	for (int i = 0; i < list_length(columns); i++)
		if (i != best && column_at(columns, i)->timely &&
			column_at(columns, i)->by_clock == plan->by_clock)
			deadline = or_else(deadline, time_deadline(plan, columns, i));
	return deadline;
}

static bool
may_lack(const Deadline *deadline, List *columns)
{
	for (const Deadline *one = deadline; one; one = one->otherwise)
		for (const Deadline *other = one; other; other = other->otherwise)
			if (column_at(columns, one->column)->lacking ==
				-column_at(columns, other->column)->lacking)
				return false;
	return true;
}

void
time_expire_by(ViewPlan *plan, Step *step, Deadline deadline, List *columns)
{
	step->lifetime.expiry = deadline;
	if (deadline.column >= 0 && may_lack(&deadline, columns))
		time_note_unbounded(
			plan, step,
			"A row that an outer join leaves unmatched has no time by which it becomes final.");
}

/* What is timely comes before what is only a time, and event time before the time of arrival. */
int
time_of_row(List *columns)
{
	int chosen = -1;
	int best = -1;

	for (int i = 0; i < list_length(columns); i++)
	{
		PlanColumn *column = column_at(columns, i);
		int merit = 2 * !column->by_clock + column->timely;

		if (column->role == TIME_EVENT && merit > best)
		{
			chosen = i;
			best = merit;
		}
	}
	return chosen;
}

/* A window's end tells most directly when it closes. */
int
time_of_keys(List *columns, List *keys, bool windows_only)
{
	int chosen = -1;

	for (int i = 0; i < list_length(columns); i++)
	{
		PlanColumn *column = column_at(columns, i);

		if (column->timely && (keys == NIL || list_member_int(keys, i)) &&
			(!windows_only || column->role != TIME_EVENT) &&
			(chosen < 0 || (column->role == TIME_WINDOW_END &&
							column_at(columns, chosen)->role != TIME_WINDOW_END)))
			chosen = i;
	}
	return chosen;
}

int64
time_least_wait(const PlanColumn *column)
{
	return column->lag + (column->role == TIME_WINDOW_START ? column->windowing->shortest :
															  column->role == TIME_WINDOW_LAST);
}

int64
time_longest_wait(const PlanColumn *column)
{
	return column->role == TIME_WINDOW_START ? column->lag + column->windowing->longest :
											   time_least_wait(column);
}

void
time_keep(Step *step, int index, int64 more_lag)
{
	const Windowing *windowing =
		index >= 0 ? column_at(step_input(step)->columns, index)->windowing : NULL;

	for (int i = 0; i < list_length(step->columns); i++)
	{
		PlanColumn *column = column_at(step->columns, i);

		column->timely &= i == index || (windowing && column->windowing == windowing);
		column->lag += more_lag;
	}
}

void
time_close_by(ViewPlan *plan, Step *step, int index)
{
	List *columns = step_input(step)->columns;

	step->lifetime.late = time_deadline(plan, columns, index);
	time_expire_by(plan, step, step->lifetime.late, columns);
}

void
time_judge_rows(ViewPlan *plan, Step *step)
{
	List *columns = step_input(step)->columns;
	int time = time_of_row(columns);

	if (time >= 0 && column_at(columns, time)->timely && !column_at(columns, time)->by_clock)
		step->lifetime.late = time_deadline(plan, columns, time);
}

void
time_note_unbounded(ViewPlan *plan, Step *step, const char *why)
{
	if (step_input(step)->finite)
		return;
	step->lifetime.unbounded = why;
	if (plan->unbounded == NULL)
		plan->unbounded = why;
}

int
time_to_live_by(List *columns)
{
	int chosen = time_of_row(columns);

	for (int i = 0; chosen < 0 && i < list_length(columns); i++)
		if (column_at(columns, i)->role != TIME_NONE && column_at(columns, i)->timely)
			chosen = i;
	return chosen;
}

static Deadline
ttl_deadline(const Step *step)
{
	return step->lifetime.by_ttl ? step->lifetime.expiry : NEVER;
}

Deadline
time_forgotten(const Step *step)
{
	Deadline left;
	Deadline right;

	if (step->kind != STEP_JOIN)
		return step->kind == STEP_OVER ? ttl_deadline(step) : NEVER;

	/* Unless the join is full, every row that it may take back has a row of the left side in it. */
	left = ttl_deadline(step_input(step));
	if (left.column < 0 || ((JoinSideStep *) lsecond(step->inputs))->role == SIDE_PLAIN)
		return left;
	right = ttl_deadline(lsecond(step->inputs));
	if (right.column < 0)
		return NEVER;
	right.column += list_length(step_input(step)->columns);
	return or_else(left, right);
}

/* Does state_ttl have it take back all its rows in the end?  A join, for one, lets them stand. */
static bool
drains(const Step *step)
{
	ListCell *cell;

	if (step->finite)
		return true;
	if (step->lifetime.expiry.column >= 0)
		return step->lifetime.by_ttl && (step->kind == STEP_AGGREGATE || step->kind == STEP_RANK);
	foreach (cell, step->inputs)
		if (!drains(lfirst(cell)))
			return false;
	return step->updating;
}

/* A row that has been forgotten cannot be taken back, so any change to one is late. */
void
time_limit_state(ViewPlan *plan, Step *step, const char *why_unbounded)
{
	const Step *input = step_input(step);
	bool has_ttl = plan->options->state_ttl != OPTION_OFF;
	int time = time_to_live_by(input->columns);

	if (input->finite || (has_ttl && input->updating && drains(input)))
		return;
	if (!has_ttl || (input->updating && (time < 0 || step->kind == STEP_REMEMBER)))
	{
		time_note_unbounded(plan, step, why_unbounded);
		return;
	}
	if (time < 0)
		plan_refuse("state_ttl on rows that have no event time",
					"Give the stream a watermark, as in WATERMARK FOR ts AS ts - INTERVAL '10 "
					"seconds'.");
	step->lifetime.by_ttl = true;
	step->lifetime.expiry = time_deadline(plan, input->columns, time);
	step->lifetime.expiry.delay += plan->options->state_ttl;
	if (input->updating)
		step->lifetime.late = step->lifetime.expiry;
}

Step *
plan_hold(ViewPlan *plan, Step *input)
{
	int time = time_of_keys(input->columns, NIL, false);
	Step *hold;

	if (time < 0)
		return NULL;
	hold = step_make(STEP_HOLD, sizeof(Step), input);
	hold->updating = false;
	hold->lifetime.late = time_final(plan, input->columns);
	time_expire_by(plan, hold, hold->lifetime.late, input->columns);
	time_keep(hold, time, 0);
	return hold;
}

void
time_span(const Interval *interval, bool has_shifts, int64 *least, int64 *most)
{
	/* No bound matters beyond a thousand years, and within that the sums cannot overflow. */
	const double limit = 1000.0 * DAYS_PER_YEAR * USECS_PER_DAY;
	int64 shift = has_shifts && (interval->month != 0 || interval->day != 0) ? MAX_CLOCK_SHIFT : 0;
	int64 short_months = interval->month * INT64CONST(28);
	int64 long_months = interval->month * INT64CONST(31);

	if ((labs(long_months) + labs(interval->day)) * (double) USECS_PER_DAY +
			fabs((double) interval->time) >
		limit)
		plan_refuse("an interval of over a thousand years here", "Use a shorter one.");
	*least =
		(Min(short_months, long_months) + interval->day) * USECS_PER_DAY + interval->time - shift;
	*most =
		(Max(short_months, long_months) + interval->day) * USECS_PER_DAY + interval->time + shift;
}

bool
time_zone_has_shifts(const char *name)
{
	pg_tz *zone = name ? pg_tzset(name) : NULL;
	long offset;

	return name != NULL && (zone == NULL || !pg_get_timezone_offset(zone, &offset));
}
