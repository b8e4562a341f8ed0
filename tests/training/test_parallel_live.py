"""The step graph's collectives and passes against those of PyTorch."""

from types import SimpleNamespace

import pytest

import collviz as cv
from collviz.training.parallel.groups import Group
from collviz.training.parallel.layout import Layout
from collviz.training.parallel.pipelines import passes

CONFIG = {
    "model_type": "llama",
    "hidden_size": 8,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "vocab_size": 32,
}


class Recorder:
    """Stands in for FSDP2's allgather or reduce-scatter, and notes the elements of the whole vector."""

    def __init__(self, kind, calls):
        self.kind, self.calls = kind, calls

    def allocate(self, size, *, dtype, device):
        import torch

        return torch.zeros(*size, dtype=dtype, device=device)

    def __call__(self, output_tensor, input_tensor, **_):
        self.calls.append((self.kind, max(output_tensor.numel(), input_tensor.numel())))


@pytest.fixture
def mesh():
    """Rank 0 of 4, on PyTorch's process group that sends nothing."""
    import torch.distributed as dist
    from torch.testing._internal.distributed.fake_pg import FakeStore

    dist.init_process_group("fake", rank=0, world_size=4, store=FakeStore())
    yield dist.init_device_mesh("cpu", (4,))
    dist.destroy_process_group()


def test_zero_3_has_the_collectives_of_fsdp2_in_order_and_size(mesh, monkeypatch):
    import torch
    from torch.distributed.fsdp import fully_shard

    class Block(torch.nn.Module):
        """Llama's weights, in a pass that uses them all."""

        def __init__(self, shapes, layers=()):
            super().__init__()
            self.weights = torch.nn.ParameterList(torch.ones(shape) for shape in shapes)
            self.layers = torch.nn.Sequential(*layers)

        def forward(self, x):
            first, *others = (weight.sum() for weight in self.weights)
            return self.layers(x * first) * sum(others)

    layer = [(8, 8)] * 4 + [(16, 8), (16, 8), (8, 16), (8,), (8,)]
    model, live = Block([(32, 8), (8,), (32, 8)], [Block(layer) for _ in range(3)]), []
    for module in [*model.layers, model]:
        fully_shard(module, mesh=mesh)
        module.set_custom_all_gather(Recorder("allgather", live))
        module.set_custom_reduce_scatter(Recorder("reduce_scatter", live))
    for _ in range(2):
        model(torch.ones(2)).sum().backward()

    monkeypatch.setattr(Group, "seconds", lambda group, job, collective, size: size / 2 * (group.ranks > 1))
    tasks = cv.estimate_training(CONFIG, ranks=4, zero=3, global_batch=8).timeline.tasks.values()
    assert [(task.kind, task.seconds) for task in tasks if task.streams == ((0, "shards"),)] == live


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
