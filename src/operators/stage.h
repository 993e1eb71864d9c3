/*
 * stage.h
 *	  What every operator is, and what it may know of the batch that it runs in.
 *
 * Rows are pushed from stage to stage with a weight: +1 adds a row, and -1 takes back the very row
 * that was added before.  They travel in virtual slots that are only valid during the call.
 *
 * Work is done in runs.  A run pushes rows in and then flushes each stage, upstream first, all in
 * one subtransaction.  A stage keeps no row in memory from one run to the next, so rolling back
 * the subtransaction undoes a run entirely.
 */
#ifndef STREAMING_STAGE_H
#define STREAMING_STAGE_H

#include "executor/executor.h"

#include "envelopes/postscript.h"
#include "operators/subquery.h"
#include "planner/plan.h"
#include "state/store.h"

/* Who is to blame if the data raises an error now. */
typedef enum Blame
{
	BLAME_ROW,	   /* the input row being pushed */
	BLAME_ROWS,	   /* some input row of this run */
	BLAME_DERIVED, /* a row that stems from state; run again, with care for the suspect */
	BLAME_NOBODY   /* the error must not cost any input */
} Blame;

/* A row that was lost between two stages, with no one input row to answer for it. */
typedef struct Casualty
{
	bool late;
	char *error;
	bytea *payload;
	bool pardoned; /* its row has been taken back since */
} Casualty;

typedef struct Stage Stage;

/* A place where users' code runs and may fail. */
typedef struct Hazard
{
	Stage *stage;
	const char *loss; /* what a failure there means, for the dead letter */
} Hazard;

typedef struct Run
{
	MemoryContext memory;	  /* reset after each run */
	ExprContext *expressions; /* its memory is reset for each input row */

	TimestampTz watermark; /* windows that end by this one closed before this batch */
	TimestampTz closing;   /* those that end by this one close in this run */
	TimestampTz now;	   /* the clock, which stands still for the batch */
	List *careful;		   /* the Hazards that take a subtransaction for each derived row */
	Postscript postscript; /* of the input row being pushed, if its stream has them */
	bool rehearsal;		   /* only evaluate expressions, to find the rows that fail */
	bool hands_over; /* aggregates write nothing, but pass on what they would; see aggregate.h */

	/* Set by the stages. */
	Blame blame;
	Hazard *suspect;		/* for BLAME_DERIVED */
	bool full;				/* flush before pushing more */
	char *late;				/* why the row just pushed is late, or NULL */
	TimestampTz next_close; /* the earliest watermark that will free state; else DT_NOEND */
	TimestampTz next_alarm; /* when, by the clock, to run even without input; else DT_NOEND */
	int64 rows_out;
	int64 state_rows; /* the change in their number */
	List *casualties;
} Run;

struct Stage
{
	void (*put)(Stage *stage, TupleTableSlot *row, int weight);
	void (*flush)(Stage *stage);  /* optional */
	void (*forget)(Stage *stage); /* optional: the run is over and its memory about to go */
	const Step *step;
	Stage *next;
	Run *run;
	MemoryContext downstream; /* for stage_emit() */

	/* For a stage that has a table. */
	StoreLayout *layout;
	Oid relid;
	Store *store;
	KeyFilters *filters; /* or NULL */
	Stage *annex;		 /* takes no part in the flow, but keeps a second table for this one */

	Subquery *subquery; /* for one that uses the executor */
};

/* Those that take the next stage work with it, or with one after it. */
extern Stage *filter_stage(const ExpressionStep *step);
extern Stage *project_stage(const ExpressionStep *step);
extern Stage *window_stage(const WindowStep *step);
extern Stage *expand_stage(const ExpandStep *step);
extern Stage *lookup_stage(const LookupStep *step);
extern Stage *number_stage(const Step *step);
extern Stage *recall_stage(const Step *step, Stage *next);
extern Stage *upsert_stage(const UpsertStep *step);
extern Stage *remember_stage(const Step *step);
extern Stage *join_stage(const JoinStep *step);
extern Stage *join_side_stage(const JoinSideStep *step, Stage *next);
extern Stage *aggregate_stage(const AggregateStep *step);
extern Stage *session_stage(const AggregateStep *step);
extern Stage *distinct_stage(const DistinctStep *step);
extern Stage *rank_stage(const RankStep *step);
extern Stage *over_stage(const OverStep *step);
extern Stage *hold_stage(const Step *step);
extern Stage *user_state_stage(const UserStateStep *step);
extern Stage *result_stage(const Step *root, TupleDesc desc);

/* The stage's table, which is opened on first use in each run. */
extern Store *stage_store(Stage *stage);

/* Add and remove a row of that table, and count it.  The row to remove is the last one read. */
extern void stage_insert(Stage *stage, const TupleTableSlot *row);
extern void stage_delete(Stage *stage);

/* In place of stage_insert(), for the function that groups_write() calls. */
extern void stage_append(Stage *stage, const TupleTableSlot *row);

/* Appends to the PlanColumns of a state table. */
extern List *stage_add_column(List *columns, const char *name, Oid type, Oid collation);

/* Appends a column named prefix_n for each of the first count models. */
extern List *stage_add_columns(List *columns, const char *prefix, List *models, int count);

/* A layout that finds the rows of a step by their identity, or else by all their columns. */
extern StoreLayout *stage_layout_for_rows(const Step *step, TupleDesc desc);

/* The row may be NULL. */
extern void stage_report_casualty(Stage *stage, bool late, const char *error, TupleTableSlot *row);

/* A row as JSON, for a dead letter. */
extern bytea *stage_describe_row(TupleTableSlot *row);

extern TupleTableSlot *stage_make_slot(List *columns);

static inline void
stage_pass(Stage *stage, TupleTableSlot *row, int weight)
{
	stage->next->put(stage->next, row, weight);
}

/* For a stage that may pass on many rows at once: frees what each has cost downstream. */
extern void stage_emit(Stage *stage, TupleTableSlot *row, int weight);

/* What a stage gathers in a run may take this much memory.  Then it should have the run flushed. */
#define STAGE_MEMORY_LIMIT (32 * 1024 * 1024)

extern bool hazard_try_derived(Hazard *hazard, void (*work)(void *), void *argument,
							   TupleTableSlot *row);

/*
 * Does work that may fail for its data.  It must change no table and pass on no row.  If an input
 * row is to blame, the error goes to whoever pushed that.  Otherwise this returns false, having
 * reported the row, if there is one, as a casualty.
 */
static inline bool
hazard_try(Hazard *hazard, void (*work)(void *), void *argument, TupleTableSlot *row)
{
	if (unlikely(hazard->stage->run->blame != BLAME_ROW))
		return hazard_try_derived(hazard, work, argument, row);
	work(argument);
	return true;
}

static inline bool
hazard_is_careful(const Hazard *hazard)
{
	List *careful = hazard->stage->run->careful;

	return unlikely(careful != NIL) && list_member_ptr(careful, hazard);
}

static inline NullableDatum
row_get(const TupleTableSlot *row, int column)
{
	return (NullableDatum){row->tts_values[column], row->tts_isnull[column]};
}

static inline void
row_set(TupleTableSlot *row, int column, NullableDatum value)
{
	row->tts_values[column] = value.value;
	row->tts_isnull[column] = value.isnull;
}

/* For a column that is not null. */
static inline void
row_put(TupleTableSlot *row, int column, Datum value)
{
	row_set(row, column, (NullableDatum){value, false});
}

static inline void
row_copy(TupleTableSlot *to, int first_to, const TupleTableSlot *from, int first_from, int count)
{
	for (int i = 0; i < count; i++)
		row_set(to, first_to + i, row_get(from, first_from + i));
}

/* Reads the listed columns into an array. */
static inline void
row_pick(const TupleTableSlot *row, List *columns, NullableDatum *values)
{
	for (int i = 0; i < list_length(columns); i++)
		values[i] = row_get(row, list_nth_int(columns, i));
}

/* An expression, with a short cut for the usual case of a plain column. */
typedef struct Operand
{
	int column;
	ExprState *state;
} Operand;

extern Operand operand_make(Expr *expression);
extern Operand *operands_make(List *expressions);

static inline Datum
operand_value(const Operand *operand, ExprContext *context, TupleTableSlot *row, bool *null)
{
	if (operand->column >= 0)
	{
		*null = row->tts_isnull[operand->column];
		return row->tts_values[operand->column];
	}
	context->ecxt_scantuple = row;
	return ExecEvalExpr(operand->state, context, null);
}

static inline bool
operand_holds(const Operand *operand, ExprContext *context, TupleTableSlot *row)
{
	bool null;
	Datum value = operand_value(operand, context, row, &null);

	return !null && DatumGetBool(value);
}

#endif
