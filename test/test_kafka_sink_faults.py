"""A Kafka sink delivers once, and holds nothing up, when brokers and servers misbehave."""

import operator
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from confluent_kafka import TopicPartition
from test_kafka_sink import create_sink, sent

from tools.system import run
from tools.waiting import wait_for

STATUS = "SELECT status FROM streaming.sinks"
RESUME = "ALTER SINK out RESUME"
RAW = "format = 'raw'"

# Far above the second that these take, and below the timeouts that waiting for a broker would.
PROMPT_SECONDS = 8


def numbers(messages):
    return [int(message.value()) for message in messages]


def push(db, first, end):
    db.execute(f"INSERT INTO s SELECT generate_series({first}, {end - 1})")


def start(server, kafka, options=RAW):
    db = server.create_database("original")
    db.execute("CREATE STREAM s (n int)")
    topic = create_sink(db, kafka, "out", "s", options)
    push(db, 0, 10)
    db.catch_up("out")
    return db, topic


def restore(source, target):
    """Return a connection to a copy, by pg_dump, of the database that `start` made."""
    dump = source.directory / "dump"
    bindir = source.installation.bindir
    run(bindir / "pg_dump", "-Fc", "-f", dump, "-d", source.dsn("original"))
    with target.connect() as admin:
        admin.execute("CREATE DATABASE restored")
    run(bindir / "pg_restore", "-d", target.dsn("restored"), dump)
    return target.connect("restored")


def test_kills_around_the_commit_and_a_reply_that_comes_late(new_server, kafka):
    server = new_server()
    db, topic = start(server, kafka)
    for first, point in ((10, "kafka-before-commit"), (20, "kafka-after-commit")):
        with server.expect_crash():
            (server.data_directory / f"{point}.kill").touch()
            push(db, first, first + 10)
        db.reconnect()
        assert numbers(sent(db, kafka, "out", topic)) == list(range(first + 10))

    # The request to commit waits in the broker's socket until the sink has given up on it.
    with (
        server.frozen_at("kafka-before-commit", lambda: push(db, 30, 40)) as pid,
        kafka.frozen(),
    ):
        server.send_signal(pid, signal.SIGCONT)
        db.wait_for_value(STATUS, "retrying")
        db.execute(f"ALTER SINK out PAUSE; {RESUME}")
    assert numbers(sent(db, kafka, "out", topic)) == list(range(40))


def test_a_transaction_that_holds_the_position_is_named_and_waited_for(new_server, kafka):
    db, topic = start(new_server(), kafka)
    group = db.value("SELECT 'streaming-' || token || '-0' FROM streaming.sink_records")
    db.execute("ALTER SINK out PAUSE")
    stranger = kafka.producer({"transactional.id": "stranger"}).client
    stranger.init_transactions()
    stranger.begin_transaction()
    with kafka.consumer(group) as consumer:
        offsets = [TopicPartition(topic, 0, 0)]
        stranger.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
    push(db, 10, 20)
    db.execute(RESUME)
    complaint = f'an unfinished transaction seems to hold consumer group "{group}"'
    db.wait_for_value(f"SELECT strpos(last_error, '{complaint}') > 0 FROM streaming.sinks", True)
    stranger.abort_transaction()
    assert numbers(sent(db, kafka, "out", topic)) == list(range(20))


def test_a_sink_stops_if_kafka_takes_a_commit_back(new_server, kafka):
    db, topic = start(new_server(), kafka)
    group = db.value("SELECT 'streaming-' || token || '-0' FROM streaming.sink_records")
    with kafka.consumer(group) as consumer:
        earlier = consumer.committed([TopicPartition(topic, 0)])
        push(db, 10, 20)
        db.catch_up("out")
        db.execute("ALTER SINK out PAUSE")
        consumer.commit(offsets=earlier, asynchronous=False)
    push(db, 20, 30)
    db.execute(RESUME)
    db.wait_for_value(STATUS, "failed")
    assert f'delete consumer group "{group}"' in db.value("SELECT last_error FROM streaming.sinks")

    kafka.delete_group(group)
    db.execute(RESUME)
    assert numbers(sent(db, kafka, "out", topic)) == list(range(30))


def test_a_client_that_stands_still_is_replaced(new_server, kafka):
    server = new_server()
    db, topic = start(server, kafka)
    position = server.log_position()
    with kafka.frozen():
        push(db, 10, 20)
        server.wait_for_log("a Kafka transaction stands still", position)
    assert numbers(sent(db, kafka, "out", topic)) == list(range(20))


def test_busy_sinks_go_on_after_the_broker_restarts(new_server, kafka):
    """They are many, so that the broker leaves while some are at each step of a transaction."""
    db = new_server().create_database("busy")
    db.execute("CREATE STREAM s (n int)")
    topics = {f"out{i}": create_sink(db, kafka, f"out{i}", "s", RAW) for i in range(16)}
    pushed = 0

    def push_one():
        nonlocal pushed
        push(db, pushed, pushed + 1)
        pushed += 1

    def least_batches():
        push_one()
        return db.value("SELECT min(batches) FROM streaming.sinks")

    with ThreadPoolExecutor(1) as threads:
        for _ in range(2):
            goal = db.value("SELECT max(batches) + 3 FROM streaming.sinks")
            wait_for(least_batches, "all sinks to be busy", until=partial(operator.le, goal))
            restart = threads.submit(kafka.restart)
            wait_for(partial(lambda job: push_one() or job.done(), restart), "the broker's restart")
            restart.result()
    for name, topic in topics.items():
        assert numbers(sent(db, kafka, name, topic)) == list(range(pushed))


def test_a_backlog_goes_in_bounded_transactions(db, kafka):
    rows = 1_000_000
    db.execute("CREATE STREAM s (n int)")
    topic = create_sink(db, kafka, "out", "s", f"{RAW}, transaction_timeout = '5 seconds'")
    push(db, 0, rows)
    messages = sent(db, kafka, "out", topic)
    assert numbers(messages) == list(range(rows))
    markers = messages[-1].offset() + 1 - rows
    assert markers >= 10


def test_copies_cannot_fence_or_duplicate_the_original(new_server, kafka):
    server = new_server()
    db, topic = start(server, kafka)
    db.close()
    with server.connect() as admin:
        admin.execute("CREATE DATABASE cloned TEMPLATE original")
    db.reconnect()
    db.catch_up("out")
    position = server.log_position()

    for copy in (server.connect("cloned"), restore(server, server)):
        assert copy.value(STATUS) == "paused"
        push(copy, 100, 110)
    push(db, 10, 20)
    assert numbers(sent(db, kafka, "out", topic)) == list(range(20))
    assert "fenced" not in server.log(position)


def test_a_frozen_predecessor_wakes_to_find_itself_replaced(new_server, server, kafka):
    old = new_server()
    db, topic = start(old, kafka)
    db.execute("ALTER SINK out PAUSE")
    push(db, 10, 20)
    db.catch_up("s")
    try:
        with restore(old, server) as successor:
            with old.frozen_at("kafka-before-commit", lambda: db.execute(RESUME)):
                successor.execute("CALL streaming.resume_all()")
                successor.execute(RESUME)
                successor.catch_up("out")
            db.wait_for_value(STATUS, "failed")
            assert "taken the sink over" in db.value("SELECT last_error FROM streaming.sinks")
            push(successor, 20, 30)
            assert numbers(sent(successor, kafka, "out", topic)) == list(range(30))
    finally:
        server.drop_database("restored")


def test_a_position_in_very_many_partitions_is_kept(new_server, kafka):
    server = new_server()
    db = server.create_database("wide")
    source = kafka.create_topic("x" * 200, partitions=24)
    db.execute(f"CREATE STREAM s (n int) WITH (brokers = '{kafka.brokers}', topic = '{source}')")
    topic = create_sink(db, kafka, "out", "s", RAW)
    db.catch_up("out")
    with server.expect_crash():
        (server.data_directory / "kafka-after-commit.kill").touch()
        kafka.produce(source, [{"n": n} for n in range(200)])
    db.reconnect()
    assert sorted(numbers(sent(db, kafka, "out", topic))) == list(range(200))


@pytest.mark.parametrize("outage", ["refused", "silent"])
def test_brokers_that_are_out_of_reach_hold_nothing_up(
    new_server, mock_kafka, unreachable_broker, outage
):
    mock_kafka.set_delay(-1, 600_000)
    brokers = unreachable_broker if outage == "refused" else mock_kafka.brokers
    server = new_server({"streaming.max_workers": 1})
    db = server.create_database("outage")
    db.execute("CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    for name in ("one", "two"):
        db.execute(f"""CREATE SINK {name} FROM v
                       WITH (target = 'kafka', brokers = '{brokers}', topic = 't')""")
    if outage == "refused":
        db.wait_for_rows(STATUS, [("retrying",), ("retrying",)])

    push(db, 0, 10)
    for step in (lambda: db.catch_up("v"), lambda: db.execute("DROP SINK one"), server.stop):
        began = time.monotonic()
        step()
        assert time.monotonic() - began < PROMPT_SECONDS
