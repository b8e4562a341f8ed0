"""What NCCL would choose for one size, why, and whether something else would be faster."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from collviz.basics.report import Aside, Bullets, Folded, Report, Reported, Strong, Table
from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count, sentence
from collviz.costs.libraries.nccl.job import POINT_TO_POINT, Choice, Job

# A smaller gain is within the model's error.
_WORTH_SAYING = 0.9

_ALGORITHMS = {
    "Ring": "A ring keeps every link busy, but its hops grow with the number of ranks.",
    "Tree": "A tree's hops between nodes grow only with the logarithm of their number.",
    "NVLS": "With NVLS the NVSwitch adds and copies, so a GPU sends its vector about once.",
    "NVLSTree": "With NVLSTree the NVSwitch adds inside each node, and a tree joins the nodes.",
    "PAT": "PAT crosses the network a logarithmic number of times, where a ring would visit every rank.",
    "P2P": "Each message goes straight to its receiver.",
}
_PROTOCOLS = {
    "LL": "LL sends a flag with every 4 bytes: the shortest wait, at half the bandwidth or less.",
    "LL128": "LL128 sends a flag with every 120 bytes: a short wait, at nearly the full bandwidth.",
    "Simple": "Simple flushes each chunk before it signals: the longest wait, at the full bandwidth.",
}


class Candidate(NamedTuple):
    """Seconds: a number, or an array with one for each size. NCCL makes no estimate for sends and receives."""

    estimated: Any
    real: Any


@dataclass(frozen=True, repr=False)
class Explanation(Reported):
    """`candidates` are the pairs that NCCL may use. `excluded` says why it may not use each of the others."""

    job: Job
    size: float
    choice: Choice
    candidates: dict[Choice, Candidate]
    excluded: dict[Choice, str]

    @property
    def seconds(self) -> float:
        return float(self.candidates[self.choice].real)

    @property
    def fastest(self) -> Choice:
        return min(self.candidates, key=lambda choice: self.candidates[choice].real)

    @property
    def why(self) -> str:
        if self.job.ranks == 1:
            return "One rank has nothing to exchange."
        rivals = {
            choice: times.estimated for choice, times in self.candidates.items() if choice != self.choice
        }
        if self.job.collective in POINT_TO_POINT:
            reason = (
                "NCCL does not tune sends and receives: it uses LL for short ones and Simple for the rest."
            )
        elif rivals:
            second, own = min(rivals, key=rivals.__getitem__), self.candidates[self.choice].estimated
            reason = (
                f"NCCL expects {format_time(own)} of {self.choice}, and {format_time(rivals[second])} "
                f"of the next best, {second}."
            )
        else:
            reason = f"{self.choice} is the only pair allowed."
        return f"{reason} {_ALGORITHMS[self.choice.algorithm]} {_PROTOCOLS[self.choice.protocol]}"

    @property
    def advice(self) -> str:
        """Empty unless another pair is clearly faster."""
        best, seconds = self.fastest, self.candidates[self.fastest].real
        if seconds >= _WORTH_SAYING * self.seconds:
            return ""
        return (
            f"NCCL's choice may not be the fastest here: {best} is modelled at {format_time(seconds)}. "
            f"To find out, measure with NCCL_ALGO={best.algorithm} NCCL_PROTO={best.protocol}."
        )

    @property
    def warnings(self) -> list[str]:
        """Where the time may surprise, or be far out."""
        job = self.job
        doubts = {
            "Beyond two GPUs, PCIe machines differ severalfold with their switches and processors. "
            "Fit a log of yours.": not job.on_nvlink and job.width > 2,
            "Over TCP, the processors often hold NCCL well below the link's bandwidth, which this assumes "
            "that it reaches.": job.nodes > 1 and job.cluster.fabric.kind == "tcp",
            "No measurement of more than two NVLink domains of many hosts stands behind this time.": (
                job.nodes > 2 and job.cluster.nodes_per_domain > 1
            ),
            f"The last node is part empty, and with {count(job.nics, 'NIC')} in use it sets the pace for all.": (
                job.is_held_back
            ),
            "A fit's latencies already hold the library's own waits, so this time may be many times too long. "
            "To get the time that the fit predicts, name no library.": job.cluster.fit is not None,
        }
        return [doubt for doubt, applies in doubts.items() if applies]

    def report(self) -> Report:
        rows = [
            [
                Strong(f"{choice} (chosen)") if choice == self.choice else str(choice),
                "none" if estimated is None else format_time(estimated),
                format_time(real),
            ]
            for choice, (estimated, real) in self.candidates.items()
        ]
        reasons = [f"{sentence(reason)}." for reason in dict.fromkeys(self.excluded.values())]
        return Report(
            f"NCCL would run this {self.job.collective} of {format_size(self.size)} on "
            f"{count(self.job.ranks, 'rank')} as {self.choice}, in {format_time(self.seconds)} (modelled).",
            [
                self.why,
                Table(["Algorithm and protocol", "NCCL's own estimate", "Modelled time"], rows),
                self.advice,
                bool(reasons) and Folded("Why the other pairs are not allowed", [Bullets(reasons)]),
                Aside(f"On {self.job.cluster.describe(self.job.ranks)}."),
            ],
            self.warnings,
            {
                "seconds": self.seconds,
                "choice": list(self.choice),
                "why": self.why,
                "candidates": [
                    {"choice": list(choice), "nccl_estimate": estimated, "seconds": real}
                    for choice, (estimated, real) in self.candidates.items()
                ],
                "excluded": [{"choice": list(pair), "reason": why} for pair, why in self.excluded.items()],
            },
        )
