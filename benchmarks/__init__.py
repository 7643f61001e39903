"""Benchmarks beside other Anchors libraries. Run `python -m benchmarks --help`."""
