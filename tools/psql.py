"""./dev psql: try something on a throwaway server."""

import shutil
import signal
import subprocess

from tools.build import Build
from tools.installation import installed
from tools.packages import announce
from tools.server import Server

DATABASE = "scratch"


def run_psql(server: Server, database: str, *arguments: str) -> int:
    """Hand the terminal to psql until it exits."""
    # Control-C is for psql, which cancels a query with it.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        psql = server.installation.bindir / "psql"
        return subprocess.call([psql, *arguments], env=server.environment(database))
    finally:
        signal.signal(signal.SIGINT, previous)


def main(arguments: list[str]) -> int:
    build = Build("test")
    kept_log = build.directory / "psql-server.log"
    with installed(build) as installation, Server(installation) as server:
        announce(f"Server log: {server.log_path}, afterwards {kept_log}")
        try:
            server.create_database(DATABASE).close()
            return run_psql(server, DATABASE, *arguments)
        finally:
            shutil.copy(server.log_path, kept_log)
            for line in server.crashes():
                announce(line)
