"""Looking at something repeatedly, in the background, while a block runs."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def sampling(probe: Callable[[], T], pause: float) -> Iterator[list[T]]:
    """Give a growing list of the probe's results. The last is taken after the block."""
    samples: list[T] = []
    done = threading.Event()

    def sample() -> None:
        while not done.wait(pause):
            samples.append(probe())
        samples.append(probe())

    with ThreadPoolExecutor(1) as pool:
        sampler = pool.submit(sample)
        try:
            yield samples
        finally:
            done.set()
        sampler.result()
