"""The explorer's controls, and what its picture says."""

from itertools import cycle, product

import pytest

import collviz as cv
from collviz.basics.units import format_time
from collviz.models.architectures import ARCHITECTURES


@pytest.fixture
def explorer():
    return cv.explore_inference()


def words_in(explorer):
    return [
        " ".join(t.get_text().split()) for axes in explorer.figure.axes for t in axes.texts if t.get_visible()
    ]


def test_the_picture_shows_the_estimate_for_the_controls(explorer):
    explorer.set(model="llama-3-8b", gpu="a100", ranks=4, batch=48, context=512)
    expected = cv.estimate_inference("llama-3-8b", gpu="a100", ranks=4, batch=48, context=512)
    assert explorer.estimate.as_dict() == expected.as_dict()
    words = words_in(explorer)
    for phase in (expected.decode, expected.prefill):
        assert {format_time(phase[name].seconds) for name in phase} <= set(words)
        assert set(phase.unavailable.values()) <= set(words)


def test_the_engine_and_the_precision_are_controls(explorer):
    assert "TensorRT-LLM only" in words_in(explorer)
    explorer.set(engine="trtllm", bits="8-bit weights, 8-bit KV cache")
    expected = cv.estimate_inference("qwen2.5-72b", engine="tensorrt-llm", weight_bits=8, kv_bits=8)
    assert explorer.estimate.as_dict() == expected.as_dict()
    assert "TensorRT-LLM only" not in words_in(explorer)


def test_nothing_is_left_over_from_the_last_setting(explorer):
    first = words_in(explorer)
    explorer.set(model="qwen2.5-7b", ranks=16)
    assert "28 heads do not split 16 ways" in words_in(explorer)
    explorer.set(model="qwen2.5-72b", ranks=8)
    assert words_in(explorer) == first


def test_every_interconnect_draws_at_the_ends_of_the_sliders(explorer):
    networks = [value for _, value in explorer._controls["network"].options]
    ends = [(1, 1, 16), (16, 1024, 131_072)]
    for model, (network, (ranks, batch, context)) in zip(cycle(ARCHITECTURES), product(networks, ends)):
        explorer.set(model=model, network=network, ranks=ranks, batch=batch, context=context)
        assert (explorer.estimate.model, explorer.estimate.ranks) == (ARCHITECTURES[model], ranks)


def test_a_network_of_ones_own_keeps_its_nodes_as_the_ranks_change():
    explorer = cv.explore_inference("llama-3-70b", network="aws-p4d", nodes=2, ranks=8)
    explorer.set(ranks=16)
    assert explorer.estimate.setting.startswith("4 nodes of 4 ranks on nvlink3")
    assert explorer.estimate.gpu.name == "a100-40gb"
