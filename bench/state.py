"""Time a fixed batch through each operator, over some state and over ten times that state."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing

from bench import report
from bench.report import Figure
from bench.state_cases import CASES, Case
from bench.state_data import Shape
from bench.state_trial import Trial
from tools.build import Build
from tools.database import Database
from tools.installation import installed
from tools.server import Server

GROWTH = 10
MAX_RATIO = 2


def _shapes(case: Case, keys: int, batch_size: int) -> Iterator[tuple[str, list[Shape]]]:
    """Yield each way in which the case's state can grow, with the smaller and the larger shape."""
    yield "keys", [Shape(keys // GROWTH, case.history), Shape(keys, case.history)]
    if case.any_history:
        history = keys // batch_size
        yield "history", [Shape(batch_size, history // GROWTH), Shape(batch_size, history)]


def _measure(
    databases: list[Database], case: Case, shapes: list[Shape], options: argparse.Namespace
) -> list[Trial]:
    with ExitStack() as stack:
        trials = [
            stack.enter_context(closing(Trial(db, case, shape, options.batch_size)))
            for db, shape in zip(databases, shapes, strict=True)
        ]
        # They take turns, so that drift in the machine's speed falls on both.
        for _ in range(1 + options.batches):
            for trial in trials:
                trial.run_batch()
        for trial in trials:
            trial.check()
    return trials


def _figures(label: str, small: Trial, large: Trial) -> dict[str, Figure]:
    less, more = small.median_cost(), large.median_cost()
    return {
        "State, MB": Figure(label, large.state_bytes / 2**20, ".0f"),
        "Reads a row": Figure(label, more.reads / large.batch_size, ".1f"),
        "Small, ms": Figure(label, less.cpu_seconds * 1000, ".1f"),
        "Large, ms": Figure(label, more.cpu_seconds * 1000, ".1f"),
        "CPU ratio": Figure(label, more.cpu_seconds / less.cpu_seconds, ".2f"),
        "Wall ratio": Figure(label, more.seconds / less.seconds, ".2f"),
    }


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench state", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="run only the cases with one in their name")
    add("--keys", type=int, default=200_000, help="of the larger state (%(default)s)")
    add("--batch-size", type=int, default=200, help="rows in a timed batch (%(default)s)")
    add("--batches", type=int, default=15, help="timed, after one to warm up (%(default)s)")
    add("--cache", default="1MB", help="shared_buffers (%(default)s)")
    options = parser.parse_args(arguments)
    if options.batch_size < 1 or options.batches < 1:
        parser.error("it takes at least one batch of one row")
    # Each row of a batch has another key, even in the smaller state.
    if options.keys < (least := options.batch_size * GROWTH):
        parser.error(f"with that batch size, it takes at least {least} keys")
    options.cases = [c for c in CASES if any(word in c.name for word in options.words or [""])]
    if not options.cases:
        parser.error(f"no such case; there are: {'; '.join(case.name for case in CASES)}")
    return options


def _run(databases: list[Database], options: argparse.Namespace) -> dict[str, list[Figure]]:
    columns = defaultdict(list)
    for case in options.cases:
        for growth, shapes in _shapes(case, options.keys, options.batch_size):
            label = f"{case.name}, by {growth}"
            print(f"== {label}")
            for column, figure in _figures(
                label, *_measure(databases, case, shapes, options)
            ).items():
                columns[column].append(figure)
    return columns


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    # A cache this small would shrink the WAL's buffers, and force a flush every few pages.
    settings = {"shared_buffers": options.cache, "wal_buffers": "16MB", "fsync": "off"}
    # Else a checkpoint would come by chance, and sooner for the larger size.
    settings |= {"max_wal_size": "8GB", "checkpoint_timeout": "1h"}
    with ExitStack() as stack:
        installation = stack.enter_context(installed(Build("release")))
        # One for each size, or the larger state would push the smaller out of the cache.
        servers = [stack.enter_context(Server(installation, settings)) for _ in range(2)]
        databases = [stack.enter_context(server.create_database("state")) for server in servers]
        columns = _run(databases, options)
    print(f"\n{report.table(columns, ours='')}\n")
    print(f"shared_buffers = {options.cache}; {report.machine()}")
    misses = [figure.label for figure in columns["CPU ratio"] if figure.value > MAX_RATIO]
    print(f"CPU ratio over {MAX_RATIO}: {'; '.join(misses) or 'none'}")
    return 0
