"""Runs inside a student's kernel, and packs up the answers. It judges nothing, and holds no homework's key."""

from __future__ import annotations

import linecache
import pickle
from pathlib import Path
from typing import Any

from collviz.course.lesson import load_lesson
from collviz.runtime.processes.channel import pack
from collviz.schedule.algorithm import Algorithm

ENTRY = "entry"


class Probe:
    """`report` is called after every cell, so a later hang or crash loses nothing."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def _hand_in(self, name: str, answer: Any) -> None:
        # Verdicts quote the cells, which exist only in this cache.
        cells = {file: entry for file, entry in linecache.cache.items() if entry[1:2] == (None,)}
        try:
            parcel = (pack(answer), cells, "")
        except Exception as error:
            parcel = (b"", {}, f"It uses something that cannot leave the notebook to be checked: {error}.")
        draft = self._folder / ".draft"
        draft.write_bytes(pickle.dumps(parcel))
        draft.replace(self._folder / name)


class Answers(Probe):
    """What was last given to `lesson.check`. If that call was deleted, the variable that it named."""

    def __init__(self, folder: str, variables: dict[str, str], built_in: str) -> None:
        super().__init__(folder)
        self._variables, self._lesson = variables, load_lesson(built_in) if built_in else None
        self._outcomes: dict[str, Any] = {}

    def report(self, namespace: dict[str, Any], last: bool) -> None:
        lesson: Any = self._lesson or namespace.get("lesson")
        for name, variable in self._variables.items():
            outcome = getattr(lesson, "_outcomes", {}).get(name)
            if outcome is not None and outcome is not self._outcomes.get(name):
                self._outcomes[name] = outcome
                self._hand_in(name, lesson._answers[name])
            # A homework's variable is that task's alone, but a lesson may use a name twice.
            elif name not in self._outcomes and variable in namespace and (last or not self._lesson):
                self._hand_in(name, namespace[variable])


class Entry(Probe):
    """The variable `entry`, or else the allreduce that was defined last, and how many it was chosen from."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._seen: list[Algorithm] = []

    def report(self, namespace: dict[str, Any], last: bool) -> None:
        found = [v for name, v in namespace.items() if isinstance(v, Algorithm) and not name.startswith("_")]
        for each in sorted(found, key=lambda each: each.function.__code__.co_firstlineno):
            if not any(each is old for old in self._seen):
                self._seen.append(each)
        current = [old for old in self._seen if any(old is each for each in found)]
        allreduces = [each for each in current if each.collective.name == "allreduce"]
        own = [each for each in allreduces if each.about is None]
        if isinstance(namespace.get(ENTRY), Algorithm):
            self._hand_in(ENTRY, (namespace[ENTRY], 1))
        elif current:
            self._hand_in(ENTRY, ((own or allreduces or current)[-1], len(own)))
