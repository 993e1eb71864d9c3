"""The benchmark counts all CPU time, notices wrong answers, and still runs."""

import json
import subprocess
import sys
from collections import defaultdict
from datetime import datetime
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from bench import bare_consumer, extension, reach, throughput
from bench.nexmark import QUERIES, Query
from bench.nexmark import main as nexmark
from bench.nexmark.answers import digest_of_view
from bench.nexmark.on_extension import OnExtension
from bench.nexmark.results import RATE, Results
from bench.processes import tree_cpu_seconds
from bench.relay import AMOUNT_LIMIT, Digest, Expectation
from bench.report import Figure
from bench.state_cases import CASES, Case
from bench.state_data import Shape
from bench.state_trial import Trial
from bench.workload import ALL_FIELDS, USED_FIELDS, Workload
from tools import CHECKOUT, ToolError
from tools.system import run

pytestmark = pytest.mark.one_server


def test_cpu_time_includes_children_that_have_exited():
    burn = "import time\nwhile time.process_time() < 0.3: pass"
    script = '"$0" -c "$1"; echo done; read -r line'
    with subprocess.Popen(
        ["sh", "-c", script, sys.executable, burn], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        parent.stdout.readline()
        assert 0.27 < tree_cpu_seconds(parent.pid) < 0.5


def test_only_the_answer_for_the_generated_events_is_accepted():
    workload = Workload(seconds=11, seed=7)
    amounts = defaultdict(list)
    for _, messages in workload.ticks():
        for event in map(json.loads, messages):
            second = int(datetime.fromisoformat(event["ts"].replace("Z", "+00:00")).timestamp())
            amounts[second // 10 * 10, event["campaign_id"]].append(event["amount"])
    right = {group: (len(a), sum(a), sum(a) / len(a)) for group, a in amounts.items()}
    workload.check("engine", right)

    (group, (count, total, mean)), *others = right.items()
    for wrong in (
        dict(others),
        {**right, (0, 0): (1, 1, 1.0)},
        {**right, group: (count + 1, total, mean)},
        {**right, group: (count, total + 1, mean)},
        {**right, group: (count, total, mean + 0.001)},
    ):
        with pytest.raises(ToolError, match="engine is wrong"):
            workload.check("engine", wrong)


def test_only_the_events_that_pass_the_filter_are_accepted_from_a_relay():
    expected = Expectation(Workload(seconds=1, seed=7), ALL_FIELDS)
    events = [json.loads(m) for _, messages in expected.workload.ticks() for m in messages]
    first, *others = right = [event for event in events if event["amount"] < AMOUNT_LIMIT]
    expected.check("engine", Digest().plus(right[::-1], ALL_FIELDS))
    for wrong in (events, others, [*others, others[0]], [{**first, "page": ""}, *others]):
        with pytest.raises(ToolError, match="engine is wrong"):
            expected.check("engine", Digest().plus(wrong, ALL_FIELDS))


def test_what_the_start_costs_is_left_out_of_a_rate():
    class Engine:
        name, spent = "engine", 0

        def cpu_seconds(self):
            return self.spent

        def drain(self, topic):
            self.spent += 5 + topic / 100

        def take_answer(self):
            return None

    def backlog(events):
        return throughput.Backlog(SimpleNamespace(events=events, check=lambda *_: None), events)

    (rate, _) = throughput.measure([Engine()], backlog(1000), 1, backlog(100))["engine"]
    assert rate.value == pytest.approx(100)


def test_small_run_of_the_extension():
    options = ["--only=streaming", "--events=300000", "--runs=1"]
    output = run(CHECKOUT / "dev", "bench", "throughput", "memory", *options)
    assert "| Events per CPU-second" in output
    assert "| Peak private memory" in output


@pytest.mark.rivals
@pytest.mark.timeout(1200)
def test_small_run_of_everything():
    output = run(CHECKOUT / "dev", "bench", "all", "--quick")
    for rival in ("flink", "spark"):
        # Events per CPU-second and per second, and two percentiles of latency.
        assert output.count(f"Times better than {rival}") == 4
    assert output.lower().count("the target of") == 6


def test_small_run_of_the_state_benchmark():
    output = run(CHECKOUT / "dev", "bench", "state", "--keys=200", "--batch-size=4", "--batches=1")
    for case in CASES:
        assert f"| {case.name}, by keys " in output
        assert (f"| {case.name}, by history " in output) == case.any_history


def test_state_benchmark_notices_a_wrong_answer(db):
    case = Case("copy", "SELECT value FROM events", plain="SELECT value + 1 FROM events")
    with pytest.raises(ToolError, match="copy is wrong"):
        Trial(db, case, Shape(keys=10, history=1), batch_size=1).check()


def test_small_run_of_nexmark(installation, kafka):
    options = nexmark.parse(["q8", "q11", "--only=streaming", "--events=2000", "--no-latency"])
    benchmark = nexmark.Nexmark(options, kafka, installation)
    benchmark.run([OnExtension(installation, {"fsync": "off"})])
    assert benchmark.failures == []
    assert benchmark.results.markdown().count("| q11 ") == 4
    labels = {element.text for element in ElementTree.fromstring(benchmark.results.svg())}
    assert {"q8", "q11", "streaming"} <= labels


def test_nexmark_tells_answers_apart(db):
    def digest(values):
        db.execute(f"DROP TABLE IF EXISTS q0; CREATE TABLE q0 AS VALUES {values}")
        return digest_of_view(db, Query("q0"))

    right = digest("(1, 'a'), (2, 'b')")
    assert digest("(2, 'b'), (1, 'a')").agrees_with(right)
    assert not digest("(1, 'b'), (2, 'a')").agrees_with(right)
    assert not digest("(1, 'a')")._replace(hashes=None).agrees_with(right)


def test_nexmark_reports_losses_and_leaves_out_what_a_rival_did_not_run():
    results = Results(["streaming", "flink"])
    for engine, rates in {"streaming": [8, 1, 100], "flink": [1, 2]}.items():
        for query, rate in zip(QUERIES, rates, strict=False):
            results.add(engine, query, [Figure(RATE, rate, ".0f", more_is_better=True)])
    assert "over 2 queries: 2.00. Losses: q1 (0.50)." in results.markdown()


def test_small_run_of_reach(installation, kafka):
    options = reach.parse(["--events=10000", "--groups=10001", "--runs=1"])
    with (
        extension.running(installation, kafka.brokers, {"fsync": "off"}, USED_FIELDS) as engine,
        bare_consumer.compiled(installation.build.postgres, kafka.brokers) as bare,
    ):
        benchmark = reach.Reach(options, kafka, bare)
        benchmark.compare_variants(engine, ["decode", "hop", "views"])
        benchmark.compare_groups(engine, ["groups", "crash"])
    assert sum("the target of" in verdict for verdict in benchmark.verdicts) == 5
