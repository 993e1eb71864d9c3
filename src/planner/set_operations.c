/*
 * set_operations.c
 *	  UNION, INTERSECT and EXCEPT.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#include "planner/planner.h"

/* Plans one branch, with the operation's column types.  Its event time may follow them. */
static Step *
plan_branch(ViewPlan *plan, Query *query, Node *tree, const SetOperationStmt *operation)
{
	Step *branch = plan_set_operation(plan, query, tree);
	List *columns = expressions_for_columns(branch->columns, list_length(branch->columns));

	for (int i = 0; i < list_length(operation->colTypes); i++)
	{
		Expr *cast = expression_cast(list_nth(columns, i), list_nth_oid(operation->colTypes, i));

		exprSetCollation((Node *) cast, list_nth_oid(operation->colCollations, i));
		lfirst(list_nth_cell(columns, i)) = cast;
	}
	return plan_project(plan, branch, columns, NIL);
}

/* The end of a window says when it closes, whichever series of windows it belongs to. */
static void
unite_columns(PlanColumn *column, const PlanColumn *other)
{
	if (column->typmod != other->typmod)
		column->typmod = -1;
	if (column->role != other->role || column->role == TIME_WINDOW_START ||
		column->by_clock != other->by_clock)
		*column = (PlanColumn){column->name, column->type, column->typmod, column->collation};
	column->timely &= other->timely;
	if (other->lacking != 0)
		column->lacking = column->lacking == 0 ? other->lacking : LACKING_ALONE;
	column->lag = Max(column->lag, other->lag);
}

static Step *
plan_union(ViewPlan *plan, Step *left, Step *right, int ncolumns)
{
	Step *step;

	if (list_length(left->columns) > ncolumns && list_length(right->columns) > ncolumns &&
		((PlanColumn *) llast(left->columns))->type == ((PlanColumn *) llast(right->columns))->type)
		ncolumns++;
	left = plan_keep_columns(plan, left, ncolumns);
	right = plan_keep_columns(plan, right, ncolumns);
	step = step_make(STEP_UNION, sizeof(Step), left);
	step->inputs = list_make2(left, right);
	step->updating |= right->updating;
	step->finite &= right->finite;
	for (int i = 0; i < ncolumns; i++)
		unite_columns(list_nth(step->columns, i), list_nth(right->columns, i));
	return step;
}

static Step *
tag_rows(ViewPlan *plan, Step *branch, int ncolumns, bool is_left)
{
	List *columns = expressions_for_columns(branch->columns, list_length(branch->columns));

	return plan_project(plan, branch,
						list_insert_nth(columns, ncolumns, makeBoolConst(is_left, false)), NIL);
}

static Expr *
count_where(Expr *condition)
{
	Aggref *count = aggregate_count_rows();

	count->aggfilter = condition;
	return (Expr *) count;
}

/* INTERSECT ALL and EXCEPT ALL count each row's copies on both sides, and then repeat it. */
static Step *
plan_copies(ViewPlan *plan, Step *left, Step *right, SetOperation operation, int ncolumns)
{
	Step *step = plan_union(plan, tag_rows(plan, left, ncolumns, true),
							tag_rows(plan, right, ncolumns, false), ncolumns + 1);
	Expr *is_left = (Expr *) expression_for_column(step->columns, ncolumns);
	List *keys = expressions_for_columns(step->columns, ncolumns);
	Expr *copies =
		expression_call(operation == SETOP_INTERSECT ? F_INT8SMALLER : F_INT8MI,
						list_make2(count_where(is_left), count_where(make_notclause(is_left))));
	List *results = list_make1(copies);
	FuncExpr *series;

	step = plan_group_by(plan, step, keys, &results);
	step = plan_project(plan, step, list_concat_copy(keys, results), NIL);
	series = (FuncExpr *) expression_call(
		F_GENERATE_SERIES_INT8_INT8,
		list_make2(expression_bigint(1), expression_for_column(step->columns, ncolumns)));
	series->funcretset = true;
	return plan_keep_columns(plan, plan_executed(plan, step, list_make1(series)), ncolumns);
}

Step *
plan_set_operation(ViewPlan *plan, Query *query, Node *tree)
{
	SetOperationStmt *operation = (SetOperationStmt *) tree;
	int ncolumns;
	Step *left;
	Step *right;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
		return plan_query(plan, rt_fetch(((RangeTblRef *) tree)->rtindex, query->rtable)->subquery,
						  NULL);

	ncolumns = list_length(operation->colTypes);
	left = plan_branch(plan, query, operation->larg, operation);
	right = plan_branch(plan, query, operation->rarg, operation);
	for (int i = 0; (operation->op != SETOP_UNION || !operation->all) && i < ncolumns; i++)
		expression_check_key((Expr *) expression_for_column(left->columns, i),
							 list_nth(operation->groupClauses, i), "UNION, INTERSECT or EXCEPT");
	if (operation->op == SETOP_UNION)
		left = plan_union(plan, left, right, ncolumns);
	else if (operation->all)
		left = plan_copies(plan, left, right, operation->op, ncolumns);
	else
		left = plan_join(plan, left, right,
						 operation->op == SETOP_INTERSECT ? JOIN_SEMI : JOIN_ANTI, NIL, ncolumns);
	return operation->all ? left : plan_distinct_rows(plan, left, ncolumns);
}
