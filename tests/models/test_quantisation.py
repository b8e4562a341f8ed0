"""Quantised configs, fields that are left out, and set-ups that do not fit. Sizes are counted by hand."""

import pytest

import collviz as cv
from collviz.models.splitting import degrees
from tests.support import needs
from tests.support.cli import collviz

SMALL = {"model_type": "llama", "hidden_size": 512, "intermediate_size": 768, "num_attention_heads": 8}
SMALL |= {"num_hidden_layers": 12, "vocab_size": 1000}
SQUARE, WIDE = 512 * 512, 512 * 768
IN_LAYERS, OUTSIDE = 12 * (4 * SQUARE + 3 * WIDE), 2 * 1000 * 512 + 25 * 512
FP8, AWQ = {"quant_method": "fp8"}, {"quant_method": "awq", "bits": 4, "group_size": 128}


def served(how, ranks=1, **options):
    return cv.estimate_inference(SMALL | {"quantization_config": how}, ranks=ranks, **options)


def compressed(targets=("Linear",), **weights):
    return {"config_groups": {"group_0": {"targets": list(targets), "weights": weights}}}


@pytest.mark.parametrize(
    ("how", "plain"),
    [
        (FP8 | {"modules_to_not_convert": None}, 0),
        (FP8 | {"modules_to_not_convert": ["lm_head", "model.layers.1"]}, 4 * SQUARE + 3 * WIDE),
        (FP8 | {"ignored_layers": ["model.layers.0.self_attn.q_proj"]}, SQUARE),
        (FP8 | {"exclude_modules": ["model.layers.*.mlp"]}, 36 * WIDE),
        (FP8 | {"exclude": "*o_proj"}, 12 * SQUARE),
        ({"load_in_8bit": True, "llm_int8_skip_modules": ["down_proj"]}, 12 * WIDE),
        (compressed(num_bits=8) | {"ignore": ["re:.*(k|v)_proj$"]}, 24 * SQUARE),
        (compressed(["re:.*mlp"], num_bits=8), 48 * SQUARE),
        ({"bits": 8, "group_size": -1, "modules_in_block_to_quantize": [["mlp"]]}, 48 * SQUARE),
    ],
)
def test_modules_left_alone_keep_16_bits(how, plain):
    estimate = served(how)
    assert estimate.memory.weights == IN_LAYERS + plain + 2 * OUTSIDE and not estimate.as_dict()["warnings"]
    assert (estimate.decode["none"].memory > served(FP8).decode["none"].memory) == bool(plain)


@pytest.mark.parametrize(
    ("how", "bits"),
    [
        (AWQ, 4 + 20 / 128),
        (compressed(num_bits=4, group_size=32, symmetric=True), 4.5),
        ({"load_in_4bit": True, "bnb_4bit_use_double_quant": True}, 4.127),
    ],
)
def test_scales_take_room(how, bits):
    assert served(how).memory.weights == pytest.approx(IN_LAYERS * bits / 8 + 2 * OUTSIDE, rel=1e-4)


def test_the_config_says_what_the_cache_and_the_arithmetic_keep():
    both = compressed(num_bits=8)
    both["config_groups"]["group_0"]["input_activations"] = {"num_bits": 8}
    assert [served(how).precision.arithmetic for how in (FP8, both, compressed(num_bits=8))] == [8, 8, 16]
    assert served(AWQ, gpu="b200").precision.arithmetic == 16
    for field in ({"kv_cache_scheme": {"num_bits": 8}}, {"kv_cache_quant_algo": "FP8"}):
        assert served(FP8 | field).memory.kv_cache == served(FP8).memory.kv_cache / 2


def test_no_group_straddles_two_ranks():
    for how in (AWQ, FP8 | {"weight_block_size": [128, 128]}, compressed(num_bits=4, group_size=128)):
        assert degrees(served(how).model) == [1, 2]
    assert "6 quantisation groups in the MLP do not split 4 ways" in served(AWQ, 4).obstacle
    assert degrees(served(AWQ | {"modules_to_not_convert": ["mlp"]}).model) == [1, 2, 4]
    assert served(AWQ, 8, weight_bits=16).memory == served(None, 8).memory


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"quantization_config": AWQ | {"lm_head": True, "dynamic": {"-:.*": {}}}}, "dynamic"),
        ({"quantization_config": FP8 | {"kv_cache_scheme": {"type": "float"}}}, "kv_cache_scheme"),
        ({"quantization_config": FP8 | {"ignore": ["qkv_proj"]}}, "qkv_proj"),
        ({"quantization_config": {"quant_method": "aqlm"}}, "16 stand in"),
        ({"sliding_window": 128}, "sliding_window"),
        ({"max_position_embeddings": 1024}, "only 1,024 tokens"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "SequenceClassification"),
    ],
)
def test_what_is_left_out_is_named_before_the_times(fields, named):
    text = str(cv.estimate_inference(SMALL | fields))
    assert text.index(named) < text.index("Prefill")


@pytest.mark.parametrize("entry", ["re:(", "re:(.*)*x", 3])
def test_a_bad_list_of_modules_is_refused(entry):
    with pytest.raises(cv.InputError, match="modules"):
        served(FP8 | {"ignore": [entry]})


def test_what_does_not_fit_has_no_winner():
    text = collviz("inference", "llama-3-70b", "--ranks", 2, "--batch", 64).out
    assert text.index("does not fit") < text.index("Prefill") and "(fastest)" not in text
    explorer = cv.explore_inference("llama-3-70b", ranks=2, batch=64)
    assert [any(row.winners) for row in explorer.estimate.winner_map()] == [False, True, True, True]
    assert "Does not fit in memory" in [
        t.get_text() for t in explorer.figure.axes[0].texts if t.get_visible()
    ]


@pytest.mark.reference_data
def test_the_reported_cases():
    folder = needs.reference_data("cases/reports")
    memory = cv.estimate_inference(
        folder / "fp8-unconverted-modules.json", ranks=8, context=65536, batch=3
    ).memory
    # As vLLM logged it, in its issue 6746.
    assert memory.weights / 2**30 == pytest.approx(57.752, rel=2e-3) and not memory.fits
    assert degrees(cv.estimate_inference(folder / "awq-groups-do-not-split.json").model) == [1]


def test_the_defaults_that_transformers_saves_need_no_warning():
    assert (
        served(FP8 | {"expert_dtype": "fp8"}).warnings
        == served(AWQ | {"act_group_aware": True}).warnings
        == []
    )
    assert "expert_dtype" in served(FP8 | {"expert_dtype": "fp4"}).warnings[0]
    assert "expert_dtype" in served(AWQ | {"expert_dtype": "fp8"}).warnings[0]
