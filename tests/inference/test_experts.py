"""Mixtures of experts in inference: against drawn routings, counts made in other ways, and published times."""

import importlib
import json

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import collviz as cv
from collviz.costs.libraries import deepep
from collviz.models.architectures import get_architecture
from collviz.models.families import MIXTURES
from collviz.models.routing import Spread, load_of
from collviz.models.transformer import forward_kernels
from tests.support import needs
from tests.support.cli import collviz
from tests.support.configs import small_config


@pytest.mark.parametrize(
    ("name", "groups", "tokens", "popular"),
    [
        ("mixtral-8x7b", 1, 3, None),
        ("mixtral-8x7b", 4, 2, None),
        ("deepseek-v3", 8, 1, None),
        ("deepseek-v3", 8, 16, None),
        ("deepseek-v3", 32, 128, None),
        ("gpt-oss-120b", 4, 64, None),
        ("qwen3-30b-a3b", 16, 128, 0.75),
    ],
)
def test_expected_loads_agree_with_drawn_routings(name, groups, tokens, popular):
    model, random = get_architecture(name), np.random.default_rng(0)
    scores = random.random((100, tokens, model.experts))
    if popular:
        scores[..., 0] = np.where(scores[..., 0] < popular, -1, 2)
    chosen = scores <= np.sort(scores)[..., model.top_k - 1, None]
    visits = chosen.sum(1).reshape(100, groups, -1)
    touched = (visits > 0).sum(2)
    drawn = [touched.sum(1), touched.max(1), visits.sum(2), visits.sum(2).max(1)]
    load = load_of(model, Spread(groups, groups, groups, popular), tokens)
    assert load == pytest.approx([counts.mean() for counts in drawn], rel=0.08)


@pytest.mark.parametrize("family", MIXTURES)
def test_one_gpu_holds_every_parameter_once(family):
    estimate = cv.estimate_inference(small_config(family), ranks=1)
    assert estimate.memory.weights == 2 * estimate.model.parameters


@pytest.mark.parametrize("family", ["deepseek_v3", "qwen3_moe", "glm4_moe"])
def test_products_and_cache_are_those_of_a_real_pass(family):
    transformers = pytest.importorskip("transformers")
    fields, tokens = small_config(family), 7
    config = transformers.AutoConfig.for_model(**fields, n_group=1, topk_group=1)
    real = transformers.AutoModelForCausalLM.from_config(config, experts_implementation="eager")
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        cache = real(torch.arange(3, 3 + tokens)[None], logits_to_keep=1).past_key_values
    work = forward_kernels(get_architecture(fields), 1, 1, tokens, tokens)
    counted = counter.get_flop_counts()["Global"][torch.ops.aten.mm]
    assert sum(kernel.flops for kernel in work if not kernel.attends) == pytest.approx(counted)
    numbers = sum(layer.keys.numel() + layer.values.numel() for layer in cache.layers)
    assert cv.estimate_inference(fields, ranks=1, context=tokens).memory.kv_cache == 2 * numbers


def test_a_latent_cache_is_divided_by_copies_of_attention_but_not_by_heads():
    def cache(**options):
        return cv.estimate_inference("deepseek-v3", batch=8, context=1000, **options).memory.kv_cache

    assert cache(ranks=1) == cache(ranks=8) == 8 * 1000 * 61 * 576 * 2 == 8 * cache(expert=8, tensor=1)


def test_windows_and_chunks_bound_the_cache_and_the_attention():
    assert cv.estimate_inference("gpt-oss-120b", ranks=1).memory.kv_cache == 18 * (2048 + 128) * 2 * 512 * 2
    fields = small_config("llama4_text") | {"attention_chunk_size": 16, "num_hidden_layers": 3}
    position = np.arange(40)
    mask = (position[:, None] >= position) & (position[:, None] // 16 == position // 16)
    work = forward_kernels(get_architecture(fields), 1, 1, 40, 40)
    assert sum(kernel.flops for kernel in work if kernel.attends) == 3 * mask.sum() * 4 * 8 * 128


def test_whole_experts_take_the_same_room_but_wait_for_the_busiest_gpu():
    sliced, whole = (cv.estimate_inference("qwen3-235b-a22b", ranks=8, expert=n, batch=4) for n in (1, 8))
    assert sliced.memory == whole.memory and whole.decode.seconds > sliced.decode.seconds
    assert whole.decode.experts.dispatch == 0 and "no all-to-all is needed" in str(whole)


def test_a_popular_expert_slows_whole_experts_and_not_sliced_ones():
    def slowing(**options):
        even, uneven = (
            cv.estimate_inference("qwen3-30b-a3b", batch=64, popular=share, **options) for share in (None, 1)
        )
        return uneven.prefill.seconds / even.prefill.seconds

    assert slowing(ranks=8) == pytest.approx(1, abs=0.01) and slowing(expert=32) > slowing(expert=8) > 1.05


def test_tokens_travel_faster_within_a_rack_than_between_nodes():
    rack, nodes = (
        cv.estimate_inference("deepseek-v3", network=name, expert=64, batch=64 * 128).decode
        for name in ("gb200-nvl72", "dgx-b200")
    )
    # No exchange beats the wire: seven eighths of the 16-bit results cross a 400 Gb/s NIC.
    assert nodes.experts.combine > 128 * 8 * 7168 * 2 * 7 / 8 / 50e9 > 4 * rack.experts.combine
    assert rack[rack.best].alltoall >= 58 * (rack.experts.dispatch + rack.experts.combine)


def test_an_oversubscribed_fabric_slows_an_exchange_that_leaves_the_leaf():
    def combine(ranks, ratio):
        cluster = cv.get_network("dgx-h100", oversubscription=ratio)
        return deepep.exchange(
            cluster, cluster.gpu, ranks, tokens=128, hidden=7168, top_k=8, experts=256
        ).combine

    assert combine(16, 4) == combine(16, 1) and combine(256, 4) > 3 * combine(256, 1)


def test_blocks_of_fp8_that_stop_slicing_allow_whole_experts():
    assert "expert=8" in cv.estimate_inference("minimax-m2", ranks=8).obstacle
    assert cv.estimate_inference("minimax-m2").ranks == 4
    assert cv.estimate_inference("minimax-m2", expert=8).memory.fits


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("llama-3-8b", {"expert": 2}, "has no experts"),
        ("mixtral-8x7b", {"expert": 16}, "8 experts cannot be spread"),
        ("mixtral-8x7b", {"expert": 3, "ranks": 8}, "does not divide ranks"),
        ("mixtral-8x7b", {"expert": 4, "ranks": 8, "tensor": 2}, "expert must be 8"),
        ("mixtral-8x7b", {"popular": 0.1}, "from 0.25"),
        ("mixtral-8x7b", {"popular": float("nan")}, "from 0.25"),
        ("mixtral-8x7b", {"expert": 0}, "at least 1"),
    ],
)
def test_a_spread_that_makes_no_sense_is_refused(model, options, message):
    with pytest.raises(cv.InputError, match=message):
        cv.estimate_inference(model, **options)


def test_the_explorer_keeps_a_spread_as_the_controls_move():
    explorer = cv.explore_inference("mixtral-8x7b", expert=8, tensor=2, popular=0.6)
    assert explorer.estimate.spread == (8, 8, 2, 0.6)
    assert "all-to-all" in [text.get_text() for text in explorer.figure.legends[0].texts]
    explorer.set(ranks=4, experts="whole, with copies of attention", popular="none")
    expected = cv.estimate_inference("mixtral-8x7b", expert=4, tensor=1)
    assert explorer.estimate.as_dict() == expected.as_dict()
    texts = [text.get_text() for axes in explorer.figure.axes for text in axes.texts if text.get_visible()]
    assert {"tensor = 2", "With 1 sequence, 3 of the 4 copies of attention are idle."} <= set(texts)
    explorer.set(model="deepseek-v3")
    assert explorer.estimate.model.latent
    explorer.set(model="llama-3-8b")
    assert explorer.estimate.spread == (4, 1, 4, None)


def test_the_command_spreads_experts_unevenly_over_a_whole_rack():
    arguments = ["--network", "gb200-nvl72", "--expert", 72, "--tensor", 2, "--popular", 0.5, "--batch", 288]
    found = json.loads(collviz("inference", "deepseek-r1", *arguments, "--json").out)
    assert (found["ranks"], found["tensor"], found["decode"]["tokens"]) == (72, 2, 8)
    assert found["decode"]["experts"]["busiest_touched"] == pytest.approx(4, rel=0.01)


@pytest.fixture
def published(monkeypatch):
    needs.reference_data("measured/inference")
    monkeypatch.syspath_prepend(needs.ROOT / "benchmarks")
    return importlib.import_module("experts")


@pytest.mark.reference_data
def test_dispatch_and_combine_on_the_tables_left_out(published):
    for gpu in ("gb200", "h200", "h800"):
        left_out = [one for one in published.sendings() if one.gpu == gpu and not one.calibrates]
        assert (np.median(abs(published.exchange_ratios(left_out) - 1), axis=0) < 0.25).all()


@pytest.mark.reference_data
def test_time_per_token_on_the_runs_left_out(published):
    ratios = published.token_ratios([run for run in published.runs() if run.light and not run.calibrates])
    assert len(ratios) > 200 and np.median(abs(ratios - 1)) < 0.25
