"""One allreduce's modelled time against its size under each strategy, beside the published measurements."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.report import Aside, Picture, Report, Reported, Table
from collviz.basics.units import format_size, format_time
from collviz.hardware.links import LINKS
from collviz.inference.deployment import MODELLED_TITLES, Deployment
from collviz.inference.published import PUBLISHED, RANKS, ROW_BYTES, Published
from collviz.inference.strategies import SYMMETRIC, USER_BUFFERS, canonical
from collviz.models.architectures import ARCHITECTURES
from collviz.models.kernels import ACTIVATION_BYTES

TITLES = MODELLED_TITLES | {"nccl": "NCCL"}
SIZES = 4.0 ** np.arange(4, 14)
_ALT = "Each strategy's modelled time against the size of the message, with any measured times as points"
_NO_POINTS = (
    "No published times match this set-up. They do for eight A100s, H100s or B200s with vLLM, and eight H100s, "
    "H200s or B200s with TensorRT-LLM."
)


class Point(NamedTuple):
    """One size of one strategy. Times are seconds."""

    strategy: str
    bytes: int
    measured: float
    modelled: float


@dataclass(frozen=True, eq=False, repr=False)
class StrategyCurves(Reported):
    """`seconds(strategy, sizes)` is the model, and `points` are published measurements on the same hardware."""

    _deployment: Deployment

    def __post_init__(self) -> None:
        if self._deployment.ranks == 1:
            raise InputError("One GPU has no allreduce to time.")

    @property
    def _published(self) -> Published | None:
        on = self._deployment
        same = on.ranks == RANKS and on.cluster.inside == LINKS[on.gpu.link] and not on.cluster.fit
        return (
            PUBLISHED.get((on.gpu.name, on.engine.name))
            if same and on.cluster.nodes_for(RANKS) == 1
            else None
        )

    @property
    def normed(self) -> bool:
        """Whether the times include the residual add and the norm. They do unless the measurements lack them."""
        return self._published is None or self._published.normed

    @property
    def strategies(self) -> list[str]:
        """User buffers have no time without the norm."""
        names = ["nccl", SYMMETRIC, "one_shot", "two_shot", *[USER_BUFFERS] * self.normed]
        return [name for name in names if not self._on_rows(ROW_BYTES).obstacle(name) or name == "nccl"]

    def seconds(self, strategy: str, sizes: ArrayLike) -> np.ndarray:
        """For messages of these many bytes, in rows of 4,096 numbers, whatever the strategy's limits on size."""
        if (name := canonical(str(strategy))) not in self.strategies:
            raise unknown_name("strategy", strategy, self.strategies)
        sizes = np.asarray(sizes, float)
        if not np.all(sizes >= ACTIVATION_BYTES):
            raise InputError(f"A message has at least {ACTIVATION_BYTES} bytes.")
        rows, seconds = np.minimum(sizes, ROW_BYTES), np.zeros(sizes.shape)
        for row in np.unique(rows):
            cost = self._on_rows(row).call(name, sizes[rows == row] / row)
            seconds[rows == row] = cost.seconds if self.normed else cost.allreduce
        return seconds

    @property
    def points(self) -> list[Point]:
        return [
            Point(name, size, time / 1e6, self.seconds(name, size).item())
            for name, times in (self._published.microseconds if self._published else {}).items()
            for size, time in times.items()
        ]

    def _on_rows(self, row: float) -> Deployment:
        """The model only sets the row. It has a plain RMSNorm, and can be split over these ranks."""
        ranks, hidden = self._deployment.ranks, round(row / ACTIVATION_BYTES)
        model = replace(ARCHITECTURES["llama-3-8b"], hidden=hidden, heads=ranks, kv_heads=ranks)
        return replace(self._deployment, model=model, spread=None)

    def report(self) -> Report:
        on, points = self._deployment, self.points
        curves = {name: self.seconds(name, SIZES) for name in self.strategies}
        rows = [
            [format_size(n), *map(format_time, times)]
            for n, *times in zip(SIZES, *curves.values(), strict=True)
        ]
        tables, note = [Table(["message", *(TITLES[name] for name in curves)], rows)], _NO_POINTS
        if self._published:
            errors = [point.modelled / point.measured - 1 for point in points]
            rows = [
                [TITLES[name], format_size(size), *map(format_time, times), f"{error:+.0%}"]
                for (name, size, *times), error in zip(points, errors, strict=True)
            ]
            tables.append(Table(["strategy", "message", "measured", "modelled", "error"], rows))
            note = (
                f"Measured: {self._published.source} The model's median error here is "
                f"{np.median(np.abs(errors)):.0%}, but these points were among those that it was calibrated on."
            )
        return Report(
            f"One allreduce{' with its norm' * self.normed} on {on.ranks:,} × {on.gpu} with {on.engine} (modelled)",
            [Picture("strategy_curves.figure", self, _ALT, tables), Aside(note)],
            figures={
                "normed": self.normed,
                "bytes": SIZES.tolist(),
                "modelled": {name: curve.tolist() for name, curve in curves.items()},
                "points": [point._asdict() for point in points],
            },
        )
