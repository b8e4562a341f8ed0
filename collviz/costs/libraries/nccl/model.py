"""NCCL as a Library: it chooses by its own estimates, and then takes the time that the choice really takes."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from collviz.basics.errors import Unsupported
from collviz.basics.wording import join
from collviz.costs.libraries.library import Library, Times
from collviz.costs.libraries.nccl.explanation import Candidate, Explanation
from collviz.costs.libraries.nccl.job import COLLECTIVES, POINT_TO_POINT, PROTOCOLS, Choice, Job
from collviz.costs.libraries.nccl.rules import ALGORITHMS, obstacle, read_setting
from collviz.costs.libraries.nccl.timing import CALIBRATED, Calibration, real_time
from collviz.costs.libraries.nccl.tuning import LATENCIES, estimate
from collviz.hardware.cluster import Cluster

# Assumed: the longest send for which NCCL uses LL.
_SHORT_SEND = 16 * 1024


@dataclass(frozen=True)
class Nccl(Library):
    """`algorithm` and `protocol` are the values of NCCL_ALGO and NCCL_PROTO, such as "Ring,Tree" or "^LL"."""

    algorithm: str | None = None
    protocol: str | None = None
    calibration: Calibration = field(default=CALIBRATED, repr=False)

    def __post_init__(self) -> None:
        self._permitted("allreduce")

    @property
    def title(self) -> str:
        return f"NCCL with {self._settings}" if self._settings else "NCCL"

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        job, sizes = _job(collective, cluster, ranks), np.asarray(sizes, float)
        pairs, picked = self._choose(job, sizes)
        latency, transfer, reduction = np.zeros((3, len(sizes)))
        # The kernels add while they copy, so that reduction takes no time of its own. One rank does nothing.
        for index in set(picked.tolist()) if ranks > 1 else ():
            here = picked == index
            latency[here], transfer[here] = real_time(pairs[index], job, sizes[here], self.calibration)
        return Times(latency, transfer, reduction, [pairs[index] for index in picked.tolist()])

    def candidates(
        self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int
    ) -> dict[Choice, Candidate]:
        """NCCL's estimate and the real time of every pair that it may use. Sends and receives have no estimate."""
        job, sizes = _job(collective, cluster, ranks), np.asarray(sizes, float)
        tuned = collective not in POINT_TO_POINT and ranks > 1
        return {
            pair: Candidate(
                estimate(pair, job, sizes) if tuned else None,
                np.add(*real_time(pair, job, sizes, self.calibration)) if ranks > 1 else 0 * sizes,
            )
            for pair in self._choose(job, sizes)[0]
        }

    def explain(self, collective: str, size: float, cluster: Cluster, ranks: int) -> Explanation:
        job, sizes = _job(collective, cluster, ranks), np.array([size], float)
        choice = self.times(collective, sizes, cluster, ranks).choices[0]
        candidates = {
            pair: Candidate(None if estimated is None else float(estimated[0]), float(real[0]))
            for pair, (estimated, real) in self.candidates(collective, sizes, cluster, ranks).items()
        }
        if collective in POINT_TO_POINT:
            return Explanation(job, size, choice, {choice: candidates[choice]}, {})
        excluded = {pair: self._exclusion(pair, job) for pair in LATENCIES if pair not in candidates}
        return Explanation(job, size, choice, candidates, excluded)

    def _choose(self, job: Job, sizes: np.ndarray) -> tuple[list[Choice], np.ndarray]:
        """The pairs that NCCL may use, and for each size the index of the one that it takes."""
        if job.collective in POINT_TO_POINT:
            if self._settings:
                raise Unsupported(
                    f"NCCL_ALGO and NCCL_PROTO do not apply to {job.collective}, which NCCL runs as sends "
                    "and receives. Leave them out."
                )
            each = sizes / job.ranks if job.collective == "alltoall" else sizes
            return [Choice("P2P", "LL"), Choice("P2P", "Simple")], (each > _SHORT_SEND).astype(int)
        wanted = [Choice(*pair) for pair in product(*self._permitted(job.collective))]
        pairs = [pair for pair in wanted if not obstacle(pair, job)]
        if not pairs:
            # What stops Simple stops the other protocols too, so its reasons are enough.
            telling = [pair for pair in wanted if pair.protocol == wanted[-1].protocol]
            reasons = (
                "; ".join(dict.fromkeys(obstacle(pair, job) for pair in telling)) or "it rules out everything"
            )
            raise Unsupported(f"NCCL cannot run this {job.collective} with {self._settings}: {reasons}.")
        if job.ranks == 1:
            return pairs[:1], np.zeros(len(sizes), int)
        return pairs, np.argmin([estimate(pair, job, sizes) for pair in pairs], axis=0)

    def _permitted(self, collective: str) -> tuple[list[str], list[str]]:
        return (
            read_setting("NCCL_ALGO", self.algorithm, ALGORITHMS)[collective],
            read_setting("NCCL_PROTO", self.protocol, PROTOCOLS)[collective],
        )

    def _exclusion(self, pair: Choice, job: Job) -> str:
        if pair.algorithm not in self._permitted(job.collective)[0]:
            return obstacle(pair, job) or f"NCCL_ALGO rules out {pair.algorithm}"
        return obstacle(pair, job) or f"NCCL_PROTO rules out {pair.protocol}"

    @property
    def _settings(self) -> str:
        given = {"NCCL_ALGO": self.algorithm, "NCCL_PROTO": self.protocol}
        return " ".join(f"{variable}={value}" for variable, value in given.items() if value)


def _job(collective: str, cluster: Cluster, ranks: int) -> Job:
    if collective not in COLLECTIVES:
        raise Unsupported(f"The model of NCCL has no {collective}. It has {join(COLLECTIVES)}.")
    cluster.require_leaf_spine(ranks)
    return Job(collective, cluster, ranks)
