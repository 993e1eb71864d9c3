/*
 * expressions.c
 *	  Rewriting a query's expressions for the steps, and refusing those that cannot be kept current.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/planner.h"

void
plan_refuse(const char *what, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a continuous view cannot use %s", what), errhint("%s", hint));
}

static Node *
whole_row(const Scope *scope, const Var *var)
{
	RowExpr *row = makeNode(RowExpr);

	row->row_typeid = var->vartype;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->colnames = rt_fetch(var->varno, scope->query->rtable)->eref->colnames;
	row->location = -1;
	for (int i = 0; i < list_length(row->colnames); i++)
		row->args = lappend(row->args, expression_for_column(scope->step->columns,
															 scope->first_column[var->varno] + i));
	return (Node *) row;
}

static Node *
resolve_vars(Node *node, void *context)
{
	const Scope *scope = context;
	Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, resolve_vars, context);
	if (var->varattno < 0)
		plan_refuse("a system column", "A stream's rows have only the columns that it declares.");
	if (var->varattno == 0)
		return whole_row(scope, var);
	return (Node *) makeVar(1, (AttrNumber) (scope->first_column[var->varno] + var->varattno),
							var->vartype, var->vartypmod, var->varcollid, 0);
}

/* Makes an expression of the scope's query refer to the columns of the scope's step. */
Expr *
expression_resolve(const Scope *scope, Node *expression)
{
	expression = compat_flatten_grouping(scope->query, expression);
	expression = compat_flatten_join_aliases(scope->query, expression);
	return (Expr *) resolve_vars(expression, (void *) scope);
}

static void
refuse_clock(const char *what)
{
	plan_refuse(psprintf("%s, which changes with the clock", what),
				"A row is computed once, so it would not age. Group by a window, such as "
				"tumble(ts, '5 minutes'), and compare window_end with the clock when you query the "
				"view. For the time of arrival, give the stream a column with OPTIONS (metadata "
				"'arrival').");
}

static bool
check_function(Oid function, void *unused)
{
	switch (function)
	{
		case F_NOW:
		case F_TRANSACTION_TIMESTAMP:
		case F_STATEMENT_TIMESTAMP:
		case F_CLOCK_TIMESTAMP:
		case F_TIMEOFDAY:
		case F_AGE_TIMESTAMP:
		case F_AGE_TIMESTAMPTZ:
			refuse_clock(psprintf("%s()", get_func_name(function)));
			break;
		default:
			break;
	}
	if (func_volatile(function) == PROVOLATILE_VOLATILE)
		plan_refuse(
			psprintf("the volatile function %s()", get_func_name(function)),
			function < FirstNormalObjectId ?
				"Its result would differ when input is read again. Compute the value where "
				"the row is produced." :
				"If its result depends only on its arguments, declare it IMMUTABLE or STABLE.");
	return false;
}

static bool
check_repeatable(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, SQLValueFunction) && ((SQLValueFunction *) node)->op <= SVFOP_LOCALTIMESTAMP_N)
		refuse_clock("the current date or time");
	check_functions_in_node(node, check_function, NULL);
	return expression_tree_walker(node, check_repeatable, NULL);
}

/* Readies an expression for the executor.  The check comes last, to see into inlined functions. */
Expr *
expression_finish(Expr *expression)
{
	Expr *planned = expression_planner(expression);

	check_repeatable((Node *) planned, NULL);
	return planned;
}

/* NULL if the expression is not constant. */
Const *
expression_constant(Expr *expression)
{
	Expr *planned = expression_finish(expression);

	/* Casts from text are only stable, but a view's settings never change. */
	if (!IsA(planned, Const) && !contain_var_clause((Node *) planned))
		planned = evaluate_expr(planned, exprType((Node *) planned), exprTypmod((Node *) planned),
								exprCollation((Node *) planned));
	return IsA(planned, Const) ? (Const *) planned : NULL;
}

static Node *
substitute_vars(Node *node, void *replacements)
{
	if (node != NULL && IsA(node, Var))
		return copyObject(list_nth(replacements, ((Var *) node)->varattno - 1));
	return expression_tree_mutator(node, substitute_vars, replacements);
}

/* Puts the nth replacement in the place of the nth column. */
Expr *
expression_substitute(Expr *expression, List *replacements)
{
	return (Expr *) substitute_vars((Node *) expression, replacements);
}

Var *
expression_for_column(List *columns, int index)
{
	PlanColumn *column = list_nth(columns, index);

	return makeVar(1, (AttrNumber) (index + 1), column->type, column->typmod, column->collation, 0);
}

/* The column whose value the expression merely repeats, or -1. */
int
expression_column_index(const Expr *expression)
{
	while (IsA(expression, RelabelType))
		expression = ((const RelabelType *) expression)->arg;
	return IsA(expression, Var) ? ((const Var *) expression)->varattno - 1 : -1;
}

/* The column that a finished expression over these columns yields. */
PlanColumn *
expression_describe(Expr *expression, const char *name, List *input_columns)
{
	PlanColumn *column = palloc0(sizeof(PlanColumn));
	int repeated = expression_column_index(expression);

	if (repeated >= 0)
		*column = *(PlanColumn *) list_nth(input_columns, repeated);
	else if ((column->windowing = plan_truncation(expression, input_columns)) != NULL)
		column->role = TIME_WINDOW_START;
	if (name || repeated < 0)
		column->name = pstrdup(name ? name : "?column?");
	column->type = exprType((Node *) expression);
	column->typmod = exprTypmod((Node *) expression);
	column->collation = exprCollation((Node *) expression);
	return column;
}
