"""Dumps as files: every form reads alike, and none can do harm."""

import gzip
import json
import os
import pickle
import random

import pytest

import collviz as cv
from collviz.measurements.dumps import reading
from collviz.measurements.dumps.plain_pickle import NotPlain, load_plain
from tests.support import hangs

SUM = hangs.Op("0", "all_reduce", line=29)


@pytest.fixture
def contents():
    return hangs.dumps({0: [SUM] * 2, 1: [SUM] * 2, 2: [SUM]}, hangs.mesh(1, 3), "nccl")


def refusal(folder, raw):
    (folder / "rank_0").write_bytes(raw)
    with pytest.raises(cv.InputError) as error:
        cv.diagnose(folder)
    return str(error.value)


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_plain_values_load_as_pickle_loads_them(contents, protocol):
    many = [str(number) for number in range(300)]
    value = [
        contents,
        many,
        many[::-1],
        (),
        (1,),
        (1, 2, 3),
        (1, 2, 3, 4),
        {"é" * 300: 0.5},
        [-1],
        2**63,
        300,
        None,
    ]
    assert load_plain(pickle.dumps(value, protocol)) == value


def test_a_pickle_cannot_import_or_call(contents, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for protocol in (2, 5):
        assert "Nothing was run" in refusal(tmp_path, pickle.dumps(contents[0] | {"x": Trap()}, protocol))
    assert not (tmp_path / "made").exists()


def test_a_small_pickle_cannot_take_much_memory_or_time(contents, tmp_path):
    assert load_plain(b"\x80\x02Nr\xff\xff\xff\x7f.") is None  # the last slot of a vast memo
    with pytest.raises(NotPlain):  # a key whose hash would recurse 100,000 deep
        load_plain(b"\x80\x02}N" + b"\x85" * 100_000 + b"Ns.")
    doubled = []
    for _ in range(80):
        doubled = [doubled, doubled]
    for field in ("profiling_name", "input_sizes", "process_group", "frames", "record_id"):
        entry = contents[0]["entries"][0] | {field: doubled}
        assert "not a flight-recorder dump" in refusal(
            tmp_path, pickle.dumps(contents[0] | {"entries": [entry]})
        )


@pytest.mark.parametrize("encode", [pickle.dumps, lambda content: json.dumps(content).encode()])
def test_cut_and_damaged_files_get_a_message(contents, tmp_path, encode):
    raw, rng = encode(contents[0]), random.Random(0)
    hangs.write(contents, tmp_path)
    for length in range(len(raw) // 2, len(raw), 7):
        assert "rank_0 is cut off" in refusal(tmp_path, raw[:length])
    for _ in range(150):
        at = rng.randrange(len(raw))
        (tmp_path / "rank_0").write_bytes(raw[:at] + rng.randbytes(1) + raw[at + 1 :])
        try:
            assert "ertainty" in str(cv.diagnose(tmp_path))
        except cv.InputError as error:
            assert "ank" in str(error)


def test_foreign_empty_and_oversized_files_are_refused(contents, tmp_path, monkeypatch):
    assert "no list of `entries`" in refusal(tmp_path, b'{"pg_config": {}}')
    assert "dumps are empty" in refusal(tmp_path, b'{"pg_config": {}, "entries": []}')
    assert "'profiling_name' is missing" in refusal(tmp_path, b'{"pg_config": {}, "entries": [{}]}')
    assert "the limit" in refusal(tmp_path, b'{"pg_config": {"0": {"ranks": "[999999999]"}}, "entries": []}')
    monkeypatch.setattr(reading, "MAX_ENTRIES", 1)
    assert "more than 1 entries" in refusal(tmp_path, pickle.dumps(contents[0]))
    monkeypatch.setattr(reading, "MAX_BYTES", 500)
    assert "the limit for one dump" in refusal(tmp_path, gzip.compress(pickle.dumps(contents[0])))


@pytest.mark.parametrize(
    "name",
    [
        "_dump_{}",
        "nccl_trace_rank_{}",
        "job7_rank{}_try2.pkl",
        "{}_of_3.pickle",
        "n{}/dump",
        "rank_{} (1).gz",
    ],
)
def test_the_rank_comes_from_the_name(contents, tmp_path, name):
    for rank, content in contents.items():
        (path := tmp_path / name.format(rank)).parent.mkdir(exist_ok=True)
        path.write_bytes((gzip.compress if name.endswith("gz") else bytes)(pickle.dumps(content)))
    assert cv.diagnose(tmp_path).report().json()["culprits"] == [2]


def test_names_that_do_not_tell_the_rank_are_refused(contents, tmp_path):
    hangs.write(contents, tmp_path)
    for name, message in [("old_1", "both seem to be"), ("dump", "Cannot tell"), ("rank_7", "no such rank")]:
        (extra := tmp_path / name).write_bytes(pickle.dumps(contents[1]))
        with pytest.raises(cv.InputError, match=message):
            cv.diagnose(tmp_path)
        extra.unlink()


def test_names_stay_text(contents, tmp_path):
    name = "<script>$x^$`\x1b[2J"
    for entry in (entry for content in contents.values() for entry in content["entries"]):
        entry |= {"process_group": ("0", name), "frames": [{"name": name, "filename": name, "line": 1}]}
    found = cv.diagnose(hangs.write(contents, tmp_path))
    assert "\x1b" not in str(found) and "<script>$x^$`" in str(found)
    for suffix in (".html", ".svg"):
        text = cv.export(found, tmp_path / f"waits{suffix}").read_text(encoding="utf-8")
        assert "<script>" not in text and "&lt;script&gt;$x^$`" in text


def test_in_a_folder_a_saved_report_is_passed_over_but_a_ranks_stump_is_not(contents, tmp_path):
    hangs.write(contents, tmp_path)
    (tmp_path / "report.json").write_text(json.dumps(cv.diagnose(tmp_path).report().json()))
    assert cv.diagnose(tmp_path).culprits == [2]
    assert "rank_0 is named like the dumps beside it" in refusal(tmp_path, pickle.dumps(contents[0])[:20])
    (tmp_path / "rank_0").write_bytes(b"")
    assert cv.diagnose(tmp_path).missing == [0]
