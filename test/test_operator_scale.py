"""Batches that outgrow an operator's memory, keys that are hot, and batches without end."""

import pytest
from test_endurance import assert_grew_less, private_bytes
from twins import Twins

TOTALS = "(SELECT k, sum(x) AS x FROM a GROUP BY k)"
HOT_ROWS = 4000

HOT = {
    "semi join": "SELECT k FROM a WHERE x % 1 IN (SELECT x % 1 FROM b)",
    "semi join of totals": f"SELECT k FROM b WHERE x % 1 IN (SELECT x % 1 FROM {TOTALS} t)",
    "except": "SELECT x % 2 FROM a EXCEPT SELECT x % 1 FROM b",
    "matches of one row": (
        f"SELECT t.k FROM (SELECT * FROM b WHERE k = 1) b LEFT JOIN {TOTALS} t ON t.x % 1 = b.x % 1"
    ),
    "copies taken back": "SELECT a.x % 2 FROM a LEFT JOIN b USING (k)",
    "distinct values": f"SELECT count(DISTINCT x % 2) FROM {TOTALS} t",
    "extremes": f"SELECT min(x % 2), max(x % 2) FROM {TOTALS} t",
    "top-N": f"SELECT x % 2 FROM {TOTALS} t ORDER BY 1 LIMIT 3",
    "window function": f"SELECT count(*) OVER (ORDER BY x % 2) FROM {TOTALS} t",
}


@pytest.mark.parametrize("query", HOT.values(), ids=HOT)
def test_a_hot_key_costs_a_few_index_entries_for_each_row(new_server, query):
    server = new_server({"autovacuum": "off"})
    twins = Twins(db := server.create_database("d"))
    twins.view(query)
    for stream in "aba":
        twins.insert_from(stream, f"SELECT i, i, now() FROM generate_series(1, {HOT_ROWS}) i")
        twins.check()

    # The worker reports its statistics as it exits.
    server.restart()
    db.reconnect()
    assert 0 < db.value("SELECT sum(idx_tup_read) FROM pg_stat_user_indexes") < 100 * HOT_ROWS


def test_a_backlog_is_read_level_in_time_so_that_a_join_stores_little(new_server):
    """Stream a takes several runs. Were b read as fast, most of it would have to wait in state."""
    server = new_server({"autovacuum": "off"})
    twins = Twins(db := server.create_database("d"), columns="k int, pad text")
    for first in range(0, 30_000, 500):
        for stream, width in (("a", 1800), ("b", 100)):
            twins.insert_from(
                stream,
                f"SELECT i, repeat('x', {width}), to_timestamp(i)"
                f" FROM generate_series({first}, {first + 499}) i",
            )
    twins.view("SELECT a.k, length(a.pad) FROM a JOIN b ON a.k = b.k AND a.ts = b.ts")
    twins.check()

    server.restart()
    db.reconnect()
    stored = "SELECT sum(n_tup_ins) FROM pg_stat_user_tables WHERE relname LIKE 'state%'"
    assert 0 < db.value(stored) < 5000


NEW_KEYS = {
    "deduplication": "SELECT DISTINCT k FROM a",
    "aggregate": "SELECT k, count(*), count(DISTINCT x) AS n FROM a GROUP BY k",
    "rank": "SELECT DISTINCT ON (k) k, x FROM a ORDER BY k, x DESC",
    "join": "SELECT k, a.x FROM a JOIN a b USING (k)",
}
KEYS = 5000


def add_keys(twins, first, last, x=0):
    twins.insert_from("a", f"SELECT i, {x}, now() FROM generate_series({first}, {last}) i")
    twins.check()


@pytest.mark.parametrize("query", NEW_KEYS.values(), ids=NEW_KEYS)
def test_most_new_keys_need_no_search_and_old_ones_are_found(new_server, query):
    server = new_server({"autovacuum": "off"})
    twins = Twins(db := server.create_database("d"), delay="1 day")
    twins.view(query, max_batch_rows=KEYS)
    for first in range(0, 20 * KEYS, 4 * KEYS):
        add_keys(twins, first + 1, first + 4 * KEYS)
        db.execute("VACUUM")
    for first in (1, 10 * KEYS, 20 * KEYS - 50):
        add_keys(twins, first, first + 100, x=1)

    server.restart()
    db.reconnect()
    searches = "SELECT max(idx_scan) FROM pg_stat_user_indexes WHERE relname LIKE 'state%'"
    assert 0 < db.value(searches) < (20 * KEYS if "JOIN" in query else 0) + 5 * KEYS


@pytest.mark.parametrize(
    ("query", "oracle"),
    [
        ("SELECT md5(wide), count(*), count(DISTINCT y) AS n FROM {} GROUP BY wide", None),
        ("SELECT DISTINCT ON (wide) md5(wide), y FROM {} ORDER BY wide, y DESC", None),
        ("SELECT md5(wide), sum(y) OVER (PARTITION BY wide ORDER BY y) FROM {}", None),
        (
            "SELECT md5(wide), sum(y) FROM {}, session(ts, '1 hour') GROUP BY wide, window_end",
            "SELECT md5(wide), sum(y) FROM {} GROUP BY wide",
        ),
    ],
    ids=["aggregate", "rank", "window function", "session"],
)
def test_the_groups_of_one_input_row_outgrow_memory(db, query, oracle):
    """One row becomes 600 keys of 100 kB, twice over, so no run can end between them."""
    rows = """(SELECT rpad((i % 600)::text, 100000) AS wide, i / 600 AS y, ts
               FROM a, generate_series(0, x) i) t"""
    twins = Twins(db)
    twins.view(query.format(rows))
    twins.queries["v"] = (oracle or query).format(rows)
    twins.insert("a", (1, 1199, 0))
    twins.check()


def test_a_workers_memory_levels_off_with_every_operator(new_server):
    server = new_server({"streaming.max_workers": 1})
    twins = Twins(db := server.create_database("d"))
    db.execute("CREATE TABLE names AS SELECT k, k::text AS name FROM generate_series(0, 2) k")
    twins.view(
        """
        WITH pairs AS (
            SELECT a.k, b.x, a.ts FROM a JOIN a b
            ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '2 seconds'
        ), sessions AS (
            SELECT k, max(x) AS x, window_time AS ts FROM (SELECT DISTINCT * FROM pairs) p,
            session(ts, '1 second') GROUP BY k, window_time
        ), groups AS (
            SELECT name, min(x), count(DISTINCT x), array_agg(x), window_end
            FROM sessions JOIN names USING (k), tumble(ts, '10 seconds') GROUP BY name, window_end
        ), sums AS (
            SELECT *, sum(count) OVER (PARTITION BY window_end ORDER BY name) FROM groups
        )
        SELECT DISTINCT ON (window_end) * FROM sums ORDER BY window_end, sum DESC""",
        max_batch_rows=1,
    )
    memory = []
    for lap in range(4):
        db.execute(
            "INSERT INTO a SELECT i %% 3, i, to_timestamp(i) FROM generate_series(%s, %s) i",
            [lap * 1000, lap * 1000 + 999],
        )
        db.catch_up("v")
        pid = db.value("SELECT pid FROM streaming.workers WHERE database = 'd'")
        memory.append((pid, private_bytes(pid)))

    assert len({pid for pid, _ in memory}) == 1
    assert twins.state_rows() < 100
    # Over these 2,000 batches, a leak of 132 bytes a batch is more than this.
    assert_grew_less(server, memory[-1][1] - memory[1][1], 256 << 10)
