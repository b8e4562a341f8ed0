"""The `@algorithm` decorator: a function, the collective it claims to do, and its options."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from sys import _getframe
from typing import Any

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.report import Code, Part, Report, Reported, Table
from collviz.schedule.about import About
from collviz.schedule.collectives import Collective, collective_named
from collviz.schedule.comm import Comm
from collviz.schedule.counts import Counts, example_counts
from collviz.schedule.piece import Pieces
from collviz.schedule.source import Source
from collviz.schedule.tape import WIRE
from collviz.schedule.wires import wire_number


@dataclass(frozen=True, repr=False)
class Algorithm(Reported):
    """A collective algorithm. Call it from another algorithm to compose the two."""

    function: Callable[..., None]
    collective: Collective
    name: str
    bound: tuple[tuple[str, Any], ...] = ()
    about: About | None = field(default=None, compare=False)

    @property
    def settings(self) -> dict[str, Any]:
        """Every option, with the value that it has now."""
        return {**self._defaults, **dict(self.bound)}

    @property
    def _defaults(self) -> dict[str, Any]:
        return inspect.unwrap(self.function).__kwdefaults__ or {}

    @property
    def source(self) -> Source:
        return Source.of(inspect.unwrap(self.function).__code__)

    def options(self, **options: Any) -> Algorithm:
        """The same algorithm with these options set, as in `alg.options(root=2)`.

        Every algorithm takes `wire`, "bfloat16" or "int8", as the format of its messages.
        """
        if "wire" not in self._defaults:
            wire_number(options.get("wire"))
        if self.collective.name == "alltoallv" and options.get("counts") is not None:
            options["counts"] = Counts.of(options["counts"])
        for name in options:
            if name not in self.settings and name != "wire":
                error = unknown_name("option", name, self.settings)
                raise InputError(f"{self.name}: {error}")
        return replace(self, bound=tuple(sorted({**dict(self.bound), **options}.items())))

    def __call__(self, comm: Comm, data: Pieces, **options: Any) -> None:
        if not isinstance(comm, Comm):
            raise InputError(
                f"{self.name} can be called only from another algorithm, with its `comm`. To run it on "
                "arrays, use World.run; to check it, use collviz.check."
            )
        tape, first_row = comm._tape, len(comm._tape.rows)
        piece, options, outer = tape.table.join(data, self.name), {**dict(self.bound), **options}, tape.wire
        if "wire" in options and "wire" not in self._defaults:
            tape.wire = wire_number(options.pop("wire")) * WIRE
        if self.collective.name == "alltoallv" and self.collective.needs_size(self._defaults | options):
            options["counts"] = example_counts(comm.size, piece._length)
        try:
            self.function(comm, piece, **options)
        finally:
            tape.wire = outer
        caller = _getframe(1)
        if self.about and not caller.f_globals.get("__name__", "").startswith("collviz."):
            tape.note_call(self.name, first_row, caller)

    def report(self) -> Report:
        parts: list[Part] = []
        if about := self.about:
            rows = [
                ("Cost", about.cost.summary),
                ("Restrictions", about.restrictions),
                ("Source", about.source),
            ]
            parts = [about.idea, Table([], rows, "ll")]
        return Report(str(self), [*parts, Code(self.source.lines)], tone="note")

    def __str__(self) -> str:
        bound = ", ".join(f"{name}={value!r}" for name, value in self.bound)
        return f"{self.name}({bound})" if bound else self.name

    def __repr__(self) -> str:
        return f"<{self.collective.name} algorithm {self}>"


def algorithm(collective: str) -> Callable[[Callable[..., None]], Algorithm]:
    """Mark `function(comm, data)` as an algorithm for `collective`, written from one rank's point of view.

    The collectives are allreduce, reduce_scatter, allgather, broadcast, reduce, alltoall, alltoallv, gather,
    scatter and barrier. Further parameters are options: keyword-only, with defaults.
    """
    if callable(collective):
        raise InputError('Say which collective the function performs, as in @cv.algorithm("allreduce").')
    goal = collective_named(collective)

    def decorate(function: Callable[..., None]) -> Algorithm:
        _require_form(function)
        if goal.name == "alltoallv" and "counts" not in (inspect.unwrap(function).__kwdefaults__ or {}):
            raise InputError(
                f"An alltoallv is told its counts: def {function.__name__}(comm, data, *, counts=None)."
            )
        return Algorithm(function, goal, function.__name__)

    return decorate


def _require_form(function: Callable[..., None]) -> None:
    if not inspect.isfunction(function):
        raise InputError(f"@algorithm goes above a function, and {function!r} is not one.")
    name = function.__name__
    if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        raise InputError(f"{name} must be an ordinary function, without `yield` or `async`.")
    parameters = inspect.signature(function).parameters.values()
    options = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
    plain = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(plain) != 2 or len(plain) + len(options) != len(parameters):
        raise InputError(
            f"{name} must take (comm, data). Options come after a star: def {name}(comm, data, *, root=0)."
        )
    for option in options:
        if option.default is option.empty:
            raise InputError(f"The option {option.name!r} of {name} needs a default.")
