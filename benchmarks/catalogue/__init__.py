"""The problems' definitions. `benchmarks.problems` lists them by name."""
