"""The tuner against real DDP on two CPU ranks: python benchmarks/ddp_accuracy.py [--steps N] [MODEL/LINK...]

Each case profiles the model, calibrates gloo, predicts, and only then times DDP at each cap. The slow link is
loopback under `tc tbf`, in a network namespace that ends with the case. That needs Linux, unshare and iproute2.
A case takes about a minute, and wants an otherwise idle machine.
"""

import argparse
import json
import statistics
import subprocess
import sys
from dataclasses import replace
from functools import partial

import torch
from torch import nn

import collviz as cv
from collviz.training.ddp.overlap import Overlap
from collviz.training.ddp.trials import trial_table

MAX_ERROR, MAX_REGRET, TELLING_DEFAULT = 0.15, 0.05, 0.10
# Both directions share loopback's one queue.
SLOW_LINK = "ip link set lo up && tc qdisc add dev lo root tbf rate 3gbit burst 256kb latency 100ms"


def convnet():
    """Like VGG: nearly all the bytes are in the last layers, and nearly all the work is in the first."""
    layers = []
    for inputs, outputs in [(3, 32), (32, 64), (64, 128)]:
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()]
        layers += [nn.Conv2d(outputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    head = [
        nn.Flatten(),
        nn.Linear(2048, 1536),
        nn.ReLU(),
        nn.Linear(1536, 256),
        nn.ReLU(),
        nn.Linear(256, 10),
    ]
    loss = partial(nn.functional.cross_entropy, target=torch.randint(10, (48,)))
    return nn.Sequential(*layers, *head), torch.randn(48, 3, 32, 32), loss


MODELS = {"mlp": "mlp", "transformer": "transformer", "convnet": convnet}
CASES = [f"{model}/{link}" for model in MODELS for link in ("loopback", "slow")]


def error_without_drift(tuning) -> float:
    """A diagnosis, not the target: the error had the profile been taken at the machine's speed during the trials."""
    old, pace = tuning.profile, 1 + tuning.drift
    parameters = tuple(p._replace(ready=p.ready * pace) for p in old.parameters)
    profile = replace(old, forward=old.forward * pace, backward=old.backward * pace, parameters=parameters)
    profile = replace(profile, measured_optimiser=old.optimiser * pace)
    overlap = Overlap(profile, tuning._overlap.costs, tuning._overlap.switches)
    return statistics.median(abs(overlap.seconds([t.cap_mb])[0] / t.seconds - 1) for t in tuning.trials)


def measure(model: str, steps: int) -> dict:
    tuning = cv.tune(MODELS[model], ranks=2, verify=steps)
    best = min(trial.seconds for trial in tuning.trials)

    def excess(cap):
        """Measured, against the best measured. Caps that give the same buckets were timed once."""
        same = [t for t in tuning.trials if layout(t.cap_mb) == layout(cap)]
        return next((t for t in same if t.cap_mb == cap), same[0]).seconds / best - 1

    def layout(cap):
        return cv.buckets(tuning.profile, cap_mb=cap).layout

    return {
        "table": str(trial_table(tuning.trials)),
        "error": statistics.median(abs(trial.error) for trial in tuning.trials),
        "drift": tuning.drift,
        "undrifted": error_without_drift(tuning),
        "cap": tuning.best_cap_mb,
        "regret": excess(tuning.best_cap_mb),
        "root cap": tuning.square_root_mb,
        "root": excess(tuning.square_root_mb),
        "default": excess(None),
    }


def run(case: str, steps: int) -> dict:
    model, link = case.split("/")
    command = [sys.executable, __file__, "--steps", str(steps), "--inside", model]
    if link == "slow":
        command = [
            "unshare",
            "--map-root-user",
            "--net",
            "sh",
            "-c",
            f'{SLOW_LINK} && exec "$@"',
            "sh",
            *command,
        ]
    return json.loads(subprocess.check_output(command))


def main(cases: list[str], steps: int) -> bool:
    met, telling = True, 0
    for case in cases:
        result = run(case, steps)
        print(result["table"])
        print(
            f"{case}: median error {result['error']:.1%} (target {MAX_ERROR:.0%}), while the machine's own step "
            f"drifted by {result['drift']:+.0%} ({result['undrifted']:.1%} without that). Against the best measured: "
            f"recommended, {result['cap']} MiB, {result['regret']:+.1%} (target {MAX_REGRET:.0%}); square root, "
            f"{result['root cap']:.3g} MiB, {result['root']:+.1%}; default {result['default']:+.1%}\n",
            flush=True,
        )
        met &= result["error"] <= MAX_ERROR and result["regret"] <= MAX_REGRET
        telling += result["default"] >= TELLING_DEFAULT
    print(
        f"The default is at least {TELLING_DEFAULT:.0%} slower than the best in {telling} of {len(cases)} cases."
    )
    return met and (telling >= 2 or len(cases) < len(CASES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="MODEL/LINK", help=", ".join(CASES))
    parser.add_argument("--steps", type=int, default=30, help="steps to time at each cap")
    parser.add_argument("--inside", choices=MODELS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}; choose from {', '.join(CASES)}")
    if arguments.inside:
        print(json.dumps(measure(arguments.inside, arguments.steps)))
    else:
        sys.exit(not main(arguments.cases or CASES, arguments.steps))
