"""Runs one student's cells in a kernel of their own, under a time limit."""

from __future__ import annotations

import contextlib
import queue
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path
from typing import Any

from collviz.course.grading.probe import Probe
from collviz.course.kernel import own_kernel

_START_SECONDS = 120
_GRACE_SECONDS = 10
_NOTES_KEPT = 3
_PROBE = "__collviz_probe__"


class _Stopped(Exception):
    """The kernel is of no more use."""


def run_cells(
    cells: list[str], seconds: float, probe: type[Probe], *arguments: object
) -> tuple[dict[str, bytes], list[str]]:
    """The parcels that `probe(folder, *arguments)` handed in, by name, and notes on what went wrong."""
    notes: list[str] = []
    with tempfile.TemporaryDirectory(prefix="collviz-", ignore_cleanup_errors=True) as temporary:
        parcels, desk = Path(temporary, "parcels"), Path(temporary, "desk")
        parcels.mkdir()
        desk.mkdir()
        with contextlib.closing(_Kernel(desk)) as kernel:
            try:
                kernel.start(probe, (str(parcels), *arguments))
                _run_all(kernel, cells, seconds, notes)
            except _Stopped as reason:
                notes.append(str(reason))
        if len(notes) > _NOTES_KEPT:
            notes[_NOTES_KEPT - 1 : -1] = [f"{len(notes) - _NOTES_KEPT} more errors"]
        return {file.name: file.read_bytes() for file in parcels.glob("[!.]*")}, notes


def _run_all(kernel: _Kernel, cells: list[str], seconds: float, notes: list[str]) -> None:
    deadline = time.monotonic() + seconds
    for number, code in enumerate(cells, 1):
        left = deadline - time.monotonic()
        if left <= 0:
            raise _Stopped(f"timed out after {seconds:g} s, at code cell {number}")
        # No cell gets more than half, so that the exercises after an endless loop still count.
        if failure := kernel.run(code, min(left, seconds / 2), f"code cell {number}"):
            notes.append(failure)
        kernel.run(f"{_PROBE}.report(globals(), False)", seconds / 2, "the check")
    kernel.run(f"{_PROBE}.report(globals(), True)", seconds / 2, "the check")


class _Kernel:
    def __init__(self, folder: Path) -> None:
        self._manager = own_kernel()
        self._manager.start_kernel(cwd=str(folder), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self._client = self._manager.blocking_client()

    def start(self, probe: type[Probe], arguments: tuple[object, ...]) -> None:
        self._client.start_channels(stdin=False)
        try:
            self._client.wait_for_ready(_START_SECONDS)
        except RuntimeError as error:
            raise _Stopped(f"the kernel did not start: {error}") from None
        code = f"from {probe.__module__} import {probe.__name__} as {_PROBE}\n{_PROBE} = {_PROBE}(*{arguments!r})"
        if failure := self.run(code, _START_SECONDS, "set-up"):
            raise _Stopped(failure)

    def run(self, code: str, seconds: float, place: str) -> str:
        """What went wrong, or ''."""
        self._client.execute(code, allow_stdin=False, stop_on_error=False)
        if (reply := self._reply(seconds, place)) is not None:
            cause = textwrap.shorten(f"{reply.get('ename')}: {reply.get('evalue', '')[:500]}", 120).rstrip(
                ":."
            )
            return f"{place} raised {cause}" if reply["status"] == "error" else ""
        self._manager.interrupt_kernel()
        if self._reply(_GRACE_SECONDS, place) is None:
            raise _Stopped(f"{place} timed out and could not be interrupted")
        return f"{place} timed out"

    def _reply(self, seconds: float, place: str) -> dict[str, Any] | None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            # Outputs are thrown away as they come, or a loop that prints would fill the memory.
            while self._client.iopub_channel.msg_ready() and time.monotonic() < deadline:
                self._client.get_iopub_msg()
            with contextlib.suppress(queue.Empty):
                message = self._client.get_shell_msg(timeout=0.1)
                if message["msg_type"] == "execute_reply":
                    return message["content"]
            if not self._manager.is_alive():
                raise _Stopped(f"the kernel crashed in {place}")
        return None

    def close(self) -> None:
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)
