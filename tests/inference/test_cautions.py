"""That an estimate says when it cannot be trusted, and that its times move the way that physics says."""

from itertools import pairwise

import pytest

import collviz as cv
from collviz.models.architectures import NAMES
from tests.support.cli import collviz


def test_weights_that_leave_no_room_to_work_do_not_fit():
    estimate = cv.estimate_inference("deepseek-v3", gpu="h100", ranks=8)
    assert estimate.memory.held < estimate.memory.capacity and not estimate.memory.fits
    assert estimate.warnings[0].startswith("It does not fit") and "Each token takes" not in str(estimate)
    assert cv.estimate_inference("deepseek-v3", gpu="h200", ranks=8).band


def test_json_says_that_a_set_up_does_not_run_and_gives_it_no_range():
    small, enough = (collviz("inference", "llama-3-70b", "--ranks", ranks, "--json").json for ranks in (1, 2))
    assert (small["runs"], small["band"]) == (False, None)
    assert enough["runs"] and enough["band"] and enough["warnings"] == []


@pytest.mark.parametrize(
    ("model", "options", "warning"),
    [
        (
            "llama-3-70b",
            {"ranks": 2, "batch": 16, "context": 4096},
            "tight fit: weights and KV cache take 95%",
        ),
        ("llama-3-8b", {"context": 10**6}, "Few models take 1,000,000 tokens"),
        ("llama-3-8b", {"batch": 16, "context": 4096}, "range is for prompts up to 1,024"),
        ("gemma-3-27b", {"context": 10**6}, "positions for only 131,072"),
        ("llama-3-8b", {"weight_bits": 13, "kv_bits": 1}, "13-bit weights and a KV cache of 1 bit"),
        ("llama-3-8b", {"gpu": "l40s", "network": "nvlink3"}, "comes with pcie4"),
        ("llama-3-8b", {"gpu": "a100", "network": "gb200-nvl72"}, "comes with nvlink3"),
        ("mixtral-8x7b", {"expert": 8, "tensor": 1, "batch": 3}, "5 of the 8 copies of attention are idle"),
        ("deepseek-v3", {"network": "gb200-nvl72", "ranks": 72}, "with expert=72 and tensor=1"),
    ],
)
def test_a_doubtful_set_up_opens_with_a_warning(model, options, warning):
    assert warning in cv.estimate_inference(model, **options).warnings[0]


@pytest.mark.parametrize("gpu", ["a100", "l40s", "h100-pcie", "h200", "b300", "gb200"])
def test_a_gpu_in_its_own_node_needs_no_warning(gpu):
    assert cv.estimate_inference("llama-3-8b", gpu=gpu, weight_bits=4, kv_bits=8).warnings == []


@pytest.mark.parametrize(
    ("options", "unlike"),
    [
        ({"ranks": 16}, "more than 8 GPUs"),
        ({"network": "roce-100g"}, "GPUs in several nodes"),
        ({"gpu": "l40s"}, "GPUs without NVLink"),
        ({"context": 100_000}, "so long a context"),
        ({"weight_bits": 2}, "this precision"),
        ({"popular": 0.9}, "a popular expert"),
    ],
)
def test_there_is_no_range_where_nothing_like_it_was_measured(options, unlike):
    estimate = cv.estimate_inference("mixtral-8x7b", **options)
    assert estimate.band is None and f"did not have {unlike}" in " ".join(str(estimate).split())


def test_four_bit_weights_have_a_range_only_where_they_are_multiplied_as_they_are():
    hopper, blackwell = (cv.estimate_inference("llama-3-70b", gpu=g, weight_bits=4) for g in ("h100", "b200"))
    assert hopper.band is None and blackwell.band


@pytest.mark.parametrize("name", NAMES)
def test_more_work_takes_longer_and_no_token_beats_the_memory(name):
    def estimate(**load):
        return cv.estimate_inference(name, gpu="b200", ranks=4, **load)

    for key, values in [("batch", (1, 8, 512)), ("context", (16, 1024, 65_536)), ("kv_bits", (4, 8, 16))]:
        for less, more in pairwise(estimate(**{key: value}) for value in values):
            assert less.decode.seconds < more.decode.seconds and less.memory.held < more.memory.held
            assert less.prefill.seconds <= more.prefill.seconds
    one = estimate(weight_bits=16)
    read = 2 * (one.model.active_parameters - one.model.vocabulary * one.model.hidden)
    assert one.decode.seconds > read / (4 * one.gpu.memory_bandwidth)
