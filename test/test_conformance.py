"""Step by step, a view holds the rows that Spark Structured Streaming gave for the same input."""

import json
import re
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest

CASES = sorted(Path(__file__).parent.glob("conformance/cases/*.json"))
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")


def expected_value(value):
    if isinstance(value, float):
        return pytest.approx(value, rel=1e-9, abs=1e-9)
    if isinstance(value, str) and TIMESTAMP.fullmatch(value):
        return datetime.fromisoformat(value.replace("Z", "+00:00"))
    return value


def actual_value(value):
    return float(value) if isinstance(value, Decimal) else value


def compare(actual_rows, expected_rows):
    """Pair the rows off, and return those left on each side. Inexact floats cannot be sorted."""
    unexpected = [[actual_value(value) for value in row] for row in actual_rows]
    missing = []
    for row in expected_rows:
        try:
            unexpected.remove([expected_value(value) for value in row])
        except ValueError:
            missing.append(row)
    return missing, unexpected


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_view_agrees_with_spark(db, path):
    case = json.loads(path.read_text())
    for statement in case["setup"]:
        db.execute(statement)

    for number, step in enumerate(case["steps"], start=1):
        db.insert(step["stream"], step["rows"])
        db.catch_up("v")
        missing, unexpected = compare(db.rows("SELECT * FROM v"), step["expect"])
        if missing or unexpected:
            pytest.fail(
                f"{case['about']}\nAfter step {number}, which inserted {step['rows']}\n"
                f"missing: {missing}\nunexpected: {unexpected}",
                pytrace=False,
            )
