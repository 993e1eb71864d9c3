"""The workload in Spark's real-time mode, which has no batches to wait for.

It delivers at least once and cannot write to the memory sink, so its results go to a topic.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from confluent_kafka import Consumer, TopicPartition

from bench.engine import BACKLOG_TIMEOUT, POLL_PAUSE, Sighting
from bench.sampling import sampling
from bench.spark import Session
from bench.workload import PARTITIONS, Answer
from tools.waiting import wait_for

# Spark pauses to checkpoint this often, which with the default run is never.
CHECKPOINT_INTERVAL = "5 minutes"
MESSAGES_PER_LOOK = 10_000


class RealTime:
    name = "spark, real-time mode"

    def __init__(self, session: Session) -> None:
        # Every task runs all the time: one for each partition, and one that aggregates.
        session.restart({"spark.master": f"local[{PARTITIONS + 1}]"})
        self._session = session
        self._answer: Answer = {}
        self._events = 0

    @contextmanager
    def follow(self, topic: str) -> Iterator[list[Sighting]]:
        broker = self._session.broker
        results = broker.create_topic()
        with self._query(topic, results) as is_active, broker.consumer() as consumer:
            consumer.assign([TopicPartition(results, 0, 0)])
            with sampling(lambda: self._look(consumer), POLL_PAUSE) as sightings:
                yield sightings
                produced = sum(broker.offsets(topic, number)[1] for number in range(PARTITIONS))
                wait_for(
                    lambda: self._events >= produced or not is_active(),
                    "Spark to reach the end of the topic",
                    timeout=BACKLOG_TIMEOUT,
                )

    def take_answer(self) -> Answer:
        answer, self._answer, self._events = self._answer, {}, 0
        return answer

    @contextmanager
    def _query(self, topic: str, results: str) -> Iterator[Callable[[], bool]]:
        session = self._session
        lines = session.totals(topic).selectExpr(
            "concat_ws(',', window, campaign_id, events, total, mean) AS value"
        )
        sink = {"kafka.bootstrap.servers": session.broker.brokers, "topic": results}
        writer = session.writer(lines, "kafka").options(**sink)
        query = writer.trigger(realTime=CHECKPOINT_INTERVAL).start()
        try:
            yield lambda: query.isActive
        finally:
            # Stopping interrupts the tasks, and each logs that as an error.
            session.spark.sparkContext.setLogLevel("OFF")
            query.stop()

    def _look(self, consumer: Consumer) -> Sighting:
        for message in consumer.consume(MESSAGES_PER_LOOK, timeout=0):
            if not message.error() and (line := message.value()):
                window, campaign, events, total, mean = line.split(b",")
                group = int(window), int(campaign)
                self._events += int(events) - self._answer.get(group, (0,))[0]
                self._answer[group] = int(events), int(total), float(mean)
        return Sighting(time.time(), self._events)
