"""./dev demo: a Kafka topic becomes a live view, and stays exact through a crash."""

import random
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone

from tools import ToolError
from tools.build import Build
from tools.database import Database
from tools.installation import installed
from tools.kafka_client import Cluster
from tools.kafka_mock import MockCluster
from tools.psql import run_psql
from tools.server import Server
from tools.waiting import wait_for

DATABASE = "demo"
TOPIC = "clicks"
PAGES = {"/home": 6, "/pricing": 3, "/signup": 1}
CLICKS_PER_SECOND = 500
BURSTS_PER_SECOND = 10
WINDOW_SECONDS = 5

# No step takes more than a few seconds, so one that takes this long has failed.
STEP_TIMEOUT = 15

CREATE_STREAM = """\
CREATE STREAM clicks (
    user_id bigint,
    url     text,
    ts      timestamptz,
    WATERMARK FOR ts AS ts - INTERVAL '10 seconds'
) WITH (source = 'kafka', brokers = '{brokers}', topic = '{topic}');"""

CREATE_VIEW = f"""\
CREATE CONTINUOUS VIEW page_views AS
SELECT window_start, url, count(*) AS clicks
FROM clicks, tumble(ts, '{WINDOW_SECONDS} seconds')
GROUP BY window_start, url;"""

LATEST = "SELECT * FROM page_views ORDER BY window_start DESC, url LIMIT 6"
TOTAL = "SELECT sum(clicks) FROM page_views"

THINGS_TO_TRY = f"""\
The clicks keep coming. Some things to try:

    {LATEST} \\watch 1
    SELECT * FROM clicks LIMIT 5;
    SELECT name, status, rows_in, watermark, lag_rows FROM streaming.views;

Leaving psql with \\q removes the server and the broker."""


class Visitors:
    """A thread that produces clicks, and counts them by window and page to check the view."""

    def __init__(self, cluster: Cluster) -> None:
        self.counts: Counter[tuple[int, str]] = Counter()
        self._cluster = cluster
        self._producing = threading.Lock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> "Visitors":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._producing:
            yield

    def total(self) -> int:
        with self.paused():
            return self.counts.total()

    def _run(self) -> None:
        burst = CLICKS_PER_SECOND // BURSTS_PER_SECOND
        while not self._done.wait(1 / BURSTS_PER_SECOND):
            with self._producing:
                now = datetime.now(timezone.utc)
                urls = random.choices(list(PAGES), list(PAGES.values()), k=burst)
                clicks = [
                    {"user_id": random.randrange(10_000), "url": url, "ts": now.isoformat()}
                    for url in urls
                ]
                self._cluster.produce(TOPIC, clicks)
                window = int(now.timestamp()) // WINDOW_SECONDS * WINDOW_SECONDS
                self.counts.update((window, url) for url in urls)


def _say(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}")


def _show(server: Server, sql: str) -> None:
    """Run a statement in psql, as the user would."""
    print(f"\n{DATABASE}=# " + sql.replace("\n", f"\n{DATABASE}-# "))
    if run_psql(server, DATABASE, "--no-psqlrc", "--pset=pager=off", "--command", sql) != 0:
        raise ToolError("the demo's statement failed")


def _wait_for_more_clicks(total: Callable[[], int], where: str) -> int:
    """Let two seconds' worth of clicks arrive, and return how many did."""
    before = total()
    return wait_for(
        lambda: total() - before,
        f"more clicks in {where}",
        until=lambda more: more >= 2 * CLICKS_PER_SECOND,
        timeout=STEP_TIMEOUT,
    )


def _watch(server: Server, database: Database) -> None:
    for _ in range(3):
        _wait_for_more_clicks(lambda: int(database.value(TOTAL) or 0), "the view")
        _show(server, f"{LATEST};")


def _crash(server: Server, visitors: Visitors) -> None:
    server.stop("immediate")
    more = _wait_for_more_clicks(visitors.total, "Kafka")
    print(f"The server is down, and {more} more clicks have reached Kafka.")
    server.start()
    print("The server is back, through crash recovery.")


def _verify(server: Server, database: Database, produced: Counter[tuple[int, str]]) -> None:
    _show(server, f"CALL streaming.catch_up('page_views', '{STEP_TIMEOUT} seconds');")
    _show(server, f"{TOTAL};")
    rows = database.rows(
        "SELECT extract(epoch FROM window_start)::int8, url, clicks FROM page_views"
    )
    expected = [(*group, clicks) for group, clicks in produced.items()]
    if sorted(rows) != sorted(expected):
        raise ToolError(f"the view has {sorted(rows)}, but Kafka was given {sorted(expected)}")
    _say(f"Exact: {produced.total()} clicks were produced, and all {len(rows)} rows agree.")


def _tour(server: Server, cluster: Cluster, visitors: Visitors) -> None:
    with server.create_database(DATABASE) as database:
        _say("1. Declare the topic as a stream, and a query over it as a continuous view.")
        _show(server, CREATE_STREAM.format(brokers=cluster.brokers, topic=TOPIC))
        _show(server, CREATE_VIEW)

        _say("2. The view reads like a table, and keeps itself current.")
        _watch(server, database)

        _say("3. Crash the server while the clicks keep coming.")
        _crash(server, visitors)
        database.reconnect()

        _say("4. Compare the view with the producer's own counts.")
        with visitors.paused():
            _verify(server, database, visitors.counts)


def main(arguments: list[str]) -> int:
    if arguments:
        raise ToolError("demo takes no arguments")
    print("Building the extension.")
    with (
        installed(Build("release")) as installation,
        Server(installation) as server,
        MockCluster() as cluster,
    ):
        cluster.create_topic(TOPIC, partitions=4)
        print(f"Started a throwaway PostgreSQL {installation.build.postgres.major}, and a broker")
        print(f"whose topic '{TOPIC}' gets about {CLICKS_PER_SECOND} JSON messages a second.")
        with Visitors(cluster) as visitors:
            _tour(server, cluster, visitors)
            if sys.stdin.isatty() and sys.stdout.isatty():
                print(f"\n{THINGS_TO_TRY}\n")
                run_psql(server, DATABASE)
    return 0
