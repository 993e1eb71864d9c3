"""Exactly once: after many faults under load, each view equals its SELECT over a plain table,
and each sink in crash_sinks/ has delivered each row once.

CRASH_SEED chooses the rows and the order of the faults, and CRASH_FAULTS how many there are.
"""

import itertools
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from functools import partial

import crash_sinks
import psycopg2
import pytest
from crash_sinks import differences

from tools.kafka_client import Record
from tools.waiting import wait_for

SEED = int(os.environ.get("CRASH_SEED", "1"))
FAULTS = int(os.environ.get("CRASH_FAULTS", "54"))

SINK_MODULES = crash_sinks.modules()
BUSY_SINKS = [name for module in SINK_MODULES for name in module.BUSY]
SINK_POINTS = sorted({point for module in SINK_MODULES for point in module.POINTS})

PARTITIONS = 3
WRITERS = 3
PACE = 0.02
START = datetime(2020, 1, 1, tzinfo=timezone.utc)
LONG_AGO = START - timedelta(days=1)

COLUMNS = "id bigint, k int, ts timestamptz, a int, b int"
WINDOWS = """
    SELECT window_start, k, count(*) AS n, sum(a / b) AS total, avg(a) AS mean, max(id) AS last
    FROM {}, tumble(ts, '1 minute') GROUP BY window_start, k"""
PROJECTION = "SELECT id, a / b AS quotient FROM {}"
TOP = "SELECT k, sum(a / b) AS total FROM {} GROUP BY k ORDER BY total DESC, k LIMIT 5"

# Name: stream, options, query.
VIEWS = {
    "windows_updated": ("consumed", "mode = 'update'", WINDOWS),
    "windows_appended": ("consumed", "mode = 'append', max_batch_rows = 500", WINDOWS),
    "consumed_rows": ("consumed", "mode = 'append'", PROJECTION),
    "consumed_top": ("consumed", "mode = 'complete'", TOP),
    "pushed_rows": ("pushed", "mode = 'append'", PROJECTION),
    "pushed_top": ("pushed", "mode = 'complete', max_batch_rows = 100", TOP),
}


def make_row(rng, number, ts):
    divisor = 0 if rng.random() < 0.01 else rng.randint(1, 9)
    return (number, rng.randrange(20), ts, rng.randrange(1000), divisor)


class Feed:
    """Produces to a topic, and remembers what. Only the rows dated LONG_AGO can be late."""

    def __init__(self, kafka):
        self.topic = kafka.create_topic(partitions=PARTITIONS)
        self.producer = kafka.producer()
        self.rng = random.Random(SEED)
        self.numbers = itertools.count()
        self.rows = []
        self.garbage = []

    def send(self, count, *, faulty):
        for number in itertools.islice(self.numbers, count):
            luck = self.rng.random() if faulty else 1
            if luck < 0.005:
                message = b"\xff\xfe%d" % number
                self.garbage.append(message)
            else:
                row = make_row(self.rng, number, START + timedelta(seconds=number / 5))
                if luck < 0.01:
                    row = (number, 0, LONG_AGO, 1, 1)
                self.rows.append(row)
                message = dict(zip(("id", "k", "ts", "a", "b"), row, strict=True))
            self.producer.send(self.topic, [Record(message, partition=number % PARTITIONS)])

    def run(self, done):
        while not done.wait(PACE):
            self.send(20, faulty=True)
        self.producer.flush()


def write(dsn, writer, done):
    """Push rows. They go into a table in the same transaction, so a lost reply leaves no doubt."""
    rng = random.Random(f"{SEED} {writer}")
    numbers = itertools.count(writer, WRITERS)
    connection = None
    while not done.is_set():
        rows = tuple(make_row(rng, number, START) for number in itertools.islice(numbers, 10))
        values = ", ".join(["%s"] * len(rows))
        try:
            connection = connection or psycopg2.connect(dsn)
            with connection.cursor() as cursor:
                cursor.execute(f"INSERT INTO pushed VALUES {values}", rows)
                cursor.execute(f"INSERT INTO all_pushed VALUES {values}", rows)
            # The writers commit in another order than they wrote.
            done.wait(rng.uniform(0, 4 * PACE))
            (connection.rollback if rng.random() < 0.1 else connection.commit)()
        except psycopg2.Error as error:
            if error.pgcode and not error.pgcode.startswith("57P"):
                raise
            connection = None
            done.wait(PACE)
    if connection:
        connection.close()


@contextmanager
def load(feed, dsn):
    done = threading.Event()
    with ThreadPoolExecutor(1 + WRITERS) as threads:
        jobs = [threads.submit(feed.run, done)]
        jobs += [threads.submit(write, dsn, writer, done) for writer in range(WRITERS)]
        try:
            yield
        finally:
            done.set()
            for job in jobs:
                job.result()


class Faults:
    """Each method returns only once it has seen its fault happen."""

    def __init__(self, server, db, kafka):
        self.server, self.db, self.kafka = server, db, kafka
        self.rng = random.Random(SEED)

    def schedule(self):
        """Each round has every kind of fault, but only one of the broker's, which are slow."""
        points = [f"{p}-{s}-commit" for p in ("intake", "batch") for s in ("before", "after")]
        points += SINK_POINTS
        targets = ("launcher", "consumed", "pushed", "view", "sink")
        kinds = [partial(f, target) for f in (self.kill, self.terminate) for target in targets]
        kinds += [partial(f, point) for f in (self.kill_at, self.error_at) for point in points]
        kinds.append(self.shut_down)
        for module in SINK_MODULES:
            kinds += [partial(fault, self) for fault in getattr(module, "FAULTS", ())]
        brokers = itertools.cycle((self.restart_broker, self.restart_broker_and_server))
        while True:
            yield from self.rng.sample([*kinds, next(brokers)], len(kinds) + 1)

    def pid_of(self, target):
        name = self.rng.choice({"view": list(VIEWS), "sink": BUSY_SINKS}.get(target, [target]))
        query = """SELECT pid FROM streaming.workers
                   WHERE role = %(name)s OR %(name)s = ANY (string_to_array(serving, ', '))"""
        return wait_for(lambda: self.db.column(query, {"name": name}), f"a process for {name}")[0]

    def kill(self, target):
        self.server.kill(self.pid_of(target))

    def terminate(self, target):
        pid = self.pid_of(target)
        self.server.send_signal(pid, signal.SIGTERM)
        self.db.wait_for_rows(f"SELECT FROM streaming.workers WHERE pid = {pid}", [])

    def kill_at(self, point):
        trigger = self.server.data_directory / f"{point}.kill"
        with self.server.expect_crash():
            trigger.touch()
        assert not trigger.exists()

    def error_at(self, point):
        position = self.server.log_position()
        (self.server.data_directory / f"{point}.error").touch()
        self.server.wait_for_log(f"failure point {point}", position)

    def shut_down(self):
        position = self.server.log_position()
        self.server.restart("immediate")
        assert "automatic recovery in progress" in self.server.log(position)

    def restart_broker(self):
        """By a kill. After an orderly stop, clients on librdkafka 2.14 sometimes stand still."""
        self.kafka.kill()
        assert not self.kafka.is_running()
        self.kafka.start()

    def restart_broker_and_server(self):
        self.kafka.kill()
        self.shut_down()
        self.kafka.start()


def wait_for_progress(db):
    """Wait until all have done more, so that the next fault meets work in flight."""
    query = f"""SELECT name, rows_in FROM streaming.views UNION ALL
                SELECT name, rows_out FROM streaming.sinks WHERE name IN {tuple(BUSY_SINKS)}"""
    before = dict(db.rows(query))
    wait_for(
        lambda: [name for name, rows in db.rows(query) if rows <= before[name]],
        "no view or sink to stand still",
        until=lambda stalled: not stalled,
    )


def create_objects(db, kafka, topic):
    db.execute(f"""
        CREATE TABLE all_consumed ({COLUMNS});
        CREATE TABLE all_pushed ({COLUMNS});
        CREATE STREAM pushed ({COLUMNS}) WITH (retention = '1 second');
        CREATE STREAM consumed ({COLUMNS}, WATERMARK FOR ts AS ts - INTERVAL '10 seconds')
            WITH (brokers = '{kafka.brokers}', topic = '{topic}', idle_timeout = '1 day')""")
    db.execute(
        ";".join(
            f"CREATE CONTINUOUS VIEW {name} WITH ({options}) AS {query.format(stream)}"
            for name, (stream, options, query) in VIEWS.items()
        )
    )


def check_view(db, name):
    stream, _, query = VIEWS[name]
    is_late = f"ts = '{LONG_AGO}'" if query == WINDOWS else "false"
    good = f"(SELECT * FROM all_{stream} WHERE b <> 0 AND NOT {is_late}) good"
    letters = f"""SELECT reason, substring(convert_from(payload, 'UTF8') FROM '\\d+')::bigint
                  FROM streaming.dead_letters WHERE name = '{name}'"""
    bad = f"""SELECT CASE WHEN b = 0 THEN 'error' ELSE 'late' END, id
              FROM all_{stream} WHERE b = 0 OR {is_late}"""
    return {
        "results": differences(db, f"TABLE {name}", query.format(good)),
        "dead letters": differences(db, letters, bad),
        "counters": differences(
            db,
            f"SELECT rows_in, late_rows FROM streaming.views WHERE name = '{name}'",
            f"SELECT count(*), count(*) FILTER (WHERE {is_late}) FROM all_{stream}",
        ),
    }


@pytest.mark.timeout(300 + 10 * FAULTS)
def test_views_and_sinks_are_exact_after_faults(new_server, kafka):
    server = new_server({"streaming.staging_size": "1MB"})
    db = server.create_database("crash")
    feed = Feed(kafka)
    feed.send(300, faulty=False)
    feed.producer.flush()
    create_objects(db, kafka, feed.topic)
    run = crash_sinks.Run(server, db, kafka)
    for module in SINK_MODULES:
        module.create(run)
    # From here on there is a watermark, for the late rows to be behind.
    for name in VIEWS:
        db.catch_up(name)

    with load(feed, db.dsn):
        for fault in itertools.islice(Faults(server, db, kafka).schedule(), FAULTS):
            wait_for_progress(db)
            print(getattr(fault, "func", fault).__name__, *getattr(fault, "args", ()))
            fault()
            db.reconnect()

    db.insert("all_consumed", feed.rows)
    db.execute("CALL streaming.advance_watermark('consumed', '2021-01-01')")
    for name in [*VIEWS, *db.column("SELECT name FROM streaming.sinks")]:
        db.catch_up(name)
    findings = {name: check_view(db, name) for name in VIEWS}
    findings |= {module.__name__: module.check(run) for module in SINK_MODULES}
    wrong = [
        f"{name}, {what}: {difference}"
        for name, finding in findings.items()
        for what, difference in finding.items()
        if difference
    ]
    assert not wrong, "\n".join([f"with seed {SEED}:", *wrong])
    undecodable = db.column("SELECT payload FROM streaming.dead_letters WHERE reason = 'decode'")
    assert sorted(map(bytes, undecodable)) == sorted(feed.garbage)
