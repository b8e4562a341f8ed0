"""What NCCL may choose from: the pairs that can run here, less those that NCCL_ALGO and NCCL_PROTO rule out."""

from __future__ import annotations

from collections.abc import Sequence

from collviz.basics.errors import InputError, unknown_name
from collviz.costs.libraries.nccl.job import Choice, Job

ALGORITHMS = ("Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT")
_FUNCTIONS = ("allreduce", "allgather", "reduce_scatter", "broadcast", "reduce")
_RUNS = {
    "Ring": _FUNCTIONS,
    "Tree": ("allreduce",),
    "NVLS": ("allreduce", "allgather", "reduce_scatter"),
    "NVLSTree": ("allreduce",),
    "PAT": ("allgather", "reduce_scatter"),
}


def obstacle(choice: Choice, job: Job) -> str:
    """Why this pair cannot run here. Empty if it can."""
    algorithm, protocol = choice
    if algorithm not in _RUNS:
        return f"{algorithm} has the network's switches add, which collviz does not model"
    switched, several = algorithm.startswith("NVLS"), job.nodes > 1
    reasons = [
        (job.collective not in _RUNS[algorithm], f"NCCL has no {algorithm} for {job.collective}"),
        (protocol != "Simple" and algorithm not in ("Ring", "Tree"), f"{algorithm} has only Simple"),
        (switched and job.sm < 90, f"{algorithm} needs Hopper GPUs or later"),
        (
            switched and not (job.on_nvlink and job.cluster.inside.in_switch),
            f"{algorithm} needs an NVSwitch that can add",
        ),
        (switched and job.width == 1, f"{algorithm} needs several ranks in a node"),
        (algorithm == "NVLS" and several, "between nodes, NVLS needs CollNet, which is off by default"),
        (algorithm == "NVLSTree" and not several, "NVLSTree needs several nodes or NVLink domains"),
        (algorithm == "PAT" and job.width > 1, "PAT needs one rank in each node"),
        (
            protocol == "LL128" and not job.on_nvlink and (job.width > 1 or job.cluster.inside.in_node),
            "LL128 is safe only with NVLink inside the node",
        ),
        (
            protocol == "LL128" and several and job.cluster.fabric.kind == "tcp",
            "LL128 is safe only if the NIC writes straight to the GPU, which TCP does not",
        ),
    ]
    return next((reason for applies, reason in reasons if applies), "")


def read_setting(variable: str, text: str | None, names: Sequence[str]) -> dict[str, list[str]]:
    """The names that a setting such as "Ring,Tree", "^LL" or "Ring;allreduce:^Tree" leaves to each collective."""
    if not isinstance(text, str | None):
        raise InputError(f"{variable} is text, such as {names[1]!r} or '^{names[0]}', not {text!r}.")
    left = {collective: list(names) for collective in _FUNCTIONS}
    for clause in filter(str.strip, (text or "").split(";")):
        scope, _, listed = (part.strip() for part in clause.rpartition(":"))
        named = {_spelled(word, names, f"{variable} value") for word in listed.removeprefix("^").split(",")}
        for collective in (
            [_spelled(scope, _FUNCTIONS, f"collective for {variable}")] if scope else _FUNCTIONS
        ):
            left[collective] = [name for name in names if (name in named) != listed.startswith("^")]
    return left


def _spelled(word: str, names: Sequence[str], what: str) -> str:
    """As NCCL spells it. Its logs write NVLS_TREE and SIMPLE."""
    known = {name.replace("_", "").lower(): name for name in names}
    if (key := word.strip().replace("_", "").lower()) not in known:
        raise unknown_name(what, word.strip(), names)
    return known[key]
