"""The models' shapes against transformers, and the reader against the ways a config can be wrong."""

import json

import pytest
import torch

from collviz import InputError
from collviz.hardware.gpus import GPUS, get_gpu
from collviz.hardware.links import LINKS
from collviz.models.architectures import ARCHITECTURES, get_architecture

SMALL = {
    "hidden_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "intermediate_size": 80,
    "vocab_size": 101,
    "pad_token_id": 0,
}
QWEN = SMALL | {"model_type": "qwen2"}


def parameters_in_transformers(family, **fields):
    transformers = pytest.importorskip("transformers")
    config = transformers.AutoConfig.for_model(family, **fields)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    return config, [(name, tuple(weight.shape)) for name, weight in model.named_parameters()]


@pytest.mark.parametrize("family", ["llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2", "phi3", "glm"])
@pytest.mark.parametrize(
    "extra", [{}, {"tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True, "head_dim": 16}]
)
def test_weights_have_the_names_shapes_and_order_of_transformers(family, extra):
    config, expected = parameters_in_transformers(family, **SMALL, **extra)
    weights = get_architecture(config.to_json_string()).weights
    assert [(weight.name, weight.shape) for weight in weights] == expected


@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if "glm" not in name])
def test_built_in_models_have_the_weights_of_transformers(name):
    model = ARCHITECTURES[name]
    fields = {
        "hidden_size": model.hidden,
        "num_hidden_layers": model.layers,
        "num_attention_heads": model.heads,
        "num_key_value_heads": model.kv_heads,
        "intermediate_size": model.intermediate,
        "vocab_size": model.vocabulary,
    }
    config, expected = parameters_in_transformers(model.family, **({} if name == "gpt-2" else fields))
    assert [(weight.name, weight.shape) for weight in model.weights] == expected
    assert get_architecture(config).weights == model.weights


def test_chatglm2_has_as_many_parameters_as_its_successor_in_transformers():
    _, shapes = parameters_in_transformers("glm", num_hidden_layers=28, vocab_size=65024, pad_token_id=0)
    assert ARCHITECTURES["chatglm2-6b"].parameters == sum(torch.Size(shape).numel() for _, shape in shapes)


def test_both_generations_of_chatglm_config_are_told_apart():
    common = {"model_type": "chatglm", "hidden_size": 4096, "num_layers": 28, "num_attention_heads": 32}
    first = common | {"inner_hidden_size": 16384, "vocab_size": 130528}
    second = common | {"ffn_hidden_size": 13696, "padded_vocab_size": 65024, "add_qkv_bias": True}
    second |= {"multi_query_attention": True, "multi_query_group_num": 2, "kv_channels": 128}
    assert get_architecture(first).weights == ARCHITECTURES["chatglm-6b"].weights
    assert get_architecture(second).weights == ARCHITECTURES["chatglm2-6b"].weights


@pytest.mark.parametrize("field", [key for key in QWEN if key != "pad_token_id"])
def test_a_missing_field_is_named(field):
    with pytest.raises(InputError, match=f"lacks the field '{field}'"):
        get_architecture({key: value for key, value in QWEN.items() if key != field})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "dbrx", "num_local_experts": 8}, "'dbrx', which is not covered"),
        ({"num_experts": 60}, "mixture-of-experts"),
        ({"model_type": "mamba"}, "'mamba', which is not covered"),
        ({"model_type": "t5", "is_encoder_decoder": True}, "encoder-decoder"),
        ({"hidden_size": "big"}, "hidden_size .* whole number"),
        ({"hidden_size": float("nan")}, "hidden_size .* whole number"),
        ({"num_hidden_layers": 10**9}, "num_hidden_layers .* at most"),
        ({"num_attention_heads": 0}, "num_attention_heads .* at least 1"),
        ({"num_key_value_heads": 4}, "6 attention heads cannot share 4"),
        ({"hidden_size": 50}, "do not divide"),
        ({"tie_word_embeddings": "no"}, "tie_word_embeddings .* true or false"),
    ],
)
def test_what_cannot_be_modelled_is_named(change, message):
    with pytest.raises(InputError, match=message):
        get_architecture(QWEN | change)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_or_its_folder_reads_however_it_was_saved(tmp_path, encoding):
    text = json.dumps(QWEN, indent=2).replace("\n", "\r\n").replace("  ", "\u00a0 ")
    (tmp_path / "config.json").write_bytes(text.encode(encoding))
    for given in (tmp_path, str(tmp_path / "config.json")):
        assert get_architecture(given).weights == get_architecture(QWEN).weights


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "is empty"), ("<!doctype html>", "web page"), ('{"a": 1', "line 1"), ("[1]", "JSON object")],
)
def test_a_file_that_is_no_config_says_so(tmp_path, text, message):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(InputError, match=message):
        get_architecture(tmp_path)


def test_a_config_that_was_pasted_and_edited_by_hand_reads_like_a_clean_one(tmp_path):
    text = json.dumps(QWEN | {"hidden_size": "48", "vocab_size": 101.0}, indent=2).replace("\n}", ",\n}")
    (tmp_path / "config.json").write_text(f"```json\n// mine\n{text}\n```\n")
    assert get_architecture(tmp_path).weights == get_architecture(QWEN).weights


def test_names_are_found_however_they_are_spelt():
    assert get_architecture("meta-llama/Meta-Llama-3-8B-Instruct").name == "Llama-3-8B"
    assert get_architecture("gpt2").name == "GPT-2"
    assert get_gpu("NVIDIA A100-SXM4-80GB").name == "a100"
    with pytest.raises(InputError, match="Did you mean 'qwen3-32b'"):
        get_architecture("Qwen3-33B")
    with pytest.raises(InputError, match="no GPU 'V100-32GB'"):
        get_gpu("V100-32GB")


def test_every_gpu_names_links_that_exist():
    for gpu in GPUS.values():
        assert LINKS[gpu.link].in_node
