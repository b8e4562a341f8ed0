"""What a World and its ranks tell each other."""

from __future__ import annotations

from typing import NamedTuple

# A line of a user's code: file, line number and function.
Frame = tuple[str, int, str]
REPORT_SECONDS = 0.2


class Status(NamedTuple):
    """Sent several times a second by a rank that is busy."""

    frames: list[Frame]
    # The collective that it has been in for `seconds`, or "" if it is computing.
    waiting_in: str = ""
    seconds: float = 0.0
    # Whom it waits for. torch.distributed does not say.
    peers: tuple[int, ...] = ()
    # Whether it is sure to need every one of those peers still.
    certain: bool = False


class Failure(NamedTuple):
    """An exception on a rank."""

    kind: str
    text: str
    frames: list[Frame]
    # Whether it came out of torch.distributed, which then cannot be trusted to be in step.
    distributed: bool = False
