"""Joins to ordinary tables see current data, and find it by index."""

WAITING = "SELECT count(*) FROM pg_locks WHERE relation = 'names'::regclass AND NOT granted"


def create_join(db, rows):
    db.execute(f"""
        CREATE TABLE names AS SELECT i AS id, 'old' AS name FROM generate_series(1, {rows}) i;
        CREATE STREAM s (id int);
        CREATE CONTINUOUS VIEW v AS SELECT id, name FROM s JOIN names USING (id);
    """)


def test_a_table_that_is_being_reloaded_never_looks_empty(db, connect):
    create_join(db, 1)
    db.catch_up("v")
    loader = connect()
    with loader.transaction():
        loader.execute("TRUNCATE names; INSERT INTO names VALUES (1, 'new')")
        db.execute("INSERT INTO s VALUES (1)")
        db.wait_for_value(WAITING, 1)

    db.catch_up("v")
    assert db.rows("TABLE v") == [(1, "new")]


def test_an_index_is_used_as_soon_as_it_exists(db):
    create_join(db, 20_000)
    db.execute("INSERT INTO s VALUES (1)")
    db.catch_up("v")

    db.execute("CREATE INDEX ON names (id); UPDATE names SET name = 'new' WHERE id > 19000")
    db.execute("ANALYZE names")
    db.execute("INSERT INTO s SELECT generate_series(19001, 19500)")
    db.catch_up("v")

    assert db.rows("SELECT name, count(*) FROM v GROUP BY 1 ORDER BY 1") == [
        ("new", 500),
        ("old", 1),
    ]
    db.wait_for_value(
        "SELECT idx_scan >= 500 FROM pg_stat_user_tables WHERE relname = 'names'", True
    )


def test_rows_that_differ_only_in_other_columns_share_a_search(new_server):
    server = new_server()
    db = server.create_database("d")
    db.execute("""
        CREATE TABLE names AS SELECT i AS id, i * 2 AS n FROM generate_series(1, 20000) i;
        CREATE INDEX ON names (id);
        ANALYZE names;
        CREATE STREAM s (serial int, id int, bonus int);
        INSERT INTO s SELECT i, i % 10 + 1, i / 500 FROM generate_series(0, 999) i;
        CREATE CONTINUOUS VIEW v AS
        SELECT serial, (SELECT (SELECT n + bonus) FROM names WHERE names.id = s.id) AS n FROM s""")
    db.catch_up("v")
    assert db.rows("TABLE v ORDER BY 1") == [(i, (i % 10 + 1) * 2 + i // 500) for i in range(1000)]

    # The worker reports its statistics as it exits.
    server.restart()
    db.reconnect()
    assert db.value("SELECT idx_scan FROM pg_stat_user_tables WHERE relname = 'names'") == 20


def test_rows_of_one_batch_that_ask_the_same(db):
    """Equal keys that print differently, answers too long to keep, and keys with no answer."""
    query = """SELECT i, t.* FROM {} s LEFT JOIN LATERAL (
                   SELECT s.k::text AS asked, md5(pad) FROM known WHERE known.k = s.k
                   UNION ALL SELECT s.k::text, pad FROM known WHERE known.k = s.k) t ON true"""
    db.execute(f"""
        CREATE TABLE known (k numeric, pad text);
        CREATE INDEX ON known (k);
        INSERT INTO known VALUES (1, 'one');
        INSERT INTO known SELECT 2, repeat(i::text, 1000) FROM generate_series(10, 60) i;
        CREATE TABLE plain AS SELECT i, k FROM generate_series(1, 3) i,
                                               unnest('{{1.0, 1.00, 2, 3, NULL}}'::numeric[]) k;
        CREATE STREAM asks (i int, k numeric);
        CREATE CONTINUOUS VIEW v AS {query.format("asks")};
        INSERT INTO asks TABLE plain""")
    db.catch_up("v")
    order = " ORDER BY 1, 2, 3"
    assert db.rows("TABLE v" + order) == db.rows(query.format("plain") + order)
