"""What ranks print, passed on a line at a time with the rank's number in front."""

from __future__ import annotations

import sys


class LinePrinter:
    def __init__(self) -> None:
        self._unfinished: dict[tuple[int, str], str] = {}

    def __call__(self, rank: int, stream: str, text: str) -> None:
        *lines, self._unfinished[rank, stream] = (self._unfinished.get((rank, stream), "") + text).split("\n")
        for line in lines:
            print(f"[rank {rank}] {line}", file=getattr(sys, stream), flush=True)

    def finish(self) -> None:
        for (rank, stream), text in sorted(self._unfinished.items()):
            if text:
                self(rank, stream, "\n")
