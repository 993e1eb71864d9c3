/*
 * join_bounds.c
 *	  Working out, from a join's condition, when a row can no longer find a match.
 *
 * Say the condition implies other.time <= own.limit + offset, and the watermark governs other.time.
 * Then once that column's watermark has reached own.limit + offset, no row to come can match.  The
 * own.limit may be any time at all, such as when an auction ends.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "pgtime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "planner/planner.h"

/* A column of one side, moved by between least and most microseconds. */
typedef struct Term
{
	int side;
	int column;
	int64 least;
	int64 most;
} Term;

/* As above.  Its limit is -1 if there is none. */
typedef struct MatchBound
{
	int limit;
	int time;
	int64 offset;
} MatchBound;

typedef struct Bounding
{
	JoinSideStep *sides[2];
	List *values[2];	  /* the expressions that yield the columns of each side's input */
	MatchBound bounds[2]; /* the best so far for the rows of each side */
} Bounding;

static PlanColumn *
column_of(const Bounding *bounding, int side, int column)
{
	return list_nth(step_input(&bounding->sides[side]->step)->columns, column);
}

static Oid
function_of(Node *node)
{
	return IsA(node, OpExpr) ? get_opcode(((OpExpr *) node)->opno) : InvalidOid;
}

static bool
move_term(Term *term, Node *amount, bool back, bool has_shifts)
{
	Const *interval = expression_constant((Expr *) amount);
	int64 least;
	int64 most;

	if (interval == NULL || interval->constisnull)
		return false;
	time_span(DatumGetIntervalP(interval->constvalue), has_shifts, &least, &most);
	term->least += back ? -most : least;
	term->most += back ? -least : most;
	return true;
}

static bool
read_term(const Bounding *bounding, Node *node, Term *term)
{
	Oid function = function_of(node);
	bool back = function == F_TIMESTAMP_MI_INTERVAL || function == F_TIMESTAMPTZ_MI_INTERVAL;
	int nleft = list_length(bounding->sides[0]->step.columns);
	int column = expression_column_index((Expr *) node);
	List *args = IsA(node, OpExpr) ? ((OpExpr *) node)->args : NIL;

	if (function == F_INTERVAL_PL_TIMESTAMP || function == F_INTERVAL_PL_TIMESTAMPTZ)
		args = list_make2(lsecond(args), linitial(args));
	else if (column >= 0)
	{
		*term = (Term){column >= nleft, column >= nleft ? column - nleft : column};
		return true;
	}
	else if (!back && function != F_TIMESTAMP_PL_INTERVAL && function != F_TIMESTAMPTZ_PL_INTERVAL)
		return false;
	return read_term(bounding, linitial(args), term) &&
		   move_term(term, lsecond(args), back,
					 exprType(node) == TIMESTAMPTZOID &&
						 time_zone_has_shifts(pg_get_timezone_name(session_timezone)));
}

/* How long after its own deadline a row is kept under a bound; the most, if it has none. */
static int64
overstay(const Bounding *bounding, int side, MatchBound bound)
{
	PlanColumn *limit = column_of(bounding, side, bound.limit);

	if (!limit->timely)
		return PG_INT64_MAX;
	return bound.offset + time_longest_wait(column_of(bounding, 1 - side, bound.time)) -
		   time_least_wait(limit);
}

/* Notes that small <= great, or small < great. */
static void
consider(Bounding *bounding, Term small, Term great, bool strict)
{
	MatchBound bound = {great.column, small.column, great.most - small.least - strict};
	MatchBound *best = &bounding->bounds[great.side];

	/* A row must be kept for as long as it may be taken back, so that must be known. */
	if (small.side == great.side || !column_of(bounding, small.side, small.column)->timely ||
		(bounding->sides[great.side]->step.updating &&
		 !column_of(bounding, great.side, great.column)->timely))
		return;
	if (best->limit < 0 ||
		overstay(bounding, great.side, bound) < overstay(bounding, great.side, *best))
		*best = bound;
}

/* Reads a - b and an interval as the terms a and b + interval. */
static bool
read_difference(const Bounding *bounding, Node *difference, Node *amount, Term *a, Term *b)
{
	Oid function = function_of(difference);

	return (function == F_TIMESTAMP_MI || function == F_TIMESTAMPTZ_MI) &&
		   read_term(bounding, linitial(((OpExpr *) difference)->args), a) &&
		   read_term(bounding, lsecond(((OpExpr *) difference)->args), b) &&
		   move_term(b, amount, false, false);
}

static bool
read_comparison(const Bounding *bounding, OpExpr *test, Term *a, Term *b)
{
	Node *left = linitial(test->args);
	Node *right = lsecond(test->args);
	Oid type = exprType(left);

	if (type != exprType(right) || test->opno >= FirstNormalObjectId)
		return false;
	if (type == INTERVALOID)
		return read_difference(bounding, left, right, a, b) ||
			   read_difference(bounding, right, left, b, a);
	return (type == TIMESTAMPOID || type == TIMESTAMPTZOID) && read_term(bounding, left, a) &&
		   read_term(bounding, right, b);
}

static void
consider_condition(Bounding *bounding, Node *condition)
{
	OpExpr *test = (OpExpr *) condition;
	const char *name;
	Term a;
	Term b;

	if (!IsA(test, OpExpr) || list_length(test->args) != 2 ||
		!read_comparison(bounding, test, &a, &b))
		return;
	name = get_opname(test->opno);
	if (strcmp(name, "<") == 0 || strcmp(name, "<=") == 0 || strcmp(name, "=") == 0)
		consider(bounding, a, b, strcmp(name, "<") == 0);
	if (strcmp(name, ">") == 0 || strcmp(name, ">=") == 0 || strcmp(name, "=") == 0)
		consider(bounding, b, a, strcmp(name, ">") == 0);
}

/* Keys that are computed, as by date_trunc(), are times only as the columns that they become. */
static void
consider_keys(Bounding *bounding)
{
	ListCell *left;
	ListCell *right;

	forboth (left, bounding->sides[0]->keys, right, bounding->sides[1]->keys)
	{
		consider(bounding, (Term){0, lfirst_int(left)}, (Term){1, lfirst_int(right)}, false);
		consider(bounding, (Term){1, lfirst_int(right)}, (Term){0, lfirst_int(left)}, false);
	}
}

static void
set_expiry(ViewPlan *plan, const Bounding *bounding, int side)
{
	MatchBound bound = bounding->bounds[side];
	Step *own = &bounding->sides[side]->step;
	JoinSideStep *other = bounding->sides[1 - side];
	int64 wait;

	if (bound.limit < 0)
	{
		time_limit_state(plan, own,
						 "A join's condition does not bound the time at which a row can still be "
						 "matched.");
		return;
	}
	wait = time_longest_wait(column_of(bounding, 1 - side, bound.time));
	own->lifetime.expiry = (Deadline){bound.limit, NULL, bound.offset + wait};
	if (own->updating)
		own->lifetime.expiry.delay = Max(own->lifetime.expiry.delay,
										 time_longest_wait(column_of(bounding, side, bound.limit)));
	other->step.lifetime.late = time_deadline(plan, step_input(&other->step)->columns, bound.time);
	other->earliest = (Deadline){bound.time, NULL, wait};
}

/* The time of which a computed key is the window, or -1. */
static int
truncated_time(const Bounding *bounding, int side, int key)
{
	List *vars = pull_var_clause(list_nth(bounding->values[side], key), 0);
	int column = list_length(vars) == 1 ? linitial_node(Var, vars)->varattno - 1 : -1;

	return column != key ? column : -1;
}

/* The side's rows leave the join by their expiry, so that is how far they may trail. */
static void
finish_side(ViewPlan *plan, const Bounding *bounding, int side)
{
	MatchBound bound = bounding->bounds[side];
	MatchBound reverse = bounding->bounds[1 - side];
	Step *own = &bounding->sides[side]->step;
	PlanColumn *limit = bound.limit >= 0 ? column_of(bounding, side, bound.limit) : NULL;
	int64 delay = own->lifetime.expiry.delay;
	PlanColumn *judged;
	int time;

	if (limit && reverse.limit >= 0 && reverse.time == bound.limit)
		bounding->sides[1 - side]->latest = (Deadline){reverse.limit, NULL, reverse.offset + delay};
	if (limit && limit->timely && own->lifetime.late.column < 0)
		own->lifetime.late = time_deadline(plan, step_input(own)->columns, bound.limit);
	judged = own->lifetime.late.column >= 0 ? column_of(bounding, side, own->lifetime.late.column) :
											  NULL;
	if (limit == NULL || !limit->timely ||
		!(judged == limit || (judged && limit->windowing && limit->windowing == judged->windowing)))
		time_keep(own, -1, 0);
	else if ((time = truncated_time(bounding, side, bound.limit)) >= 0)
		time_keep(own, time,
				  Max(delay, time_longest_wait(limit)) -
					  time_least_wait(column_of(bounding, side, time)));
	else
		time_keep(own, bound.limit, Max(delay - time_least_wait(limit), 0));
}

void
join_bound_state(ViewPlan *plan, JoinStep *join, List *conditions, List *left_values,
				 List *right_values)
{
	Bounding bounding = {{linitial(join->step.inputs), lsecond(join->step.inputs)},
						 {left_values, right_values},
						 {{-1}, {-1}}};
	ListCell *cell;

	foreach (cell, conditions)
		consider_condition(&bounding, lfirst(cell));
	if (!join->nulls_match)
		consider_keys(&bounding);
	for (int side = 0; side < 2; side++)
		set_expiry(plan, &bounding, side);
	for (int side = 0; side < 2; side++)
		finish_side(plan, &bounding, side);
}
