"""A connection in autocommit mode, with shorthands for the usual shapes of answer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg2

from tools.waiting import DEFAULT_TIMEOUT, wait_for

Parameters = Sequence[Any] | Mapping[str, Any] | None
Row = tuple[Any, ...]


class Database:
    def __init__(self, dsn: str) -> None:
        self.dsn = dsn
        self._connect()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def reconnect(self) -> None:
        self.close()
        self._connect()

    @property
    def name(self) -> str:
        return str(self.connection.info.dbname)

    @property
    def notices(self) -> list[str]:
        """The last 50 notices and warnings, oldest first."""
        return self.connection.notices

    def execute(self, sql: str, parameters: Parameters = None) -> None:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, parameters)

    def rows(self, sql: str, parameters: Parameters = None) -> list[Row]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetchall()

    def row(self, sql: str, parameters: Parameters = None) -> Row:
        rows = self.rows(sql, parameters)
        if len(rows) != 1:
            raise LookupError(f"{len(rows)} rows, not one, from: {sql}")
        return rows[0]

    def value(self, sql: str, parameters: Parameters = None) -> Any:
        (value,) = self.row(sql, parameters)
        return value

    def column(self, sql: str, parameters: Parameters = None) -> list[Any]:
        return [value for (value,) in self.rows(sql, parameters)]

    def insert(self, relation: str, rows: Sequence[Sequence[Any]]) -> None:
        """Insert the rows with one statement, and so in one transaction."""
        placeholders = ", ".join(["%s"] * len(rows))
        self.execute(f"INSERT INTO {relation} VALUES {placeholders}", [tuple(row) for row in rows])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.connection:
            yield

    def catch_up(self, name: str) -> None:
        self.execute("CALL streaming.catch_up(%s)", [name])

    def wait_for_rows(
        self, sql: str, expected: Sequence[Row], timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        """Wait until the query gives exactly these rows, in this order."""
        __tracebackhide__ = True
        wait_for(
            lambda: self.rows(sql),
            f"{sql} to give {expected!r:.2000}",
            until=lambda rows: rows == list(expected),
            timeout=timeout,
        )

    def wait_for_value(self, sql: str, expected: Any, timeout: float = DEFAULT_TIMEOUT) -> None:
        __tracebackhide__ = True
        self.wait_for_rows(sql, [(expected,)], timeout)

    def _connect(self) -> None:
        self.connection = psycopg2.connect(self.dsn)
        self.connection.autocommit = True
