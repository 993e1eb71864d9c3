"""Which messages of its topics a stream reads, and what the system views say of that."""

import json

import pytest
from events import (
    at,
    caught_up,
    create_copy,
    create_stream,
    create_totals,
    numbered,
    numbers,
    of_stream,
    of_view,
    timed,
    totals_of,
)

from tools.kafka_client import Record

# Partition 0 holds 0 to 4 and partition 1 holds 10 to 14, each dated that many seconds in.
STARTS = {
    "earliest": [0, 1, 2, 3, 4, 10, 11, 12, 13, 14],
    "latest": [],
    str(at(3)): [3, 4, 10, 11, 12, 13, 14],
    str(at(12)): [12, 13, 14],
    "0:4, 1:3": [4, 13, 14],
    "1:5": [0, 1, 2, 3, 4],
    "TOPIC:0:-1, TOPIC:1:-2": [10, 11, 12, 13, 14],
    json.dumps({"0": 3, "1": -1}): [3, 4],
    json.dumps({"TOPIC": {"0": 5, "1": 4}}): [14],
}


@pytest.fixture
def dated_topic(kafka):
    topic = kafka.create_topic(partitions=2, config={"retention.ms": "-1"})
    kafka.produce(
        topic,
        [
            Record({"n": n}, partition=n // 10, timestamp_ms=int(at(n).timestamp() * 1000))
            for n in STARTS["earliest"]
        ],
    )
    return topic


def check_starts(db, kafka, topic):
    for i, (start, expected) in enumerate(STARTS.items()):
        assert numbers(db, f"view_{i}") == expected, start
    kafka.produce(topic, [{"n": 99}])
    for i, (start, expected) in enumerate(STARTS.items()):
        assert numbers(db, f"view_{i}") == [*expected, 99], start


def test_starting_offsets_of_streams(db, kafka, dated_topic):
    for i, start in enumerate(STARTS):
        offsets = start.replace("TOPIC", dated_topic)
        create_stream(db, kafka, dated_topic, f"stream_{i}", starting_offsets=offsets)
        db.execute(f"CREATE CONTINUOUS VIEW view_{i} AS SELECT n FROM stream_{i}")
    check_starts(db, kafka, dated_topic)


def test_starting_offsets_of_views_override_the_streams(db, kafka, dated_topic):
    create_stream(db, kafka, dated_topic, starting_offsets="0:2, 1:2")
    for i, start in enumerate(STARTS):
        create_copy(db, f"view_{i}", starting_offsets=start.replace("TOPIC", dated_topic))
    check_starts(db, kafka, dated_topic)


def test_several_topics(db, kafka):
    first, second = kafka.create_topic(partitions=2), kafka.create_topic(partitions=3)
    kafka.produce(first, numbered(0, 50))
    create_stream(db, kafka, f"{first}, {second}")
    create_copy(db)
    kafka.produce(second, numbered(50, 120))
    assert numbers(db) == list(range(120))
    assert set(
        db.rows("SELECT topic, count(*), sum(next_offset) FROM streaming.offsets GROUP BY 1")
    ) == {(first, 2, 50), (second, 3, 70)}


def test_a_topic_that_does_not_exist_yet(db, kafka):
    create_stream(db, kafka, "later", starting_offsets="latest")
    create_copy(db)
    db.wait_for_rows(
        of_stream("""status, last_error ~ 'topic "later" does not exist'"""), [("waiting", True)]
    )
    assert numbers(db) == []
    assert "later" not in kafka.topics()
    kafka.produce(kafka.create_topic("later", partitions=2), numbered(0, 10))
    assert numbers(db) == list(range(10))
    assert db.row(of_stream("status, last_error")) == ("running", None)


def test_an_added_partition_is_read_from_its_beginning(db, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [{"n": -1}])
    create_stream(db, kafka, topic, starting_offsets="latest")
    create_copy(db)
    assert numbers(db) == []
    kafka.add_partitions(topic, 2)
    kafka.produce(topic, numbered(0, 5), partition=1)
    db.wait_for_rows("SELECT n FROM copied ORDER BY n", [(n,) for n in range(5)])


def test_aborted_transactions_and_a_trailing_marker_leave_no_lag(db, kafka):
    topic = kafka.create_topic()
    create_stream(db, kafka, topic)
    create_copy(db)
    for first, abort in (0, False), (10, True), (20, False), (30, True):
        with kafka.transaction(abort=abort) as producer:
            producer.send(topic, numbered(first, first + 3))
    create_copy(db, "later")
    for view in "copied", "later":
        assert numbers(db, view) == [0, 1, 2, 20, 21, 22]
        assert db.row(of_view("rows_in, lag_rows", view)) == (6, 0)
    assert db.row(of_stream("rows_in, lag_rows")) == (6, 0)


def test_a_bad_message_commits_with_the_rows_around_it(db, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [*numbered(0, 500), b"\xff\xfe", *numbered(500, 999)])
    with db.transaction():
        create_stream(db, kafka, topic)
        create_totals(db)
    assert caught_up(db, "totals") == [totals_of(999)]
    assert db.value(of_view("batches", "totals")) == 1
    assert db.rows(
        "SELECT name, reason, encode(payload, 'hex'), topic, partition, message_offset"
        " FROM streaming.dead_letters"
    ) == [("events", "decode", "fffe", topic, 0, 500)]
    assert db.value(
        "SELECT r.xmin = c.xmin FROM streaming.rejects r, streaming.counters c WHERE c.batches = 1"
    )


def test_a_bad_message_is_recorded_once_for_several_views(db, kafka):
    topic = kafka.create_topic()
    create_stream(db, kafka, topic)
    views = [f"totals_{i}" for i in range(4)]
    for view in views[:-1]:
        create_totals(db, view)
    kafka.produce(topic, [*numbered(0, 500), b"\xff\xfe", *numbered(500, 999)])
    create_totals(db, views[-1])
    for view in views:
        assert caught_up(db, view) == [totals_of(999)]
    assert db.column("SELECT message_offset FROM streaming.dead_letters") == [500]


def test_on_error_stop_halts_at_a_bad_message(db, kafka):
    topic = kafka.create_topic()
    create_stream(db, kafka, topic, on_error="stop")
    create_copy(db)
    assert numbers(db) == []
    kafka.produce(topic, [*numbered(0, 3), b"{", *numbered(3, 6)])
    db.wait_for_rows(of_stream("status, last_error ~ 'offset 3 of'"), [("failed", True)])
    db.wait_for_value("SELECT count(*) FROM copied", 3)
    assert db.value("SELECT count(*) FROM streaming.dead_letters") == 0

    db.execute("ALTER STREAM events SET (on_error = 'skip')")
    db.execute("ALTER STREAM events RESUME")
    assert numbers(db) == list(range(6))
    assert db.column("SELECT message_offset FROM streaming.dead_letters") == [3]


def test_select_shows_recent_rows_before_any_view_exists(db, kafka):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, timed(1, 2, 3))
    create_stream(db, kafka, topic)
    db.catch_up("events")
    assert db.rows("SELECT n, ts FROM events ORDER BY n") == [(n, at(n)) for n in (1, 2, 3)]


def test_the_system_views_show_offsets_and_lag(db, kafka):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, timed(1, 2, 3), partition=0)
    kafka.produce(topic, timed(7), partition=1)
    create_stream(db, kafka, topic, idle_timeout="1 hour")
    create_copy(db, trigger="manual")
    db.catch_up("copied")
    kafka.produce(topic, timed(8, 9), partition=1)
    db.catch_up("events")
    assert db.rows(
        "SELECT name, stream, topic, partition, next_offset, end_offset, lag_rows, max_event_time,"
        " idle FROM streaming.offsets ORDER BY partition"
    ) == [
        ("copied", "events", topic, 0, 3, 3, 0, at(3), False),
        ("copied", "events", topic, 1, 1, 3, 2, at(7), False),
    ]
    columns = "source, status, rows_in, watermark, lag_rows, staged_bytes > 0, last_error"
    assert db.row(of_stream(columns)) == ("kafka", "running", 6, at(3), 0, True, None)
