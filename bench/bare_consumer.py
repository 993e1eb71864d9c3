"""What it costs only to consume and decode the workload, with no server: bare_consumer.cpp."""

import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.engine import BACKLOG_TIMEOUT
from bench.meter import Cost
from bench.workload import PARTITIONS, Workload
from tools import ToolError
from tools.build import Postgres
from tools.system import run, scratch_directory

SOURCE = Path(__file__).with_suffix(".cpp")
FLAGS = ("-std=c++17", "-O3", "-march=native", "-DNDEBUG", "-Wall", "-Werror")


def _cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class BareConsumer:
    def __init__(self, program: Path, brokers: str) -> None:
        self._program = program
        self._brokers = brokers

    def work_off(self, workload: Workload, topic: str) -> Cost:
        """Its memory is not measured."""
        arguments = self._brokers, topic, str(PARTITIONS), str(workload.events)
        cpu, started = _cpu_seconds_of_children(), time.monotonic()
        amount = int(run(self._program, *arguments, timeout=BACKLOG_TIMEOUT).split()[0])
        if amount != workload.total_amount:
            raise ToolError(f"the bare consumer has summed {amount}, not {workload.total_amount}")
        return Cost(_cpu_seconds_of_children() - cpu, time.monotonic() - started, 0, 0)


@contextmanager
def compiled(postgres: Postgres, brokers: str) -> Iterator[BareConsumer]:
    """With the libraries that the extension gets on that server."""
    libdir = run(postgres.pg_config, "--libdir")
    places = f"-I{postgres.includedir}", f"-L{libdir}", f"-Wl,-rpath,{libdir}"
    with scratch_directory("consumer") as directory:
        program = directory / SOURCE.stem
        run("c++", *FLAGS, *places, SOURCE, "-o", program, "-lrdkafka", "-lsimdjson")
        yield BareConsumer(program, brokers)
