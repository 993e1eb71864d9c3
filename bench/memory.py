"""The most private memory that any one worker holds while it works off a backlog."""

from bench.extension import Extension
from bench.processes import private_bytes
from bench.report import Figure
from bench.sampling import sampling
from bench.workload import Workload
from tools import ToolError

SAMPLE_PAUSE = 0.01


def measure(engine: Extension, workload: Workload, topic: str) -> list[Figure]:
    with engine.connect() as monitor:

        def largest_worker() -> int:
            pids = monitor.column("SELECT pid FROM streaming.workers WHERE role = 'worker'")
            return max(map(private_bytes, pids), default=0)

        with sampling(largest_worker, SAMPLE_PAUSE) as samples:
            engine.drain(topic)
    workload.check(engine.name, engine.take_answer())
    if not any(samples):
        raise ToolError("streaming.workers showed no worker")
    return [Figure("Peak private memory of a worker, MB", max(samples) / 1e6, ",.0f")]
