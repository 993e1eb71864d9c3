/*
 * kafka.c
 *	  The Kafka source: the turn of its intake, and how readers get at what that has staged.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "sources/kafka/kafka.h"
#include "sources/senders.h"
#include "workers/barrier.h"

typedef struct KafkaPeek
{
	StreamReport report;
	int slot;
	int64 offset;
} KafkaPeek;

static void
kafka_create(const Stream *stream, Object *object)
{
	decoder_check(stream);
}

static Connection *
load_connection(const Stream *stream)
{
	return connection_load(stream->server, stream->brokers, stream->owner);
}

/* Returns NULL if staging is being read, and so cannot be emptied yet. */
static KafkaIntake *
start_intake(Intake *intake)
{
	MemoryContext memory;
	MemoryContext caller;
	KafkaIntake *kafka;

	segments_create(intake->stream);
	for (int segment = 0; segment < STAGING_SEGMENTS; segment++)
		if (!segment_empty(intake->stream, segment))
			return NULL;

	memory = AllocSetContextCreate(intake->memory, "kafka intake", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(memory);
	kafka = palloc0(sizeof(KafkaIntake));
	kafka->intake = intake;
	kafka->memory = memory;
	kafka->connection = load_connection(intake->stream);
	kafka->parallelism = (int) intake->stream->parallelism;
	kafka->partitions = palloc(0);
	kafka->time_wanted = kafka->probed_time = DT_NOBEGIN;
	kafka->decoder_memory = AllocSetContextCreate(memory, "decoder", ALLOCSET_DEFAULT_SIZES);
	intake->report.partitions = palloc(0);
	intake->health = HEALTH_WAITING;
	board_set_text(intake->error, psprintf("connecting to %s", kafka->connection->brokers));
	MemoryContextSwitchTo(caller);
	roster_load(kafka);
	kafka->prober = client_open(kafka->connection, 0);
	return kafka;
}

static void
kafka_stop(Intake *intake)
{
	KafkaIntake *kafka = intake->state;

	ingest_release_messages(kafka);
	for (int feed = 0; feed < MAX_FEEDS; feed++)
		feeds_close(kafka, feed);
	probe_free(kafka->probe);
	client_close(kafka->prober);
}

/* Raises an error if the owner has lost a right.  With other settings, the intake starts over. */
static void
redefine(Intake *intake)
{
	KafkaIntake *kafka = intake->state;

	kafka->decoder = NULL;
	if (connection_equal(kafka->connection, load_connection(intake->stream)) &&
		kafka->parallelism == intake->stream->parallelism)
		return;
	kafka_stop(intake);
	intake->state = NULL;
	intake->report = (StreamReport){.quiet_since = DT_NOEND};
	MemoryContextDelete(kafka->memory);
}

/* Does a feed have messages that must wait for readers, or ones that need not? */
static bool
has_messages(const KafkaIntake *kafka, bool held_back)
{
	for (int feed = 0; feed < MAX_FEEDS && kafka->held_up == NULL; feed++)
		if (kafka->feeds[feed].id != 0 && fetchers_have_messages(kafka->feeds[feed].fetchers) &&
			held_back == (kafka->blocked_since != 0 || pacing_is_throttled(kafka, feed)))
			return true;
	return false;
}

static bool
kafka_poll(Intake *intake)
{
	KafkaIntake *kafka = intake->state;

	return survey_poll(kafka) || (kafka->held_since == 0 && has_messages(kafka, false)) ||
		   (!intake->report.throttled && has_messages(kafka, true));
}

/* A feed that is behind the start of a partition may have fetched the rest in time. */
static bool
is_being_fed(const KafkaIntake *kafka, int slot)
{
	const PartitionReport *report = kafka_report(kafka, slot);

	for (int feed = 0; feed < MAX_FEEDS; feed++)
		if (report->staged[feed].feed != 0 && report->staged[feed].next < report->low)
			return true;
	return false;
}

static Tally
open_tally(const KafkaIntake *kafka)
{
	int32 id = kafka->intake->stream->object->id;
	Tally tally = {input_load(id, id)};

	tally.positions = feeds_positions_by_slot(kafka, tally.input);
	tally.moved = palloc0(sizeof(bool) * kafka_npartitions(kafka));
	tally.counters = counters_load(id);

	/* What has expired is for the readers to answer for.  The stream no longer lags by it. */
	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
	{
		Position *own = tally.positions[slot];

		tally.moved[slot] =
			own && own->next_offset < kafka_report(kafka, slot)->low && !is_being_fed(kafka, slot);
		if (tally.moved[slot])
			own->next_offset = kafka_report(kafka, slot)->low;
	}
	return tally;
}

static void
close_tally(const KafkaIntake *kafka, Tally *tally)
{
	Horizon horizon = HORIZON_EMPTY;
	TimestampTz watermark;
	bool changed = false;

	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
	{
		const PartitionReport *report = kafka_report(kafka, slot);
		Position *own = tally->positions[slot];

		horizon_add_position(&horizon, slot, kafka->intake->stream, own,
							 own && report->idle && own->next_offset >= report->end);
		if (own)
			tally->moved[slot] |= lineage_store(&kafka->partitions[slot].lineage, own);
		if (tally->moved[slot])
			position_save(tally->input, own);
		changed |= tally->moved[slot];
	}
	watermark = horizon_watermark(&horizon, kafka->intake->stream->watermark_delay);
	if (changed || watermark > tally->counters.watermark)
	{
		tally->counters.watermark = Max(tally->counters.watermark, watermark);
		counters_save(&tally->counters);
	}
}

/* What is staged from a log that has since shrunk must not be mistaken for its new messages. */
static void
close_overrun_feeds(KafkaIntake *kafka)
{
	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		for (int feed = 0; feed < MAX_FEEDS; feed++)
			if (kafka_report(kafka, slot)->staged[feed].feed != 0 &&
				kafka_report(kafka, slot)->staged[feed].next > kafka_report(kafka, slot)->end)
				feeds_close(kafka, feed);
}

static void
kafka_work(Intake *intake)
{
	KafkaIntake *kafka;
	bool news;
	Tally tally;

	if (intake->state && intake->redefined)
		redefine(intake);
	if (intake->state == NULL && (intake->state = start_intake(intake)) == NULL)
	{
		intake_due_in(intake, INTAKE_RETRY_MS);
		return;
	}
	kafka = intake->state;

	news = survey_apply_probe(kafka) | (intake->pokes != 0) | kafka->replan;
	if (news)
	{
		kafka->replan = false;
		close_overrun_feeds(kafka);
		feeds_admit_readers(kafka);
	}
	tally = open_tally(kafka);

	/* After an error, the brokers must be asked again before a feed is opened on what they said. */
	if ((news || has_messages(kafka, true) || pacing_segment_is_full(kafka)) &&
		kafka->feed_lost < kafka->surveyed)
		feeds_plan(kafka, &tally);
	if (!lineage_holds_feeds(kafka))
		ingest_turn(kafka, &tally);
	survey_conclude(kafka);
	close_tally(kafka, &tally);

	intake->report.throttled = has_messages(kafka, true);
	intake->report.staged_bytes = 0;
	for (int segment = 0; segment < STAGING_SEGMENTS; segment++)
		intake->report.staged_bytes += kafka->segment_bytes[segment];
	if (kafka->replan || kafka->held_up)
		intake_due_in(intake, INTAKE_RETRY_MS);
}

static List *
kafka_fetch(const Stream *stream, const StreamReport *report, int slot, int64 offset)
{
	const StagedRange *range = segments_range_for(&report->partitions[slot], offset);

	return range ? segments_read(stream, range, slot, offset) : NIL;
}

static const StagedRange *
foremost_range(const PartitionReport *partition)
{
	const StagedRange *foremost = &partition->staged[0];

	for (int feed = 1; feed < MAX_FEEDS; feed++)
		if (partition->staged[feed].next > foremost->next)
			foremost = &partition->staged[feed];
	return foremost;
}

static List *
kafka_peek(Peek *peek)
{
	KafkaPeek *at = peek->state;

	if (at == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(peek->memory);

		peek->state = at = palloc0(sizeof(KafkaPeek));
		at->report = board_copy(peek->stream->relid)->report;
		MemoryContextSwitchTo(caller);
	}
	for (; at->slot < at->report.npartitions; at->slot++, at->offset = 0)
	{
		const StagedRange *range = foremost_range(&at->report.partitions[at->slot]);

		at->offset = Max(at->offset, range->low);
		while (at->offset < range->next)
		{
			List *chunks = segments_read(peek->stream, range, at->slot, at->offset);

			/* If its segment has been emptied meanwhile, go on with the next. */
			at->offset = chunks ? ((Chunk *) llast(chunks))->next_offset :
								  range->segment_end[segments_holding(range, at->offset)];
			if (chunks)
				return chunks;
		}
	}
	return NIL;
}

static void
kafka_mark(const Stream *stream, TimestampTz watermark)
{
	StreamReport report = barrier_report(stream->object, DT_NOEND);

	if (report.npartitions == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("stream \"%s\" has no partitions yet", stream->name),
				errhint("Create its topic first."));
	for (int slot = 0; slot < report.npartitions; slot++)
	{
		PartitionReport *partition = &report.partitions[slot];

		mark_create(stream->object->id,
					&(Bound){partition->topic, partition->partition, partition->end, watermark});
	}
}

const Source kafka_source = {
	.create = kafka_create,
	.poll = kafka_poll,
	.work = kafka_work,
	.stop = kafka_stop,
	.fetch = kafka_fetch,
	.peek = kafka_peek,
	.mark = kafka_mark,
};
