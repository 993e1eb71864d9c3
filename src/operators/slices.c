/*
 * slices.c
 *	  Hopping windows that are put together from slices as they close.
 *
 * A row comes with only the last of its windows, which begins where its slice does.  So a stored
 * group is a slice, and expires when it is last needed.  Here a window is known by when it closes.
 * It is made of the slices that expire from then on, for as long as it is long; and its bounds are
 * theirs, moved back by the difference.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "operators/lifetime.h"
#include "operators/slices.h"

typedef struct MergedGroup
{
	GroupHead group;
	bool failed;
	NullableDatum states[FLEXIBLE_ARRAY_MEMBER];
} MergedGroup;

struct Slices
{
	Summary *summary;
	const AggregateStep *step;
	Hazard merging;
	Groups groups; /* of the window that is closing */
	TupleTableSlot *shifted;

	/* What is being merged. */
	MergedGroup *into;
	const TupleTableSlot *slice;
};

/* Those groups of a window whose hashes are in a range. */
typedef struct Part
{
	TimestampTz window;
	uint64 first_hash;
	uint64 nhashes;
} Part;

Slices *
slices_make(Summary *summary)
{
	Slices *self = palloc0(sizeof(Slices));
	List *columns = step_input(&summary->step->step)->columns;

	self->summary = summary;
	self->step = summary->step;
	self->merging = (Hazard){&summary->stage, "a group has no result"};
	self->shifted = stage_make_slot(columns);
	groups_init(&self->groups, columns, self->step->keys,
				offsetof(MergedGroup, states) + sizeof(NullableDatum) * summary->ncalls);
	return self;
}

static Datum
moved_back(Datum time, int64 distance)
{
	return TimestampTzGetDatum(DatumGetTimestampTz(time) - distance);
}

/*
 * How long before its last window does the first of a slice close, of those still open at a time?
 */
static int64
reach_after(const Slices *self, TimestampTz expiry, TimestampTz time)
{
	int64 slide = self->step->slide;

	if (time < expiry - (self->step->size - slide))
		return self->step->size - slide;
	return (expiry - time - 1) / slide * slide;
}

void
slices_note_lateness(Slices *self, TupleTableSlot *row)
{
	Stage *stage = &self->summary->stage;
	TimestampTz expiry = deadline_of(&stage->step->lifetime.late, row);
	int64 distance;
	ListCell *cell;

	if (expiry <= stage->run->watermark || expiry == DT_NOEND || stage->run->rehearsal)
		return;
	distance = reach_after(self, expiry, stage->run->watermark) + self->step->slide;
	if (likely(distance == self->step->size))
		return;
	row_copy(self->shifted, 0, row, 0, row->tts_nvalid);
	foreach (cell, self->step->bound_keys)
	{
		int column = list_nth_int(self->step->keys, lfirst_int(cell));

		row_put(self->shifted, column, moved_back(row->tts_values[column], distance));
	}
	lifetime_refuses(stage, self->shifted, 1);
}

static TimestampTz
expiry_of(const Slices *self, const TupleTableSlot *slice)
{
	return DatumGetTimestampTz(slice->tts_values[self->summary->closes_at_column]);
}

/* The first window after this time that has any rows, or DT_NOEND. */
static TimestampTz
next_window(Slices *self, TimestampTz after)
{
	TupleTableSlot *slice =
		store_next(store_scan_expiring(stage_store(&self->summary->stage), after));

	if (slice == NULL || expiry_of(self, slice) == DT_NOEND)
		return DT_NOEND;
	return expiry_of(self, slice) - reach_after(self, expiry_of(self, slice), after);
}

static void
merge_states(void *argument)
{
	Slices *self = argument;
	Summary *summary = self->summary;

	for (int i = 0; i < summary->ncalls; i++)
	{
		Form_pg_attribute column = TupleDescAttr(summary->stage.layout->desc, summary->nkeys + i);
		NullableDatum *state = &self->into->states[i];
		NullableDatum merged = accumulator_merge(summary->accumulators[i], *state,
												 row_get(self->slice, summary->nkeys + i));

		if (!column->attbyval && !merged.isnull && merged.value != state->value)
		{
			MemoryContext caller = MemoryContextSwitchTo(self->groups.memory);

			merged.value = datumCopy(merged.value, false, column->attlen);
			if (!state->isnull)
				pfree(DatumGetPointer(state->value));
			MemoryContextSwitchTo(caller);
		}
		*state = merged;
	}
}

static void
merge_slice(Slices *self, Part part, const TupleTableSlot *slice)
{
	Summary *summary = self->summary;
	NullableDatum *keys = self->groups.probe;
	bool is_new;
	ListCell *cell;

	for (int i = 0; i < summary->nkeys; i++)
		keys[i] = row_get(slice, i);
	foreach (cell, self->step->bound_keys)
		keys[lfirst_int(cell)].value =
			moved_back(keys[lfirst_int(cell)].value, expiry_of(self, slice) - part.window);
	if (part.nhashes <= PG_UINT32_MAX &&
		groups_hash(&self->groups, keys) - part.first_hash >= part.nhashes)
		return;

	self->into = groups_find_or_add(&self->groups, keys, &is_new);
	self->slice = slice;
	for (int i = 0; is_new && i < summary->ncalls; i++)
		self->into->states[i].isnull = true;
	for (int i = 0; i < summary->nkeys; i++)
		row_set(summary->group_key, i, keys[i]);
	if (!self->into->failed)
		self->into->failed = !hazard_try(&self->merging, merge_states, self, summary->group_key);
}

/* Returns false if the groups take too much memory, and could be split further. */
static bool
merge_part(Slices *self, Part part)
{
	ExprContext *passing = self->groups.passing;
	StoreScan *scan = store_scan_expiring(stage_store(&self->summary->stage), part.window - 1);
	TupleTableSlot *slice;

	groups_clear(&self->groups);
	for (uint32 count = 1; (slice = store_next(scan)) != NULL; count++)
	{
		MemoryContext caller;

		if (expiry_of(self, slice) - self->step->size >= part.window)
			break;
		caller = MemoryContextSwitchTo(passing->ecxt_per_tuple_memory);
		merge_slice(self, part, slice);
		MemoryContextSwitchTo(caller);
		if (count % 64 != 0)
			continue;
		ReScanExprContext(passing);
		if (self->groups.first && self->groups.first->next && part.nhashes > 1 &&
			MemoryContextMemAllocated(self->groups.memory, true) > STAGE_MEMORY_LIMIT)
			return false;
	}
	return true;
}

static void
emit_group(Stage *stage, GroupHead *head)
{
	Summary *summary = (Summary *) stage;
	MergedGroup *group = (MergedGroup *) head;
	TupleTableSlot *state = store_scratch(stage->store);

	for (int i = 0; i < summary->nkeys; i++)
		row_set(state, i, head->keys[i]);
	for (int i = 0; i < summary->ncalls; i++)
		row_set(state, summary->nkeys + i, group->states[i]);
	if (!group->failed)
		summary_emit(summary, state);
}

static void
emit_part(Slices *self, Part part)
{
	uint64 half = part.nhashes / 2;

	if (merge_part(self, part))
	{
		groups_write(&self->groups, &self->summary->stage, emit_group);
		return;
	}
	emit_part(self, (Part){part.window, part.first_hash, half});
	emit_part(self, (Part){part.window, part.first_hash + half, half});
}

void
slices_close_windows(Slices *self)
{
	Stage *stage = &self->summary->stage;
	TimestampTz window = next_window(self, stage->run->watermark);

	self->summary->host->curaggcontext = self->groups.passing;
	for (; window <= stage->run->closing && window != DT_NOEND; window = next_window(self, window))
		emit_part(self, (Part){window, 0, UINT64CONST(1) << 32});
	stage->run->next_close = Min(stage->run->next_close, window);
	lifetime_expire(stage, NULL);
}
