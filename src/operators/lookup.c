/*
 * lookup.c
 *	  Running a query over ordinary tables for each row.
 *
 * A run sees one snapshot, so rows that agree in what the query takes from them get one answer.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "operators/groups.h"

/* A longer answer is passed on as it is read. */
#define MAX_KEPT_BYTES (64 * 1024)

typedef struct Answer
{
	GroupHead group;
	bool is_kept;
	List *rows; /* MinimalTuples */
} Answer;

typedef struct LookupStage
{
	Stage stage;
	Hazard hazard;
	int ninputs;
	Groups answers;
	TupleTableSlot *kept; /* NULL until a row has been found */
	TupleTableSlot *output;
	bool checked;
} LookupStage;

static void
emit_pair(LookupStage *self, TupleTableSlot *found, int weight)
{
	slot_getallattrs(found);
	row_copy(self->output, self->ninputs, found, 0, self->output->tts_nvalid - self->ninputs);
	stage_emit(&self->stage, self->output, weight);
}

static int
emit_kept(LookupStage *self, const Answer *answer, int weight)
{
	ListCell *cell;

	foreach (cell, answer->rows)
		emit_pair(self, ExecStoreMinimalTuple(lfirst(cell), self->kept, false), weight);
	return list_length(answer->rows);
}

static Size
keep_row(LookupStage *self, Answer *answer, TupleTableSlot *found)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(self));
	MinimalTuple copy;

	if (self->kept == NULL)
		self->kept = MakeSingleTupleTableSlot(found->tts_tupleDescriptor, &TTSOpsMinimalTuple);
	MemoryContextSwitchTo(self->answers.memory);
	copy = ExecCopySlotMinimalTuple(found);
	answer->rows = lappend(answer->rows, copy);
	MemoryContextSwitchTo(caller);
	return copy->t_len;
}

/* Returns the number of rows, or -1 if the query fails. */
static int64
emit_fresh(LookupStage *self, Answer *answer, TupleTableSlot *row, int weight)
{
	Subquery *subquery = self->stage.subquery;
	TupleTableSlot *found;
	int64 count = 0;
	Size bytes = 0;

	subquery_begin(subquery, self->stage.run);
	subquery_bind(subquery, row);
	if (!hazard_try(&self->hazard, subquery_run, subquery, row))
		return -1;
	answer->rows = NIL;
	for (; (found = subquery_next(subquery)) != NULL; count++)
	{
		if (bytes <= MAX_KEPT_BYTES)
			bytes += keep_row(self, answer, found);
		emit_pair(self, found, weight);
	}
	answer->is_kept = bytes <= MAX_KEPT_BYTES;
	return count;
}

static void
lookup_put(Stage *stage, TupleTableSlot *row, int weight)
{
	LookupStage *self = (LookupStage *) stage;
	int ninputs = self->ninputs;
	bool is_new;
	Answer *answer;
	int64 count;

	groups_limit_cache(&self->answers);
	answer = groups_for_row(&self->answers, row, &is_new);
	row_copy(self->output, 0, row, 0, ninputs);
	count =
		answer->is_kept ? emit_kept(self, answer, weight) : emit_fresh(self, answer, row, weight);
	if (count == 0 && ((const LookupStep *) stage->step)->outer)
	{
		memset(self->output->tts_isnull + ninputs, true, self->output->tts_nvalid - ninputs);
		stage_pass(stage, self->output, weight);
	}
}

/* What is wrong with the query, such as a missing right, must not wait for a row to show. */
static void
lookup_flush(Stage *stage)
{
	LookupStage *self = (LookupStage *) stage;

	if (!self->checked)
		subquery_begin(stage->subquery, stage->run);
	self->checked = true;
}

static void
lookup_forget(Stage *stage)
{
	groups_clear(&((LookupStage *) stage)->answers);
}

Stage *
lookup_stage(const LookupStep *step)
{
	LookupStage *self = palloc0(sizeof(LookupStage));
	List *columns = step_input(&step->step)->columns;

	self->stage = (Stage){lookup_put, lookup_flush, lookup_forget};
	self->stage.subquery = subquery_make(step->query, columns);
	self->hazard = (Hazard){&self->stage, "a row has no result"};
	self->ninputs = list_length(columns);
	self->output = stage_make_slot(step->step.columns);
	groups_init(&self->answers, columns, step->used, sizeof(Answer));

	/* The query may show the difference between values that are equal, as 1.0 and 1.00 are. */
	for (int i = 0; i < self->answers.nkeys; i++)
		if (self->answers.key_types[i].method == KEY_OPERATORS)
			self->answers.key_types[i].method = KEY_IMAGE;
	return &self->stage;
}
