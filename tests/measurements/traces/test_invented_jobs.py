"""Traces of GPUs in which every time is known, so that each figure has a closed form."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import collviz as cv
from collviz.measurements.traces.intervals import Intervals
from tests.support.cli import collviz
from tests.support.gpu_traces import GpuJob

JOB = GpuJob()
BUCKET = 8 * 2**20
# Forward and backward, the last bucket, and the optimiser. The first kernel starts 10 µs into the step.
STEP = 10e-6 + 12e-3 + 1.5e-3 + 2e-3


def late(rank, by=5000, steps=range(100)):
    return lambda own, step: by * (own == rank and step in steps)


@pytest.fixture
def diagnose(tmp_path_factory):
    def written(network=None, **changes):
        folder = tmp_path_factory.mktemp("job")
        replace(JOB, **changes).write(folder)
        return cv.diagnose(folder, network=network)

    return written


def test_intervals_agree_with_counting_ticks():
    random = np.random.default_rng(0)
    for count in (0, 1, 5, 40):
        starts = random.integers(0, 200, count)
        ends = starts + random.integers(0, 12, count)
        ticks = np.zeros(220)
        for start, end in zip(starts, ends, strict=True):
            ticks[start:end] = 1
        assert Intervals(starts, ends).until(np.arange(221)).tolist() == [0, *np.cumsum(ticks)]


@pytest.mark.parametrize("style", ["new", "old", "rccl"])
def test_the_time_and_the_collectives_are_as_written(diagnose, style):
    found = diagnose(style=style, network="dgx-h100")
    assert found.seconds == approx(STEP) and not found.stragglers and not found.warnings
    for rank in found.ranks:
        assert rank.overlap == approx(3 / 4)
        figures = [(s.compute, s.overlapped, s.exposed, s.waiting, s.idle) for s in rank.steps]
        assert figures == [approx((14e-3, 4.5e-3, 1.5e-3, 0, 10e-6))] * 4
    (each,) = found.collectives
    assert each[:4] == ("allreduce", BUCKET, 4, 16)
    assert each.busbw == approx(2 * 3 / 4 * BUCKET / 1.5e-3)
    assert (
        each.expected
        == cv.estimate("allreduce", size=BUCKET, ranks=4, network="dgx-h100", library="nccl").seconds
    )
    assert "Slower than the model" in str(found)
    assert ("RCCL" in str(found)) == (style == "rccl")


@pytest.mark.parametrize("style", ["new", "old"])
@pytest.mark.parametrize("marks", [True, False])
def test_a_straggler_is_named_whatever_the_clocks_say(diagnose, style, marks):
    found = diagnose(
        pause=late(2), clock=lambda rank: [0, 9_000_000, -5000, 7000][rank], style=style, marks=marks
    )
    assert found.stragglers == [2] and "stands idle" in str(found)
    assert found.collectives[0].transfer == approx(1.5e-3)
    assert [rank.waiting > 0 for rank in found.ranks] == [True, True, False, True]


def test_the_timeline_shows_the_others_waiting_for_the_straggler(diagnose):
    timeline = diagnose(pause=late(2), clock=lambda rank: 10**7 * rank).timeline
    assert (timeline.kind, timeline.ranks, timeline.seconds) == (
        "measured",
        [0, 1, 2, 3],
        approx(STEP + 5e-3),
    )
    assert {span.kind for span in timeline.spans} == {
        "forward",
        "backward",
        "optimiser",
        "communication",
        "waiting",
    }
    assert {span.rank for span in timeline.spans if span.kind == "waiting"} == {0, 1, 3}
    sent = [span for span in timeline.spans if span.kind == "communication"]
    assert len(sent) == 16 and len({round(span.start, 7) for span in sent}) == 4


@pytest.mark.parametrize(
    ("changes", "stragglers"),
    [
        ({"clock": lambda rank: 5000 * (rank == 1)}, []),
        ({"pause": lambda rank, step: 5000 * (rank == step % 4), "steps": 12}, []),
        ({"pause": late(1, by=200)}, []),
        ({"pause": late(1, by=50_000, steps=[0])}, []),
        ({"pause": late(1), "steps": 2}, []),
        ({"pause": late(1, steps=range(0, 24, 3)), "steps": 24}, [1]),
        ({"pause": lambda rank, step: 5000 * (rank in (1, 6)), "ranks": 8}, [1, 6]),
    ],
    ids=["a clock is off", "in turn", "slightly", "once", "two steps", "every third step", "two of them"],
)
def test_only_evidence_names_a_straggler(diagnose, changes, stragglers):
    assert diagnose(**changes).stragglers == stragglers


def test_one_long_step_is_pointed_out(diagnose):
    assert "Step 2 stands out" in str(diagnose(pause=late(1, by=50_000, steps=[2])))
    assert "stands out" not in str(diagnose(pause=late(1, by=50_000)))


def on_cpus(folder, name, calls, groups=()):
    """For each rank, the milliseconds at which its calls begin and end, in each step of a second."""
    for rank, own in enumerate(calls):
        marks = [
            (label, 1000 * step + start, end - start)
            for step in range(4)
            for label, spans in {
                "aten::relu": [(0, 1)],
                f"ProfilerStep#{step}": [(0, 1000)],
                name: own,
            }.items()
            for start, end in spans
        ]
        events = [
            {"cat": "cpu_op", "name": n, "tid": n, "ts": 1000 * t, "dur": 1000 * d} for n, t, d in marks
        ]
        info = {"rank": rank, "world_size": len(calls), "pg_config": [{"ranks": each} for each in groups]}
        trace = {"distributedInfo": info, "host_name": "one", "traceEvents": events}
        (folder / f"{rank}.json").write_text(json.dumps(trace))
    return cv.diagnose(folder)


def test_a_busy_core_that_notices_every_end_late_does_not_shift_the_clock(tmp_path):
    found = on_cpus(tmp_path, "gloo:all_reduce", [[(10, 540)], [(500, 502)]])
    assert [rank.waiting for rank in found.ranks] == approx([4 * 0.49, 0])
    # In pairs, and then all four. Shifted by 7 ms, rank 3 would seem to meet rank 0 in both calls.
    calls = [[(1, 9), (10, 545)], [(8, 9), (10, 558)], [(501, 502), (503, 560)], [(15, 502), (505, 552)]]
    found = on_cpus(tmp_path, "gloo:all_reduce", calls, [[0, 1, 2, 3], [0, 1], [2, 3]])
    assert found.ranks[3].waiting == approx(4 * 0.486)


def test_a_pipeline_is_not_given_the_all_clear(tmp_path):
    said = str(on_cpus(tmp_path, "gloo:recv", [[(10, 502)], [(500, 502)]]))
    assert "Rank 1 has the least exposed communication: 8 ms, against 1.97 s" in said


def test_of_several_recordings_in_a_folder_the_last_whole_one_is_read(tmp_path):
    for turn in (1, 2, 3):
        for file in replace(JOB, steps=1).write(tmp_path, f".{turn}.json"):
            file.write_text(file.read_text().replace("ProfilerStep#", f"ProfilerStep#{turn}"))
    file.unlink()
    found = cv.diagnose(tmp_path)
    assert [rank.steps[0].step for rank in found.ranks] == [20] * 4 and "3 recordings" in found.warnings[0]


def test_one_rank_without_sizes_says_what_cannot_be_known(tmp_path):
    found = cv.diagnose(
        replace(JOB, style="old", shapes=False, pause=late(2)).write(tmp_path)[0], network="dgx-h100"
    )
    (each,) = found.collectives
    assert (each.size, each.waiting, each.transfer, each.busbw, each.expected) == (None,) * 5
    assert found.ranks[0].waiting is None and not found.stragglers
    assert "on every rank" in str(found) and "record_shapes=True" in str(found)
    for attempt in (
        lambda: cv.what_if(found, network="tcp-10g"),
        lambda: cv.tune(found),
        lambda: cv.fit(found),
    ):
        with pytest.raises(cv.InputError, match="record_shapes"):
            attempt()


def test_a_rank_held_up_by_a_missing_one_is_not_blamed(tmp_path):
    found = cv.diagnose(replace(JOB, pause=late(2)).write(tmp_path)[:2])
    assert not found.stragglers and "no file from ranks 2 and 3" in str(found)


def test_files_of_different_runs_are_doubted(tmp_path_factory):
    ours, theirs = (replace(JOB, ranks=2, per_bucket=n).write(tmp_path_factory.mktemp("job")) for n in (2, 4))
    found = cv.diagnose(ours[0], theirs[1])
    assert "not from the same steps" in found.warnings[0] and found.ranks[0].waiting is None


@pytest.mark.parametrize(("traced", "bandwidth"), [(1500, "2GB/s"), (9000, "20GB/s")])
@pytest.mark.parametrize("cap", [None, 4, 100])
def test_a_what_if_gives_the_step_of_the_changed_job(diagnose, traced, bandwidth, cap):
    network, layers = {"latency": "5us", "bandwidth": bandwidth}, min((cap or 8) // 4, 8)
    each = cv.estimate("allreduce", size=layers * 4 * 2**20, ranks=4, library="nccl", **network).seconds
    real = diagnose(transfer=round(each * 1e6), per_bucket=layers, steps=1).seconds
    # A launch is assumed to take 50 µs of the GPU, and here it takes none.
    changed = cv.what_if(diagnose(transfer=traced, steps=1), cap_mb=cap, **network)
    assert changed.seconds == approx(real, abs=250e-6 if cap else 5e-6)
    assert changed.floor == approx(STEP - 1.5e-3)


def test_a_faster_network_does_not_cure_a_straggler(diagnose):
    assert cv.what_if(diagnose(pause=late(2)), network="dgx-h100").seconds > STEP - 1.5e-3 + 5e-3


def test_tune_reads_the_gradients_and_the_network_from_a_trace(diagnose):
    tuning = cv.tune(diagnose(per_bucket=8, transfer=6000))
    assert [p.bytes for p in tuning.profile.parameters] == [4 * 2**20] * 8
    assert [p.ready for p in tuning.profile.parameters] == approx([n * 1e-3 for n in range(1, 9)])
    assert tuning.seconds(100) == approx(STEP + 4.5e-3, rel=0.01)
    assert tuning.best_cap_mb <= 4 and tuning.ranks == 4 and not tuning.warnings
    assert "smaller cap cannot be judged" in cv.tune(diagnose(shapes=False)).warnings[0]
    with pytest.raises(cv.InputError, match="name a network"):
        cv.tune(diagnose(), ranks=64)


def test_the_commands_take_a_trace(tmp_path):
    files = replace(JOB, pause=late(2)).write(tmp_path, ".pt.trace.json.gz")
    found = collviz("diagnose", *files, "--json", "--what-if", "tcp-10g", "--cap", "4").json
    assert [rank["rank"] for rank in found["ranks"]] == [0, 1, 2, 3] and found["stragglers"] == [2]
    assert found["what_if"]["seconds"] > 2 * found["seconds"]
    assert collviz("tune", tmp_path, "--network", "tcp-10g", "--json").json["ranks"] == 4
    assert collviz("fit", *files, "-o", tmp_path / "fit.json").status == 0
    # The others' wait for rank 2 is no part of what the network is credited with.
    fitted = cv.estimate("allreduce", size=BUCKET, ranks=4, network=tmp_path / "fit.json")
    assert fitted.seconds == approx(1.5e-3, rel=0.15)
    assert "would be overwritten" in collviz("diagnose", files[1], "-o", files[0]).err


def test_names_from_the_file_stay_text(tmp_path):
    name = "<img src=x onerror=alert(1)></script>$\\x$\x1b[2Jall_reduce"
    (file,) = replace(JOB, ranks=1, kernel=name).write(tmp_path)
    file.write_text(file.read_text().replace('"NVIDIA H100 80GB HBM3"', json.dumps(name)))
    done = collviz("diagnose", file, "--step", "2", "-o", tmp_path / "step.html")
    assert done.status == 0 and "onerror" in done.out and "\x1b" not in done.out
    for page in (cv.diagnose(file)._repr_html_(), (tmp_path / "step.html").read_text()):
        assert "onerror" in page and "<img src=x" not in page
