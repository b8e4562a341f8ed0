"""Reading traces, against Holistic Trace Analysis: python benchmarks/traces.py --hta PYTHON [FOLDER...]

PYTHON is that of an environment with HolisticTraceAnalysis. Each FOLDER holds the traces of one job; without any,
two invented jobs are written. With --large, a trace of 1 GB is written instead, and only collviz reads it.

Each tool runs in a new process. Both find the overlap, the breakdown and the stragglers, over all steps. The target's
clock starts after the imports. CPU time includes the processes that HTA starts.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.gpu_traces import GpuJob

SPEEDUP, MEMORY = 3, 1e9
JOBS = {"8 ranks": GpuJob(ranks=8, steps=5, layers=400, per_bucket=20), "1 rank": GpuJob(1, 40, 1000, 20)}
LARGE = GpuJob(ranks=1, steps=370, layers=1000, per_bucket=20)

_TIMED = """
import contextlib, json, os, resource, sys, time
{imports}
began, used = time.perf_counter(), sum(os.times()[:4])
{work}
times = {{"wall": time.perf_counter() - began, "cpu": sum(os.times()[:4]) - used}}
print(json.dumps(times | {{"memory": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, "overlap": overlap}}))
"""
COLLVIZ = _TIMED.format(
    imports="from collviz import diagnose; import collviz.measurements.traces, ijson, numpy.ma",
    work="overlap = [rank['overlap'] for rank in diagnose(sys.argv[1]).report().json()['ranks']]",
)
HTA = _TIMED.format(
    imports="from hta.trace_analysis import TraceAnalysis",
    work="""
analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
overlap = list(analysis.get_comm_comp_overlap(visualize=False).comp_comm_overlap_pctg / 100)
# On some traces these raise, which only saves it time.
with contextlib.suppress(Exception):
    analysis.get_temporal_breakdown(visualize=False)
with contextlib.suppress(Exception):
    analysis.get_potential_stragglers()
""",
)


def measure(python: str, program: str, folder: Path) -> dict:
    began = time.perf_counter()
    done = subprocess.run([python, "-c", program, folder], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1]) | {"whole": time.perf_counter() - began}


def megabytes(folder: Path) -> str:
    return f"{sum(file.stat().st_size for file in folder.iterdir()) / 1e6:,.1f} MB"


def side_by_side(folder: Path, hta: str, repeats: int) -> bool:
    runs = [(measure(sys.executable, COLLVIZ, folder), measure(hta, HTA, folder)) for _ in range(repeats)]
    wall, cpu, whole, memory = (
        [statistics.median(run[tool][key] for run in runs) for tool in (0, 1)]
        for key in ("wall", "cpu", "whole", "memory")
    )
    pairs = zip(*(run["overlap"] for run in runs[0]), strict=True)
    apart = max((abs(ours - theirs) for ours, theirs in pairs if ours is not None), default=0)
    print(
        f"{folder.name}, {megabytes(folder)}: {wall[0]:.2f} s against {wall[1]:.2f} s, {wall[1] / wall[0]:.1f} times "
        f"as fast (target {SPEEDUP}); CPU {cpu[0]:.2f} s against {cpu[1]:.2f} s, {cpu[1] / cpu[0]:.1f} times; "
        f"with starting up, {whole[1] / whole[0]:.1f} times; "
        f"{memory[0] / 1e6:.0f} MB against {memory[1] / 1e6:.0f} MB; overlaps within {100 * apart:.2f} points",
        flush=True,
    )
    return wall[1] >= SPEEDUP * wall[0]


def main(arguments: argparse.Namespace, scratch: Path) -> bool:
    if arguments.large:
        LARGE.write(scratch)
        run = measure(sys.executable, COLLVIZ, scratch)
        print(
            f"{megabytes(scratch)}: {run['wall']:.1f} s ({run['cpu']:.1f} s of CPU), {run['memory'] / 1e6:.0f} MB"
        )
        return run["memory"] < MEMORY
    for name, job in {} if arguments.folders else JOBS.items():
        (scratch / name).mkdir()
        job.write(scratch / name)
    folders = arguments.folders or [scratch / name for name in JOBS]
    met = [side_by_side(folder, arguments.hta, arguments.repeats) for folder in folders]
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=3)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--hta", metavar="PYTHON")
    which.add_argument("--large", action="store_true")
    with tempfile.TemporaryDirectory() as folder:
        met = main(parser.parse_args(), Path(folder))
    sys.exit(not met)
