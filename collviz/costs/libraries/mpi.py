"""MPICH's choice of algorithm at each size, timed by that algorithm's closed form."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from collviz.algorithms.selection import mpich_choice
from collviz.costs.libraries.library import Library, Times
from collviz.costs.libraries.textbook import Textbook
from collviz.hardware.cluster import Cluster


@dataclass(frozen=True)
class Mpi(Library):
    dtype: object = "float32"

    title = "MPICH"

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        names = [
            mpich_choice(collective, ranks=ranks, size=round(size), dtype=self.dtype).algorithm
            for size in sizes.tolist()
        ]
        terms, exact = np.zeros((3, len(sizes))), True
        for name in set(names):
            chosen = np.array(names) == name
            times = Textbook(name).times(collective, sizes[chosen], cluster, ranks)
            terms[:, chosen], exact = times[:3], exact and times.exact
        return Times(terms[0], terms[1], terms[2], names, exact)
