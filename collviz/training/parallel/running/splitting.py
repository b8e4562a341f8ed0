"""`train_split`: one scheme on a World. Only the ranks load torch."""

from __future__ import annotations

from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import whole_number
from collviz.basics.wording import count
from collviz.runtime.rank.rank import Rank
from collviz.runtime.world.world import World
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.problem import AlgorithmError
from collviz.training.parallel.running.diary import timeline_of
from collviz.training.parallel.running.orders import PipelineSchedule, read_orders
from collviz.training.parallel.running.result import Account, SplitTraining
from collviz.training.parallel.running.scoring import PipelineScore
from collviz.training.parallel.running.task import EXPERTS_PER_TOKEN, SCHEMES, Task

_USUAL = {
    "allreduce": "allreduce/ring",
    "allgather": "allgather/ring",
    "reduce_scatter": "reduce_scatter/ring",
    "alltoallv": "alltoallv/scattered",
}


def train_split(
    scheme: str | PipelineSchedule,
    world: World,
    *,
    steps: int = 3,
    layers: int = 8,
    width: int = 32,
    heads: int = 8,
    batch: int = 8,
    sequence: int = 16,
    experts: int = 8,
    micro_batches: int = 8,
    virtual_stages: int = 2,
    allreduce: AlgorithmLike | None = None,
    allgather: AlgorithmLike | None = None,
    reduce_scatter: AlgorithmLike | None = None,
    alltoallv: AlgorithmLike | None = None,
    allow_wrong: bool = False,
) -> SplitTraining:
    """Train a small transformer split over the ranks of `world`, and compare it with the unsplit model.

    `scheme` is data, zero1, zero2, zero3, tensor, sequence, gpipe, 1f1b, interleaved or expert, or a pipeline
    schedule of your own, as for `check_pipeline`. `experts` is only for expert, `micro_batches` for the pipelines, and
    `virtual_stages` for interleaved. Any collective can be your own. One that is wrong raises AlgorithmError with
    the checker's explanation, unless `allow_wrong`.
    """
    if not callable(scheme) and (not isinstance(scheme, str) or scheme not in SCHEMES):
        raise unknown_name("scheme", scheme, SCHEMES)
    if not isinstance(world, World):
        raise InputError(f"train_split needs a World, such as cv.World(4), not {type(world).__name__}.")
    task = Task(
        scheme if isinstance(scheme, str) else "1f1b",
        world.ranks,
        whole_number(steps, "steps", most=100),
        whole_number(layers, "layers", most=128),
        whole_number(width, "width"),
        whole_number(heads, "heads"),
        whole_number(batch, "batch"),
        whole_number(sequence, "sequence"),
        whole_number(experts, "experts", least=EXPERTS_PER_TOKEN, most=128) if scheme == "expert" else 0,
        whole_number(micro_batches, "micro_batches", most=128),
        whole_number(virtual_stages, "virtual_stages", least=2) if scheme == "interleaved" else 1,
    )
    if callable(scheme):
        task = task._replace(orders=read_orders(scheme, task.ranks, task.micro_batches))
    if reason := task.obstacle() or (task.orders and PipelineScore("", task.orders).problem):
        raise InputError(f"Cannot train with {task.name} on {count(world.ranks, 'rank')}: {reason}")
    given = dict(zip(_USUAL, (allreduce, allgather, reduce_scatter, alltoallv), strict=True))
    algorithms = {name: _performing(name, algorithm) for name, algorithm in given.items()}
    accounts = []
    for outcome in world.call(_on_rank, task, algorithms, allow_wrong):
        if isinstance(outcome, Exception):
            raise outcome
        accounts.append(outcome)
    unused = [
        f"{algorithms[name]} was not tried, since there is no {name} in {task.name}."
        for name, algorithm in given.items()
        if algorithm is not None and name not in accounts[0].calls
    ]
    title = f"A small transformer under {task.name}"
    diaries = [account.spans for account in accounts]
    timeline = timeline_of(diaries, title, world.setting, task.orders, emulated=bool(world._emulation))
    return SplitTraining(task, algorithms, accounts, unused, timeline)


def _performing(collective: str, algorithm: AlgorithmLike | None) -> Algorithm:
    chosen = get_algorithm(_USUAL[collective] if algorithm is None else algorithm)
    if chosen.collective.name != collective:
        raise InputError(f"{chosen} was given as the {collective}, but it performs {chosen.collective.name}.")
    return chosen


def _on_rank(
    rank: Rank, task: Task, algorithms: dict[str, Algorithm], allow_wrong: bool
) -> Account | Exception:
    from collviz.training.parallel.running.comparing import train_both

    try:
        return train_both(rank, task, algorithms, allow_wrong)
    except (AlgorithmError, InputError) as error:
        # Every rank refuses the same call. Raised here, it would be reported as a failure of the ranks.
        return error
