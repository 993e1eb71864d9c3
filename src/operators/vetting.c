/*
 * vetting.c
 *	  Finding the rows that an aggregate cannot take, before they are kept.
 */
#include "postgres.h"

#include "operators/accumulator.h"
#include "operators/vetting.h"

struct Vetting
{
	Hazard hazard;
	AggState *host;
	List *accumulators;
	TupleTableSlot *row;
};

Vetting *
vetting_make(Stage *stage, List *calls)
{
	Vetting *self;
	ListCell *cell;

	if (calls == NIL)
		return NULL;
	self = palloc(sizeof(Vetting));
	*self = (Vetting){{stage, "a row is not aggregated"}, accumulator_host()};
	self->host->curaggcontext = CreateStandaloneExprContext();
	foreach (cell, calls)
		self->accumulators =
			lappend(self->accumulators, accumulator_make(lfirst(cell), self->host));
	return self;
}

static void
add_alone(void *argument)
{
	Vetting *self = argument;
	ListCell *cell;

	ReScanExprContext(self->host->curaggcontext);
	foreach (cell, self->accumulators)
	{
		Accumulator *accumulator = lfirst(cell);
		LiveState state;

		accumulator_start(accumulator, &state, NULL);
		accumulators_add(&accumulator, 1, &state, self->hazard.stage->run->expressions, self->row);
	}
}

bool
vetting_admits(Vetting *self, TupleTableSlot *row, int weight)
{
	if (self == NULL)
		return true;
	self->row = row;
	return hazard_try(&self->hazard, add_alone, self, weight > 0 ? row : NULL);
}
