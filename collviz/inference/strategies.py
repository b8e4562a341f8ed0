"""The strategies that really run, and what each one copies and moves. This is plain data, without torch."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from collviz.algorithms.judging import is_built_in
from collviz.algorithms.lookup import NAMES, AlgorithmLike, get_algorithm
from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import format_size, itemsize
from collviz.schedule.algorithm import Algorithm, algorithm
from collviz.schedule.comm import Comm
from collviz.schedule.piece import Piece
from collviz.schedule.record import record
from collviz.schedule.schedule import COPY, RECV

USER_BUFFERS, SYMMETRIC = "user_buffers", "symmetric"
EXECUTED = ("ring", "one_shot", "two_shot", USER_BUFFERS)
TITLES = {"ring": "ring", "one_shot": "one-shot", "two_shot": "two-shot", USER_BUFFERS: "user buffers"}
TRAFFIC_HEADER = ["steps", "staging copy", "other copies", "read from peers", "rows normed"]
_SPELLINGS = {"ub": USER_BUFFERS, "userbuffers": USER_BUFFERS, "oneshot": "one_shot", "twoshot": "two_shot"}
_SPELLINGS |= {"multicast": "nvls", "nccl_multicast": "nvls", "nccl_ring": "ring", "nccl_tree": "tree"}
_SPELLINGS |= {"nccl_symmetric": SYMMETRIC}


@algorithm("reduce_scatter")
def sum_own_rows(comm: Comm, data: Piece) -> None:
    """The first shot of two-shot."""
    chunk = data.split(comm.size)
    with comm.step("reduce-scatter"):
        for peer in set(range(comm.size)) - {comm.rank}:
            comm.send(chunk[peer], to=peer)
            comm.recv(chunk[comm.rank], source=peer, reduce=True)


@algorithm("allgather")
def share_own_rows(comm: Comm, data: Piece) -> None:
    """The second shot of two-shot."""
    chunk = data.split(comm.size)
    with comm.step("allgather"):
        for peer in set(range(comm.size)) - {comm.rank}:
            comm.send(chunk[comm.rank], to=peer)
            comm.recv(chunk[peer], source=peer)


class Strategy(NamedTuple):
    """A staging copy and then `allreduce`, or user buffers if there is none."""

    name: str
    allreduce: Algorithm | None

    @property
    def title(self) -> str:
        return TITLES.get(self.name, self.name)

    def __reduce__(self) -> Any:
        """A built-in travels to the ranks by name, which needs no cloudpickle."""
        by_name = self.allreduce and is_built_in(self.allreduce) and not self.allreduce.bound
        return (get_strategy, (self.name,)) if by_name else (Strategy, tuple(self))


def canonical(name: str) -> str:
    """'one_shot' for 'one-shot', 'ONESHOT' or 'allreduce/one_shot'."""
    name = name.strip().lower().replace("-", "_").replace(" ", "_").removeprefix("allreduce/")
    return _SPELLINGS.get(name, name)


def get_strategy(strategy: AlgorithmLike) -> Strategy:
    """The Strategy for "user_buffers", for the name of a built-in allreduce, or for any allreduce algorithm."""
    if isinstance(strategy, str) and strategy not in NAMES:
        name = canonical(strategy)
        if name == USER_BUFFERS:
            return Strategy(name, None)
        if name in ("nvls", SYMMETRIC):
            raise InputError(
                f"{strategy!r} adds inside an NVSwitch, so it cannot run here. estimate_inference models it."
            )
        known = [full.removeprefix("allreduce/") for full in NAMES if full.startswith("allreduce/")]
        if name not in known:
            raise unknown_name("strategy", strategy, [USER_BUFFERS, *known])
        strategy = f"allreduce/{name}"
    chosen = get_algorithm(strategy)
    if chosen.collective.name != "allreduce":
        raise InputError(
            f"A split layer needs an allreduce, but {chosen.name} is a {chosen.collective.name}."
        )
    return Strategy(str(chosen).removeprefix("allreduce/"), chosen)


def rows_each(tokens: int, ranks: int) -> int:
    """A norm needs whole rows, so user buffers pad the tokens until every rank has as many."""
    return -(-tokens // ranks)


class Traffic(NamedTuple):
    """What the busiest rank does between a layer's last product and the normalised result. Sizes are bytes."""

    steps: int  # in which it exchanges data with peers
    staged: int  # copied from the product's own output into the buffer that peers read
    copied: int  # copied within its own memory by the algorithm
    received: int  # read from peers
    normalised: int  # rows that it adds the residual to and normalises

    def cells(self) -> list[str]:
        """A table's row, under TRAFFIC_HEADER."""
        sizes = [format_size(size) if size else "none" for size in (self.staged, self.copied, self.received)]
        return [str(self.steps), *sizes, f"{self.normalised:,}"]


def traffic_of(strategy: Strategy, *, ranks: int, tokens: int, hidden: int, dtype: str) -> Traffic:
    """Counted in the Schedules that the ranks run."""
    width, share = itemsize(dtype), rows_each(tokens, ranks)
    if strategy.allreduce:
        schedules = [record(strategy.allreduce, ranks, tokens * hidden)]
    else:
        schedules = [record(half, ranks, share * ranks * hidden) for half in (sum_own_rows, share_own_rows)]
    steps, copied, received = np.zeros((3, ranks), np.int64)
    for schedule in schedules:
        ops, sizes = schedule.ops, schedule.piece_lengths[schedule.ops.piece] * width
        np.add.at(steps, schedule.steps.rank[np.unique(ops.step[ops.kind != COPY])], 1)
        np.add.at(received, ops.rank, sizes * (ops.kind == RECV))
        np.add.at(copied, ops.rank, sizes * ((ops.kind == COPY) & ~ops.reduce.astype(bool)))
    return Traffic(
        steps=int(steps.max()),
        staged=tokens * hidden * width if strategy.allreduce else 0,
        copied=int(copied.max()),
        received=int(received.max()),
        normalised=tokens if strategy.allreduce else share,
    )
