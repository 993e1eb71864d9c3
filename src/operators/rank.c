/*
 * rank.c
 *	  The first rows of each partition: LIMIT, DISTINCT ON with an order, and top-N.
 *
 * A kept row has its place if it is shown, and a null otherwise.  One index has the rows in order,
 * with ties in the order that they came, so revising a partition costs what the limit is, however
 * many rows there are.  If input is never taken back, a row that drops out can never return, and
 * is not kept at all; most are then turned away in memory, by the best rows of the same run.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "operators/groups.h"
#include "operators/kept_rows.h"

/* With more places than this, sorting a run's rows in memory would cost more than it saves. */
#define MAX_CONTENDERS 1000

typedef struct Partition
{
	GroupHead group;
	List *contenders; /* copies of rows that are not stored yet, best first */
} Partition;

typedef struct RankStage
{
	Stage stage;
	const RankStep *step;
	int ninputs;
	int place_column;
	bool keeps_all;
	bool preselects;
	int in_order; /* indexes */
	int by_place;
	Ordering ordering;
	Groups partitions;
	TupleTableSlot *output;
} RankStage;

/* A row whose place changes.  A place of zero is none. */
typedef struct Move
{
	ItemPointerData tid;
	int64 place;
	bool discard;
	const NullableDatum *contender; /* for a row that is not stored yet, in place of the tid */
} Move;

static int64
place_of(const RankStage *self, const TupleTableSlot *stored)
{
	return stored->tts_isnull[self->place_column] ?
			   0 :
			   DatumGetInt64(stored->tts_values[self->place_column]);
}

static int64
place_for_rank(const RankStep *step, int64 rank)
{
	return rank < step->first_place || rank > step->last_place ? 0 : step->numbered ? rank : 1;
}

static NullableDatum
stored_place(const Move *move)
{
	return (NullableDatum){Int64GetDatum(move->place), move->place == 0};
}

static void
emit(RankStage *self, const TupleTableSlot *stored, int64 place, int weight)
{
	if (place == 0)
		return;
	row_copy(self->output, 0, stored, 0, self->ninputs);
	if (self->step->numbered)
		row_put(self->output, self->ninputs, Int64GetDatum(place));
	stage_emit(&self->stage, self->output, weight);
}

static List *
add_move(List *moves, Move move)
{
	return lappend(moves, memcpy(palloc(sizeof(Move)), &move, sizeof(Move)));
}

static int
compare_moves(const ListCell *a, const ListCell *b)
{
	return ItemPointerCompare(&((Move *) lfirst(a))->tid, &((Move *) lfirst(b))->tid);
}

static int
search_moves(const void *a, const void *b)
{
	return compare_moves(a, b);
}

/* Adds the rows that are shown but are not among those placed. */
static List *
add_displaced(RankStage *self, const Partition *partition, List *moves, List *placed)
{
	StoreScan *scan = store_scan(self->stage.store, self->by_place, partition->group.keys, ALL_TIME,
								 ForwardScanDirection);
	TupleTableSlot *stored;

	list_sort(placed, compare_moves);
	while ((stored = store_next(scan)) != NULL)
	{
		ListCell wanted = {&(Move){stored->tts_tid}};

		if (placed == NIL ||
			!bsearch(&wanted, placed->elements, placed->length, sizeof(ListCell), search_moves))
			moves = add_move(moves, (Move){stored->tts_tid});
	}
	return moves;
}

static List *
find_moves(RankStage *self, const Partition *partition)
{
	const RankStep *step = self->step;
	StoreScan *scan = store_scan(stage_store(&self->stage), self->in_order, partition->group.keys,
								 ALL_TIME, ForwardScanDirection);
	NullableDatum *peer = NULL;
	List *placed = NIL;
	List *moves = NIL;
	TupleTableSlot *stored;
	int64 rank = 0;

	for (int64 number = 1; (stored = store_next(scan)) != NULL; number++)
	{
		int64 place;

		if (step->ranking == RANKING_ROW_NUMBER)
			rank = number;
		else if (peer == NULL || ordering_compare_row(&self->ordering, stored, peer) != 0)
		{
			rank = step->ranking == RANKING_RANK ? number : rank + 1;
			peer = kept_rows_copy(stored);
		}
		if (rank > step->last_place && self->keeps_all)
			break;
		place = place_for_rank(step, rank);
		if (place != place_of(self, stored) || rank > step->last_place)
			moves = add_move(moves, (Move){stored->tts_tid, place, rank > step->last_place});
		if (self->keeps_all)
			placed = add_move(placed, (Move){stored->tts_tid, place});
	}
	return self->keeps_all ? add_displaced(self, partition, moves, placed) : moves;
}

/* The same for a partition with contenders.  Of rows that tie, the stored one came first. */
static List *
merge_contenders(RankStage *self, const Partition *partition)
{
	const RankStep *step = self->step;
	StoreScan *scan = store_scan(stage_store(&self->stage), self->in_order, partition->group.keys,
								 ALL_TIME, ForwardScanDirection);
	TupleTableSlot *stored = store_next(scan);
	const List *contenders = partition->contenders;
	List *moves = NIL;
	int next = 0;

	for (int64 rank = 1;; rank++)
	{
		bool is_out = rank > step->last_place;
		const NullableDatum *contender =
			!is_out && next < list_length(contenders) ? list_nth(contenders, next) : NULL;
		int64 place = place_for_rank(step, rank);

		if (contender &&
			(stored == NULL || ordering_compare_row(&self->ordering, stored, contender) > 0))
		{
			moves = add_move(moves, (Move){.place = place, .contender = contender});
			next++;
		}
		else if (stored)
		{
			if (is_out || place != place_of(self, stored))
				moves = add_move(moves, (Move){stored->tts_tid, place, is_out});
			stored = store_next(scan);
		}
		else
			return moves;
	}
}

static void
admit(RankStage *self, const Move *move)
{
	TupleTableSlot *kept;

	for (int i = 0; i < self->ninputs; i++)
		row_set(self->output, i, move->contender[i]);
	kept = kept_rows_compose(&self->stage, self->output, self->ninputs);
	row_set(kept, self->place_column, stored_place(move));
	stage_append(&self->stage, kept);
	emit(self, kept, move->place, 1);
}

static void
move_stored(RankStage *self, Move *move)
{
	TupleTableSlot *stored = store_fetch(self->stage.store, &move->tid);

	emit(self, stored, move->place, 1);
	if (move->discard)
		stage_delete(&self->stage);
	else
		kept_rows_set(&self->stage, stored, self->place_column, stored_place(move));
}

/* All that goes is taken back first, so that no two rows downstream ever share a place. */
static void
revise(Stage *stage, GroupHead *group)
{
	RankStage *self = (RankStage *) stage;
	Partition *partition = (Partition *) group;
	List *moves =
		partition->contenders ? merge_contenders(self, partition) : find_moves(self, partition);
	ListCell *cell;

	foreach (cell, moves)
	{
		Move *move = lfirst(cell);
		TupleTableSlot *stored = move->contender ? NULL : store_fetch(stage->store, &move->tid);

		if (stored)
			emit(self, stored, place_of(self, stored), -1);
	}
	foreach (cell, moves)
		if (((Move *) lfirst(cell))->contender)
			admit(self, lfirst(cell));
		else
			move_stored(self, lfirst(cell));
}

static void
revise_all(RankStage *self)
{
	groups_write_sorted(&self->partitions, &self->stage, revise);
}

static void
contend(RankStage *self, Partition *partition, const TupleTableSlot *row)
{
	int count = list_length(partition->contenders);
	int position = count;
	MemoryContext caller;

	while (position > 0 && ordering_compare_row(&self->ordering, row,
												list_nth(partition->contenders, position - 1)) < 0)
		position--;
	if (position >= self->step->last_place)
		return;
	caller = MemoryContextSwitchTo(self->partitions.memory);
	partition->contenders =
		list_truncate(list_insert_nth(partition->contenders, position, kept_rows_copy(row)),
					  (int) self->step->last_place);
	MemoryContextSwitchTo(caller);
}

static void
withdraw(Stage *stage, TupleTableSlot *stored)
{
	RankStage *self = (RankStage *) stage;
	bool is_new;

	groups_for_row(&self->partitions, stored, &is_new);
	emit(self, stored, place_of(self, stored), -1);
	stage_delete(stage);
}

static void
rank_put(Stage *stage, TupleTableSlot *row, int weight)
{
	RankStage *self = (RankStage *) stage;
	Partition *partition;
	bool is_new;

	if (stage->run->rehearsal || lifetime_refuses(stage, row, weight) ||
		!kept_rows_sortable(stage, self->step->order, row, weight))
		return;
	partition = groups_for_row(&self->partitions, row, &is_new);
	if (self->preselects)
		contend(self, partition, row);
	else if (weight > 0)
		stage_insert(stage, kept_rows_compose(stage, row, self->ninputs));
	else if ((row = kept_rows_find(stage, row, self->ninputs)) != NULL)
		withdraw(stage, row);
	if (groups_must_spill(&self->partitions, stage->run))
		revise_all(self);
}

/* The rows of a closed window stay downstream.  Those that state_ttl forgets make room. */
static void
rank_flush(Stage *stage)
{
	RankStage *self = (RankStage *) stage;

	revise_all(self);
	lifetime_expire(stage, stage->step->lifetime.by_ttl ? withdraw : NULL);
	revise_all(self);
}

static void
rank_forget(Stage *stage)
{
	groups_clear(&((RankStage *) stage)->partitions);
}

Stage *
rank_stage(const RankStep *step)
{
	RankStage *self = palloc0(sizeof(RankStage));
	const Step *input = step_input(&step->step);
	StoreLayout *layout;

	self->step = step;
	self->ninputs = list_length(input->columns);
	self->place_column = self->ninputs + KEPT_OWN;
	self->keeps_all = input->updating;
	self->preselects = !self->keeps_all && step->ranking == RANKING_ROW_NUMBER &&
					   step->last_place <= MAX_CONTENDERS;
	self->ordering = ordering_make(step->order, input->columns);
	self->output = stage_make_slot(step->step.columns);
	groups_init(&self->partitions, input->columns, step->partition, sizeof(Partition));

	layout =
		kept_rows_layout(input, self->ninputs, stage_add_column(NIL, "place", INT8OID, InvalidOid),
						 &step->step.lifetime.expiry);
	self->in_order = layout_add_index(
		layout, (StoreIndex){step->partition, lappend(list_copy(step->order),
													  sort_key_on(self->ninputs + KEPT_SERIAL))});
	if (self->keeps_all)
		self->by_place = layout_add_index(
			layout, (StoreIndex){step->partition, list_make1(sort_key_on(self->place_column)),
								 .sparse = true});
	self->stage = (Stage){rank_put, rank_flush, rank_forget, .layout = layout};
	return &self->stage;
}
