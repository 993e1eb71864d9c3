/*
 * scopes.c
 *	  Where the columns of a query's FROM items are in the rows of a step.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "planner/planner.h"

typedef struct Resolution
{
	const Scope *scope;
	Index depth; /* in subqueries */
} Resolution;

static int
find_var(List *vars, const Var *wanted)
{
	ListCell *cell;

	foreach (cell, vars)
		if (lfirst(cell) && ((Var *) lfirst(cell))->varno == wanted->varno &&
			((Var *) lfirst(cell))->varattno == wanted->varattno)
			return foreach_current_index(cell);
	return -1;
}

/* Has a stream's or subquery's whole row a column that only says if it is there? */
static bool
is_row_mark(const Var *var)
{
	return var != NULL && var->varattno == 0 && var->vartype == BOOLOID;
}

/* A row of no named type cannot be stored, so one is put together only where it is used. */
static Node *
whole_row(const Scope *scope, const Var *whole, int mark)
{
	RowExpr *row = makeNode(RowExpr);
	Var *is_there = makeVar(1, (AttrNumber) (mark + 1), BOOLOID, -1, InvalidOid, 0);
	ListCell *cell;

	row->row_typeid = whole->vartype;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->colnames = rt_fetch(whole->varno, scope->level->query->rtable)->eref->colnames;
	row->location = -1;
	foreach (cell, scope->vars)
	{
		Var *var = lfirst(cell);

		if (var == NULL || var->varno != whole->varno || var->varattno == 0)
			continue;

		/* In place of the columns that a stream has dropped. */
		while (list_length(row->args) < var->varattno - 1)
			row->args = lappend(row->args, makeNullConst(INT4OID, -1, InvalidOid));
		row->args = lappend(row->args, expression_refer((Expr *) var, foreach_current_index(cell)));
	}
	return (Node *) expression_if((Expr *) is_there, (Expr *) row, NULL);
}

static Node *
resolve_vars(Node *node, void *context)
{
	Resolution *resolution = context;
	Var *var = (Var *) node;
	int column;

	if (node != NULL && IsA(node, Query))
	{
		resolution->depth++;
		node = (Node *) query_tree_mutator((Query *) node, resolve_vars, context, 0);
		resolution->depth--;
		return node;
	}
	if (node == NULL || !IsA(node, Var) || var->varlevelsup < resolution->depth)
		return expression_tree_mutator(node, resolve_vars, context);

	column = var->varlevelsup == resolution->depth ? find_var(resolution->scope->vars, var) : -1;
	if (column < 0 && var->varattno < 0)
		plan_refuse("a system column", "A stream's rows have only the columns that it declares.");
	if (column < 0 && resolution->scope->has_only_keys)
		plan_refuse("a column of the rows that streaming.new_rows() has taken, unless it is a key",
					"Pass it to the function as a key, or have the function return it.");
	if (column < 0)
		plan_refuse(
			"a subquery over a stream that refers to outer columns in this way",
			"Refer to them only in the WHERE or select list of the subquery just below, or write it as a join.");
	node = is_row_mark(list_nth(resolution->scope->vars, column)) ?
			   whole_row(resolution->scope, var, column) :
			   (Node *) expression_refer((Expr *) var, column);
	IncrementVarSublevelsUp(node, (int) resolution->depth, 0);
	return node;
}

/* Makes an expression of the scope's query refer to the columns of the scope's step. */
Expr *
scope_resolve(const Scope *scope, Node *expression)
{
	return (Expr *) resolve_vars(expression, &(Resolution){scope});
}

static List *
padded(List *vars, int length)
{
	vars = list_copy(vars);
	while (list_length(vars) < length)
		vars = lappend(vars, NULL);
	return vars;
}

bool
scope_uses_whole_row(const Level *level, int relation)
{
	return find_var(level->used, &(Var){.varno = relation}) >= 0;
}

/* An outer join makes the mark null, which tells a missing row from one of nulls. */
static void
add_row_mark(Scope *scope, int relation)
{
	Projection projection = projection_begin(scope->step, true);
	int mark = projection_add(&projection, (Expr *) makeBoolConst(true, false));

	scope->vars =
		lappend(padded(scope->vars, mark), makeVar(relation, 0, BOOLOID, -1, InvalidOid, 0));
	scope->step = projection_end(scope->level->plan, &projection);
}

static void
add_columns(Scope *scope, int relation, int first, int ncolumns)
{
	scope->vars = padded(scope->vars, first);
	for (int i = 0; i < ncolumns; i++)
	{
		Var *var = expression_for_column(scope->step->columns, first + i);

		var->varno = relation;
		var->varattno = (AttrNumber) (i + 1);
		scope->vars = lappend(scope->vars, var);
	}
	scope->relations = bms_add_member(bms_copy(scope->relations), relation);
	if (scope_uses_whole_row(scope->level, relation))
		add_row_mark(scope, relation);
}

/* The relation's columns are the first of the step's. */
Scope *
scope_make(const Level *level, Step *step, int relation, int ncolumns)
{
	Scope *scope = palloc(sizeof(Scope));

	*scope = (Scope){level, step};
	add_columns(scope, relation, 0, ncolumns);
	return scope;
}

/*
 * Rows that change may be stored whole, and that must not depend on columns that are added later.
 */
static Step *
drop_unused_tail(const Level *level, Step *scan, int relation, const AttrNumber *attnums)
{
	int count = list_length(scan->columns);
	Step *step;

	while (count > 0 && ((PlanColumn *) list_nth(scan->columns, count - 1))->role == TIME_NONE &&
		   !(scan->has_identity && list_member_int(scan->identity, count - 1)) &&
		   find_var(level->used, &(Var){.varno = relation, .varattno = attnums[count - 1]}) < 0)
		count--;
	step = plan_keep_columns(level->plan, scan, count);
	step->has_identity = scan->has_identity;
	step->identity = scan->identity;
	return step;
}

/* A stream may have gained and lost columns since the query was written. */
Scope *
scope_of_scan(const Level *level, Step *scan, int relation)
{
	const Stream *stream =
		plan_stream(level->plan, rt_fetch(relation, level->query->rtable)->relid);
	int ncolumns;
	Scope *scope;

	if (scan->updating && !scope_uses_whole_row(level, relation))
		scan = drop_unused_tail(level, scan, relation, stream->attnums);
	ncolumns = Min(list_length(scan->columns), stream->desc->natts);
	scope = scope_make(level, scan, relation, ncolumns);
	for (int i = 0; i < ncolumns; i++)
		((Var *) list_nth(scope->vars, i))->varattno = stream->attnums[i];
	return scope;
}

/* Moves on to a step that has added the relation's columns at the end. */
void
scope_add_relation(Scope *scope, Step *step, int relation)
{
	int ncolumns = list_length(rt_fetch(relation, scope->level->query->rtable)->eref->colnames);

	scope->step = step;
	add_columns(scope, relation, list_length(step->columns) - ncolumns, ncolumns);
}

/* Drops the columns that the query never uses, before a step that would store them. */
void
scope_prune(Scope *scope)
{
	List *vars = padded(scope->vars, list_length(scope->step->columns));
	int time = time_of_row(scope->step->columns);
	List *kept = NIL;
	ListCell *cell;

	scope->vars = NIL;
	foreach (cell, vars)
	{
		int column = foreach_current_index(cell);
		Var *var = lfirst(cell);

		if (column != time && !(var && (find_var(scope->level->used, var) >= 0 ||
										scope_uses_whole_row(scope->level, var->varno))))
			continue;
		scope->vars = lappend(scope->vars, lfirst(cell));
		kept = lappend(kept, expression_for_column(scope->step->columns, column));
	}
	scope->step = plan_project(scope->level->plan, scope->step, kept, NIL);
}

Scope *
scope_join(Scope *left, Scope *right, JoinType type, List *conditions)
{
	Scope *both = palloc(sizeof(Scope));

	scope_prune(left);
	scope_prune(right);
	*both = (Scope){left->level, NULL, bms_union(left->relations, right->relations),
					list_concat_copy(left->vars, right->vars),
					left->has_only_keys || right->has_only_keys};
	both->step = plan_join(left->level->plan, left->step, right->step, type,
						   (List *) scope_resolve(both, (Node *) conditions), 0);
	return both;
}

void
scope_join_lateral(Scope *scope, int relation, bool keeps_unmatched)
{
	ViewPlan *plan = scope->level->plan;
	Query *subquery = rt_fetch(relation, scope->level->query->rtable)->subquery;
	List *values;
	Step *step;

	if (keeps_unmatched && (!query_has_one_group(subquery) || subquery->havingQual) &&
		scope_uses_whole_row(scope->level, relation))
		plan_refuse("the whole row of a subquery over a stream in LEFT JOIN LATERAL",
					"Name its columns.");
	scope_prune(scope);
	step = plan_lateral(plan, scope->step, (Query *) scope_resolve(scope, (Node *) subquery),
						keeps_unmatched, &values);
	values = list_concat(expressions_for_columns(step->columns, list_length(scope->step->columns)),
						 values);
	scope_add_relation(scope, plan_project(plan, step, values, NIL), relation);
}

Bitmapset *
scope_relations_used(Node *node)
{
	Bitmapset *relations = NULL;
	ListCell *cell;

	foreach (cell, pull_vars_of_level(node, 0))
		if (IsA(lfirst(cell), Var))
			relations = bms_add_member(relations, lfirst_node(Var, cell)->varno);
	return relations;
}

Bitmapset *
scope_relations_of(Node *item)
{
	JoinExpr *join = (JoinExpr *) item;

	check_stack_depth();
	if (IsA(item, RangeTblRef))
		return bms_make_singleton(((RangeTblRef *) item)->rtindex);
	return bms_add_member(bms_join(scope_relations_of(join->larg), scope_relations_of(join->rarg)),
						  join->rtindex);
}

List *
scope_lateral_vars(const Query *query, Node *item)
{
	Bitmapset *relations = scope_relations_of(item);
	List *vars = NIL;
	ListCell *cell;

	for (int i = -1; (i = bms_next_member(relations, i)) >= 0;)
	{
		RangeTblEntry *entry = rt_fetch(i, query->rtable);
		List *parts =
			list_make4(entry->functions, entry->tablefunc, entry->values_lists, entry->tablesample);

		vars = list_concat(vars, pull_vars_of_level((Node *) parts, 0));
		if (entry->rtekind == RTE_SUBQUERY)
			vars = list_concat(vars, pull_vars_of_level((Node *) entry->subquery, 1));
	}
	foreach (cell, vars)
	{
		Var *var = copyObject(lfirst(cell));

		var->varlevelsup = 0;
		lfirst(cell) = var;
	}
	return vars;
}
