"""The errors of the model of NCCL, and the calibration of its figures.

    python benchmarks/nccl.py [--calibrate]

It reads published measurements from the folder that COLLVIZ_REFERENCE_DATA names; docs/nccl.md gives their
sources. Errors are medians, from 8 KiB up, of |modelled / measured − 1|.
"""

import csv
import os
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

import collviz as cv
from collviz.costs.libraries.nccl import Nccl
from collviz.costs.libraries.nccl.timing import CALIBRATED, Calibration

DATA = Path(os.environ.get("COLLVIZ_REFERENCE_DATA", Path(__file__).parents[2] / "shared"))
SMALLEST = 8192
COLLECTIVES = ["allreduce", "allgather", "reduce_scatter", "alltoall"]

H100 = cv.get_network("dgx-h100")
SYSTEMS = {
    "a100_sxm": cv.get_network("dgx-a100"),
    "h100_sxm": H100,
    "h200_efa": cv.get_network("aws-p5"),
    "b200_sxm": cv.get_network("dgx-b200"),
    "b300_sxm": cv.get_network("b300"),
    "gb200": cv.get_network("gb200-nvl72"),
    "gb300": cv.get_network("gb200-nvl72"),
    "l40s": cv.get_network("l40s"),
    "rtx_pro_6000_server": cv.get_network("pcie5"),
}
# Alps has four GH200s in a node, with no NVSwitch, and four 200 Gb/s NICs.
ALPS = replace(
    cv.get_network(H100, fabric="roce-200g", ranks_per_node=4), inside=replace(H100.inside, in_switch=False)
)
LOGS = {
    "logs/nebius-h100-ib-02node-no-hashes.txt": (H100, 16),
    "logs/crusoe-h100-ib-02node-full-debug.txt": (H100, 16),
    "logs/crusoe-h100-ib-02node-rows-only.txt": (H100, 16),
    "logs/aws-p5-h100-efa-02node-srun-prefix.txt": (SYSTEMS["h200_efa"], 16),
    "logs/aws-p4d-a100-efa-02node-old-format-info.txt": (cv.get_network("aws-p4d"), 16),
    "logs/h100cluster-10node-1gpu-per-node.txt": (cv.get_network(H100, ranks_per_node=1), 10),
    "logs/h100cluster-10node-2gpu-per-node.txt": (cv.get_network(H100, ranks_per_node=2), 20),
    "logs/h100cluster-10node-8gpu-per-node.txt": (H100, 80),
    "logs/h100cluster-10node-8gpu-reducescatter.txt": (H100, 80),
    **{f"logs/alps-gh200-cxi-{nodes:03}node.txt": (ALPS, 4 * nodes) for nodes in [1, 2, 4, 8, 32, 128]},
    "logs/dgx-h100x8.txt": (H100, 8),
    "logs/aws-p5-h100-01node-mpirun-prefix.txt": (H100, 8),
    "logs/azure-a100-01node.txt": (SYSTEMS["a100_sxm"], 8),
    "logs/a100pcie-x2-p2p-external-gpu.txt": (cv.get_network("pcie4"), 2),
    "cases/reports/nvl72-1-rack.txt": (SYSTEMS["gb200"], 72),
    "cases/reports/nvl72-2-racks.txt": (SYSTEMS["gb200"], 128),
}


class Curve(NamedTuple):
    name: str
    collective: str
    cluster: cv.Cluster
    ranks: int
    sizes: np.ndarray
    seconds: np.ndarray
    forced: tuple = (None, None)

    def ratios(self, figures=CALIBRATED):
        library = Nccl(*self.forced, calibration=figures)
        return library.seconds(self.collective, self.sizes, self.cluster, self.ranks) / self.seconds


def rows_of(name):
    with open(DATA / "measured/collectives" / name, newline="") as file:
        return list(csv.DictReader(file))


def tables(*names):
    points = defaultdict(list)
    for row in (row for name in names for row in rows_of(name) if int(row["bytes"]) >= SMALLEST):
        forced = row.get("algorithm") or None, row.get("protocol") or None
        key = row["system"], row.get("collective", "allreduce"), int(row["ranks"]), forced
        points[key].append((int(row["bytes"]), float(row["microseconds"]) * 1e-6))
    return [
        Curve(system, collective, SYSTEMS[system], ranks, *np.array(found).T, forced)
        for (system, collective, ranks, forced), found in points.items()
    ]


def logs():
    for name, (cluster, ranks) in LOGS.items():
        collective = "reduce_scatter" if "reducescatter" in name else "allreduce"
        run = cv.read_logs(DATA / name, ranks=ranks, collective=collective)[0]
        # This log says that NCCL_ALGO was set.
        forced = "Ring" if "full-debug" in name else None, None
        kept = run.sizes >= SMALLEST
        yield Curve(Path(name).stem, collective, cluster, ranks, run.sizes[kept], run.seconds[kept], forced)


def error(curves, figures=CALIBRATED):
    ratios = [curve.ratios(figures) for curve in curves]
    return float(np.median(abs(np.concatenate(ratios) - 1))) if ratios else None


def calibrate(curves):
    """Least squares on the logarithms, with a loss that lets a noisy point go."""

    def misses(logarithms):
        figures = Calibration(*np.exp(logarithms))
        return np.log(np.concatenate([curve.ratios(figures) for curve in curves]))

    found = least_squares(misses, np.log(CALIBRATED), loss="soft_l1", f_scale=0.05, max_nfev=30)
    return Calibration(*(float(f"{figure:.3g}") for figure in np.exp(found.x)))


def is_calibrated_on(curve):
    """Left out: 4 and 6 ranks; the B300 and GB300; the GB200 but for 16 and 64 ranks; and most of the logs."""
    if curve.name == "gb200":
        return curve.ranks in (16, 64)
    if curve.name == "h200_efa":
        return True
    if curve.name in SYSTEMS:
        return curve.name not in ("b300_sxm", "gb300") and curve.ranks in (2, 8, 16)
    return ("h100" in curve.name and curve.ranks == 16) or curve.name.endswith(
        ("032node", "8gpu-per-node", "a100-01node")
    )


def show(title, columns, rows, figures):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, curves in rows.items():
        errors = [error(list(filter(wanted, curves)), figures) for wanted in columns.values()]
        print(f"| {name} | {' | '.join('' if e is None else f'{e:.0%}' for e in errors)} |")


def by_name(curves):
    return {curve.name: [other for other in curves if other.name == curve.name] for curve in curves}


def choices():
    """For each logged system, whether each of its choices is the model's."""
    agreed = defaultdict(list)
    for row in rows_of("nccl_choices.csv"):
        cluster = SYSTEMS.get(row["system"]) or cv.Cluster(
            fabric=cv.Link(latency="50us", bandwidth="2.4GB/s", kind="tcp")
        )
        times = Nccl().times(row["collective"].lower(), [int(row["bytes"])], cluster, int(row["ranks"]))
        agreed[row["system"]].append(times.choices == [(row["algorithm"], row["protocol"])])
    return agreed


def main():
    measured, forced, logged = (
        tables("nccl.csv", "nccl_gb200_nvl72.csv"),
        tables("nccl_forced.csv"),
        list(logs()),
    )
    figures = CALIBRATED
    if "--calibrate" in sys.argv:
        figures = calibrate(list(filter(is_calibrated_on, measured + forced + logged)))
        print(figures)
    parts = {"calibrated on": is_calibrated_on, "left out": lambda curve: not is_calibrated_on(curve)}
    each = {name: lambda curve, name=name: curve.collective == name for name in COLLECTIVES}
    show("Machine", each | parts, by_name(measured), figures)
    show("Forced", parts, by_name([curve for curve in forced if any(curve.forced)]), figures)
    show("Log", parts, by_name(logged), figures)
    print()
    for system, agreed in choices().items():
        print(f"{system}: {sum(agreed)} of {len(agreed)} logged choices")


if __name__ == "__main__":
    main()
