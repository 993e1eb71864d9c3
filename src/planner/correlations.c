/*
 * correlations.c
 *	  Freeing a subquery over a stream of its references to the outer row, so that it can be joined.
 *
 * The conditions by which its WHERE refers to that row are lifted out, and become the join's.  What
 * they use of the subquery's own rows is added to its select list.  If it groups, ranks or limits,
 * that is only right for equalities: it then does those things for each value of their keys.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/planner.h"

static TargetEntry *
add_target(Query *subquery, Expr *value)
{
	TargetEntry *target = makeTargetEntry(value, 0, NULL, false);
	ListCell *cell;

	foreach (cell, subquery->targetList)
		if (!lfirst_node(TargetEntry, cell)->resjunk &&
			equal(lfirst_node(TargetEntry, cell)->expr, value))
			return lfirst(cell);
	subquery->targetList = list_insert_nth(
		subquery->targetList, count_nonjunk_tlist_entries(subquery->targetList), target);
	foreach (cell, subquery->targetList)
		lfirst_node(TargetEntry, cell)->resno = (AttrNumber) (foreach_current_index(cell) + 1);
	return target;
}

Expr *
correlation_expose(Lifting *lifting, Expr *value)
{
	Var *var = makeVarFromTargetEntry(lifting->relation, add_target(lifting->subquery, value));

	var->varattno = (AttrNumber) (var->varattno + lifting->nouter);
	return (Expr *) var;
}

Node *
correlation_lift(Node *node, void *context)
{
	Lifting *lifting = context;
	Var *var = (Var *) node;

	if (node != NULL && IsA(node, Query))
	{
		lifting->depth++;
		node = (Node *) query_tree_mutator((Query *) node, correlation_lift, context, 0);
		lifting->depth--;
		return node;
	}
	if (node == NULL || !IsA(node, Var) || var->varlevelsup < lifting->depth)
		return expression_tree_mutator(node, correlation_lift, context);
	var = copyObject(var);
	if (var->varlevelsup > lifting->depth)
	{
		var->varlevelsup--;
		return (Node *) var;
	}
	var->varlevelsup = 0;
	var = (Var *) correlation_expose(lifting, (Expr *) var);
	var->varlevelsup = lifting->depth;
	return (Node *) var;
}

List *
correlation_take(Query *subquery)
{
	List *correlated = NIL;
	List *others = NIL;
	ListCell *cell;

	query_flatten(subquery);
	foreach (cell, query_conjuncts(subquery->jointree->quals))
	{
		if (contain_vars_of_level(lfirst(cell), 1) && !contain_subplans(lfirst(cell)))
			correlated = lappend(correlated, lfirst(cell));
		else
			others = lappend(others, lfirst(cell));
	}
	subquery->jointree->quals = others ? (Node *) make_ands_explicit(others) : NULL;
	return correlated;
}

/*
 * If it equates a value of the subquery's with one of the outer row, the clause to group by that.
 */
static SortGroupClause *
lift_key(Lifting *lifting, OpExpr *test)
{
	SortGroupClause *clause = makeNode(SortGroupClause);
	ListCell *own;
	ListCell *outer;
	Oid type;

	if (!IsA(test, OpExpr) || list_length(test->args) != 2)
		return NULL;
	own = list_nth_cell(test->args, contain_vars_of_level(linitial(test->args), 1));
	outer = list_nth_cell(test->args, own == list_head(test->args));
	type = exprType(lfirst(own));
	get_sort_group_operators(type, false, false, false, &clause->sortop, &clause->eqop, NULL,
							 &clause->hashable);
	if (contain_vars_of_level(lfirst(own), 1) || contain_vars_of_level(lfirst(outer), 0) ||
		!op_mergejoinable(test->opno, exprType(linitial(test->args))) ||
		!equality_ops_are_compatible(test->opno, clause->eqop) ||
		exprCollation(lfirst(own)) != test->inputcollid ||
		key_type(type, test->inputcollid).method == KEY_IMAGE)
		return NULL;

	clause->tleSortGroupRef = assignSortGroupRef(add_target(lifting->subquery, lfirst(own)),
												 lifting->subquery->targetList);
	lfirst(outer) = correlation_lift(lfirst(outer), lifting);
	lfirst(own) = correlation_expose(lifting, lfirst(own));
	return clause;
}

/* Puts a ranking within each key in the place of LIMIT, for the join to pick places from. */
static void
rank_by_keys(Lifting *lifting, List *keys)
{
	Query *subquery = lifting->subquery;
	WindowClause *window = makeNode(WindowClause);
	WindowFunc *call = makeNode(WindowFunc);

	window->partitionClause = keys;
	window->orderClause = subquery->sortClause;
	window->frameOptions = FRAMEOPTION_DEFAULTS;
	window->winref = call->winref = 1;
	call->winfnoid = subquery->limitOption == LIMIT_OPTION_WITH_TIES ? F_RANK_ : F_ROW_NUMBER;
	call->wintype = INT8OID;
	call->location = -1;
	lifting->place = correlation_expose(lifting, (Expr *) call);
	subquery->windowClause = list_make1(window);
	subquery->hasWindowFuncs = true;
	subquery->limitCount = subquery->limitOffset = NULL;
}

/* Has it do for each value of the keys what it did for all its rows. */
static bool
divide_by_keys(Lifting *lifting, List *keys)
{
	Query *subquery = lifting->subquery;
	ListCell *cell;

	lifting->places = ranks_limit_places(subquery);
	if (subquery->groupingSets ||
		(lifting->places &&
		 (subquery->distinctClause || subquery->hasWindowFuncs || subquery->hasTargetSRFs)))
		return false;
	if (query_groups(subquery))
		subquery->groupClause = list_concat_unique(subquery->groupClause, keys);
	if (subquery->distinctClause)
		subquery->distinctClause = list_concat_unique(subquery->distinctClause, keys);
	foreach (cell, subquery->windowClause)
		lfirst_node(WindowClause, cell)->partitionClause =
			list_concat_unique(lfirst_node(WindowClause, cell)->partitionClause, keys);
	if (lifting->places)
		rank_by_keys(lifting, keys);
	return true;
}

bool
correlation_lift_out(Lifting *lifting, const Query *original)
{
	Query *subquery = lifting->subquery = copyObjectImpl(original);
	List *keys = NIL;
	ListCell *cell;

	lifting->conditions = correlation_take(subquery);
	if (contain_vars_of_level((Node *) subquery, 1))
		return false;
	if (lifting->conditions == NIL || !query_combines_rows(subquery))
	{
		lifting->conditions = (List *) correlation_lift((Node *) lifting->conditions, lifting);
		return true;
	}
	foreach (cell, lifting->conditions)
	{
		SortGroupClause *key = lift_key(lifting, lfirst(cell));

		if (key == NULL)
			return false;
		keys = list_append_unique(keys, key);
	}
	return divide_by_keys(lifting, keys);
}

static Expr *
is_less(Expr *a, Expr *b)
{
	return make_opclause(Int8LessOperator, BOOLOID, false, a, b, InvalidOid, InvalidOid);
}

/* Its conditions are added to those of the join or FROM list that it is in. */
static void
free_entry(const Level *level, int relation, Node **condition)
{
	RangeTblEntry *entry = rt_fetch(relation, level->query->rtable);
	Lifting lifting = {.relation = relation};

	if (!entry->lateral || entry->rtekind != RTE_SUBQUERY ||
		!query_follows(level->plan, (Node *) entry) || query_has_one_group(entry->subquery) ||
		scope_uses_whole_row(level, relation) || !correlation_lift_out(&lifting, entry->subquery))
		return;
	if (lifting.places)
		lifting.conditions = list_concat(
			lifting.conditions,
			list_make2(is_less(expression_bigint(lifting.places->first - 1), lifting.place),
					   is_less(lifting.place, expression_bigint(lifting.places->last + 1))));
	entry->subquery = lifting.subquery;
	entry->lateral = false;
	while (list_length(entry->eref->colnames) <
		   count_nonjunk_tlist_entries(entry->subquery->targetList))
		entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup("value")));
	if (lifting.conditions)
		*condition = make_and_qual(*condition, (Node *) make_ands_explicit(lifting.conditions));
}

static void
free_entries(const Level *level, Node *item, Node **condition)
{
	JoinExpr *join = (JoinExpr *) item;

	if (IsA(item, RangeTblRef) && condition != NULL)
		free_entry(level, ((RangeTblRef *) item)->rtindex, condition);
	if (!IsA(item, JoinExpr))
		return;
	free_entries(level, join->larg, join->jointype == JOIN_INNER ? &join->quals : NULL);
	free_entries(level, join->rarg,
				 join->jointype == JOIN_INNER || join->jointype == JOIN_LEFT ? &join->quals : NULL);
}

void
correlation_free_laterals(const Level *level)
{
	FromExpr *from = level->query->jointree;
	ListCell *cell;

	foreach (cell, from->fromlist)
		free_entries(level, lfirst(cell), &from->quals);
}
