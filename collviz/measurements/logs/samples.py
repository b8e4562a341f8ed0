"""Sizes and times from public benchmark runs, for the lessons and the explorer.

samples.json credits each to its source. Sizes double from `first_bytes`.
"""

import json
from importlib.resources import files

from collviz.basics.errors import unknown_name
from collviz.measurements.logs.run import LogRun, Row

_TABLES = json.loads(files(__package__).joinpath("samples.json").read_text(encoding="utf-8"))
SAMPLES = tuple(_TABLES)


def sample_log(name: str) -> LogRun:
    """A published measurement by name, such as 'alps-8'. `SAMPLES` lists them."""
    if name not in SAMPLES:
        raise unknown_name("sample log", name, SAMPLES)
    table = _TABLES[name]
    rows = [Row(table["first_bytes"] << step, time * 1e-6) for step, time in enumerate(table["microseconds"])]
    facts = {key: table[key] for key in ("collective", "ranks", "nodes", "tool", "device")}
    repository = "/".join(table["credit"].split("/")[2:5])
    return LogRun(tuple(rows), source=name, notes=(f"{table['about']}. Source: {repository}.",), **facts)
