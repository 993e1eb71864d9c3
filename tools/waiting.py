"""Waiting on a condition, with a deadline and a failure that says what was seen."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

DEFAULT_TIMEOUT = 30.0


def wait_for(
    probe: Callable[[], T],
    what: str | None = None,
    *,
    until: Callable[[T], object] = bool,
    timeout: float = DEFAULT_TIMEOUT,
) -> T:
    """Call `probe` until its result satisfies `until` (by default, is true), and return that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not until(result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"waited {timeout:g} s for {what or _source(probe)}; last saw {result!r:.2000}"
            )
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result


def _source(function: Callable[[], object]) -> str:
    try:
        return inspect.getsource(function).strip()
    except (OSError, TypeError):
        return repr(function)
