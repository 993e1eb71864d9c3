"""./dev lint and ./dev format."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import CHECKOUT, ToolError, arrow
from tools.build import Build
from tools.packages import apt_install, pip_install
from tools.system import run
from tools.tally import Tally

SHELL_SCRIPTS = ("dev", ".ci/run", "tools/apt-install", "tools/cache.sh")


def _sources(*suffixes: str) -> list[Path]:
    return sorted(path for path in (CHECKOUT / "src").rglob("*") if path.suffix in suffixes)


def _debian_tool(name: str, *arguments: str | Path) -> None:
    apt_install(name)
    run(name, *arguments, cwd=CHECKOUT)


def _python_tool(name: str, *arguments: str) -> None:
    pip_install("lint")
    run(sys.executable, "-m", name, *arguments, cwd=CHECKOUT)


def _clang_format(*options: str) -> None:
    others = sorted([*CHECKOUT.glob("test/fuzz/*.[ch]"), *CHECKOUT.glob("bench/*.cpp")])
    _debian_tool("clang-format", *options, *_sources(".c", ".cpp", ".h"), *others)


def _clang_tidy() -> None:
    apt_install("clang-tidy")
    build = Build("test")
    # As system headers, the server's are not checked.
    server_headers = run(build.postgres.pg_config, "--includedir-server")
    flags = [*shlex.split(run(*build.make("print-cppflags"))), "-isystem", server_headers]

    def findings(source: Path) -> str:
        language = ["-std=c++17"] if source.suffix == ".cpp" else []
        command = ["clang-tidy", "--quiet", str(source), "--", *flags, *language]
        result = subprocess.run(
            command, cwd=build.directory, capture_output=True, text=True, check=False
        )
        return (result.stdout or result.stderr) if result.returncode else ""

    # The optional program needs Arrow's headers, and is checked by the compiler alone.
    sources = [source for source in _sources(".c", ".cpp") if source.parent != arrow.SOURCES]
    sources += CHECKOUT.glob("bench/*.cpp")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        if report := "".join(pool.map(findings, sources)):
            raise ToolError(report)


CHECKS: dict[str, Callable[[], None]] = {
    "clang-format": lambda: _clang_format("--dry-run", "--Werror"),
    "warnings": lambda: Build("lint").compile(),
    "clang-tidy": _clang_tidy,
    "ruff": lambda: _python_tool("ruff", "check"),
    "ruff-format": lambda: _python_tool("ruff", "format", "--diff"),
    "mypy": lambda: _python_tool("mypy"),
    "shellcheck": lambda: _debian_tool("shellcheck", *SHELL_SCRIPTS),
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(CHECKS):
        raise ToolError(f"no check {', '.join(sorted(unknown))}; there are {', '.join(CHECKS)}")
    tally = Tally()
    for name in names or CHECKS:
        print(f"== {name}")
        try:
            CHECKS[name]()
            tally.passed += 1
        except ToolError as error:
            print(error)
            tally.failed += 1
    return tally.report()


def reformat(arguments: list[str]) -> int:
    if arguments:
        raise ToolError("format takes no arguments")
    _clang_format("-i")
    _python_tool("ruff", "check", "--select=I", "--fix")
    _python_tool("ruff", "format")
    return 0
