/*
 * over.c
 *	  Planning window functions: one step for all those that share their partitions and order.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"

#include "compat.h"
#include "planner/planner.h"

/* A call, with its arguments and its window as columns of the projection below. */
typedef struct Call
{
	WindowFunc *original;
	WindowFunc *function;
	const WindowClause *window;
	List *partition;
	List *order;
	int result; /* its column, once it is planned; else -1 */
} Call;

typedef struct Rewriting
{
	Projection projection;
	List *calls;
} Rewriting;

static bool
find_calls(Node *node, void *calls)
{
	if (node == NULL)
		return false;
	if (!IsA(node, WindowFunc))
		return expression_tree_walker(node, find_calls, calls);
	*(List **) calls = list_append_unique(*(List **) calls, node);
	return false;
}

List *
over_calls(Node *expression)
{
	List *calls = NIL;

	find_calls(expression, &calls);
	return calls;
}

static Expr *
target_of(const Query *query, List *targets, SortGroupClause *clause)
{
	return list_nth(targets, get_sortgroupclause_tle(clause, query->targetList)->resno - 1);
}

static const WindowClause *
window_of(const Query *query, const WindowFunc *call)
{
	int index = 0;

	while (list_nth_node(WindowClause, query->windowClause, index)->winref != call->winref)
		index++;
	return list_nth(query->windowClause, index);
}

static Call *
project_call(Projection *projection, const Query *query, List *targets, WindowFunc *original)
{
	Call *call = palloc(sizeof(Call));
	Expr *filter = original->aggfilter;
	ListCell *cell;

	*call = (Call){original, copyObject(original), window_of(query, original), .result = -1};
	foreach (cell, call->window->partitionClause)
	{
		Expr *key = target_of(query, targets, lfirst(cell));

		expression_check_key(key, lfirst(cell), "PARTITION BY");
		call->partition = lappend_int(call->partition, projection_add(projection, key));
	}
	foreach (cell, call->window->orderClause)
	{
		Expr *key = target_of(query, targets, lfirst(cell));

		call->order = lappend(call->order,
							  ranks_sort_key(lfirst(cell), key, projection_add(projection, key)));
	}
	foreach (cell, call->function->args)
	{
		Expr *value =
			IsA(lfirst(cell), NamedArgExpr) ? ((NamedArgExpr *) lfirst(cell))->arg : lfirst(cell);

		if (expression_constant(value) == NULL)
			lfirst(cell) = projection_refer(projection, filter && !IsA(value, Var) ?
															expression_if(filter, value, NULL) :
															value);
	}
	call->function->aggfilter = projection_refer(projection, filter);
	return call;
}

/* Has the projection keep what the targets use outside of their calls, and refers to it there. */
static Node *
project_others(Node *node, void *context)
{
	Rewriting *rewriting = context;

	if (node == NULL || IsA(node, WindowFunc))
		return node;
	if (IsA(node, SubLink) && over_calls(node))
		plan_refuse("a window function that is compared with a subquery",
					"Compute it in a subquery in FROM first.");
	if (IsA(node, Var) || IsA(node, SubLink))
		return (Node *) projection_refer(&rewriting->projection, (Expr *) node);
	return expression_tree_mutator(node, project_others, context);
}

static Node *
refer_to_results(Node *node, void *context)
{
	ListCell *cell;

	foreach (cell, node != NULL && IsA(node, WindowFunc) ? ((Rewriting *) context)->calls : NIL)
		if (equal(node, ((Call *) lfirst(cell))->original))
			return (Node *) expression_refer((Expr *) node, ((Call *) lfirst(cell))->result);
	return expression_tree_mutator(node, refer_to_results, context);
}

static bool
shares_window(const Call *a, const Call *b)
{
	bool same = equal(a->partition, b->partition) && list_length(a->order) == list_length(b->order);

	for (int i = 0; same && i < list_length(a->order); i++)
	{
		SortKey *x = list_nth(a->order, i);
		SortKey *y = list_nth(b->order, i);

		same = x->column == y->column && x->descending == y->descending &&
			   x->nulls_first == y->nulls_first;
	}
	return same;
}

static SortGroupClause *
sort_by(Query *query, Var *column, SortGroupClause *clause)
{
	TargetEntry *target = makeTargetEntry(
		(Expr *) column, (AttrNumber) (list_length(query->targetList) + 1), NULL, true);

	query->targetList = lappend(query->targetList, target);
	clause = copyObject(clause);
	clause->tleSortGroupRef = assignSortGroupRef(target, query->targetList);
	return clause;
}

/*
 * Where ties would leave the order to chance, it must be the same each time: that of the ordinal.
 */
static void
add_window(OverStep *over, Call *call, Var *ordinal)
{
	Query *query = over->query;
	WindowClause *window = copyObjectImpl(call->window);
	SortGroupClause *rising = makeNode(SortGroupClause);

	window->name = window->refname = NULL;
	window->partitionClause = window->orderClause = NIL;
	call->function->winref = window->winref = list_length(query->windowClause) + 1;
	query->windowClause = lappend(query->windowClause, window);
	if (!frame_ignores_peers(call->function, window))
	{
		for (int i = 0; i < list_length(call->order); i++)
			window->orderClause = lappend(
				window->orderClause,
				sort_by(query,
						expression_for_column(over->query_input,
											  ((SortKey *) list_nth(call->order, i))->column),
						list_nth(call->window->orderClause, i)));
		return;
	}
	get_sort_group_operators(INT4OID, true, true, false, &rising->sortop, &rising->eqop, NULL,
							 &rising->hashable);
	window->orderClause = list_make1(sort_by(query, ordinal, rising));
	if (!(window->frameOptions & FRAMEOPTION_ROWS))
	{
		window->frameOptions = FRAMEOPTION_DEFAULTS;
		window->startOffset = window->endOffset = NULL;
	}
}

static Aggref *
as_aggregate(const WindowFunc *call)
{
	Aggref *aggref = aggregate_count_rows();
	ListCell *cell;

	aggref->aggfnoid = call->winfnoid;
	aggref->aggtype = call->wintype;
	aggref->aggcollid = call->wincollid;
	aggref->inputcollid = call->inputcollid;
	aggref->aggstar = call->winstar;
	aggref->aggfilter = call->aggfilter;
	aggref->args = query_make(NIL, call->args)->targetList;
	foreach (cell, call->args)
		aggref->aggargtypes = lappend_oid(aggref->aggargtypes, exprType(lfirst(cell)));
	return aggref;
}

static void
add_calls(OverStep *over, List *calls)
{
	Step *fed = step_make(STEP_PROJECT, sizeof(Step), step_input(&over->step));
	int ninputs = list_length(fed->columns);
	List *results;
	ListCell *cell;

	step_add_column(fed, "ordinal", INT4OID, InvalidOid);
	step_add_column(fed, "fresh", BOOLOID, InvalidOid);
	over->query_input = fed->columns;
	results = list_make1(expression_for_column(fed->columns, ninputs));
	foreach (cell, calls)
	{
		Call *call = lfirst(cell);
		Carry *carry = frame_reach(over, call->function, call->window);

		if (call->function->winagg)
			over->vetted = aggregate_add_vetted(over->vetted, as_aggregate(call->function));
		if (OidIsValid(carry->add_function))
			call->function->aggfilter =
				(Expr *) make_and_qual((Node *) expression_for_column(fed->columns, ninputs + 1),
									   (Node *) call->function->aggfilter);
		over->carries = lappend(over->carries, carry);
		results = lappend(results, call->function);
		call->result = list_length(over->step.columns);
		step_add_column(&over->step, "result", call->function->wintype, call->function->wincollid);
	}
	over->query = query_over_input(fed->columns, results);
	over->query->hasWindowFuncs = true;
	foreach (cell, calls)
		add_window(over, lfirst(cell), expression_for_column(fed->columns, ninputs));
}

static void
decide_lifetime(ViewPlan *plan, OverStep *over)
{
	Step *step = &over->step;
	List *columns = step_input(step)->columns;
	const SortKey *first = over->order ? linitial(over->order) : NULL;
	int closing = over->partition ? time_of_keys(columns, over->partition, true) : -1;

	over->waits = plan->mode == MODE_APPEND;
	over->closes_partition = closing >= 0;
	step->updating = !over->waits;
	if (closing >= 0)
		time_close_by(plan, step, closing);
	else if (!over->waits)
		time_limit_state(
			plan, step,
			"In update mode, a window function keeps all rows unless it is partitioned "
			"by a window that closes.");
	else if (first && !first->descending && !first->nulls_first && over->rows_after != ALL_ROWS &&
			 ((PlanColumn *) list_nth(columns, first->column))->timely)
	{
		time_close_by(plan, step, first->column);
		closing = over->rows_after == 0 ? first->column : -1;
		if (over->rows_before == ALL_ROWS)
			time_note_unbounded(plan, step, "A window function needs all the rows before each.");
		else if (over->partition && (over->rows_before > 0 || over->rows_after > 0 || over->ranges))
			time_note_unbounded(plan, step,
								"A window function keeps the last rows of every partition.");
	}
	else
		plan_refuse("a window function in append mode whose results are never final",
					"Partition it by a window that closes; or order it by the event time, with a "
					"frame that ends a number of rows away. Or use mode = 'update'.");
	time_keep(step, closing, 0);
}

/* Plans one call, and all others that share its window. */
static Step *
plan_window(ViewPlan *plan, Step *input, const Call *first, List *calls)
{
	OverStep *over = (OverStep *) step_make(STEP_OVER, sizeof(OverStep), input);
	List *sharing = NIL;
	ListCell *cell;

	foreach (cell, calls)
		if (shares_window(first, lfirst(cell)))
			sharing = lappend(sharing, lfirst(cell));
	over->partition = first->partition;
	over->order = first->order;
	add_calls(over, sharing);
	decide_lifetime(plan, over);
	return &over->step;
}

Step *
plan_over(ViewPlan *plan, Query *query, Step *input, List **targets, const Places *places)
{
	Rewriting rewriting = {projection_begin(input, false)};
	int time = time_to_live_by(input->columns);
	ListCell *cell;

	foreach (cell, over_calls((Node *) *targets))
		rewriting.calls = lappend(
			rewriting.calls, project_call(&rewriting.projection, query, *targets, lfirst(cell)));
	if (rewriting.calls == NIL)
		return input;
	*targets = (List *) project_others((Node *) *targets, &rewriting);
	if (time >= 0 && (!input->updating || plan->options->state_ttl != OPTION_OFF))
		projection_add(&rewriting.projection, (Expr *) expression_for_column(input->columns, time));
	input = projection_end(plan, &rewriting.projection);

	foreach (cell, rewriting.calls)
	{
		Call *call = lfirst(cell);

		if (places)
		{
			call->result = list_length(input->columns);
			input = plan_top(plan, input, call->partition, call->order, call->function, places);
		}
		else if (call->result < 0)
			input = plan_window(plan, input, call, rewriting.calls);
	}
	*targets = (List *) refer_to_results((Node *) *targets, &rewriting);
	return input;
}
