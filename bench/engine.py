"""What a measurement needs from either engine."""

from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from bench.workload import Answer

# Only an engine that is stuck takes this long over a backlog.
BACKLOG_TIMEOUT = 1800


class Sighting(NamedTuple):
    """At this time, on the clock of time.time, the results covered this many events."""

    at: float
    events: int


class Engine(Protocol):
    name: str
    version: str

    def cpu_seconds(self) -> float:
        """Return the CPU time that all of the engine's processes have used so far."""

    def drain(self, topic: str) -> None:
        """Start the query afresh, and return once it has processed the whole topic."""

    def follow(self, topic: str) -> AbstractContextManager[list[Sighting]]:
        """Run the query afresh during the block, and to the topic's end after it.

        The list is complete once the block has been left.
        """

    def take_answer(self) -> Answer:
        """Return the results of the last query, and discard it."""
