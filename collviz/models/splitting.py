"""How Megatron-style tensor parallelism divides a model, and when it cannot."""

from __future__ import annotations

from collviz.basics.wording import count
from collviz.models.architecture import Architecture

MAX_DEGREE = 1024


def degrees(model: Architecture) -> list[int]:
    """The numbers of ranks that the model can be split over."""
    return [ranks for ranks in range(1, min(model.heads, MAX_DEGREE) + 1) if not why_not_split(model, ranks)]


def why_not_split(model: Architecture, ranks: int) -> str:
    """What stops the model being split over `ranks`, or '' if nothing does. Routed experts are a question apart."""
    if model.heads % ranks:
        return f"{count(model.heads, 'head')} {'do' if model.heads > 1 else 'does'} not split {ranks:,} ways"
    if model.kv_heads % ranks and ranks % model.kv_heads:
        return f"{model.kv_heads} KV heads can be neither split nor copied evenly over {ranks} ranks"
    if model.group_size and ranks > 1:
        # These two products are split along their inputs, and no group may straddle two ranks (vLLM issue 5675).
        _, attention, _, mlp = model.quantised_shares
        values = model.latent.value_size if model.latent else model.head_size
        for what, inputs, share in [
            ("MLP", model.mlp_width(experts=False), mlp * (model.expert_layers < model.layers)),
            ("attention", model.heads * values, attention),
        ]:
            if share and inputs % (ranks * model.group_size):
                return f"{inputs / model.group_size:g} quantisation groups in the {what} do not split {ranks} ways"
    return ""


def advice(model: Architecture) -> str:
    *others, last = map(str, degrees(model))
    return f"It splits over {', '.join(others)} or {last} ranks." if others else "It runs only on 1 rank."


def why_not_split_experts(model: Architecture, ranks: int) -> str:
    """What stops each routed expert being split over `ranks`, or ''."""
    if (
        model.group_size
        and model.quantised_experts
        and ranks > 1
        and model.intermediate % (ranks * model.group_size)
    ):
        return f"{model.intermediate / model.group_size:g} quantisation groups in an expert do not split {ranks} ways"
    return ""


def kv_heads_each(model: Architecture, ranks: int) -> int:
    """With more ranks than KV heads, several ranks hold copies of the same one."""
    return max(1, model.kv_heads // ranks)
