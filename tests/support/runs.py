"""Comparing real runs with NumPy, and watching processes."""

import subprocess
import sys
import textwrap
import time

import numpy as np

from tests.support.needs import ROOT
from tests.support.reference import expected_outputs


def large_integers(collective, ranks, length, rng):
    """Inputs whose sums cannot come out right by chance."""
    length *= ranks if collective == "alltoall" else 1
    vectors = list(rng.integers(-(2**55), 2**55, (ranks, length)))
    return np.array_split(vectors[0], ranks) if collective in ("allgather", "gather") else vectors


def with_inputs(algorithm, ranks, length, rng):
    """The algorithm, with counts if it needs them, and large integers for it."""
    if algorithm.collective.name != "alltoallv":
        return algorithm, large_integers(algorithm.collective.name, ranks, length, rng)
    counts = rng.integers(0, length + 1, (ranks, ranks))
    return algorithm.options(counts=counts), [rng.integers(-(2**55), 2**55, row.sum()) for row in counts]


def matches_numpy(run, inputs):
    collective, root = run.schedule.collective, run.schedule.root
    expected = expected_outputs(collective.name, inputs, op=run.op, root=root, counts=collective.counts)
    return all(
        wanted is None if got is None else np.array_equal(got, wanted)
        for got, wanted in zip(run.outputs, expected, strict=True)
    )


def start_script(folder, text, *, prefix=(), **options):
    script = folder / "script.py"
    script.write_text(f"import sys; sys.path.append({str(ROOT)!r})\n{textwrap.dedent(text)}")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*prefix, sys.executable, str(script)], cwd=folder, **pipes, **options)


def run_script(folder, text, **options):
    with start_script(folder, text, **options) as process:
        out, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    return out, err


def all_gone(pids, seconds=20):
    import psutil

    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + seconds
    while any(map(alive, pids)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
