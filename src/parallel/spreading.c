/*
 * spreading.c
 *	  A worker's part in a run that it shares with aides.  See the README.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "attempt.h"
#include "operators/aggregate.h"
#include "parallel/computing.h"
#include "parallel/division.h"
#include "parallel/handout.h"
#include "parallel/spreading.h"

/* If keys would make a portion larger than its share by this factor, an even cut gains more. */
#define MOST_SKEW 1.25

/*
 * Keys are hashed into these, which each run deals out anew.  The first has the rows that cannot be
 * sent, and so always goes to the worker.
 */
#define NBUCKETS (PG_UINT8_MAX + 1)

typedef struct Bucket
{
	int nrows;
	Portion *portion;
} Bucket;

struct Spreading
{
	const Engine *engine;
	Division division;
	List *cuts;
	Ticket edition;
	Terms terms;

	/* For one run. */
	InputRow *rows;
	int nrows;
	Handout *handout;
	uint8 *hashes; /* of each row's keys: its bucket */

	/* For one try. */
	int end;
	const Portion *adopting; /* the last whose groups could be taken, if it has any */
};

Spreading *
spreading_make(const Engine *engine)
{
	Spreading *self;
	Division division;

	if (engine->view->options.parallelism == 1)
		return NULL;
	division = division_of(engine->plan);
	if (bms_is_empty(division.streams))
		return NULL;
	self = palloc(sizeof(Spreading));
	*self = (Spreading){engine, division, division_cuts(&division, engine->plan, engine->pipeline),
						shared_ticket()};
	self->terms.fingerprint = division_fingerprint(self->cuts);
	return self;
}

bool
spreading_goes_by_key(const Spreading *self)
{
	return self && self->division.keys != NIL;
}

static bool
can_send(const Spreading *self, const InputRow *row)
{
	return !(row->entry->flags & ENTRY_UNDECODABLE) &&
		   bms_is_member(row->reader, self->division.streams);
}

static uint32
hash_keys(const Spreading *self, const InputRow *row)
{
	TupleTableSlot *slot = self->engine->pipeline->inlets->row;
	uint32 hash = 0;
	ListCell *key;
	ListCell *type;

	chunk_read_row(self->engine->codecs[0], row->entry, slot->tts_values, slot->tts_isnull);
	forboth (key, self->division.keys, type, self->division.key_types)
		hash = key_hash(hash, lfirst(type), slot->tts_values[lfirst_int(key)],
						slot->tts_isnull[lfirst_int(key)]);
	return hash;
}

static void
hash_rows(void *argument)
{
	Spreading *self = argument;
	MemoryContext memory = self->engine->pipeline->run.expressions->ecxt_per_tuple_memory;

	MemoryContextSwitchTo(memory);
	for (int i = 0; i < self->nrows; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (can_send(self, &self->rows[i]))
			self->hashes[i] = (uint8) (1 + hash_keys(self, &self->rows[i]) % (NBUCKETS - 1));
		MemoryContextReset(memory);
	}
}

static int
compare_buckets(const void *a, const void *b)
{
	return (*(Bucket *const *) b)->nrows - (*(Bucket *const *) a)->nrows;
}

/*
 * Gives each bucket, fullest first, to the portion that has least.  Returns the most that one has.
 */
static int
deal(Handout *handout, Bucket *buckets, int *sizes)
{
	Bucket *order[NBUCKETS];
	int most = 0;

	for (int i = 0; i < NBUCKETS; i++)
		order[i] = &buckets[i];
	qsort(order + 1, NBUCKETS - 1, sizeof(Bucket *), compare_buckets);
	for (int i = 0; i < NBUCKETS; i++)
	{
		int least = 0;

		for (int other = 1; other < handout->nportions; other++)
			if (sizes[other] < sizes[least])
				least = other;
		order[i]->portion = &handout->portions[least];
		sizes[least] += order[i]->nrows;
		most = Max(most, sizes[least]);
	}
	return most;
}

/* The rows of one key keep their order. */
static void
sort_into_portions(Spreading *self, const Bucket *buckets, const int *sizes)
{
	Size size = sizeof(InputRow) * self->nrows;
	InputRow *unsorted = memcpy(palloc(size), self->rows, size);

	for (int i = 0, first = 0; i < self->handout->nportions; first += sizes[i++])
		self->handout->portions[i] = (Portion){first, first};
	for (int i = 0; i < self->nrows; i++)
		self->rows[buckets[self->hashes[i]].portion->end++] = unsorted[i];
	pfree(unsorted);
}

/* Returns false, and leaves the portions even, if they are better so or a key cannot be hashed. */
static bool
cut_by_key(Spreading *self)
{
	Bucket buckets[NBUCKETS] = {0};
	int sizes[MAX_PARALLELISM] = {0};
	ErrorData *error;

	self->hashes = palloc0(self->nrows);
	if ((error = attempt(hash_rows, self)) != NULL)
	{
		if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
			ReThrowError(error);
		return false;
	}
	for (int i = 0; i < self->nrows; i++)
		buckets[self->hashes[i]].nrows++;
	if (deal(self->handout, buckets, sizes) > MOST_SKEW * self->nrows / self->handout->nportions &&
		self->division.computes)
		return false;
	sort_into_portions(self, buckets, sizes);
	return true;
}

static void
describe_rows(StringInfo errand, const Portion *portion, void *argument)
{
	const Spreading *self = argument;

	field_put(errand, &self->terms, sizeof(Terms));
	for (const InputRow *row = self->rows + portion->first; row < self->rows + portion->end; row++)
	{
		bool sends =
			can_send(self, row) && (Size) errand->len + row->entry->size < ERRAND_MAX_LENGTH;
		int64 stream = sends ? row->reader : NOT_SENT;

		field_put(errand, &stream, sizeof(stream));
		if (sends)
			field_put(errand, row->entry, row->entry->size);
	}
}

bool
spreading_begin(Spreading *self, InputRow *rows, int nrows)
{
	const View *view = self->engine->view;
	bool may_go_by_key =
		spreading_goes_by_key(self) && !TransactionIdIsValid(GetTopTransactionIdIfAny());

	if ((!may_go_by_key && !self->division.computes) ||
		(self->handout = handout_make((int) view->options.parallelism, nrows)) == NULL)
		return false;
	self->rows = rows;
	self->nrows = nrows;
	self->terms.watermark = self->engine->pipeline->run.watermark;
	self->terms.by_key = may_go_by_key && cut_by_key(self);
	handout_send(self->handout, view->object->id, self->edition, describe_rows, self);
	return true;
}

void
spreading_rewind(Spreading *self, int end)
{
	self->end = end;
	self->adopting = NULL;
}

/* Groups stand for all the rows of their portion, so this try must take them all. */
static bool
may_use(Spreading *self, int row)
{
	const Portion *portion = self->handout->current;
	Bytes first = self->terms.by_key ? handout_answer(self->handout, portion->first) : (Bytes){0};

	if (first.length == 0 || ((const Effect *) first.data)->kind != EFFECT_GATHERED)
		return true;
	if (row > portion->first || portion->end > self->end)
		return false;
	for (int i = portion->first; i < portion->end; i++)
		if (self->rows[i].rejection)
			return false;
	self->adopting = portion;
	return true;
}

/* The values point into the answer. */
static TupleTableSlot *
load_tuple(TupleTableSlot *slot, Bytes bytes)
{
	HeapTupleData tuple = {.t_len = (uint32) bytes.length, .t_data = (HeapTupleHeader) bytes.data};

	heap_deform_tuple(&tuple, slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
	return slot;
}

bool
spreading_push(Spreading *self, int row)
{
	Run *run = &self->engine->pipeline->run;
	Bytes answer = handout_answer(self->handout, row);

	if (answer.data == NULL || (self->adopting != self->handout->current && !may_use(self, row)))
		return false;
	for (const char *at = answer.data; at < answer.data + answer.length;)
	{
		const Effect *effect = field_take(&at, sizeof(Effect));
		Bytes bytes = field_take_bytes(&at);
		const Cut *cut = list_nth(self->cuts, effect->cut);

		CHECK_FOR_INTERRUPTS();
		if (effect->kind == EFFECT_ROW)
			cut->stage->put(cut->stage, load_tuple(cut->row, bytes), 1);
		else if (effect->kind == EFFECT_LATE && !run->rehearsal)
			run->late = MemoryContextStrdup(run->memory, bytes.data);
		else if (effect->kind == EFFECT_GROUP && !run->rehearsal)
			aggregate_adopt(cut->stage, load_tuple(cut->state, bytes));
		ResetExprContext(run->expressions);
	}
	return true;
}

void
spreading_end(Spreading *self)
{
	handout_finish(self->handout);
}
