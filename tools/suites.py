"""./dev test: run pg_regress, the isolation specs and pytest, and add up their results."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from tools import CHECKOUT, ToolError
from tools.build import Build
from tools.installation import installed
from tools.server import Server
from tools.tally import Tally

# pg_regress reports in TAP from version 16.
PASSED = re.compile(r"^test \S+\s+\.\.\. ok|^ok \d+")
CHATTER = re.compile(r"=|\+\+\+|\(using|SET$|[A-Z]+ DATABASE$|$")
MAX_DIFF_LINES = 400
STATEMENT_TIMEOUT = "2min"


@dataclass(frozen=True)
class InstallcheckSuite:
    """A suite that `make installcheck` runs."""

    variable: str
    inputs: str
    output_directory: str

    def __call__(self, names: list[str]) -> Tally:
        known = sorted(path.stem for path in CHECKOUT.glob(self.inputs))
        if unknown := set(names) - set(known):
            raise ToolError(f"no {', '.join(sorted(unknown))} among {self.inputs}")
        if not (names := names or known):
            return Tally()

        build = Build("test")
        output = build.directory / self.output_directory
        diffs = output / "regression.diffs"
        diffs.unlink(missing_ok=True)
        kept_log = build.directory / f"{self.variable.lower()}-server.log"
        settings = {"statement_timeout": STATEMENT_TIMEOUT}
        with installed(build) as installation, Server(installation, settings) as server:
            passed = self._run(build, server, names)
            shutil.copy(server.log_path, kept_log)
            crashes = server.crashes()

        # Counting what did not pass includes the tests that pg_regress gave up before.
        tally = Tally(passed, len(names) - passed + bool(crashes))
        if tally.failed:
            lines = diffs.read_text(errors="replace").splitlines() if diffs.exists() else []
            print(*lines[:MAX_DIFF_LINES], *crashes, sep="\n")
            print(f"Results: {output / 'results'}\nServer log: {kept_log}")
        return tally

    def _run(self, build: Build, server: Server, names: list[str]) -> int:
        selection = ["REGRESS=", "ISOLATION=", f"{self.variable}={' '.join(names)}"]
        command = build.make("installcheck", *selection)
        passed = 0
        with subprocess.Popen(
            command, env=server.environment(), stdout=subprocess.PIPE, text=True
        ) as make:
            for line in make.stdout or ():
                if not CHATTER.match(line):
                    print(line, end="")
                passed += bool(PASSED.match(line))
        return passed


class Outcomes:
    """A pytest plugin. A test counts once, and fails if its set-up or teardown does."""

    def __init__(self) -> None:
        self.passed: set[str] = set()
        self.failed: set[str] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.failed.add(report.nodeid)
        elif report.passed and report.when == "call":
            self.passed.add(report.nodeid)


def run_pytest(arguments: list[str]) -> Tally:
    # Here the compiler's messages are seen, once, rather than captured as an error of each test.
    Build("test").compile()
    os.chdir(CHECKOUT)
    outcomes = Outcomes()
    status = pytest.main(arguments, plugins=[outcomes])
    failed = len(outcomes.failed) or int(status != pytest.ExitCode.OK)
    return Tally(len(outcomes.passed - outcomes.failed), failed)


SUITES: dict[str, Callable[[list[str]], Tally]] = {
    "regress": InstallcheckSuite("REGRESS", "sql/*.sql", "."),
    "isolation": InstallcheckSuite("ISOLATION", "test/isolation/specs/*.spec", "output_iso"),
    "pytest": run_pytest,
}


def main(arguments: list[str]) -> int:
    if arguments and arguments[0] not in SUITES:
        raise ToolError(f"no suite {arguments[0]}; there are {', '.join(SUITES)}")
    total = Tally()
    for name in arguments[:1] or SUITES:
        print(f"== {name}")
        total += SUITES[name](arguments[1:])
    return total.report()
