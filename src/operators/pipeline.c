/*
 * pipeline.c
 *	  The stages of one view, wired together.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "operators/pipeline.h"

static Stage *
make_stage(const Step *step, Stage *next)
{
	switch (step->kind)
	{
		case STEP_WINDOW:
			return window_stage((const WindowStep *) step);
		case STEP_FILTER:
			return filter_stage((const ExpressionStep *) step);
		case STEP_PROJECT:
			return project_stage((const ExpressionStep *) step);
		case STEP_EXPAND:
			return expand_stage((const ExpandStep *) step);
		case STEP_LOOKUP:
			return lookup_stage((const LookupStep *) step);
		case STEP_NUMBER:
			return number_stage(step);
		case STEP_RECALL:
			return recall_stage(step, next);
		case STEP_UPSERT:
			return upsert_stage((const UpsertStep *) step);
		case STEP_REMEMBER:
			return remember_stage(step);
		case STEP_JOIN:
			return join_stage((const JoinStep *) step);
		case STEP_JOIN_SIDE:
			return join_side_stage((const JoinSideStep *) step, next);
		case STEP_AGGREGATE:
			return ((const AggregateStep *) step)->by_session ?
					   session_stage((const AggregateStep *) step) :
					   aggregate_stage((const AggregateStep *) step);
		case STEP_DISTINCT:
			return distinct_stage((const DistinctStep *) step);
		case STEP_RANK:
			return rank_stage((const RankStep *) step);
		case STEP_OVER:
			return over_stage((const OverStep *) step);
		case STEP_HOLD:
			return hold_stage(step);
		case STEP_USER_STATE:
			return user_state_stage((const UserStateStep *) step);
		case STEP_SCAN:
		case STEP_UNION:
			break;
	}
	return NULL;
}

static void
add_stage(Pipeline *pipeline, Stage *stage)
{
	stage->run = &pipeline->run;
	stage->downstream =
		AllocSetContextCreate(CurrentMemoryContext, "streaming stage", ALLOCSET_SMALL_SIZES);
	pipeline->stages = lappend(pipeline->stages, stage);
	if (stage->layout && stage->layout->expiry_column >= 0)
	{
		pipeline->expires = true;
		pipeline->holds_rows |= stage->step->kind != STEP_AGGREGATE;
	}
	if (stage->annex)
		add_stage(pipeline, stage->annex);
}

/* Builds the stages for a step and all below it, and has them pass their rows to next. */
static void
wire(Pipeline *pipeline, const Step *step, Stage *next)
{
	Stage *stage = make_stage(step, next);
	ListCell *cell;

	check_stack_depth();
	if (step->kind == STEP_SCAN)
	{
		Inlet *inlet = &pipeline->inlets[((const ScanStep *) step)->stream];

		inlet->row = stage_make_slot(step->columns);
		inlet->updating = step->updating;
		inlet->stages = lappend(inlet->stages, next);
	}
	if (stage)
	{
		stage->step = step;
		stage->next = next;
	}
	foreach (cell, step->inputs)
		wire(pipeline, lfirst(cell), stage ? stage : next);
	if (stage)
		add_stage(pipeline, stage);
}

Pipeline *
pipeline_build(const ViewPlan *plan, TupleDesc result_desc)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));
	Stage *result = result_stage(plan->root, result_desc);

	pipeline->run.memory =
		AllocSetContextCreate(CurrentMemoryContext, "streaming run", ALLOCSET_DEFAULT_SIZES);
	pipeline->run.expressions = CreateStandaloneExprContext();
	pipeline->inlets = palloc0(sizeof(Inlet) * list_length(plan->streams));
	wire(pipeline, plan->root, result);
	add_stage(pipeline, result);
	return pipeline;
}

List *
pipeline_layouts(const Pipeline *pipeline)
{
	List *layouts = NIL;
	ListCell *cell;

	foreach (cell, pipeline->stages)
		if (((Stage *) lfirst(cell))->layout)
			layouts = lappend(layouts, ((Stage *) lfirst(cell))->layout);
	return layouts;
}

void
pipeline_attach(Pipeline *pipeline, List *relids)
{
	int next = 0;
	ListCell *cell;

	if (list_length(relids) != list_length(pipeline_layouts(pipeline)))
		elog(ERROR, "the view's tables do not fit its plan");
	foreach (cell, pipeline->stages)
	{
		Stage *stage = lfirst(cell);

		if (stage->layout)
			stage->relid = list_nth_oid(relids, next++);
	}
}

List *
pipeline_lend_filters(Pipeline *pipeline, List *filters)
{
	int next = 0;
	ListCell *cell;

	foreach (cell, pipeline->stages)
	{
		Stage *stage = lfirst(cell);

		if (stage->layout == NULL)
			continue;
		if (next == list_length(filters))
			filters = lappend(filters, store_make_filters(stage->layout));
		stage->filters = list_nth(filters, next++);
	}
	return filters;
}

void
pipeline_push(Pipeline *pipeline, const Inlet *inlet, int weight)
{
	ListCell *cell;

	/* A row that may be taken back cannot be set aside, or its retraction would find nothing. */
	if (inlet->updating)
		pipeline->run.blame = BLAME_NOBODY;
	foreach (cell, inlet->stages)
		((Stage *) lfirst(cell))->put(lfirst(cell), inlet->row, weight);
	ResetExprContext(pipeline->run.expressions);
}

static void
drop_pardoned(Run *run)
{
	List *remaining = NIL;
	ListCell *cell;

	foreach (cell, run->casualties)
		if (!((Casualty *) lfirst(cell))->pardoned)
			remaining = lappend(remaining, lfirst(cell));
	run->casualties = remaining;
}

void
pipeline_flush(Pipeline *pipeline)
{
	MemoryContext caller = MemoryContextSwitchTo(pipeline->run.memory);
	ListCell *cell;

	pipeline->run.blame = BLAME_NOBODY;
	foreach (cell, pipeline->stages)
		if (((Stage *) lfirst(cell))->flush && !pipeline->run.rehearsal)
			((Stage *) lfirst(cell))->flush(lfirst(cell));
	foreach (cell, pipeline->stages)
	{
		Stage *stage = lfirst(cell);

		if (stage->store)
			store_close(stage->store);
		if (stage->subquery)
			subquery_close(stage->subquery);
	}
	drop_pardoned(&pipeline->run);
	MemoryContextSwitchTo(caller);
}

void
pipeline_reset(Pipeline *pipeline)
{
	Run *run = &pipeline->run;
	ListCell *cell;

	foreach (cell, pipeline->stages)
	{
		Stage *stage = lfirst(cell);

		stage->store = NULL;
		MemoryContextReset(stage->downstream);
		if (stage->subquery)
			subquery_forget(stage->subquery);
		if (stage->forget)
			stage->forget(stage);
	}
	MemoryContextReset(run->memory);
	ResetExprContext(run->expressions);
	run->blame = BLAME_NOBODY;
	run->full = false;
	run->late = NULL;
	run->next_close = DT_NOEND;
	run->next_alarm = DT_NOEND;
	run->rows_out = 0;
	run->state_rows = 0;
	run->casualties = NIL;
}
