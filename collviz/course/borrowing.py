"""Notices when an answer leaves its work to code that the learner did not write."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Hashable
from types import FrameType
from typing import Any, NamedTuple

# Lessons' solutions are loaded as modules whose names begin with this.
SOLUTIONS = "collviz_lesson_"


class Call(NamedTuple):
    """`name` is for the learner to read. An answer may make any call of a `kind` that the solution makes."""

    name: str
    kind: Hashable


class Spy:
    """Notes the calls that `describe` knows, under whatever name they are made, but not those inside them."""

    def __init__(self, answer: Any, describe: Callable[[FrameType], Call | None]) -> None:
        self.calls: list[Call] = []
        self._home = getattr(answer, "__module__", None)
        self._describe = describe
        self._inside: FrameType | None = None

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        before, collecting = sys.getprofile(), gc.isenabled()
        # A collection could run a forgotten World's finalizer, which would look like the answer's call.
        gc.disable()
        sys.setprofile(self._notice)
        try:
            return function(*arguments)
        finally:
            sys.setprofile(before)
            self._inside = None
            if collecting:
                gc.enable()

    def beyond(self, solution: Spy) -> Call | None:
        """The first call of a kind that the solution did not make."""
        allowed = {call.kind for call in solution.calls}
        return next((call for call in self.calls if call.kind not in allowed), None)

    def _notice(self, frame: FrameType, event: str, _: object) -> None:
        if event == "return" and frame is self._inside:
            self._inside = None
        elif event == "call" and self._inside is None:
            module, name = module_of(frame), frame.f_code.co_name
            if name == "<module>" or module == "collviz.algorithms.lookup":
                # Importing something, or looking it up, is not yet using it.
                self._inside = frame
            elif module.startswith(SOLUTIONS) and module != self._home:
                self._note(frame, Call(f"our solution `{name}`", (module, name)))
            elif call := self._describe(frame):
                self._note(frame, call)

    def _note(self, frame: FrameType, call: Call) -> None:
        self.calls.append(call)
        self._inside = frame


def module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__") or ""


def collviz_call(frame: FrameType) -> Call | None:
    name = frame.f_code.co_qualname.removesuffix(".__init__")
    # The watchdog makes its exception on the answer's own stack.
    if not module_of(frame).startswith("collviz.") or isinstance(frame.f_locals.get("self"), BaseException):
        return None
    return Call(f"collviz's `{name}`", name)


def does_not_count(call: Call, instead: str) -> str:
    return (
        f"This calls {call.name}, which does the very work that the exercise is there to practise. {instead}"
    )
