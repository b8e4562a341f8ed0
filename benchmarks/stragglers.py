"""False alarms and misses on real gloo jobs: python benchmarks/stragglers.py [--rounds N] [--busy N]

DDP is traced for 3 to 8 steps, on 2 and 4 ranks and with three models, while --busy processes spin beside it.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import collviz as cv
from collviz.basics.report import Table

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.traced_jobs import train

MODELS = [{"width": 64, "batch": 8}, {"width": 256, "batch": 64}, {"width": 512, "batch": 128}]
FAULTS = {
    "sleeps 30 ms": {"delay": 0.03},
    "sleeps 100 ms": {"delay": 0.1},
    "4 times the batch": {"more": 4},
}


def main(rounds: int) -> bool:
    found = defaultdict(Counter)
    for ranks in (2, 4):
        with cv.World(ranks, distributed=True, timeout=600) as world, tempfile.TemporaryDirectory() as folder:
            for turn, model in product(range(rounds), MODELS):
                jobs = [("healthy", None, {"steps": steps}) for steps in (3, 3, 4, 5, 8)]
                jobs += [(name, turn % ranks, fault | {"steps": 5}) for name, fault in FAULTS.items()]
                for name, slow, options in jobs:
                    world.call(train, folder, slow=slow, **options, **model)
                    named = cv.diagnose(folder, progress=False).stragglers
                    found[name].update(jobs=1, right=slow in named, wrong=bool(set(named) - {slow}))
    rows = [(name, tally["jobs"], int(tally["right"]), int(tally["wrong"])) for name, tally in found.items()]
    print(Table(("job", "runs", "the slow rank is named", "another rank is named"), rows))
    return not any(tally["wrong"] for tally in found.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--busy", type=int, default=3)
    arguments = parser.parse_args()
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(arguments.busy)]
    try:
        met = main(arguments.rounds)
    finally:
        for spinner in spinners:
            spinner.kill()
    sys.exit(not met)
