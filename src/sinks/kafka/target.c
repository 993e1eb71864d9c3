/*
 * target.c
 *	  The target that sends each run to a Kafka topic in one transaction.
 *
 * Each callback starts an exchange, or finds that one has ended; none waits.  See the README.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "sinks/kafka/options.h"
#include "sinks/kafka/producer.h"
#include "sinks/kafka/records.h"
#include "sinks/position.h"
#include "sinks/targets.h"
#include "sources/kafka/handle.h"

/* How often to take the library's events: during an exchange, and otherwise. */
#define BUSY_LOOK_MS 200
#define IDLE_LOOK_MS 60000

/* The outbox is kept for the next run, unless it has grown beyond this. */
#define KEPT_OUTBOX_BYTES (1024 * 1024)

/* In the order in which they come.  The last two alternate. */
typedef enum Phase
{
	PHASE_SURVEYING,
	PHASE_FENCING,
	PHASE_UNCLAIMED, /* the frame has yet to accept the position */
	PHASE_READY,	 /* though the claim may be under way */
	PHASE_COMMITTING
} Phase;

typedef struct KafkaSink
{
	Phase phase;
	Connection *connection;
	Producer *producer;
	int64 batch_bytes;
	SinkSchemas *schemas;
	RecordMaker *maker;
	Outbox outbox; /* of the run that is being written; malloc'd */
} KafkaSink;

static void
kafka_check(const Sink *sink)
{
	kafka_sink_layout(sink);
	connection_check_right(((KafkaSinkOptions *) sink->target_options)->server, sink->owner);
	sink_schemas_derive(sink);
}

static Connection *
load_connection(const Sink *sink)
{
	const KafkaSinkOptions *options = sink->target_options;

	return connection_load(options->server, options->brokers, sink->owner);
}

static bool
kafka_is_outdated(const Sink *sink)
{
	return !connection_equal(((KafkaSink *) sink->state)->connection, load_connection(sink));
}

static void
look_again(Sink *sink, int milliseconds)
{
	sink->due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
}

/* Returns false, for the callback to do the same. */
static bool
begin(Sink *sink, Phase phase, Exchange exchange)
{
	KafkaSink *self = sink->state;

	producer_begin(self->producer, exchange);
	self->phase = phase;
	look_again(sink, BUSY_LOOK_MS);
	return false;
}

static void
fail(const Sink *sink, const char *error)
{
	const char *complaint = producer_last_complaint(((KafkaSink *) sink->state)->producer);

	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
			errmsg("topic \"%s\": %s", ((KafkaSinkOptions *) sink->target_options)->topic, error),
			complaint[0] ? errdetail("The client last reported: %s.", complaint) : 0);
}

/* Returns the link if the last exchange has succeeded.  Else it is under way, or the sink stops. */
static KafkaLink *
settle(Sink *sink)
{
	Producer *producer = ((KafkaSink *) sink->state)->producer;
	KafkaLink *link;

	if (producer_is_busy(producer, &sink->trouble))
	{
		if (producer_is_stuck(producer))
			fail(sink, "a Kafka transaction stands still, and is begun again with a new client. If "
					   "the brokers are only slow, raise transaction_timeout.");
		look_again(sink, BUSY_LOOK_MS);
		return NULL;
	}
	link = producer_link(producer);
	if (link->superseded)
	{
		sink->failure = "a copy of this database has taken the sink over. Drop the sink here, or "
						"stop the copy's and RESUME this one.";
		return NULL;
	}
	if (link->error[0] != '\0')
		fail(sink, link->error);
	look_again(sink, IDLE_LOOK_MS);
	return link;
}

static bool
connect_and_survey(Sink *sink, int64 batch_bytes)
{
	KafkaSink *self = sink->state;
	Producer *previous = self->producer;

	self->producer = producer_open(sink, self->connection, batch_bytes);
	self->batch_bytes = batch_bytes;
	if (previous)
		producer_close(previous);
	return begin(sink, PHASE_SURVEYING, exchange_survey);
}

static bool
kafka_open(Sink *sink, const char **position)
{
	KafkaSink *self = sink->state;
	MemoryContext caller;
	KafkaLink *link;

	if (self == NULL)
	{
		caller = MemoryContextSwitchTo(sink->memory);
		sink->state = self = palloc0(sizeof(KafkaSink));
		self->connection = load_connection(sink);
		self->schemas = sink_schemas_derive(sink);
		MemoryContextSwitchTo(caller);
		return connect_and_survey(sink, PRODUCER_BATCH_BYTES);
	}
	if ((link = settle(sink)) == NULL)
		return false;

	/* The size of its batches is fixed when a client is made. */
	if (link->rules.max_bytes < self->batch_bytes)
		return connect_and_survey(sink, link->rules.max_bytes);
	if (link->rules.needs_key && sink->options.sender > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a sender cannot write to a compacted topic"),
				errhint("Set the topic's cleanup.policy to \"delete\"."));
	if (self->phase == PHASE_SURVEYING)
		return begin(sink, PHASE_FENCING, exchange_fence);
	if (!sink_schemas_register(self->schemas, sink))
	{
		look_again(sink, BUSY_LOOK_MS);
		return false;
	}

	caller = MemoryContextSwitchTo(sink->memory);
	self->maker = records_prepare(sink, link->rules, self->schemas);
	MemoryContextSwitchTo(caller);
	if (link->position[0] != '\0')
		*position = pstrdup(link->position);
	if (position_is_outrun(sink, link->position))
		sink->failure = psprintf("Kafka has lost transactions that it had confirmed, so the topic "
								 "may lack rows. Drop the sink and create it again; or to go on "
								 "without them, delete consumer group \"%s-0\" and RESUME.",
								 link->id);
	self->phase = PHASE_UNCLAIMED;
	return true;
}

/* The claim is a transaction with no records, by which a predecessor can tell that it is one. */
static bool
kafka_tend(Sink *sink, bool finish)
{
	KafkaSink *self = sink->state;

	if (self->phase == PHASE_UNCLAIMED)
		return begin(sink, PHASE_READY, exchange_commit);
	return settle(sink) != NULL;
}

static void
kafka_write(Sink *sink, SinkBatch *batch)
{
	KafkaSink *self = sink->state;

	records_add(self->maker, batch, &self->outbox);
}

static void
kafka_add_note(Sink *sink, SenderNote note)
{
	KafkaSink *self = sink->state;

	records_add_note(self->maker, note, &self->outbox);
}

static void
swap_outboxes(KafkaSink *self, KafkaLink *link)
{
	Outbox ours = self->outbox;

	self->outbox = link->outbox;
	link->outbox = ours;
}

static bool
kafka_commit(Sink *sink, const SinkPosition *position)
{
	KafkaSink *self = sink->state;
	KafkaLink *link = settle(sink);

	if (link == NULL)
		return false;
	swap_outboxes(self, link);
	if (self->phase == PHASE_READY)
	{
		free(link->position);
		handle_check_allocation(link->position = strdup(position->text));
		return begin(sink, PHASE_COMMITTING, exchange_commit);
	}
	self->phase = PHASE_READY;
	self->outbox.length = 0;
	if (self->outbox.capacity > KEPT_OUTBOX_BYTES)
	{
		free(self->outbox.data);
		self->outbox = (Outbox){0};
	}
	return true;
}

static bool
kafka_has_news(const Sink *sink)
{
	const KafkaSink *self = sink->state;

	return self->producer && producer_has_news(self->producer);
}

static void
kafka_close(Sink *sink)
{
	KafkaSink *self = sink->state;

	if (self->producer)
		producer_close(self->producer);
	free(self->outbox.data);
}

const SinkTarget kafka_target = {
	.name = "kafka",
	.options = kafka_sink_options,
	.options_size = sizeof(KafkaSinkOptions),
	.external = true,
	.keys_are_bytes = true,
	.check = kafka_check,
	.open = kafka_open,
	.write = kafka_write,
	.add_note = kafka_add_note,
	.commit = kafka_commit,
	.tend = kafka_tend,
	.is_outdated = kafka_is_outdated,
	.has_news = kafka_has_news,
	.close = kafka_close,
};
