"""Two ways to start ranks. Neither forks the caller, and neither runs its `__main__` again.

On Linux a fresh helper loads the libraries once and forks the ranks, which is quick and shares their memory.
Everywhere else, or with COLLVIZ_PORTABLE=1, each rank is a Python of its own.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from collviz.runtime.processes.leftovers import remove_leftovers
from collviz.runtime.transports.memory import Arena

Pipes = tuple[IO[bytes], IO[bytes]]
_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from collviz.runtime.processes.{} import main; main(*json.loads(sys.argv[2]))"
)
# Ranks that hold gigabytes take a while to die on a busy machine.
_COLLECTING_SECONDS = 10
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def portable() -> bool:
    return sys.platform != "linux" or os.environ.get("COLLVIZ_PORTABLE", "0") not in ("", "0")


def _python(module: str, arguments: list[Any], descriptors: list[int]) -> subprocess.Popen[bytes]:
    # The working folder is left out until the rank is up, since a student's random.py would break its imports.
    path = [entry for entry in map(str, sys.path) if entry] + [str(Path(__file__).parents[3])]
    command = [sys.executable, "-P", "-c", _BOOT.format(module), json.dumps(path), json.dumps(arguments)]
    # A session of their own keeps Ctrl-C from the ranks: the World decides what an interrupt means.
    options: dict[str, Any] = {"start_new_session": True, "pass_fds": descriptors}
    if sys.platform == "win32":
        options = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    variables = dict.fromkeys(_THREAD_LIMITS, "1") | dict(os.environ)
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables, **options)


def _pipes_of(process: subprocess.Popen[bytes]) -> Pipes:
    assert process.stdout and process.stdin
    return process.stdout, process.stdin


@contextmanager
def _interrupts_put_off() -> Iterator[None]:
    """A second Ctrl-C takes effect once the processes have been collected."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    heard = []
    signal.signal(signal.SIGINT, lambda *arguments: heard.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if heard:
        handler(*heard[0])


class Spawned:
    def __init__(self, ranks: int, arena: Arena, with_torch: bool) -> None:
        self._processes: list[subprocess.Popen[bytes]] = []
        try:
            for rank in range(ranks):
                self._processes.append(_python("worker", [rank], [arena.descriptor]))
        except BaseException:
            self.kill()
            raise
        self.pipes = [_pipes_of(process) for process in self._processes]

    def exit_code(self, rank: int) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self._processes[rank].wait(1)
        return None

    def kill(self) -> None:
        with _interrupts_put_off():
            for process in self._processes:
                process.kill()
            for process in self._processes:
                process.wait()
                remove_leftovers(process.pid)


class Forked:
    def __init__(self, ranks: int, arena: Arena, with_torch: bool) -> None:
        self.pipes: list[Pipes] = []
        self._exits = b""
        theirs: list[int] = []
        try:
            for _ in range(ranks):
                (rank_reads, we_write), (we_read, rank_writes) = os.pipe(), os.pipe()
                theirs += [rank_reads, rank_writes]
                self.pipes.append((os.fdopen(we_read, "rb"), os.fdopen(we_write, "wb")))
            self._helper = _python("helper", [theirs, with_torch, os.getpid()], [*theirs, arena.descriptor])
        finally:
            for descriptor in theirs:
                os.close(descriptor)

    def exit_code(self, rank: int) -> int | None:
        import select

        reports = _pipes_of(self._helper)[0].fileno()
        while True:
            codes = {int(ended): int(code) for ended, code in map(bytes.split, self._exits.splitlines())}
            if rank in codes or not select.select([reports], [], [], 1)[0]:
                return codes.get(rank)
            if not (more := os.read(reports, 65_536)):
                return None
            self._exits += more

    def kill(self) -> None:
        """The helper ends the ranks and collects them, so that no zombies fall to a container's init."""
        reports, orders = _pipes_of(self._helper)
        with _interrupts_put_off(), reports:
            with suppress(OSError), orders:
                orders.write(b"x")
            # This ends a helper that is still loading libraries. One that has ranks ignores it.
            self._helper.terminate()
            try:
                self._helper.wait(_COLLECTING_SECONDS)
            except subprocess.TimeoutExpired:
                with suppress(OSError):
                    os.killpg(self._helper.pid, signal.SIGKILL)
                self._helper.wait()
            remove_leftovers(self._helper.pid)
