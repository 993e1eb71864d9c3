"""Choose a benchmark by the first argument, or run all that compare with rivals and targets."""

import argparse
import subprocess
from collections.abc import Callable

from bench import aggregate, formats, parallel, reach, soak, state, table
from bench.nexmark import main as nexmark
from tools import CHECKOUT

# The arguments of each, and what --quick adds to them.
ALL = {
    "throughput latency --events=10000000 --runs=2 --warm-up=20 --seconds=15": (
        "--events=100000 --runs=1 --warm-up=1 --seconds=1"
    ),
    "nexmark": "q3 q5 q12 q13 --events=20000 --warm-up=1 --seconds=1",
    "reach --runs=2": "--events=100000 --groups=100000 --runs=1",
    "parallel --events=2000000": "--events=50000 --runs=1",
}


def _run_all(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="./dev bench all", description=f"Run ./dev bench with each of: {'; '.join(ALL)}."
    )
    parser.add_argument("--quick", action="store_true", help="only see that they work")
    is_quick = parser.parse_args(arguments).quick
    status = 0
    for full, quick in ALL.items():
        line = f"{full} {quick}" if is_quick else full
        print(f"\n==== ./dev bench {line}", flush=True)
        # Spark can be started only once in a process.
        status |= subprocess.call([CHECKOUT / "dev", "bench", *line.split()]) != 0
    return status


BENCHMARKS: dict[str, Callable[[list[str]], int]] = {
    "all": _run_all,
    "formats": formats.main,
    "nexmark": nexmark.main,
    "parallel": parallel.main,
    "reach": reach.main,
    "soak": soak.main,
    "state": state.main,
    "table": table.main,
}


def main(arguments: list[str]) -> int:
    if arguments and arguments[0] in BENCHMARKS:
        return BENCHMARKS[arguments[0]](arguments[1:])
    return aggregate.main(arguments)
