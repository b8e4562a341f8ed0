"""What code on a rank is given."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import dtype_name, itemsize, whole_number
from collviz.runtime.rank import arrays
from collviz.runtime.rank.collective import Call, barrier
from collviz.runtime.rank.engine import Engine, Order, Recent
from collviz.runtime.rank.uneven import in_elements
from collviz.runtime.transports.arithmetic import Arithmetic, op_named
from collviz.schedule.problem import AlgorithmError

if TYPE_CHECKING:
    from collviz.algorithms.lookup import AlgorithmLike
    from collviz.runtime.rank.emulation import Emulation
    from collviz.schedule.algorithm import Algorithm
    from collviz.schedule.problem import Problem

_SHORTCUTS = 256


class Rank:
    """One process of a World: number `rank` of `size`.

    `state` is a dict that lasts from one `World.call` to the next, and `device` is where buffers live:
    "cpu", or a GPU such as "cuda:0".
    """

    def __init__(self, engine: Engine, backend: str, device: str, emulation: Emulation | None = None) -> None:
        self.rank, self.size, self.backend, self.device = engine.rank, engine.ranks, backend, device
        self.state: dict[str, Any] = {}
        self._engine, self._emulation = engine, emulation
        self._shortcuts = engine.shortcuts
        self._orders = Recent(256)
        self._kept: dict[str, Any] = {}
        self._lock = threading.RLock()
        # The latest collective, for reports of who waits in what.
        self._latest: Call | None = None

    def run(
        self,
        algorithm: AlgorithmLike | Order,
        tensor: Any = None,
        *,
        op: str = "sum",
        allow_wrong: bool = False,
        counts: Any = None,
    ) -> Any:
        """Run a collective in place on `tensor`, which is the whole vector, and return `tensor`.

        Every rank must make the same calls in the same order. Memory from `buffer` is used where it is; any
        other array or tensor is copied in and out. A function is recorded once for each length. If it is wrong at
        that length, every rank raises AlgorithmError and leaves `tensor` as it was, unless `allow_wrong`.

        A barrier takes no tensor. An alltoallv takes `counts`, the same table on every rank: rank i has
        counts[i][j] rows for rank j, in rank order. It leaves `tensor` alone, and returns the rows received.
        """
        if counts is not None:
            algorithm = _found(algorithm).options(counts=counts)
        try:
            if type(tensor) is np.ndarray:
                key: Any = (id(algorithm), op, allow_wrong, id(tensor))
            else:
                layout = (tensor.data_ptr(), tensor.numel(), tensor.dtype, tensor.is_contiguous())
                key = (id(algorithm), op, allow_wrong, layout)
            known = self._shortcuts.get(key)
        except (AttributeError, TypeError, RuntimeError):
            key = known = None
        with self._lock:
            if known is None:
                return self._run_anew(algorithm, tensor, op, key, allow_wrong)
            self._latest = call = known[0]
            call()
        return tensor

    def buffer(self, shape: int | Sequence[int], dtype: Any = "float32") -> Any:
        """Zeros in memory that peers read without a copy. Any contiguous part of it serves as well.

        It is a torch tensor if `dtype` is torch's, or bfloat16, or the rank is on a GPU; else a NumPy array.
        """
        sides = shape if isinstance(shape, Sequence) and not isinstance(shape, str) else [shape]
        sides = [whole_number(side, "Each side of a buffer", least=0) for side in sides]
        name = dtype_name(dtype)
        with self._lock:
            raw = self._engine.allocate(math.prod(sides) * itemsize(name))
        raw[:] = 0
        tensor = name == "bfloat16" or type(dtype).__module__ == "torch"
        return arrays.typed(raw, name, tensor=tensor).reshape(sides)

    def barrier(self) -> None:
        """Return when every rank has called this, and its GPU, if it has one, has caught up."""
        with self._lock:
            self._latest = None
            self._engine.memory.settle()
            if self._engine.signals:
                barrier(self._engine.signals)
            else:
                import torch.distributed as dist

                dist.barrier()

    def __repr__(self) -> str:
        return f"<rank {self.rank} of {self.size}, {self.backend}>"

    def _run_anew(
        self, algorithm: AlgorithmLike | Order, tensor: Any, op: str, key: Any, allow_wrong: bool
    ) -> Any:
        chosen = None if isinstance(algorithm, Order) else _found(algorithm)
        if chosen and chosen.collective.name == "alltoallv":
            return self._exchange(chosen, tensor, allow_wrong)
        if chosen and chosen.collective.is_barrier:
            self._engine.memory.settle()
            self._run_in_place(algorithm, np.zeros(1, np.float32), op, None, allow_wrong)
        else:
            self._run_in_place(algorithm, tensor, op, key, allow_wrong)
        return tensor

    def _exchange(self, algorithm: Algorithm, tensor: Any, allow_wrong: bool) -> Any:
        if not (arrays.is_tensor(tensor) or isinstance(tensor, np.ndarray)):
            raise InputError(f"rank.run takes a NumPy array or a torch tensor, not {type(tensor).__name__}.")
        algorithm, shapes = in_elements(algorithm, self.size, {self.rank: tuple(tensor.shape)})
        engine, arithmetic = self._engine, Arithmetic(arrays.dtype_of(tensor), "sum")
        order = self._order(algorithm, 0, arithmetic.dtype)
        if order.problem and not allow_wrong:
            raise _refusal(order, order.problem)
        order.schedule.require_dtype(arithmetic.dtype)
        room = engine.room("copy", order.schedule.length * arithmetic.width)
        arrays.store(room[: arrays.length_of(tensor) * arithmetic.width], tensor, arithmetic.dtype)
        self._perform(engine.prepare(order, arithmetic, engine.place_of(room)))
        result = arrays.empty_like(tensor, shapes[self.rank])
        arrays.load(result, room[: arrays.length_of(result) * arithmetic.width], arithmetic.dtype)
        return result

    def _run_in_place(
        self, algorithm: AlgorithmLike | Order, tensor: Any, op: str, key: Any, allow_wrong: bool
    ) -> None:
        if not (arrays.is_tensor(tensor) or (isinstance(tensor, np.ndarray) and tensor.flags.writeable)):
            kind = "a read-only array" if isinstance(tensor, np.ndarray) else type(tensor).__name__
            raise InputError(f"rank.run works in place on a NumPy array or a torch tensor, not on {kind}.")
        engine, dtype, length = self._engine, arrays.dtype_of(tensor), arrays.length_of(tensor)
        op = op_named(op)
        order = algorithm if isinstance(algorithm, Order) else self._order(algorithm, length, dtype)
        # Whoever made an Order has seen its problem.
        if order.problem and not (allow_wrong or order is algorithm):
            raise _refusal(order, order.problem)
        order.schedule.require_dtype(dtype)
        arithmetic = Arithmetic(dtype, op if order.schedule.collective.reduces else "sum")
        if arithmetic.op == "average" and "int" in dtype:
            raise InputError(f"An average does not fit in place in {dtype}. Use floats, or take the sum.")
        raw = arrays.raw_view(tensor, tensor=self.device != "cpu") if length else None
        place = None if raw is None else engine.memory.locate(raw)
        if place is None:
            room = engine.room("copy", length * arithmetic.width)
            raw = room[: length * arithmetic.width]
            arrays.store(raw, tensor, dtype)
            self._perform(engine.prepare(order, arithmetic, engine.place_of(room)))
            arrays.load(tensor, raw, dtype)
            return
        call = engine.prepare(order, arithmetic, place)
        if key is not None:
            self._remember(key, call, algorithm, tensor)
        self._perform(call)

    def _perform(self, call: Call) -> None:
        self._latest = call
        call()

    def _remember(self, key: Any, call: Call, algorithm: object, tensor: Any) -> None:
        """The key has ids in it: the algorithm is kept alive, and an array takes its entry with it."""
        shortcuts = self._shortcuts
        if len(shortcuts) >= _SHORTCUTS:
            shortcuts.clear()
        watch = (
            weakref.ref(tensor, lambda _: shortcuts.pop(key, None)) if type(tensor) is np.ndarray else None
        )
        shortcuts[key] = (call, (algorithm, watch))

    def _order(self, algorithm: AlgorithmLike, length: int, dtype: str) -> Order:
        chosen, width = _found(algorithm), itemsize(dtype)
        key = (chosen.function, repr(chosen.bound), length, width)
        return self._orders.recall(
            key, lambda: Order.record(chosen, self.size, length, width, self._emulation)
        )


def _found(algorithm: Any) -> Algorithm:
    from collviz.algorithms.lookup import get_algorithm

    return get_algorithm(algorithm)


def _refusal(order: Order, problem: Problem) -> AlgorithmError:
    case = (
        f"{order.schedule.name} is wrong with {order.schedule.case}. To run it anyway, pass allow_wrong=True."
    )
    return AlgorithmError(replace(problem, hint=f"{problem.hint}\n{case}".strip()))
