"""An exercise whose answer is an algorithm: it must be proved, and then meet its cost target."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from collviz.algorithms.scorecard import scorecard
from collviz.course.exercise import Exercise, Outcome
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.checker import AWKWARD_RANKS, prove
from collviz.schedule.errors import CollvizError
from collviz.schedule.wording import count


@dataclass(frozen=True, kw_only=True)
class Target:
    """Upper limits, each a function of the number of ranks. `traffic` is the busiest rank's bytes / size."""

    rounds: Callable[[int], int] | None = None
    messages: Callable[[int], int] | None = None
    traffic: Callable[[int], float] | None = None

    def missed(self, algorithm: Algorithm, ranks: int) -> str:
        """How the algorithm misses this target, or '' if it meets it."""
        card = scorecard(algorithm, ranks)
        if not card.correct:
            return f"it goes wrong on a vector of {count(card.size // 4, 'element')}"
        if self.rounds and card.rounds > self.rounds(ranks):
            return f"it takes {count(card.rounds, 'round')}, and the target is {self.rounds(ranks)}"
        if self.messages and card.busiest_messages > self.messages(ranks):
            used = count(card.busiest_messages, "message")
            return f"its busiest rank sends or receives {used}, and the target is {self.messages(ranks)}"
        if self.traffic and (share := card.busiest_bytes / card.size) > self.traffic(ranks) + 1e-9:
            return f"its busiest rank moves {share:.3g} times the vector, and the target is {self.traffic(ranks):.3g}"
        return ""


@dataclass(kw_only=True, eq=False)
class AlgorithmExercise(Exercise):
    """The answer must perform the same collective as `solution`, for each count in `ranks`."""

    solution: Algorithm
    ranks: Sequence[int] = AWKWARD_RANKS
    target: Target | None = None
    # Other settings of the options, each also proved, for the largest count.
    options: Sequence[Mapping[str, Any]] = ()

    def _judge(self, answer: Any) -> Outcome:
        collective = self.solution.collective.name
        if not isinstance(answer, Algorithm) or answer.collective.name != collective:
            return self._failed(
                f'The answer must be a function with `@cv.algorithm("{collective}")` above it.'
            )
        if answer.about is not None:
            return self._failed(f"That is the built-in {answer.name}. Write your own.")
        if missing := [name for name in self.solution.settings if name not in answer.settings]:
            return self._failed(f"The function needs the keyword-only option `{missing[0]}`.")
        try:
            return self._prove_and_cost(answer)
        except CollvizError as error:
            return self._failed(str(error))

    def _prove_and_cost(self, answer: Algorithm) -> Outcome:
        verdict = prove(answer, self.ranks)
        others = (prove(answer.options(**options), [max(self.ranks)]) for options in self.options)
        for tried in chain([verdict], others):
            if not tried:
                return self._failed(f"{tried.headline}.", tried)
        for ranks in self.ranks:
            if self.target and ranks > 1 and (miss := self.target.missed(answer, ranks)):
                return self._failed(f"{verdict.headline}, but **with {ranks} ranks {miss}**.", verdict)
        met = ", and it meets the cost target" if self.target else ""
        return Outcome(self, "passed", f"{verdict.headline}{met}.", verdict)
