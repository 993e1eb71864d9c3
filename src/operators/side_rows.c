/*
 * side_rows.c
 *	  The rows that one side of a join keeps: those of this run in memory, the rest in its table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "operators/kept_rows.h"
#include "operators/side_rows.h"

/* A row that would have to be put before more than this many goes to the table instead. */
#define MAX_DISPLACED 2048

/* A run keeps copies of the stored rows of a key that has at most this many. */
#define MAX_COPIES 8

typedef struct HeldRow
{
	TimestampTz expiry;
	int64 matches;
	char tuple[FLEXIBLE_ARRAY_MEMBER]; /* a MinimalTuple */
} HeldRow;

typedef struct SideKey
{
	GroupHead group;
	List *fresh;   /* HeldRows that are not stored, by expiry */
	List *copies;  /* likewise, of those that are */
	bool examined; /* copying them has been tried */
	bool copied;   /* and the table has no others */
} SideKey;

void
side_rows_init(SideRows *self, const JoinSideStep *step)
{
	Stage *stage = &self->stage;
	const Step *input = step_input(&step->step);

	self->nkept = list_length(input->columns);
	stage->layout =
		kept_rows_layout(input, self->nkept, stage_add_column(NIL, "matches", INT8OID, InvalidOid),
						 &step->step.lifetime.expiry);
	self->by_key = layout_add_index(
		stage->layout,
		(StoreIndex){step->keys, list_make1(sort_key_on(self->nkept + KEPT_EXPIRY)), true});
	self->unpacked = MakeSingleTupleTableSlot(stage->layout->desc, &TTSOpsMinimalTuple);
	groups_init(&self->keys, input->columns, step->keys, sizeof(SideKey));
}

/* How many of the rows expire before the time, or also at it? */
static int
count_earlier(const List *rows, TimestampTz time, bool or_at)
{
	int low = 0;
	int high = list_length(rows);

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		TimestampTz expiry = ((HeldRow *) list_nth(rows, middle))->expiry;

		if (expiry < time || (or_at && expiry == time))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static List *
hold(SideRows *self, List *rows, int position, TupleTableSlot *kept)
{
	MinimalTuple tuple = ExecCopySlotMinimalTuple(kept);
	HeldRow *row = groups_allocate(&self->keys, offsetof(HeldRow, tuple) + tuple->t_len);
	MemoryContext caller = MemoryContextSwitchTo(self->keys.memory);

	row->expiry = DatumGetTimestampTz(kept->tts_values[self->nkept + KEPT_EXPIRY]);
	row->matches = DatumGetInt64(kept->tts_values[self->nkept + KEPT_OWN]);
	memcpy(row->tuple, tuple, tuple->t_len);
	pfree(tuple);
	rows = list_insert_nth(rows, position, row);
	MemoryContextSwitchTo(caller);
	return rows;
}

void
side_rows_add(SideRows *self, const TupleTableSlot *row, int64 matches)
{
	TupleTableSlot *kept = kept_rows_compose(&self->stage, row, self->nkept);
	TimestampTz expiry = DatumGetTimestampTz(kept->tts_values[self->nkept + KEPT_EXPIRY]);
	bool is_new;
	SideKey *key = groups_for_row(&self->keys, row, &is_new);
	int position = count_earlier(key->fresh, expiry, true);

	row_put(kept, self->nkept + KEPT_OWN, Int64GetDatum(matches));
	if (self->stage.layout->keyed || list_length(key->fresh) - position > MAX_DISPLACED)
	{
		key->copied = false;
		stage_insert(&self->stage, kept);
	}
	else
		key->fresh = hold(self, key->fresh, position, kept);
}

/* What expired before the watermark is gone, but its index entries may not be. */
static StoreScan *
scan_table(SideRows *self, const NullableDatum *keys, TimeSpan span, ScanDirection direction)
{
	span.first = Max(span.first, self->stage.run->watermark);
	return store_scan(stage_store(&self->stage), self->by_key, keys, span, direction);
}

/* Rows that may change are not copied, but it is still worth knowing that there are none. */
static void
copy_stored(SideRows *self, SideKey *key)
{
	const JoinSideStep *step = (const JoinSideStep *) self->stage.step;
	int most = step->role == SIDE_PLAIN && !self->stage.layout->keyed ? MAX_COPIES : 0;
	StoreScan *scan = scan_table(self, key->group.keys, ALL_TIME,
								 most > 0 ? ForwardScanDirection : BackwardScanDirection);
	TupleTableSlot *stored;

	while ((stored = store_next(scan)) != NULL && list_length(key->copies) < most)
		key->copies = hold(self, key->copies, list_length(key->copies), stored);
	key->examined = true;
	key->copied = stored == NULL;
}

static void
scan_held(SideRows *self, List *rows)
{
	self->held = rows;
	self->next_held = count_earlier(rows, self->span.first, false);
}

/* NULL if it has no rows in memory, and seems not to have been asked for lately. */
static SideKey *
find_key(SideRows *self, const NullableDatum *keys)
{
	uint32 hash = groups_hash(&self->keys, keys);
	uint32 *recent = &self->recent[hash % lengthof(self->recent)];
	SideKey *key = groups_find(&self->keys, keys, hash);
	bool is_new;

	if (key == NULL && *recent == hash)
		key = groups_find_or_add(&self->keys, keys, &is_new);
	*recent = hash;
	return key;
}

void
side_rows_scan(SideRows *self, const NullableDatum *keys, TimeSpan span, ScanDirection direction)
{
	SideKey *key = find_key(self, keys);
	bool copied;

	if (key && !key->examined)
		copy_stored(self, key);
	copied = key && key->copied;
	self->span = span;
	self->stored = copied ? NULL : scan_table(self, keys, span, direction);
	self->fresh = key ? key->fresh : NIL;
	scan_held(self, copied && key->copies ? key->copies : self->fresh);
}

static TupleTableSlot *
unpack(SideRows *self, HeldRow *row)
{
	slot_getallattrs(ExecStoreMinimalTuple((MinimalTuple) row->tuple, self->unpacked, false));
	row_put(self->unpacked, self->nkept + KEPT_OWN, Int64GetDatum(row->matches));
	self->current_held = row;
	return self->unpacked;
}

TupleTableSlot *
side_rows_next(SideRows *self)
{
	self->current_held = NULL;
	if (self->stored && (self->current = store_next(self->stored)) != NULL)
		return self->current;
	self->stored = NULL;
	CHECK_FOR_INTERRUPTS();
	for (;;)
	{
		HeldRow *row = self->next_held < list_length(self->held) ?
						   list_nth(self->held, self->next_held++) :
						   NULL;

		if (row && row->expiry <= self->span.last)
			return unpack(self, row);
		if (self->held == self->fresh)
			return NULL;
		scan_held(self, self->fresh);
	}
}

TupleTableSlot *
side_rows_fetch(SideRows *self, RowPlace place)
{
	if (place.held)
		return unpack(self, place.held);
	self->current_held = NULL;
	return self->current = store_fetch(self->stage.store, &place.tid);
}

RowPlace
side_rows_place(const SideRows *self)
{
	return self->current_held ? (RowPlace){self->current_held} :
								(RowPlace){NULL, self->current->tts_tid};
}

void
side_rows_set_matches(SideRows *self, int64 matches)
{
	if (self->current_held)
		self->current_held->matches = matches;
	else
		kept_rows_set(&self->stage, self->current, self->nkept + KEPT_OWN,
					  (NullableDatum){Int64GetDatum(matches), false});
}

static void
write_key(Stage *stage, GroupHead *group)
{
	SideRows *self = (SideRows *) stage;
	bool closes = self->expire && stage->layout->expiry_column >= 0;
	ListCell *cell;

	foreach (cell, ((SideKey *) group)->fresh)
	{
		HeldRow *fresh = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (closes && fresh->expiry <= stage->run->closing)
			self->expire(stage, unpack(self, fresh));
		else
			stage_append(stage, unpack(self, fresh));
	}
}

static void
write_keys(SideRows *self)
{
	groups_write_sorted(&self->keys, &self->stage, write_key);
}

void
side_rows_make_room(SideRows *self)
{
	if (groups_must_spill(&self->keys, self->stage.run))
		write_keys(self);
}

static void
expire_stored(Stage *stage, TupleTableSlot *stored)
{
	((SideRows *) stage)->expire(stage, stored);
	stage_delete(stage);
}

void
side_rows_flush(SideRows *self, void (*expire)(Stage *stage, TupleTableSlot *row))
{
	self->expire = expire;
	write_keys(self);
	lifetime_expire(&self->stage, expire_stored);
}

void
side_rows_forget(SideRows *self)
{
	groups_clear(&self->keys);
	self->expire = NULL;
}
