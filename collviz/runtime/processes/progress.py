"""How one job is going on every rank, and the words for it when it goes badly."""

from __future__ import annotations

import linecache
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import TypeVar

from collviz.basics.errors import RunError
from collviz.basics.wording import numbered, sentence
from collviz.runtime.processes.channel import Message
from collviz.runtime.processes.messages import REPORT_SECONDS, Failure, Frame, Status

_T = TypeVar("_T")
# A rank that has returned will not come to a collective, unless one of its threads is just about to.
_RETURNED_SECONDS = 1.0
_SILENT_SECONDS = 1.0


class RankError(RunError):
    """`failures` has the exception of each rank that raised one."""

    def __init__(self, text: str, failures: Mapping[int, Failure] | None = None) -> None:
        super().__init__(text)
        self.failures = dict(failures or {})
        self.restarted = False

    def __str__(self) -> str:
        afresh = "\nThe ranks will be started afresh, without their variables."
        return super().__str__() + afresh * self.restarted


class Progress:
    def __init__(self, ranks: int, timeout: float) -> None:
        self.busy = set(range(ranks))
        self.results: dict[int, bytes] = {}
        self.failures: dict[int, Failure] = {}
        self.dead: list[int] = []
        self._timeout = timeout
        self._statuses = dict.fromkeys(range(ranks), Status([]))
        # Time counts only while this process is awake, so a laptop's sleep is nobody's stall.
        self._now, self._checked = 0.0, time.monotonic()
        self._heard = dict.fromkeys(range(ranks), 0.0)

    def note(self, rank: int, message: Message) -> None:
        kind = message[0]
        if kind == "closed":
            self.dead.append(rank)
        elif rank not in self.busy or kind == "output":
            return
        elif kind == "status":
            self._statuses[rank] = message[1]
        elif kind == "done":
            self.results[rank] = message[1]
        else:
            self.failures[rank] = message[1]
        self._heard[rank] = self._tick()
        if kind != "status":
            self.busy.discard(rank)

    def in_trouble(self, grace: float) -> bool:
        now = self._tick()
        # A moment's grace lets the others finish, fail in the same way, or say whom they are waiting for.
        if any(now - self._heard[rank] > grace for rank in (*self.dead, *self.failures)):
            return True
        for rank in self.busy:
            status, heard = self._statuses[rank], self._heard[rank]
            if status.seconds > self._timeout or now - heard > self._timeout + _SILENT_SECONDS:
                return True
            returned = [self._heard[peer] for peer in status.peers if peer in self.results and status.certain]
            if returned and status.seconds > 0 and heard - min(returned) > _RETURNED_SECONDS:
                return True
        return False

    def explain(self, exit_codes: Mapping[int, int | None]) -> RankError:
        # A rank that only lost its connection to a dead one has nothing to add.
        failures = {r: f for r, f in self.failures.items() if not (self.dead and f.distributed)}
        lines = [f"{_ranks(ranks)} {_death(code)}." for code, ranks in _grouped(exit_codes, lambda c: c)]
        for _, ranks in _grouped(failures, repr):
            failure = failures[ranks[0]]
            prefix = "" if failure.text.startswith(failure.kind) else f"{failure.kind}: "
            lines.append(f"{_ranks(ranks)} raised {prefix}{failure.text}{_traceback(failure.frames)}")
        at_fault = bool(lines)
        waiting = {
            r: s for r in sorted(self.busy) if (s := self._statuses[r]).waiting_in and not self._silent(r)
        }
        others = [rank for rank in self._statuses if rank not in waiting]
        for _, ranks in _grouped(waiting, lambda status: (status.waiting_in, status.frames, status.peers)):
            status, longest = waiting[ranks[0]], max(waiting[rank].seconds for rank in ranks)
            peers = status.peers or others
            whom = f" for {numbered('rank', peers)}" if peers else ""
            how_long = "" if at_fault else f" {longest:.1f} s"
            lines.append(
                f"{_ranks(ranks)} waited{how_long}{whom} in {status.waiting_in}{_where(status.frames)}"
            )
        if not at_fault:
            doings = {rank: self._doing(rank) for rank in others}
            lines += [f"{_ranks(ranks)} {doing}" for doing, ranks in _grouped(doings, str)]
            lines.append(
                "Every rank must enter the same collectives in the same order. If a rank is only slow, allow "
                f"it more than the timeout of {self._timeout:g} s."
            )
        elif self.dead and (cut_off := set(self.failures) - set(failures)):
            lines.append(
                f"{_ranks(cut_off)} waited for {numbered('rank', self.dead)} and lost the connection."
            )
        return RankError("\n".join(lines), failures)

    def _tick(self) -> float:
        now = time.monotonic()
        self._now, self._checked = self._now + min(now - self._checked, 5 * REPORT_SECONDS), now
        return self._now

    def _silent(self, rank: int) -> bool:
        return self._now - self._heard[rank] > min(self._timeout, 2 * _SILENT_SECONDS) * 0.75 + REPORT_SECONDS

    def _doing(self, rank: int) -> str:
        if rank in self.results:
            return "had already finished."
        if self._silent(rank):
            return "did not respond: stopped, or stuck in compiled code."
        return f"had not got there, and kept running{_where(self._statuses[rank].frames)}"


def _grouped(by_rank: Mapping[int, _T], key: Callable[[_T], object]) -> list[tuple[_T, list[int]]]:
    """Ranks with the same news, so that it is told once."""
    groups: dict[str, list[int]] = {}
    for rank in sorted(by_rank):
        groups.setdefault(repr(key(by_rank[rank])), []).append(rank)
    return [(by_rank[ranks[0]], ranks) for ranks in groups.values()]


def _ranks(ranks: Iterable[int]) -> str:
    return sentence(numbered("rank", ranks))


def _death(code: int | None) -> str:
    if code is None or code >= 0:
        return "died" + ("" if code is None else f" with exit status {code}")
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    causes = {
        "SIGKILL": ", which is also how the system ends a process when memory runs out",
        "SIGBUS": ", which can mean that the temporary folder, where shared memory is kept, is full",
        "SIGABRT": ", which is how gloo answers tensors of different sizes in one collective",
    }
    return f"died of {name}{causes.get(name, '')}"


def _line(frame: Frame) -> str:
    file, line, function = frame
    in_cell = file.startswith("<") or "ipykernel" in file
    place = f"line {line}" if in_cell else f"{PurePath(file).name}, line {line}"
    place += "" if function == "<module>" else f", in {function}"
    source = linecache.getline(file, line).strip()
    return f"\n    {place}: {source}" if source else f"\n    {place}"


def _where(frames: list[Frame]) -> str:
    return f":{_line(frames[-1])}" if frames else "."


def _traceback(frames: list[Frame]) -> str:
    return "".join(map(_line, frames))
