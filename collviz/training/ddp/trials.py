"""Real DDP beside the prediction, and what to make of the difference."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from collviz.basics.report import Table
from collviz.basics.units import format_time
from collviz.training.ddp.packing import format_cap

_POOR, _STEADY = 0.15, 0.10


class Trial(NamedTuple):
    """Real DDP at one cap: the median step, its quartiles, and what was predicted beforehand."""

    cap_mb: float | None
    seconds: float
    low: float
    high: float
    predicted: float

    @property
    def error(self) -> float:
        return self.predicted / self.seconds - 1


def trial_table(trials: Sequence[Trial]) -> Table:
    rows = [
        (
            format_cap(trial.cap_mb),
            format_time(trial.seconds),
            f"{format_time(trial.low)} to {format_time(trial.high)}",
            format_time(trial.predicted),
            f"{trial.error:+.0%}",
        )
        for trial in trials
    ]
    return Table(("cap", "measured", "middle half of the steps", "predicted", "error"), rows)


def trial_verdict(trials: Sequence[Trial], drift: float, elsewhere: bool) -> str:
    fastest, chosen = min(trials, key=lambda t: t.seconds), min(trials, key=lambda t: t.predicted)
    error = statistics.median(abs(trial.error) for trial in trials)
    doubt = ", so go by the measurements, and check that nothing else is running" * (error > _POOR)
    text = f"The median error is {error:.0%}{doubt}. "
    if abs(drift) > _STEADY:
        text += (
            f"The machine's own speed changed: without DDP, a step took {abs(drift):.0%} "
            f"{'more' if drift > 0 else 'less'} time during these trials than in the profile. "
        )
    if chosen is fastest:
        text += "The cap predicted to be fastest was the fastest."
    else:
        excess = chosen.seconds / fastest.seconds - 1
        text += f"The cap predicted to be fastest took {excess:.1%} longer than the fastest"
        text += (
            ", which is within the spread."
            if chosen.low <= fastest.high
            else f", {format_cap(fastest.cap_mb)}."
        )
    if elsewhere:
        text += (
            " These ranks are not on the network that you named, so this checks the method, not the answer above. "
            "For that, run under torchrun on your cluster."
        )
    return text
