"""What a rank is doing, as seen from another of its threads."""

from __future__ import annotations

import os
import sys
import sysconfig
import time
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

from collviz.basics.errors import CollvizError
from collviz.runtime.processes.messages import Failure, Frame, Status
from collviz.runtime.rank.rank import Rank

_PACKAGE = str(Path(__file__).parents[2]) + os.sep
_HIDDEN = (_PACKAGE, sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen")
_DISTRIBUTED = os.path.join("torch", "distributed", "distributed_c10d.py")
_TRANSPORT = os.path.join(_PACKAGE, "runtime", "transports", "messages.py")
_FRAMES_KEPT = 12


def _users(stack: Iterable[tuple[FrameType, int]]) -> list[Frame]:
    frames = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in stack]
    return [frame for frame in frames if not frame[0].startswith(_HIDDEN)][-_FRAMES_KEPT:]


def _collective(stack: Iterable[tuple[FrameType, int]]) -> FrameType | None:
    """The outermost call into torch.distributed."""
    for frame, _ in stack:
        file, name = frame.f_code.co_filename, frame.f_code.co_name
        if file.endswith(_DISTRIBUTED) or (file, name) == (_TRANSPORT, "exchange"):
            return frame
    return None


def failure(error: BaseException) -> Failure:
    stack = list(traceback.walk_tb(error.__traceback__))
    text = str(error)
    if not isinstance(error, CollvizError):
        text = "".join(traceback.format_exception_only(error)).strip()
    return Failure(type(error).__name__, text, _users(stack), _collective(stack) is not None)


class Observer:
    def __init__(self, thread: int) -> None:
        self._thread = thread
        self._seen: tuple[FrameType | None, float] = (None, 0.0)

    def forget(self) -> None:
        self._seen = (None, 0.0)

    def status(self, rank: Rank | None) -> Status:
        stack = list(traceback.walk_stack(sys._current_frames()[self._thread]))[::-1]
        frames, now = _users(stack), time.perf_counter()
        if rank is None:
            return Status(frames)
        latest, signals = rank._latest, rank._engine.signals
        own = latest.description if latest else "a barrier"
        # On an emulated network, some waiting is the point.
        excused = latest.clock.longest if latest and latest.clock else 0.0
        if signals and (wait := signals.waiting):
            return Status(frames, own, now - wait.since - excused, wait.peers, certain=True)
        frame = _collective(stack)
        # Holding on to the frame is what tells one long call from many short ones.
        if frame is not self._seen[0]:
            self._seen = (frame, now)
        if frame is None:
            return Status(frames)
        if frame.f_code.co_filename == _TRANSPORT:
            peers = {post.peer for post in frame.f_locals["posts"]}
            return Status(frames, own, now - self._seen[1] - excused, tuple(sorted(peers)))
        return Status(frames, f"dist.{frame.f_code.co_name}", now - self._seen[1])
