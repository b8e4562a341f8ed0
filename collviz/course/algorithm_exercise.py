"""An exercise whose answer is an algorithm: it must be proved, and then meet its cost target."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from types import FrameType
from typing import Any

from collviz.algorithms.lookup import NAMES, catalogue, get_algorithm
from collviz.algorithms.scorecard import scorecard
from collviz.basics.errors import CollvizError, Unsupported
from collviz.basics.units import format_time
from collviz.basics.wording import count
from collviz.course.borrowing import Call, Spy, collviz_call, does_not_count, module_of
from collviz.course.exercise import Exercise, Outcome
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.checker import AWKWARD_RANKS, prove
from collviz.schedule.record import record
from collviz.schedule.schedule import Schedule
from collviz.simulator.simulation import simulate

_ELEMENTS_PER_RANK = 1024


@dataclass(frozen=True, kw_only=True)
class Target:
    """Upper limits, each a function of the number of ranks. `traffic` is the busiest rank's bytes / size.

    `seconds` is the modelled time in `setting`, which holds the keywords of `collviz.simulate`.
    """

    rounds: Callable[[int], int] | None = None
    messages: Callable[[int], int] | None = None
    traffic: Callable[[int], float] | None = None
    seconds: Callable[[int], float] | None = None
    setting: Mapping[str, Any] | None = None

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
        if self.seconds:
            taken, most = (
                simulate(algorithm, ranks=ranks, **(self.setting or {})).seconds,
                self.seconds(ranks),
            )
            if taken > most:
                return f"it takes {format_time(taken)} (modelled), and the target is {format_time(most)}"
        return ""


@dataclass(frozen=True)
class Route:
    """Who may send to whom: `allows(source, to, p, **options)`, and the same `rule` in words."""

    rule: str
    allows: Callable[..., bool]

    def left_by(self, schedule: Schedule, options: Mapping[str, Any]) -> str:
        """The first message that is off this route, or '' if none is."""
        for source, to in zip(schedule.messages.src.tolist(), schedule.messages.dst.tolist(), strict=True):
            if not self.allows(source, to, schedule.ranks, **options):
                return f"its rank {source} sends to rank {to}, and here {self.rule}"
        return ""


RING = Route("each rank sends only to its right neighbour", lambda source, to, p: to == (source + 1) % p)


@dataclass(kw_only=True, eq=False)
class AlgorithmExercise(Exercise):
    """The answer must perform the same collective as `solution`, for each count in `ranks`.

    It may call a built-in only where the solution does: for the same collective, on a group of the same size.
    """

    solution: Algorithm
    ranks: Sequence[int] = AWKWARD_RANKS
    target: Target | None = None
    route: Route | None = None
    # Other settings of the options, each also proved, for the largest count.
    options: Sequence[Mapping[str, Any]] = ()
    # Whether an answer may save bytes by rounding what it sends, or by having a switch add and copy.
    lossy: bool = False
    in_switch: bool = False

    def _judge(self, answer: Any) -> Outcome:
        collective = self.solution.collective.name
        if isinstance(answer, str) and answer in NAMES:
            answer = get_algorithm(answer)
        if isinstance(answer, Algorithm) and answer.about is not None:
            return self._failed(f"That is the built-in `{answer.name}`. The exercise is to write your own.")
        if not isinstance(answer, Algorithm) or answer.collective.name != collective:
            return self._failed(
                f'The answer must be a function with `@cv.algorithm("{collective}")` above it.'
            )
        if missing := [name for name in self.solution.settings if name not in answer.settings]:
            return self._failed(f"The function needs the keyword-only option `{missing[0]}`.")
        try:
            return self._examine(answer)
        except CollvizError as error:
            return self._failed(str(error))

    def _examine(self, answer: Algorithm) -> Outcome:
        """First whose work it is, then whether it is right, then whether it is the algorithm asked for."""
        strays = []
        # Largest first: with few ranks, many algorithms look alike.
        cases: list[tuple[int, Mapping[str, Any]]] = [(p, {}) for p in sorted(self.ranks, reverse=True)]
        for ranks, options in [*cases, *((max(self.ranks), options) for options in self.options)]:
            model = self.solution.options(**options)
            try:
                schedule, theirs = _watched(answer.options(**options), ranks)
            except Unsupported as refusal:
                return self._refused(ranks, str(refusal))
            if theirs.calls and (borrowed := theirs.beyond(ours := self.lent(ranks, options))):
                return self._failed(_not_theirs(borrowed, ours, f"{count(ranks, 'rank')}{_and(options)}"))
            if schedule.fault:
                # The checker explains it, in the smallest case that shows it.
                strays.append((ranks, f"it goes wrong on a vector of {count(schedule.length, 'element')}"))
                break
            if schedule.lossy and not self.lossy:
                return self._failed(
                    "It rounds what it sends. Here the result must be exact, so leave out `wire`."
                )
            if schedule.uses_switch and not self.in_switch:
                return self._failed("It uses a switch. Here each message has one sender and one receiver.")
            if self.route and (stray := self.route.left_by(schedule, model.settings)):
                strays.append((ranks, f"{_and(model.settings)} {stray}".lstrip()))

        verdict = prove(answer, self.ranks)
        others = (prove(answer.options(**options), [max(self.ranks)]) for options in self.options)
        for tried in chain([verdict], others):
            if tried.refused:
                case, reason = next(iter(tried.refused.items()))
                return self._refused(case.ranks, reason)
            if not tried:
                return self._failed(f"{tried.headline}.", tried)

        misses = ((p, self.target.missed(answer, p)) for p in self.ranks if self.target and p > 1)
        for ranks, miss in chain(misses, sorted(strays)):
            if miss:
                return self._failed(f"{verdict.headline}, but **with {ranks} ranks {miss}**.", verdict)
        met = ", and it meets the cost target" if self.target else ""
        return Outcome(self, "passed", f"{verdict.headline}{met}.", verdict)

    def lent(self, ranks: int, options: Mapping[str, Any]) -> Spy:
        """The built-ins that the solution calls in this case, which an answer may call too."""
        return _watched(self.solution.options(**options), ranks)[1]

    def _refused(self, ranks: int, reason: str) -> Outcome:
        return self._failed(
            f"It refuses a case with {count(ranks, 'rank')}, which the exercise needs. Its reason: {reason}"
        )


def _and(options: Mapping[str, Any]) -> str:
    return "".join(f" and {name}={value!r}" for name, value in options.items())


def _not_theirs(borrowed: Call, solution: Spy, case: str) -> str:
    if not solution.calls:
        return does_not_count(borrowed, "Write those messages yourself, with `comm.send` and `comm.recv`.")
    parts = "; ".join(dict.fromkeys(str(call.kind) for call in solution.calls))
    return (
        f"This calls {borrowed.name}. The exercise is to put the whole together yourself, so with {case} "
        f"a built-in may do only this much: {parts}."
    )


def _watched(algorithm: Algorithm, ranks: int) -> tuple[Schedule, Spy]:
    built_in = {known.function.__code__: known for known in catalogue()}

    def describe(frame: FrameType) -> Call | None:
        if known := built_in.get(frame.f_code):
            group = count(frame.f_locals["comm"].size, "rank")
            return Call(f"the built-in `{known.name}` on {group}", f"{known.collective.name} on {group}")
        module = module_of(frame)
        is_helper = module.startswith("collviz.algorithms.") and module != "collviz.algorithms.authoring"
        return collviz_call(frame) if is_helper else None

    spy = Spy(algorithm.function, describe)
    return spy.run(record, algorithm, ranks, ranks * _ELEMENTS_PER_RANK), spy
