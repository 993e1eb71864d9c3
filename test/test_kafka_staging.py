"""Staging is a small cache in front of Kafka: no view may lose rows by it, or wait for ever."""

import pytest
from events import (
    at,
    caught_up,
    create_minutes,
    create_stream,
    create_totals,
    create_view,
    numbered,
    of_stream,
    of_view,
    totals_of,
)

STAGING_SIZE = 1024 * 1024
PAD = "x" * 100
ROWS = 30000  # some four times what staging holds
TABLES = "FROM pg_class WHERE relname ~ '^staging_' AND relkind = 'r'"


@pytest.fixture
def db(new_server):
    server = new_server({"streaming.staging_size": f"{STAGING_SIZE}B"})
    with server.create_database("staging") as db:
        yield db


@pytest.fixture
def topic(db, kafka):
    topic = kafka.create_topic(partitions=2)
    create_stream(db, kafka, topic)
    return topic


def test_staging_is_unlogged_and_bounded(db, kafka, topic):
    create_totals(db)
    kafka.produce(topic, numbered(0, ROWS, pad=PAD))
    assert caught_up(db, "totals") == [totals_of(ROWS)]
    assert set(db.column(f"SELECT relpersistence {TABLES}")) == {"u"}
    assert 0 < db.value(of_stream("staged_bytes")) < 2 * STAGING_SIZE
    assert db.value(f"SELECT sum(pg_total_relation_size(oid)) {TABLES}") < 2 * STAGING_SIZE
    db.execute("DROP STREAM events CASCADE")
    assert db.value(f"SELECT count(*) {TABLES}") == 0


def test_views_that_fall_behind_neither_hold_others_up_nor_lose_rows(db, kafka, topic):
    create_totals(db)
    create_totals(db, "paused")
    create_totals(db, "manual", trigger="manual")
    create_totals(db, "slow", max_batch_rows=1)
    db.execute("ALTER CONTINUOUS VIEW paused PAUSE")
    kafka.produce(topic, numbered(0, ROWS, pad=PAD))
    assert caught_up(db, "totals") == [totals_of(ROWS)]
    assert db.value(of_view("rows_in", "slow")) < ROWS

    create_totals(db, "later")
    db.execute("ALTER CONTINUOUS VIEW paused RESUME")
    db.execute("ALTER CONTINUOUS VIEW slow RESET (max_batch_rows)")
    kafka.produce(topic, numbered(ROWS, ROWS + 100))
    for view in "totals", "later", "paused", "manual", "slow":
        assert caught_up(db, view) == [totals_of(ROWS + 100)], view
    assert db.value(of_stream("rows_in")) == ROWS + 100


def test_more_laggards_than_feeds(db, kafka):
    """The views start too far apart to be worth one feed for any two."""
    apart, views = 101000, 6
    db.execute("ALTER SYSTEM SET streaming.staging_size = '8MB'")
    db.execute("SELECT pg_reload_conf()")
    topic = kafka.create_topic()
    kafka.producer({"linger.ms": 50}).produce(topic, [b"{}"] * (apart * (views - 1) + 10))
    with db.transaction():
        create_stream(db, kafka, topic)
        for i in reversed(range(views)):
            create_totals(db, f"totals_{i}", starting_offsets=f"0:{i * apart}")
    for i in range(views):
        assert caught_up(db, f"totals_{i}") == [(apart * (views - 1 - i) + 10, None)]


def test_messages_larger_than_a_page_or_a_segment(db, kafka, topic):
    sizes = [10, 8000, 8200, 50000, 10, 600000] * 8
    kafka.produce(topic, [{"n": n, "pad": "x" * size} for n, size in enumerate(sizes)])
    create_view(db, "lengths", "SELECT n, length(pad) FROM events")
    assert caught_up(db, "lengths") == list(enumerate(sizes))


def test_many_views_decode_once(db, kafka):
    db.execute("""
        CREATE SEQUENCE decoded;
        CREATE DOMAIN counted AS bigint CHECK (VALUE IS NULL OR nextval('decoded') > 0)
    """)
    topic = kafka.create_topic(partitions=2)
    db.execute(
        f"CREATE STREAM events (n counted) WITH (brokers='{kafka.brokers}', topic='{topic}')"
    )
    views = [f"totals_{i}" for i in range(8)]
    for view in views:
        create_totals(db, view)
    for view in views:
        db.catch_up(view)
    kafka.produce(topic, numbered(0, 1000))
    for view in views:
        assert caught_up(db, view) == [totals_of(1000)]
    assert db.value("SELECT last_value FROM decoded") == 1000


def test_rows_past_a_mark_do_not_crowd_out_those_before_it(db, kafka, topic):
    kafka.produce(topic, numbered(0, ROWS, ts=at(1), pad=PAD), partition=1)
    db.execute("CALL streaming.advance_watermark('events', %s)", [at(60)])
    kafka.produce(topic, numbered(0, ROWS, ts=at(61), pad=PAD), partition=0)
    db.catch_up("events")
    create_minutes(db, mode="update")
    assert caught_up(db, "minutes") == [(at(0), ROWS), (at(60), ROWS)]


def test_rows_that_come_during_a_round_do_not_crowd_out_those_before_it(db, kafka, topic):
    """A round has more than a fetch to read in one partition when the other fills up."""
    kafka.produce(topic, numbered(0, ROWS, pad=PAD), partition=1)
    db.catch_up("events")
    db.execute("""
        CREATE FUNCTION gate(n bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            WHILE n = 0 AND NOT pg_try_advisory_xact_lock(1) LOOP
                PERFORM pg_sleep(0.01);
            END LOOP;
            RETURN n;
        END $$;
        SELECT pg_advisory_lock(1)
    """)
    create_view(db, "totals", "SELECT count(*), sum(gate(n)) FROM events", trigger="100 ms")
    db.wait_for_value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'", 1)
    kafka.produce(topic, numbered(ROWS, 2 * ROWS, pad=PAD), partition=0)
    db.execute("SELECT pg_advisory_unlock(1)")

    # This restarts the intake, whose client had fetched the first partition ahead of the second.
    db.execute("ALTER STREAM events SET (idle_timeout = '1 hour')")
    db.wait_for_rows("TABLE totals", [totals_of(2 * ROWS)])
