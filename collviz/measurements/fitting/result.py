"""A Fit: the calibrated model, and what can be said and predicted with it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from collviz.basics.files import PathLike, replacing
from collviz.basics.report import Report, Reported
from collviz.basics.units import Quantity
from collviz.measurements.fitting import findings, prediction, reporting
from collviz.measurements.fitting.calibrated import Calibrated
from collviz.measurements.fitting.parameters import NAMES
from collviz.measurements.fitting.prediction import Forecast


class Fit(Calibrated, Reported):
    """A cluster and its library, as calibrated by `fit`. It is accepted wherever a network is."""

    def predict(
        self,
        *,
        nodes: int | None = None,
        ranks: int | None = None,
        ranks_per_node: int | None = None,
        sizes: Quantity | Iterable[Quantity] | None = None,
        collective: str | None = None,
    ) -> Forecast:
        """Times on another number of nodes, with an error band. By default, at the sizes that were measured."""
        return prediction.forecast(self, collective or self.collective, sizes, ranks, nodes, ranks_per_node)

    def compare(self, measured: Any) -> Forecast:
        """The prediction for a run that the fit has not seen, beside its measured times."""
        return prediction.comparison(self, measured)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """What to know before trusting any prediction: the logs disagree, or the cluster is sick."""
        return findings.warnings(self)

    @property
    def undetermined(self) -> dict[str, str]:
        """The parameters that these logs cannot determine, each with the reason."""
        return findings.undetermined(self)

    def save(self, path: PathLike) -> None:
        """Write the fit as JSON, for `load_fit`, `collviz predict` and `--network`."""
        saved = reporting.figures(self) | {"samples": dict(zip(NAMES, self.samples.T.tolist(), strict=True))}
        # One key on each line, so that the part that people read is not buried in the samples.
        lines = [f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in saved.items()]
        with replacing(path) as draft:
            draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

    def report(self) -> Report:
        return reporting.report(self)

    def __repr__(self) -> str:
        return f"<Fit: {self.cluster}>"


def load_fit(path: PathLike) -> Fit:
    """Read what `collviz fit -o` or `Fit.save` wrote."""
    from collviz.measurements.fitting.fit_file import read_fields

    return Fit(**read_fields(path))
