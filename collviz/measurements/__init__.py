"""Benchmark logs, the fits to them, and whether they look healthy."""
