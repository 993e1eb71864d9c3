"""Fixtures: PostgreSQL servers with the extension, a real Kafka broker and a mock cluster.

Each starts only when a test asks for it. Their methods are documented in tools/.
"""

import itertools
import re
from contextlib import ExitStack, closing

import file_readers
import pytest
from messages import Streams

from tools.build import Build
from tools.installation import installed
from tools.kafka_broker import Broker
from tools.kafka_mock import MockCluster
from tools.packages import apt_install
from tools.registry_mock import MockRegistry
from tools.server import Server
from tools.system import ReservedPort, tail

# A blocked call into libpq is deaf to pytest's own timeout.
SETTINGS = {"statement_timeout": "60s"}
LOG_LINES_SHOWN = 100

database_numbers = itertools.count(1)
watched_logs = pytest.StashKey[list]()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show, with a failure, what the servers logged during the test."""
    report = yield
    if report.failed and report.when != "teardown":
        for server, position in item.stash.get(watched_logs, []):
            report.sections.append(("server log", tail(server.log(position), LOG_LINES_SHOWN)))
        if broker := getattr(item, "funcargs", {}).get("kafka"):
            complaints = re.findall(r".*\] (?:WARN|ERROR) .*\n", broker.log_path.read_text())
            report.sections.append(("broker log", "".join(complaints[-LOG_LINES_SHOWN:])))
    return report


def watch_log(request, server):
    position = server.log_position()
    request.node.stash.setdefault(watched_logs, []).append((server, position))
    return position


def fail_with_log(reason, server, position):
    pytest.fail(f"{reason}:\n{tail(server.log(position), LOG_LINES_SHOWN)}", pytrace=False)


# PostgreSQL


@pytest.fixture(scope="session")
def installation():
    with installed(Build("test")) as installation:
        yield installation


@pytest.fixture(scope="session")
def shared_server(installation):
    with Server(installation, SETTINGS) as server:
        yield server


@pytest.fixture
def server(shared_server, request):
    """The shared server. The test fails if it crashes; to crash or stop one, use `new_server`."""
    position = watch_log(request, shared_server)
    yield shared_server
    if shared_server.crashes(position) or not shared_server.is_running():
        shared_server.restart("immediate")
        fail_with_log("the shared server crashed", shared_server, position)


@pytest.fixture
def db(server):
    """A connection to a fresh database, with the extension, on the shared server."""
    name = f"test_{next(database_numbers)}"
    with server.create_database(name) as database:
        yield database
    server.wait_until_ready()
    server.drop_database(name)


@pytest.fixture
def connect(server, db):
    """connect(user=...) opens another connection to the database of `db`."""
    name = db.name
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(server.connect(name, **options))


@pytest.fixture
def new_server(installation, request):
    """new_server(settings) starts a server that the test may stop and kill.

    The test still fails if a process dies by a fault of its own.
    """
    servers = []
    with ExitStack() as stack:

        def start(settings=None, populate=None):
            settings = {**SETTINGS, **(settings or {})}
            server = stack.enter_context(Server(installation, settings, populate))
            watch_log(request, server)
            servers.append(server)
            return server

        yield start
        for server in servers:
            faults = [line for line in server.crashes() if "terminated by signal" in line]
            if any("signal 9:" not in line for line in faults):
                fail_with_log(f"a process faulted ({faults[-1]})", server, 0)


@pytest.fixture
def create_extension(installation, db):
    """create_extension("hll") adds one of Debian's extensions to `db`; elsewhere it skips."""

    def create(name):
        postgres = installation.build.postgres
        if not (installation.sharedir / f"extension/{name}.control").exists():
            if not postgres.is_debian:
                pytest.skip(f"{name} is not packaged for this server")
            apt_install(f"postgresql-{postgres.major}-{name}")
            installation.link_original_files()
        db.execute(f"CREATE EXTENSION {name}")

    return create


# Files


@pytest.fixture
def folder(installation):
    """An empty folder that the servers may write in."""
    return installation.private_directory()


@pytest.fixture
def arrow(installation):
    """Installs the optional program for Parquet, ORC and Delta Lake, or skips the test."""
    if reason := file_readers.why_no_arrow():
        pytest.skip(reason)
    return file_readers.install_arrow(installation)


# Kafka


@pytest.fixture(scope="session")
def shared_broker():
    with Broker(secured=True) as broker:
        yield broker


@pytest.fixture
def kafka(shared_broker):
    """The real broker, running and without topics. A test may stop it, and leave it so."""
    shared_broker.start()
    for topic in shared_broker.topics():
        if not topic.startswith("__"):
            shared_broker.delete_topic(topic)
    return shared_broker


@pytest.fixture
def mock_kafka():
    """A mock cluster with brokers 1, 2 and 3."""
    with MockCluster(3) as cluster:
        yield cluster


@pytest.fixture
def streams(db, kafka):
    return Streams(db, kafka)


@pytest.fixture
def registry():
    with MockRegistry() as registry:
        yield registry


@pytest.fixture
def unreachable_broker():
    """The address of a loopback port that is ours, and on which nothing listens."""
    with closing(ReservedPort()) as port:
        yield port.address
