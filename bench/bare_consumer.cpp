/*
 * bare_consumer.cpp
 *	  Consumes the benchmark's events and decodes their three fields, and does nothing else.
 *
 * Usage: bare_consumer BROKERS TOPIC PARTITIONS EVENTS.  It prints the sum of the amounts, and a
 * sum of the other fields that keeps the compiler from skipping them.  It is a bound for an engine,
 * and so takes the quickest way at each step: one processor, callbacks, and a single form of time.
 */
#include <librdkafka/rdkafka.h>
#include <malloc.h>
#include <sched.h>
#include <simdjson.h>

#include <cstring>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{

struct Totals
{
	simdjson::ondemand::parser parser;
	std::vector<char> padded;
	int64_t events = 0;
	int64_t amount = 0;
	int64_t others = 0;
};

int64_t
number_at(std::string_view text, size_t first, size_t length)
{
	int64_t number = 0;

	for (char digit : text.substr(first, length))
		number = number * 10 + (digit - '0');
	return number;
}

/* Of a quoted time like "2025-01-01T00:00:00.000Z", within its month. */
int64_t
milliseconds_of(std::string_view time)
{
	int64_t hours = number_at(time, 9, 2) * 24 + number_at(time, 12, 2);
	int64_t seconds = (hours * 60 + number_at(time, 15, 2)) * 60 + number_at(time, 18, 2);

	return seconds * 1000 + number_at(time, 21, 3);
}

void
decode(rd_kafka_message_t *message, void *argument)
{
	auto &totals = *static_cast<Totals *>(argument);

	if (message->err)
		throw std::runtime_error(rd_kafka_message_errstr(message));
	if (totals.padded.size() < message->len + simdjson::SIMDJSON_PADDING)
		totals.padded.resize(message->len + simdjson::SIMDJSON_PADDING);
	memcpy(totals.padded.data(), message->payload, message->len);

	simdjson::ondemand::document event =
		totals.parser.iterate(totals.padded.data(), message->len, totals.padded.size());

	totals.others += milliseconds_of(event.find_field("ts").raw_json_token());
	totals.others += int64_t(event.find_field("campaign_id"));
	totals.amount += int64_t(event.find_field("amount"));
	totals.events++;
}

rd_kafka_t *
connect_to(const char *brokers)
{
	/* The extension's fetches.  Before 2.2 a full queue stops them for a second, so it is long. */
	const char *const properties[][2] = {
		{"bootstrap.servers", brokers},		{"enable.auto.commit", "false"},
		{"auto.commit.enable", "false"},	{"enable.auto.offset.store", "false"},
		{"fetch.max.bytes", "8388608"},		{"max.partition.fetch.bytes", "2097152"},
		{"queued.min.messages", "1000000"}, {"queued.max.messages.kbytes", "320000"},
	};
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	rd_kafka_t *client;
	char error[512];

	for (const auto &property : properties)
		if (rd_kafka_conf_set(conf, property[0], property[1], error, sizeof(error)))
			throw std::runtime_error(error);
	if ((client = rd_kafka_new(RD_KAFKA_CONSUMER, conf, error, sizeof(error))) == nullptr)
		throw std::runtime_error(error);
	return client;
}

void
keep_to_one_processor()
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(sched_getcpu(), &only);
	sched_setaffinity(0, sizeof(only), &only);
}

void
consume(const char *brokers, const char *name, int partitions, int64_t events)
{
	rd_kafka_t *client = connect_to(brokers);
	rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, nullptr);
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
	Totals totals;

	for (int partition = 0; partition < partitions; partition++)
		if (rd_kafka_consume_start_queue(topic, partition, 0, queue) != 0)
			throw std::runtime_error(rd_kafka_err2str(rd_kafka_last_error()));
	while (totals.events < events)
		rd_kafka_consume_callback_queue(queue, 100, decode, &totals);
	std::cout << totals.amount << ' ' << totals.others << '\n';
}

} // namespace

int
main(int argc, char **argv)
try
{
	if (argc != 5)
		throw std::runtime_error("usage: bare_consumer BROKERS TOPIC PARTITIONS EVENTS");
	keep_to_one_processor();

	/* As in a worker, or each fetch would fault its memory in again. */
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, 512 << 20);
	consume(argv[1], argv[2], std::stoi(argv[3]), std::stoll(argv[4]));
	return 0;
}
catch (const std::exception &error)
{
	std::cerr << error.what() << '\n';
	return 1;
}
