"""Reading a Hugging Face `config.json`, without transformers and without running any of the model's code."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike, read_text, user_path
from collviz.models.architecture import Architecture
from collviz.models.config_fields import Fields
from collviz.models.quantisation import quantised

_MAX_BYTES = 5_000_000
_MAX_LAYERS = 2_000
_LLAMA_LIKE = ("llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2", "phi3", "glm")
_WINDOWED = ("mistral", "phi3", "gemma2")
_LENGTHS = ("max_position_embeddings", "seq_length", "max_sequence_length")
_COVERED = f"Covered are the dense decoders whose model_type is {', '.join(_LLAMA_LIKE)}, chatglm or gpt2."
_COVERED += " `collviz plan` also takes mixtral and qwen3_moe."
# Markdown fences, comment lines and commas that end a list. None of these can be inside a JSON string.
_HAND_EDITS = re.compile(r"^[ \t]*(```|//|#).*|,(?=[ \t]*\n\s*[}\]])", re.MULTILINE)
_EXPERT_FIELDS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
# Mixtures of experts, each with the dense family whose attention it has.
_MIXTURES = {"mixtral": "mistral", "qwen3_moe": "qwen3"}
_OTHER_DESIGNS = {
    "kv_lora_rank": "a model with latent attention",
    "vision_config": "a model that also reads images",
    "is_encoder_decoder": "an encoder-decoder model",
    "add_cross_attention": "a model with cross-attention",
}
# Each of these changes the weights or the cache in a way that is not modelled.
_NOT_MODELLED = (
    "attention_chunk_size",
    "kv_cache_dtype",
    "num_kv_shared_layers",
    "num_nextn_predict_layers",
    "per_layer_config",
    "pre_seq_len",
    "pruned_heads",
    "quantization",
    "sparsity_config",
)


def read_config(path: PathLike, *, experts: bool = False) -> Architecture:
    """The architecture in a `config.json`, or in the folder that holds one."""
    file = user_path(path)
    file = file / "config.json" if file.is_dir() else file
    text = read_text(file, max_bytes=_MAX_BYTES)
    name = file.resolve().parent.name if file.name == "config.json" else file.stem
    return parse_config(text, label=str(file), name=name, experts=experts)


def parse_config(
    text: str, *, label: str = "the config", name: str = "", experts: bool = False
) -> Architecture:
    """The architecture in the text of a config. `label` is what errors call it."""
    # Text copied from a web page has no-break spaces for its indentation.
    text = text.replace("\u00a0", " ").strip("\ufeff\u200b\x1a \t\r\n")
    if not text:
        raise InputError(f"{label} is empty.")
    if text.startswith("<"):
        raise InputError(f"{label} is a web page, not JSON. Download the raw config.json.")
    try:
        values = json.loads(_HAND_EDITS.sub("", text))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{label} is not valid JSON: {error.msg.removesuffix(' at')} at {where}.") from None
    except (ValueError, RecursionError):
        raise InputError(
            f"{label} is not a model's config: it is too deep, or a number is too long."
        ) from None
    if not isinstance(values, dict):
        raise InputError(f"{label} must hold a JSON object, with fields such as 'hidden_size'.")
    return from_config(values, label=label, name=name, experts=experts)


def from_config(
    values: Mapping[str, Any], *, label: str = "the config", name: str = "", experts: bool = False
) -> Architecture:
    """The architecture in a config that is already parsed. With `experts`, the caller can model them."""
    fields = Fields(values, label)
    if experts and str(values.get("model_type")) in _MIXTURES:
        return _mixture(fields, name)
    family = _family(values, label)
    shape = {"gpt2": _gpt2, "chatglm": _chatglm}.get(family, _llama_like)(fields, family)
    if shape["heads"] % shape["kv_heads"]:
        raise InputError(
            f"In {label}, {shape['heads']} attention heads cannot share {shape['kv_heads']} key-value heads "
            "evenly. Check num_attention_heads and the number of key-value heads."
        )
    given, dtype = values.get("_name_or_path"), values.get("dtype") or values.get("torch_dtype")
    given = given.rstrip("/").rpartition("/")[2].strip(". ") if isinstance(given, str) else ""
    model = Architecture(
        name=" ".join((given or name or family).split())[:80],
        dtype=dtype if isinstance(dtype, str) else None,
        # Scaled rotary positions reach further than the field says.
        longest=None if _is_stretched(values) else fields.number(*_LENGTHS, default=0, most=10**12) or None,
        ignored=_ignored(values, shape["family"]),
        source=f"Read from {label}.",
        **shape,
    )
    return quantised(model, fields)


def _mixture(f: Fields, name: str) -> Architecture:
    if f.values.get("mlp_only_layers") or f.number("decoder_sparse_step", default=1) > 1:
        raise InputError(f"{f.label} mixes dense layers with layers of experts, which is not covered.")
    family, experts = f.values["model_type"], f.number(*_EXPERT_FIELDS)
    dense = {key: value for key, value in f.values.items() if key not in _EXPERT_FIELDS} | {
        "model_type": _MIXTURES[family],
        "intermediate_size": f.number("moe_intermediate_size", "intermediate_size"),
    }
    model = from_config(dense, label=f.label, name=name or family)
    return replace(model, experts=experts, top_k=f.number("num_experts_per_tok", most=experts))


def _is_stretched(values: Mapping[str, Any]) -> bool:
    rope = values.get("rope_scaling") or values.get("rope_parameters")
    return isinstance(rope, Mapping) and rope.get("rope_type", rope.get("type")) in (
        "yarn",
        "linear",
        "dynamic",
    )


def _ignored(values: Mapping[str, Any], family: str) -> tuple[str, ...]:
    found = [key for key in _NOT_MODELLED if values.get(key)]
    if values.get("sliding_window") and not family.startswith("qwen") and family not in _WINDOWED:
        found.append("sliding_window")
    if head := re.search(r"For\w{0,40}(Classification|QuestionAnswering)", str(values.get("architectures"))):
        found.append(f"the head {head[0]}, for which a language model's stands in")
    return tuple(found)


def _family(values: Mapping[str, Any], label: str) -> str:
    family, classes = values.get("model_type"), values.get("architectures")
    if family is None and isinstance(classes, list) and classes:
        family = re.sub(r"(For[A-Z]\w*|LMHeadModel|Model)$", "", str(classes[0]))
    if not isinstance(family, str) or not family:
        raise InputError(f"{label} lacks the field 'model_type', which names the architecture. {_COVERED}")
    designs = dict.fromkeys(_EXPERT_FIELDS, "a mixture-of-experts model") | _OTHER_DESIGNS
    for key, design in designs.items():
        if values.get(key):
            raise InputError(
                f"{label} describes {family!r}, {design} (it has {key}), which is not covered. {_COVERED}"
            )
    if family.lower() not in (*_LLAMA_LIKE, "gpt2", "chatglm"):
        raise InputError(f"{label} describes the architecture {family!r}, which is not covered. {_COVERED}")
    return family.lower()


def _llama_like(f: Fields, family: str) -> dict[str, Any]:
    hidden, heads = f.number("hidden_size"), f.number("num_attention_heads")
    layers = f.number("num_hidden_layers", most=_MAX_LAYERS)
    # Elsewhere transformers fills these two in from one particular model, which would be a silent guess.
    ungrouped = family in ("llama", "phi3") or "num_key_value_heads" in f.values
    if family in ("qwen3", "gemma", "gemma2"):
        f.number("head_dim")
    bias = family not in ("mistral", "qwen2", "phi3") and f.flag("attention_bias", family == "glm")
    return {
        "family": family,
        "hidden": hidden,
        "layers": layers,
        "heads": heads,
        "kv_heads": f.number("num_key_value_heads", default=heads if ungrouped else None),
        "head_size": f.head_size(hidden, heads, "head_dim"),
        "intermediate": f.number("intermediate_size"),
        "vocabulary": f.number("vocab_size"),
        "tied": f.flag("tie_word_embeddings", family.startswith("gemma")),
        "qkv_bias": bias or family == "qwen2",
        "output_bias": bias and family != "glm",
        "mlp_bias": family == "llama" and f.flag("mlp_bias"),
        **_sliding_window(f, family, layers),
    }


def _sliding_window(f: Fields, family: str, layers: int) -> dict[str, Any]:
    qwen = family.startswith("qwen")
    used = f.flag("use_sliding_window") if qwen else family in _WINDOWED
    if not used or not f.values.get("sliding_window"):
        return {}
    if isinstance(kinds := f.values.get("layer_types"), list):
        windowed = min(layers, kinds.count("sliding_attention"))
    elif qwen:
        windowed = max(0, layers - f.number("max_window_layers", default=28, least=0))
    else:
        windowed = (layers + 1) // 2 if family == "gemma2" else layers
    return {"window": f.number("sliding_window"), "windowed_layers": windowed} if windowed else {}


def _ungrouped(f: Fields, hidden: int, heads: int) -> dict[str, Any]:
    """What GPT-2 and the first ChatGLM share: a key and a value for every head, and biases everywhere."""
    sizes = {"hidden": hidden, "heads": heads, "kv_heads": heads, "head_size": f.head_size(hidden, heads)}
    flags = dict.fromkeys(["qkv_bias", "output_bias", "mlp_bias"], True)
    return sizes | flags | {"vocabulary": f.number("vocab_size"), "tied": f.flag("tie_word_embeddings", True)}


def _gpt2(f: Fields, family: str) -> dict[str, Any]:
    hidden = f.number("n_embd", "hidden_size")
    return _ungrouped(f, hidden, f.number("n_head", "num_attention_heads")) | {
        "family": family,
        "layers": f.number("n_layer", "num_hidden_layers", most=_MAX_LAYERS),
        "intermediate": f.number("n_inner", default=4 * hidden),
        "positions": f.number("n_positions", "max_position_embeddings"),
    }


def _chatglm(f: Fields, family: str) -> dict[str, Any]:
    hidden, heads = f.number("hidden_size"), f.number("num_attention_heads")
    layers = f.number("num_layers", "num_hidden_layers", most=_MAX_LAYERS)
    if not {"ffn_hidden_size", "padded_vocab_size", "multi_query_attention", "kv_channels"} & set(f.values):
        intermediate = f.number("inner_hidden_size")
        return _ungrouped(f, hidden, heads) | {
            "family": family,
            "layers": layers,
            "intermediate": intermediate,
        }
    bias = f.flag("add_bias_linear")
    return {
        "family": "chatglm2",
        "hidden": hidden,
        "layers": layers,
        "heads": heads,
        "kv_heads": f.number("multi_query_group_num") if f.flag("multi_query_attention") else heads,
        "head_size": f.head_size(hidden, heads, "kv_channels"),
        "intermediate": f.number("ffn_hidden_size"),
        "vocabulary": f.number("padded_vocab_size", "vocab_size"),
        "qkv_bias": bias or f.flag("add_qkv_bias"),
        "output_bias": bias,
        "mlp_bias": bias,
    }
