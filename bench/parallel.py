"""Measure what the option "parallelism" gains, on a backlog in Kafka."""

import argparse
import math
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass

from bench import processes, report
from bench.options import BROKER_JVM, add_count
from bench.report import Figure
from bench.workload import CAMPAIGNS, EVENTS_PER_SECOND, Workload, fill_topic
from tools import ToolError
from tools.build import Build
from tools.installation import installed
from tools.kafka_broker import Broker
from tools.server import Server

# How many times faster two processes should be than one, on some query that is bound by CPU.
TARGET = 1.6

COLUMNS = "ts timestamptz, campaign_id int, amount int"
TABLE = f"""CREATE TABLE campaigns AS
                SELECT id, id % 20 AS region FROM generate_series(0, {CAMPAIGNS}) id;
            ALTER TABLE campaigns ADD PRIMARY KEY (id); ANALYZE campaigns"""
FUNCTION = """CREATE FUNCTION check_digit(number int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
              DECLARE total int := 0;
              BEGIN
                  FOR place IN 1..16 LOOP
                      total := total + number % 10 * (1 + place % 2 * 2);
                      number := number / 10;
                  END LOOP;
                  RETURN (10 - total % 10) % 10;
              END $$"""
DIGEST = "SELECT md5(string_agg(result::text, '' ORDER BY result::text)) FROM result"


@dataclass(frozen=True)
class Case:
    label: str
    query: str
    columns: str = COLUMNS
    spreads: str = "view"
    compression: str = "none"


CASES = (
    Case(
        "A PL/pgSQL function, by campaign",
        "SELECT campaign_id, sum(check_digit(amount)) FROM events GROUP BY 1",
    ),
    Case(
        "Regular expressions, by campaign",
        r"""SELECT campaign_id, max(regexp_replace(page, '(\d)(\d)', '\2\1', 'g'))
            FROM events GROUP BY 1""",
        f"{COLUMNS}, page text",
    ),
    Case(
        "Standard deviations in hopping windows",
        """SELECT window_start, campaign_id, stddev(amount / 100.0)
           FROM events, hop(ts, '10 minutes', '1 minute') GROUP BY 1, 2""",
    ),
    Case(
        "A join to a table, by region",
        "SELECT region, sum(amount) FROM events JOIN campaigns ON id = campaign_id GROUP BY 1",
    ),
    Case(
        "Decoding whole messages as `jsonb`",
        "SELECT count(message), sum(amount) FROM events",
        f"{COLUMNS}, message jsonb OPTIONS (path '$')",
        spreads="stream",
    ),
    Case(
        "A topic that is compressed with gzip",
        "SELECT count(*), sum(amount) FROM events",
        spreads="stream",
        compression="gzip",
    ),
    Case(
        "A plain windowed aggregate",
        """SELECT window_start, campaign_id, count(*), sum(amount)
           FROM events, tumble(ts, '10 seconds') GROUP BY 1, 2""",
    ),
)


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu: float
    worker_cpu: float
    answer: tuple[int, str]


def _run(server: Server, source: str, case: Case, parallelism: int) -> Run:
    option = {"stream": 1, "view": 1, case.spreads: parallelism}
    with server.create_database("bench") as database:
        database.execute(f"{TABLE}; {FUNCTION}")
        cpu, began = processes.tree_cpu_seconds(server.pid), time.perf_counter()
        database.execute(
            f"""CREATE STREAM events ({case.columns}, WATERMARK FOR ts AS ts - INTERVAL '5 s')
                    WITH ({source}, parallelism = {option["stream"]});
                CREATE CONTINUOUS VIEW result WITH (parallelism = {option["view"]})
                    AS {case.query}"""
        )
        database.catch_up("result")
        seconds = time.perf_counter() - began
        worker = database.value(
            "SELECT pid FROM streaming.workers WHERE role = 'worker' AND serving LIKE '%result'"
        )
        run = Run(
            seconds,
            processes.tree_cpu_seconds(server.pid) - cpu,
            processes.tree_cpu_seconds(worker),
            database.row(f"SELECT rows_in, ({DIGEST}) FROM streaming.views"),
        )
    server.drop_database("bench")
    return run


def _compare(case: Case, events: int, pairs: list[tuple[Run, Run]]) -> dict[str, Figure]:
    answers = {run.answer for pair in pairs for run in pair}
    if len(answers) != 1 or pairs[0][0].answer[0] != events:
        raise ToolError(f"{case.label}: the runs have read or answered differently: {answers}")

    def median(figures: list[float], form: str = ".2f") -> Figure:
        return Figure(case.label, statistics.median(figures), form)

    return {
        "Events a second, alone": median([events / one.seconds for one, _ in pairs], ",.0f"),
        "Spread": median([events / many.seconds for _, many in pairs], ",.0f"),
        "Times faster": median([one.seconds / many.seconds for one, many in pairs]),
        "CPU ratio, in all": median([many.cpu / one.cpu for one, many in pairs]),
        "Of the worker": median([many.worker_cpu / one.worker_cpu for one, many in pairs]),
    }


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="./dev bench parallel", description=__doc__)
    add_count(parser, "--events", 3_000_000, "the backlog")
    add_count(parser, "--runs", 3, "pairs of runs, of which the median counts")
    add_count(parser, "--parallelism", 2, "to compare with 1")
    options = parser.parse_args(arguments)
    workload = Workload(math.ceil(options.events / EVENTS_PER_SECOND), seed=1)
    settings = {
        "fsync": "on",
        "streaming.max_aides": options.parallelism,
        "max_worker_processes": options.parallelism + 8,
    }
    figures: dict[str, list[Figure]] = defaultdict(list)
    with (
        installed(Build("release")) as installation,
        Broker(BROKER_JVM) as broker,
        Server(installation, settings) as server,
    ):
        topics = {c: fill_topic(broker, workload, c) for c in {case.compression for case in CASES}}
        for case in CASES:
            print(f"== {case.label}")
            source = f"brokers = '{broker.brokers}', topic = '{topics[case.compression]}'"
            pairs = [
                (_run(server, source, case, 1), _run(server, source, case, options.parallelism))
                for _ in range(options.runs)
            ]
            for heading, figure in _compare(case, workload.events, pairs).items():
                figures[heading].append(figure)
        with server.connect() as database:
            version = database.value("SHOW server_version")
    print(f"\n{report.table(figures, '')}\n")
    best = max(figures["Times faster"], key=lambda figure: figure.value)
    if options.parallelism == 2:
        print(f"The target of {TARGET} is {'met' if best.value >= TARGET else 'MISSED'}")
    print(f"PostgreSQL {version}\n{report.machine()}")
    return 0
