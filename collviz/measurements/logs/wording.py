"""A run's rows as text, for the command line and the notebook alike."""

from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.measurements.logs.run import LogRun

ROW_HEADING = ("size", "measured time", "busbw")


def row_cells(run: LogRun) -> list[tuple[str, str, str]]:
    busbw = run.busbw
    rates = [""] * len(run.rows) if busbw is None else map(format_bandwidth, busbw)
    return [
        (format_size(row.bytes), format_time(row.seconds), rate)
        for row, rate in zip(run.rows, rates, strict=True)
    ]
