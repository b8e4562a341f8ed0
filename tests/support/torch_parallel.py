"""One step of a tiny Llama under PyTorch's own FSDP2, DTensor and pipelining, with what it communicates noted down."""

import warnings

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import pipelining
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Replicate, Shard, parallel
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

HIDDEN, HEAD, UNITS, VOCABULARY, LAYERS, SEQUENCE = 8, 2, 16, 32, 4, 12
CONFIG = {
    "model_type": "llama",
    "hidden_size": HIDDEN,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HIDDEN // HEAD,
    "intermediate_size": UNITS,
    "vocab_size": VOCABULARY,
}
OPERATIONS = {
    "_allgather_base_": "allgather",
    "all_gather_into_tensor": "allgather",
    "_reduce_scatter_base_": "reduce_scatter",
    "reduce_scatter_tensor": "reduce_scatter",
    "allreduce_": "allreduce",
    "all_reduce": "allreduce",
    "send": "sendrecv",
}
NOT_TRAFFIC = {"recv_", "wait_tensor", "_wrap_tensor_autograd"}


class Recorder(TorchDispatchMode):
    """Notes (collective, ranks in its group, elements of the whole vector). An unknown collective raises."""

    def __init__(self, mesh):
        super().__init__()
        self.on_weights, self.in_passes = [], []
        self._data_parallel = [mesh[name].get_group() for name in ("replicas", "shards")]

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented
        result, name = function(*args, **kwargs or {}), function.overloadpacket.__name__
        if "c10d" in function.namespace and name not in NOT_TRAFFIC:
            leaves = torch.utils._pytree.tree_leaves([args, result])
            if function.namespace == "c10d":
                group = dist.ProcessGroup.unbox(next(x for x in args if isinstance(x, torch.ScriptObject)))
            else:
                group = dist.distributed_c10d._resolve_process_group(args[-1])
            elements = max(x.numel() for x in leaves if isinstance(x, torch.Tensor))
            calls = self.on_weights if group in self._data_parallel else self.in_passes
            calls.append((OPERATIONS[name], 2 if name == "send" else group.size(), elements))
        return result


class Layer(nn.Module):
    def __init__(self, recompute):
        super().__init__()
        self.recompute = recompute
        self.first_norm, self.second_norm = nn.RMSNorm(HIDDEN), nn.RMSNorm(HIDDEN)
        self.qkv, self.out = nn.Linear(HIDDEN, 3 * HIDDEN, False), nn.Linear(HIDDEN, HIDDEN, False)
        self.up, self.down = nn.Linear(HIDDEN, 2 * UNITS, False), nn.Linear(UNITS, HIDDEN, False)

    def forward(self, x):
        return checkpoint(self.blocks, x, use_reentrant=False) if self.recompute else self.blocks(x)

    def blocks(self, x):
        qkv = self.qkv(self.first_norm(x)).unflatten(-1, (-1, 3, HEAD)).permute(3, 0, 2, 1, 4)
        x = x + self.out(functional.scaled_dot_product_attention(*qkv).transpose(1, 2).flatten(2))
        gate, up = self.up(self.second_norm(x)).chunk(2, -1)
        return x + self.down(functional.silu(gate) * up)


def _chunk(index, chunks, recompute):
    model = nn.Sequential()
    if index == 0:
        model.embedding = nn.Embedding(VOCABULARY, HIDDEN)
    model.layers = nn.Sequential(*(Layer(recompute) for _ in range(LAYERS // chunks)))
    if index == chunks - 1:
        model.norm, model.head = nn.RMSNorm(HIDDEN), nn.Linear(HIDDEN, VOCABULARY, False)
    return model


def _split(model, mesh, sequence_parallel):
    between = Shard(1) if sequence_parallel else Replicate()
    plan = {
        name: parallel.ColwiseParallel(input_layouts=between)
        for name in ("layers.*.qkv", "layers.*.up", "head")
    }
    plan |= {
        name: parallel.RowwiseParallel(output_layouts=between) for name in ("layers.*.out", "layers.*.down")
    }
    plan["embedding"] = parallel.RowwiseParallel(input_layouts=Replicate(), output_layouts=between)
    parallel.parallelize_module(model, mesh, plan)


def step(rank, layout, micro_batches):
    """This rank's collectives on weights, and those inside passes, among which a pipeline's passes are noted too."""
    warnings.filterwarnings("ignore", "FSDP2-wrapped module .* returned a view")
    stages, virtual, tensor = layout.pipeline, layout.virtual_stages, layout.tensor
    data = rank.size // stages // tensor
    shape = {
        "pipeline": stages,
        "replicas": data // (layout.shard or data),
        "shards": layout.shard or data,
        "tensor": tensor,
    }
    mesh = dist.init_device_mesh("cpu", tuple(shape.values()), mesh_dim_names=tuple(shape))
    own = range(mesh["pipeline"].get_local_rank(), stages * virtual, stages)
    chunks = {index: _chunk(index, stages * virtual, layout.recompute == "full") for index in own}
    for model in chunks.values():
        if tensor > 1:
            _split(model, mesh["tensor"], layout.sequence_parallel)
        for module in [*model.layers, model] * bool(layout.zero):
            # As torchtitan does, a pipeline's stage keeps its weights between micro-batches.
            kept = {"reshard_after_forward": False} if layout.zero == 2 or stages > 1 else {}
            fully_shard(module, mesh=mesh["replicas", "shards"] if layout.shard else mesh["shards"], **kept)
            module.set_reshard_after_backward(layout.zero == 3)

    tokens, recorder = (
        torch.zeros(micro_batches * layout.micro_batch, SEQUENCE, dtype=torch.long),
        Recorder(mesh),
    )
    if stages == 1:
        with recorder:
            for batch in tokens.chunk(micro_batches):
                chunks[0](batch).sum().backward()
        return recorder.on_weights, recorder.in_passes

    parts = [
        pipelining.PipelineStage(
            model, index, stages * virtual, torch.device("cpu"), group=mesh["pipeline"].get_group()
        )
        for index, model in chunks.items()
    ]
    name = "Interleaved1F1B" if virtual > 1 else {"gpipe": "GPipe", "1f1b": "1F1B"}[layout.schedule]
    schedule = getattr(pipelining, f"Schedule{name}")(
        parts if virtual > 1 else parts[0], micro_batches, loss_fn=lambda logits, _: logits.sum()
    )
    inputs = [tokens] * (0 in chunks)
    # In the first step, the stages also tell one another their shapes.
    schedule.step(*inputs, target=tokens)
    for part in parts:
        for direction in ("forward", "backward"):
            _note_passes(part, direction, recorder.in_passes)
    with recorder:
        schedule.step(*inputs, target=tokens)
    return recorder.on_weights, recorder.in_passes


def _note_passes(part, direction, calls):
    run = getattr(part, f"{direction}_one_chunk")

    def noted(micro_batch, *args, **kwargs):
        calls.append((direction, micro_batch, part.stage_index))
        return run(micro_batch, *args, **kwargs)

    setattr(part, f"{direction}_one_chunk", noted)
