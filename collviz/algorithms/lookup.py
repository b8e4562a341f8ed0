"""Finding algorithms by name."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from collviz.basics.errors import InputError, unknown_name
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import collective_named

AlgorithmLike = Algorithm | str

# In teaching order. Each is the module of that name.
_FILES = {
    "allreduce": "parameter_server ring recursive_doubling rabenseifner binary_blocks tree double_binary_tree "
    "hierarchical torus multi_ring multi_tree one_shot two_shot nvls nvls_tree bidirectional_ring swing",
    "allgather": "ring recursive_doubling bruck pat",
    "reduce_scatter": "ring recursive_halving recursive_doubling pairwise pat",
    "broadcast": "binomial scatter_ring_allgather pipelined_chain",
    "reduce": "binomial rabenseifner",
    "alltoall": "bruck scattered pairwise",
    "alltoallv": "scattered",
    "gather": "binomial",
    "scatter": "binomial",
    "barrier": "dissemination",
}
NAMES = tuple(f"{collective}/{file}" for collective, files in _FILES.items() for file in files.split())


def get_algorithm(algorithm: AlgorithmLike) -> Algorithm:
    """The built-in algorithm with a name such as "allreduce/ring". An Algorithm is returned as it is."""
    if isinstance(algorithm, Algorithm):
        return algorithm
    if isinstance(algorithm, str):
        return _load(algorithm)
    if callable(algorithm):
        name = getattr(algorithm, "__name__", "this function")
        raise InputError(
            f'Put @cv.algorithm("allreduce") above {name}, naming the collective that it performs.'
        )
    raise InputError(
        f'Expected an algorithm or a name such as "allreduce/ring", not {type(algorithm).__name__}.'
    )


def catalogue(collective: str | None = None) -> list[Algorithm]:
    """Every built-in algorithm, or those for one collective."""
    prefix = "" if collective is None else f"{collective_named(collective).name}/"
    return [_load(name) for name in NAMES if name.startswith(prefix)]


@cache
def _load(name: str) -> Algorithm:
    if name not in NAMES:
        raise unknown_name("algorithm", name, NAMES)
    module = import_module(f"collviz.algorithms.{name.replace('/', '.')}")
    return next(item for item in vars(module).values() if isinstance(item, Algorithm) and item.name == name)
