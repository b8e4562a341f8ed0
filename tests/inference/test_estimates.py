"""The GPU model against closed forms, published constants, torch's own count of FLOPs, and public logs."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import collviz as cv
from collviz import Decoder
from collviz.costs.libraries.nccl import Nccl
from collviz.inference.engines import ENGINES
from collviz.inference.shard import Shard
from collviz.measurements.logs.samples import sample_log
from collviz.models.architectures import ARCHITECTURES
from collviz.models.transformer import forward_kernels
from tests.support.cli import collviz

KIB, MIB = 2**10, 2**20
KV_KIB = {"qwen2.5-7b": 56, "qwen2.5-72b": 320, "qwen3-8b": 144, "qwen3-32b": 256, "llama-3-8b": 128}
KV_KIB |= {"llama-3-70b": 320, "chatglm-6b": 448, "chatglm2-6b": 28, "gpt-2": 36}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_one_gpu_holds_every_weight_and_the_whole_cache(name):
    memory = cv.estimate_inference(name, ranks=1, batch=3, context=100).memory
    assert memory.kv_per_token == KV_KIB[name] * KIB
    assert memory.kv_cache == 300 * memory.kv_per_token
    assert memory.weights == 2 * ARCHITECTURES[name].parameters


def test_multi_query_attention_shrinks_the_cache_but_not_the_allreduce():
    old, new = (cv.estimate_inference(name, ranks=2, batch=8) for name in ("chatglm-6b", "chatglm2-6b"))
    assert old.memory.kv_cache == 16 * new.memory.kv_cache
    assert old.decode.size == new.decode.size == 8 * 4096 * 2
    assert old.decode["one_shot"].allreduce == new.decode["one_shot"].allreduce
    # Its two KV heads cannot be divided further, so more ranks hold copies.
    assert new.with_ranks(8).memory.kv_cache == new.memory.kv_cache
    assert old.with_ranks(8).memory.kv_cache == old.memory.kv_cache / 4


@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_flops_of_a_decode_step_are_those_that_torch_counts(ranks):
    decoder = Decoder()
    model, shard = decoder.architecture, Shard(decoder.architecture, decoder.weights, 0, ranks)
    shard.head = shard.head[: model.vocabulary // ranks]
    shard.forward(torch.ones(3, 19, dtype=torch.long))
    with (
        torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
        FlopCounterMode(display=False) as count,
    ):
        shard.forward(torch.ones(3, 1, dtype=torch.long))
    assert sum(work.flops for work in forward_kernels(model, ranks, 3, 1, 20, 16)) == count.get_total_flops()


@pytest.mark.parametrize("window", [None, 5])
def test_a_prefill_does_the_arithmetic_of_decoding_every_token(window):
    model = replace(ARCHITECTURES["qwen3-32b"], window=window, windowed_layers=40 * bool(window))

    def in_layers(new, context):
        return sum(work.flops for work in forward_kernels(model, 4, 2, new, context, 16)[:-1])

    assert in_layers(12, 12) == sum(in_layers(1, context) for context in range(1, 13))


def test_decode_reads_the_weights_and_prefill_multiplies_by_them():
    estimate = cv.estimate_inference("llama-3-70b", gpu="a100", ranks=8, context=512)
    used = 70.55e9 - 128256 * 8192
    assert estimate.decode["ring"].memory == pytest.approx(2 * used / 8 / (0.8 * 2e12), rel=0.02)
    assert estimate.prefill["ring"].compute == pytest.approx(2 * used * 512 / 8 / (0.95 * 271e12), rel=0.02)
    assert estimate.decode.allreduces == 160
    halved = cv.estimate_inference("llama-3-70b", gpu="a100", ranks=8, context=512, weight_bits=8)
    assert halved.decode["ring"].memory == pytest.approx(estimate.decode["ring"].memory / 2, rel=0.03)


@pytest.mark.parametrize(
    ("model", "options", "strategy", "reason"),
    [
        ("qwen2.5-72b", {"gpu": "a100"}, "user_buffers", "Hopper or later with NVSwitch.*Ampere"),
        ("qwen2.5-72b", {"network": "dgx-a100"}, "nvls", "Ampere"),
        ("qwen2.5-72b", {"gpu": "h100-pcie"}, "user_buffers", "NVSwitch.*pcie5"),
        ("qwen2.5-72b", {"gpu": "a100"}, "symmetric", "Ampere"),
        ("qwen2.5-72b", {"network": "pcie5"}, "one_shot", "needs NVLink"),
        ("qwen2.5-72b", {"ranks": 16}, "user_buffers", "2 nodes"),
        ("qwen2.5-72b", {"network": "roce-100g"}, "two_shot", "8 nodes"),
        ("qwen2.5-72b", {"network": "roce-100g", "gpu": "h100"}, "nvls", "8 nodes"),
        ("qwen2.5-72b", {"batch": 7}, "two_shot", "a token for each of the 8 ranks"),
        ("qwen2.5-72b", {"batch": 4097}, "one_shot", "64 MiB workspace"),
        ("qwen2.5-72b", {"batch": 4097, "ranks": 2}, "two_shot", "64 MiB workspace"),
        ("qwen2.5-7b", {"ranks": 8}, "ring", "28 heads do not split 8 ways"),
        ("qwen2.5-7b", {"ranks": 7}, "ring", "4 KV heads"),
        ("chatglm-6b", {}, "user_buffers", "LayerNorm"),
        (replace(ARCHITECTURES["llama-3-8b"], mlp_bias=True), {}, "user_buffers", "bias"),
    ],
)
def test_a_strategy_that_is_not_available_says_why(model, options, strategy, reason):
    decode = cv.estimate_inference(model, **options).decode
    assert strategy not in decode
    with pytest.raises(cv.InputError, match=reason):
        decode[strategy]


def test_qwen_has_every_strategy_on_hopper_just_inside_the_limits():
    for batch in (8, 4096):
        assert cv.estimate_inference("qwen2.5-72b", batch=batch).decode.unavailable == {}


@pytest.mark.parametrize(
    ("ranks", "strategy", "algorithm"),
    [
        (8, "nccl", None),
        (8, "ring", "Ring"),
        (8, "nvls", "NVLS"),
        (16, "tree", "Tree"),
        (16, "nvls", "NVLSTree"),
    ],
)
def test_nccls_strategies_take_the_times_of_the_one_model(ranks, strategy, algorithm):
    estimate = cv.estimate_inference("llama-3-70b", network="dgx-h200", ranks=ranks)
    assert estimate.gpu.name == "h200"
    sizes = np.array([16 * KIB, 64 * MIB])
    alone = Nccl(algorithm).seconds("allreduce", sizes, cv.get_network("dgx-h200"), ranks)
    assert estimate.allreduce_seconds(sizes, strategy) == pytest.approx(alone)


def test_the_hosts_of_an_nvlink_domain_are_like_one_node():
    rack = cv.estimate_inference("llama-3-70b", network="gb200-nvl72", ranks=16, batch=16)
    node = cv.estimate_inference("llama-3-70b", network=rack.cluster.inside, gpu="gb200", ranks=16, batch=16)
    assert rack.decode.unavailable == {}
    for strategy in ("one_shot", "two_shot", "user_buffers"):
        assert rack.decode[strategy] == pytest.approx(node.decode[strategy])
    halves = cv.estimate_inference("llama-3-70b", network="gb200-nvl72", ranks=16, nodes_per_domain=2)
    assert "span 2 NVLink domains" in halves.decode.unavailable["one_shot"]


@pytest.mark.parametrize(("link", "name"), [("nvlink4", "pcie5"), ("pcie5", "nvlink4")])
def test_a_links_name_changes_no_time(link, name):
    own = cv.get_network(link).inside
    first, renamed = (
        cv.estimate_inference("qwen3-8b", network=n).decode for n in (own, replace(own, name=name))
    )
    assert first.times == renamed.times


@pytest.mark.parametrize("engine", ["vllm", "tensorrt-llm"])
def test_the_two_kernels_tie_at_the_crossover(engine):
    estimate = cv.estimate_inference("llama-3-70b", engine=engine)
    sizes = estimate.crossover.modelled * np.array([0.5, 1, 2])
    below, at, above = np.divide(
        *(estimate.allreduce_seconds(sizes.round(), name) for name in ("one_shot", "two_shot"))
    )
    assert below < 1 < above and at == pytest.approx(1, rel=0.002)


@pytest.mark.parametrize("gpu", ["a100", "h100"])
@pytest.mark.parametrize(("p", "tensorrt_llm", "vllm"), [(4, 1_000_000, 512 * KIB), (8, 500_000, 256 * KIB)])
def test_the_crossover_is_near_vllms(gpu, p, tensorrt_llm, vllm):
    found = cv.estimate_inference("llama-3-70b", gpu=gpu, ranks=p).crossover
    assert (found.tensorrt_llm, found.vllm) == (tensorrt_llm, vllm)
    assert 1 / 2 < found.modelled / vllm < 2


def test_a_fit_stands_in_for_nccl():
    fit = cv.fit(sample_log("dgx-h100"))
    decode = cv.estimate_inference("llama-3-70b", network=fit).decode
    each = fit.seconds("allreduce", 16 * KIB, 8, 1) + ENGINES["vllm"].waiting(8)
    assert decode["library"].allreduce == pytest.approx(160 * each)
    assert decode["user_buffers"] == cv.estimate_inference("llama-3-70b").decode["user_buffers"]
    assert "one_shot" not in cv.estimate_inference("llama-3-70b", gpu="a100-pcie", network=fit).decode


@pytest.mark.parametrize(
    ("gpu", "engine"), [("a100", "vllm"), ("l40s", "sglang"), ("h100", "trtllm"), ("gb200", "vllm")]
)
def test_the_map_names_the_winner_of_the_estimate_at_each_point(gpu, engine):
    whole = cv.estimate_inference("qwen3-32b", gpu=gpu, engine=engine).as_dict()
    for row in whole["map"]["rows"]:
        for tokens, winner in zip(whole["map"]["tokens"], row["winners"], strict=True):
            phase = cv.estimate_inference(
                "qwen3-32b", gpu=gpu, ranks=row["ranks"], context=tokens, engine=engine
            ).prefill
            assert phase.best == winner


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_command_prints_what_the_function_gives(name):
    estimate = cv.estimate_inference(name, gpu="a100", batch=16)
    printed = collviz("inference", name, "--gpu", "a100", "--batch", 16, "--json").json
    assert printed["decode"]["seconds"] == estimate.decode.seconds
    for row in printed["prefill"]["strategies"]:
        assert row["available"] != bool(row["reason"])
        if row["available"]:
            parts = [row[part] for part in ("compute", "memory", "launches", "allreduce")]
            assert math.isclose(sum(parts), row["seconds"])


def test_the_command_explains_a_degree_that_the_heads_forbid():
    result = collviz("inference", "Qwen2.5-7B", "--tp", 8)
    assert result.status == 0
    assert "28 heads do not split 8 ways" in result.out
    assert "modelled" in result.out


def test_a_configs_name_stays_text(tmp_path):
    config = {
        "model_type": "gpt2",
        "n_embd": 64,
        "n_head": 4,
        "n_layer": 2,
        "n_positions": 8,
        "vocab_size": 9,
    }
    (tmp_path / "config.json").write_text(json.dumps(config | {"_name_or_path": r"<b>[red]$\x$"}))
    assert r"<b>[red]$\x$ on 4 ×" in collviz("inference", tmp_path).out
    assert r"&lt;b&gt;[red]$\x$ on 4 ×" in cv.estimate_inference(tmp_path)._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["qwen2.5-7"], "Did you mean 'qwen2.5-7b'"),
        (["nowhere/config.json"], "Cannot read"),
        (['{"model_type": "llama"}'], "lacks the field 'hidden_size'"),
        (["gpt2", "--gpu", "h10"], "Did you mean 'h100'"),
        (["gpt2", "--ranks", 0], "ranks must be at least 1"),
        (["gpt2", "--context", 10**12], "context can be at most"),
        (["gpt2", "--weight-bits", 0], "weight_bits must be at least 1"),
        (["gpt2", "--kv-bits", 0], "kv_bits must be at least 1"),
        (["gpt2", "--engine", "vlm"], "Did you mean 'vllm'"),
        (["gpt2", "--ranks", 1, "--curves"], "One GPU has no allreduce"),
        (["gpt2", "--network", "nvlink9"], "no network 'nvlink9'"),
    ],
)
def test_the_command_names_bad_input(arguments, message):
    result = collviz("inference", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
