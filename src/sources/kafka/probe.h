/*
 * probe.h
 *	  Asking the brokers which partitions there are, and what offsets they hold.
 *
 * This blocks, so it runs on a thread of its own, and must not call the server.
 */
#ifndef STREAMING_KAFKA_PROBE_H
#define STREAMING_KAFKA_PROBE_H

#include <librdkafka/rdkafka.h>

#define PROBE_NO_TIME (-1)

/* The offsets mean nothing if there is an error. */
typedef struct ProbedPartition
{
	int32_t id;
	int32_t leader;
	rd_kafka_resp_err_t error;
	int64_t low;
	int64_t end;	 /* where the committed messages end */
	int64_t at_time; /* the first message from the probe's time on, or the end */
} ProbedPartition;

typedef struct ProbedTopic
{
	rd_kafka_resp_err_t error;
	int npartitions;
	ProbedPartition *partitions;
} ProbedTopic;

typedef struct Probe
{
	int ntopics;
	ProbedTopic topics[];
} Probe;

/* The time is in Unix milliseconds, or PROBE_NO_TIME.  Returns NULL if memory runs out. */
extern Probe *probe_run(rd_kafka_t *handle, rd_kafka_topic_t *const *topics, int ntopics,
						int64_t time);

/* Takes NULL too. */
extern void probe_free(Probe *probe);

#endif
