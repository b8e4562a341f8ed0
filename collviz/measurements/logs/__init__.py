"""Readers for benchmark logs: nccl-tests, rccl-tests, OSU, Intel MPI Benchmarks and plain tables."""

from collviz.measurements.logs.reading import as_runs, read_logs
from collviz.measurements.logs.run import LogRun, Logs
from collviz.measurements.logs.samples import SAMPLES, sample_log

__all__ = ["SAMPLES", "LogRun", "Logs", "as_runs", "read_logs", "sample_log"]
