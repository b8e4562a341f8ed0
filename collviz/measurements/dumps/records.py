"""One rank's dump, in the same terms whatever its backend and format."""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

MAX_RANKS = 131_072
_MOST_CHARACTERS = 200
_MOST_SIDES = 64
# The first that occurs in a name, without its underscores and capitals, is the operation.
_OPERATIONS = ["barrier", "sparse_all_reduce", "all_reduce", "all_gather", "reduce_scatter", "all_to_all"]
_OPERATIONS += ["broadcast", "gather", "scatter", "reduce"]
# The buffer that every rank must agree on. All-to-all's may rightly differ.
_SIDES = dict.fromkeys(["all_reduce", "reduce_scatter", "broadcast", "gather", "reduce", "send"], "input")
_SIDES |= dict.fromkeys(["all_gather", "scatter", "recv"], "output")
_TYPES = {"Float": "float32", "Double": "float64", "Half": "float16", "Long": "int64", "Int": "int32"}
_TYPES |= {"Short": "int16", "Char": "int8", "Byte": "uint8"}
_MESSAGE = re.compile(r"(send|recv) (\d{1,6})(?:->|<-)(\d{1,6})")
_TORCH = re.compile(r"(^|[/\\])(torch[/\\]|typing_extensions\.py|contextlib\.py)")
_LIBRARY = re.compile(_TORCH.pattern + r"|(site|dist)-packages[/\\]|lib[/\\]python[\d.]+[/\\]|^<frozen")


class State(IntEnum):
    SCHEDULED = 0
    STARTED = 1
    RETIRED = 2  # over, but gloo does not say whether it succeeded
    COMPLETED = 3


class Site(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + f" in {self.function}" * (self.function != "<module>")


class Amount(NamedTuple):
    elements: int
    dtype: str

    def __str__(self) -> str:
        return f"{self.elements:,} {self.dtype}".strip()


class Counters(NamedTuple):
    enqueued: int
    completed: int


@dataclass(eq=False, slots=True)
class Call:
    """One entry. `number` counts the group's collectives or, for a message, the rank's messages in the group."""

    rank: int
    record: int
    backend: str
    group_name: str
    local_group: int
    operation: str
    number: int
    op_id: int
    peer: int | None  # within the group
    amount: Amount | None
    state: State
    created: float
    timeout: float
    site: Site | None

    @property
    def is_message(self) -> bool:
        return self.operation in ("send", "recv")

    @property
    def unfinished(self) -> bool:
        return self.state < State.RETIRED


@dataclass(eq=False)
class Dump:
    rank: int
    calls: list[Call]
    members: dict[str, tuple[int, ...]]  # by group name, where stated
    descriptions: dict[str, str]
    sizes: dict[str, int]  # of groups, as gloo's all-gathers give them away
    counters: dict[int, Counters]  # by local group
    whole: bool  # it goes back to the rank's first operation
    only_unfinished: bool


def parse_dump(content: dict[str, Any], rank: int) -> Dump:
    """Raises KeyError for a field that is missing, and TypeError or ValueError for one that is not sound."""
    configs = {_text(name): config for name, config in content.get("pg_config", {}).items()}
    members = {name: ranks for name, config in configs.items() if (ranks := _members(config["ranks"]))}
    descriptions = {name: _text(config.get("desc", "")) for name, config in configs.items()}
    counters = {
        _whole(local): Counters(*(_whole(status[f"last_{word}_collective"]) for word in Counters._fields))
        for local, status in content.get("pg_status", {}).items()
    }
    calls, sizes = [], {}
    site, elements = _once(_site), _once(_elements)
    for index, entry in enumerate(content["entries"]):
        calls.append(call := _call(entry, rank, index, site, elements))
        descriptions[call.group_name] = _text(entry["process_group"][1])
        if call.operation == "all_gather" and call.backend == "gloo" and call.amount:
            share = elements(entry["input_sizes"])
            if share and call.group_name not in sizes and call.amount.elements % share == 0:
                sizes[call.group_name] = min(call.amount.elements // share, MAX_RANKS)
    calls.sort(key=lambda call: call.record)
    begun = any(counter.enqueued > 0 for counter in counters.values())
    whole = calls[-1].record == len(calls) - 1 if calls else not begun
    only_unfinished = not whole and all(call.unfinished for call in calls) and not _lost(calls, counters)
    return Dump(
        rank, _settled(calls, counters), members, descriptions, sizes, counters, whole, only_unfinished
    )


def _lost(calls: list[Call], counters: dict[int, Counters]) -> bool:
    """Whether even unfinished collectives have been overwritten."""
    oldest = {call.local_group: call for call in reversed(calls)}
    return any(
        call.number - 1 > counter.completed > 0 and call.op_id == call.number
        if (call := oldest.get(local))
        else counter.enqueued > counter.completed > 0
        for local, counter in counters.items()
    )


def _call(
    entry: dict[str, Any],
    rank: int,
    index: int,
    site: Callable[[Any], Site | None],
    elements: Callable[[Any], int],
) -> Call:
    backend, operation, peer, side = _operation(_text(entry["profiling_name"]))
    number = entry["p2p_seq_id" if operation in ("send", "recv") else "collective_seq_id"]
    amount = None
    if side and (shapes := entry.get(f"{side}_sizes")):
        dtype = _text((entry.get(f"{side}_dtypes") or [""])[0])
        amount = Amount(elements(shapes), _TYPES.get(dtype) or sys.intern(dtype.lower()))
    if entry["state"] == "completed":
        state = State.COMPLETED
    elif entry.get("retired") and backend == "gloo":
        state = State.RETIRED
    else:
        # NCCL also retires what it gives up on.
        state = State.STARTED if entry["state"] == "started" else State.SCHEDULED
    return Call(
        rank,
        _whole(entry.get("record_id", index)),
        backend,
        _text(entry["process_group"][0]),
        _whole(entry.get("pg_id", -1)),
        operation,
        _whole(number),
        _whole(entry.get("op_id", 0)),
        peer,
        amount,
        state,
        _whole(entry.get("time_created_ns") or 0) / 1e9,
        _whole(entry.get("timeout_ms") or 0) / 1e3,
        site(frames) if (frames := entry.get("frames")) else None,
    )


def _settled(calls: list[Call], counters: dict[int, Counters]) -> list[Call]:
    """NCCL never updates the entries in a batch. They share the fate of the "coalesced" entry that closes it."""
    groups: dict[str, list[Call]] = {}
    for call in calls:
        if call.backend != "gloo":
            groups.setdefault(call.group_name, []).append(call)
    closers = set()
    for own in groups.values():
        # The counters count messages or collectives, whichever came last.
        newest = next((call for call in reversed(own) if call.operation != "coalesced"), own[-1])
        counter = counters.get(newest.local_group, Counters(-1, -1))
        counted = newest.is_message and counter.completed <= counter.enqueued == newest.number
        batch, passed = State.SCHEDULED, False
        for before, call in reversed(list(zip([None, *own], own, strict=False))):
            if call.is_message:
                done = counted and call.number <= counter.completed
                call.state = State.COMPLETED if done else max(call.state, batch)
            elif call.operation == "coalesced" and (before is None or before.is_message):
                batch = call.state
                closers.add(call)
            else:
                # A group's collectives run in order.
                batch, passed = State.SCHEDULED, passed or call.state == State.COMPLETED
                call.state = State.COMPLETED if passed else call.state
    return [call for call in calls if call not in closers]


@lru_cache(maxsize=4096)
def _operation(title: str) -> tuple[str, str, int | None, str]:
    """The backend, the operation, a message's peer, and the side whose size matters."""
    backend, _, name = title.rpartition(":")
    if message := _MESSAGE.match(name):
        return backend, message[1], int(message[3]), _SIDES[message[1]]
    bare = name.lower().replace("_", "")
    operation = next((known for known in _OPERATIONS if known.replace("_", "") in bare), name)
    uneven = name.endswith(("_v", "_oop"))
    return backend, operation, None, "" if uneven else _SIDES.get(operation, "")


def _site(frames: list[dict[str, Any]]) -> Site | None:
    """The innermost frame of the user's own code, or failing that of anything but torch."""
    for passed_over in (_LIBRARY, _TORCH):
        for frame in frames:
            if not _is_in(passed_over, file := _text(frame["filename"], tail=True)):
                return Site(_file(file), _whole(frame["line"]), _text(frame["name"]))
    return None


@lru_cache(maxsize=4096)
def _file(path: str) -> str:
    """A notebook's cells run as files with meaningless names."""
    return "cell" if re.search(r"ipykernel_\d+[/\\]\d+\.py$", path) else path


@lru_cache(maxsize=4096)
def _is_in(place: re.Pattern[str], file: str) -> bool:
    return bool(place.search(file))


def _elements(shapes: list[list[int]]) -> int:
    return sum(math.prod(map(_whole, shape[:_MOST_SIDES])) for shape in shapes)


def _once(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A pickle can use one long list any number of times, for two bytes each."""
    known: dict[int, Any] = {}

    def cached(items: Any) -> Any:
        if id(items) not in known:
            known[id(items)] = function(items)
        return known[id(items)]

    return cached


def _members(ranks: Any) -> tuple[int, ...]:
    return _listed(ranks) if isinstance(ranks, str) else _checked(ranks)


@lru_cache(maxsize=1024)
def _listed(ranks: str) -> tuple[int, ...]:
    return _checked(json.loads(ranks or "[]"))


def _checked(ranks: Any) -> tuple[int, ...]:
    members = tuple(map(_whole, ranks))
    if not all(0 <= rank < MAX_RANKS for rank in members):
        raise ValueError(f"a group has a rank outside 0 to {MAX_RANKS - 1:,}, the limit")
    return members


def _whole(value: Any) -> int:
    if type(value) is int and -(2**64) < value < 2**64:
        return value
    if type(value) is str and re.fullmatch(r"-?\d{1,19}", value):  # JSON quotes some
        return int(value)
    raise TypeError(f"it has {_shown(value)} where a whole number should be")


def _shown(value: Any) -> str:
    return f"a {type(value).__name__}" if isinstance(value, list | tuple | dict) else repr(value)[:40]


def _text(value: Any, *, tail: bool = False) -> str:
    if type(value) is not str:
        raise TypeError(f"it has {_shown(value)} where text should be")
    return sys.intern(value[-_MOST_CHARACTERS:] if tail else value[:_MOST_CHARACTERS])
