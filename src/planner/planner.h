/*
 * planner.h
 *	  What the planner's files share among themselves.
 *
 * An expression is "resolved" when its Vars refer to the columns of a step, and "finished" when it
 * is also ready for the executor.  The shape of a plan decides which tables hold its state, so it
 * goes by resolved expressions: finishing one depends on the server's version.
 */
#ifndef STREAMING_PLANNER_H
#define STREAMING_PLANNER_H

#include "planner/plan.h"

/* One level of a query. */
typedef struct Level
{
	ViewPlan *plan;
	Query *query;
	List *used; /* the Vars by which it refers to its own FROM list */
} Level;

/* Some items of a FROM list, and where their columns are in the rows of a step. */
typedef struct Scope
{
	const Level *level;
	Step *step;
	Bitmapset *relations; /* range table indexes */
	List *vars;			  /* a Var, or NULL, for each of the step's first columns */
	bool has_only_keys;	  /* a function that keeps a state has taken in the other columns */
} Scope;

/* The places of a ranking function that an outer query wants. */
typedef struct Places
{
	int64 first;
	int64 last;
} Places;

/* A subquery that is being made one side of a join.  Set the first three fields. */
typedef struct Lifting
{
	Query *subquery;
	int relation; /* the join refers to its columns by this varno */
	int nouter;	  /* and they follow this many */
	Index depth;  /* of a walk, in subqueries */

	List *conditions; /* the join's */
	Places *places;	  /* if set, its LIMIT has become a ranking, of which only these are wanted */
	Expr *place;
} Lifting;

/* plan.c */

/*
 * The step's first columns are the query's.  One more may follow, to carry the event time.  places
 * is NULL unless ranks_find_places() has said that the query can keep to some.
 */
extern Step *plan_query(ViewPlan *plan, Query *query, const Places *places);

/* queries.c */
extern void query_inline_ctes(Query *query);
extern void query_flatten(Query *query);

/* Does a query, expression or range table entry read a stream, or a view that is followed? */
extern bool query_follows(const ViewPlan *plan, Node *node);
extern Oid query_first_followed(const ViewPlan *plan, Node *node);

/* The call, if the entry is that of one function and no more; else NULL. */
extern FuncExpr *query_function_call(const RangeTblEntry *entry);
extern bool query_groups(const Query *query);

/* Does it aggregate with no GROUP BY, and so make a row even of no input? */
extern bool query_has_one_group(const Query *query);

/* Does what it makes of one row of its FROM list depend on the others? */
extern bool query_combines_rows(const Query *query);
extern List *query_conjuncts(Node *condition);
extern Query *query_make(List *rtable, List *expressions);
extern Query *query_over_input(List *columns, List *expressions);
extern RangeTblEntry *query_entry(Query *subquery, bool lateral);

/* from.c */
extern List *from_used_vars(Query *query);
extern Scope *plan_from(const Level *level);

/* scopes.c */
extern Scope *scope_make(const Level *level, Step *step, int relation, int ncolumns);
extern Scope *scope_of_scan(const Level *level, Step *scan, int relation);
extern void scope_add_relation(Scope *scope, Step *step, int relation);
extern bool scope_uses_whole_row(const Level *level, int relation);
extern void scope_prune(Scope *scope);
extern Scope *scope_join(Scope *left, Scope *right, JoinType type, List *conditions);

/* Adds a LATERAL subquery over a stream. */
extern void scope_join_lateral(Scope *scope, int relation, bool keeps_unmatched);
extern Expr *scope_resolve(const Scope *scope, Node *expression);

/* The range table indexes that the Vars of a node refer to; or, for a FROM item, that it has. */
extern Bitmapset *scope_relations_used(Node *node);
extern Bitmapset *scope_relations_of(Node *item);

/* The Vars by which a FROM item refers to others. */
extern List *scope_lateral_vars(const Query *query, Node *item);

/* scans.c */

/* Is it a stream, or a continuous view that is not named in the "lookup" option? */
extern bool plan_follows(const ViewPlan *plan, Oid relid);
extern const Stream *plan_stream(ViewPlan *plan, Oid relid);
extern Step *plan_scan(ViewPlan *plan, Oid relid);

/* steps.c */

/* A step that, until it is told otherwise, passes on the rows of its input as they are. */
extern Step *step_make(StepKind kind, Size size, Step *input);
extern PlanColumn *step_add_column(Step *step, const char *name, Oid type, Oid collation);

/* Makes a row-wise step that evaluates expressions, and then seals it when it is complete. */
extern Step *step_begin_rowwise(StepKind kind, Size size, Step *input);
extern Step *step_end_rowwise(ViewPlan *plan, Step *step);

/* These take resolved expressions.  A filter may add columns at the end.  names may be NIL. */
extern Step *plan_filter(ViewPlan *plan, Step *input, List *conditions);
extern Step *plan_project(ViewPlan *plan, Step *input, List *expressions, List *names);
extern Step *plan_keep_columns(ViewPlan *plan, Step *input, int count);

/* Collects the values that a step wants as columns. */
typedef struct Projection
{
	Step *input;
	List *expressions;
} Projection;

extern Projection projection_begin(Step *input, bool keep_columns);
extern int projection_add(Projection *projection, Expr *expression);
extern Expr *projection_refer(Projection *projection, Expr *expression);
extern Step *projection_end(ViewPlan *plan, const Projection *projection);

/* expressions.c */
extern void plan_refuse(const char *what, const char *hint) __attribute__((noreturn));
extern void expression_check(Node *node);
extern Expr *expression_finish(Expr *expression);
extern bool expression_may_change(Node *expression);
extern Const *expression_constant(Expr *expression);
extern Expr *expression_substitute(Expr *expression, List *replacements);
extern Var *expression_for_column(List *columns, int index);
extern List *expressions_for_columns(List *columns, int count);
extern Expr *expression_refer(const Expr *value, int index);
extern int expression_column_index(const Expr *expression);
extern PlanColumn *expression_describe(Expr *expression, const char *name, List *input_columns);
extern Expr *expression_call(Oid function, List *arguments);
extern Expr *expression_bigint(int64 value);
extern Expr *expression_is_positive(Expr *count);
extern Expr *expression_cast(Expr *value, Oid type);

/* CASE WHEN condition THEN value ELSE otherwise END; otherwise may be NULL. */
extern Expr *expression_if(Expr *condition, Expr *value, Expr *otherwise);

/* Is it the extension's function with this symbol? */
extern bool expression_is_our_function(Oid function, const char *symbol);

/* Refuses a key whose values cannot be found by their hash.  The clause may be NULL. */
extern void expression_check_key(const Expr *key, const SortGroupClause *clause, const char *name);

/* times.c */

/* When a row is past, by one of its timely columns.  The view then goes by that kind of time. */
extern Deadline time_deadline(ViewPlan *plan, List *columns, int index);

/* When an updating row can no longer be taken back, by whichever timely column it has; or NEVER. */
extern Deadline time_final(ViewPlan *plan, List *columns);

/* Sets a step's expiry, which goes by these columns, and notes if some rows will have none. */
extern void time_expire_by(ViewPlan *plan, Step *step, Deadline deadline, List *columns);

/* The column to judge a row by; and of these columns, the one to close a group by.  Or -1. */
extern int time_of_row(List *columns);
extern int time_of_keys(List *columns, List *keys, bool windows_only);

/* The deadline of a row is at least and at most this long after the value of a timely column. */
extern int64 time_least_wait(const PlanColumn *column);
extern int64 time_longest_wait(const PlanColumn *column);

/*
 * A step that passes on stored rows keeps only one column timely, or none for -1, along with the
 * other bounds of its window.  It may pass on a row this much after that column's deadline.
 */
extern void time_keep(Step *step, int index, int64 more_lag);

/* When state_ttl makes a step's rows final, by forgetting what they stem from; or NEVER. */
extern Deadline time_forgotten(const Step *step);

/* Sets a step's expiry by state_ttl, or else notes why its state is unbounded. */
extern void time_limit_state(ViewPlan *plan, Step *step, const char *why_unbounded);

extern void time_note_unbounded(ViewPlan *plan, Step *step, const char *why);

/* The column from which state_ttl counts, or -1. */
extern int time_to_live_by(List *columns);

/* Has a step refuse the rows whose event time, if they have one, the watermark has passed. */
extern void time_judge_rows(ViewPlan *plan, Step *step);

/* Has a step judge its input, and free its state, by this column of the input. */
extern void time_close_by(ViewPlan *plan, Step *step, int index);

/* Turns an updating step into one that appends.  Returns NULL if its rows are never final. */
extern Step *plan_hold(ViewPlan *plan, Step *input);

/* No zone sets its clocks forward or back by more than this. */
#define MAX_CLOCK_SHIFT (3 * USECS_PER_HOUR)

/* Bounds on the microseconds that adding an interval to a time comes to.  The zone may be NULL. */
extern void time_span(const Interval *interval, bool has_shifts, int64 *least, int64 *most);
extern bool time_zone_has_shifts(const char *name);

/* windows.c */

extern const char *const window_bound_names[SESSION_KEYS];

/* Is it tumble(), hop() or session()? */
extern bool window_is_function(const RangeTblEntry *entry);
extern bool window_is_session(const RangeTblEntry *entry);
extern void plan_window_function(Scope *scope, int relation);
extern void plan_truncation(Expr *expression, List *input_columns, PlanColumn *column);

/* sessions.c */

/* The range table index of the query's session(), or 0.  Refuses uses that make no sense. */
extern int session_find(const Query *query);
extern List *session_vars(const Query *query, int relation);
extern void session_check_input(const Step *input);
extern Step *plan_session_rows(ViewPlan *plan, Step *input, Expr *time, Expr *gap);

/* user_state.c */
extern bool user_state_is_function(const RangeTblEntry *entry);
extern void plan_user_state(Scope *scope, int relation);

/* lookups.c */

/* Joins a FROM item that does not change with the input. */
extern void plan_lookup(Scope *scope, Node *item, List *conditions, bool outer);

/* Has the executor compute those of the resolved expressions that need it, and replaces them. */
extern Step *plan_executed(ViewPlan *plan, Step *input, List *expressions);

/* joins.c */

/*
 * The conditions are resolved for the columns of both.  In their place, a set operation gives the
 * number of leading columns that must not be distinct.
 */
extern Step *plan_join(ViewPlan *plan, Step *left, Step *right, JoinType type, List *conditions,
					   int ncompared);

/* Has each row of the left side, and then whether it has a match. */
extern Step *plan_marking_join(ViewPlan *plan, Step *left, Step *right, List *conditions);

/* Can a join evaluate it, even on rows that are taken back? */
extern bool join_can_test(Node *condition, bool updating);

/* join_bounds.c */
extern void join_bound_state(ViewPlan *plan, JoinStep *join, List *conditions, List *left_values,
							 List *right_values);

/* correlations.c */

/*
 * Makes the subquery a copy that needs no outer row, and sets the conditions.  False if it cannot.
 */
extern bool correlation_lift_out(Lifting *lifting, const Query *original);

/* Removes and returns the conditions of its WHERE that refer to the outer row. */
extern List *correlation_take(Query *subquery);

/* Adds to the subquery's select list, and returns a reference from the join to that column. */
extern Expr *correlation_expose(Lifting *lifting, Expr *value);

/* A mutator, from an expression of the subquery to one of the join. */
extern Node *correlation_lift(Node *node, void *context);

/* Makes plain subqueries of those LATERAL ones over streams that need no more than a condition. */
extern void correlation_free_laterals(const Level *level);

/* laterals.c */

/*
 * Joins a subquery whose outer Vars are resolved for the outer step.  The result begins with that
 * step's columns, and the values give the subquery's.
 */
extern Step *plan_lateral(ViewPlan *plan, Step *outer, const Query *original, bool keeps_unmatched,
						  List **values);

/* sublinks.c */

/* If the condition is a semi or anti join to a stream, plans that.  Otherwise returns NULL. */
extern Step *plan_sublink_condition(ViewPlan *plan, Step *input, Node *condition);

/* Joins the subqueries over streams, and replaces them in the resolved expressions. */
extern Step *plan_sublink_values(ViewPlan *plan, Step *input, List **expressions,
								 bool are_conditions);

/* set_operations.c */
extern Step *plan_set_operation(ViewPlan *plan, Query *query, Node *tree);

/* aggregates.c */

/* Groups the scope's rows, and makes the resolved expressions refer to the groups. */
extern Step *plan_aggregate(const Scope *scope, List **expressions);
extern Step *plan_group_by(ViewPlan *plan, Step *input, List *keys, List **expressions);
extern Step *plan_group_by_columns(ViewPlan *plan, Step *input, int count);

/* aggregate_outputs.c */

/* The closing key is a column of the input, or -1. */
extern void aggregate_decide_lifetime(ViewPlan *plan, AggregateStep *aggregate, int closing_key);
extern void plan_aggregate_outputs(AggregateStep *aggregate, List *outputs, List *names);

/* slices.c */

/* Has an aggregate over hopping windows keep slices of them instead, if it can. */
extern void plan_slices(AggregateStep *aggregate);

/* aggregate_forms.c */
typedef enum AggregateMethod
{
	METHOD_STATE,	/* it keeps a state; with DISTINCT, of the rows that are flagged */
	METHOD_EXTREME, /* it is the first of the group's rows in an index */
	METHOD_EXECUTOR /* it is computed anew from the group's rows */
} AggregateMethod;

/* What a group may have to bear. */
typedef struct Demands
{
	bool retraction;
	bool merging;
	bool forgetting;
	bool casualties; /* a row may be lost after the steps below have counted it */
} Demands;

extern AggregateMethod aggregate_method(const Aggref *aggref, Demands demands);
extern List *aggregate_add_vetted(List *vetted, Aggref *aggref);
extern AggregateCall *aggregate_call_make(ViewPlan *plan, Aggref *aggref, Demands demands);

/* Does its state grow with each row, as that of array_agg() does? */
extern bool aggregate_call_collects(const AggregateCall *call);

/* Can the states of two sets of rows be merged, whatever the order in which those rows came? */
extern bool aggregate_call_merges(const AggregateCall *call);

/* The order in which the aggregate is the first value of this column; NULL if there is none. */
extern SortKey *aggregate_extreme(const Aggref *aggref, int column);

/* The function that makes, of the results for two sets of rows, that for both; or InvalidOid. */
extern Oid aggregate_result_combiner(Oid aggregate);

/* aggregate_rewrites.c */

/* An expression over aggregates that have a state; NULL if this one cannot or need not be one. */
extern Expr *aggregate_decompose(Aggref *aggref, Demands demands);
extern Aggref *aggregate_count_rows(void);

/* grouping_sets.c */

/* Lists of indexes into the query's groupClause. */
extern List *grouping_sets_of(const Query *query);
extern Step *plan_expand(Step *input, List *keys, List *sets);

extern List *grouping_standing_keys(List *key_columns, List *sets);

/* The value of GROUPING(), from the number of the set. */
extern Expr *grouping_value(const Query *query, const GroupingFunc *call, List *sets, Expr *number);

/* ranks.c */
extern SortKey *ranks_sort_key(const SortGroupClause *clause, const Expr *value, int column);
extern Step *plan_distinct_rows(ViewPlan *plan, Step *input, int ncolumns);
extern Step *plan_distinct(ViewPlan *plan, Query *query, Step *input);

/* The places that its LIMIT and OFFSET keep; NULL for all. */
extern Places *ranks_limit_places(const Query *query);

/* If some columns come before the query's own, it limits the rows of each of their values. */
extern Step *plan_limit(ViewPlan *plan, const Query *query, Step *input, int nouter);

/*
 * If some of the conditions keep a subquery's ranking function to its first places, removes them,
 * and returns those.
 */
extern Places *ranks_find_places(Query *subquery, int relation, List **conditions);
extern Step *plan_top(ViewPlan *plan, Step *input, List *partition, List *order,
					  const WindowFunc *call, const Places *places);

/* over.c */

/* The window functions in an expression, each once. */
extern List *over_calls(Node *expression);

/* Computes the window functions in the resolved targets, and replaces them. */
extern Step *plan_over(ViewPlan *plan, Query *query, Step *input, List **targets,
					   const Places *places);

/* frames.c */

/* Adds what the call needs of the rows around it to the step's reach.  Returns its Carry. */
extern Carry *frame_reach(OverStep *over, const WindowFunc *call, const WindowClause *window);

extern bool frame_is_ranking(const WindowFunc *call);

/* Would the call give the same if the rows were ordered just by their ordinals? */
extern bool frame_ignores_peers(const WindowFunc *call, const WindowClause *window);

#endif
