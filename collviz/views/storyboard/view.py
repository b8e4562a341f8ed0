"""The choices that a viewer makes about a Storyboard."""

from __future__ import annotations

from dataclasses import dataclass

from collviz.basics.errors import InputError
from collviz.basics.units import whole_number
from collviz.views.storyboard.flipbook import Flipbook
from collviz.views.storyboard.model import Arrangement, Race, Story, Storyboard
from collviz.views.storyboard.shapes import theme_named
from collviz.views.storyboard.step.model import StepBoard


@dataclass(frozen=True, kw_only=True)
class View:
    """With no `theme`, a player follows its page and a picture is light. A negative `step` counts from the end."""

    numbers: bool = False
    clock: bool = False
    step: int | None = None
    theme: str | None = None

    def __post_init__(self) -> None:
        if self.theme is not None:
            theme_named(self.theme)

    def check(self, story: Story) -> None:
        if isinstance(story, StepBoard | Flipbook):
            if self.step is not None or self.numbers:
                raise InputError("A step across ranks runs on a clock, so it has no `step` or `numbers`.")
            return
        if isinstance(story, Race):
            if self.step is not None:
                raise InputError("A race runs on a clock, so it has no `step`.")
            return
        if self.clock and not story.clock:
            raise InputError("There is no clock to play by. Animate a run, or give a size and a network.")
        self.opening_step(story)

    def opening_step(self, board: Storyboard) -> int:
        """The step asked for; or else the one that goes wrong; or else the start."""
        if self.step is None:
            return board.trouble.step if board.trouble else 0
        return whole_number(self.step, "step", least=-board.last - 1, most=board.last) % (board.last + 1)

    def arrangement(self, board: Storyboard) -> Arrangement:
        """The best one; or, for numbers, the best in which they fit."""
        roomy = [choice for choice in board.arrangements if self.numbers and choice.frames[0].digits]
        return (roomy or board.arrangements)[0]
