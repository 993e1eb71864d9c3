/*
 * journal.h
 *	  Decoding records into a stream's chunk log, for sources that have no offsets of their own.
 *
 * Each record takes one offset, whether or not it gives a row.  The intake is the log's only
 *writer, so it gives the offsets itself, and commits them together with its place in the source.
 */
#ifndef STREAMING_JOURNAL_H
#define STREAMING_JOURNAL_H

#include "formats/decoder.h"
#include "sources/source.h"

/* Lasts for one turn. */
typedef struct Journal
{
	Intake *intake;
	Ticket now;
	TimestampTz deadline;
	int64 written; /* bytes, in this turn */

	Input *input;
	Position *own; /* its next_offset is the end of the stream */
	Counters counters;
	bool changed;

	ChunkWriter writer;
	int64 first_offset; /* of the chunk that is being filled */
	int64 next_offset;
	int nrejected; /* of its entries */
} Journal;

/* Puts the next record into the message, or returns false.  A call accepts the one before. */
typedef bool (*NextRecord)(void *argument, Message *message);

extern void journal_create(const Stream *stream, Object *object);
extern void journal_mark(const Stream *stream, TimestampTz watermark);

/* Begins to write at the end of the stream. */
extern void journal_open(Journal *journal, Intake *intake);

/* Goes on at an earlier offset, with new room, to fill a gap.  Such rows are not counted again. */
extern void journal_seek(Journal *journal, int64 offset);

/* Is there time and space left in this turn? */
extern bool journal_has_room(const Journal *journal);

/*
 * Takes records until there are no more or there is no room, and returns NULL; or until one is bad,
 * and returns why.  That one is still in the message, and has no offset yet.
 */
extern char *journal_decode(Journal *journal, Decoder *decoder, Message *message, NextRecord next,
							void *argument);

/* Passes over offsets that give no rows. */
extern void journal_skip(Journal *journal, int64 count);

/*
 * The first sets aside a bad record, whose message has a place, and gives it an offset.  The second
 * tells of a fault that no replay could mend.  Both return false if they stop the stream instead.
 */
extern bool journal_reject(Journal *journal, const Message *message, const char *why);
extern bool journal_complain(Journal *journal, const char *error, Bytes payload);

/*
 * Reclaims the log, and reports.  The source can log the offsets from "low" on again, if need be.
 */
extern void journal_close(Journal *journal, int64 low, OffsetAtTime offset_at);

/* The first offset that the log holds from this one on; PG_INT64_MAX if there is none. */
extern int64 journal_first_held(const Stream *stream, int64 offset);

#endif
