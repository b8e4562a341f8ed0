"""One pass over a trace's events, which keeps a few numbers of each and lets the rest go."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.measurements.traces.calls import Call, call_of, tensors

MAX_COLLECTIVES = 2_500_000  # events that describe one, in a file
MAX_STEPS = 100_000
_MOST_WORDS, _LONGEST_WORD = 100_000, 120
_COMMUNICATION = re.compile(r"(void )?(nccl.*Kernel|rccl|msccl)")
_ON_GPU = {"kernel": "kernel", "Kernel": "kernel"} | dict.fromkeys(
    ("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), "copy"
)
_OF_COLLECTIVES = ("gloo", "nccl", "c10d")
_LAUNCHES = {"cuda_runtime", "cuda_driver", "Runtime"}
_ON_HOST = {"cpu_op", "user_annotation", "Operator"}
# What a span on the host is, by how its name begins. The first that fits holds.
_ROLES = [
    ("step", r"ProfilerStep#\d{1,12}$"),
    ("gloo", r"gloo:"),
    ("nccl", r"[nr]ccl:|record_param_comms$"),
    ("c10d", r"c10d::\w*(reduce|gather|alltoall|broadcast|barrier|scatter)"),
    ("forward", r"DistributedDataParallel\.forward"),
    ("backward", r"autograd::engine::evaluate_function"),
    ("optimiser", r"Optimizer\.step#"),
    ("gradient", r"torch::autograd::AccumulateGrad$"),
    # DDP's copy of a gradient into its bucket. A communication hook does without it.
    ("bucketed", r"torch::distributed::reducer::mul_out$"),
    # These hold other operators, or wait for a collective.
    ("", r"_?c10d|autograd::|torch::autograd|fsdp::|FSDP::|profiler::"),
    ("product", r"aten::(mm|bmm|addmm|baddbmm|convolution|convolution_backward)$"),
    ("operator", r"[\w.]+::|.*cpp_fused"),
]


class Sifted:
    """Tables of floats, in the file's own microseconds.

    Work has a start, end, launch, name and lane; the last two are places in `words`. A collective has a place in
    `calls` for its name.
    """

    def __init__(self, *, has_gpu: bool) -> None:
        # Adding up shapes is slow, and only serves to compare ranks that share a CPU.
        self._weighs = not has_gpu
        self.words: dict[Any, int] = {"other": 0}
        self.calls: dict[Call, int] = {}
        self.collectives = 0
        self.steps: dict[int, tuple[float, float]] = {}
        self._rows: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._roles: dict[str, str] = {}

    def take(self, table: str, columns: int) -> np.ndarray:
        """The table's columns. It is given up, so that its memory can be freed."""
        return np.frombuffer(self._rows.pop(table, array("d"))).reshape(-1, columns).T

    def sift(self, events: Iterable[Any], path: Path) -> None:
        handlers: dict[str, Callable[[Any, float, float], None]] = dict.fromkeys(_ON_GPU, self._on_gpu)
        handlers |= dict.fromkeys(_LAUNCHES, self._launch) | dict.fromkeys(_ON_HOST, self._on_host)
        for number, event in enumerate(events, 1):
            try:
                if (handler := handlers.get(event.get("cat"))) and "dur" in event:
                    start, length = float(event["ts"]), float(event["dur"])
                    if not (abs(start) < 1e19 and length < 1e13):
                        raise ValueError
                    # Kineto gives a span that never ended a negative length.
                    handler(event, start, start + length if length > 0 else start)
            except InputError as error:
                raise InputError(f"{path} {error} Profile fewer steps.") from None
            except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
                raise InputError(
                    f"{path}: event {number:,} is not as PyTorch's profiler writes them, with a name, and "
                    f"numbers for ts and dur: {str(event)[:120]}"
                ) from None

    def _word(self, word: Any) -> int:
        if (place := self.words.get(word)) is None:
            if len(self.words) >= _MOST_WORDS:
                return 0
            place = self.words[word] = len(self.words)
        return place

    def _on_gpu(self, event: Any, start: float, end: float) -> None:
        name, args = event["name"], event.get("args") or {}
        lane, launch = self._word(event.get("tid")), float(args.get("correlation", -1))
        table = _ON_GPU[event["cat"]]
        if table == "kernel" and _COMMUNICATION.match(name):
            self._describe("communication", start, end, launch, event)
        else:
            self._rows[table].extend((start, end, launch, self._word(name[:_LONGEST_WORD]), lane))

    def _launch(self, event: Any, start: float, end: float) -> None:
        if (launch := (event.get("args") or {}).get("correlation")) is not None:
            self._rows["launch"].extend((float(launch), start, self._word(event.get("tid"))))

    def _on_host(self, event: Any, start: float, end: float) -> None:
        name = event["name"][:_LONGEST_WORD]
        if (role := self._roles.get(name)) is None:
            role = next((role for role, pattern in _ROLES if re.match(pattern, name)), "")
            if len(self._roles) < _MOST_WORDS:
                self._roles[name] = role
        if role in ("operator", "product"):
            self._rows["operator"].extend((start, end, -1, self._word(name), self._word(event.get("tid"))))
            if role == "product" and self._weighs:
                elements = sum(count for count, _, _ in tensors(event.get("args") or {}))
                self._rows[role].extend((start, elements or 1))
        elif role in ("forward", "backward", "optimiser"):
            self._rows[role].extend((start, end))
        elif role in _OF_COLLECTIVES:
            args = event.get("args") or {}
            if name != "record_param_comms" or args.get("Collective name", "wait") != "wait":
                self._describe(role, start, end, -1, event)
        elif role in ("gradient", "bucketed"):
            for elements, size, dtype in tensors(event.get("args") or {})[:1]:
                self._rows[role].extend((start, elements, size, self._word(dtype)))
        elif role == "step":
            self.steps[int(name.partition("#")[2])] = start, end
            if len(self.steps) > MAX_STEPS:
                raise InputError(f"has more than {MAX_STEPS:,} steps, which is the limit.")

    def _describe(self, table: str, start: float, end: float, launch: float, event: Any) -> None:
        self.collectives += 1
        if self.collectives > MAX_COLLECTIVES:
            raise InputError(f"has more than {MAX_COLLECTIVES:,} events of collectives, which is the limit.")
        call = self.calls.setdefault(call_of(event["name"], event.get("args") or {}), len(self.calls))
        self._rows[table].extend((start, end, launch, call, self._word(event.get("tid"))))
