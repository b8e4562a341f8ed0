"""Flight-recorder dumps: who waits for whom in a job that hung, and which rank is at the root of it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from collviz.measurements.dumps.job import Job
from collviz.measurements.dumps.reading import read_dumps
from collviz.measurements.dumps.result import DumpDiagnosis


def diagnose_dumps(files: Sequence[Path], *, progress: bool = True) -> DumpDiagnosis:
    return DumpDiagnosis(Job(read_dumps(files, progress=progress)))
