"""How often the diagnosis of dumps is right on simulated jobs, and how long a large job takes.

python benchmarks/dumps.py
"""

import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import collviz as cv
from collviz.measurements.dumps.job import Job
from collviz.measurements.dumps.records import parse_dump
from collviz.measurements.dumps.result import DumpDiagnosis
from tests.support import hangs

JOBS = 10_000


def diagnosed(contents):
    return DumpDiagnosis(Job({rank: parse_dump(content, rank) for rank, content in contents.items()}))


def large_job(folder):
    """128 ranks, each with a full buffer of 2,000 entries."""
    groups = hangs.mesh(8, 16)
    programs = hangs.training(groups, random.Random(0), steps=700)
    programs[77] = programs[77][:-9]
    return hangs.write(hangs.dumps(programs, groups, "nccl", ahead=5), folder)


if __name__ == "__main__":
    # Other seeds than those that the tests and the rules were made with.
    tally = hangs.trial(range(2 * 10**6, 2 * 10**6 + JOBS), diagnosed)
    for outcome in ["named", "suspected", "missed", "innocent", "healthy", "false alarm"]:
        print(f"{outcome:12} {tally[outcome]:6,}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = large_job(Path(scratch))
        start = time.process_time()
        found = cv.diagnose(folder, progress=False)
        print(
            f"128 ranks, 2,000 entries each: {time.process_time() - start:.1f} s of CPU; culprits {found.culprits}"
        )
