"""Events per CPU-second over a backlog."""

import statistics
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from bench.meter import beyond_the_start
from bench.report import Figure


class Drainer(Protocol):
    """The part of an Engine that is measured here, whatever the form of its answer."""

    name: str

    def cpu_seconds(self) -> float: ...

    def drain(self, topic: str) -> None: ...

    def take_answer(self) -> Any: ...


class Checker(Protocol):
    """The same of a Workload."""

    @property
    def events(self) -> int: ...

    def check(self, engine: str, answer: Any) -> None: ...


class Backlog(NamedTuple):
    workload: Checker
    topic: str


def measure(
    engines: Sequence[Drainer], backlog: Backlog, runs: int, start: Backlog | None = None
) -> dict[str, list[Figure]]:
    """The engines take turns, so that a machine whose speed drifts treats them alike.

    What the shorter backlog `start` costs is taken off each run.
    """
    timings: dict[str, list[tuple[float, float]]] = {engine.name: [] for engine in engines}
    for engine in engines:
        _run(engine, backlog, "warm-up")
    for number in range(1, runs + 1):
        for engine in engines:
            less = _run(engine, start, f"start {number}") if start else (0, 0)
            cpu, elapsed = map(beyond_the_start, _run(engine, backlog, f"run {number}"), less)
            timings[engine.name].append((cpu, elapsed))
    events = backlog.workload.events - (start.workload.events if start else 0)
    return {name: _figures(events, its_timings) for name, its_timings in timings.items()}


def _figures(events: int, timings: list[tuple[float, float]]) -> list[Figure]:
    cpu, elapsed = (statistics.median(seconds) for seconds in zip(*timings, strict=True))
    return [
        Figure("Events per CPU-second", events / cpu, ",.0f", more_is_better=True),
        Figure("Events per second", events / elapsed, ",.0f", more_is_better=True),
    ]


def _run(engine: Drainer, backlog: Backlog, title: str) -> tuple[float, float]:
    cpu_before, started = engine.cpu_seconds(), time.monotonic()
    engine.drain(backlog.topic)
    elapsed, cpu = time.monotonic() - started, engine.cpu_seconds() - cpu_before
    backlog.workload.check(engine.name, engine.take_answer())
    print(f"  {engine.name}, {title}: {cpu:.2f} CPU-seconds in {elapsed:.2f} s, answer right")
    return cpu, elapsed
