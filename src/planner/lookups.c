/*
 * lookups.c
 *	  Handing the server's executor what a row needs of tables, subqueries and functions in FROM.
 *
 * The query for it has this form, where $n are the columns of the row:
 *
 *	SELECT found.* FROM (SELECT $1, $2, ...) AS input, LATERAL (...) AS found
 *
 * By way of the input the values reach the inner query as a nested loop's parameters.  So it can
 * use indexes, and when the query is run again, it knows which of its results still stand.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/planner.h"

typedef struct Correlation
{
	const Scope *scope;
	Index depth; /* in subqueries */
} Correlation;

static RangeTblEntry *
input_entry(List *columns)
{
	List *parameters = NIL;
	ListCell *cell;

	foreach (cell, columns)
	{
		PlanColumn *column = lfirst(cell);
		Param *parameter = makeNode(Param);

		*parameter = (Param){parameter->xpr,
							 PARAM_EXTERN,
							 foreach_current_index(cell) + 1,
							 column->type,
							 column->typmod,
							 column->collation,
							 -1};
		parameters = lappend(parameters, parameter);
	}
	return query_entry(query_make(NIL, parameters), false);
}

/* The inner query refers to the input's columns as to those of the query above it. */
static Step *
add_lookup(ViewPlan *plan, Step *input, Query *inner, bool outer)
{
	LookupStep *lookup = (LookupStep *) step_begin_rowwise(STEP_LOOKUP, sizeof(LookupStep), input);
	List *found = NIL;
	ListCell *cell;

	expression_check((Node *) inner);
	inner->hasSubLinks = true;
	foreach (cell, inner->targetList)
	{
		TargetEntry *target = lfirst(cell);
		Var *var = makeVarFromTargetEntry(2, target);

		step_add_column(&lookup->step, target->resname, var->vartype, var->varcollid)->typmod =
			var->vartypmod;
		found = lappend(found, var);
	}
	foreach (cell, pull_vars_of_level((Node *) inner, 1))
		lookup->used = list_append_unique_int(lookup->used, lfirst_node(Var, cell)->varattno - 1);
	lookup->query =
		query_make(list_make2(input_entry(input->columns), query_entry(inner, true)), found);
	lookup->outer = outer;
	return step_end_rowwise(plan, &lookup->step);
}

static Node *
refer_to_input(Node *node, void *context)
{
	Correlation *correlation = context;
	Var *var = (Var *) node;

	if (node != NULL && IsA(node, Query))
	{
		correlation->depth++;
		node = (Node *) query_tree_mutator((Query *) node, refer_to_input, context, 0);
		correlation->depth--;
		return node;
	}
	if (node == NULL || !IsA(node, Var) || var->varlevelsup < correlation->depth ||
		(var->varlevelsup == correlation->depth &&
		 !bms_is_member(var->varno, correlation->scope->relations)))
		return expression_tree_mutator(node, refer_to_input, context);

	var = copyObject(var);
	var->varlevelsup -= correlation->depth;
	node = (Node *) scope_resolve(correlation->scope, (Node *) var);
	IncrementVarSublevelsUp(node, (int) correlation->depth + 1, 0);
	return node;
}

/* The outer joins in a FROM item that may put nulls in the place of this relation. */
static Bitmapset *
nulling_joins(Node *item, int relation)
{
	JoinExpr *join = (JoinExpr *) item;
	Bitmapset *joins;
	bool is_left;

	if (!IsA(item, JoinExpr))
		return NULL;
	is_left = bms_is_member(relation, scope_relations_of(join->larg));
	joins = nulling_joins(is_left ? join->larg : join->rarg, relation);
	if (join->jointype == JOIN_FULL || join->jointype == (is_left ? JOIN_RIGHT : JOIN_LEFT))
		joins = bms_add_member(joins, join->rtindex);
	return joins;
}

/* Only these are read, so a column that is added to a table changes nothing. */
static List *
used_vars(const Level *level, Node *item)
{
	Bitmapset *relations = scope_relations_of(item);
	List *vars = NIL;
	ListCell *cell;

	foreach (cell, level->used)
	{
		Var *used = lfirst(cell);
		Var *var;

		if (!bms_is_member(used->varno, relations))
			continue;
		var = makeVar(used->varno, used->varattno, used->vartype, used->vartypmod, used->varcollid,
					  0);
		compat_set_nulling_joins(var, nulling_joins(item, used->varno));
		vars = list_append_unique(vars, var);
	}
	return vars;
}

/* The query's range table, with blanks for all but these relations. */
static List *
own_entries(const Query *query, Bitmapset *relations)
{
	List *rtable = NIL;
	ListCell *cell;

	foreach (cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (!bms_is_member(foreach_current_index(cell) + 1, relations))
		{
			entry = makeNode(RangeTblEntry);
			entry->rtekind = RTE_RESULT;
			entry->eref = makeAlias("unused", NIL);
		}
		rtable = lappend(rtable, entry);
	}
	return rtable;
}

void
plan_lookup(Scope *scope, Node *item, List *conditions, bool outer)
{
	const Level *level = scope->level;
	Bitmapset *relations = scope_relations_of(item);
	List *vars = used_vars(level, item);
	Query *inner = query_make(NIL, vars);
	ListCell *cell;

	inner->rtable = own_entries(level->query, relations);
	inner->jointree =
		makeFromExpr(list_make1(item), conditions ? (Node *) make_ands_explicit(conditions) : NULL);
	if (query_follows(level->plan, (Node *) inner))
		plan_refuse("a subquery over a stream in the condition of an outer join",
					"Test it in a subquery in FROM, or in WHERE.");
	compat_share_permissions(inner, level->query);
	foreach (cell, inner->targetList)
	{
		TargetEntry *target = lfirst(cell);
		Var *var = (Var *) target->expr;

		target->resname =
			get_rte_attribute_name(rt_fetch(var->varno, inner->rtable), var->varattno);
	}
	inner = query_tree_mutator(inner, refer_to_input, &(Correlation){scope}, 0);

	while (list_length(scope->vars) < list_length(scope->step->columns))
		scope->vars = lappend(scope->vars, NULL);
	scope->vars = list_concat(scope->vars, vars);
	scope->relations = bms_union(scope->relations, relations);
	scope->step = add_lookup(level->plan, scope->step, inner, outer);
}

Step *
plan_executed(ViewPlan *plan, Step *input, List *expressions)
{
	List *executed = NIL;
	Query *inner;
	ListCell *cell;

	foreach (cell, expressions)
	{
		Node *expression = lfirst(cell);

		if (!contain_subplans(expression) && !expression_returns_set(expression))
			continue;
		lfirst(cell) = expression_refer((Expr *) expression,
										list_length(input->columns) + list_length(executed));
		expression = copyObject(expression);
		IncrementVarSublevelsUp(expression, 1, 0);
		executed = lappend(executed, expression);
	}
	if (executed == NIL)
		return input;
	inner = query_make(NIL, executed);
	inner->hasTargetSRFs = expression_returns_set((Node *) executed);
	return add_lookup(plan, input, inner, false);
}
