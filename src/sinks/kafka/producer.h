/*
 * producer.h
 *	  A transactional librdkafka producer, made safe to use in a worker.
 *
 * It has one exchange under way at a time, whose end wakes the worker.  Nothing here waits.
 */
#ifndef STREAMING_KAFKA_PRODUCER_H
#define STREAMING_KAFKA_PRODUCER_H

#include "catalog/connection.h"
#include "sinks/kafka/exchange.h"
#include "sinks/sink.h"

/* The most bytes of records that go to a partition at once, if the topic allows. */
#define PRODUCER_BATCH_BYTES 1000000

typedef struct Producer Producer;

extern Producer *producer_open(const Sink *sink, const Connection *connection, int64 batch_bytes);

/* A transaction that has not begun to commit is aborted. */
extern void producer_close(Producer *producer);

/* Only while no exchange is under way. */
extern KafkaLink *producer_link(Producer *producer);
extern void producer_begin(Producer *producer, Exchange exchange);

/* Would producer_is_busy() now find that an exchange has ended? */
extern bool producer_has_news(Producer *producer);

/* Also writes pending log lines.  While it is busy, *trouble says why that is taking long. */
extern bool producer_is_busy(Producer *producer, const char **trouble);

/* Is a busy one waiting for what may never come?  It should then be closed. */
extern bool producer_is_stuck(Producer *producer);

/* The last error that the library has met during the present or the last exchange, or "". */
extern const char *producer_last_complaint(const Producer *producer);

#endif
