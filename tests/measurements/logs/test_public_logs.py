"""Every public log gives the rows and counts that its index lists."""

import json

import pytest

from collviz import InputError, read_logs
from collviz.measurements.logs.run import standard_name
from tests.support import needs

pytestmark = pytest.mark.reference_data


def entries():
    folder = needs.reference_data("logs")
    return [(folder / entry["file"], entry) for entry in json.loads((folder / "index.json").read_text())]


def seconds_of(row):
    return row["time_us"] * 1e-6 if row["time_us"] is not None else row["bytes"] / row["mb_per_s"] / 1e6


def test_rows_and_counts_match_the_index():
    for path, entry in entries():
        if entry["group"] == "v100-no-mpi":
            with pytest.raises(InputError, match="built without MPI"):
                read_logs(path)
            continue
        runs = read_logs(path)
        rows = [row for run in runs for row in run.rows]
        assert len(rows) == entry["n_rows"], path.name
        for row, expected in [(rows[0], entry["first_row"]), (rows[-1], entry["last_row"])]:
            assert row[:2] == (expected["bytes"], pytest.approx(seconds_of(expected))), path.name
        for run in runs:
            assert run.ranks == entry["ranks"] or path.name.startswith("osu-allreduce"), path.name
            assert run.nodes == entry["nodes"] or (run.nodes is None and run.device is None), path.name
            if entry["collective"] != "mixed":
                assert run.collective == (entry["collective"] and standard_name(entry["collective"]))
            assert not [problem for problem in run.problems if "left out" in problem], path.name
