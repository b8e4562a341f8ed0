"""The simulator beside SimGrid's SMPI, on a ring allreduce: python benchmarks/simulator.py [RANKS]

Each runs as a whole process, so collviz's time includes starting Python and recording the algorithm. SMPI's
leaves out compiling. Needs Linux and `apt install libsimgrid-dev gcc`.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import smpi

LATENCY, BANDWIDTH, CHUNK = 2e-6, 50e9, 32_768
LEAST_SPEEDUP, MOST_MEMORY, MOST_ERROR = 3, 1e9, 0.01


def main(ranks: int) -> bool:
    size = ranks * CHUNK
    command = [sys.executable, "-m", "collviz", "simulate", "allreduce/ring", "--json"]
    command += [f"--ranks={ranks}", f"--size={size}", f"--latency={LATENCY}", f"--bandwidth={BANDWIDTH}"]
    start = time.perf_counter()
    ours = json.loads(subprocess.check_output(command))
    our_wall = time.perf_counter() - start
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024

    with tempfile.TemporaryDirectory() as folder:
        smpi.build(Path(folder), smpi.RING)
        start = time.perf_counter()
        theirs = smpi.run(Path(folder), smpi.flat_platform(ranks, LATENCY, BANDWIDTH), ranks, size)
        their_wall = time.perf_counter() - start

    speedup, error = their_wall / our_wall, abs(ours["seconds"] / theirs - 1)
    print(f"A ring of {ranks:,} ranks, {ours['messages']:,} messages")
    print(f"collviz  modelled {ours['seconds'] * 1e3:.4f} ms in {our_wall:5.1f} s and {memory / 1e6:.0f} MB")
    print(f"SMPI     modelled {theirs * 1e3:.4f} ms in {their_wall:5.1f} s")
    print(f"{speedup:.1f}× faster (target {LEAST_SPEEDUP}×); the answers differ by {error:.3%}")
    return speedup >= LEAST_SPEEDUP and memory < MOST_MEMORY and error < MOST_ERROR


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1024))
