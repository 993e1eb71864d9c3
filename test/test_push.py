"""Push and rate streams: every committed row is read once, and kept for as long as promised."""

from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

TOTALS = "AS SELECT count(*), sum(x) FROM s"


def totals(db, view):
    db.catch_up(view)
    return db.row(f"TABLE {view}")


def test_concurrent_writers_lose_nothing(db, connect):
    db.execute("CREATE STREAM s (x int); CREATE TABLE plain (x int)")
    db.execute(f"CREATE CONTINUOUS VIEW v {TOTALS}")

    def write(writer):
        for i in range(100):
            rows = f"SELECT generate_series(1, {5000 if i % 25 == 0 else i})"
            end = "ROLLBACK" if i % 7 == 0 else "COMMIT"
            writer.execute(f"BEGIN; INSERT INTO s {rows}; INSERT INTO plain {rows}; {end}")

    with ThreadPoolExecutor() as pool:
        writes = [pool.submit(write, connect()) for _ in range(4)]
        db.execute(f"CREATE CONTINUOUS VIEW meanwhile {TOTALS}")
        for finished in writes:
            finished.result()
    expected = db.row("SELECT count(*), sum(x) FROM plain")
    assert totals(db, "v") == totals(db, "meanwhile") == expected


def test_retention_spares_rows_that_a_view_has_not_read(db):
    db.execute("CREATE STREAM s (x int) WITH (retention = '0')")
    db.execute(f"CREATE CONTINUOUS VIEW slow WITH (trigger = 'manual') {TOTALS}")
    db.execute(f"CREATE CONTINUOUS VIEW quick {TOTALS}")
    db.insert("s", [[1]])
    assert totals(db, "slow") == (1, 1)
    db.insert("s", [[2]])
    assert totals(db, "quick") == (2, 3)
    db.wait_for_rows("TABLE s", [(2,)])

    assert totals(db, "slow") == (2, 3)
    db.wait_for_value("SELECT staged_bytes FROM streaming.streams", 0)
    db.execute(f"CREATE CONTINUOUS VIEW later {TOTALS}")
    db.insert("s", [[4]])
    assert totals(db, "later") == (1, 4)


def test_starting_offsets(db):
    db.execute("CREATE STREAM s (x int)")
    db.insert("s", [[1], [2]])
    between = db.value("SELECT clock_timestamp()::text")
    db.insert("s", [[4]])
    sums = {"earliest": 15, "0:1": 14, between: 12, "latest": 8}
    for i, start in enumerate(sums):
        db.execute(f"CREATE CONTINUOUS VIEW v{i} WITH (starting_offsets = '{start}') {TOTALS}")
    db.insert("s", [[8]])
    assert [totals(db, f"v{i}")[1] for i in range(len(sums))] == list(sums.values())


def test_prepared_transactions_count_when_they_commit(new_server):
    server = new_server({"max_prepared_transactions": 3})
    with server.create_database("prepared") as db:
        db.execute(f"CREATE STREAM s (x int); CREATE CONTINUOUS VIEW v {TOTALS}")
        for x in (1, 2, 4):
            db.execute(f"BEGIN; INSERT INTO s VALUES ({x}); PREPARE TRANSACTION 'p{x}'")
        db.insert("s", [[8]])
        assert totals(db, "v") == (1, 8)
        db.execute("COMMIT PREPARED 'p1'")
        db.wait_for_rows("TABLE v", [(2, 9)])

        server.restart("immediate")
        db.reconnect()
        db.execute("ROLLBACK PREPARED 'p2'")
        db.execute("COMMIT PREPARED 'p4'")
        db.wait_for_rows("TABLE v", [(3, 13)])


def test_a_prepared_transaction_may_install_everything(new_server):
    with new_server({"max_prepared_transactions": 1}).connect() as db:
        db.execute(
            f"""BEGIN; CREATE EXTENSION streaming; CREATE STREAM s (x int);
                CREATE CONTINUOUS VIEW v {TOTALS}; INSERT INTO s VALUES (5);
                PREPARE TRANSACTION 'all'"""
        )
        db.execute("COMMIT PREPARED 'all'")
        db.wait_for_rows("TABLE v", [(1, 5)])


def test_a_rate_stream_gives_each_value_once_and_closes_windows(db):
    db.execute("CREATE STREAM s WITH (source = 'rate', rows_per_second = 1000)")
    db.execute("CREATE CONTINUOUS VIEW copied AS SELECT value FROM s")
    db.execute(
        """CREATE CONTINUOUS VIEW tenths WITH (mode = 'append') AS
           SELECT window_start, count(*) FROM s, tumble(ts, '0.1 seconds') GROUP BY 1"""
    )
    db.wait_for_rows(
        "SELECT count FROM tenths ORDER BY window_start OFFSET 1 LIMIT 2", [(100,)] * 2
    )
    db.catch_up("copied")
    values = db.column("SELECT value FROM copied ORDER BY 1")
    assert len(values) > 200
    assert values == list(range(len(values)))
    with pytest.raises(psycopg2.errors.WrongObjectType):
        db.execute("INSERT INTO s VALUES (now(), 1)")
