"""The table of times and memory. `python -m benchmarks.speed --help` explains it."""
