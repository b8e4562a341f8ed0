"""What a learner's step is given on each rank, and the account that it keeps of what is whole, and when."""

from __future__ import annotations

import reprlib
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from collviz.basics.errors import InputError
from collviz.runtime.rank.rank import Rank
from collviz.training.parallel.running.by_hand import network
from collviz.training.parallel.running.by_hand.network import LAYER_LENGTH, LAYERS, Array

PASSES = ("forward", "backward")


class Event(NamedTuple):
    """A pass or a collective, and the layers whose "weights" and "gradients" were whole during it."""

    name: str
    layer: int | None
    whole: dict[str, set[int]]


class Worker:
    """One rank of `size`. Each collective takes one layer's vector, and returns a new array."""

    def __init__(self, rank: Rank) -> None:
        self.rank, self.size, self._run = rank.rank, rank.size, rank.run
        self._watched: list[tuple[str, int, weakref.ref[Any]]] = []

    def _begin(self, shards: Array, targets: Array) -> None:
        self._shards, self._targets = shards, targets
        self._events: list[Event] = []
        self._loss: float | None = None
        self._made: dict[tuple[str, int], int] = {}  # by which event
        self._directions: dict[int, Array] = {}
        self._checksums = np.zeros(LAYERS)

    def allgather(self, shard: Array) -> Array:
        """Every rank's shard, joined."""
        shard = self._vector(shard, "allgather", whole=False)
        whole = np.zeros(LAYER_LENGTH)
        whole.reshape(self.size, -1)[self.rank] = shard
        self._run("allgather/ring", whole)
        self._note("allgather", self._layer_of(shard), "weights", whole)
        return whole

    def reduce_scatter(self, whole: Array) -> Array:
        """This rank's block of the sum of every rank's vector."""
        return self.block(self._summed("reduce_scatter", whole))

    def allreduce(self, whole: Array) -> Array:
        """The sum of every rank's vector."""
        return self._summed("allreduce", whole)

    def block(self, whole: Array) -> Array:
        """A copy of this rank's block. Nothing is sent."""
        return self._vector(whole, "block").reshape(self.size, -1)[self.rank].copy()

    def forward(self, i: int, weights: Array, x: Array) -> Array:
        """Layer i's output."""
        output = network.forward(self._weights("forward", i, weights), self._rows(x, "forward", "input"))
        self._note("forward", i)
        return output

    def loss(self, output: Array) -> Array:
        """Note this rank's share of the loss, and return its slope."""
        self._loss, slope = network.loss(self._rows(output, "loss", "output"), self._targets)
        return slope

    def backward(self, i: int, weights: Array, x: Array, slope: Array) -> tuple[Array, Array]:
        """From layer i's input and its output's slope: this rank's gradient for it, and its input's slope."""
        given = self._rows(x, "backward", "input"), self._rows(slope, "backward", "slope")
        gradient, slope = network.backward(self._weights("backward", i, weights), *given)
        self._directions[i] = gradient / (np.linalg.norm(gradient) or 1)
        self._checksums[i] = gradient.sum()
        self._note("backward", i, "gradients", gradient)
        return gradient, slope

    def _summed(self, collective: str, whole: Array) -> Array:
        whole, directions = self._vector(whole, collective), self._directions
        # By direction, so that a gradient is still known after it has been scaled.
        layer = max(directions, key=lambda i: abs(directions[i] @ whole), default=None)
        self._used("gradients", layer, whole)
        total: Array = self._run(f"{collective}/ring", whole.copy())
        self._note(collective, layer, "gradients", total)
        return total

    def _weights(self, call: str, i: int, weights: Array) -> Array:
        if not isinstance(i, int | np.integer) or not 0 <= i < LAYERS:
            raise InputError(
                f"`{call}` takes a layer's number first, from 0 to {LAYERS - 1}, not {_shown(i)}."
            )
        weights = self._vector(weights, call, advice=" A layer cannot compute with a part of its weights.")
        if (layer := self._layer_of(self.block(weights))) != i:
            whose = "weights that no layer has now" if layer is None else f"layer {layer}'s weights"
            raise InputError(f"`{call}` of layer {i} was given {whose}. Gather `shards[{i}]` for it.")
        self._used("weights", i, weights)
        return weights

    def _layer_of(self, shard: Array) -> int | None:
        return next((i for i, own in enumerate(self._shards) if np.array_equal(own, shard)), None)

    def _vector(self, given: Any, call: str, *, whole: bool = True, advice: str = "") -> Array:
        length = LAYER_LENGTH if whole else LAYER_LENGTH // self.size
        if not isinstance(given, np.ndarray) or given.shape != (length,):
            wanted = "one layer's whole vector" if whole else "this rank's shard of one layer"
            raise InputError(
                f"`{call}` takes {wanted}, of {length:,} numbers, and was given {_shown(given)}."
                + advice * (getattr(given, "shape", None) == self._shards[0].shape)
            )
        return given

    def _rows(self, given: Any, call: str, noun: str) -> Array:
        if not isinstance(given, np.ndarray) or given.shape != self._targets.shape:
            raise InputError(
                f"The {noun} for `{call}` must have the shape {self._targets.shape}, and is {_shown(given)}."
            )
        return given

    def _used(self, kind: str, layer: int | None, array: Array) -> None:
        """It may be a copy that was not watched. Even so, it has been whole ever since it was made."""
        if layer is not None:
            for event in self._events[self._made.get((kind, layer), 0) :]:
                event.whole[kind].add(layer)
            self._watch(kind, layer, array)

    def _watch(self, kind: str, layer: int, array: Array) -> None:
        # A slice keeps the whole of its base alive.
        self._watched.append(
            (kind, layer, weakref.ref(array.base if type(array.base) is np.ndarray else array))
        )

    def _note(self, name: str, layer: int | None, kind: str = "", made: Array | None = None) -> None:
        if made is not None and layer is not None:
            self._made[kind, layer] = len(self._events)
            self._watch(kind, layer, made)
        self._watched = [entry for entry in self._watched if entry[2]() is not None]
        whole = {one: {i for its, i, _ in self._watched if its == one} for one in ("weights", "gradients")}
        self._events.append(Event(name, layer, whole))


ShardedStep = Callable[[Worker, list[Array], Array], Sequence[Array]]


class Account(NamedTuple):
    """One rank's, by step. `checksums` are of the gradients as backward made them, before any collective."""

    loss_shares: list[float]
    gradients: list[Array]
    checksums: list[Array]
    events: list[list[Event]]


def train_on_rank(rank: Rank, step: ShardedStep, steps: int) -> Account:
    worker, account = Worker(rank), Account([], [], [], [])
    # A collective's first call is slow, and a check gives the step only so long.
    for collective in ("allgather", "reduce_scatter", "allreduce"):
        rank.run(f"{collective}/ring", np.zeros(LAYER_LENGTH))
    adam = network.Adam(np.array([worker.block(layer) for layer in network.new_weights()]))
    for number in range(steps):
        x, targets = (np.split(rows, rank.size)[rank.rank] for rows in network.new_batch(number))
        worker._begin(adam.weights, targets)
        gradients = _as_gradients(step(worker, list(adam.weights.copy()), x), worker)
        if worker._loss is None:
            raise InputError("The step never calls `loss`.")
        adam.update(gradients)
        account.loss_shares.append(worker._loss)
        account.gradients.append(gradients)
        account.checksums.append(worker._checksums)
        account.events.append(worker._events)
    return account


def _as_gradients(returned: Any, worker: Worker) -> Array:
    if not isinstance(returned, list | tuple | np.ndarray) or len(returned) != LAYERS:
        raise InputError(
            f"The step must return a list of {LAYERS} gradients, one for each shard, and returns {_shown(returned)}."
            + " Is a `return` missing?" * (returned is None)
        )
    for i, gradient in enumerate(returned):
        if not isinstance(gradient, np.ndarray) or gradient.shape != worker._shards[i].shape:
            raise InputError(
                f"The gradient that it returns for layer {i} is {_shown(gradient)}. A rank updates only its shard, "
                f"so it needs only that block of the summed gradient: {worker._shards[i].size:,} numbers."
            )
    return np.array(returned, float)


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.size:,} numbers" if value.ndim == 1 else f"an array of shape {value.shape}"
    if isinstance(value, list | tuple | dict):
        return f"a {type(value).__name__} of {len(value)}"
    return "`...`" if value is ... else f"`{reprlib.repr(value)}`"
