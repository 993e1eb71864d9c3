/*
 * fetchers.c
 *	  The consumers of one feed, each with a share of its partitions.
 */
#include "postgres.h"

#include "sources/kafka/fetchers.h"

Fetchers *
fetchers_open(MemoryContext memory, const Connection *connection, int npartitions, int parallelism)
{
	int count = Min(parallelism, npartitions);
	Fetchers *fetchers =
		MemoryContextAllocZero(memory, offsetof(Fetchers, clients) + sizeof(void *) * count);

	fetchers->npartitions = npartitions;
	PG_TRY();
	{
		for (; fetchers->count < count; fetchers->count++)
			fetchers->clients[fetchers->count] =
				client_open(connection, (npartitions + count - 1) / count);
	}
	PG_CATCH();
	{
		fetchers_close(fetchers);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return fetchers;
}

void
fetchers_close(Fetchers *fetchers)
{
	for (int i = 0; i < fetchers->count; i++)
		client_close(fetchers->clients[i]);
	pfree(fetchers);
}

bool
fetchers_have_messages(const Fetchers *fetchers)
{
	for (int i = 0; i < fetchers->count; i++)
		if (client_has_messages(fetchers->clients[i]))
			return true;
	return false;
}

/* Each comes first once for each of its partitions, so that none falls behind in event time. */
int
fetchers_consume(Fetchers *fetchers, rd_kafka_message_t **messages, int most, int wait_ms)
{
	int first = fetchers->turn;
	int share_of_wait = (wait_ms + fetchers->count - 1) / fetchers->count;
	int taken = 0;

	fetchers->turn = (first + 1) % fetchers->npartitions;
	for (int i = 0; i < fetchers->count && taken < most; i++)
		taken += client_consume(fetchers->clients[(first + i) % fetchers->count], messages + taken,
								most - taken, share_of_wait);
	return taken;
}

int
fetchers_topic_of(const Fetchers *fetchers, const rd_kafka_message_t *message)
{
	int topic = -1;

	for (int i = 0; i < fetchers->count && topic < 0; i++)
		topic = client_topic_of(fetchers->clients[i], message);
	return topic;
}

bool
fetchers_have_sought_leaders(const Fetchers *fetchers, bool reset)
{
	bool have = false;

	for (int i = 0; i < fetchers->count; i++)
		have |= client_has_sought_leaders(fetchers->clients[i], reset);
	return have;
}
