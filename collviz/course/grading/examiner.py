"""Judges answers in a fresh process, so that nothing a notebook redefined has a say, and no answer can stop us."""

from __future__ import annotations

import linecache
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from collviz.runtime.processes.leftovers import remove_leftovers
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import collective_named

_START_SECONDS = 15


class Unjudged(NamedTuple):
    reason: str


def examine(judge: Callable[[str, Any], Any], parcels: Mapping[str, bytes], seconds: float) -> dict[str, Any]:
    """`judge(name, answer)` for each parcel from a Probe, or else Unjudged. `judge` must be picklable."""
    results: dict[str, Any] = {}
    while left := {name: parcel for name, parcel in parcels.items() if name not in results}:
        with tempfile.TemporaryDirectory(prefix="collviz-", ignore_cleanup_errors=True) as temporary:
            Path(temporary, "job").write_bytes(pickle.dumps((judge, left)))
            reason = _run(temporary, seconds)
            done = {file.stem: pickle.loads(file.read_bytes()) for file in Path(temporary).glob("*.result")}
        # An answer is blamed only once it has had a process, and the whole time, to itself.
        results |= done or {next(iter(left)): Unjudged(reason)}
    return results


def _run(folder: str, seconds: float) -> str:
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-c", f"from {__name__} import serve; serve()"]
    with subprocess.Popen(command, cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            process.wait(seconds + _START_SECONDS)
            return "It crashed Python while it was being checked."
        except subprocess.TimeoutExpired:
            return f"It timed out: its check was still running after {seconds:g} s."
        finally:
            process.kill()
            process.wait()
            remove_leftovers(process.pid)


def genuine(answer: Any) -> Any:
    """An algorithm brings its collective's goal along, which the notebook could have redefined. Ours replaces it."""
    if not isinstance(answer, Algorithm):
        return answer
    goal = collective_named(answer.collective.name)
    return Algorithm(answer.function, goal, answer.name, answer.bound, answer.about)


def serve() -> None:
    folder = Path.cwd()
    judge, parcels = pickle.loads((folder / "job").read_bytes())
    for name, parcel in parcels.items():
        packed, cells, obstacle = pickle.loads(parcel)
        linecache.cache.update(cells)
        try:
            result = Unjudged(obstacle) if obstacle else judge(name, pickle.loads(packed))
        except (Exception, SystemExit) as error:
            result = Unjudged(f"Checking it raised {type(error).__name__}: {error}")
        (folder / "draft").write_bytes(pickle.dumps(result))
        (folder / "draft").replace(folder / f"{name}.result")
