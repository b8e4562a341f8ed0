"""The life of a rank process: wait for a job, do it, answer."""

from __future__ import annotations

import _thread
import io
import os
import pickle
import signal
import sys
import threading
import time
from queue import SimpleQueue
from typing import Any, NoReturn

from collviz.basics.errors import InputError
from collviz.runtime import limits
from collviz.runtime.processes.channel import CLOSED, Channel, Message, pack
from collviz.runtime.processes.leftovers import remove_leftovers
from collviz.runtime.processes.messages import REPORT_SECONDS
from collviz.runtime.processes.observing import Observer, failure
from collviz.runtime.rank.backends import Assembly, Setup

_PRINTED_PER_JOB = 200_000


def main(rank: int) -> NoReturn:
    """On the portable route, the World's pipes are standard input and output."""
    pipes = os.dup(0), os.dup(1)
    os.dup2(2, 1)
    serve(rank, *pipes)


def serve(rank: int, incoming: int, outgoing: int) -> NoReturn:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor in (incoming, outgoing):
        os.set_inheritable(descriptor, False)
    limits.allow_more_files()
    Worker(rank, incoming, outgoing).serve()


class _Output(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, channel: Channel, stream: str) -> None:
        self._channel, self._stream = channel, stream
        self.room = _PRINTED_PER_JOB

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, text: str) -> int:
        if self.room > 0:
            kept = text if len(text) < self.room else text[: self.room] + "\n… (cut short)\n"
            self._channel.send(("output", self._stream, str(kept)))
            self.room -= len(text)
        return len(text)


class Worker:
    def __init__(self, rank: int, incoming: int, outgoing: int) -> None:
        self._number, self._parent = rank, os.getppid()
        self._channel = Channel(os.fdopen(incoming, "rb"), os.fdopen(outgoing, "wb"), self._hear)
        self._inbox: SimpleQueue[Message] = SimpleQueue()
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._asking, self._questions = threading.Lock(), 0
        self._assembly: Assembly | None = None
        self._thread = threading.get_ident()
        self._observer = Observer(self._thread)
        self._outputs = _Output(self._channel, "stdout"), _Output(self._channel, "stderr")
        self._busy = self._called_off = False
        self._stirred = threading.Event()

    def serve(self) -> NoReturn:
        signal.signal(signal.SIGINT, self._interrupted)
        sys.stdout, sys.stderr = self._outputs
        self._channel.open()
        threading.Thread(target=self._report, name="collviz-report", daemon=True).start()
        while True:
            # Written as one expression, so that an idle rank holds on to neither job nor result.
            self._channel.send(self._answer(*self._inbox.get()))

    def _answer(self, kind: str, payload: bytes) -> Message:
        for output in self._outputs:
            output.room = _PRINTED_PER_JOB
        try:
            try:
                self._stirred.set()
                self._busy = True
                if self._called_off:
                    raise KeyboardInterrupt
                return ("done", _packed_result(self._do(kind, pickle.loads(payload))))
            finally:
                self._busy = False
        except BaseException as error:
            self._busy = False
            return ("failed", failure(error))
        finally:
            self._observer.forget()

    def _do(self, kind: str, content: Any) -> Any:
        if isinstance(content, Setup):
            self._assembly = Assembly(self._number, content, self._ask)
            return os.getpid()
        assert self._assembly is not None
        if kind == "reset":
            return self._assembly.reset(regroup=content)
        function, arguments = content
        return function(self._assembly.rank, *arguments)

    def _hear(self, message: Message) -> None:
        if message is CLOSED:
            _leave()
        elif message[0] == "answer":
            self._answers.put(message[1:])
        elif message[0] == "call off":
            self._call_off()
        else:
            self._called_off = False
            self._inbox.put(message)

    def _call_off(self) -> None:
        self._called_off = True
        if self._assembly:
            self._assembly.signals.abandoned = True
        if sys.platform == "win32":
            _thread.interrupt_main()
        else:
            # A real signal also ends a sleep.
            signal.pthread_kill(self._thread, signal.SIGINT)

    def _interrupted(self, *_: object) -> None:
        if self._busy:
            raise KeyboardInterrupt

    def _ask(self, *question: Any) -> Any:
        with self._asking:
            self._questions += 1
            self._channel.send(("ask", self._questions, *question))
            # An interrupt can leave an earlier answer uncollected.
            while (answer := self._answers.get())[0] != self._questions:
                pass
            return answer[1]

    def _report(self) -> None:
        while os.getppid() == self._parent:
            if not self._stirred.wait(2):
                continue
            time.sleep(REPORT_SECONDS)
            self._stirred.clear()
            if self._busy:
                self._stirred.set()
                status = self._observer.status(self._assembly.rank if self._assembly else None)
                self._channel.send(("status", status))
                # No signal reaches a rank that is inside gloo.
                if self._called_off and self._assembly and status.waiting_in and not status.certain:
                    self._assembly.hang_up()
        _leave()


def _leave() -> NoReturn:
    """The World has gone, so nobody else may be there to tidy up."""
    remove_leftovers(os.getpid())
    os._exit(0)


def _packed_result(value: object) -> bytes:
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except Exception:
        try:
            return pack(value)
        except Exception as error:
            raise InputError(f"The result cannot be sent back from the rank: {error}") from None
