"""A real Apache Kafka broker: one KRaft node on loopback."""

import base64
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from confluent_kafka import OFFSET_END, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewPartitions, NewTopic

from tools import ToolError
from tools.kafka_client import CLIENT_SETTINGS, TIMEOUT, Cluster
from tools.kafka_security import Security
from tools.packages import jars, java
from tools.system import ReservedPort, run, tail
from tools.waiting import wait_for

# A short-lived broker gains more from a quick start than from the optimising compiler.
QUICK_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

PROPERTIES: Mapping[str, object] = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    # Tests date their records freely, and delete them themselves.
    "log.retention.ms": -1,
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 200,
    "group.initial.rebalance.delay.ms": 0,
    # A killed broker's successor cannot register until the old session has expired.
    "broker.heartbeat.interval.ms": 200,
    "broker.session.timeout.ms": 3000,
}


class Broker(Cluster):
    """A new broker, not yet running. `with` starts it, and at the end removes it.

    A secured one has further listeners, for TLS and SASL.
    """

    def __init__(self, jvm_options: tuple[str, ...] = QUICK_JVM, *, secured: bool = False) -> None:
        self._java = [str(java()), *jvm_options, "-cp", f"{jars('kafka')}/*"]
        self._port = ReservedPort()
        self._controller_port = ReservedPort()
        super().__init__(self._port.address)
        self.directory = Path(tempfile.mkdtemp(prefix="streaming-kafka-"))
        self.security = Security(self.directory) if secured else None
        self.log_path = self.directory / "broker.log"
        self._properties = self.directory / "server.properties"
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Broker":
        try:
            self._format()
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.kill()
        self._port.close()
        self._controller_port.close()
        if self.security:
            self.security.close()
        shutil.rmtree(self.directory)

    # Running

    def start(self) -> None:
        """Start, unless running, and wait until every partition is served."""
        if self.is_running():
            return
        with self.log_path.open("ab") as log:
            self._process = subprocess.Popen(
                [*self._java, "kafka.Kafka", self._properties],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        wait_for(self._is_listening, "the broker to listen", timeout=2 * TIMEOUT)
        self._admin = AdminClient({**CLIENT_SETTINGS, "bootstrap.servers": self.brokers})
        wait_for(lambda: self._admin.list_topics(timeout=TIMEOUT).brokers, "the broker to join")
        self._wait_until_served(self.topics())

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait(TIMEOUT)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """During the block, connections stay open and requests wait in them."""
        if not self._process:
            raise ToolError("the broker is stopped")
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    # Topics

    def topics(self) -> dict[str, int]:
        """Return the number of partitions of each topic."""
        topics = self._admin.list_topics(timeout=TIMEOUT).topics
        return {name: len(topic.partitions) for name, topic in topics.items()}

    def create_topic(
        self, name: str | None = None, partitions: int = 1, config: Mapping[str, str] | None = None
    ) -> str:
        """Create a topic and return its name, which is made up if none is given."""
        name = name or f"topic_{uuid4().hex[:8]}"
        topic = NewTopic(name, partitions, config=dict(config or {}))
        self._admin.create_topics([topic])[name].result(TIMEOUT)
        self._wait_until_served({name: partitions})
        return name

    def delete_topic(self, name: str) -> None:
        self._admin.delete_topics([name])[name].result(TIMEOUT)
        wait_for(lambda: name not in self.topics(), f"topic {name} to go")
        self._forget_producer()

    def delete_group(self, name: str) -> None:
        self._admin.delete_consumer_groups([name])[name].result(TIMEOUT)

    def add_partitions(self, name: str, total: int) -> None:
        self._admin.create_partitions([NewPartitions(name, total)])[name].result(TIMEOUT)
        self._wait_until_served({name: total})
        self._forget_producer()

    def delete_records(self, name: str, partition: int = 0, before: int = OFFSET_END) -> None:
        """Expire the offsets below `before`, by default all, as retention would."""
        (request,) = self._admin.delete_records([TopicPartition(name, partition, before)]).values()
        request.result(TIMEOUT)

    def _format(self) -> None:
        controller = self._controller_port.address
        listeners = [f"PLAINTEXT://{self.brokers}", f"CONTROLLER://{controller}"]
        cluster_id = base64.urlsafe_b64encode(uuid4().bytes).decode().rstrip("=")
        options = [f"--cluster-id={cluster_id}", f"--config={self._properties}"]
        properties = {
            **PROPERTIES,
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self.directory / "data",
        }
        if self.security:
            self.security.make_certificates()
            listeners += self.security.listeners()
            options += self.security.format_options()
            properties |= self.security.properties()
        properties["listeners"] = ",".join(listeners)
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        run(*self._java, "kafka.tools.StorageTool", "format", *options)

    def _is_listening(self) -> bool:
        if not self.is_running():
            raise ToolError(f"the broker has exited:\n{tail(self.log_path.read_text())}")
        return self._port.is_listening()

    def _wait_until_served(self, topics: Mapping[str, int]) -> None:
        """Metadata names a leader before it is ready, so ask each partition for an offset."""
        request = {
            TopicPartition(name, partition): OffsetSpec.latest()  # type: ignore[no-untyped-call]
            for name, partitions in topics.items()
            for partition in range(partitions)
        }

        def first_error() -> KafkaException | None:
            try:
                # Refreshes the client's own list of partitions.
                self.topics()
                for answer in self._admin.list_offsets(request, request_timeout=2).values():
                    answer.result()
            except KafkaException as error:
                return error
            return None

        if request:
            what = f"the broker to serve {', '.join(topics)}"
            wait_for(first_error, what, until=lambda error: error is None, timeout=TIMEOUT)
