"""How the extension's cost grows: with the slides of a hop, with views, and with groups."""

import argparse
import math
import statistics
from typing import NamedTuple

from bench import bare_consumer, extension, report
from bench.bare_consumer import BareConsumer
from bench.extension import TUMBLE, Extension
from bench.groups import Groups
from bench.meter import Cost, cost_of
from bench.options import BROKER_JVM, add_count, add_settings, no_such
from bench.report import Figure
from bench.workload import EVENTS_PER_SECOND, USED_FIELDS, WINDOW_SECONDS, Workload, fill_topic
from tools import ToolError
from tools.build import Build
from tools.installation import installed
from tools.kafka_broker import Broker

SLIDES = 60
VIEWS = 10
FEW_GROUPS = 10_000
STATE_TO_CACHE = 10


class Variant(NamedTuple):
    """A departure from the windowed aggregate."""

    name: str
    views: int = 1
    slides: int = 1
    mode: str = "update"


AGGREGATE = Variant("The aggregate")
BARE = Variant("Only consuming and decoding", views=0)

# For each part: what is measured, and what it is compared with.
PAIRS = {
    "decode": (AGGREGATE, BARE),
    "hop": (
        Variant(f"A hop of {SLIDES} slides, append mode", slides=SLIDES, mode="append"),
        Variant("A tumble, append mode", mode="append"),
    ),
    "views": (Variant(f"{VIEWS} views", views=VIEWS), AGGREGATE),
}
PARTS = (*PAIRS, "groups", "crash")

# The most CPU time that each may take, as a multiple of what it is compared with.
TARGETS = {"decode": 2, "hop": 1.5, "views": 3, "groups": 5}
RECOVERY_TARGET_SECONDS = 2


class Reach:
    def __init__(self, options: argparse.Namespace, broker: Broker, bare: BareConsumer) -> None:
        self.options = options
        self.broker = broker
        self.bare = bare
        self.costs: dict[str, Cost] = {}
        self.verdicts: list[str] = []

    def compare_variants(self, engine: Extension, parts: list[str]) -> None:
        workload = Workload(self.options.events // EVENTS_PER_SECOND, self.options.seed)
        print(f"== producing {workload.events:,} events")
        topic = fill_topic(self.broker, workload)
        runs: dict[Variant, list[Cost]] = {each: [] for part in parts for each in PAIRS[part]}
        # They take turns, so that drift in the machine's speed falls on all.
        for _ in range(self.options.runs):
            for variant, costs in runs.items():
                if variant == BARE:
                    costs.append(self.bare.work_off(workload, topic))
                else:
                    costs.append(_run(engine, variant, workload, topic))
                _announce(variant.name, costs[-1])
        for variant, costs in runs.items():
            self.costs[variant.name] = Cost(*map(statistics.median, zip(*costs, strict=True)))
        for part in parts:
            self._judge(PAIRS[part][0].name, PAIRS[part][1].name, TARGETS[part])
        self.broker.delete_topic(topic)

    def compare_groups(self, engine: Extension, parts: list[str]) -> None:
        few, many = f"{FEW_GROUPS:,} groups", f"{self.options.groups:,} groups"
        if "groups" in parts:
            groups = Groups(engine, self.broker, FEW_GROUPS, self.options.seed)
            self._add(f"{few}, Zipf", groups.work_off(groups.zipf(self.options.events)))
            self._add(f"{few}, uniform", groups.work_off(groups.uniform(self.options.events)))
            groups.check()
            engine.drop_events()

        print(f"== loading {many}")
        groups = Groups(engine, self.broker, self.options.groups, self.options.seed)
        state = groups.state_bytes()
        cache = groups.set_cache(state // STATE_TO_CACHE)
        self.verdicts.append(f"{many} are {state / 1e6:,.0f} MB of state; shared_buffers = {cache}")
        if "groups" in parts:
            self._add(f"{many}, Zipf", groups.work_off(groups.zipf(self.options.events)))
            self._add(f"{many}, uniform", groups.work_off(groups.uniform(self.options.events)))
            self._judge(f"{many}, Zipf", f"{few}, Zipf", TARGETS["groups"])
            self._judge(f"{many}, uniform", f"{few}, uniform", None)
        if "crash" in parts:
            seconds = max(groups.seconds_to_resume() for _ in range(self.options.runs))
            self.verdicts.append(
                f"Back to work {seconds:.2f} s after the server's recovery, at worst"
                + _against(seconds, RECOVERY_TARGET_SECONDS)
            )
        groups.check()

    def columns(self) -> dict[str, list[Figure]]:
        events, costs = self.options.events, self.costs.items()
        ours = [(name, cost) for name, cost in costs if name != BARE.name]
        return {
            "Events per CPU-second": [Figure(n, events / c.cpu_seconds, ",.0f") for n, c in costs],
            "Events per second": [Figure(n, events / c.seconds, ",.0f") for n, c in costs],
            "Peak memory, MB": [Figure(n, c.peak_bytes / 1e6, ",.0f") for n, c in ours],
            "WAL, MB": [Figure(n, c.wal_bytes / 1e6, ",.1f") for n, c in ours],
        }

    def _add(self, name: str, cost: Cost) -> None:
        self.costs[name] = cost
        _announce(name, cost)

    def _judge(self, name: str, base: str, target: float | None) -> None:
        ratio = self.costs[name].cpu_seconds / self.costs[base].cpu_seconds
        verdict = f'"{name}" takes {ratio:.2f} times the CPU of "{base}"'
        self.verdicts.append(verdict + (_against(ratio, target) if target else ""))


def _against(value: float, target: float) -> str:
    return f"; the target of {target:g} is {'met' if value <= target else 'MISSED'}"


def _announce(name: str, cost: Cost) -> None:
    print(f"  {name}: {cost.cpu_seconds:.2f} CPU-seconds in {cost.seconds:.2f} s")


def _run(engine: Extension, variant: Variant, workload: Workload, topic: str) -> Cost:
    views = [f"totals_{number}" for number in range(variant.views)]

    def work() -> None:
        with engine.database.transaction():
            engine.create_stream("events", topic)
            for view in views:
                _create_view(engine, view, variant)
        if variant.mode == "append":
            engine.close_windows("events")
        engine.finish(*views)

    cost = cost_of(engine, work)
    consumed = engine.database.column(
        "SELECT rows_in FROM streaming.streams UNION ALL SELECT rows_in FROM streaming.views"
    )
    if consumed != [workload.events] * (1 + len(views)):
        raise ToolError(f"{variant.name} has consumed {consumed} events, not {workload.events}")
    for view in views:
        workload.check(variant.name, extension.read_answer(engine.database, view), variant.slides)
    engine.drop_events()
    return cost


def _create_view(engine: Extension, name: str, variant: Variant) -> None:
    hop = f"hop(ts, '{variant.slides * WINDOW_SECONDS} seconds', '{WINDOW_SECONDS} seconds')"
    engine.create_view(name, "events", hop if variant.slides > 1 else TUMBLE, variant.mode)


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench reach", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default, all")
    add_count(parser, "--events", 10_000_000, "each backlog")
    add_count(parser, "--groups", 10_000_000, "the state of groups and crash")
    add_count(parser, "--runs", 3, "of each part but groups")
    add("--seed", type=int, default=1, help="of the generator (%(default)s)")
    add_settings(parser, "--set", "PostgreSQL")

    options = parser.parse_intermixed_args(arguments)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(no_such("part", unknown, PARTS))
    if options.groups <= FEW_GROUPS:
        parser.error(f"it takes more than the {FEW_GROUPS:,} groups that they are compared with")
    options.parts = options.parts or PARTS
    options.events = math.ceil(options.events / EVENTS_PER_SECOND) * EVENTS_PER_SECOND
    return options


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    with (
        installed(Build("release")) as ours,
        Broker(BROKER_JVM) as broker,
        bare_consumer.compiled(ours.build.postgres, broker.brokers) as bare,
    ):
        reach = Reach(options, broker, bare)
        for compare, its_parts in (
            (reach.compare_variants, PAIRS),
            (reach.compare_groups, ("groups", "crash")),
        ):
            if parts := [part for part in its_parts if part in options.parts]:
                with extension.running(
                    ours, broker.brokers, dict(options.set), USED_FIELDS
                ) as engine:
                    compare(engine, parts)
    if reach.costs:
        print(f"\n{report.table(reach.columns(), ours='')}")
    print("", *reach.verdicts, sep="\n")
    print(f"Backlog: {options.events:,} events; {engine.version}; {report.machine()}")
    return 0
