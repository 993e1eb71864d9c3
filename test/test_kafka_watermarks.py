"""When the watermark of a Kafka stream moves, and when it must not."""

from datetime import UTC, datetime, timedelta

import pytest
from events import (
    at,
    caught_up,
    create_minutes,
    create_stream,
    of_view,
    timed,
    wait_for_clock,
)

IDLE = "SELECT idle FROM streaming.offsets ORDER BY partition"
WATERMARK = of_view("watermark", "minutes")
LATE_ROWS = of_view("late_rows", "minutes")
WAITING_FOR = of_view("waiting_for", "minutes")


def test_partitions_that_never_had_a_record_do_not_hold_windows_open(db, kafka):
    topic = kafka.create_topic(partitions=4)
    kafka.produce(topic, timed(1, 2, 61), partition=2)
    create_stream(db, kafka, topic, idle_timeout="1 hour")
    create_minutes(db)
    assert caught_up(db, "minutes") == [(at(0), 2)]
    assert db.column(IDLE) == [True, True, False, True]


def test_replaying_a_dense_and_a_sparse_partition_makes_nothing_late(db, kafka):
    topic = kafka.create_topic(partitions=2)
    dense, sparse = range(0, 86400, 10), range(0, 86400, 3600)
    kafka.produce(topic, timed(*dense), partition=0)
    kafka.produce(topic, timed(*sparse), partition=1)
    create_stream(db, kafka, topic, idle_timeout="1 ms")
    create_minutes(db, mode="update", max_batch_rows=50)
    assert caught_up(db, "minutes") == [
        (at(second), 7 if second in sparse else 6) for second in range(0, 86400, 60)
    ]
    assert db.value(LATE_ROWS) == 0
    assert db.value(WATERMARK) >= at(sparse[-1])


def test_a_silent_partition_holds_the_watermark_until_it_is_idle(db, kafka):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, timed(1, 130), partition=0)
    kafka.produce(topic, timed(2), partition=1)
    create_stream(db, kafka, topic, idle_timeout="1 hour")
    create_minutes(db)
    assert caught_up(db, "minutes") == []
    assert "partition 1 of" in db.value(WAITING_FOR)

    db.execute("ALTER STREAM events SET (idle_timeout = '200 ms')")
    db.wait_for_rows("TABLE minutes", [(at(0), 2)])
    kafka.produce(topic, timed(3), partition=1)
    assert caught_up(db, "minutes") == [(at(0), 2)]
    assert db.row(of_view("late_rows, watermark", "minutes")) == (1, at(130))


def test_a_partition_with_an_open_transaction_is_not_idle(db, kafka):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, timed(1, 130), partition=0)
    with kafka.transaction() as producer:
        producer.produce(topic, timed(2), partition=1)
        create_stream(db, kafka, topic, idle_timeout="200 ms")
        create_minutes(db)
        db.wait_for_rows(IDLE, [(True,), (False,)])
        assert caught_up(db, "minutes") == []
    db.wait_for_rows("TABLE minutes", [(at(0), 2)])
    assert db.value(LATE_ROWS) == 0


@pytest.mark.parametrize("future", ["next year", "infinity"])
def test_an_event_from_the_future_does_not_move_the_watermark(db, kafka, future):
    ts = datetime.now(UTC) + timedelta(days=365) if future == "next year" else future
    topic = kafka.create_topic()
    create_stream(db, kafka, topic)
    create_minutes(db)
    kafka.produce(topic, [*timed(1), {"ts": ts}])
    db.catch_up("minutes")
    kafka.produce(topic, timed(2, 61))
    assert caught_up(db, "minutes") == [(at(0), 2)]
    assert db.row(of_view("late_rows, future_rows, watermark", "minutes")) == (0, 1, at(61))


def test_one_event_then_silence(db, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, timed(59))
    create_stream(db, kafka, topic)
    create_minutes(db)
    create_minutes(db, "so_far", mode="update")
    assert caught_up(db, "so_far") == [(at(0), 1)]
    assert caught_up(db, "minutes") == []
    assert "advance_when_idle" in db.value(WAITING_FOR)
    db.execute("ALTER STREAM events SET (advance_when_idle = '100 ms')")
    db.wait_for_rows("TABLE minutes", [(at(0), 1)])


def test_idle_time_is_gained_only_once(db, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, timed(0))
    began = db.value("SELECT clock_timestamp()")
    create_stream(db, kafka, topic, advance_when_idle="1 ms")
    create_minutes(db)
    db.wait_for_value(of_view(f"watermark > '{at(1)}'", "minutes"), True)
    for rows in range(100, 105):
        db.execute(f"ALTER CONTINUOUS VIEW minutes SET (max_batch_rows = {rows})")
        db.catch_up("minutes")
    watermark, now = db.row(of_view("watermark, clock_timestamp()", "minutes"))
    assert watermark - at(0) <= now - began


def test_a_paused_stream_is_not_silent(db, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, timed(58))
    create_stream(db, kafka, topic, advance_when_idle="1 second")
    create_minutes(db)
    db.catch_up("minutes")
    db.execute("ALTER STREAM events PAUSE")
    kafka.produce(topic, timed(59, 61))
    wait_for_clock(db, 3.5)
    db.execute("ALTER STREAM events RESUME")
    assert caught_up(db, "minutes") == [(at(0), 2)]


def test_a_misspelt_event_time_column_is_named(db, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [{"time": at(second)} for second in (1, 100)])
    create_stream(db, kafka, topic)
    create_minutes(db)
    assert caught_up(db, "minutes") == []
    assert 'column "ts" has been NULL' in db.value(WAITING_FOR)


def test_advance_watermark_comes_after_the_rows_already_there(db, kafka):
    topic = kafka.create_topic(partitions=2)
    create_stream(db, kafka, topic, idle_timeout="1 hour")
    create_minutes(db, trigger="manual")
    kafka.produce(topic, timed(1, 61), partition=0)
    kafka.produce(topic, timed(2), partition=1)
    db.execute("CALL streaming.advance_watermark('events', %s)", [at(120)])
    kafka.produce(topic, timed(3, 121), partition=1)
    create_minutes(db, "later")
    for view in "minutes", "later":
        assert caught_up(db, view) == [(at(0), 2), (at(60), 1)]
        assert db.row(of_view("late_rows, watermark", view)) == (1, at(120))
