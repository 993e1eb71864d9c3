"""Unusual uses of streams and views: their types, triggers, plans and timing."""

import psycopg2
import pytest


def test_analyze_of_state_runs_no_user_code(db):
    db.execute("""
        CREATE FUNCTION diff(a int, b int) RETURNS float8 IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RAISE 'called as %', current_user; END $$;
        CREATE TYPE span AS RANGE (subtype = int, subtype_diff = diff);
        CREATE STREAM s (r span);
        CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s GROUP BY r;
        INSERT INTO s VALUES ('[1,2)'), ('[3,5)')""")
    db.catch_up("v")
    state = db.value("""SELECT oid::regclass::text FROM pg_class
                        WHERE relname ~ '^state_' AND relkind = 'r'""")
    assert db.value(f"SELECT count(*) FROM {state}") == 2
    db.execute(f"ANALYZE {state}")
    assert db.rows("SELECT attname FROM pg_stats WHERE tablename ~ '^state_'") == []


def test_before_row_triggers_on_many_rows(db):
    db.execute("""
        CREATE STREAM s (k int);
        CREATE CONTINUOUS VIEW v AS SELECT k, count(*) FROM s GROUP BY k HAVING count(*) < 3;
        CREATE TABLE fired (operation text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql SET search_path = public
            AS $$ BEGIN INSERT INTO fired VALUES (TG_OP); RETURN coalesce(NEW, OLD); END $$;
        CREATE TRIGGER note BEFORE INSERT OR UPDATE OR DELETE ON v
            FOR EACH ROW EXECUTE FUNCTION note()""")
    for _ in range(3):
        db.execute("INSERT INTO s SELECT generate_series(1, 300)")
        db.catch_up("v")
    assert db.rows("SELECT operation, count(*) FROM fired GROUP BY 1 ORDER BY 1") == [
        ("DELETE", 300),
        ("INSERT", 300),
        ("UPDATE", 300),
    ]


def test_a_report_older_than_the_position_proves_no_loss(db):
    db.execute("CREATE STREAM s WITH (source = 'rate', rows_per_second = 1000000)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT value FROM s WHERE value < 0")
    db.catch_up("v")
    db.execute("ALTER STREAM s PAUSE; ALTER CONTINUOUS VIEW v PAUSE")

    # As if the intake had admitted the view at an end that it has not reported yet.
    db.execute("""UPDATE streaming.positions SET next_offset = rows_in + 1
                  FROM streaming.counters WHERE object = stream AND reader <> stream;
                  ALTER CONTINUOUS VIEW v RESUME""")
    db.wait_for_rows(
        "SELECT status, waiting_for ~ 'confirm' FROM streaming.views", [("running", True)]
    )
    db.execute("ALTER STREAM s RESUME")
    db.catch_up("v")

    db.execute("ALTER CONTINUOUS VIEW v PAUSE")
    db.execute("""UPDATE streaming.positions SET next_offset = 1e15 WHERE reader <> stream;
                  ALTER CONTINUOUS VIEW v RESUME""")
    db.wait_for_value("SELECT last_error ~ 'truncated' FROM streaming.views", True)


def test_a_repeated_mark_counts_where_it_was_first_set(db):
    db.execute("CREATE STREAM s (ts timestamptz, WATERMARK FOR ts AS ts)")
    for _ in range(2):
        db.execute("INSERT INTO s VALUES ('2020-01-01 12:00Z')")
        db.execute("CALL streaming.advance_watermark('s', '2020-02-01')")
    db.execute("""CREATE CONTINUOUS VIEW v AS
                  SELECT count(*) FROM s, tumble(ts, '1 day') GROUP BY window_start""")
    db.catch_up("v")
    assert db.row("SELECT count, late_rows FROM v, streaming.views") == (1, 1)


@pytest.mark.parametrize(
    ("cast", "bad"), [("numeric::int", "NaN"), ("tsquery", "a b &"), ("jsonpath", "$$")]
)
def test_a_value_that_a_cast_refuses_is_a_dead_letter(db, cast, bad):
    db.execute("CREATE STREAM s (x text)")
    db.execute(f"CREATE CONTINUOUS VIEW v AS SELECT count(x::{cast}) FROM s")
    db.insert("s", [("1",), (bad,), ("2",)])
    db.catch_up("v")
    assert db.row("SELECT count, message_offset FROM v, streaming.dead_letters") == (2, 1)


def test_an_interval_view_finishes_its_round_after_an_error(db):
    db.execute("""
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW v WITH (trigger = '1000 days') AS SELECT n FROM s;
        ALTER TABLE v ADD CONSTRAINT obstacle CHECK (n < 0);
        INSERT INTO s VALUES (1);
        UPDATE streaming.objects SET created_at = created_at - interval '1000 days'""")
    db.wait_for_value("SELECT status FROM streaming.views", "retrying")
    db.execute("ALTER TABLE v DROP CONSTRAINT obstacle")
    db.wait_for_value("TABLE v", 1)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
def test_a_pushed_time_without_a_zone_goes_by_the_session(db, zone):
    db.execute(f"SET TimeZone = '{zone}'")
    db.execute("CREATE STREAM s (ts timestamp, WATERMARK FOR ts AS ts)")
    db.execute("INSERT INTO s VALUES (localtimestamp), (localtimestamp + '1 hour')")
    db.catch_up("s")
    assert db.value("SELECT future_rows FROM streaming.streams") == 1


def test_a_kafka_time_without_a_zone_goes_by_the_stream(db, mock_kafka):
    topic = mock_kafka.create_topic(partitions=1)
    db.execute(f"""CREATE STREAM s (ts timestamp, WATERMARK FOR ts AS ts)
        WITH (brokers = '{mock_kafka.brokers}', topic = '{topic}', time_zone = 'Asia/Tokyo')""")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT ts FROM s")
    times = db.column("""SELECT (now() AT TIME ZONE 'Asia/Tokyo' + ahead)::text
                         FROM unnest('{0, 1 hour}'::interval[]) ahead""")
    mock_kafka.produce(topic, [{"ts": time} for time in times])
    db.catch_up("v")
    assert db.row("SELECT rows_in, future_rows FROM streaming.views") == (2, 1)
    with pytest.raises(psycopg2.errors.InvalidParameterValue, match="ambiguous"):
        db.execute("ALTER STREAM s SET (time_zone = '+02')")


def test_a_type_change_cannot_cascade_to_a_view(db):
    db.execute("""
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW v AS SELECT n FROM s;
        CREATE TYPE shape AS (n int);
        ALTER TABLE v OF shape""")
    for change in ["ADD ATTRIBUTE m int", "ALTER ATTRIBUTE n TYPE bigint"]:
        with pytest.raises(psycopg2.errors.WrongObjectType, match="cannot change the columns"):
            db.execute(f"ALTER TYPE shape {change} CASCADE")


def test_a_result_table_turned_into_a_view_is_not_written(db):
    if db.connection.server_version >= 160000:
        pytest.skip("a rule can no longer turn a table into a view")
    db.execute("CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT n FROM s")
    db.execute("DROP TRIGGER streaming_guard ON v")
    db.execute("VACUUM v")
    db.execute('CREATE RULE "_RETURN" AS ON SELECT TO v DO INSTEAD SELECT 1 AS n')
    db.execute("INSERT INTO s VALUES (1)")
    db.wait_for_value("SELECT last_error ~ 'no longer a table' FROM streaming.views", True)


def test_streams_can_be_read_under_a_parallel_plan(db, mock_kafka):
    topic = mock_kafka.create_topic(partitions=1)
    mock_kafka.produce(topic, [{"value": 0}])
    db.execute(f"""
        CREATE STREAM fetched (value int)
            WITH (brokers = '{mock_kafka.brokers}', topic = '{topic}');
        CREATE STREAM pushed (value int, tags text[]);
        CREATE STREAM ticks WITH (source = 'rate');
        INSERT INTO pushed VALUES (0, '{{a}}');
        CREATE TABLE plain AS SELECT generate_series(1, 1000) AS n;
        SET parallel_setup_cost = 0;
        SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0""")
    db.catch_up("fetched")
    for stream in ["fetched", "pushed", "ticks"]:
        query = f"SELECT min(value), (SELECT count(*) FROM plain) FROM {stream}"
        assert "Gather" in "".join(db.column(f"EXPLAIN {query}"))
        assert db.row(query) == (0, 1000)
