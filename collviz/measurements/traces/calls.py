"""What an event says of a collective, in each of the spellings that PyTorch has used."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import Any, NamedTuple

# The longer names come first, since each is looked for anywhere in the event's name.
_COLLECTIVES = {
    "reducescatter": "reduce_scatter",
    "allreduce": "allreduce",
    "allgather": "allgather",
    "alltoall": "alltoall",
    "broadcast": "broadcast",
    "barrier": "barrier",
    "send": "sendrecv",
    "recv": "sendrecv",
    "reduce": "reduce",
    "gather": "gather",
    "scatter": "scatter",
}
UNKNOWN = "unknown"
# No rank can finish one of these before every rank has begun it.
SYNCHRONISING = ("allreduce", "allgather", "reduce_scatter", "alltoall", "barrier")
# From these a rank may leave before another has come.
ROOTED = ("broadcast", "reduce")
_TYPES = {
    1: "byte char signedchar unsignedchar bool",
    2: "half bfloat16 short shortint uint16 shortunsignedint",
    4: "float int uint32 unsignedint complexhalf",
    8: "double long longint longlong int64 uint64 longunsignedint complexfloat",
    16: "complexdouble",
}
_ITEMSIZES = {name: size for size, names in _TYPES.items() for name in names.split()}
_MOST_BYTES = 2**50


class Call(NamedTuple):
    collective: str
    size: int | None = None  # bytes of the whole vector; of one rank's block if `is_block`
    is_block: bool = False
    ranks: int | None = None
    members: tuple[int, ...] | None = None
    group: str = ""


@lru_cache(maxsize=1024)
def collective_in(name: str) -> str:
    letters = re.sub("[^a-z]", "", name.partition("(")[0].lower())
    return next((ours for theirs, ours in _COLLECTIVES.items() if theirs in letters), UNKNOWN)


@lru_cache(maxsize=256)
def _itemsize(dtype: str) -> int | None:
    name = re.sub(r"^c10::|[ <>]", "", dtype).lower()
    return 1 if name.startswith("float8") else _ITEMSIZES.get(name)


def whole(value: Any, least: int = 0, most: int = _MOST_BYTES) -> int | None:
    """`value`, if it is a whole number in this range."""
    if type(value) in (float, str) and re.fullmatch(r"[0-9]{1,16}(\.0)?", str(value)):
        value = int(float(value))
    return value if type(value) is int and least <= value <= most else None


@lru_cache(maxsize=4096)
def members_in(text: str) -> tuple[int, ...] | None:
    """'[0, 1]'. A long list is cut short with dots, and then says nothing."""
    return None if "." in text else tuple(sorted(map(int, re.findall(r"\d{1,7}", text)))) or None


def tensors(args: dict[str, Any]) -> list[tuple[int, int, str]]:
    """The elements, bytes and type of each input, if shapes were recorded."""
    shapes, types = args.get("Input Dims") or args.get("Input dims"), args.get("Input type")
    found = []
    for shape, dtype in zip(shapes, types, strict=False) if type(shapes) is type(types) is list else ():
        if type(shape) is not list or len(shape) > 64 or not (width := _itemsize(str(dtype))):
            continue
        sides = [side for side in map(whole, shape) if side is not None]
        if len(sides) == len(shape) and (elements := math.prod(sides)) <= _MOST_BYTES:
            found.append((elements, elements * width, str(dtype)))
    return found


def call_of(name: str, args: dict[str, Any]) -> Call:
    """Newer traces describe the collective in `args`. Older ones have at most the shapes of its inputs."""
    if "Collective name" not in args:
        collective, inputs = collective_in(name), tensors(args)
        if name.endswith("_base_") and collective != "alltoall" and len(inputs) == 2:
            # c10d's own call has both the whole vector and one block, which tells the size of the group.
            block, vector = sorted(size for _, size, _ in inputs)
            return Call(collective, vector, ranks=vector // block if block else None)
        size = sum(size for _, size, _ in inputs) if inputs else None
        return Call(collective, size, is_block=collective in ("allgather", "gather"))
    counts = [count for side in ("In", "Out") if (count := whole(args.get(f"{side} msg nelems"))) is not None]
    width, ranks = _itemsize(str(args.get("dtype"))), whole(args.get("Group size"), 1, 10**7)
    members = members_in(str(args.get("Process Group Ranks", "")))
    first, stride = whole(args.get("Global rank start"), 0, 10**7), whole(args.get("Global rank stride"), 1)
    if not members and ranks and stride and first is not None:
        members = _strided(first, stride, ranks)
    collective = collective_in(str(args["Collective name"]))
    return Call(
        collective if collective != UNKNOWN else collective_in(name),
        max(counts) * width if counts and width else None,
        ranks=ranks or (len(members) if members else None),
        members=members,
        group=str(args.get("Process Group Name", ""))[:100],
    )


@lru_cache(maxsize=256)
def _strided(first: int, stride: int, ranks: int) -> tuple[int, ...]:
    return tuple(range(first, first + stride * ranks, stride))
