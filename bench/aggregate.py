"""Measure this extension, Flink SQL and Spark Structured Streaming on one Kafka topic."""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from bench import extension, idle, latency, memory, relay, report, spark, throughput
from bench.engine import Engine
from bench.flink import session as flink
from bench.flink.engines import Flink, FlinkToPostgres
from bench.meter import START_SHARE
from bench.options import BROKER_JVM, add_count, add_engines, add_settings, no_such
from bench.relay_engines import ExtensionRelay, RealTimeRelay, SparkRelay
from bench.report import Figure
from bench.spark_real_time import RealTime
from bench.workload import ALL_FIELDS, EVENTS_PER_SECOND, USED_FIELDS, Workload, fill_topic
from tools.build import Build
from tools.installation import Installation, installed
from tools.kafka_broker import Broker

PARTS = ("throughput", "latency", "memory", "idle")
RELAY = "relay"
RIVALS_PARTS = {"throughput", "latency"}
PARTS_OF = {
    extension.NAME: {*PARTS, RELAY},
    flink.NAME: RIVALS_PARTS,
    spark.NAME: {*RIVALS_PARTS, RELAY},
}


class Benchmark:
    def __init__(self, options: argparse.Namespace, broker: Broker, ours: Installation) -> None:
        self.options = options
        self.broker = broker
        self.ours = ours
        self.fields = ALL_FIELDS if options.all_fields else USED_FIELDS
        self.workload = Workload(math.ceil(options.events / EVENTS_PER_SECOND), options.seed)
        self.figures: dict[str, list[Figure]] = defaultdict(list)
        self.versions: set[str] = set()

    @cached_property
    def backlog(self) -> str:
        """The one topic that all engines work off."""
        print(f"  producing {self.workload.events:,} events")
        return fill_topic(self.broker, self.workload)

    def run(self) -> None:
        parts, only = self.options.parts, self.options.only
        if RELAY in parts:
            self._compare_relays()
            return
        if RIVALS_PARTS & set(parts):
            self._run_with_rivals()
        for part in parts:
            if extension.NAME in only and part != "throughput":
                with self._new_server() as engine:
                    self._measure(engine, part)

    def _run_with_rivals(self) -> None:
        """Each has one JVM throughout, so that it stays warm."""
        parts, only = self.options.parts, self.options.only
        with ExitStack() as stack:
            rivals: list[Engine] = []
            if flink.NAME in only:
                jvm = stack.enter_context(flink.running(self.broker, dict(self.options.flink_conf)))
                self.versions.add(jvm.version)
                postgres = stack.enter_context(self._new_server())
                rivals += [Flink(jvm, self.fields), FlinkToPostgres(jvm, postgres)]
            session = stack.enter_context(self._spark()) if spark.NAME in only else None
            if session:
                rivals.append(spark.MicroBatches(session))

            if "throughput" in parts:
                self._compare_throughput(rivals)
            if "latency" in parts:
                for rival in rivals:
                    self._measure(rival, "latency")
                if session:
                    self._measure(RealTime(session), "latency")

    @contextmanager
    def _spark(self) -> Iterator[spark.Session]:
        with spark.running(self.broker, dict(self.options.spark_conf), self.fields) as session:
            self.versions.add(session.version)
            yield session

    @contextmanager
    def _new_server(self) -> Iterator[extension.Extension]:
        """Each part gets one, so that none inherits another's memory or chores."""
        settings = dict(self.options.set)
        with extension.running(self.ours, self.broker.brokers, settings, self.fields) as engine:
            self.versions.add(engine.version)
            yield engine

    def _compare_throughput(self, engines: list[Engine]) -> None:
        print("== throughput")
        with ExitStack() as stack:
            if extension.NAME in self.options.only:
                engines = [stack.enter_context(self._new_server()), *engines]
            backlog = throughput.Backlog(self.workload, self.backlog)
            short = Workload(int(self.workload.seconds * START_SHARE), self.options.seed)
            start = throughput.Backlog(short, fill_topic(self.broker, short))
            results = throughput.measure(
                engines, backlog, self.options.runs, start if short.events else None
            )
        for name, figures in results.items():
            self.figures[name] += figures

    def _compare_relays(self) -> None:
        options, broker = self.options, self.broker
        with ExitStack() as stack:
            relays: list[relay.Relay] = []
            if extension.NAME in options.only:
                engine = stack.enter_context(self._new_server())
                relays.append(ExtensionRelay(engine, broker.brokers))
            session = stack.enter_context(self._spark()) if spark.NAME in options.only else None
            if session:
                relays.append(SparkRelay(session))

            print("== relay: throughput")
            backlogs = [relay.Backlog(each, broker, self.fields) for each in relays]
            expected = relay.Expectation(self.workload, self.fields)
            backlog = throughput.Backlog(expected, self.backlog)
            self.figures.update(throughput.measure(backlogs, backlog, options.runs))
            for each in relays:
                self._measure_relay_latency(each)
            if session:
                self._measure_relay_latency(RealTimeRelay(session))

    def _measure_relay_latency(self, engine: relay.Relay) -> None:
        print(f"== relay: latency of {engine.name}")
        options = self.options
        workload = Workload(options.warm_up + options.seconds, options.seed)
        expected = relay.Expectation(workload, self.fields)
        self._record(
            engine.name, relay.measure_latency(engine, self.broker, expected, options.warm_up)
        )

    def _measure(self, engine: Any, part: str) -> None:
        print(f"== {engine.name}: {part}")
        options, broker = self.options, self.broker
        if part == "latency":
            figures = latency.measure(
                engine, broker, options.seed, options.warm_up, options.seconds
            )
        elif part == "memory":
            figures = memory.measure(engine, self.workload, self.backlog)
        else:
            figures = idle.measure(engine, broker, options.seed, options.seconds)
        self._record(engine.name, figures)

    def _record(self, name: str, figures: list[Figure]) -> None:
        self.figures[name] += figures
        for figure in figures:
            print(f"  {figure.label}: {figure}")


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="The others are: all, formats, nexmark, parallel, reach, soak, state and table.",
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default, all; or {RELAY}")
    add_engines(parser, tuple(PARTS_OF))
    add("--all-fields", action="store_true", help="declare all six fields to every engine")
    add("--seed", type=int, default=1, help="of the generator (%(default)s)")
    for flag, default, meaning in (
        ("--events", 20_000_000, "the backlog of throughput and memory"),
        ("--runs", 3, "measured runs of throughput, after one to warm up"),
        ("--warm-up", 60, "seconds before latency is measured"),
        ("--seconds", 60, "how long latency and idle are measured"),
    ):
        add_count(parser, flag, default, meaning)
    add_settings(parser, "--set", "PostgreSQL")
    add_settings(parser, "--flink-conf", "Flink")
    add_settings(parser, "--spark-conf", "Spark")

    options = parser.parse_intermixed_args(arguments)
    if unknown := set(options.parts) - {*PARTS, RELAY}:
        parser.error(no_such("part", unknown, (*PARTS, RELAY)))
    if RELAY in options.parts and len(options.parts) > 1:
        parser.error(f"{RELAY} has a query and a table of its own, so run it alone")
    options.parts = options.parts or PARTS
    if not any(part in PARTS_OF[engine] for engine in options.only for part in options.parts):
        parser.error(f"{' and '.join(options.only)} cannot run {' or '.join(options.parts)}")
    return options


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    with installed(Build("release")) as ours, Broker(BROKER_JVM) as broker:
        benchmark = Benchmark(options, broker, ours)
        benchmark.run()
    print(f"\n{report.table(benchmark.figures, extension.NAME)}\n")
    if {"throughput", "memory", RELAY} & set(options.parts):
        print(f"Backlog: {benchmark.workload.events:,} events")
    print(*sorted(benchmark.versions), report.machine(), sep="\n")
    return 0
