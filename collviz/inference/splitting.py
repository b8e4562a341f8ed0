"""How Megatron-style tensor parallelism divides a model's heads, and when it cannot."""

from __future__ import annotations

from collviz.network.architecture import Architecture
from collviz.schedule.wording import count

MAX_DEGREE = 1024


def _divides(model: Architecture, ranks: int) -> bool:
    return model.heads % ranks == 0 and (model.kv_heads % ranks == 0 or ranks % model.kv_heads == 0)


def degrees(model: Architecture) -> list[int]:
    """The numbers of ranks that the model can be split over."""
    return [ranks for ranks in range(1, min(model.heads, MAX_DEGREE) + 1) if _divides(model, ranks)]


def why_not_split(model: Architecture, ranks: int) -> str:
    """What stops the model being split over `ranks`, or '' if nothing does."""
    if _divides(model, ranks):
        return ""
    if model.heads % ranks:
        return f"{count(model.heads, 'head')} {'do' if model.heads > 1 else 'does'} not split {ranks:,} ways"
    return f"{model.kv_heads} KV heads can be neither split nor copied evenly over {ranks} ranks"


def advice(model: Architecture) -> str:
    *others, last = map(str, degrees(model))
    return f"It splits over {', '.join(others)} or {last} ranks." if others else "It cannot be split at all."


def kv_heads_each(model: Architecture, ranks: int) -> int:
    """With more ranks than KV heads, several ranks hold copies of the same one."""
    return max(1, model.kv_heads // ranks)
