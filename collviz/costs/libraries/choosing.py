"""Which Library answers: one that is named, or the one that a cluster would run."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

import numpy as np

from collviz.algorithms.lookup import AlgorithmLike
from collviz.basics.errors import InputError, unknown_name
from collviz.costs.libraries.library import Library, Times
from collviz.costs.libraries.mpi import Mpi
from collviz.costs.libraries.nccl import Nccl
from collviz.costs.libraries.nccl.job import Job
from collviz.costs.libraries.textbook import Fastest, Textbook, leaves_choice_open
from collviz.hardware.cluster import Cluster

LibraryLike = Library | str

_LIBRARIES: dict[str, Callable[[], Library]] = {"nccl": Nccl, "mpi": Mpi, "textbook": Fastest}


def get_library(library: LibraryLike) -> Library:
    """The library "nccl", "mpi" or "textbook" (the fastest built-in algorithm). A Library is returned as it is."""
    if not isinstance(library, str) and hasattr(library, "times"):
        return library
    if not isinstance(library, str) or library.lower() not in _LIBRARIES:
        raise unknown_name("library", library, _LIBRARIES)
    return _LIBRARIES[library.lower()]()


def library_on(cluster: Cluster) -> Library:
    """The library that a fit measured; or else NCCL on GPUs; or else the fastest textbook algorithm."""
    usual = Nccl() if runs_nccl(cluster) else Fastest()
    return Fitted(usual) if cluster.fit else usual


def library_for(algorithm: AlgorithmLike, itemsize: int = 4) -> Library:
    """One algorithm; or, for a collective's name, what a fit measured or else the fastest textbook algorithm."""
    return Fitted(Fastest()) if leaves_choice_open(algorithm) else Textbook(algorithm, itemsize)


def runs_nccl(cluster: Cluster) -> bool:
    return cluster.gpu is not None


def evened_out(collective: str, cluster: Cluster, ranks: int) -> list[str]:
    """A warning where a fit's prediction, which spreads the ranks evenly, is too hopeful."""
    unit = "rack" if cluster.nodes_per_domain > 1 else "node"
    return [
        f"The last {unit} is part empty, so its few NICs may set a far slower pace. This time is for ranks spread "
        f"evenly over the {unit}s, with all NICs in use."
    ] * Job(collective, cluster, ranks).is_held_back


@dataclass(frozen=True)
class Fitted(Library):
    """The cluster's fit, or `otherwise` for a collective of which the fit knows nothing."""

    otherwise: Library

    title = "the fitted library"

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        if cluster.fit and ranks > 1:
            with suppress(InputError):
                return cast(Library, cluster.fit).times(collective, sizes, cluster, ranks)
        return self.otherwise.times(collective, sizes, cluster, ranks)
