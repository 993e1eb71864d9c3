/*
 * bookmark.c
 *	  A sink's position, kept by the brokers.
 *
 * It is the metadata of a consumer group's offset for the topic's first partition, since a
 * transaction can commit that with no topic of our own.  Brokers take 4096 bytes of metadata, so a
 * position in very many partitions is cut into pieces, each with a group.  A piece reads
 * "<writer>+<text>", or "<writer>=<text>" if it is the last.
 *
 * No server header is included here, so that nothing can call the server by mistake.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sinks/kafka/bookmark.h"

#define PIECE_HEAD (WRITER_LENGTH + 1)
#define PIECE_TEXT 4000
#define PIECE_SIZE (PIECE_HEAD + PIECE_TEXT + 1)
#define GROUP_SIZE 80

#define READING "read the sink's position from Kafka"
#define WRITING "store the sink's position in Kafka"

/* How long to look for a rival, when the brokers may just be down. */
#define GLANCE_TIMEOUT_MS 3000

static void
name_group(const KafkaLink *link, int number, char *group)
{
	snprintf(group, GROUP_SIZE, "%s-%d", link->id, number);
}

static rd_kafka_topic_partition_list_t *
first_partition(const KafkaLink *link)
{
	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);

	rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(link->topic), 0);
	return list;
}

static bool
write_piece(KafkaLink *link, int number, const char *piece)
{
	rd_kafka_topic_partition_list_t *list;
	rd_kafka_consumer_group_metadata_t *metadata;
	rd_kafka_error_t *error;
	char group[GROUP_SIZE];
	char *copy = strdup(piece);

	if (copy == NULL)
		return exchange_fail(link, WRITING, "out of memory");
	name_group(link, number, group);
	metadata = rd_kafka_consumer_group_metadata_new(group);

	/* The offset means nothing, but one that is not valid would be left out in silence. */
	list = first_partition(link);
	list->elems->offset = 0;
	list->elems->metadata = copy;
	list->elems->metadata_size = strlen(copy);
	error =
		rd_kafka_send_offsets_to_transaction(link->producer, list, metadata, REST_OF_TRANSACTION);
	rd_kafka_topic_partition_list_destroy(list);
	rd_kafka_consumer_group_metadata_destroy(metadata);
	return exchange_check(link, WRITING, error);
}

bool
bookmark_write(KafkaLink *link)
{
	const char *rest = link->position;

	for (int number = 0;; number++, rest += PIECE_TEXT)
	{
		bool is_last = strlen(rest) <= PIECE_TEXT;
		char piece[PIECE_SIZE];

		snprintf(piece, sizeof(piece), "%s%c%.*s", link->writer, is_last ? '=' : '+', PIECE_TEXT,
				 rest);
		if (!write_piece(link, number, piece))
			return false;
		if (is_last)
			return true;
	}
}

/* With read_committed, it asks for stable offsets: those with no transaction under way. */
static rd_kafka_t *
open_reader(KafkaLink *link, int number, bool stable)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_dup(link->reader_conf);
	const char *isolation = stable ? "read_committed" : "read_uncommitted";
	rd_kafka_t *reader = NULL;
	char group[GROUP_SIZE];
	char error[512];

	name_group(link, number, group);
	if (rd_kafka_conf_set(conf, "group.id", group, error, sizeof(error)) ||
		rd_kafka_conf_set(conf, "isolation.level", isolation, error, sizeof(error)) ||
		(reader = rd_kafka_new(RD_KAFKA_CONSUMER, conf, error, sizeof(error))) == NULL)
	{
		rd_kafka_conf_destroy(conf);
		exchange_fail(link, READING, error);
	}
	return reader;
}

static void *
destroy_reader(void *reader)
{
	rd_kafka_destroy_flags(reader, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
	return NULL;
}

static void
close_reader(rd_kafka_t *reader)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, destroy_reader, reader) == 0)
		pthread_detach(thread);
	else
		destroy_reader(reader);
}

/* The piece is empty if the group has no offset. */
static rd_kafka_resp_err_t
fetch_piece(KafkaLink *link, int number, bool stable, char *piece)
{
	rd_kafka_t *reader = open_reader(link, number, stable);
	rd_kafka_topic_partition_list_t *list;
	rd_kafka_resp_err_t error;

	if (reader == NULL)
		return RD_KAFKA_RESP_ERR__FAIL;
	list = first_partition(link);
	error = rd_kafka_committed(reader, list, stable ? EXCHANGE_TIMEOUT_MS : GLANCE_TIMEOUT_MS);
	if (!error)
		error = list->elems->err;
	piece[0] = '\0';
	if (!error && list->elems->offset >= 0)
		snprintf(piece, PIECE_SIZE, "%.*s", (int) list->elems->metadata_size,
				 list->elems->metadata ? (char *) list->elems->metadata : "");
	rd_kafka_topic_partition_list_destroy(list);
	close_reader(reader);
	return error;
}

/*
 * Our predecessors' transactions have ended, so one that still holds the group is a stranger's, or
 * hangs in the brokers.  We could abort the second kind, but cannot know if its records count.
 */
static bool
read_piece(KafkaLink *link, int number, char *piece)
{
	rd_kafka_resp_err_t error = fetch_piece(link, number, true, piece);
	char group[GROUP_SIZE];
	char cause[GROUP_SIZE + 200];

	if (error != RD_KAFKA_RESP_ERR__TIMED_OUT || fetch_piece(link, number, false, piece))
		return !error || exchange_fail(link, READING, rd_kafka_err2str(error));
	name_group(link, number, group);
	snprintf(
		cause, sizeof(cause),
		"an unfinished transaction seems to hold consumer group \"%s\". If that lasts, find and abort "
		"it with kafka-transactions.sh.",
		group);
	return exchange_fail(link, READING, cause);
}

static bool
extend_position(KafkaLink *link, const char *text)
{
	size_t length = link->position ? strlen(link->position) : 0;
	char *longer = realloc(link->position, length + strlen(text) + 1);

	if (longer == NULL)
		return exchange_fail(link, READING, "out of memory");
	memcpy(longer + length, text, strlen(text) + 1);
	link->position = longer;
	return true;
}

/* If a rival commits between the reading of two pieces, their writers differ. */
bool
bookmark_read(KafkaLink *link)
{
	char piece[PIECE_SIZE];
	char writer[WRITER_LENGTH];

	for (int number = 0; read_piece(link, number, piece); number++)
	{
		if (number == 0 && piece[0] == '\0')
			return extend_position(link, "");
		if (strlen(piece) < PIECE_HEAD || (number > 0 && memcmp(piece, writer, WRITER_LENGTH) != 0))
			return exchange_fail(link, READING, "something else has changed its consumer groups");
		memcpy(writer, piece, WRITER_LENGTH);
		if (!extend_position(link, piece + PIECE_HEAD))
			return false;
		if (piece[WRITER_LENGTH] != '+')
			return true;
	}
	return false;
}

bool
bookmark_is_anothers(KafkaLink *link)
{
	char piece[PIECE_SIZE];

	return !fetch_piece(link, 0, false, piece) && piece[0] != '\0' &&
		   strncmp(piece, link->writer, WRITER_LENGTH) != 0;
}
