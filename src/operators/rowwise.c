/*
 * rowwise.c
 *	  The stages that treat each row by itself: filter, projection and window assignment.
 */
#include "postgres.h"

#include "utils/expandeddatum.h"
#include "utils/timestamp.h"

#include "operators/stage.h"

typedef struct RowwiseStage
{
	Stage stage;
	Operand *operands;
	TupleTableSlot *output;
	WindowGrid *grid;
} RowwiseStage;

static RowwiseStage *
make_stage(void (*put)(Stage *, TupleTableSlot *, int), const Step *step, List *expressions)
{
	RowwiseStage *self = palloc0(sizeof(RowwiseStage));

	self->stage.put = put;
	self->operands = operands_make(expressions);
	self->output = stage_make_slot(step->columns);
	return self;
}

static void
filter_put(Stage *stage, TupleTableSlot *row, int weight)
{
	if (operand_holds(((RowwiseStage *) stage)->operands, stage->run->expressions, row))
		stage_pass(stage, row, weight);
}

Stage *
filter_stage(const ExpressionStep *step)
{
	return &make_stage(filter_put, &step->step, step->expressions)->stage;
}

static void
project_put(Stage *stage, TupleTableSlot *row, int weight)
{
	RowwiseStage *self = (RowwiseStage *) stage;
	TupleTableSlot *output = self->output;

	for (int i = 0; i < output->tts_nvalid; i++)
	{
		Datum value =
			operand_value(&self->operands[i], stage->run->expressions, row, &output->tts_isnull[i]);

		/* Later stages may use it more than once. */
		output->tts_values[i] = MakeExpandedObjectReadOnly(
			value, output->tts_isnull[i], TupleDescAttr(output->tts_tupleDescriptor, i)->attlen);
	}
	stage_pass(stage, output, weight);
}

Stage *
project_stage(const ExpressionStep *step)
{
	return &make_stage(project_put, &step->step, step->expressions)->stage;
}

static void
window_put(Stage *stage, TupleTableSlot *row, int weight)
{
	RowwiseStage *self = (RowwiseStage *) stage;
	TupleTableSlot *output = self->output;
	int ninputs = row->tts_nvalid;
	Datum *bounds = output->tts_values + ninputs;
	const WindowBounds *windows;
	int nwindows;
	bool null;
	Datum time = operand_value(self->operands, stage->run->expressions, row, &null);

	if (null)
		return;
	nwindows = window_grid_find(self->grid, DatumGetTimestampTz(time), &windows);
	for (int i = 0; i < ninputs; i++)
	{
		output->tts_values[i] = row->tts_values[i];
		output->tts_isnull[i] = row->tts_isnull[i];
	}
	for (int i = 0; i < nwindows; i++)
	{
		bounds[0] = TimestampTzGetDatum(windows[i].start);
		bounds[1] = TimestampTzGetDatum(windows[i].end);
		bounds[2] = TimestampTzGetDatum(windows[i].end - 1);
		stage_pass(stage, output, weight);
	}
}

Stage *
window_stage(const WindowStep *step)
{
	RowwiseStage *self = make_stage(window_put, &step->step, list_make1(step->time));

	memset(self->output->tts_isnull, false, self->output->tts_nvalid);
	self->grid = step->grid;
	return &self->stage;
}
