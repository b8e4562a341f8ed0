"""Today's families against transformers, and their configs in the forms in which they are published."""

import random

import pytest
import torch

import collviz as cv
from collviz.models.architectures import get_architecture
from collviz.models.families import LATENT, MIXTURES
from tests.support.configs import small_config

transformers = pytest.importorskip("transformers")

FAMILIES = [*(family for family in MIXTURES if family != "kimi_k2"), "gemma3_text", "glm4", "olmo2", "olmo3"]


def in_transformers(fields):
    config = transformers.AutoConfig.for_model(**fields)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    return config, [(name, tuple(weight.shape)) for name, weight in model.named_parameters()]


@pytest.mark.parametrize("family", FAMILIES)
def test_random_configs_have_the_weights_and_windows_of_transformers(family):
    for seed in range(4):
        fields = small_config(family, random.Random(f"{family}{seed}"))
        config, expected = in_transformers(fields)
        # As it was written, with defaults left out, and as transformers saves it.
        for model in map(get_architecture, [fields, config.to_json_string()]):
            assert [(weight.name, weight.shape) for weight in model.weights] == expected, fields
            kinds = getattr(config, "layer_types", None) or []
            assert model.windowed_layers == kinds.count("sliding_attention") + kinds.count(
                "chunked_attention"
            )


@pytest.mark.parametrize(
    ("name", "billions", "active"),
    [
        ("mistralai/Mixtral-8x7B-Instruct-v0.1", 46.7, 12.9),
        ("Qwen/Qwen3-30B-A3B", 30.5, 3.35),
        ("qwen3-235b-a22b", 235, 22.2),
        ("deepseek-ai/DeepSeek-R1", 671, 37.5),
        ("moonshotai/Kimi-K2-Instruct", 1026, 32.9),
        ("openai/gpt-oss-20b", 20.9, 4.2),
        ("gpt-oss-120b", 116.8, 5.7),
        ("meta-llama/Llama-4-Scout-17B-16E-Instruct", 107.8, 17.2),
        ("llama-4-maverick", 400.7, 17.2),
        ("GLM-4.5-Air", 106.9, 13.4),
        ("MiniMax-M2", 228.7, 11.0),
        ("google/gemma-3-27b-it", 27.0, 27.0),
        ("glm-4-9b-0414", 9.4, 9.4),
        ("olmo-2-7b", 7.3, 7.3),
    ],
)
def test_built_in_models_are_as_large_as_they_are_said_to_be(name, billions, active):
    model = get_architecture(name)
    assert (model.parameters, model.active_parameters) == pytest.approx(
        (billions * 1e9, active * 1e9), rel=0.005
    )


def test_gemma_3_is_read_from_the_few_fields_that_are_published():
    text = {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240}
    text |= {"num_hidden_layers": 34, "sliding_window": 1024}
    config = {"model_type": "gemma3", "text_config": text, "vision_config": {"hidden_size": 1152}}
    model = get_architecture(config | {"torch_dtype": "bfloat16"})
    assert [(weight.name, weight.shape) for weight in model.weights] == in_transformers(text)[1]
    assert (model.window, model.windowed_layers, model.dtype) == (1024, 29, "bfloat16")
    assert model.notes == ["Only the language model is counted, without its vision tower."]


def test_kimi_is_deepseek_by_another_name_and_prediction_layers_are_said_to_be_left_out():
    fields = small_config("deepseek_v3") | {"num_nextn_predict_layers": 1}
    kimi = get_architecture({"model_type": "kimi_k25", "text_config": fields | {"model_type": "kimi_k2"}})
    assert kimi.weights == get_architecture(fields).weights and "kimi_k2" in LATENT
    assert "multi-token prediction" in kimi.notes[0]


INT4 = {"config_groups": {"group_0": {"targets": ["Linear"], "weights": {"num_bits": 4, "group_size": 32}}}}
NOT_EXPERTS = ["re:.*self_attn.*", "re:.*shared_experts.*", r"re:.*mlp\.(gate|up|gate_up|down)_proj.*"]
OSS_KEEPS = ["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens", "lm_head"]
LLAMA_4_KEEPS = [f"language_model.model.layers.{k}.self_attn" for k in range(6)]
ONLY_EXPERTS = {"targets": [r"re:.*experts\.\d+\.(gate|up|down)_proj"], "weights": {"num_bits": 4}}


@pytest.mark.parametrize(
    ("family", "how", "bits", "attention", "mlp"),
    [
        ("gpt_oss", {"quant_method": "mxfp4", "modules_to_not_convert": OSS_KEEPS}, 4.25, 0, 0),
        ("deepseek_v3", {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]}, 8, 1, 1),
        ("deepseek_v3", {"quant_algo": "NVFP4", "ignore": ["model.layers.*.self_attn*", "model.layers.6*"]}, 4.5, 0, 1),
        ("deepseek_v3", INT4 | {"ignore": [*NOT_EXPERTS, "re:vision_tower.*"]}, 4.625, 0, 0),
        ("deepseek_v3", {"config_groups": {"group_0": ONLY_EXPERTS}}, 4, 0, 0),
        ("minimax_m2", {"quant_method": "fp8", "modules_to_not_convert": ["gate", "e_score_correction_bias"]}, 8, 1, 0),
        ("mixtral", {"quant_method": "fp8", "ignored_layers": ["model.layers.0.block_sparse_moe.gate"]}, 8, 1, 0),
        ("llama4_text", {"quant_method": "fp8", "ignore": LLAMA_4_KEEPS}, 8, 0, 1),
    ],
)  # fmt: skip
def test_quantised_mixtures_name_their_modules_as_checkpoints_do(family, how, bits, attention, mlp):
    model = get_architecture(
        small_config(family) | {"quantization_config": how, "num_nextn_predict_layers": 1}
    )
    assert model.quantised_bits + model.scale_bits == bits and not model.ignored
    assert (model.quantised_experts, *model.quantised_shares) == (1, attention, attention, mlp, mlp)


@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("qwen3_moe", {"model_type": "qwen3_next", "linear_conv_kernel_dim": 4}, "linear attention"),
        (
            "qwen3_moe",
            {"model_type": "qwen3_5_moe", "text_config": {"linear_conv_kernel_dim": 4}},
            "linear att",
        ),
        ("qwen3_moe", {"mlp_only_layers": 3}, "mlp_only_layers .* must be a list"),
        ("qwen3_moe", {"num_experts_per_tok": 99}, "num_experts_per_tok .* at most 8"),
        ("qwen3_moe", {"kv_lora_rank": 16}, "latent attention, but its model_type"),
        ("deepseek_v3", {"kv_lora_rank": None}, "lacks the field 'kv_lora_rank'"),
        ("deepseek_v3", {"moe_layer_freq": 2}, "moe_layer_freq"),
        ("glm_moe_dsa", {"indexer_types": ["full", "shared"]}, "share the indexers"),
        ("gemma3_text", {"model_type": "gemma3"}, "text_config"),
    ],
)
def test_what_cannot_be_modelled_is_refused_with_the_reason(family, change, message):
    with pytest.raises(cv.InputError, match=message):
        get_architecture(small_config(family) | change)


@pytest.mark.parametrize(
    ("family", "key", "numbers"),
    [
        ("llama4_text", "moe_layers", [1, 3, 5]),
        ("llama4_text", "no_rope_layers", [1, 0, 1, 0, 0, 0]),
        ("qwen3_moe", "mlp_only_layers", [0, 3]),
    ],
)
def test_lists_of_layers_written_as_text_are_the_same_lists(family, key, numbers):
    def read(items):
        model = get_architecture(small_config(family) | {key: items})
        return model.expert_layers, model.windowed_layers

    assert read(list(map(str, numbers))) == read(numbers) != read(None)
    with pytest.raises(cv.InputError, match=key):
        read(["first"])
