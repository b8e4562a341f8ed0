"""A routing's counts, and its modelled time against closed forms and against `estimate_inference`."""

import numpy as np
import pytest

import collviz as cv
from collviz.hardware.gpus import get_gpu
from collviz.models.kernels import memory_rate, product_rate

# Weights in one of Mixtral's experts.
EXPERT = 3 * 4096 * 14336
EVEN = cv.Routing([[t % 8, (t + 3) % 8] for t in range(32)], experts=8, ranks=4)
POPULAR = cv.Routing([[0, 1 + t % 7] for t in range(28)], experts=8, ranks=4)


def test_the_counts_of_a_small_routing():
    routing = cv.Routing([[0, 2], [2, 1], [2, 3]], experts=5, ranks=2, homes=[0, 0, 1])
    assert (routing.visits, routing.loads, routing.counts) == ([1, 1, 3, 1, 0], [5, 1], [[4, 0], [1, 1]])
    moved = routing.placed([1, 1, 0, 1, 0])
    assert (moved.counts, moved.imbalance) == ([[2, 2], [1, 1]], 1)
    assert "1 + 1 + 3 = 5" in str(routing)


def test_many_visits_cost_their_arithmetic_and_few_the_reading_of_weights():
    gpu = get_gpu("h100")
    prefill, decode = (cv.estimate_experts(POPULAR, scale=scale) for scale in (1024, 1))
    arithmetic = [2 * EXPERT * 1024 * load / product_rate(gpu) for load in (32, 8, 8, 8)]
    assert prefill.working == pytest.approx(arithmetic, rel=0.07)
    assert decode.working == pytest.approx([2 * 2 * EXPERT / memory_rate(gpu)] * 4, rel=0.05)
    assert prefill.seconds > 2 * prefill.even_seconds and decode.seconds < 1.02 * decode.even_seconds


def test_a_popular_expert_costs_what_estimate_inference_says():
    step = cv.estimate_experts(POPULAR, scale=1024)
    fair, unfair = (
        cv.estimate_inference(
            "mixtral-8x7b", expert=4, tensor=1, batch=28 * 1024, context=1, popular=share
        ).decode
        for share in (None, 1)
    )
    assert (step.dispatch, step.combine) == pytest.approx((unfair.experts.dispatch, unfair.experts.combine))
    assert 32 * (step.seconds - step.even_seconds) == pytest.approx(unfair.seconds - fair.seconds, rel=0.03)


def test_with_even_loads_nobody_waits():
    step = cv.estimate_experts(EVEN)
    assert (step.waiting, step.seconds) == pytest.approx((0, step.even_seconds))


def test_the_timeline_has_every_rank_busy_or_waiting_to_the_end():
    step = cv.estimate_experts(POPULAR.placed([0, 0, 0, 0, 1, 1, 2, 2]))
    spans = step.timeline.checked().spans
    assert np.bincount([s.rank for s in spans], [s.end - s.start for s in spans]) == pytest.approx(
        step.seconds
    )
    waited = sum(s.end - s.start for s in spans if s.kind == "waiting")
    assert step.working[3] == 0 and waited == pytest.approx(4 * step.waiting * step.seconds)


def test_hardware_that_deepep_was_not_measured_on_gets_a_warning():
    assert "slower here" in str(cv.estimate_experts(EVEN, gpu="a100"))
    assert "slower here" not in str(cv.estimate_experts(EVEN))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"chosen": []}, "a row of experts for each token"),
        ({"chosen": [0, 1]}, "a row of experts for each token"),
        ({"chosen": [[0], [1, 2]]}, "one length"),
        ({"chosen": [[0.7, 0.3]]}, "whole numbers"),
        ({"chosen": [[0, 4]]}, "from 0 to 3"),
        ({"chosen": [[0, 1], [2, 2]]}, "Token 1 chose one expert twice"),
        ({"homes": [0, 1]}, "but has 2"),
        ({"placement": [0, 1, 2, 0]}, "from 0 to 1"),
        ({"labels": "ab"}, "one label for each"),
    ],
)
def test_a_bad_routing_is_named(given, message):
    with pytest.raises(cv.InputError, match=message):
        cv.Routing(**{"chosen": [[0, 1]], "experts": 4, "ranks": 2} | given)


def test_a_bad_estimate_is_named():
    with pytest.raises(cv.InputError, match="has no experts"):
        cv.estimate_experts(EVEN, "llama-3-8b")
    with pytest.raises(cv.InputError, match="Expected a Routing"):
        cv.estimate_experts([[0, 1]])


def test_receiving_by_a_row_of_the_counts_is_pointed_to_the_column():
    @cv.algorithm("alltoallv")
    def by_rows(comm, data, *, counts=None):
        block, peer = data.split(counts[comm.rank]), 1 - comm.rank
        with comm.step("exchange"):
            comm.send(block[peer], to=peer)
            comm.recv(block[peer], source=peer)

    assert "by its column" in " ".join(str(cv.check(by_rows.options(counts=[[1, 3], [2, 2]]), 2)).split())
