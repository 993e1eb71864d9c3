"""When a view of a Kafka stream runs its batches, and how large they are."""

import pytest
from events import (
    caught_up,
    create_stream,
    create_totals,
    numbered,
    of_view,
    totals_of,
    wait_for_clock,
)

BATCHES = "SELECT rows_in FROM streaming.progress WHERE name = 'totals' ORDER BY batch_id"


@pytest.fixture
def topic(db, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(0, 10))
    create_stream(db, kafka, topic)
    db.catch_up("events")
    return topic


def test_immediate_runs_unasked(db, kafka, topic):
    create_totals(db, max_batch_rows=4)
    db.wait_for_rows(BATCHES, [(4,), (4,), (2,)])
    kafka.produce(topic, numbered(10, 11))
    db.wait_for_rows("TABLE totals", [totals_of(11)])


@pytest.mark.parametrize("trigger", ["manual", "1000 days"])
def test_only_catch_up_runs_a_view_whose_trigger_has_not_fired(db, kafka, topic, trigger):
    create_totals(db, trigger=trigger, max_batch_rows=4)
    create_totals(db, "witness")
    assert caught_up(db, "totals") == [totals_of(10)]
    assert db.column(BATCHES) == [4, 4, 2]
    kafka.produce(topic, numbered(10, 15))
    db.catch_up("witness")
    assert db.row(of_view("rows_in, lag_rows", "totals")) == (10, 5)
    assert caught_up(db, "totals") == [totals_of(15)]


def test_an_interval_takes_all_there_is_and_runs_no_empty_batch(db, kafka, topic):
    create_totals(db, trigger="100 ms")
    db.wait_for_rows(BATCHES, [(10,)])
    wait_for_clock(db, 0.3)
    kafka.produce(topic, numbered(10, 11))
    db.wait_for_rows(BATCHES, [(10,), (1,)])
    assert db.value(of_view("batches", "totals")) == 2


def test_an_interval_with_a_cap_runs_one_batch_each_time(db, topic):
    create_totals(db, trigger="500 ms", max_batch_rows=3)
    db.wait_for_rows(BATCHES, [(3,), (3,), (3,), (1,)])
    assert db.row("TABLE totals") == totals_of(10)

    # The first may start late in its interval, but two more then pass before the last.
    assert db.value("SELECT max(started_at) - min(started_at) > '500 ms' FROM streaming.progress")
