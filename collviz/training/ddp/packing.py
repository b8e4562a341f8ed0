"""Packs gradients into buckets exactly as DistributedDataParallel does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, overload

from collviz.basics.errors import InputError
from collviz.basics.report import Picture, Report, Reported, Table
from collviz.basics.units import Quantity, format_size, parse_size, split_quantity
from collviz.basics.wording import count
from collviz.training.profiles import profiling
from collviz.training.profiles.profile import Profile, noted, some_names

MIB = 2**20
DEFAULT_CAP_MB, DEFAULT_FIRST_CAP_MB = 25, 1
_LARGEST_CAP_MB = 1e9
_OPEN_ROWS = 6  # a card folds a longer table

# For each bucket in launch order, its places in `Profile.parameters`.
Layout = tuple[tuple[int, ...], ...]


class Bucket(NamedTuple):
    bytes: int
    parameters: list[str]
    dtype: str


@dataclass(frozen=True, eq=False, repr=False)
class Buckets(Reported, Sequence[Bucket]):
    """A sequence of buckets, in the order in which DDP launches them once it has settled."""

    profile: Profile
    cap_mb: float | None
    find_unused_parameters: bool
    layout: Layout

    def __len__(self) -> int:
        return len(self.layout)

    @overload
    def __getitem__(self, index: int) -> Bucket: ...
    @overload
    def __getitem__(self, index: slice) -> list[Bucket]: ...
    def __getitem__(self, index: int | slice) -> Bucket | list[Bucket]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        members = [self.profile.parameters[place] for place in self.layout[index]]
        return Bucket(sum(p.bytes for p in members), [p.name for p in members], members[0].dtype)

    @property
    def title(self) -> str:
        cap = cap_phrase(self.cap_mb)
        search = " and find_unused_parameters=True" * self.find_unused_parameters
        size = format_size(self.profile.bytes)
        return f"{self.profile.name}: {size} in {count(len(self), 'bucket')}, with {cap}{search}"

    def rows(self) -> list[tuple[Any, ...]]:
        def span(names: list[str]) -> str:
            return ", ".join(names) if len(names) < 3 else f"{names[0]} … {names[-1]}"

        return [
            (k, format_size(b.bytes), len(b.parameters), b.dtype, span(b.parameters))
            for k, b in enumerate(self)
        ]

    def report(self) -> Report:
        table = Table(("bucket", "size", "tensors", "dtype", "parameters"), self.rows(), "rrrll")
        alt, short = (
            "Each gradient, as wide as its bytes, above the bucket that holds it",
            len(self) <= _OPEN_ROWS,
        )
        picture = Picture("bucket_lanes.packing_figure", self, alt, [] if short else [table])
        figures = {
            "buckets": [bucket._asdict() for bucket in self],
            "cap_mb": self.cap_mb,
            "find_unused_parameters": self.find_unused_parameters,
            "notes": self.profile.notes,
        }
        parts = [picture, table if short else None, *noted(self.profile.notes)]
        return Report(self.title, parts, figures=figures, tone="note")


def buckets(
    model: profiling.ModelLike,
    inputs: Any = None,
    loss_fn: profiling.LossFunction | None = None,
    *,
    cap_mb: Quantity | None = None,
    find_unused_parameters: bool | None = None,
    static_graph: bool = False,
) -> Buckets:
    """The buckets that DDP settles on, parameter for parameter. The model is given as for `profile`.

    cap_mb: DDP's `bucket_cap_mb`, in MiB. None is its default, which alone has a small first bucket.
    find_unused_parameters, static_graph: as in DDP. The first is on by default only if the model needs it.
    """
    cap, source = parse_cap(cap_mb), profiling.find(model, inputs, loss_fn)
    profile = profiling.profile(source, inputs, loss_fn, steps=1 if profiling.is_runnable(source) else None)
    search = searches_for_unused(profile, find_unused_parameters, static_graph)
    return Buckets(profile, cap, search, pack(profile, cap, rebuilt=not search))


@lru_cache(maxsize=512)
def pack(profile: Profile, cap_mb: float | None, *, rebuilt: bool = True) -> Layout:
    """DDP rebuilds its buckets in the order of the gradients, unless it has to search for unused parameters.

    Then it keeps its first guess: the order of registration, with the buckets reversed.
    """
    parameters = profile.parameters
    caps = [DEFAULT_FIRST_CAP_MB * MIB, DEFAULT_CAP_MB * MIB] if cap_mb is None else [int(cap_mb * MIB)] * 2
    places = range(len(parameters))
    closed: list[list[int]] = []
    filling: dict[str, tuple[list[int], int]] = {}  # for each group, its open bucket and the room left in it
    for place in places if rebuilt else sorted(places, key=lambda place: parameters[place].position):
        parameter = parameters[place]
        if parameter.sparse_bytes is not None:
            closed.append([place])
            continue
        group = parameter.group
        members, room = filling.get(group) or ([], caps[0])
        # The tensor goes in first, and only then is the cap looked at. So buckets overshoot.
        members.append(place)
        room -= parameter.bytes
        if room <= 0:
            closed.append(members)
            members, room = [], caps[1]
        filling[group] = members, room
    groups = dict.fromkeys([*profile.leftovers, *filling])
    closed += [filling[group][0] for group in groups if group in filling and filling[group][0]]
    if not rebuilt:
        closed.sort(key=lambda members: -parameters[members[0]].position)
    return tuple(map(tuple, closed))


def searches_for_unused(profile: Profile, find_unused_parameters: bool | None, static_graph: bool) -> bool:
    """Whether DDP looks for unused parameters in every step. With a static graph it looks only once."""
    if static_graph:
        return False
    if find_unused_parameters is None:
        return bool(profile.unused) or profile.varies
    if profile.unused and not find_unused_parameters:
        raise InputError(
            f"The loss does not use {some_names(profile.unused)}, so DDP would stop in its second step. Freeze "
            "them with .requires_grad_(False), or turn on find_unused_parameters or static_graph."
        )
    return bool(find_unused_parameters)


def parse_cap(value: Quantity | None) -> float | None:
    """MiB, from a number of MiB or from text with a unit. None and "default" are DDP's default."""
    if value is None or (isinstance(value, str) and value.strip().lower() in ("default", "none")):
        return None
    number, unit = split_quantity(value, "a bucket cap", "25MiB")
    cap = parse_size(value) / MIB if unit else number
    if cap > _LARGEST_CAP_MB:
        raise InputError(f"A cap is in MiB, and can be at most {_LARGEST_CAP_MB:,.0f}, not {value!r}.")
    return cap


def format_cap(cap_mb: float | None) -> str:
    if cap_mb is None:
        return "default"
    return f"{cap_mb:,.0f} MiB" if cap_mb >= 100 else f"{cap_mb:.3g} MiB"


def cap_phrase(cap_mb: float | None) -> str:
    return "the default cap" if cap_mb is None else f"a cap of {format_cap(cap_mb)}"
