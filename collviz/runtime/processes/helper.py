"""The clean process that forks the ranks on Linux, reports how each one ends, and never outlives the World."""

from __future__ import annotations

import ctypes
import gc
import os
import select
import signal
import sys
import traceback
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from collviz.runtime.processes import worker
from collviz.runtime.processes.leftovers import remove_leftovers

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def main(pipes: list[int], with_torch: bool, parent: int) -> None:
    reports = os.dup(1)
    os.dup2(2, 1)
    if with_torch:
        import_module("collviz.runtime.transports.messages")
    # A collection would write to every object, and so give each rank its own copy of these pages.
    gc.freeze()
    # What the ranks start falls to this process when they end, and not to an init that may never collect it.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    children: dict[int, int] = {}
    try:
        for rank in range(len(pipes) // 2):
            if (pid := os.fork()) == 0:
                os.close(reports)
                _become_rank(rank, pipes)
            children[pid] = rank
        for descriptor in pipes:
            os.close(descriptor)
        _watch(children, reports, parent)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"collviz: {error}", file=sys.stderr, flush=True)
    finally:
        _end(children)
        while _end(_rest_of_group()):
            pass
        remove_leftovers(os.getpid())
        os.killpg(0, signal.SIGKILL)


def _end(pids: Collection[int]) -> int:
    """Kill these processes, and return how many of them could be collected."""
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
    collected = 0
    for pid in pids:
        with suppress(ChildProcessError):
            remove_leftovers(os.waitpid(pid, 0)[0])
            collected += 1
    return collected


def _rest_of_group() -> list[int]:
    """Whatever the ranks themselves started."""
    members = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            if os.getpgid(pid) == os.getpid() != pid:
                members.append(pid)
    return members


def _watch(children: dict[int, int], reports: int, parent: int) -> None:
    """Return when the World says so, or has gone."""
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    # A forked copy of the parent can hold its pipe open, so the end of the pipe is not the only sign.
    while os.getppid() == parent:
        while children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            remove_leftovers(pid)
            if pid in children:
                os.write(reports, f"{children.pop(pid)} {os.waitstatus_to_exitcode(status)}\n".encode())
        if 0 in select.select([0, woken], [], [], 2)[0]:
            return
        with suppress(BlockingIOError):
            os.read(woken, 4096)


def _become_rank(rank: int, pipes: list[int]) -> NoReturn:
    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        own = pipes[2 * rank : 2 * rank + 2]
        for descriptor in set(pipes) - set(own):
            os.close(descriptor)
        # Forked ranks would otherwise all draw the same "random" numbers.
        for module in ("numpy.random", "torch"):
            if module in sys.modules:
                sys.modules[module].seed()
        worker.serve(rank, *own)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
