/*
 * steps.c
 *	  Making steps, and placing filters and projections.
 *
 * A row is taken back by passing on the stored row itself, since computing it again might fail or
 * differ.  So whatever is computed from an aggregate's rows is moved into that aggregate, which
 * stores the outcome; and what is computed from other updating rows is remembered.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "planner/planner.h"

Step *
step_make(StepKind kind, Size size, Step *input)
{
	Step *step = palloc0(size);
	ListCell *cell;

	step->kind = kind;
	step->lifetime = (Lifetime){NEVER, NEVER};
	if (input == NULL)
		return step;
	step->inputs = list_make1(input);
	step->updating = input->updating;
	step->finite = input->finite;
	foreach (cell, input->columns)
		step->columns = lappend(
			step->columns, memcpy(palloc(sizeof(PlanColumn)), lfirst(cell), sizeof(PlanColumn)));
	return step;
}

PlanColumn *
step_add_column(Step *step, const char *name, Oid type, Oid collation)
{
	PlanColumn *column = palloc(sizeof(PlanColumn));

	*column = (PlanColumn){pstrdup(name), type, -1, collation};
	step->columns = lappend(step->columns, column);
	return column;
}

/* One pair of steps serves all the row-wise steps that follow one another. */
Step *
step_begin_rowwise(StepKind kind, Size size, Step *input)
{
	if (input->kind == STEP_REMEMBER)
		input = step_input(input);
	else if (input->updating)
		input = step_make(STEP_RECALL, sizeof(Step), input);
	return step_make(kind, size, input);
}

Step *
step_end_rowwise(ViewPlan *plan, Step *step)
{
	Step *remember;
	const Step *recall = step;

	if (!step->updating)
		return step;
	remember = step_make(STEP_REMEMBER, sizeof(Step), step);
	while (recall->kind != STEP_RECALL)
		recall = step_input(recall);
	time_expire_by(plan, remember, time_final(plan, recall->columns), recall->columns);
	if (remember->lifetime.expiry.column < 0)
		remember->lifetime.expiry = time_forgotten(step_input(recall));
	if (remember->lifetime.expiry.column < 0)
		time_limit_state(plan, remember,
						 "What is computed from a row is kept for as long as the row may change.");
	return remember;
}

static Step *
add_filter(ViewPlan *plan, Step *input, List *conditions)
{
	ExpressionStep *filter;
	Expr *condition;

	if (conditions == NIL)
		return input;
	input = plan_sublink_values(plan, input, &conditions, true);
	conditions = list_make1(make_ands_explicit(conditions));
	input = plan_executed(plan, input, conditions);
	condition = linitial(conditions);
	if (input->kind == STEP_AGGREGATE)
	{
		AggregateStep *aggregate = (AggregateStep *) input;

		condition = expression_substitute(condition, aggregate->outputs);
		aggregate->condition = expression_finish(
			(Expr *) make_and_qual((Node *) aggregate->condition, (Node *) condition));
		return input;
	}
	filter = (ExpressionStep *) step_begin_rowwise(STEP_FILTER, sizeof(ExpressionStep), input);
	filter->expressions = list_make1(expression_finish(condition));
	return step_end_rowwise(plan, &filter->step);
}

/* What needs no other stream is tested first, so that joins keep fewer rows. */
Step *
plan_filter(ViewPlan *plan, Step *input, List *conditions)
{
	List *simple = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach (cell, conditions)
		if (!query_follows(plan, lfirst(cell)))
			simple = lappend(simple, lfirst(cell));
	input = add_filter(plan, input, simple);
	foreach (cell, list_difference_ptr(conditions, simple))
	{
		Step *join = plan_sublink_condition(plan, input, lfirst(cell));

		if (join)
			input = join;
		else
			others = lappend(others, lfirst(cell));
	}
	return add_filter(plan, input, others);
}

static bool
only_picks(List *expressions)
{
	ListCell *cell;

	foreach (cell, expressions)
		if (expression_column_index(lfirst(cell)) < 0 && !IsA(lfirst(cell), Const))
			return false;
	return true;
}

static Step *
fill_projection(Step *step, List *expressions, List *names)
{
	const Step *input = step_input(step);
	ListCell *cell;

	step->columns = NIL;
	foreach (cell, expressions)
	{
		int index = foreach_current_index(cell);
		Expr *finished = expression_finish(lfirst(cell));

		((ExpressionStep *) step)->expressions =
			lappend(((ExpressionStep *) step)->expressions, finished);
		step->columns =
			lappend(step->columns,
					expression_describe(finished,
										index < list_length(names) ? list_nth(names, index) : NULL,
										input->columns));
	}
	return step;
}

/* The names that these picks of the input's columns have, unless they are given others. */
static List *
inherit_names(const Step *input, List *expressions, List *names)
{
	List *inherited = NIL;
	ListCell *cell;

	foreach (cell, expressions)
	{
		int index = foreach_current_index(cell);
		int column = expression_column_index(lfirst(cell));
		char *name = index < list_length(names) ? list_nth(names, index) : NULL;

		if (name == NULL && column >= 0)
			name = ((PlanColumn *) list_nth(input->columns, column))->name;
		inherited = lappend(inherited, name);
	}
	return inherited;
}

/*
 * When a projection is merged into the step below, its columns are described anew from their
 * expressions.  But those do not show that a column is a bound of a session, or a truncation of a
 * window's start that is itself computed there.
 */
static Step *
inherit_times(Step *step, List *input_columns, List *expressions)
{
	ListCell *cell;

	foreach (cell, expressions)
	{
		PlanColumn *column = list_nth(step->columns, foreach_current_index(cell));
		const PlanColumn *source =
			expression_describe(expression_finish(lfirst(cell)), NULL, input_columns);

		column->role = source->role;
		column->windowing = source->windowing;
		column->timely = source->timely;
		column->lag = source->lag;
		column->by_clock = source->by_clock;
		column->lacking = source->lacking;
	}
	return step;
}

static Step *
pick_columns(ViewPlan *plan, Step *input, List *expressions, List *names)
{
	Step *below = input->kind == STEP_REMEMBER ? step_input(input) : input;
	List *merged = expressions;
	Step *step;

	if (below->kind == STEP_PROJECT)
	{
		merged = (List *) expression_substitute((Expr *) expressions,
												((ExpressionStep *) below)->expressions);
		below = step_input(below);
	}
	step = fill_projection(step_make(STEP_PROJECT, sizeof(ExpressionStep), below), merged, names);
	inherit_times(step, input->columns, expressions);
	return input->kind == STEP_REMEMBER ? step_end_rowwise(plan, step) : step;
}

Step *
plan_project(ViewPlan *plan, Step *input, List *expressions, List *names)
{
	Step *step;

	if (equal(expressions, expressions_for_columns(input->columns, list_length(input->columns))))
		return input;
	expressions = list_copy(expressions);
	input = plan_sublink_values(plan, input, &expressions, false);
	input = plan_executed(plan, input, expressions);
	names = inherit_names(input, expressions, names);
	if (input->kind == STEP_AGGREGATE)
	{
		AggregateStep *aggregate = (AggregateStep *) input;
		List *columns = input->columns;

		plan_aggregate_outputs(
			aggregate, (List *) expression_substitute((Expr *) expressions, aggregate->outputs),
			names);
		return inherit_times(input, columns, expressions);
	}
	if (only_picks(expressions))
		return pick_columns(plan, input, expressions, names);
	step = step_begin_rowwise(STEP_PROJECT, sizeof(ExpressionStep), input);
	return step_end_rowwise(plan, fill_projection(step, expressions, names));
}

Step *
plan_keep_columns(ViewPlan *plan, Step *input, int count)
{
	return plan_project(plan, input, expressions_for_columns(input->columns, count), NIL);
}

Projection
projection_begin(Step *input, bool keep_columns)
{
	return (Projection){input, expressions_for_columns(
								   input->columns, keep_columns ? list_length(input->columns) : 0)};
}

int
projection_add(Projection *projection, Expr *expression)
{
	ListCell *cell;

	foreach (cell, projection->expressions)
		if (equal(expression, lfirst(cell)))
			return foreach_current_index(cell);
	projection->expressions = lappend(projection->expressions, expression);
	return list_length(projection->expressions) - 1;
}

/* What stands for the expression above the projection.  A constant needs no column. */
Expr *
projection_refer(Projection *projection, Expr *expression)
{
	if (expression == NULL || IsA(expression, Const))
		return expression;
	return expression_refer(expression, projection_add(projection, expression));
}

Step *
projection_end(ViewPlan *plan, const Projection *projection)
{
	return plan_project(plan, projection->input, projection->expressions, NIL);
}
