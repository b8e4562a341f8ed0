"""Reading a Hugging Face `config.json`, without transformers and without running any of the model's code."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from collviz.network.architecture import Architecture
from collviz.schedule.errors import InputError
from collviz.schedule.files import PathLike, read_text
from collviz.schedule.units import whole_number

_MAX_BYTES = 5_000_000
_MAX_LAYERS, _MAX_WIDTH = 2_000, 10_000_000
_LLAMA_LIKE = ("llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2", "phi3", "glm")
_COVERED = f"Covered are the dense decoders whose model_type is {', '.join(_LLAMA_LIKE)}, chatglm or gpt2."
# Markdown fences, comment lines and commas that end a list. None of these can be inside a JSON string.
_HAND_EDITS = re.compile(r"^[ \t]*(```|//|#).*|,(?=[ \t]*\n\s*[}\]])", re.MULTILINE)
_WHOLE = re.compile(r"[0-9]{1,15}(\.0)?")
_EXPERT_FIELDS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
_OTHER_DESIGNS = {
    "kv_lora_rank": "a model with latent attention",
    "vision_config": "a model that also reads images",
    "is_encoder_decoder": "an encoder-decoder model",
    "add_cross_attention": "a model with cross-attention",
}


class _Fields:
    """A config's values, each checked as it is taken."""

    def __init__(self, values: Mapping[str, Any], label: str) -> None:
        self.values, self.label = values, label

    def number(self, *keys: str, default: int | None = None, least: int = 1, most: int = _MAX_WIDTH) -> int:
        """The first of `keys` that is given. It is needed unless there is a default."""
        for key in keys:
            if (value := self.values.get(key)) is not None:
                value = int(float(value)) if _WHOLE.fullmatch(str(value)) else value
                return whole_number(value, f"{key} in {self.label}", least=least, most=most)
        if default is None:
            raise InputError(f"{self.label} lacks the field {keys[0]!r}, which is needed to size the model.")
        return default

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.values.get(key)
        if value is not None and not isinstance(value, bool):
            raise InputError(f"{key} in {self.label} must be true or false, not {value!r}.")
        return default if value is None else value

    def head_size(self, hidden: int, heads: int, key: str = "") -> int:
        if self.values.get(key) is None and hidden % heads:
            lack = f", and no {key!r} is given" if key else ""
            raise InputError(f"In {self.label}, {heads} heads do not divide the hidden size {hidden}{lack}.")
        return self.number(key, default=hidden // heads)


def read_config(path: PathLike) -> Architecture:
    """The architecture in a `config.json`, or in the folder that holds one."""
    file = Path(path).expanduser()
    file = file / "config.json" if file.is_dir() else file
    text = read_text(file, max_bytes=_MAX_BYTES)
    name = file.resolve().parent.name if file.name == "config.json" else file.stem
    return parse_config(text, label=str(file), name=name)


def parse_config(text: str, *, label: str = "the config", name: str = "") -> Architecture:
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
    return from_config(values, label=label, name=name)


def from_config(values: Mapping[str, Any], *, label: str = "the config", name: str = "") -> Architecture:
    """The architecture in a config that is already parsed."""
    fields = _Fields(values, label)
    family = _family(values, label)
    shape = {"gpt2": _gpt2, "chatglm": _chatglm}.get(family, _llama_like)(fields, family)
    if shape["heads"] % shape["kv_heads"]:
        raise InputError(
            f"In {label}, {shape['heads']} attention heads cannot share {shape['kv_heads']} key-value heads "
            "evenly. Check num_attention_heads and the number of key-value heads."
        )
    given, dtype = values.get("_name_or_path"), values.get("dtype") or values.get("torch_dtype")
    given = given.rstrip("/").rpartition("/")[2].strip(". ") if isinstance(given, str) else ""
    return Architecture(
        name=" ".join((given or name or family).split())[:80],
        dtype=dtype if isinstance(dtype, str) else None,
        quantised_bits=_quantised_bits(fields),
        source=f"Read from {label}.",
        **shape,
    )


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


def _llama_like(f: _Fields, family: str) -> dict[str, Any]:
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


def _sliding_window(f: _Fields, family: str, layers: int) -> dict[str, Any]:
    qwen = family.startswith("qwen")
    used = f.flag("use_sliding_window") if qwen else family in ("mistral", "phi3", "gemma2")
    if not used or not f.values.get("sliding_window"):
        return {}
    if isinstance(kinds := f.values.get("layer_types"), list):
        windowed = min(layers, kinds.count("sliding_attention"))
    elif qwen:
        windowed = max(0, layers - f.number("max_window_layers", default=28, least=0))
    else:
        windowed = (layers + 1) // 2 if family == "gemma2" else layers
    return {"window": f.number("sliding_window"), "windowed_layers": windowed} if windowed else {}


def _ungrouped(f: _Fields, hidden: int, heads: int) -> dict[str, Any]:
    """What GPT-2 and the first ChatGLM share: a key and a value for every head, and biases everywhere."""
    sizes = {"hidden": hidden, "heads": heads, "kv_heads": heads, "head_size": f.head_size(hidden, heads)}
    flags = dict.fromkeys(["qkv_bias", "output_bias", "mlp_bias"], True)
    return sizes | flags | {"vocabulary": f.number("vocab_size"), "tied": f.flag("tie_word_embeddings", True)}


def _gpt2(f: _Fields, family: str) -> dict[str, Any]:
    hidden = f.number("n_embd", "hidden_size")
    return _ungrouped(f, hidden, f.number("n_head", "num_attention_heads")) | {
        "family": family,
        "layers": f.number("n_layer", "num_hidden_layers", most=_MAX_LAYERS),
        "intermediate": f.number("n_inner", default=4 * hidden),
        "positions": f.number("n_positions", "max_position_embeddings"),
    }


def _chatglm(f: _Fields, family: str) -> dict[str, Any]:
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


def _quantised_bits(f: _Fields) -> int | None:
    """The width of a quantised weight. 0 means quantised in a way that does not say how wide."""
    if f.values.get("quantization_bit"):
        return f.number("quantization_bit", most=32)
    if not isinstance(how := f.values.get("quantization_config"), dict):
        return None
    if how.get("load_in_4bit"):
        return 4
    if how.get("load_in_8bit") or "fp8" in str(how.get("quant_method")):
        return 8
    return _Fields(how, f.label).number("bits", "w_bit", default=0, most=32)
