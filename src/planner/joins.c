/*
 * joins.c
 *	  Planning a join of two inputs that both change.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "planner/planner.h"

typedef struct Keys
{
	Projection projection;
	List *columns;
} Keys;

bool
join_can_test(Node *condition, bool updating)
{
	return !contain_subplans(condition) && !(updating && expression_may_change(condition));
}

/* 0 if it uses only columns of the left side, 1 if only of the right, and otherwise -1. */
static int
side_of(Node *expression, int nleft)
{
	List *vars = pull_var_clause(expression, 0);
	int nright = 0;
	ListCell *cell;

	foreach (cell, vars)
		nright += lfirst_node(Var, cell)->varattno > nleft;
	return vars == NIL ? -1 : nright == 0 ? 0 : nright == list_length(vars) ? 1 : -1;
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
is_deterministic(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

/* Do values that the operator finds equal have the same key_hash()? */
static bool
equates_keys(const OpExpr *test)
{
	Node *a = linitial(test->args);
	Node *b = lsecond(test->args);
	Oid type = getBaseType(exprType(a));
	Oid other = getBaseType(exprType(b));

	if (is_integer(type) && is_integer(other))
		return test->opno < FirstNormalObjectId && op_hashjoinable(test->opno, type);
	return type == other && get_typtype(type) != TYPTYPE_PSEUDO &&
		   test->opno == lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr &&
		   key_type(type, test->inputcollid).method != KEY_IMAGE &&
		   (is_deterministic(test->inputcollid) ?
				is_deterministic(exprCollation(a)) && is_deterministic(exprCollation(b)) :
				exprCollation(a) == test->inputcollid && exprCollation(b) == test->inputcollid);
}

static void
add_key(Keys *keys, Expr *value)
{
	keys->columns = lappend_int(keys->columns, projection_add(&keys->projection, value));
}

static void
find_keys(Keys *keys, List *conditions)
{
	List *left = list_copy(keys[0].projection.expressions);
	List *own_columns = list_concat(left, keys[1].projection.expressions);
	int nleft = list_length(keys[0].projection.expressions);
	ListCell *cell;

	foreach (cell, conditions)
	{
		OpExpr *test = lfirst(cell);
		int first;

		if (!IsA(test, OpExpr) || list_length(test->args) != 2 ||
			(first = side_of(linitial(test->args), nleft)) < 0 ||
			side_of(lsecond(test->args), nleft) != 1 - first || !equates_keys(test))
			continue;
		add_key(&keys[first], expression_substitute(linitial(test->args), own_columns));
		add_key(&keys[1 - first], expression_substitute(lsecond(test->args), own_columns));
	}
}

static Step *
make_side(ViewPlan *plan, const Keys *keys, JoinSideRole role)
{
	int ncolumns = list_length(keys->projection.input->columns);
	JoinSideStep *side = (JoinSideStep *) step_make(STEP_JOIN_SIDE, sizeof(JoinSideStep),
													projection_end(plan, &keys->projection));

	side->step.columns = list_truncate(side->step.columns, ncolumns);
	side->role = role;
	side->keys = keys->columns;
	side->earliest = side->latest = NEVER;
	return &side->step;
}

static void
check_side_ends(const ViewPlan *plan, const JoinSideStep *side)
{
	if (plan->mode == MODE_APPEND && side_shows_unmatched(side) &&
		side->step.lifetime.expiry.column < 0)
		plan_refuse("an outer or anti join in append mode that never knows a row to be unmatched",
					"Bound the time of a match, as in ON b.ts BETWEEN a.ts AND a.ts + INTERVAL '1 "
					"hour', on columns that have watermarks. Or set state_ttl, or use mode = "
					"'update'.");
}

static void
note_lacking(Step *side, int number)
{
	ListCell *cell;

	foreach (cell, side->columns)
	{
		PlanColumn *column = lfirst(cell);

		column->lacking = column->lacking == 0 ? number : LACKING_ALONE;
	}
}

static Step *
make_join(ViewPlan *plan, Step *left, Step *right, JoinType type, JoinSideRole role,
		  List *conditions, int ncompared)
{
	JoinStep *join = (JoinStep *) step_make(STEP_JOIN, sizeof(JoinStep), NULL);
	Keys keys[2] = {{projection_begin(left, true)}, {projection_begin(right, true)}};

	if (!join_can_test((Node *) conditions, left->updating || right->updating))
		plan_refuse("a subquery, or a function that is not immutable, in this join's condition",
					"Compute it in a subquery in FROM, and join on its result.");
	find_keys(keys, conditions);
	join->by_keys_alone = list_length(keys[0].columns) == list_length(conditions);
	for (int i = 0; i < ncompared; i++)
		keys[0].columns = keys[1].columns = lappend_int(keys[0].columns, i);

	left = make_side(plan, &keys[0], role);
	right = make_side(plan, &keys[1], type == JOIN_FULL ? SIDE_SHOWS_UNMATCHED : SIDE_PLAIN);
	join->step.inputs = list_make2(left, right);
	join->condition = conditions ? expression_finish(make_ands_explicit(conditions)) : NULL;
	join->shows_pairs = type != JOIN_SEMI && type != JOIN_ANTI;
	join->nulls_match = ncompared > 0;
	join->eager = plan->mode != MODE_APPEND;
	join->step.finite = left->finite && (right->finite || !join->shows_pairs);
	join->step.updating = left->updating || right->updating ||
						  (join->eager && side_shows_unmatched((JoinSideStep *) left));

	join_bound_state(plan, join, conditions, keys[0].projection.expressions,
					 keys[1].projection.expressions);
	if (type == JOIN_FULL)
	{
		note_lacking(left, ++plan->nfull_joins);
		note_lacking(right, -plan->nfull_joins);
	}
	else if (type == JOIN_LEFT)
		note_lacking(right, LACKING_ALONE);
	check_side_ends(plan, (JoinSideStep *) left);
	check_side_ends(plan, (JoinSideStep *) right);
	join->step.columns = list_concat_copy(left->columns, join->shows_pairs ? right->columns : NIL);
	return &join->step;
}

Step *
plan_join(ViewPlan *plan, Step *left, Step *right, JoinType type, List *conditions, int ncompared)
{
	JoinSideRole role = type == JOIN_INNER ? SIDE_PLAIN :
						type == JOIN_SEMI  ? SIDE_SHOWS_MATCHED :
											 SIDE_SHOWS_UNMATCHED;

	return make_join(plan, left, right, type, role, conditions, ncompared);
}

Step *
plan_marking_join(ViewPlan *plan, Step *left, Step *right, List *conditions)
{
	Step *join = make_join(plan, left, right, JOIN_SEMI, SIDE_SHOWS_WHETHER, conditions, 0);

	step_add_column(join, "is_matched", BOOLOID, InvalidOid);
	return join;
}
