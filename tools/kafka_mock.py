"""librdkafka's mock cluster: several brokers on loopback, served by a thread of this process.

It starts at once and needs no Java, but it is not Kafka. It keeps only the last 5 MiB of a
partition, delivers aborted messages, has no offsets by time, and creates any topic that a client
asks about.
"""

import ctypes
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from typing import Any
from uuid import uuid4

from confluent_kafka import cimpl

from tools import ToolError
from tools.kafka_client import Cluster

RD_KAFKA_PRODUCER = 0

# The result and argument types of each function, less its prefix rd_kafka_.
SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "conf_new": (c_void_p, []),
    "conf_set": (c_int, [c_void_p, c_char_p, c_char_p, c_char_p, c_size_t]),
    "new": (c_void_p, [c_int, c_void_p, c_char_p, c_size_t]),
    "destroy": (None, [c_void_p]),
    "err2str": (c_char_p, [c_int]),
    "mock_cluster_new": (c_void_p, [c_void_p, c_int]),
    "mock_cluster_destroy": (None, [c_void_p]),
    "mock_cluster_bootstraps": (c_char_p, [c_void_p]),
    "mock_topic_create": (c_int, [c_void_p, c_char_p, c_int, c_int]),
    "mock_partition_set_leader": (c_int, [c_void_p, c_char_p, c_int, c_int]),
    "mock_broker_set_down": (c_int, [c_void_p, c_int]),
    "mock_broker_set_up": (c_int, [c_void_p, c_int]),
    "mock_broker_set_rtt": (c_int, [c_void_p, c_int, c_int]),
}

# The Python client's own librdkafka, so that the mock is the same on every machine.
_library = ctypes.CDLL(cimpl.__file__)


def _call(name: str, *arguments: object) -> Any:
    function = _library[f"rd_kafka_{name}"]
    function.restype, function.argtypes = SIGNATURES[name]
    return function(*arguments)


class MockCluster(Cluster):
    """A running cluster, whose brokers are numbered from 1."""

    def __init__(self, size: int = 1) -> None:
        self.size = size
        error = ctypes.create_string_buffer(512)
        configuration = _call("conf_new")
        _call("conf_set", configuration, b"log_level", b"0", error, len(error))
        self._client = _call("new", RD_KAFKA_PRODUCER, configuration, error, len(error))
        self._cluster = self._client and _call("mock_cluster_new", self._client, size)
        if not self._cluster:
            raise ToolError(f"could not start the mock cluster: {error.value.decode()}")
        super().__init__(_call("mock_cluster_bootstraps", self._cluster).decode())

    def __enter__(self) -> "MockCluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._forget_producer()
        _call("mock_cluster_destroy", self._cluster)
        _call("destroy", self._client)

    def create_topic(self, name: str | None = None, partitions: int = 1) -> str:
        """Create a topic whose partition p is led by broker p % size + 1, and return its name."""
        name = name or f"topic_{uuid4().hex[:8]}"
        self._command("mock_topic_create", name.encode(), partitions, self.size)
        for partition in range(partitions):
            self.set_leader(name, partition, partition % self.size + 1)
        return name

    def set_leader(self, topic: str, partition: int, broker: int) -> None:
        """Move a partition to a broker, or with -1 leave it with no leader."""
        self._command("mock_partition_set_leader", topic.encode(), partition, broker)

    def set_down(self, broker: int) -> None:
        """Drop a broker's connections and refuse new ones. Its partitions stay where they are."""
        self._command("mock_broker_set_down", broker)

    def set_up(self, broker: int) -> None:
        self._command("mock_broker_set_up", broker)

    def set_delay(self, broker: int, milliseconds: int) -> None:
        self._command("mock_broker_set_rtt", broker, milliseconds)

    def _command(self, name: str, *arguments: object) -> None:
        if code := _call(name, self._cluster, *arguments):
            raise ToolError(f"{name} failed: {_call('err2str', code).decode()}")
