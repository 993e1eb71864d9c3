/*
 * producer.c
 *	  A transactional librdkafka producer, made safe to use in a worker.
 */
#include "postgres.h"

#include <unistd.h>

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "sinks/kafka/options.h"
#include "sinks/kafka/producer.h"
#include "sources/kafka/handle.h"
#include "workers/wakeup.h"

/* An exchange that has taken this long is worth a word to users, though nothing has failed. */
#define PATIENCE_MS 3000

/* A transaction may stand still for this part of its timeout, and EXCHANGE_TIMEOUT_MS at least. */
#define HALTS_PER_TIMEOUT 6

struct Producer
{
	KafkaLink link;
	rd_kafka_queue_t *events;
	int wakeup;
	char complaint[512];

	Exchange exchange;
	bool has_thread; /* which has yet to be joined */
	pthread_t thread;
	TimestampTz began;
	atomic_bool ended;

	TimestampTz looked; /* at the exchange, the last time */
	int unsent;			/* records, then */
	int64 halt;			/* how long their number had been the same */
	int64 longest_halt;
};

static const char *const properties[][2] = {
	/* As Java's producers do, so that both put a key in the same partition. */
	{"partitioner", "murmur2_random"},

	/* A commit sends what is left at once. */
	{"linger.ms", "100"},
	{"batch.num.messages", "100000"},

	/* Nearly every transaction is turned away once, while its predecessor is being finished. */
	{"retry.backoff.ms", "2"},

	/* Records have been judged by the topic's own limit, and are in memory already. */
	{"message.max.bytes", "1000000000"},
	{"queue.buffering.max.kbytes", "2097151"},
	{"queue.buffering.max.messages", "200000"},
	{"delivery.report.only.error", "true"},
};

static rd_kafka_t *
create_handle(const KafkaSinkOptions *options, const Connection *connection, const char *id,
			  int64 batch_bytes)
{
	rd_kafka_conf_t *conf = handle_configure(connection);

	for (size_t i = 0; i < lengthof(properties); i++)
		handle_set(conf, properties[i][0], properties[i][1]);
	handle_set(conf, "transactional.id", id);
	handle_set(conf, "transaction.timeout.ms",
			   psprintf("%d", (int) (options->transaction_timeout / 1000)));
	handle_set(conf, "batch.size", psprintf("%d", (int) Max(batch_bytes, 1)));
	handle_set(conf, "compression.type", kafka_compressions[options->compression]);
	return handle_create(RD_KAFKA_PRODUCER, conf);
}

static void
connect_link(Producer *producer, const Sink *sink, const Connection *connection, int64 batch_bytes)
{
	const KafkaSinkOptions *options = sink->target_options;
	KafkaLink *link = &producer->link;
	char random[WRITER_LENGTH / 2];

	if (!pg_strong_random(random, sizeof(random)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate a random name"));
	hex_encode(random, sizeof(random), link->writer);
	snprintf(link->id, sizeof(link->id), "streaming-%s", sink->token);
	producer->longest_halt =
		Max(options->transaction_timeout / HALTS_PER_TIMEOUT, (int64) EXCHANGE_TIMEOUT_MS * 1000);
	producer->wakeup = wakeup_descriptor();
	link->reader_conf = handle_configure(connection);
	link->producer = create_handle(options, connection, link->id, batch_bytes);
	producer->events = rd_kafka_queue_get_main(link->producer);
	handle_check_allocation(link->topic = rd_kafka_topic_new(link->producer, options->topic, NULL));
}

Producer *
producer_open(const Sink *sink, const Connection *connection, int64 batch_bytes)
{
	Producer *producer = calloc(1, sizeof(Producer));

	handle_check_allocation(producer);
	PG_TRY();
	{
		connect_link(producer, sink, connection, batch_bytes);
	}
	PG_CATCH();
	{
		producer_close(producer);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return producer;
}

static void *
destroy(void *argument)
{
	Producer *producer = argument;
	KafkaLink *link = &producer->link;

	/* The library counts a failed record as under way until its report has been taken. */
	while (producer->has_thread && !atomic_load(&producer->ended))
		rd_kafka_event_destroy(rd_kafka_queue_poll(producer->events, 100));
	if (producer->has_thread)
		pthread_join(producer->thread, NULL);
	if (link->topic)
		rd_kafka_topic_destroy(link->topic);
	if (link->producer)
	{
		rd_kafka_queue_destroy(producer->events);
		rd_kafka_destroy(link->producer);
	}
	if (link->reader_conf)
		rd_kafka_conf_destroy(link->reader_conf);
	free(link->outbox.data);
	free(link->position);
	free(producer);
	return NULL;
}

void
producer_close(Producer *producer)
{
	atomic_store(&producer->link.abandoned, true);
	handle_close_in_background(destroy, producer);
}

KafkaLink *
producer_link(Producer *producer)
{
	Assert(!producer->has_thread);
	return &producer->link;
}

static void *
run_exchange(void *argument)
{
	Producer *producer = argument;

	producer->exchange(&producer->link);
	atomic_store(&producer->ended, true);

	/* If the pipe is full, the worker is about to wake anyway. */
	return write(producer->wakeup, "x", 1) < 0 ? NULL : producer;
}

void
producer_begin(Producer *producer, Exchange exchange)
{
	producer->exchange = exchange;
	producer->began = producer->looked = GetCurrentTimestamp();
	producer->halt = 0;
	producer->complaint[0] = '\0';
	atomic_store(&producer->ended, false);
	producer->thread = handle_start_thread(run_exchange, producer);
	producer->has_thread = true;
}

bool
producer_has_news(Producer *producer)
{
	return producer->has_thread && atomic_load(&producer->ended);
}

bool
producer_is_busy(Producer *producer, const char **trouble)
{
	bool all_brokers_down = false;
	char *complaint = handle_drain_events(producer->events, &all_brokers_down);

	if (complaint)
		strlcpy(producer->complaint, complaint, sizeof(producer->complaint));
	if (producer_has_news(producer))
	{
		pthread_join(producer->thread, NULL);
		producer->has_thread = false;
	}
	if (!producer->has_thread)
		return false;
	if (producer->complaint[0] != '\0')
		*trouble = psprintf("waiting for the Kafka brokers: %s", producer->complaint);
	else if (TimestampDifferenceExceeds(producer->began, GetCurrentTimestamp(), PATIENCE_MS))
		*trouble = "waiting for the Kafka brokers to answer";
	return true;
}

/*
 * From version 2.10 the library forgets a broker that leaves the cluster, as each does in a rolling
 * restart, and may then wait for it for ever (librdkafka #5511).  A new client finds its successor.
 * The other exchanges have timeouts that hold.
 */
bool
producer_is_stuck(Producer *producer)
{
	int unsent = rd_kafka_outq_len(producer->link.producer);
	TimestampTz now = GetCurrentTimestamp();

	/* If the whole process was frozen, the thread must first get to see whether it has a rival. */
	producer->halt += Min(now - producer->looked, USECS_PER_SEC);
	if (unsent != producer->unsent)
		producer->halt = 0;
	producer->looked = now;
	producer->unsent = unsent;
	return producer->exchange == exchange_commit && producer->halt > producer->longest_halt;
}

const char *
producer_last_complaint(const Producer *producer)
{
	return producer->complaint;
}
