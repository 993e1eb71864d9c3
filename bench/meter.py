"""What a piece of work costs an engine."""

import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from bench.sampling import sampling

MEMORY_PAUSE = 0.1

# Starting a query, and compiling its code, is measured over this share of a backlog and left out.
START_SHARE = 0.1


class Metered(Protocol):
    def cpu_seconds(self) -> float:
        """Return the CPU time that all of the engine's processes have used so far."""

    def memory_bytes(self) -> int:
        """Return the memory that they hold now."""

    def wal_bytes(self) -> int:
        """Return the position in PostgreSQL's log, or 0 for an engine that does not write there."""


class Cost(NamedTuple):
    cpu_seconds: float
    seconds: float
    peak_bytes: int
    wal_bytes: int


def beyond_the_start(whole: float, start: float) -> float:
    """Take off what a far shorter backlog has cost. The limit is for runs too short to measure."""
    return max(whole - start, whole / 10)


def cost_of(engine: Metered, work: Callable[[], object]) -> Cost:
    wal, cpu, started = engine.wal_bytes(), engine.cpu_seconds(), time.monotonic()
    with sampling(engine.memory_bytes, MEMORY_PAUSE) as memory:
        work()
        seconds, cpu = time.monotonic() - started, engine.cpu_seconds() - cpu
    return Cost(cpu, seconds, max(memory), engine.wal_bytes() - wal)
