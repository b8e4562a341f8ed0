"""When each thing is shown, and what is said of it."""

from __future__ import annotations

import numpy as np

from collviz.basics.units import format_time
from collviz.basics.wording import count, numbered, sentence
from collviz.inference.expert_step import ExpertStep
from collviz.views.storyboard.flipbook import Act

# The all-to-alls are brief, so they play more slowly than the experts' work.
DISPATCHED, WORKED, COMBINED = 0.22, 0.76, 0.96
# A wait of less than this share of the slowest rank's work is not pointed out.
_NOTABLE = 0.1


def finished(step: ExpertStep) -> list[float]:
    """The moment at which each rank's experts are done."""
    return [DISPATCHED + (WORKED - DISPATCHED) * work / max(step.working) for work in step.working]


def waiters(step: ExpertStep) -> list[int]:
    return [rank for rank, work in enumerate(step.working) if work < (1 - _NOTABLE) * max(step.working)]


def acts_of(step: ExpertStep) -> list[Act]:
    routing, early, slowest = step.routing, waiters(step), int(np.argmax(step.working))
    visits, stay = routing.visits, int(np.trace(routing.counts))
    favourite = int(np.argmax(visits))
    start = (
        f"The router has chosen {routing.top_k} of {count(routing.experts, 'expert')} for each token. Expert "
        f"{favourite} is wanted most: by {visits[favourite]} of the {count(routing.tokens, 'token')}."
    )
    dispatch = (
        "Dispatch: an all-to-all takes a copy of each token to each of its experts. "
        f"Of the {routing.chosen.size:,} copies, {routing.chosen.size - stay:,} change rank."
    )
    work = "Each rank works through the queues of its experts, one after another."
    if not early and routing.imbalance > 1.5:
        work = "The queues differ, but the times hardly do: most of a rank's time goes on reading its experts' weights."
    acts = [Act("start", 0, start), Act("dispatch", DISPATCHED, dispatch), Act("work", WORKED, work)]
    if early:
        moments = finished(step)
        why = f"has {count(routing.loads[slowest], 'visit')} to serve. The average is {np.mean(routing.loads):.3g}"
        if routing.loads[slowest] < max(routing.loads):
            why = "has the most experts' weights to read"
        wait = f"{sentence(numbered('rank', early))} wait{'s' * (len(early) == 1)} for rank {slowest}, which {why}."
        # Ranks with no visits wait from the first, but the work still has an act of its own.
        last = max(*(moments[rank] for rank in early), DISPATCHED + 0.05)
        acts[2:] = [Act("work", last, work), Act("wait", WORKED, wait)]
    end = (
        f"The layer takes {format_time(step.seconds)}, modelled, against {format_time(step.even_seconds)} with even "
        f"loads. The average rank waits for {step.waiting:.0%} of it."
    )
    combine = "Combine: a second all-to-all takes the results home, where each token's are weighed and added."
    return [*acts, Act("combine", COMBINED, combine), Act("end", 1, end)]
