"""Run Nexmark's queries from the same Kafka topics through each engine, and check the answers."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psycopg2

from bench import extension, latency, report, spark
from bench.flink import session as flink
from bench.meter import START_SHARE, Cost, beyond_the_start
from bench.nexmark import QUERIES, Query
from bench.nexmark.answers import Digest, right_answers
from bench.nexmark.on_extension import OnExtension
from bench.nexmark.on_flink import OnFlink
from bench.nexmark.on_spark import OnSpark
from bench.nexmark.results import Results, figures_of
from bench.nexmark.runner import Runner
from bench.nexmark.topics import Topics
from bench.options import BROKER_JVM, add_count, add_engines, add_settings, no_such
from bench.report import Figure
from bench.workload import EVENTS_PER_SECOND, EVENTS_PER_TICK, TICKS_PER_SECOND
from tools import CHECKOUT, ToolError
from tools.build import Build
from tools.installation import Installation, installed
from tools.kafka_broker import Broker

ENGINES = (extension.NAME, flink.NAME, spark.NAME)

FEWEST_EVENTS = 1000

# The load outlasts the measurement, since an idle Flink is slow to tell of its last checkpoint.
COOL_DOWN_SECONDS = 2


class Backlog(NamedTuple):
    topics: Topics
    answers: dict[Query, Digest]


class Nexmark:
    def __init__(self, options: argparse.Namespace, broker: Broker, ours: Installation) -> None:
        self.options = options
        self.broker = broker
        self.ours = ours
        self.results = Results([engine for engine in ENGINES if engine in options.only])
        self.failures: list[str] = []
        self.backlog = self._fill(options.events)
        self.start = self._fill(round(options.events * START_SHARE))

    def run(self, runners: list[Runner]) -> None:
        """The engines take turns, so that a machine whose speed drifts treats them alike."""
        for query in self.options.queries:
            print(f"== {query.name}")
            for runner in runners:
                if not runner.can_run(query):
                    print(f"  {runner.name} has no way to run it")
                elif self._attempt(self._throughput, runner, query) and self.options.latency:
                    self._attempt(self._latency, runner, query)

    def _fill(self, events: int) -> Backlog:
        print(f"== producing {events:,} events, and working out the right answers")
        topics = Topics(self.broker)
        messages = topics.fill(events, self.options.seed)
        return Backlog(topics, right_answers(self.ours, self.options.queries, messages))

    def _attempt(
        self, measure: Callable[[Runner, Query], list[Figure]], runner: Runner, query: Query
    ) -> bool:
        """One failure should not cost the rest of a long run."""
        try:
            figures = measure(runner, query)
        except (ToolError, TimeoutError, psycopg2.Error) as error:
            print(f"  {runner.name} failed: {error}")
            self.failures.append(f"{runner.name} on {query.name}: {str(error).splitlines()[0]}")
            return False
        print(f"  {runner.name}: {'; '.join(f'{figure.label} {figure}' for figure in figures)}")
        self.results.add(runner.name, query, figures)
        return True

    def _throughput(self, runner: Runner, query: Query) -> list[Figure]:
        if runner.name != extension.NAME:
            _drain(runner, query, self.start, hashed=True)
        start, whole = (_drain(runner, query, each) for each in (self.start, self.backlog))
        cost = whole._replace(
            cpu_seconds=beyond_the_start(whole.cpu_seconds, start.cpu_seconds),
            seconds=beyond_the_start(whole.seconds, start.seconds),
        )
        events = self.backlog.topics.events_of(query) - self.start.topics.events_of(query)
        return figures_of(cost, events, query)

    def _latency(self, runner: Runner, query: Query) -> list[Figure]:
        warm_up, seconds = self.options.warm_up, self.options.seconds
        topics = Topics(self.broker)
        end = warm_up + seconds
        ticks = list(_ticks(topics, query, end + COOL_DOWN_SECONDS, self.options.seed))
        with runner.follow(query, topics) as sightings:
            sent_at = latency.send_in_real_time(self.broker, ticks)
        topics.delete()
        sizes = [len(tick) for tick in ticks]
        # Only a tick with events has a delay.
        first, last = (sum(map(bool, sizes[: at * TICKS_PER_SECOND])) for at in (warm_up, end))
        return latency.figures(latency.delays(sent_at, sizes, sightings)[first:last])


def _drain(runner: Runner, query: Query, backlog: Backlog, *, hashed: bool = False) -> Cost:
    cost, digest = runner.drain(query, backlog.topics, hashed=hashed)
    if not digest.agrees_with(right := backlog.answers[query]):
        raise ToolError(f"its answer is wrong: {digest}, not {right}")
    return cost


def _ticks(topics: Topics, query: Query, seconds: int, seed: int) -> Iterator[list[latency.Parcel]]:
    """Yield, for each millisecond, those of its events that the query reads."""
    messages, streams = topics.messages(seconds * EVENTS_PER_SECOND, seed), query.streams
    while tick := list(islice(messages, EVENTS_PER_TICK)):
        yield [(topics.names[s], partition, [text]) for s, partition, text in tick if s in streams]


def _runners(
    stack: ExitStack, options: argparse.Namespace, broker: Broker, ours: Installation
) -> Iterator[Runner]:
    if extension.NAME in options.only:
        yield OnExtension(ours, dict(options.set))
    if flink.NAME in options.only:
        yield OnFlink(stack.enter_context(flink.running(broker, dict(options.flink_conf))))
    if spark.NAME in options.only:
        settings = {"spark.driver.memory": flink.HEAP, **dict(options.spark_conf)}
        yield OnSpark(stack.enter_context(spark.running(broker, settings, {})))


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench nexmark", description=__doc__)
    add = parser.add_argument
    add("queries", nargs="*", metavar="QUERY", help="q0 to q22; by default, all")
    add_engines(parser, ENGINES)
    add_count(parser, "--events", 5_000_000, "the backlog")
    add("--no-latency", dest="latency", action="store_false", help="measure only the backlog")
    add_count(parser, "--warm-up", 5, "seconds before latency is measured")
    add_count(parser, "--seconds", 10, "how long it is measured")
    add("--seed", type=int, default=1, help="of the generator (%(default)s)")
    add(
        "--output",
        type=Path,
        default=CHECKOUT / "build",
        metavar="FOLDER",
        help="for nexmark.md and nexmark.svg (build)",
    )
    add_settings(parser, "--set", "PostgreSQL")
    add_settings(parser, "--flink-conf", "Flink")
    add_settings(parser, "--spark-conf", "Spark")

    options = parser.parse_intermixed_args(arguments)
    names = tuple(query.name for query in QUERIES)
    if unknown := set(options.queries) - set(names):
        parser.error(no_such("query", unknown, names))
    if options.events < FEWEST_EVENTS:
        parser.error(f"it takes at least {FEWEST_EVENTS:,} events")
    options.queries = [query for query in QUERIES if query.name in (options.queries or names)]
    return options


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    options.output.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        ours = stack.enter_context(installed(Build("release")))
        nexmark = Nexmark(options, stack.enter_context(Broker(BROKER_JVM)), ours)
        runners = list(_runners(stack, options, nexmark.broker, ours))
        nexmark.run(runners)

    facts = [f"{options.events:,} events", *(runner.version for runner in runners)]
    failures = [f"Failed: {failure}" for failure in nexmark.failures]
    text = "\n\n".join(
        [nexmark.results.markdown(), "; ".join([*facts, report.machine()]), *failures]
    )
    (options.output / "nexmark.md").write_text(f"{text}\n")
    (options.output / "nexmark.svg").write_text(nexmark.results.svg())
    print(f"\n{text}\n\nThese tables and a chart are in {options.output}/nexmark.md and .svg")
    return 1 if failures else 0
