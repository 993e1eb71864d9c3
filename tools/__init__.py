"""What ./dev runs, and the servers and brokers that the tests, demo and benchmark share."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


class ToolError(Exception):
    """A failure that its message explains in full, so ./dev prints no traceback."""
