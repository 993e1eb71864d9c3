/*
 * ingest.c
 *	  Decoding what the feeds have fetched, and packing it into staging.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "attempt.h"
#include "catalog/dead_letters.h"
#include "identity.h"
#include "sources/kafka/kafka.h"
#include "sources/senders.h"
#include "workers/affinity.h"

#define TURN_MS 500

/*
 * With this many offsets still on the brokers, a turn waits a little for the next fetch rather than
 * end.  Each turn becomes a batch, and a view pays for every group in every batch.
 */
#define BACKLOG_OFFSETS 10000
#define BACKLOG_WAIT_MS 20

#define PREFETCH_DISTANCE 4
#define PREFETCH_BYTES 512

/* One partition during a turn: where its progress is kept, and the chunk that is being filled. */
typedef struct Lane
{
	int slot;
	const rd_kafka_topic_t *topic; /* NULL until its first message, and all below unset */
	int32 partition;
	PartitionReport *report;
	StagedRange *range;
	Position *own;
	ChunkWriter writer;
	int64 first_offset; /* from which the offsets of the chunk's entries count */
	int64 next_offset;
	bool has_noted; /* a record that could be its witness */
} Lane;

typedef struct Packed
{
	const Lane *lane;
	int64 first_offset;
	int64 next_offset;
	Datum chunk;
} Packed;

/* One turn of one feed. */
typedef struct Turn
{
	KafkaIntake *kafka;
	Tally *tally;
	int feed;
	Ticket now;
	Lane *lanes;  /* by slot */
	Lane *lane;	  /* of the last message, or NULL */
	List *packed; /* full chunks, waiting to be written */
	MessageNeeds needs;
	Handout *handout; /* of the messages at hand, if aides decode some */
	bool decoding;	  /* an error now is the message's fault */
	bool lost;		  /* the feed has met an error, and is of no more use */
	Message message;
	Datum *values;
	bool *nulls;
} Turn;

static void
queue_chunk(Turn *turn, const Lane *lane, Datum chunk, int nentries)
{
	Packed *packed = palloc(sizeof(Packed));

	*packed = (Packed){lane, lane->first_offset, lane->next_offset, chunk};
	turn->packed = lappend(turn->packed, packed);
	turn->kafka->total_bytes += VARSIZE(DatumGetPointer(chunk));
	turn->kafka->total_rows += nentries;
}

static void
seal_chunk(Turn *turn, Lane *lane)
{
	ChunkWriter *writer = &lane->writer;

	if (writer->nentries == 0)
		return;
	queue_chunk(turn, lane, datumCopy(chunk_finish(writer), false, -1), writer->nentries);
	chunk_writer_reset(writer);
}

/* The offset for the lane's next entry, as its chunk counts them. */
static inline uint32
offset_in_chunk(Turn *turn, Lane *lane, int64 offset)
{
	if (unlikely(offset - lane->first_offset > PG_INT32_MAX))
		seal_chunk(turn, lane);
	if (lane->writer.nentries == 0)
		lane->first_offset = offset;
	return (uint32) (offset - lane->first_offset);
}

/* An entry that makes its chunk too large for a page becomes the first of the next. */
static inline void
accept_entry(Turn *turn, Lane *lane, const ChunkEntry *entry, int64 next_offset)
{
	int nentries = lane->writer.nentries - 1;

	if (unlikely(lane->writer.buffer.len > (int) SEGMENT_CHUNK_SIZE) && nentries > 0)
		queue_chunk(turn, lane, chunk_split(&lane->writer, entry), nentries);
	lane->next_offset = next_offset;
}

/* Moves a feed's range, and the stream's own position, past a message or a gap. */
static pg_attribute_always_inline void
advance(Turn *turn, Lane *lane, int64 next_offset, const ChunkEntry *entry)
{
	Position *own = lane->own;
	Counters *counters = &turn->tally->counters;

	turn->kafka->feeds[turn->feed].lead += next_offset - lane->range->next;
	lane->range->next = next_offset;
	if (next_offset > lane->report->end)
		survey_note_end(turn->kafka, lane->slot, next_offset, turn->now);

	/* What is read a second time, for a view that is behind, does not count again. */
	if (next_offset > own->next_offset)
	{
		own->next_offset = next_offset;
		turn->tally->moved[lane->slot] = true;
		if (entry && unlikely(entry->flags & ENTRY_NOTE))
			senders_hear(turn->kafka->intake->stream, own, entry);
		else if (entry && !(entry->flags & ENTRY_UNDECODABLE))
		{
			own->max_event_time = Max(own->max_event_time, entry->event_time);
			counters->rows_in++;
			if (unlikely(entry->flags & ENTRY_FUTURE))
				counters->future_rows++;
		}
	}
	if (entry)
		accept_entry(turn, lane, entry, next_offset);
}

static bool
may_be_note(const Turn *turn, const rd_kafka_message_t *raw)
{
	return unlikely(raw->payload == NULL) && turn->kafka->intake->stream->senders > 0;
}

static pg_noinline void
stage_note(Turn *turn, Lane *lane, const rd_kafka_message_t *raw)
{
	const ChunkEntry *entry = NULL;
	rd_kafka_headers_t *headers;
	Bytes text;

	if (!rd_kafka_message_headers(raw, &headers) &&
		!rd_kafka_header_get_last(headers, NOTE_HEADER, (const void **) &text.data, &text.length))
	{
		SenderNote note;

		turn->decoding = true;
		note = note_parse(turn->kafka->intake->stream, text);
		turn->decoding = false;
		entry = chunk_add_note(&lane->writer, offset_in_chunk(turn, lane, raw->offset), &note,
							   sizeof(note));
	}
	advance(turn, lane, raw->offset + 1, entry);
}

/* Returns false unless an aide has decoded it. */
static pg_noinline bool
stage_decoded(Turn *turn, Lane *lane, const rd_kafka_message_t *raw)
{
	const ChunkEntry *entry =
		(const ChunkEntry *) handout_answer(turn->handout, turn->kafka->next_message).data;

	if (entry == NULL)
		return false;
	entry = chunk_add_copy(&lane->writer, offset_in_chunk(turn, lane, raw->offset), entry);
	advance(turn, lane, raw->offset + 1, entry);
	return true;
}

static void
stage_message(Turn *turn, Lane *lane, const rd_kafka_message_t *raw)
{
	Message *message = &turn->message;
	Envelope *envelope = turn->kafka->envelope;
	const ChunkEntry *entry = NULL;
	bool is_row;

	if (unlikely(turn->handout) && stage_decoded(turn, lane, raw))
		return;
	messages_read(raw, turn->needs, message);
	if (may_be_note(turn, raw))
	{
		stage_note(turn, lane, raw);
		return;
	}
	turn->decoding = true;
	is_row = unlikely(envelope) ?
				 envelope_decode(envelope, message, turn->values, turn->nulls) :
				 decoder_decode(turn->kafka->decoder, message, turn->values, turn->nulls);
	turn->decoding = false;
	if (is_row && unlikely(envelope))
		entry = envelope_add_row(envelope, &lane->writer, offset_in_chunk(turn, lane, raw->offset),
								 turn->values, turn->nulls, turn->now);
	else if (is_row)
		entry = chunk_add_row(&lane->writer, offset_in_chunk(turn, lane, raw->offset), turn->values,
							  turn->nulls, turn->now);
	advance(turn, lane, raw->offset + 1, entry);
}

/* Returns NULL for a partition that we do not know. */
static pg_noinline Lane *
change_lane(Turn *turn, const rd_kafka_message_t *raw)
{
	KafkaIntake *kafka = turn->kafka;
	int slot = roster_slot(kafka, fetchers_topic_of(kafka->feeds[turn->feed].fetchers, raw),
						   raw->partition);
	Lane *lane;

	if (slot < 0)
		return NULL;
	turn->lane = lane = &turn->lanes[slot];
	if (lane->topic == NULL)
	{
		PartitionReport *report = kafka_report(kafka, slot);

		*lane = (Lane){slot,
					   raw->rkt,
					   raw->partition,
					   report,
					   &report->staged[turn->feed],
					   turn->tally->positions[slot]};
		chunk_writer_init(&lane->writer, kafka->codec);
	}
	if (!lane->has_noted && raw->err == RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		lineage_note(&kafka->partitions[slot].lineage, raw);
		lane->has_noted = true;
	}
	turn->message.topic = lane->report->topic;
	turn->message.partition = lane->partition;
	return lane;
}

static void
handle_message(Turn *turn, const rd_kafka_message_t *raw)
{
	Lane *lane = turn->lane;

	/* Messages come in long runs from one partition. */
	if (unlikely(lane == NULL || lane->topic != raw->rkt || lane->partition != raw->partition))
		lane = change_lane(turn, raw);

	if (likely(raw->err == RD_KAFKA_RESP_ERR_NO_ERROR))
	{
		if (lane && raw->offset >= lane->range->next)
			stage_message(turn, lane, raw);
	}
	else if (raw->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
	{
		if (lane && raw->offset > lane->range->next)
			advance(turn, lane, raw->offset, NULL);
		turn->lane = NULL;
	}
	else
	{
		/* After some errors the client skips messages or stops, so after any we start afresh. */
		survey_note_failed_fetch(turn->kafka, lane ? lane->slot : -1, lane ? lane->range->next : 0,
								 rd_kafka_message_errstr(raw));
		turn->lost = true;
	}
}

/* Messages were written by another thread, and so most likely into another core's cache. */
static inline void
prefetch(const KafkaIntake *kafka)
{
	const rd_kafka_message_t *soon;

	if (kafka->next_message + 2 * PREFETCH_DISTANCE >= kafka->nmessages)
		return;
	__builtin_prefetch(kafka->messages[kafka->next_message + 2 * PREFETCH_DISTANCE]);
	soon = kafka->messages[kafka->next_message + PREFETCH_DISTANCE];
	for (size_t at = 0; at < Min(soon->len, PREFETCH_BYTES); at += 64)
		__builtin_prefetch((const char *) soon->payload + at);
}

static void
handle_messages(void *argument)
{
	Turn *turn = argument;
	KafkaIntake *kafka = turn->kafka;

	for (; kafka->next_message < kafka->nmessages && !turn->lost; kafka->next_message++)
	{
		prefetch(kafka);
		handle_message(turn, kafka->messages[kafka->next_message]);
	}
}

/*
 * A bad message is staged with its error, so that each view records it in the same commit as the
 * rows around it.  Only for a stream without views do we record it ourselves.
 */
static void
stage_undecodable(Turn *turn, const rd_kafka_message_t *raw, const char *error)
{
	const Stream *stream = turn->kafka->intake->stream;
	Lane *lane = turn->lane;
	const char *topic = lane->report->topic;
	const ChunkEntry *entry;

	if (stream->on_error == POLICY_STOP)
	{
		turn->kafka->intake->failure =
			psprintf("could not decode offset %lld of partition %d of topic \"%s\": %s To set such "
					 "messages aside, ALTER STREAM with SET (on_error = 'skip') and then RESUME.",
					 (long long) raw->offset, raw->partition, topic, error);
		return;
	}

	/* A column for these may have been added by the time it is replayed. */
	messages_read(raw, (MessageNeeds){true, true}, &turn->message);
	entry = chunk_add_undecodable(&lane->writer, offset_in_chunk(turn, lane, raw->offset), error,
								  &turn->message);
	if (!turn->kafka->has_views)
		dead_letter_record_undecodable(stream->object, NULL, topic, raw->partition, raw->offset,
									   entry);
	advance(turn, lane, raw->offset + 1, entry);
}

/*
 * The decoder cannot reach something, such as a schema registry.  What came before is committed,
 * and the rest is kept, since to fetch it again would mean a new client for each try.
 */
static void
hold_messages(Turn *turn, const ErrorData *error)
{
	Intake *intake = turn->kafka->intake;

	if (turn->kafka->held_up == NULL)
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("stream \"%s\" will be retried: %s", intake->stream->name,
					   attempt_describe(error)));
	turn->kafka->held_up = &turn->kafka->feeds[turn->feed];
	board_set_text(intake->obstacle, attempt_describe(error));
}

/* Nothing is written inside the subtransaction, so after an error we can go on where we were. */
static void
decode_consumed(Turn *turn)
{
	KafkaIntake *kafka = turn->kafka;
	ErrorData *error;

	while (kafka->intake->failure == NULL && (error = attempt(handle_messages, turn)) != NULL)
	{
		rd_kafka_message_t *raw = kafka->messages[kafka->next_message];

		if (turn->decoding && error->sqlerrcode == ERRCODE_CONNECTION_FAILURE)
		{
			hold_messages(turn, error);
			return;
		}
		if (!turn->decoding || !attempt_blames_input(error))
			ReThrowError(error);
		turn->decoding = false;
		stage_undecodable(turn, raw,
						  may_be_note(turn, raw) ? attempt_describe(error) :
						  kafka->envelope		 ? envelope_explain(kafka->envelope, error) :
												   decoder_explain(kafka->decoder, error));
		FreeErrorData(error);
		kafka->next_message++;
	}
	ingest_release_messages(kafka);
}

void
ingest_release_messages(KafkaIntake *kafka)
{
	for (int i = 0; i < kafka->nmessages; i++)
		rd_kafka_message_destroy(kafka->messages[i]);
	kafka->next_message = kafka->nmessages = 0;
	kafka->held_up = NULL;
	kafka->intake->obstacle[0] = '\0';
}

static void
write_packed(Turn *turn, SegmentWriter *segment)
{
	ListCell *cell;

	foreach (cell, turn->packed)
	{
		Packed *packed = lfirst(cell);
		StagedRange *range = packed->lane->range;

		segment_append(segment, range->feed, packed->lane->slot, packed->first_offset,
					   packed->next_offset, packed->chunk);
		range->segment_end[turn->kafka->segment] = packed->next_offset;
		pfree(DatumGetPointer(packed->chunk));
	}
	list_free_deep(turn->packed);
	turn->packed = NIL;
}

static bool
has_room(const Turn *turn, int64 bytes_before)
{
	const KafkaIntake *kafka = turn->kafka;

	return kafka->segment_bytes[kafka->segment] + kafka->total_bytes - bytes_before <
			   pacing_segment_limit() &&
		   !turn->lost && kafka->held_up == NULL && kafka->intake->failure == NULL &&
		   !fetchers_have_sought_leaders(kafka->feeds[turn->feed].fetchers, false) &&
		   !TimestampDifferenceExceeds(turn->now, GetCurrentTimestamp(), TURN_MS);
}

static bool
has_backlog(const Turn *turn)
{
	int64 backlog = 0;

	for (int slot = 0; slot < kafka_npartitions(turn->kafka); slot++)
	{
		const PartitionReport *report = kafka_report(turn->kafka, slot);

		if (report->staged[turn->feed].feed != 0 && turn->kafka->partitions[slot].confirmed)
			backlog += report->end - report->staged[turn->feed].next;
	}
	return backlog >= BACKLOG_OFFSETS;
}

/* Returns whether there may be more. */
static bool
consume(Turn *turn)
{
	KafkaIntake *kafka = turn->kafka;
	Fetchers *fetchers = kafka->feeds[turn->feed].fetchers;

	/*
	 * Few enough not to overfill the segment; and before any row shows its size, assume the worst.
	 */
	int64 row_size = kafka->total_rows > 0 ? kafka->total_bytes / kafka->total_rows : 16 * BLCKSZ;
	int most = (int) Min((kafka_segment_size() - pacing_segment_limit()) / row_size + 1,
						 kafka->intake->stream->parallelism == 1 ? MESSAGES_PER_CONSUME :
																   MESSAGES_PER_HANDOUT);

	kafka->nmessages = fetchers_consume(fetchers, kafka->messages, most, 0);
	if (kafka->nmessages == most)
		return true;
	if (!has_backlog(turn))
		return false;
	if (kafka->nmessages == 0)
		kafka->nmessages = fetchers_consume(fetchers, kafka->messages, 1, BACKLOG_WAIT_MS);
	return kafka->nmessages > 0;
}

static void
stage_messages(Turn *turn, SegmentWriter *segment)
{
	int64 bytes_before = turn->kafka->total_bytes;
	bool more;

	do
	{
		CHECK_FOR_INTERRUPTS();
		more = turn->kafka->held_up || consume(turn);
		turn->handout = messages_hand_out(turn->kafka, turn->now);
		decode_consumed(turn);
		if (turn->handout)
			handout_finish(turn->handout);
		write_packed(turn, segment);
	} while (more && has_room(turn, bytes_before));
}

static void
run_feed(KafkaIntake *kafka, Tally *tally, int feed)
{
	const Stream *stream = kafka->intake->stream;
	Turn turn = {kafka, tally, feed, shared_ticket()};
	SegmentWriter *segment =
		segment_open(stream, kafka->segment, kafka->segment_bytes[kafka->segment] == 0);

	turn.message = (Message){.timestamp = DT_NOBEGIN, .arrival = turn.now};
	turn.lanes = palloc0(sizeof(Lane) * kafka_npartitions(kafka));
	turn.values = palloc(sizeof(Datum) * stream->desc->natts);
	turn.nulls = palloc(sizeof(bool) * stream->desc->natts);
	turn.needs = messages_needs(stream);

	if (stream->parallelism == 1 && has_backlog(&turn))
		affinity_gather();
	PG_TRY();
	{
		stage_messages(&turn, segment);
	}
	PG_FINALLY();
	{
		affinity_release();
	}
	PG_END_TRY();

	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		seal_chunk(&turn, &turn.lanes[slot]);
	write_packed(&turn, segment);
	kafka->segment_bytes[kafka->segment] = segment_close(segment);
	if (turn.lost)
		feeds_close(kafka, feed);
}

static void
prepare_decoder(KafkaIntake *kafka)
{
	MemoryContext caller = MemoryContextSwitchTo(kafka->decoder_memory);

	MemoryContextReset(kafka->decoder_memory);
	kafka->edition = shared_ticket();
	kafka->codec = chunk_codec(kafka->intake->stream);
	kafka->decoder = decoder_create(kafka->intake->stream);
	if (kafka->intake->stream->envelope != ENVELOPE_NONE)
		kafka->envelope = envelope_create(kafka->intake->stream);
	MemoryContextSwitchTo(caller);
}

static bool
is_ready(const KafkaIntake *kafka, int feed)
{
	if (kafka->held_up)
		return kafka->held_up == &kafka->feeds[feed];
	return kafka->feeds[feed].id != 0 && fetchers_have_messages(kafka->feeds[feed].fetchers) &&
		   !pacing_is_throttled(kafka, feed);
}

void
ingest_turn(KafkaIntake *kafka, Tally *tally)
{
	const Stream *stream = kafka->intake->stream;

	for (int feed = 0; feed < MAX_FEEDS && kafka->intake->failure == NULL; feed++)
	{
		Identity worker;

		if (!is_ready(kafka, feed))
			continue;

		/* Emptying a segment locks readers out of it, so that gets a short turn to itself. */
		if (pacing_segment_is_full(kafka))
		{
			if (pacing_rotate(kafka, &kafka->feeds[feed]))
				return;
			intake_due_in(kafka->intake, INTAKE_RETRY_MS);
			continue;
		}
		worker = identity_assume(stream->owner, decoder_settings(stream));
		if (kafka->decoder == NULL)
			prepare_decoder(kafka);
		run_feed(kafka, tally, feed);
		identity_restore(worker);
	}
}
