"""Tokens on their way to their experts, in a film."""

from __future__ import annotations

from collviz.basics.errors import unknown_name
from collviz.inference.expert_step import ExpertStep
from collviz.views.film.motion import STAGE
from collviz.views.film.shots import Drawing
from collviz.views.storyboard.experts.acts import acts_of
from collviz.views.storyboard.experts.assembly import sheet_of
from collviz.views.storyboard.shapes import moved

_LETTERING = 18


def to_experts(step: ExpertStep, act: str | None = None) -> Drawing:
    """One act of what `estimate_experts` returned, or all: start, dispatch, work, wait (if any), combine, end."""
    x, y, width, height = STAGE
    sheet, acts = sheet_of(step, width, height, _LETTERING, strict=True), acts_of(step)
    spans = {each.name: (before.end, each.end) for before, each in zip([acts[0], *acts], acts, strict=False)}
    if act is not None and act not in spans:
        raise unknown_name("act", act, spans)
    first, last = (0, 1) if act is None else spans[act]
    return lambda share: moved(sheet.picture(first + (last - first) * share), x, y)
