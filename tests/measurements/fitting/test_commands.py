"""`collviz logs`, `fit` and `predict`, and the file that passes between them."""

import json

import pytest

import collviz as cv
from collviz.measurements.fitting import load_fit
from tests.measurements.logs.writers import ROWS, SIZES, imb_log, microseconds, nccl_log, osu_log
from tests.support.cli import collviz


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    (folder / "log.txt").write_text(nccl_log())
    result = collviz("fit", folder / "log.txt", "-o", folder / "fit.json", "--hardware", "infiniband-ndr")
    assert result.status == 0
    assert "Healthy for infiniband-ndr" in result.out
    assert "cannot determine" in result.out
    return folder


def test_logs_keeps_warnings_out_of_its_json(tmp_path):
    (tmp_path / "log").write_text(osu_log() + "999  oops\n")
    result = collviz("logs", tmp_path / "log", "--json")
    (run,) = result.json
    assert (run["collective"], run["ranks"], run["nodes"]) == ("allreduce", None, None)
    assert run["rows"] == [{"bytes": size, "seconds": pytest.approx(seconds)} for size, seconds in ROWS]
    assert f"line {len(ROWS) + 4}" in result.err
    assert "512 MiB" in collviz("logs", tmp_path / "log").out


def test_counts_for_each_file(tmp_path):
    files = [tmp_path / "a", tmp_path / "b"]
    for file, ranks in zip(files, [8, 32], strict=True):
        file.write_text(imb_log(ranks=ranks))
    assert [run["nodes"] for run in collviz("logs", *files, "--nodes", "2,8", "--json").json] == [2, 8]
    assert "--nodes" in collviz("fit", *files).err


def test_predict_gives_back_the_measurements(folder):
    sizes = ",".join(map(str, SIZES[::-1]))
    rows = collviz("predict", folder / "fit.json", "--nodes", 2, "--sizes", sizes, "--json").json
    assert [row["bytes"] for row in rows] == SIZES[::-1]
    for row in rows:
        assert row["seconds"] == pytest.approx(microseconds(row["bytes"]) * 1e-6, rel=0.05)
        assert row["low"] < row["seconds"] < row["high"]
    assert "band holds 100%" in collviz("predict", folder / "fit.json", "--compare", folder / "log.txt").out


def test_the_file_is_a_network_whose_fabric_can_be_swapped(folder):
    simulate = [
        "simulate",
        "allreduce/ring",
        "--ranks",
        16,
        "--size",
        "256MiB",
        "--network",
        folder / "fit.json",
    ]
    predict = ["predict", folder / "fit.json", "--nodes", 4, "--sizes", "256MiB"]
    slow = ["--fabric", "tcp-10g", "--json"]
    assert collviz(*simulate, *slow).json["seconds"] > 20 * collviz(*simulate, "--json").json["seconds"]
    assert collviz(*predict, *slow).json[0]["seconds"] > 20 * collviz(*predict, "--json").json[0]["seconds"]


@pytest.mark.parametrize("fabric", [None, "roce-400g"])
def test_saving_loses_nothing(folder, tmp_path, fabric):
    fit = load_fit(folder / "fit.json")
    fit = fit.with_fabric(fabric, nics=4) if fabric else fit
    fit.save(tmp_path / "again.json")
    again = load_fit(tmp_path / "again.json")
    assert (str(again), again.cluster) == (str(fit), fit.cluster)
    assert again.predict(nodes=9).high.tolist() == fit.predict(nodes=9).high.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade"),
        ({"format": "other"}, "not a fit"),
        ({"parameters": {}}, 'launch" is missing'),
        ({"runs": []}, "damaged"),
        ({"samples": 3}, "damaged"),
        ({"ranks_per_node": 0}, "at least 1"),
        ({"library": ["x"]}, "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(folder, tmp_path, change, message):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads((folder / "fit.json").read_text()) | change))
    result = collviz("predict", tmp_path / "bad.json", "--nodes", 4)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict fit.json", "how many nodes"),
        ("predict fit.json --nodes 0", "at least 1"),
        ("predict fit.json --nodes 4 --ranks 2", "do not fill"),
        ("predict fit.json --nodes 4 --sizes big", "as a size"),
        ("predict fit.json --nodes 4 --fabric nvlink4", "inside a node"),
        ("predict log.txt --nodes 4", "not a fit"),
        ("fit log.txt -o log.txt", "may be a log"),
        ("fit log.txt -o nowhere/fit.json", "no folder"),
        ("fit fit.json", "no measurements"),
        ("logs log.txt --nodes 1,2", "one for each file"),
    ],
)
def test_bad_arguments(folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    result = collviz(*arguments.split())
    assert result.status == 2
    assert message in result.err


def test_every_form_of_bench_feeds_fit():
    result = cv.bench("allreduce/ring", ranks=2, sizes=[64, 2**20], progress=False)
    as_json = json.dumps([row._asdict() for row in result.rows]).encode()
    for form in (result, str(result), as_json):
        fit = cv.fit(form)
        assert fit.curves[0].label == "allreduce, 2 ranks on 1 node"
        assert fit.curves[0].seconds == pytest.approx([row.seconds for row in result.rows], rel=0.01)
        assert fit.step_costs is not None
