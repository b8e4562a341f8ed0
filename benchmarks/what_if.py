"""`what_if` against real DDP on a slowed link: python benchmarks/what_if.py [--steps N] [--rounds N]

Two gloo ranks are traced on each link at each cap. Every prediction is made from one trace alone, and is held
against the traced step of the job that it describes. The links are loopback, bare or under `tc tbf`, in a network
namespace that ends with the run. That needs Linux, unshare and iproute2, and wants an otherwise idle machine.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import collviz as cv
from collviz.basics.report import Table
from collviz.basics.units import format_time

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.traced_jobs import train

MAX_ERROR = 0.15
# 16 MiB of gradients. The second leaves the cores to gloo, as a GPU would, so the machine's speed matters little.
SHAPE = {"width": 724, "layers": 8}
MODELS = {"computing": SHAPE | {"batch": 256}, "sleeping": SHAPE | {"batch": 1, "pause": 0.012}}
# In Mb/s. Both directions share loopback's one queue, so each has half.
LINKS = {"loopback": None, "1 Gb/s": 1000, "400 Mb/s": 400}
LATENCY = "50us"  # that of the TCP presets
CAPS = (2, 8, 100)
# From a link and a cap, to a link and a cap.
CASES = [
    *((("loopback", cap), (link, cap)) for link, cap in product(("1 Gb/s", "400 Mb/s"), (2, 100))),
    (("1 Gb/s", 2), ("400 Mb/s", 2)),
    (("400 Mb/s", 2), ("1 Gb/s", 2)),
    *((("1 Gb/s", old), ("1 Gb/s", new)) for old, new in [(100, 2), (100, 8), (2, 100)]),
    *((("400 Mb/s", old), ("400 Mb/s", new)) for old, new in [(100, 2), (2, 100)]),
    (("loopback", 100), ("1 Gb/s", 2)),
]


def slow_down(rate: int | None) -> None:
    queue = f"tbf rate {rate}mbit burst 256kb latency 100ms" if rate else "pfifo limit 10000"
    subprocess.run(["tc", "qdisc", "replace", "dev", "lo", "root", *queue.split()], check=True)


def one_round(world: cv.World, model: str, steps: int, folder: Path) -> dict:
    """For each case: the step that it starts from, the prediction, and the step that it predicts."""
    traced = {}
    for link, cap in sorted({job for case in CASES for job in case}):
        slow_down(LINKS[link])
        world.call(train, str(folder), steps=steps, cap_mb=cap, **MODELS[model])
        traced[link, cap] = cv.diagnose(folder, progress=False)
    found = {}
    for old, new in CASES:
        change = {} if old[1] == new[1] else {"cap_mb": new[1]}
        if old[0] != new[0]:
            change |= {"latency": LATENCY, "bandwidth": f"{LINKS[new[0]] / 2}Mb/s"}
        found[old, new] = traced[old].seconds, cv.what_if(traced[old], **change).seconds, traced[new].seconds
    return found


def main(model: str, steps: int, rounds: int) -> bool:
    results = defaultdict(list)
    with cv.World(2, distributed=True, timeout=600) as world, tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            for case, seconds in one_round(world, model, steps, Path(folder)).items():
                results[case].append(seconds)
    rows, errors, changes = [], [], []
    for case, each in results.items():
        seconds = [statistics.median(column) for column in zip(*each, strict=True)]
        changes.append(abs(seconds[0] / seconds[2] - 1))
        errors.append(seconds[1] / seconds[2] - 1)
        rows.append(
            [*(f"{link}, {cap} MiB" for link, cap in case), *map(format_time, seconds), f"{errors[-1]:+.1%}"]
        )
    print(Table(("traced", "changed to", "before", "predicted", "real", "error"), rows, "llrrrr"))
    error = statistics.median(map(abs, errors))
    print(f"{model}: median error {error:.1%} (target {MAX_ERROR:.0%}), worst {max(map(abs, errors)):.1%}")
    print(f"Predicting no change would be out by {statistics.median(changes):.1%}.\n", flush=True)
    return error <= MAX_ERROR


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, action="append")
    parser.add_argument("--steps", type=int, default=7, help="steps in each trace")
    parser.add_argument("--rounds", type=int, default=3, help="times to trace each job")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        # In the namespace that it was started from, slowing loopback would slow other programs.
        if Path("/proc/self/ns/net").readlink() == Path(arguments.inside):
            sys.exit("This is not a network namespace of its own.")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        met = [main(model, arguments.steps, arguments.rounds) for model in arguments.model or MODELS]
        sys.exit(not all(met))
    again = [sys.executable, __file__, "--inside", Path("/proc/self/ns/net").readlink()]
    sys.exit(subprocess.call(["unshare", "--map-root-user", "--net", *again, *sys.argv[1:]]))
