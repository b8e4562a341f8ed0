"""The step graph's collectives and passes against those of PyTorch."""

from types import SimpleNamespace

import pytest

import collviz as cv
from collviz.training.parallel.exchanges import exchanges
from collviz.training.parallel.graph import StepGraph
from collviz.training.parallel.groups import Group
from collviz.training.parallel.layout import Layout
from collviz.training.parallel.pipelines import passes
from collviz.training.parallel.work import CALIBRATED, Costs
from tests.support import torch_parallel

RANKS = 4
LAYOUTS = {
    "fsdp": (2, {"zero": 3}),
    "fsdp that keeps its weights": (2, {"zero": 2}),
    "hsdp": (2, {"zero": 3, "shard": 2}),
    "tensor": (1, {"tensor": 4}),
    "tensor and sequence": (1, {"tensor": 4, "sequence_parallel": True}),
    "fsdp, tensor and recomputation": (1, {"tensor": 2, "zero": 3, "recompute": "full"}),
    "gpipe": (5, {"pipeline": 4, "schedule": "gpipe"}),
    "1f1b": (5, {"pipeline": 4, "micro_batch": 2}),
    "1f1b and fsdp": (3, {"pipeline": 2, "zero": 3}),
    "interleaved and fsdp": (4, {"pipeline": 2, "virtual_stages": 2, "zero": 3}),
}


def modelled(job, stage, monkeypatch):
    """What `torch_parallel.step` returns, read from the step graph. A collective's seconds spell its size and group."""
    monkeypatch.setattr(
        Group,
        "seconds",
        lambda group, _, __, size: (size / 2 * 10 + group.ranks) * (group.ranks > 1) * (size > 0),
    )
    on_weights, in_passes = [], []
    for name, task in StepGraph(Costs(job, CALIBRATED)).timeline(job.micro_batches).tasks.items():
        if task.streams[0] in [(stage, "shards"), (stage, "replicas")]:
            on_weights.append((task.kind, task.seconds % 10, task.seconds // 10))
        elif task.streams[0] == (stage, "compute") and task.kind != "optimiser" and len(name) == 3:
            in_passes += [tuple(name)] * (job.layout.pipeline > 1)
            for part in parts_of(job, name):
                found = exchanges(job, name.direction, part)
                in_passes += [(one.collective, one.group.ranks, one.size / 2) for one in found]
    return on_weights, in_passes


def parts_of(job, one):
    first, last, layers = one.chunk == 0, one.chunk == job.chunks - 1, len(job.layers_in(one.chunk))
    if one.direction == "forward":
        return ["embedding"] * first + ["layer"] * layers + ["head" if last else "send"]
    layer = ["recomputed"] * (job.layout.recompute == "full") + ["layer"]
    return ["head"] * last + layer * layers + ["embedding" if first else "send"]


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_collectives_are_pytorchs_in_order_and_size(shared_world, monkeypatch, name):
    micro_batches, keywords = LAYOUTS[name]
    layout = Layout(**keywords)
    batch = micro_batches * layout.micro_batch * RANKS // layout.tensor // layout.pipeline
    job = cv.estimate_training(
        torch_parallel.CONFIG, ranks=RANKS, global_batch=batch, sequence=torch_parallel.SEQUENCE, **keywords
    ).job
    live = shared_world(RANKS, distributed=True).call(torch_parallel.step, layout, micro_batches)
    for rank, (on_weights, in_passes) in enumerate(live):
        ours = modelled(job, rank * layout.pipeline // RANKS, monkeypatch)
        assert on_weights or in_passes
        assert ours == (on_weights, in_passes)


def test_pytorchs_checkpoint_leaves_out_the_last_product():
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    def flops(recompute):
        with FlopCounterMode(display=False) as counter:
            torch_parallel.Layer(recompute)(torch.ones(1, 1, hidden, requires_grad=True)).sum().backward()
        return counter.get_flop_counts()["Global"][torch.ops.aten.mm]

    hidden, units = torch_parallel.HIDDEN, torch_parallel.UNITS
    assert flops(True) - flops(False) == flops(False) / 3 - 2 * hidden * units


@pytest.mark.parametrize(("stages", "virtual", "micro_batches"), [(2, 2, 4), (4, 3, 4), (4, 2, 12)])
def test_the_interleaved_order_is_pytorchs(stages, virtual, micro_batches):
    from torch.distributed.pipelining import ScheduleInterleaved1F1B

    schedule = SimpleNamespace(
        pp_group_size=stages,
        n_local_stages=virtual,
        microbatches_per_round=stages,
        _n_microbatches=micro_batches,
    )
    for stage in range(stages):
        theirs = ScheduleInterleaved1F1B._calculate_single_rank_operations(schedule, stage)
        ours = passes(Layout(pipeline=stages, virtual_stages=virtual), stage, micro_batches)
        assert [f"{one.chunk}{one.direction[0].upper()}{one.micro_batch}" for one in ours] == [
            str(action) for action in theirs if action
        ]
