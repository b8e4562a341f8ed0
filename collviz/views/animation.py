"""`animate` and `race`."""

from __future__ import annotations

from typing import Any, Unpack

from collviz.basics.errors import InputError
from collviz.basics.units import Quantity
from collviz.views.player.widget import Player, StepPlayer
from collviz.views.storyboard.subject import SimulationOptions, Subject
from collviz.views.storyboard.view import View


def animate(
    what: Any,
    ranks: int | None = None,
    *,
    size: Quantity | None = None,
    length: int | None = None,
    dtype: Any = "float32",
    network: Any = None,
    layout: str | None = None,
    numbers: bool = False,
    clock: bool = False,
    step: int | None = None,
    theme: str | None = None,
    **network_options: Unpack[SimulationOptions],
) -> Player:
    """A player for an algorithm or its name, a Run, a Simulation, a Timeline, or the failing case of a Verdict.

    Of an Estimate it shows the algorithm that was chosen, such as NCCL's, and says what is simplified.
    Of a training estimate, a split training, a trace or any JobTimeline it shows the step across ranks.
    Of a Routing, or of what `estimate_experts` made of one, it shows the tokens going to their experts.

    ranks: for an algorithm, from 1 to 128; 4 if not given.
    size, length: of the vector, in bytes or in elements. By default it is just long enough.
    network: with a size, model the algorithm's times there. Further keywords go to `simulate`.
    layout: "circle", "rows", "tree", "star", "nodes", "channels", "switch", or on a ring or torus "wires". By
        default, the one that shows the idea best.
    numbers: open with numbers in place of stripes.
    clock: open playing by the times of the run or the model, in place of steps.
    step: open at this step; -1 is the last. A wrong algorithm opens where it goes wrong.
    theme: "light" or "dark". By default the player follows the page.
    """
    subject = Subject(what, ranks, size, length, dtype, network, layout, network_options)
    return (StepPlayer if subject.job else Player)(
        subject, View(numbers=numbers, clock=clock, step=step, theme=theme)
    )


def race(
    entrants: Any,
    ranks: int | None = None,
    *,
    size: Quantity | None = None,
    dtype: Any = "float32",
    network: Any = None,
    layout: str | None = None,
    theme: str | None = None,
    **network_options: Unpack[SimulationOptions],
) -> Player:
    """Two to six entrants on one clock: a list of algorithms on a network, or one on a list of networks.

    Runs, Simulations and Timelines can be entered too, and bring their own times. A dict in place of either
    list names the entrants. Further keywords go to `simulate`.
    """
    subject = Subject(entrants, ranks, size, None, dtype, network, layout, network_options)
    if not subject.is_race:
        raise InputError("A race needs a list of algorithms, or a list of networks.")
    return Player(subject, View(theme=theme))
