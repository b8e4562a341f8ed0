"""Reads PyTorch profiler traces, and says where a job's time goes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from collviz.basics.files import user_path
from collviz.hardware.presets import NetworkLike, NetworkOptions, get_network, place
from collviz.measurements.job_files import find_job_files, holds_traces
from collviz.measurements.logs.run import LogRun
from collviz.measurements.traces.collectives import Model
from collviz.measurements.traces.job import TracedJob, read_job
from collviz.measurements.traces.result import TraceDiagnosis
from collviz.measurements.traces.runs import as_runs


def diagnose_traces(
    files: Sequence[Path], network: NetworkLike, options: NetworkOptions, *, progress: bool
) -> TraceDiagnosis:
    if network is None and not options:
        return TraceDiagnosis(read_job(files, progress=progress))
    # A mistyped name is refused before minutes of reading.
    if isinstance(network, str):
        get_network(network)
    job = read_job(files, progress=progress)
    return TraceDiagnosis(job, model_on(job, network, options))


def traced_job(source: Any) -> TracedJob | None:
    """The job, if `source` is a diagnosis, a trace, a folder of traces or a list of these paths."""
    if isinstance(source, TraceDiagnosis):
        return source.job
    paths = source if isinstance(source, list | tuple) else [source]
    if not (paths and all(map(holds_traces, paths))):
        return None
    return read_job(find_job_files(paths)[1])


def split_traces(sources: Iterable[Any]) -> tuple[list[LogRun], list[Any]]:
    """The runs in those that are traces, and the others. Files are one job; a folder or a diagnosis is one too."""
    given = [each for item in sources for each in (item if _is_paths(item) else [item])]
    is_trace = [isinstance(each, TraceDiagnosis) or holds_traces(each) for each in given]
    jobs = [each for each, yes in zip(given, is_trace, strict=True) if yes]
    files = [each for each in jobs if not isinstance(each, TraceDiagnosis) and not user_path(each).is_dir()]
    found = map(traced_job, [*(each for each in jobs if each not in files), files])
    others = [each for each, yes in zip(given, is_trace, strict=True) if not yes]
    return [run for job in found if job for run in as_runs(job)], others


def _is_paths(item: Any) -> bool:
    return isinstance(item, list | tuple) and bool(item) and all(map(holds_traces, item))


def model_on(job: TracedJob, network: NetworkLike, options: NetworkOptions) -> Model:
    return Model(place(network, job.world_size or 1, options)[0], job.traces)
