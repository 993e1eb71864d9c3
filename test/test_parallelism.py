"""Aides change no answer, whatever becomes of them. sql/parallelism.sql has the rest."""

import pytest
from events import create_view, of_view

from tools.kafka_client import Record
from tools.waiting import wait_for

AIDES = "SELECT pid FROM streaming.workers WHERE role = 'aide'"
QUERIES = {
    "by_key": "SELECT k, count(*), sum(n), max(n) FILTER (WHERE n % 7 = 0) FROM {} GROUP BY k",
    "evenly": "SELECT DISTINCT n / 2 AS half, md5(k::text) FROM {}",
}


class Feeder:
    def __init__(self, server):
        self.db = db = server.create_database("spread")
        self.rows = 0
        db.execute("CREATE STREAM s (k int, n int); CREATE TABLE plain (LIKE s)")
        for name, query in QUERIES.items():
            create_view(db, name, query.format("s"), parallelism=3, trigger="manual")

    def feed(self, rows=500):
        for relation in ("s", "plain"):
            self.db.execute(
                f"INSERT INTO {relation} SELECT i % 60, i"
                f" FROM generate_series({self.rows + 1}, {self.rows + rows}) i"
            )
        self.rows += rows

    def check(self):
        for name, query in QUERIES.items():
            self.db.catch_up(name)
            assert sorted(self.db.rows(f"TABLE {name}")) == sorted(
                self.db.rows(query.format("plain"))
            )
            assert self.db.row(of_view("rows_in, last_error", name)) == (self.rows, None)


def test_crashes_and_lost_aides_change_no_answer(new_server):
    server = new_server({"streaming.max_workers": 1})
    feeder = Feeder(server)
    db = feeder.db
    for point in ("aide-before-answer", "batch-before-commit", "batch-after-commit"):
        feeder.feed()
        (server.data_directory / f"{point}.kill").touch()
        with server.expect_crash():
            db.catch_up("by_key")
        db.reconnect()
        feeder.check()

    (server.data_directory / "aide-before-answer.error").touch()
    feeder.feed()
    feeder.check()
    assert "leaves work to its worker: failure point" in server.log()

    # Only an aide is held up by this function, so the worker gets through its rows.
    worker = db.value("SELECT pid FROM streaming.workers WHERE role = 'worker'")
    db.execute(
        f"""CREATE FUNCTION waits(n int) RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN
               IF pg_backend_pid() <> {worker} THEN
                   PERFORM pg_sleep(600);
               END IF;
               RETURN n;
           END $$"""
    )
    create_view(db, "stuck", "SELECT sum(waits(n)) FROM s", parallelism=2)
    (pid,) = wait_for(
        lambda: db.column("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
    )
    assert pid in db.column(f"{AIDES} AND state = 'active' AND serving LIKE '%stuck%'")
    db.execute("SELECT pg_terminate_backend(%s)", [pid])
    db.catch_up("stuck")
    assert db.value("TABLE stuck") == db.value("SELECT sum(n) FROM plain")
    db.wait_for_rows("SELECT pid FROM pg_stat_activity WHERE backend_type = 'streaming aide'", [])
    assert db.rows(AIDES) == []


@pytest.mark.parametrize(
    ("settings", "obstacle"),
    [
        ({"max_worker_processes": 2, "max_logical_replication_workers": 0}, "0 of the 2.*no back"),
        ({"streaming.max_workers": 1, "streaming.max_aides": 1}, "1 of the 2.*max_aides"),
    ],
)
def test_a_view_goes_on_with_the_aides_that_it_can_get(new_server, settings, obstacle):
    server = new_server(settings)
    feeder = Feeder(server)
    feeder.feed()
    feeder.check()
    server.wait_for_log(obstacle)


def test_a_batch_of_several_runs_sees_its_own_groups(db):
    db.execute("CREATE STREAM s (k int, pad text)")
    create_view(db, "sizes", "SELECT k, sum(length(pad)) FROM s GROUP BY k", parallelism=2)
    db.execute("INSERT INTO s SELECT i % 50, repeat('x', 40000) FROM generate_series(1, 1000) i")
    db.catch_up("sizes")
    assert db.rows("SELECT sum, count(*) FROM sizes GROUP BY 1") == [(20 * 40000, 50)]
    assert db.value(of_view("batches", "sizes")) == 1


def test_aides_decode_as_the_stream_itself_does(db, kafka):
    topic = kafka.create_topic(partitions=2)
    values = [{"id": n % 90, "n": n} if n % 50 else (None if n % 100 else "{") for n in range(600)]
    records = [
        Record(value, {"id": n % 90}, n % 2, 1000 + n, {"h": str(n), "none": None})
        for n, value in enumerate(values)
    ]
    kafka.produce(topic, records)
    metadata = {"key": "text", "topic": "text", "partition": "int", "offset": "bigint"}
    metadata |= {"timestamp": "timestamptz", "headers": "jsonb"}
    columns = ", ".join(f"m_{m} {kind} OPTIONS (metadata '{m}')" for m, kind in metadata.items())

    def read(name, columns, options):
        db.execute(
            f"""CREATE STREAM {name} ({columns}, pid int DEFAULT pg_backend_pid())
                WITH (brokers = '{kafka.brokers}', topic = '{topic}', on_error = 'skip', {options});
                CREATE CONTINUOUS VIEW all_{name} AS TABLE {name}"""
        )
        db.catch_up(f"all_{name}")
        rows = db.rows(f"TABLE all_{name} ORDER BY n")
        letters = db.rows(
            f"""SELECT partition, message_offset, error FROM streaming.dead_letters
                WHERE name = '{name}' ORDER BY 1, 2"""
        )
        workers = db.column("SELECT pid FROM streaming.workers WHERE role = 'worker'")
        db.execute(f"DROP STREAM {name} CASCADE")
        return [row[:-1] for row in rows], letters, {row[-1] for row in rows} - set(workers)

    for shape, options, count in (
        (f"n int, {columns}", "format = 'json'", 588),
        ("id int PRIMARY KEY, n int", "envelope = 'upsert'", 89),
    ):
        rows, letters, _ = read("one", shape, options)
        assert (len(rows), len(letters)) == (count, 6)
        *spread, aides = read("two", shape, f"{options}, parallelism = 2")
        assert spread == [rows, letters]
        assert aides


def test_each_consumer_fetches_a_share_of_the_partitions(new_server, kafka):
    server = new_server({"streaming.kafka_debug": "fetch", "streaming.staging_size": "1MB"})
    db = server.create_database("shares")
    topic = kafka.create_topic(partitions=6)
    db.execute(f"""CREATE STREAM s (n int, part int OPTIONS (metadata 'partition'))
                       WITH (brokers = '{kafka.brokers}', topic = '{topic}');
                   CREATE CONTINUOUS VIEW v AS
                       SELECT part, array_agg(n) AS numbers FROM s GROUP BY part""")
    for step, (parallelism, share) in enumerate([(2, 3), (3, 2), (64, 1), (1, 6)]):
        db.execute(f"ALTER STREAM s SET (parallelism = {parallelism})")
        for crash in (False, True):
            first = 1000 * (2 * step + crash)
            for part in range(6):
                kafka.produce(topic, [{"n": n} for n in range(first, first + 1000)], part)
            if crash:
                server.restart("immediate")
                db.reconnect()
            db.catch_up("v")
            server.wait_for_log(f"Fetch {share}/{share}/6 toppar", server.log_position())
    assert db.rows("TABLE v ORDER BY part") == [(part, list(range(8000))) for part in range(6)]
