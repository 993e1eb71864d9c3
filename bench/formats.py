"""Events per CPU-second of each format, as the same events pass through the same view."""

import argparse
import json
import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import datetime
from io import BytesIO
from typing import Any

from bench import extension, report, throughput
from bench.options import BROKER_JVM
from bench.report import Figure
from bench.workload import ALL_FIELDS, EVENTS_PER_SECOND, PARTITIONS, Answer, Workload, send_tick
from tools.build import Build
from tools.installation import installed
from tools.kafka_broker import Broker
from tools.registry_mock import MockRegistry
from tools.serializers import Protobuf, frame, library

LEAST_RATIO = 1 / 3
AVRO_TYPES = {"timestamp": {"type": "long", "logicalType": "timestamp-millis"}, "bigint": "long"}
PROTOBUF_TYPES = {"timestamp": "google.protobuf.Timestamp", "int": "int32", "bigint": "int64"}

Event = Mapping[str, Any]
Writer = Callable[[Event], bytes]


def _timed(event: Event) -> Event:
    return {**event, "ts": datetime.fromisoformat(event["ts"].replace("Z", "+00:00"))}


def _avro(registry: MockRegistry) -> Writer:
    fields = [{"name": name, "type": AVRO_TYPES.get(t, t)} for name, t in ALL_FIELDS.items()]
    schema = {"type": "record", "name": "Event", "fields": fields}
    prefix = frame(registry.register("avro", json.dumps(schema)))
    fastavro = library("fastavro")
    parsed = fastavro.parse_schema(schema)

    def write(event: Event) -> bytes:
        buffer = BytesIO()
        fastavro.schemaless_writer(buffer, parsed, _timed(event))
        return prefix + buffer.getvalue()

    return write


def _protobuf(registry: MockRegistry) -> Writer:
    fields = " ".join(
        f"{PROTOBUF_TYPES.get(t, t)} {name} = {number};"
        for number, (name, t) in enumerate(ALL_FIELDS.items(), 1)
    )
    imports = 'import "google/protobuf/timestamp.proto";'
    schema = f'syntax = "proto3"; {imports} message Event {{ {fields} }}'
    prefix = frame(registry.register("protobuf", schema, schemaType="PROTOBUF")) + b"\0"
    message = Protobuf({"event.proto": schema})["Event"]
    return lambda event: prefix + bytes(message(**_timed(event)).SerializeToString())


def writers(registry: MockRegistry) -> dict[str, Writer]:
    return {
        "json": lambda event: json.dumps(event, separators=(",", ":")).encode(),
        "csv": lambda event: ",".join(str(event[name]) for name in ALL_FIELDS).encode(),
        "avro": _avro(registry),
        "protobuf": _protobuf(registry),
    }


class Format:
    """The extension, on a topic of one format."""

    def __init__(self, name: str, engine: extension.Extension, topic: str, registry: str) -> None:
        self.name = name
        self.topic = topic
        self._engine = engine
        self._options = f", format = '{name}'"
        if name in ("avro", "protobuf"):
            self._options += f", schema_registry = '{registry}'"

    def cpu_seconds(self) -> float:
        return self._engine.cpu_seconds()

    def drain(self, topic: str) -> None:
        self._engine.stream_options = self._options
        self._engine.drain(self.topic)

    def take_answer(self) -> Answer:
        return self._engine.take_answer()


def _fill_topics(broker: Broker, workload: Workload, formats: dict[str, Writer]) -> dict[str, str]:
    topics = {name: broker.create_topic(partitions=PARTITIONS) for name in formats}
    producer = broker.producer({"linger.ms": 50})
    for partition, messages in workload.ticks():
        events = [json.loads(message) for message in messages]
        for name, write in formats.items():
            send_tick(producer, topics[name], partition, [write(event) for event in events])
    producer.flush()
    return topics


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench formats", description=__doc__)
    add = parser.add_argument
    add("--events", type=int, default=2_000_000, help="in each format's topic (%(default)s)")
    add("--runs", type=int, default=3, help="measured, after one to warm up (%(default)s)")
    options = parser.parse_args(arguments)
    if options.events < 1 or options.runs < 1:
        parser.error("it takes at least one event and one run")
    return options


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    workload = Workload(math.ceil(options.events / EVENTS_PER_SECOND), seed=1)
    with ExitStack() as stack:
        ours = stack.enter_context(installed(Build("release")))
        broker = stack.enter_context(Broker(BROKER_JVM))
        registry = stack.enter_context(MockRegistry())
        print(f"  producing {workload.events:,} events in each format")
        topics = _fill_topics(broker, workload, writers(registry))
        engine = stack.enter_context(extension.running(ours, broker.brokers, {}, ALL_FIELDS))
        formats = [Format(name, engine, topic, registry.url) for name, topic in topics.items()]
        results = throughput.measure(formats, throughput.Backlog(workload, ""), options.runs)

    rates = {name: figures[0].value for name, figures in results.items()}
    ratios = {name: rate / rates["json"] for name, rate in rates.items()}
    columns = {
        "Events per CPU-second": [Figure(name, rate, ",.0f") for name, rate in rates.items()],
        "Ratio to JSON": [Figure(name, ratio, ".2f") for name, ratio in ratios.items()],
    }
    print(f"\n{report.table(columns, ours='')}\n")
    print(f"Backlog: {workload.events:,} events; {engine.version}; {report.machine()}")
    misses = [name for name, ratio in ratios.items() if ratio < LEAST_RATIO]
    print(f"Under a third of JSON: {', '.join(misses) or 'none'}")
    return 0
