"""./dev bench. docs/benchmark.md has the method."""
