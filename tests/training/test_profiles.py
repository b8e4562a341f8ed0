"""Measured and modelled profiles, and their file."""

import copy
import json
import random
import subprocess
import sys
import time
from dataclasses import asdict

import numpy as np
import pytest
import torch
from torch import nn

import collviz as cv
from collviz.hardware.gpus import GPUS
from collviz.models import kernels
from collviz.training.profiles.adam import IdleAdam
from collviz.training.profiles.workload import STAND_IN
from tests.training import models


def order(profile):
    return [(p.name, p.position, p.bytes) for p in profile.parameters]


def test_ready_times_show_where_backward_is_slow():
    def forward(m, x):
        x = m.layers[0](x)
        x.register_hook(lambda _: time.sleep(0.03))
        return m.layers[1](x)

    profile = cv.profile(models.Custom(forward, layers=models.stack(2)), torch.randn(2, 32), steps=3)
    ready = {p.name: p.ready for p in profile.parameters}
    assert ready["layers.0.weight"] - ready["layers.1.weight"] >= 0.03
    assert (profile.kind, profile.on_gpu) == ("measured", False)
    assert profile.backward >= ready["layers.0.weight"]


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_and_the_random_state_are_left_alone(fails):
    def forward(m, x):
        m.calls += 1
        m.history.append(random.random() + np.random.rand())
        return m.rest(m.table(x.clamp_(max=3)))

    rest = nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))
    model = models.Custom(
        forward, table=nn.Embedding(9, 8, max_norm=0.1), rest=rest, calls=0, history=[]
    ).eval()
    rest[2].weight.grad = gradient = torch.ones(1, 8)
    inputs, weights = torch.arange(9), copy.deepcopy(model.state_dict())
    states = torch.get_rng_state(), random.getstate(), np.random.get_state()[1:3]
    if fails:
        with pytest.raises(cv.InputError):
            cv.profile(model, inputs, lambda outputs: 1 / 0)
    else:
        with torch.no_grad():
            cv.profile(model, inputs, steps=2)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert [p.grad is None for p in model.parameters()] == [True, True, True, False, True]
    assert rest[2].weight.grad is gradient and gradient.eq(1).all() and inputs.max() == 8
    assert (model.calls, model.history, rest[1].training) == (0, [], False)
    assert torch.equal(states[0], torch.get_rng_state()) and states[1] == random.getstate()
    np.testing.assert_equal(states[2], np.random.get_state()[1:3])


class Pair(nn.Module):
    def __init__(self, wrap):
        super().__init__()
        self.a, self.b, self.wrap = nn.Linear(4, 4), nn.Linear(4, 4), wrap

    def forward(self, x, y):
        return self.wrap(self.a(x), self.b(y))


@pytest.mark.parametrize("inputs", [(torch.ones(4), torch.ones(4)), {"y": torch.ones(4), "x": torch.ones(4)}])
@pytest.mark.parametrize(
    ("wrap", "unused", "stand_in"),
    [
        (lambda a, b: a + b, 0, True),
        (lambda a, b: (a, None, [b, "text"]), 0, True),
        (lambda a, b: {"a": a, "b": b, "best": b.argmax()}, 0, True),
        (lambda a, b: {"scores": a, "loss": b.sum()}, 2, False),
        (lambda a, b: (a.sum(), b), 2, False),
    ],
)
def test_tensor_tuple_and_dict_inputs_and_outputs(inputs, wrap, unused, stand_in):
    profile = cv.profile(Pair(wrap), inputs, steps=1)
    assert (len(profile.unused), STAND_IN in profile.notes) == (unused, stand_in)


def test_a_dict_goes_in_whole_if_forward_takes_only_that():
    model = models.Custom(lambda m, batch: m.layer(batch["a"] + batch["b"]), layer=nn.Linear(4, 2))
    assert cv.profile(model, {"a": torch.ones(4), "b": torch.ones(4)}, steps=1).bytes == 40


def test_autocast_by_option_or_by_context():
    model, inputs = models.language_model("llama")
    seen = []
    model.lm_head.register_forward_hook(lambda module, _, output: seen.append(output.dtype))
    by_option = cv.profile(model, inputs, autocast="bfloat16", steps=1)
    with torch.autocast("cpu", torch.bfloat16):
        by_context = cv.profile(model, inputs, steps=1)
    assert set(seen) == {torch.bfloat16} and order(by_option) == order(by_context)
    assert {p.dtype for p in by_option.parameters} == {"float32"} and not by_context.unused


def test_parameters_that_come_and_go_need_the_search():
    def forward(m, x):
        m.calls += 1
        return models.through(m.layers[: 1 + m.calls % 2], x)

    model = models.Custom(forward, layers=models.stack(2), calls=0)
    assert cv.buckets(model, torch.ones(32)).find_unused_parameters


@pytest.mark.parametrize("family", ["gpt2", "llama", "qwen2", "qwen3", "gemma2", "phi3"])
def test_a_config_gives_the_order_of_a_real_backward_pass(family, tmp_path):
    models.config_of(family).save_pretrained(tmp_path)
    modelled = cv.profile(tmp_path / "config.json")
    assert modelled.kind == "modelled"
    assert order(modelled) == order(cv.profile(*models.language_model(family), steps=1))


def test_resnet_shapes_agree_with_a_traced_resnet():
    from transformers import ResNetConfig, ResNetForImageClassification

    def make():
        return ResNetForImageClassification(ResNetConfig(num_labels=1000)), torch.empty(32, 3, 224, 224)

    shapes, traced = cv.profile("resnet-50"), cv.profile(make, gpu="h100")
    assert [p.bytes for p in shapes.parameters] == [p.bytes for p in traced.parameters]
    assert (shapes.bytes, shapes.buffer_bytes) == (4 * 25_557_032, traced.buffer_bytes)
    assert shapes.forward == pytest.approx(traced.forward, rel=0.01)
    assert shapes.backward == pytest.approx(traced.backward, rel=0.03)


@pytest.mark.parametrize("gpu", ["a100", "h100"])
def test_forward_is_inference_s_prefill_with_all_the_logits_and_nothing_fused(gpu, monkeypatch):
    def forward():
        logits = [kernels.product(8192, 4096, 128256), *kernels.counted(0, 8192 * 128256)]
        whole = cv.profile("llama-3-8b", gpu=gpu, batch=4, sequence=2048).forward
        return whole - kernels.seconds(GPUS[gpu], *logits)

    prefill = cv.estimate_inference("llama-3-8b", gpu=gpu, ranks=1, batch=4, context=2048).prefill
    assert prefill.seconds < forward() < 1.2 * prefill.seconds
    # The whole gap is eager PyTorch's trips through memory, which a serving engine fuses.
    monkeypatch.setattr(kernels, "EAGER_PASSES", 2)
    assert forward() == pytest.approx(prefill.seconds, rel=0.02)


def test_tracing_keeps_ties_and_allocates_nothing():
    model, inputs = models.tied_and_frozen()
    assert order(cv.profile(model, inputs, gpu="a100")) == order(cv.profile(model, inputs, steps=1))
    assert not model[0].weight.is_meta
    huge = cv.profile(lambda: (nn.Linear(10**6, 10**6, bias=False), torch.ones(10**6, 10**6)), gpu="a100")
    assert huge.bytes == 4e12 and huge.forward == pytest.approx(
        2e18 / kernels.product_rate(GPUS["a100"]), rel=0.01
    )


@pytest.mark.parametrize("make", [models.gpt2, models.bert])
def test_tracing_a_transformers_model_with_a_mask(make):
    assert order(cv.profile(make, gpu="h100")) == order(cv.profile(make, steps=1))


@pytest.mark.parametrize("experts", ["grouped_mm", "eager"])
def test_tracing_counts_each_expert_that_a_token_visits(experts):
    from transformers import AutoModelForCausalLM, MixtralConfig

    def traced(visited):
        shape = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1, "num_attention_heads": 8}
        config = MixtralConfig(**shape, vocab_size=50, num_experts_per_tok=visited)
        model = AutoModelForCausalLM.from_config(config, experts_implementation=experts)
        profile = cv.profile(model, {"input_ids": ids, "labels": ids}, gpu="a100")
        assert model.config._experts_implementation == experts and not profile.unused
        return profile

    ids = torch.ones(2, 16, dtype=torch.long)
    two, eight = traced(2), traced(8)
    # Each visit is three products, whose 16-bit outputs then pass through memory.
    gpu, moved = GPUS["a100"], (2 * 96 + 64) * 2 * kernels.EAGER_PASSES
    visit = 3 * 2 * 64 * 96 / kernels.product_rate(gpu) + moved / kernels.memory_rate(gpu)
    assert eight.forward - two.forward == pytest.approx(6 * 32 * visit)
    assert eight.backward - two.backward == pytest.approx(2 * 6 * 32 * visit, rel=0.05)


@pytest.mark.parametrize("family", ["t5", "llama"])
def test_a_loaded_model_traces_like_a_new_one(tmp_path, family):
    import transformers as hf

    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4, "vocab_size": 50}
    if family == "t5":
        new = hf.T5ForConditionalGeneration(hf.T5Config(**shape, d_ff=32, decoder_start_token_id=0))
    else:
        new = hf.LlamaForCausalLM(hf.LlamaConfig(**shape, intermediate_size=32))
    new.save_pretrained(tmp_path)
    inputs = dict.fromkeys(["input_ids", "labels"], torch.ones(2, 8, dtype=torch.long))
    expected = cv.profile(new, inputs, gpu="h100")

    def make():
        return type(new).from_pretrained(tmp_path), inputs

    for profile in (cv.profile(make, gpu="h100"), cv.profile(*make(), gpu="h100")):
        assert (profile.parameters, profile.forward) == (expected.parameters, expected.forward)
    assert order(cv.profile(*make(), steps=1)) == order(expected)


def test_large_built_ins_have_their_sizes_and_need_no_torch():
    code = (
        "import sys, collviz as cv; "
        "print([cv.tune(m, ranks=16, network='dgx-h100').profile.bytes // 4 for m in sys.argv[1:]]); "
        "assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, "gpt-2", "llama-1b", "llama-3-8b"])
    assert json.loads(printed) == [124_439_808, 1_235_814_400, 8_030_261_248]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_survives_its_file(tmp_path, encoding):
    profile, path = cv.profile(models.unused, steps=1), tmp_path / "p.json"
    profile.save(path)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert asdict(cv.profile(path)) == asdict(profile)


def test_a_profile_of_version_1_has_its_optimiser_modelled(tmp_path):
    profile, path = cv.profile(models.unused, steps=1), tmp_path / "p.json"
    assert profile.optimiser == profile.measured_optimiser > 0
    profile.save(path)
    document = json.loads(path.read_text()) | {"version": 1, "copy_per_byte": 1e-9}
    del document["measured_optimiser"]
    path.write_text(json.dumps(document))
    used = sum(p.bytes for p in profile.parameters if p.name not in profile.unused)
    assert cv.profile(path).optimiser == pytest.approx(3.5e-9 * used)
    assert "modelled as fused Adam" in str(cv.tune(path, ranks=2, network="tcp-10g"))


def test_the_optimiser_that_is_timed_keeps_adamws_moments_and_moves_no_weight():
    weight = torch.nn.Parameter(torch.arange(5.0))
    weight.grad = torch.arange(5.0) - 2
    ours, theirs = IdleAdam([weight]), torch.optim.AdamW([weight], lr=0)
    for _ in range(2):
        ours.step()
        theirs.step()
    state = theirs.state[weight]
    torch.testing.assert_close(
        ours._state[0], (torch.arange(5.0), state["exp_avg"], state["exp_avg_sq"], state["step"])
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.update(version=3), "version 3.*Upgrade"),
        (lambda d: d.update(format="collviz-fit"), "not a profile"),
        (lambda d: d.pop("forward"), '"forward" is missing'),
        (lambda d: d.update(backward=float("nan")), '"backward" must be'),
        (lambda d: d.update(parameters=[]), '"parameters" must be'),
        (lambda d: d["parameters"][3].update(bytes="big"), r'"parameters\[3\].bytes" must be a whole'),
        (lambda d: d["parameters"].reverse(), "must never fall"),
        (lambda d: d["parameters"].pop(5), "positions"),
    ],
)
def test_damaged_profiles_are_refused(tmp_path, damage, message):
    path = tmp_path / "p.json"
    cv.profile("resnet-50").save(path)
    document = json.loads(path.read_text())
    damage(document)
    path.write_text(json.dumps(document))
    with pytest.raises(cv.InputError, match=message):
        cv.profile(path)
