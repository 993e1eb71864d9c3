/*
 * reader.h
 *	  One view's reading of one stream, for the length of one batch.
 */
#ifndef STREAMING_READER_H
#define STREAMING_READER_H

#include "sources/source.h"

typedef struct Cursor
{
	Position *position; /* NULL until the reader is admitted to this partition */
	int slot;			/* in the report; -1 if the partition is not there */
	int64 limit;		/* read no further than this */
	bool starved;		/* there is more, but it is not at hand */
	bool moved;
	bool again; /* it stands for a replayed row, which the reader has failed on before */
} Cursor;

typedef struct Reader
{
	const Stream *stream;
	StreamReport report;
	Input *input;
	TimestampTz saved_watermark;
	List *positions;
	List *marks;
	int ncursors;
	Cursor *cursors;
	bool indivisible;	 /* a transaction is taken whole; at first, as the source has it */
	bool in_transaction; /* the last row taken was not its transaction's last */
	bool passed_mark;	 /* so rows that waited for it can be read now */

	/* See replaying.c. */
	bool replaying; /* replayed rows are waiting */
	TimestampTz replayed_until;
	int64 replay_batch;
} Reader;

typedef struct InputRow
{
	const ChunkEntry *entry;
	const Cursor *cursor;
	int64 offset;
	int reader;
	bool begins_transaction;
	char *rejection; /* why it is to be left out, or NULL */
} InputRow;

/* The rows gathered for one run, and how many more the batch may take. */
typedef struct Gathering
{
	InputRow *rows;
	int nrows;
	int capacity;
	Size bytes;
	int again;		 /* how many of its rows have been counted before */
	uint8 flags;	 /* of all its entries together */
	int64 room;		 /* a transaction that is indivisible may overdraw it */
	int64 cap;		 /* on the whole batch */
	bool winding_up; /* only finish the transactions that have been begun */
} Gathering;

extern void gathering_grow(Gathering *gathering);

/* Field by field: a copy of a struct that has just been put together stalls the processor. */
static inline void
gathering_add(Gathering *gathering, const ChunkEntry *entry, const Cursor *cursor, int64 offset,
			  int reader, bool begins_transaction)
{
	InputRow *row;

	if (gathering->nrows == gathering->capacity)
		gathering_grow(gathering);
	row = &gathering->rows[gathering->nrows++];
	row->entry = entry;
	row->cursor = cursor;
	row->offset = offset;
	row->reader = reader;
	row->begins_transaction = begins_transaction;
	row->rejection = NULL;
	gathering->flags |= entry->flags;
	gathering->room--;
}

/* The report must be from before the transaction began.  targets are Bounds to stop at, or NIL. */
extern Reader *reader_open(const Stream *stream, int32 view, StreamReport report, List *targets);

/*
 * For a view: rows after a mark must be judged by its watermark, so they wait for the next batch.
 */
extern void reader_stop_at_marks(Reader *reader);

/* Takes the next few rows, and moves past them.  Returns false if it has none for this batch. */
extern bool reader_take(Reader *reader, int index, Gathering *gathering);

/*
 * How far in event time it has read the hindmost partition whose next rows can be taken, and of
 * those whose rows it has found not to be staged yet.  DT_NOEND if there is none.
 */
extern TimestampTz reader_time_at_hand(const Reader *reader);
extern TimestampTz reader_time_awaited(const Reader *reader);

/* The part of reader_take() that takes replayed rows. */
extern bool reader_take_replays(Reader *reader, int index, Gathering *gathering);

/* For an external sink, whose target has all batches up to this one.  See catalog/replays.h. */
extern void reader_defer_replays(Reader *reader, int64 last_batch);

/*
 * Makes a dead letter of a row that stands for an undecodable message.  The object is what reads.
 */
extern void reader_record_undecodable(const Reader *reader, const Object *object,
									  const InputRow *row);

/* NULL if it has no position there. */
extern Cursor *reader_find_cursor(const Reader *reader, const char *topic, int32 partition);

/* Has it read all up to these Bounds, or all that there is? */
extern bool reader_has_reached(const Reader *reader, List *bounds);
extern bool reader_is_drained(const Reader *reader);

/* Is there more that it could take now, or that it needs the stream's intake to fetch? */
extern bool reader_has_more(const Reader *reader);
extern bool reader_is_starved(const Reader *reader);

/* How many of the offsets in its report it has yet to take. */
extern int64 reader_lag(const Reader *reader);

/* Its laggard is the index of a cursor. */
extern Horizon reader_horizon(const Reader *reader);
extern char *reader_name_cursor(const Reader *reader, int index);

/* Moves the watermark as far as the rows taken and the marks reached allow. */
extern void reader_advance_watermark(Reader *reader, int64 delay);

/* For a sink, which stores none: where that would put a watermark that is known to be this far. */
extern TimestampTz reader_find_watermark(Reader *reader, int64 delay, TimestampTz known);

/*
 * The last moment at which its source is known to have been idle, with no row left to read; or 0.
 */
extern Ticket reader_idle_as_of(const Reader *reader);

/* Is a position beyond its partition's end?  The report may just be the older of the two. */
extern bool reader_is_past_end(const Reader *reader);

/*
 * If the source no longer has what a cursor needs next, returns why the object that reads must
 * stop. Under on_data_loss = 'skip', records the loss and moves the cursor to the earliest that
 * there is.
 */
extern char *reader_check_for_loss(Reader *reader, const Object *object);

/* Returns whether there was anything to save. */
extern bool reader_save(Reader *reader);

#endif
