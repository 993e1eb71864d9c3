"""The events that all engines read, and the answer that all must give."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from operator import add

from tools import ToolError
from tools.kafka_broker import Broker
from tools.kafka_client import Producer

CAMPAIGNS = 1000
WINDOW_SECONDS = 10
WATERMARK_SECONDS = 5
PARTITIONS = 4
FIRST_SECOND = int(datetime(2025, 1, 1, tzinfo=timezone.utc).timestamp())

# A tick is one millisecond of event time, so a window holds 100,000 events.
EVENTS_PER_TICK = 10
TICKS_PER_SECOND = 1000
EVENTS_PER_SECOND = EVENTS_PER_TICK * TICKS_PER_SECOND

# What an engine is told of the events, in Spark's names for types. All are always told the same.
Fields = dict[str, str]
USED_FIELDS: Fields = {"ts": "timestamp", "campaign_id": "int", "amount": "int"}
ALL_FIELDS: Fields = {**USED_FIELDS, "user_id": "bigint", "event_type": "string", "page": "string"}

EVENT_TYPES = (b"view", b"click", b"purchase", b"share")
EVENT = (
    b'{"ts":"%s","campaign_id":%d,"user_id":%d,"event_type":"%s",'
    b'"page":"/catalog/garden/products/%d","amount":%d}'
)

# A window's first second and a campaign, to the count, sum and average of the amounts.
Answer = dict[tuple[int, int], tuple[int, int, float]]
# A window's first second, to each campaign's count and each campaign's sum.
Windows = dict[int, tuple[list[int], list[int]]]


@dataclass
class Workload:
    """A seeded series of events, which adds up the right answer as it is generated."""

    seconds: int
    seed: int
    _windows: Windows = field(default_factory=dict)

    @property
    def events(self) -> int:
        return self.seconds * EVENTS_PER_SECOND

    @property
    def total_amount(self) -> int:
        """Of the events that `ticks` gave."""
        return sum(sum(sums) for _, sums in self._windows.values())

    def ticks(self) -> Iterator[tuple[int, list[bytes]]]:
        """Yield each tick's partition and messages."""
        random_bits = random.Random(self.seed).getrandbits
        self._windows.clear()
        for second in range(FIRST_SECOND, FIRST_SECOND + self.seconds):
            window = second - second % WINDOW_SECONDS
            counts, sums = self._windows.setdefault(window, ([0] * CAMPAIGNS, [0] * CAMPAIGNS))
            clock = datetime.fromtimestamp(second, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S")
            for tick in range(TICKS_PER_SECOND):
                ts = f"{clock}.{tick:03}Z".encode()
                messages = []
                for _ in range(EVENTS_PER_TICK):
                    campaign = random_bits(30) % CAMPAIGNS
                    amount = random_bits(13)
                    user = random_bits(30)
                    kind = EVENT_TYPES[user & 3]
                    messages.append(EVENT % (ts, campaign, user, kind, user >> 10, amount))
                    counts[campaign] += 1
                    sums[campaign] += amount
                yield tick % PARTITIONS, messages

    def check(self, engine: str, answer: Answer, slides: int = 1) -> None:
        """Raise an error unless this is the answer for the events that `ticks` gave.

        With more than one slide, it is for hopping windows that are so many times as long.
        """
        expected = {
            (window, campaign): (count, sums[campaign], sums[campaign] / count)
            for window, (counts, sums) in self._hopping(slides).items()
            for campaign, count in enumerate(counts)
            if count
        }
        for group in sorted(expected.keys() | answer.keys()):
            got, wanted = answer.get(group), expected.get(group)
            if not (got and wanted and got[:2] == wanted[:2] and abs(got[2] - wanted[2]) < 1e-6):
                raise ToolError(f"{engine} is wrong: for {group} it has {got}, not {wanted}")

    def _hopping(self, slides: int) -> Windows:
        windows: Windows = {}
        for start, (counts, sums) in self._windows.items():
            for earlier in range(start, start - slides * WINDOW_SECONDS, -WINDOW_SECONDS):
                so_far = windows.setdefault(earlier, ([0] * CAMPAIGNS, [0] * CAMPAIGNS))
                so_far[0][:] = map(add, so_far[0], counts)
                so_far[1][:] = map(add, so_far[1], sums)
        return windows


def send_tick(producer: Producer, topic: str, partition: int, messages: list[bytes]) -> None:
    """Queue messages without the cost of Producer.send's generality."""
    produce = producer.client.produce
    for message in messages:
        while True:
            try:
                produce(topic, message, partition=partition)
                break
            except BufferError:
                producer.client.poll(0.01)


def fill_topic(broker: Broker, workload: Workload, compression: str = "none") -> str:
    topic = broker.create_topic(partitions=PARTITIONS)
    producer = broker.producer({"linger.ms": 50, "compression.type": compression})
    for partition, messages in workload.ticks():
        send_tick(producer, topic, partition, messages)
    producer.flush()
    return topic


def events_in(broker: Broker, topic: str) -> int:
    return sum(broker.offsets(topic, partition)[1] for partition in range(PARTITIONS))
