"""The overlap timeline and the tuner, against closed forms and an independent clock."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import collviz as cv
from collviz.training.ddp.costs import Calibration, Costs, Prices
from collviz.training.ddp.overlap import Overlap, Switches
from collviz.training.ddp.tuning import with_trials
from collviz.training.profiles.shapes import toy_model

MIB = 2**20
TEN = toy_model(layers=10, layer_size="10MiB", backward=1.0)


def on_two_ranks(model, bandwidth, latency=0, bucket_overhead=0, **options):
    """A ring of two sends each byte once, so its algorithm bandwidth is the link's."""
    link = cv.Link(latency=latency, bandwidth=bandwidth)
    return cv.tune(
        model, ranks=2, network=link, algorithm="allreduce/ring", bucket_overhead=bucket_overhead, **options
    )


def test_the_square_root_rule_is_reproduced():
    tuning = on_two_ranks(
        toy_model(layers=4000, layer_size="1MB", backward=0.2), "100GB/s", bucket_overhead="4us"
    )
    for megabytes in (10, 40, 200):
        expected = megabytes * 1e6 / 100e9 + 4e-6 * 4000 / megabytes
        assert tuning.seconds(f"{megabytes}MB") - 0.3 == pytest.approx(expected)
    assert tuning.square_root_mb * MIB == pytest.approx(40e6, rel=0.01)
    even = [megabytes for megabytes in range(1, 4001) if 4000 % megabytes == 0]
    assert min(even, key=lambda megabytes: tuning.seconds(f"{megabytes}MB")) == 40


def test_a_slow_network_works_without_a_break_from_the_first_bucket():
    step = on_two_ranks(TEN, 10 * MIB, latency=0.25).step(20)
    assert [(b.ready, b.start, b.end) for b in step.buckets] == [
        pytest.approx((0.7 + 0.2 * k, 0.7 + 2.5 * k, 3.2 + 2.5 * k)) for k in range(5)
    ]
    assert (step.seconds, step.exposed, step.overhead) == pytest.approx((13.2, 11.7, 0))
    assert [(layer.bucket, layer.end) for layer in step.layers] == [
        pytest.approx((k // 2, 0.6 + k / 10)) for k in range(10)
    ]


def test_switches():
    assert on_two_ranks(TEN, 100 * MIB).seconds(100) == pytest.approx(2.5)
    assert on_two_ranks(TEN, 100 * MIB, compress=True).seconds(100) == pytest.approx(2.0)
    assert on_two_ranks(TEN, 100 * MIB, accumulation=4).seconds(100) == pytest.approx(7.0)
    copying = replace(TEN, copy_per_byte=0.1 / TEN.bytes, measured_optimiser=0.0)
    assert on_two_ranks(copying, 100 * MIB).seconds(100) == pytest.approx(2.7)
    assert on_two_ranks(copying, 100 * MIB, gradient_as_bucket_view=True).seconds(100) == pytest.approx(2.6)


def test_the_optimiser_runs_once_after_the_last_bucket():
    updating = replace(TEN, measured_optimiser=0.25)
    step, bare = (
        on_two_ranks(updating, 100 * MIB, accumulation=4, optimiser=on).step(100) for on in (True, False)
    )
    assert (step.seconds, step.compute, bare.seconds) == pytest.approx((7.25, 6.25, 7.0))
    assert (step.buckets, step.exposed, step.overhead) == (bare.buckets, bare.exposed, 0)


def test_a_full_bucket_waits_for_those_before_it():
    backwards = replace(TEN, parameters=tuple(p._replace(position=k) for k, p in enumerate(TEN.parameters)))
    step = on_two_ranks(backwards, 100 * MIB, find_unused_parameters=True).step(10)
    assert {round(bucket.ready, 9) for bucket in step.buckets} == {1.5}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.01, 0.5), st.floats(1, 3), st.floats(0, 1), st.sampled_from([1, 2, 5, 10]))
def test_stolen_time_agrees_with_a_ticking_clock(alone, slowdown, theft, per_bucket):
    busy, tick = alone * slowdown, 2e-4
    costs = Costs(Calibration("", np.array([1e12]), Prices(*np.array([[alone], [busy], [busy * theft]]))), 2)
    now = work = sent = 0.0
    while sent < 10 // per_bucket:
        queued = sent < min(work, 1) * 10 // per_bucket
        sent += queued * tick / (busy if work < 1 else alone)
        work += tick * (1 - theft * queued)
        now += tick
    assert Overlap(TEN, costs, Switches()).seconds([10 * per_bucket]) == [pytest.approx(0.5 + now, abs=0.01)]


def test_any_algorithm_and_a_fit_set_the_price_of_a_bucket():
    @cv.algorithm("allreduce")
    def mine(comm, data):
        cv.get_algorithm("allreduce/tree")(comm, data)

    bucket = cv.tune(TEN, ranks=8, network="roce-25g", algorithm=mine).step(100).buckets[0]
    simulated = cv.simulate(mine, ranks=8, size="100MiB", network="roce-25g").seconds
    assert bucket.end - bucket.start == pytest.approx(simulated)
    fit = cv.fit([(4**k, 1e-4 + 4**k / 1e9) for k in range(4, 15)], ranks=4)
    bucket = cv.tune(TEN, ranks=4, network=fit).step(100).buckets[0]
    assert bucket.end - bucket.start == pytest.approx(100 * MIB / 1e9, rel=0.05)


def time_of_a_bucket(model, **where):
    tuning = cv.tune(model, **where)
    bucket = tuning.step(0).buckets[0]
    return tuning, bucket.bytes, bucket.end - bucket.start


@pytest.mark.parametrize("ranks", [8, 16])
def test_a_bucket_on_gpus_takes_what_nccl_takes(ranks):
    small = toy_model(layers=2, layer_size="16KiB", backward="1ms")
    tuning, _, seconds = time_of_a_bucket(small, network="dgx-h100", ranks=ranks)
    nccl = cv.estimate("allreduce", size="16KiB", ranks=ranks, network="dgx-h100", library="nccl")
    assert seconds == pytest.approx(nccl.seconds) and "NCCL" in tuning.setting


@pytest.mark.parametrize(
    ("model", "network", "library"),
    [
        ("resnet-50", "infiniband-ndr", "nccl"),
        ("resnet-50", "tcp-25g", "nccl"),
        ("resnet-50", cv.Link(latency="2us", bandwidth="50GB/s"), "textbook"),
        (TEN, "infiniband-ndr", "textbook"),
    ],
)
def test_a_real_gpu_on_a_real_fabric_runs_nccl(model, network, library):
    tuning, size, seconds = time_of_a_bucket(model, network=network, ranks=8)
    assert seconds == pytest.approx(cv.estimate(size=size, ranks=8, network=network, library=library).seconds)
    assert library in tuning.setting.lower()


def test_a_named_algorithm_stays_itself_and_says_that_nccl_differs():
    where = {"network": "dgx-h100", "ranks": 16}
    tuning, size, seconds = time_of_a_bucket("resnet-50", algorithm="allreduce/ring", **where)
    assert seconds == pytest.approx(cv.estimate("allreduce/ring", size=size, **where).seconds)
    assert "NCCL's allreduce differs" in str(tuning) and "NCCL" not in str(on_two_ranks(TEN, "1GB/s"))


def test_nccl_s_latency_is_not_added_to_the_overhead_of_a_bucket():
    tuning = cv.tune(toy_model(layers=101, layer_size="4KiB", backward="1s"), network="dgx-h100", ranks=16)
    assert (tuning.seconds(0) - tuning.seconds("400KiB")) / 99 == pytest.approx(50e-6, rel=0.02)
    tuning = cv.tune(TEN, network="dgx-h100", ranks=8)
    whole = cv.estimate(size=TEN.bytes, network="dgx-h100", ranks=8, library="nccl").seconds
    assert tuning.square_root_mb * MIB == pytest.approx(TEN.bytes * math.sqrt(50e-6 / whole), rel=0.02)


def test_the_advice_follows_from_the_curve():
    tuning = on_two_ranks(
        toy_model(layers=100, layer_size="256KiB", backward=0.03), "1GB/s", bucket_overhead="100us"
    )
    times, (low, high) = dict(tuning.curve), tuning.near_best_mb
    assert times[tuning.best_cap_mb] == pytest.approx(min(times.values()))
    assert [cap for cap in times if times[cap] <= 1.02 * tuning.best_seconds] == [
        c for c in times if low <= c <= high
    ]
    assert tuning.gain > 0.2 and not tuning.hardly_matters and "Set the cap" in str(tuning)
    settings_in = {"DistributedDataParallel": lambda model, **given: given, "model": None}
    exec(tuning.lines["ddp"], settings_in)
    assert settings_in["model"] == {"bucket_cap_mb": tuning.best_cap_mb}
    trainer = eval(tuning.lines["trainer"], {"TrainingArguments": lambda _, **given: given})
    assert type(trainer["ddp_bucket_cap_mb"]) is int and trainer["ddp_find_unused_parameters"] is False


def test_the_trainer_line_uses_real_arguments():
    from transformers import TrainingArguments

    tuning = cv.tune(
        "gpt-2", ranks=16, network="infiniband-ndr", static_graph=True, accumulation=2, bucket_overhead="5ms"
    )
    given = eval(tuning.lines["trainer"], {"TrainingArguments": lambda _, **given: given})
    assert len(given) == 4 and given.keys() <= TrainingArguments.__dataclass_fields__.keys()


def test_warnings_appear_only_where_they_apply():
    def said(model, network="dgx-h100"):
        return str(cv.tune(model, ranks=16, network=network))

    cpu = replace(TEN, kind="measured", parameters=tuple(p._replace(device="cpu") for p in TEN.parameters))
    assert "would not fit" in said("llama-3-8b") and "would not fit" not in said("llama-1b")
    assert "on a CPU" in said(cpu) and "on a CPU" not in said(cpu, "tcp-10g") + said(TEN)
    assert "hardly matters" in said("llama-1b")
    narrow_valley = cv.tune("resnet-50", ranks=8, network="infiniband-ndr")
    assert narrow_valley.keeps_default and "hardly matters" not in str(narrow_valley)
    late = toy_model(layers=10, layer_size="1MB", backward=0.01, embedding="1GB")
    assert "embedding (954 MiB) is ready late" in said(late) and "cannot keep up" in said("gpt-2", "tcp-10g")


def test_the_break_even_premium_makes_a_sample_cost_the_same():
    links = {name: cv.Link(latency=0, bandwidth=rate * MIB) for name, rate in [("fast", 1000), ("slow", 10)]}
    fast, slow = cv.compare(TEN, networks=links, nodes=2, algorithm="allreduce/ring", bucket_overhead=0)
    assert (fast.seconds, slow.seconds) == pytest.approx((1.51, 10.6))
    assert (fast.efficiency, slow.premium) == pytest.approx((1.5 / 1.51, 0))
    assert math.isclose((1 + fast.premium) * fast.seconds, slow.seconds)


@pytest.mark.parametrize(("factor", "said"), [(1.05, None), (0.7, "30% less"), (1.5, "50% more")])
def test_a_change_in_the_machine_s_speed_is_told_but_moves_no_prediction(factor, said):
    tuning = on_two_ranks(TEN, "1GB/s", accumulation=2)
    checked = with_trials(tuning, tuning, [None], [[4.0], [2 * TEN.seconds * factor]])
    assert checked.drift == pytest.approx(factor - 1)
    assert checked.trials[0].predicted == tuning.default_seconds
    assert said in str(checked) if said else "own speed" not in str(checked)
