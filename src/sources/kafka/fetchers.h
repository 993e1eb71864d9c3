/*
 * fetchers.h
 *	  The consumers of one feed, each with a share of its partitions.
 *
 * A consumer has one thread for each broker, which decrypts, decompresses and parses all that the
 * broker sends.  Several spread that work.  Together they behave as one client (client.h).
 */
#ifndef STREAMING_KAFKA_FETCHERS_H
#define STREAMING_KAFKA_FETCHERS_H

#include "sources/kafka/client.h"

typedef struct Fetchers
{
	int count;
	int npartitions; /* when they were opened */
	int turn;		 /* the slot whose consumer is asked first the next time */
	KafkaClient *clients[FLEXIBLE_ARRAY_MEMBER];
} Fetchers;

/* No more than the stream's parallelism, or than it has partitions. */
extern Fetchers *fetchers_open(MemoryContext memory, const Connection *connection, int npartitions,
							   int parallelism);
extern void fetchers_close(Fetchers *fetchers);

extern bool fetchers_have_messages(const Fetchers *fetchers);
extern int fetchers_consume(Fetchers *fetchers, rd_kafka_message_t **messages, int most,
							int wait_ms);
extern int fetchers_topic_of(const Fetchers *fetchers, const rd_kafka_message_t *message);
extern bool fetchers_have_sought_leaders(const Fetchers *fetchers, bool reset);

/* A partition keeps its slot, and so its consumer, which keeps its messages in order. */
static inline KafkaClient *
fetchers_client_for(const Fetchers *fetchers, int slot)
{
	return fetchers->clients[slot % fetchers->count];
}

#endif
