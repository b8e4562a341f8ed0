"""The simulator beside SimGrid's SMPI: python benchmarks/simulator.py [ring] [shared] [torus]

Each runs as a whole process, so collviz's time includes starting Python and recording the algorithm. SMPI's
leaves out compiling. Times are CPU seconds. Needs Linux and `apt install libsimgrid-dev gcc`.
"""

import json
import math
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import smpi

LATENCY, BANDWIDTH, CHUNK = 2e-6, 50e9, 32_768
LEAST_SPEEDUP, MOST_MEMORY, MOST_ERROR = 10, 1e9, 0.01
# The algorithm, the same in C, and the ranks of a flat network or the sides of a torus.
CASES = {
    "ring": ("allreduce/ring", smpi.RING, (1024,)),
    "shared": ("allreduce/bidirectional_ring", smpi.BIDIRECTIONAL_RING, (512,)),
    "torus": ("alltoall/pairwise", smpi.PAIRWISE, (16, 16)),
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(algorithm: str, program: str, sides: tuple[int, ...]) -> bool:
    ranks = math.prod(sides)
    size = ranks * CHUNK
    command = [sys.executable, "-m", "collviz", "simulate", algorithm, "--json"]
    command += [f"--ranks={ranks}", f"--size={size}", f"--latency={LATENCY}", f"--bandwidth={BANDWIDTH}"]
    platform = smpi.flat_platform(ranks, LATENCY, BANDWIDTH)
    if len(sides) > 1:
        command.append(f"--topology={'x'.join(map(str, sides))}")
        platform = smpi.torus_platform(sides, LATENCY, BANDWIDTH)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        ours = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    our_time, memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024

    with tempfile.TemporaryDirectory() as folder:
        smpi.build(Path(folder), program)
        start = cpu_seconds()
        theirs = smpi.run(Path(folder), platform, ranks, size)
        their_time = cpu_seconds() - start

    speedup, error = their_time / our_time, abs(ours["seconds"] / theirs - 1)
    print(f"{algorithm}, {ours['messages']:,} messages: {ours['topology']}")
    print(f"collviz  modelled {ours['seconds'] * 1e3:.4f} ms in {our_time:5.1f} s and {memory / 1e6:.0f} MB")
    print(f"SMPI     modelled {theirs * 1e3:.4f} ms in {their_time:5.1f} s")
    print(f"{speedup:.1f}× as fast (target {LEAST_SPEEDUP}×); the answers differ by {error:.3%}\n")
    return speedup >= LEAST_SPEEDUP and memory < MOST_MEMORY and error < MOST_ERROR


if __name__ == "__main__":
    met = [compare(*CASES[name]) for name in sys.argv[1:] or CASES]
    sys.exit(not all(met))
