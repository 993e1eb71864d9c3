"""One view of the state benchmark: loading its state, timing its batches, checking its answer."""

import re
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from bench.state_cases import Case
from bench.state_data import COLUMNS, Shape
from tools import ToolError
from tools.database import Database

# Nothing is late and nothing expires, so all that is loaded stays.
WATERMARK = "WATERMARK FOR ts AS ts - INTERVAL '365 days'"

# Both sizes are built alike. In one batch, only the larger would take several runs, each of which
# leaves a dead version of every group that it changes.
LOAD_BATCH_ROWS = 10_000


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    reads: float


def _cost_so_far(pid: int) -> Cost:
    # The scheduler counts nanoseconds. A batch is too short for the ticks of `stat`.
    nanoseconds = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
    (reads,) = re.findall(r"syscr: (\d+)", Path(f"/proc/{pid}/io").read_text())
    return Cost(time.perf_counter(), nanoseconds / 1e9, int(reads))


class Trial:
    """A case's view over state of one shape, and tables with the same input to check it by."""

    def __init__(self, db: Database, case: Case, shape: Shape, batch_size: int) -> None:
        self.db = db
        self.case = case
        self.shape = shape
        self.batch_size = batch_size
        self.costs: list[Cost] = []
        self._load()
        self.state_bytes: int = db.value(
            "SELECT state_bytes + coalesce(pg_total_relation_size(to_regclass('items')), 0)"
            " FROM streaming.views"
        )

    def run_batch(self) -> None:
        rows = self.shape.batch(len(self.costs), self.batch_size, self.case.in_order)
        self.db.insert("tables.events", rows)
        self.db.insert("events", rows)
        worker = self.db.value("SELECT pid FROM streaming.workers WHERE serving ~ 'answer'")
        before = _cost_so_far(worker)
        self.db.catch_up("answer")
        after = _cost_so_far(worker)
        self.costs.append(Cost(*(end - start for start, end in zip(before, after, strict=True))))

    def median_cost(self) -> Cost:
        """The first batch is a warm-up."""
        return Cost(*map(statistics.median, zip(*self.costs[1:], strict=True)))

    def check(self) -> None:
        if "tumble(" in self.case.select:
            self.db.execute("CALL streaming.advance_watermark('events', '2026-01-01')")
            self.db.catch_up("answer")
        self.db.execute("SET search_path = tables, trial, public")
        self.db.execute("SET work_mem = '256MB'; SET jit = off")
        digest = "SELECT count(*), sum(hashtextextended(r::text, 0)) FROM ({}) r"
        actual = self.db.row(digest.format("TABLE answer"))
        expected = self.db.row(digest.format(self.case.plain or self.case.select))
        if actual != expected or actual[0] == 0:
            raise ToolError(f"{self.case.name} is wrong: rows and hash {actual}, not {expected}")

    def close(self) -> None:
        self.db.execute("DROP SCHEMA tables, trial CASCADE; RESET ALL")

    def _load(self) -> None:
        db, case = self.db, self.case
        words = re.findall(r"\w+", case.select)
        db.execute("CHECKPOINT")
        db.execute("CREATE SCHEMA tables; CREATE SCHEMA trial")
        db.execute(f"SET search_path = trial, public; {case.setup}")
        if "items" in words:
            db.execute(f"CREATE TABLE items ({COLUMNS}, PRIMARY KEY (item))")
            db.execute(f"INSERT INTO items {self.shape.select_items(seed=0)}; ANALYZE items")
        for seed, stream in enumerate(("events", "others"), start=1):
            if stream in words:
                db.execute(f"CREATE STREAM {stream} ({COLUMNS}, {WATERMARK})")
                db.execute(f"CREATE UNLOGGED TABLE tables.{stream} ({COLUMNS})")
                db.execute(f"INSERT INTO tables.{stream} {self.shape.select_items(seed)}")
                db.execute(f"INSERT INTO {stream} TABLE tables.{stream}")
        options = f"trigger = 'manual', mode = '{case.mode}', max_batch_rows = {LOAD_BATCH_ROWS}"
        db.execute(f"CREATE CONTINUOUS VIEW answer WITH ({options}) AS {case.select}")
        db.catch_up("answer")
        db.execute("VACUUM")
