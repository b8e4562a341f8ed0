"""`diagnose`: the one way in for the files that a real job leaves behind."""

from __future__ import annotations

from typing import Any, Unpack

from collviz.basics.errors import InputError
from collviz.hardware.presets import NetworkLike, NetworkOptions
from collviz.measurements.job_files import find_job_files


def diagnose(
    *paths: Any, network: NetworkLike = None, progress: bool = True, **options: Unpack[NetworkOptions]
) -> Any:
    """Why a job is slow, from its profiler traces; or why it hung, from its flight-recorder dumps.

    paths: files or folders, from one rank or all. Their content says which kind they are.
    network: for traces, the hardware that the job ran on, as for `get_network` with its `options`. Each
        collective is then set beside the model's time.
    progress: show a bar while large files are read.
    """
    kind, files = find_job_files(paths)
    if kind == "trace":
        from collviz.measurements.traces import diagnose_traces

        return diagnose_traces(files, network, options, progress=progress)
    if network is not None or options:
        raise InputError("A network goes with traces. A flight-recorder dump has no times to compare.")
    from collviz.measurements.dumps import diagnose_dumps

    return diagnose_dumps(files, progress=progress)
