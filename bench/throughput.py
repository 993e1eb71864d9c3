"""Events per CPU-second over a backlog."""

import statistics
import time

from bench.engine import Engine
from bench.report import Figure
from bench.workload import Workload


def measure(engine: Engine, workload: Workload, topic: str, runs: int) -> list[Figure]:
    _run(engine, workload, topic, "warm-up")
    timings = [_run(engine, workload, topic, f"run {number + 1}") for number in range(runs)]
    cpu, elapsed = (statistics.median(seconds) for seconds in zip(*timings, strict=True))
    return [
        Figure("Events per CPU-second", workload.events / cpu, ",.0f", more_is_better=True),
        Figure("Events per second", workload.events / elapsed, ",.0f", more_is_better=True),
    ]


def _run(engine: Engine, workload: Workload, topic: str, title: str) -> tuple[float, float]:
    cpu_before, started = engine.cpu_seconds(), time.monotonic()
    engine.drain(topic)
    elapsed, cpu = time.monotonic() - started, engine.cpu_seconds() - cpu_before
    workload.check(engine.name, engine.take_answer())
    print(f"  {title}: {cpu:.2f} CPU-seconds in {elapsed:.2f} s, and the answer is right")
    return cpu, elapsed
