"""Measure this extension and Spark Structured Streaming on one Kafka topic."""

import argparse
import math
from functools import cached_property

from bench import extension, idle, latency, memory, report, spark, throughput
from bench.engine import Engine
from bench.report import Figure
from bench.workload import EVENTS_PER_SECOND, Workload, fill_topic
from tools.build import Build
from tools.installation import installed
from tools.kafka_broker import Broker

PARTS = ("throughput", "latency", "memory", "idle")
BROKER_JVM = ("-Xmx1g", "-XX:+UseParallelGC")


class Benchmark:
    def __init__(self, options: argparse.Namespace, broker: Broker) -> None:
        self.options = options
        self.broker = broker
        self.workload = Workload(math.ceil(options.events / EVENTS_PER_SECOND), options.seed)
        self.versions: dict[str, str] = {}

    @cached_property
    def backlog(self) -> str:
        """The one topic that both engines work off."""
        print(f"  producing {self.workload.events:,} events")
        return fill_topic(self.broker, self.workload)

    def measure_extension(self) -> list[Figure]:
        options = self.options
        figures = []
        with installed(Build("release")) as installation:
            # A new server for each part, so that none inherits another's memory or chores.
            for part in options.parts:
                with extension.running(
                    installation, self.broker.brokers, dict(options.set)
                ) as ours:
                    self._announce(ours, part)
                    if part == "memory":
                        figures += memory.measure(ours, self.workload, self.backlog)
                    elif part == "idle":
                        figures += idle.measure(ours, self.broker, options.seed, options.seconds)
                    else:
                        figures += self._compare(ours, part)
        return figures

    def measure_spark(self) -> list[Figure]:
        figures = []
        if parts := [part for part in self.options.parts if part in ("throughput", "latency")]:
            # One JVM for both parts, so that it stays warm.
            with spark.running(self.broker.brokers, dict(self.options.spark_conf)) as engine:
                for part in parts:
                    self._announce(engine, part)
                    figures += self._compare(engine, part)
        return figures

    def _compare(self, engine: Engine, part: str) -> list[Figure]:
        options = self.options
        if part == "throughput":
            return throughput.measure(engine, self.workload, self.backlog, options.runs)
        return latency.measure(engine, self.broker, options.seed, options.warm_up, options.seconds)

    def _announce(self, engine: Engine, part: str) -> None:
        self.versions[engine.name] = engine.version
        print(f"== {engine.name}: {part}")


def _positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("must be NAME=VALUE")
    return name, value


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default, all")
    add("--only", choices=[extension.NAME, spark.NAME], help="run one engine")
    add("--seed", type=int, default=1, help="of the generator (%(default)s)")
    for flag, default, meaning in (
        ("--events", 20_000_000, "the backlog of throughput and memory"),
        ("--runs", 3, "measured runs of throughput, after one to warm up"),
        ("--warm-up", 60, "seconds before latency is measured"),
        ("--seconds", 60, "how long latency and idle are measured"),
    ):
        add(flag, type=_positive, default=default, metavar="N", help=f"{meaning} ({default:,})")
    for flag, meaning in (("--set", "a PostgreSQL setting"), ("--spark-conf", "a Spark setting")):
        add(flag, type=_setting, action="append", default=[], metavar="NAME=VALUE", help=meaning)

    options = parser.parse_intermixed_args(arguments)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part {', '.join(sorted(unknown))}; there are {', '.join(PARTS)}")
    options.parts = options.parts or PARTS
    return options


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    with Broker(BROKER_JVM) as broker:
        benchmark = Benchmark(options, broker)
        ours = [] if options.only == spark.NAME else benchmark.measure_extension()
        sparks = [] if options.only == extension.NAME else benchmark.measure_spark()
    print(f"\n{report.table(ours, sparks)}\n")
    if {"throughput", "memory"} & set(options.parts):
        print(f"Backlog: {benchmark.workload.events:,} events")
    print(*benchmark.versions.values(), report.machine(), sep="\n")
    return 0
