/*
 * plan.h
 *	  A continuous view's query as a tree of steps.
 *
 * Expressions in a step refer to the columns of its input by Vars with varno 1, and have been
 * through expression_planner().  Steps that keep state take their keys and arguments as plain
 * columns, which a projection below them computes.  See the README for why a plan is right.
 */
#ifndef STREAMING_PLAN_H
#define STREAMING_PLAN_H

#include "catalog/stream.h"
#include "catalog/view.h"
#include "operators/window_bounds.h"
#include "state/keys.h"

/* A series of time windows, and what is needed to tell when each of them ends. */
typedef struct Windowing
{
	WindowGrid *grid; /* of tumble() or hop() */
	int64 stride;	  /* of date_bin() */
	char *unit;		  /* of date_trunc() */
	char *time_zone;
	int64 shortest; /* bounds on a window's length */
	int64 longest;
} Windowing;

typedef enum TimeRole
{
	TIME_NONE,
	TIME_EVENT,
	TIME_WINDOW_START,
	TIME_WINDOW_END,
	TIME_WINDOW_LAST /* window_time */
} TimeRole;

typedef struct PlanColumn
{
	char *name;
	Oid type;
	int32 typmod;
	Oid collation;
	TimeRole role;
	Windowing *windowing; /* for the roles of windows */
	bool timely;		  /* a watermark governs it */
	int64 lag;			  /* by how many microseconds its own watermark trails the view's */
	bool by_clock;		  /* it is processing time */

	/*
	 * Not 0 if an outer join may null it.  The two sides of a full join have opposite numbers, as
	 * no row lacks both.
	 */
	int lacking;
} PlanColumn;

#define LACKING_ALONE PG_INT32_MAX

/* A time that follows from a row, to be compared with the view's watermark. */
typedef struct Deadline
{
	int column;				  /* -1 for never */
	const PlanColumn *window; /* if set, the column bounds this window, and its end counts */
	int64 delay;
	const struct Deadline *otherwise; /* if set, it counts where the column is null */
} Deadline;

#define NEVER ((Deadline){-1})

/* Which input rows a step refuses, and for how long it keeps what it has of the others. */
typedef struct Lifetime
{
	Deadline late;
	Deadline expiry;
	bool by_ttl;		   /* expiry forgets what could still matter */
	const char *unbounded; /* a sentence on why its state grows without bound, or NULL */
} Lifetime;

typedef enum StepKind
{
	/* These keep nothing. */
	STEP_SCAN,
	STEP_UNION,
	STEP_WINDOW,
	STEP_FILTER,
	STEP_PROJECT,
	STEP_EXPAND,
	STEP_LOOKUP,
	STEP_NUMBER, /* adds a column that tells a row from its copies */
	STEP_RECALL, /* takes back what the STEP_REMEMBER above it has stored */
	STEP_JOIN,	 /* its inputs are two STEP_JOIN_SIDEs */

	STEP_UPSERT,
	STEP_REMEMBER,
	STEP_JOIN_SIDE,
	STEP_AGGREGATE,
	STEP_DISTINCT,
	STEP_RANK,
	STEP_OVER,
	STEP_HOLD,
	STEP_USER_STATE
} StepKind;

typedef struct Step
{
	StepKind kind;
	List *inputs;  /* Steps */
	List *columns; /* PlanColumns */
	bool updating; /* it may take back a row that it has passed on */
	bool finite;   /* its rows are few, however much input there is */
	Lifetime lifetime;

	/* If it is updating, no two of its rows agree in these columns, if this is known. */
	bool has_identity;
	List *identity;
} Step;

typedef struct ScanStep
{
	Step step;
	int stream; /* index in the plan's streams */
} ScanStep;

/* Its input is a scan whose rows replace and delete those with the same identity. */
typedef struct UpsertStep
{
	Step step;
	bool has_postscripts;
} UpsertStep;

/* Adds window_start, window_end and window_time to a copy of the row for each window. */
typedef struct WindowStep
{
	Step step;
	Expr *time;
	WindowGrid *grid;
	bool last_only; /* the aggregate above goes by slices */
} WindowStep;

/* A STEP_FILTER has one expression; a STEP_PROJECT has one for each column. */
typedef struct ExpressionStep
{
	Step step;
	List *expressions;
} ExpressionStep;

/* To a copy of the row for each grouping set, adds the keys, or nulls, and the set's number. */
typedef struct ExpandStep
{
	Step step;
	List *keys; /* columns */
	List *sets; /* lists of indexes into the keys */
} ExpandStep;

/* Adds each row of a query, whose parameters are the input's columns, to a copy of the row. */
typedef struct LookupStep
{
	Step step;
	Query *query;
	List *used; /* the columns on which its rows depend */
	bool outer; /* if there is none, adds nulls */
} LookupStep;

/* What a join does with a row for having, or not having, a match. */
typedef enum JoinSideRole
{
	SIDE_PLAIN,
	SIDE_SHOWS_UNMATCHED, /* the kept side of an outer or anti join */
	SIDE_SHOWS_MATCHED,	  /* that of a semi join */
	SIDE_SHOWS_WHETHER	  /* shows both, with one more column to tell them apart */
} JoinSideRole;

typedef struct JoinSideStep
{
	Step step; /* its columns are the first of its input's; the others are keys */
	JoinSideRole role;
	List *keys; /* columns */

	/* A row can only match those of the other side whose expiry is between these. */
	Deadline earliest;
	Deadline latest;
} JoinSideStep;

typedef struct JoinStep
{
	Step step;
	Expr *condition;	/* on the columns of both sides; or NULL */
	bool shows_pairs;	/* else it has only the columns of the left side */
	bool nulls_match;	/* in the keys */
	bool by_keys_alone; /* rows whose keys are equal always match */
	bool eager;			/* unmatched rows are shown at once, not when they expire */
} JoinStep;

/* How an aggregate's state is kept between batches. */
typedef enum StateForm
{
	STATE_TRANSITION, /* as it is, being of an SQL type */
	STATE_RESULT,	  /* as its result; a function adds the result of further rows to that */
	STATE_SERIALIZED  /* as its own serialization function writes it */
} StateForm;

typedef struct AggregateCall
{
	Aggref *aggref;
	StateForm form;
	Oid transition_type;
	Oid stored_type;
	Oid add_function;	   /* for STATE_RESULT */
	Oid subtract_function; /* likewise, if rows may be taken back */
} AggregateCall;

/* The last keys of an aggregate by session. */
enum
{
	SESSION_START,
	SESSION_END,
	SESSION_LAST,
	SESSION_KEYS
};

/*
 * The condition and outputs refer to a row with the group_columns: the keys, the results of the
 * calls, those of the extremes, and those of the query.
 */
typedef struct AggregateStep
{
	Step step;
	List *keys; /* columns */
	bool by_session;
	List *standing; /* lists of Consts: the keys of the groups that exist even with no rows */

	/* If it keeps slices of hopping windows (operators/slices.c); else the slide is 0. */
	int64 slide;
	int64 size;
	List *bound_keys; /* indexes of the keys that are the window's bounds */

	List *calls;  /* AggregateCalls */
	int presence; /* of those, the one that counts the rows, if they may be taken back; or -1 */

	/* What has no state is found from the first nkept columns of the group's rows. */
	int nkept;
	List *extremes; /* SortKeys: the first value in that order */
	Query *query;	/* or NULL */
	List *vetted;	/* AggregateCalls: those of the query that a row may fail */

	List *group_columns;
	Expr *condition; /* or NULL */
	List *outputs;
} AggregateStep;

/*
 * Passes on the first row with each key.  With filters it passes on all rows, and adds a flag for
 * each filter: whether the row is the first with its key to pass that, or the last to be taken
 * back.
 */
typedef struct DistinctStep
{
	Step step;
	List *keys;	   /* columns */
	List *filters; /* columns or constants, as expressions */
} DistinctStep;

typedef enum Ranking
{
	RANKING_ROW_NUMBER,
	RANKING_RANK,
	RANKING_DENSE_RANK
} Ranking;

/* Passes on the rows that are in some of the first places of their partitions. */
typedef struct RankStep
{
	Step step;
	List *partition; /* columns */
	List *order;	 /* SortKeys */
	Ranking ranking;
	int64 first_place;
	int64 last_place;
	bool numbered; /* it adds the place as a column */
} RankStep;

/* How a window function's result is continued from that of the row before those computed. */
typedef struct Carry
{
	bool by_difference; /* it counts places */
	Oid add_function;	/* else, if valid, it is a running aggregate of the fresh rows only */
	Oid collation;
} Carry;

/* The frame of a window function goes back by this much of the value that it is ordered by. */
typedef struct RangeReach
{
	Oid in_range;
	Oid collation;
	Const *offset;
} RangeReach;

#define ALL_ROWS PG_INT64_MAX

/* Adds the results of window functions that share their partitions and order. */
typedef struct OverStep
{
	Step step;
	List *partition; /* columns */
	List *order;	 /* SortKeys */

	/* From rows with their ordinal and whether they are fresh, to the ordinal and the results. */
	Query *query;
	List *query_input; /* PlanColumns */
	List *carries;	   /* one for each result */
	List *vetted;	   /* AggregateCalls: those of the query that a row may fail */

	/* What a row's results depend on, besides its peers. */
	int64 rows_before;
	int64 rows_after;
	List *ranges;

	bool waits;			   /* a row is passed on only when its results are final */
	bool closes_partition; /* all of a partition's rows expire together */
} OverStep;

/* Has a row for each call of a user's function: the keys, and then the function's results. */
typedef struct UserStateStep
{
	Step step;
	List *keys; /* columns */
	int row;	/* the column whose values the function gets */
	int time;	/* the column by which those are ordered, or -1 */

	Oid function;
	Expr *call;	   /* on a row of the keys, the array of new rows and the state */
	Expr *initial; /* the state of a key that has none */
	int state_result;
	int timeout_result; /* or -1 */
	bool by_clock;		/* the timeout is an interval from now, and not an event time */
	bool in_order; /* rows come when the watermark reaches them, and take turns with timeouts */
} UserStateStep;

/* The name under which the query of an aggregate or of window functions finds its rows. */
#define PLAN_INPUT_NAME "input"

typedef struct ViewPlan
{
	Step *root;
	List *streams; /* Streams, each once */
	const ContinuousOptions *options;
	ViewMode mode;
	bool closes_windows;   /* some step goes by the watermark */
	bool by_clock;		   /* its operators go by processing time, so its watermark is the clock */
	const char *unbounded; /* that of the first step to have one */
	int nfull_joins;
	char *state_stamp; /* who writes its STATE_SERIALIZED states, or NULL */
} ViewPlan;

/*
 * Plans the stored query of a view, in the current memory context, or refuses it with the reason
 * and a way round.  Call it as the view's owner and under the view's settings.  The options must
 * last as long as the plan.
 */
extern ViewPlan *plan_view(Query *query, const ContinuousOptions *options);

/* A table that a step, or one below it, searches for each row with no index; or InvalidOid. */
extern Oid plan_unindexed_table(const Step *step);

extern TupleDesc plan_tuple_desc(List *columns);

/* When the window of which this is the start, end or last instant ends. */
extern TimestampTz plan_window_end(const PlanColumn *column, TimestampTz value);

static inline Step *
step_input(const Step *step)
{
	return linitial(step->inputs);
}

static inline bool
side_shows_unmatched(const JoinSideStep *side)
{
	return side->role == SIDE_SHOWS_UNMATCHED || side->role == SIDE_SHOWS_WHETHER;
}

#endif
