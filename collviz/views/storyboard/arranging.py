"""Which arrangements suit a pattern of messages."""

from __future__ import annotations

from collections.abc import Callable

from collviz.basics.errors import InputError, unknown_name
from collviz.views.storyboard.channels import channels, channels_of
from collviz.views.storyboard.frames import Cast
from collviz.views.storyboard.model import MAX_DETAILED_RANKS, Arrangement
from collviz.views.storyboard.nodes import nodes
from collviz.views.storyboard.rings import circle, hub_of, star
from collviz.views.storyboard.rows import rows
from collviz.views.storyboard.switch import has_switch, switch
from collviz.views.storyboard.trees import forest_of, tree
from collviz.views.storyboard.wires import has_wires, wires

LAYOUTS: dict[str, Callable[[Cast, float, float], Arrangement]] = {
    "circle": circle,
    "rows": rows,
    "tree": tree,
    "star": star,
    "nodes": nodes,
    "channels": channels,
    "switch": switch,
    "wires": wires,
}
_MOST_ARROWS = 600
_MOST_RANKS_AS_CARDS = 32


def layouts_for(cast: Cast, *, asked: str | None, suggested: str | None) -> list[str]:
    """The names to offer, best first. `suggested` is the author's choice, and `asked` the user's."""
    if asked is not None and (not isinstance(asked, str) or asked not in LAYOUTS):
        raise unknown_name("layout", asked, LAYOUTS)
    if len(cast.pairs) > _MOST_ARROWS:
        if asked not in (None, "rows"):
            raise InputError(
                f"{len(cast.pairs):,} different arrows are too many for a {asked}. Use the layout 'rows'."
            )
        return ["rows"]
    p, hub = cast.ranks, hub_of(cast)
    starred = p > 2 and len(cast.pairs) >= p - 1 and all(hub in pair for pair in cast.pairs)
    forest = forest_of(cast) or []
    branches = not starred and any(len(below) > 1 for _, children, _ in forest for below in children.values())
    neighbourly = all((dst - src) % p in (1, p - 1) for src, dst in cast.pairs)
    crowded = any(len(moves) > p for moves in cast.moves)
    few_steps = len(cast.moves) <= 2 * p.bit_length() + 1
    inferred = "rows" if few_steps and not (neighbourly or crowded) else "circle"
    inferred = "star" if starred else "tree" if branches else inferred
    in_nodes = 1 < cast.ranks_per_node < p
    if suggested in ("nodes", "channels") and in_nodes and len(channels_of(cast)) > 1:
        suggested = "channels"
    elif suggested == "channels":
        suggested = "nodes" if in_nodes else None
    if has_switch(cast):
        suggested = "switch"
    best = "circle" if cast.waits else suggested or inferred
    # Round a circle, so many chunks would each be a few pixels wide.
    if best == "circle" and not cast.waits and p <= MAX_DETAILED_RANKS and min(p, cast.cells) > 12:
        best = "rows"
    if p > _MOST_RANKS_AS_CARDS:
        best = "rows"
    if has_wires(cast) and not cast.waits:
        best = "wires"
    others = [
        "circle",
        "rows",
        *["tree"] * branches,
        *["star"] * starred,
        *["nodes"] * in_nodes,
    ]
    return list(dict.fromkeys([asked or best, best, *others]))
