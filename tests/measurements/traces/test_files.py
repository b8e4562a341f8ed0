"""Files as people save them, files that are not traces, and the limits."""

import gzip
import json
import tracemalloc

import ijson
import pytest

import collviz as cv
from collviz.measurements.traces import sifting, stream
from tests.support import needs
from tests.support.cli import collviz
from tests.support.gpu_traces import GpuJob

START = b'{"traceEvents": ['


@pytest.fixture
def trace(tmp_path):
    return GpuJob(ranks=2, steps=2).write(tmp_path)[1]


def figures(path):
    return cv.diagnose(path).report().json()


def with_rank_last(text):
    document = json.loads(text)
    document["traceEvents"].reverse()
    document["distributedInfo"] = document.pop("distributedInfo")
    return json.dumps(document, indent=1).encode()


def as_of_2021(text):
    for new, old in {"kernel": "Kernel", "cuda_runtime": "Runtime", "cpu_op": "Operator"}.items():
        text = text.replace(f'"cat": "{new}"', f'"cat": "{old}"')
    return text.encode()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode().replace(b"Params", b"Par\xe4ms"),
        with_rank_last,
        as_of_2021,
    ],
)
def test_a_file_reads_alike_however_it_was_saved(trace, save):
    expected = figures(trace)
    trace.write_bytes(save(trace.read_text()))
    assert figures(trace) == expected


def test_the_parser_that_a_browser_has_reads_alike(trace, monkeypatch):
    expected, pure = figures(trace), ijson.get_backend("python")
    for name in ("items", "parse"):
        monkeypatch.setattr(ijson, name, getattr(pure, name))
    assert figures(trace) == expected
    trace.write_bytes(trace.read_bytes()[:5000])
    with pytest.raises(cv.InputError, match="cut off"):
        cv.diagnose(trace)


def event(**fields):
    return START + json.dumps({"cat": "kernel", "name": "k", "ts": 0, "dur": 1} | fields).encode() + b"]}"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda raw: raw[: len(raw) // 2], "cut off"),
        (lambda raw: raw[:-1], "cut off"),
        (lambda raw: gzip.compress(raw)[:-200], "cut off"),
        (lambda raw: gzip.compress(raw)[:-8] + b"12345678", "damaged gzip"),
        (lambda raw: raw.replace(b'"ts":', b'"ts"', 1), "not valid JSON"),
        (lambda raw: raw + raw, "not valid JSON"),
        (lambda _: b"", "is empty"),
        (lambda _: b'{"model_type": "llama"}', "neither a PyTorch profiler trace"),
        (lambda _: START + b"]}", "no kernels and no operators"),
        (lambda _: event(cat="v8", name="a browser's own trace"), "no kernels and no operators"),
        (lambda _: START + b"7]}", "event 1 is not as"),
        (lambda _: event(ts="soon"), "event 1 is not as"),
        (lambda _: event(dur="inf"), "event 1 is not as"),
        (lambda _: event(name=None), "event 1 is not as"),
        (lambda _: START + b"[" * 200_000, "nested more than"),
        (lambda _: gzip.compress(START + b" " * 20_000_000), "past the limit"),
        (lambda _: gzip.compress(START + (b" " * 10_000 + b"{},") * 2000), "times its size"),
    ],
)
def test_a_bad_file_gets_an_error_that_names_it_and_the_cause(trace, spoil, message):
    trace.write_bytes(spoil(trace.read_bytes()))
    done = collviz("diagnose", trace)
    assert done.status == 2 and message in done.err and trace.name in done.err


@pytest.mark.parametrize(
    ("module", "limit"), [(stream, "MAX_BYTES"), (sifting, "MAX_COLLECTIVES"), (sifting, "MAX_STEPS")]
)
def test_input_past_a_limit_is_refused(trace, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(cv.InputError, match="the limit"):
        cv.diagnose(trace)


def test_a_folder_gives_its_traces_and_they_must_be_of_one_job(trace, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    assert [rank.rank for rank in cv.diagnose(tmp_path, trace).ranks] == [0, 1]
    (stump := tmp_path / "rank2.json").touch()
    with pytest.raises(cv.InputError, match="named like the traces"):
        cv.diagnose(tmp_path)
    stump.unlink()
    (tmp_path / "again.json").write_bytes(trace.read_bytes())
    with pytest.raises(cv.InputError, match="both from rank 1"):
        cv.diagnose(tmp_path)
    (tmp_path / "larger").mkdir()
    with pytest.raises(cv.InputError, match="files of one job"):
        cv.diagnose(trace, GpuJob(ranks=3, steps=1).write(tmp_path / "larger")[0])


@pytest.mark.parametrize("command", ["inference", "logs", "plan", "predict", "check"])
def test_other_readers_point_to_diagnose(trace, command):
    for path in (trace, trace.parent):
        done = collviz(command, path)
        assert done.status == 2 and "profiler trace. Open it with `collviz diagnose`" in done.err


def test_memory_is_a_small_part_of_the_file(trace, tmp_path):
    figures(trace)
    (large,) = GpuJob(ranks=1, steps=4, layers=250, per_bucket=25).write(tmp_path)
    tracemalloc.start()
    try:
        figures(large)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < large.stat().st_size / 2


def test_a_terminal_is_shown_a_progress_bar(trace, monkeypatch, capsys):
    monkeypatch.setattr("collviz.measurements.traces.job._QUIET_BYTES", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    cv.diagnose(trace)
    assert "reading rank1.json" in capsys.readouterr().err


@pytest.mark.reference_data
def test_overlap_equals_that_of_holistic_trace_analysis_on_public_traces():
    folder = needs.reference_data("jobs/traces")
    for name, expected in json.loads((folder / "expected.json").read_text())["sets"].items():
        found = cv.diagnose(folder / name)
        overlaps = [rank.overlap and 100 * rank.overlap for rank in found.ranks]
        assert overlaps == pytest.approx(
            [r["overlap_pct"] for r in expected["whole_file_independent"]], abs=0.01
        )
        by_hta = [rank["comp_comm_overlap_pctg"] for rank in expected["hta_include_last_step"]["overlap"]]
        assert overlaps == pytest.approx(by_hta, abs=0.5)
        assert not found.stragglers
