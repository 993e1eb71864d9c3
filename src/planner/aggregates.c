/*
 * aggregates.c
 *	  Planning GROUP BY: its keys, its calls, its outputs, and when a group is final.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "planner/planner.h"
#include "state/keys.h"

typedef struct Grouping
{
	ViewPlan *plan;
	AggregateStep *step;
	List *keys;	   /* as they stand in the query's other expressions */
	List *aggrefs; /* likewise; parallel to the step's calls */
} Grouping;

static void
add_key(Grouping *grouping, const Scope *scope, SortGroupClause *clause)
{
	TargetEntry *target = get_sortgroupclause_tle(clause, scope->query->targetList);
	Expr *key = expression_resolve(scope, (Node *) target->expr);
	Expr *finished = expression_finish(key);
	PlanColumn *column = expression_describe(finished, target->resname, scope->step->columns);

	if (get_typtype(column->type) == TYPTYPE_PSEUDO ||
		key_type(column->type, column->collation).method == KEY_IMAGE ||
		clause->eqop != lookup_type_cache(column->type, TYPECACHE_EQ_OPR)->eq_opr)
		plan_refuse(psprintf("GROUP BY on type %s", format_type_be(column->type)),
					"Cast it to a type that can be hashed, such as text or numeric.");
	grouping->keys = lappend(grouping->keys, key);
	grouping->step->keys = lappend(grouping->step->keys, finished);
	grouping->step->key_columns = lappend(grouping->step->key_columns, column);
}

static Node *
column_for(Node *value, int index)
{
	return (Node *) makeVar(1, (AttrNumber) (index + 1), exprType(value), exprTypmod(value),
							exprCollation(value), 0);
}

/* Replaces keys and calls by references to the row that has their values, and collects the calls.
 */
static Node *
refer_to_group(Node *node, void *context)
{
	Grouping *grouping = context;
	Expr *parts;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	foreach (cell, grouping->keys)
		if (equal(node, lfirst(cell)))
			return column_for(node, foreach_current_index(cell));
	if (IsA(node, Var) || IsA(node, GroupingFunc))
		plan_refuse("a value that is neither grouped nor aggregated", "Add it to GROUP BY.");
	if (!IsA(node, Aggref))
		return expression_tree_mutator(node, refer_to_group, context);

	if ((parts = aggregate_decompose((Aggref *) node)) != NULL)
		return refer_to_group((Node *) parts, context);
	foreach (cell, grouping->aggrefs)
		if (equal(node, lfirst(cell)))
			return column_for(node, list_length(grouping->keys) + foreach_current_index(cell));
	grouping->aggrefs = lappend(grouping->aggrefs, node);
	grouping->step->calls =
		lappend(grouping->step->calls, aggregate_call_make(grouping->plan, (Aggref *) node));
	return column_for(node, list_length(grouping->keys) + list_length(grouping->aggrefs) - 1);
}

/* Of the keys that are windows of event time, the one that tells most directly when it ends. */
static int
choose_closing_key(List *key_columns)
{
	int chosen = -1;
	ListCell *cell;

	foreach (cell, key_columns)
	{
		PlanColumn *column = lfirst(cell);

		if (column->role >= TIME_WINDOW_START && column->windowing->on_event_time &&
			(chosen < 0 || column->role == TIME_WINDOW_END))
			chosen = foreach_current_index(cell);
	}
	return chosen;
}

static const char *
why_never_closed(List *key_columns)
{
	ListCell *cell;

	foreach (cell, key_columns)
		if (((PlanColumn *) lfirst(cell))->role >= TIME_WINDOW_START)
			return "Its window is not on a column that has a watermark, so it never closes.";
	return "It does not group by a window of event time, so no group is ever final.";
}

static void
decide_lifetime(ViewPlan *plan, AggregateStep *aggregate)
{
	aggregate->closing_key =
		plan->mode == MODE_COMPLETE ? -1 : choose_closing_key(aggregate->key_columns);
	if (aggregate->closing_key >= 0)
		plan->closes_windows = true;
	else if (plan->mode == MODE_APPEND)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("an aggregate in append mode needs a window that closes"),
				errdetail("%s", why_never_closed(aggregate->key_columns)),
				errhint("Give the stream a watermark, as in WATERMARK FOR ts AS ts - INTERVAL '10 "
						"seconds', and group by a window on that column, as in FROM stream, "
						"tumble(ts, '1 minute') GROUP BY window_start, window_end. Or use mode = "
						"'update'."));
	else if (aggregate->keys != NIL)
		plan->unbounded = plan->mode == MODE_COMPLETE ? "In complete mode no group is ever final." :
														why_never_closed(aggregate->key_columns);
}

Step *
plan_aggregate(const Scope *scope, List *targets)
{
	AggregateStep *aggregate =
		(AggregateStep *) step_make(STEP_AGGREGATE, sizeof(AggregateStep), scope->step);
	Grouping grouping = {scope->plan, aggregate};
	Node *having = (Node *) expression_resolve(scope, scope->query->havingQual);
	List *outputs = NIL;
	List *names = NIL;
	ListCell *cell;

	if (scope->step->aggregated)
		plan_refuse("an aggregate over an aggregate",
					"Keep the inner one here, and apply the outer one when you query the view.");
	foreach (cell, scope->query->groupClause)
		add_key(&grouping, scope, lfirst(cell));
	foreach (cell, targets)
	{
		TargetEntry *target = lfirst(cell);
		Expr *output = expression_resolve(scope, (Node *) target->expr);

		outputs = lappend(outputs, refer_to_group((Node *) output, &grouping));
		names = lappend(names, target->resname);
	}
	if (having)
		aggregate->condition = expression_finish((Expr *) refer_to_group(having, &grouping));

	decide_lifetime(scope->plan, aggregate);
	aggregate->step.aggregated = true;
	aggregate->step.updating = scope->plan->mode != MODE_APPEND;
	plan_aggregate_outputs(aggregate, outputs, names);
	return &aggregate->step;
}

/* The output that tells a key's value: the key itself, or another bound of the same window. */
static int
output_for_key(const AggregateStep *aggregate, int key)
{
	PlanColumn *wanted = list_nth(aggregate->key_columns, key);
	ListCell *cell;

	foreach (cell, aggregate->outputs)
	{
		int shown = expression_column_index(lfirst(cell));
		PlanColumn *column = list_nth(aggregate->step.columns, foreach_current_index(cell));

		if (shown == key || (wanted->role == TIME_WINDOW_END && column->role == TIME_WINDOW_START &&
							 column->windowing == wanted->windowing))
			return foreach_current_index(cell);
	}
	return -1;
}

void
plan_aggregate_outputs(AggregateStep *aggregate, List *outputs, List *names)
{
	Step *step = &aggregate->step;
	List *group_columns = list_copy(aggregate->key_columns);
	ListCell *output;
	ListCell *name;

	for (int i = 0; i < list_length(aggregate->calls); i++)
		group_columns = lappend(group_columns, palloc0(sizeof(PlanColumn)));
	aggregate->outputs = NIL;
	step->columns = NIL;
	forboth (output, outputs, name, names)
	{
		Expr *finished = expression_finish(lfirst(output));
		PlanColumn *column =
			expression_describe(finished, lfirst(name) ? lfirst(name) : "?column?", group_columns);

		aggregate->outputs = lappend(aggregate->outputs, finished);
		step->columns = lappend(step->columns, column);
	}

	step->has_identity = true;
	step->identity = NIL;
	for (int key = 0; key < list_length(aggregate->keys); key++)
	{
		int column = output_for_key(aggregate, key);

		step->has_identity &= column >= 0;
		step->identity = list_append_unique_int(step->identity, column);
	}
}
