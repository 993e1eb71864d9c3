"""The count that `./dev test` and `./dev lint` end with, and that .ci/run adds up."""

from dataclasses import dataclass


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.failed + other.failed)

    def report(self) -> int:
        """Print the count and return an exit status. To have run nothing is no success."""
        print(f"{self.passed} passed, {self.failed} failed")
        return 0 if self.passed and not self.failed else 1
