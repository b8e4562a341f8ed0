"""Which Library answers: one that is named, or the one that a cluster would run."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from collviz.basics.errors import InputError, unknown_name
from collviz.costs.libraries.library import Library, Times
from collviz.costs.libraries.mpi import Mpi
from collviz.costs.libraries.textbook import Fastest
from collviz.hardware.cluster import Cluster

LibraryLike = Library | str


def _nccl() -> Library:
    from collviz.costs.libraries.nccl import Nccl

    return Nccl()


_LIBRARIES = {"nccl": _nccl, "mpi": Mpi, "textbook": Fastest}


def get_library(library: LibraryLike) -> Library:
    """ "nccl", "mpi" or "textbook", which is the fastest built-in algorithm. A Library is returned as it is."""
    if not isinstance(library, str) and hasattr(library, "times"):
        return library
    if not isinstance(library, str) or library.lower() not in _LIBRARIES:
        raise unknown_name("library", library, _LIBRARIES)
    return _LIBRARIES[library.lower()]()


def library_on(cluster: Cluster) -> Library:
    """The library that a fit measured; or else NCCL on GPUs; or else the fastest textbook algorithm."""
    usual = _nccl() if runs_nccl(cluster) else Fastest()
    return Fitted(usual) if cluster.fit else usual


def runs_nccl(cluster: Cluster) -> bool:
    return getattr(cluster, "gpu", None) is not None


@dataclass(frozen=True)
class Fitted(Library):
    """The cluster's fit, or `otherwise` for a collective of which the fit knows nothing."""

    otherwise: Library

    title = "the fitted library"

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        if cluster.fit and ranks > 1:
            with suppress(InputError):
                seconds = np.asarray(
                    cluster.fit.seconds(collective, np.append(sizes, 0), ranks, cluster.nodes_for(ranks))
                )
                latency = np.minimum(seconds[:-1], seconds[-1])
                return Times(latency, seconds[:-1] - latency, np.zeros(len(sizes)), [self.title] * len(sizes))
        return self.otherwise.times(collective, sizes, cluster, ranks)
