"""What a measurement needs from an engine."""

from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from bench.workload import Answer

# Only an engine that is stuck takes this long over a backlog.
BACKLOG_TIMEOUT = 1800

# Between two looks at an engine's results.
POLL_PAUSE = 0.001


class Sighting(NamedTuple):
    """At this time, on the clock of time.time, the results covered this many events."""

    at: float
    events: int


class Follower(Protocol):
    """An engine whose latency can be measured."""

    name: str

    def follow(self, topic: str) -> AbstractContextManager[list[Sighting]]:
        """Run the query afresh during the block, and to the topic's end after it.

        The list is complete once the block has been left.
        """

    def take_answer(self) -> Answer:
        """Return the results of the last query, and discard it."""


class Engine(Follower, Protocol):
    """One whose throughput can be measured too."""

    def cpu_seconds(self) -> float:
        """Return the CPU time that all of the engine's processes have used so far."""

    def drain(self, topic: str) -> None:
        """Start the query afresh, and return once it has processed the whole topic."""
