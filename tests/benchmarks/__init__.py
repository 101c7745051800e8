"""`python -m tests.benchmarks --help`. docs/performance.md holds the figures."""
