"""Reading a Hugging Face `config.json`, without transformers and without running any of the model's code."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike, read_text, user_path
from collviz.basics.job_files import refuse_job_path
from collviz.models.architecture import Architecture
from collviz.models.config_fields import Fields
from collviz.models.families import DENSE, EXPERT_FIELDS, LATENT, MIXTURES, WINDOWED, shape_of, with_defaults
from collviz.models.quantisation import quantised

_MAX_BYTES = 5_000_000
_LENGTHS = ("max_position_embeddings", "seq_length", "max_sequence_length")
_COVERED = f"Covered are the decoders whose model_type is {', '.join(DENSE + MIXTURES)}."
# Models that also read images, each with the family of the language model in its `text_config`.
_WRAPPERS = {"gemma3": "gemma3_text", "llama4": "llama4_text", "kimi_k25": "kimi_k2"}
# Markdown fences, comment lines and commas that end a list. None of these can be inside a JSON string.
_HAND_EDITS = re.compile(r"^[ \t]*(```|//|#).*|,(?=[ \t]*\n\s*[}\]])", re.MULTILINE)
_OTHER_DESIGNS = {
    **dict.fromkeys(
        ["linear_conv_kernel_dim", "linear_attn_config", "mamba_d_state", "ssm_state_size"],
        "a model with linear attention or state-space layers, which keep a state in place of a KV cache",
    ),
    "use_bidirectional_attention": "an encoder",
    "vision_config": "a model that also reads images",
    "is_encoder_decoder": "an encoder-decoder model",
    "add_cross_attention": "a model with cross-attention",
}
# Each of these changes the weights or the cache in a way that is not modelled.
_NOT_MODELLED = (
    "kv_cache_dtype",
    "num_kv_shared_layers",
    "per_layer_config",
    "pre_seq_len",
    "pruned_heads",
    "quantization",
    "shared_intermediate_size",
    "sparsity_config",
)


def read_config(path: PathLike) -> Architecture:
    """The architecture in a `config.json`, or in the folder that holds one."""
    file = user_path(path)
    if not (file / "config.json").exists():
        refuse_job_path(file)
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
    values, uncounted = _language_model(values, label)
    family = _family(values, label)
    fields = with_defaults(Fields(values, label), family)
    shape = shape_of(fields, family)
    if values.get("num_nextn_predict_layers") or values.get("num_mtp_modules"):
        uncounted += ("its multi-token prediction layers",)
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
        uncounted=uncounted,
        source=f"Read from {label}.",
        **shape,
    )
    return quantised(model, fields)


def _language_model(values: Mapping[str, Any], label: str) -> tuple[Mapping[str, Any], tuple[str, ...]]:
    """The language model's own fields, and what else the checkpoint holds."""
    text, family = values.get("text_config"), _WRAPPERS.get(str(values.get("model_type")))
    if not family:
        if isinstance(text, Mapping):
            _refuse_other_designs(text, str(values.get("model_type")), label)
        return values, ()
    if not isinstance(text, Mapping):
        raise InputError(f"{label} lacks the object 'text_config', which describes its language model.")
    # These are said of the whole checkpoint.
    shared = (
        "_name_or_path",
        "dtype",
        "torch_dtype",
        "quantization_config",
        "compression_config",
        "quantization",
    )
    outer = {key: values[key] for key in shared if values.get(key)}
    return {"model_type": family, **text, **outer}, ("its vision tower",) * bool(values.get("vision_config"))


def _is_stretched(values: Mapping[str, Any]) -> bool:
    rope = values.get("rope_scaling") or values.get("rope_parameters")
    return isinstance(rope, Mapping) and rope.get("rope_type", rope.get("type")) in (
        "yarn",
        "linear",
        "dynamic",
    )


def _ignored(values: Mapping[str, Any], family: str) -> tuple[str, ...]:
    found = [key for key in _NOT_MODELLED if values.get(key)]
    if values.get("sliding_window") and not family.startswith("qwen") and family not in WINDOWED:
        found.append("sliding_window")
    if values.get("attention_chunk_size") and family != "llama4_text":
        found.append("attention_chunk_size")
    if head := re.search(r"For\w{0,40}(Classification|QuestionAnswering)", str(values.get("architectures"))):
        found.append(f"the head {head[0]}, for which a language model's stands in")
    return tuple(found)


def _family(values: Mapping[str, Any], label: str) -> str:
    family, classes = values.get("model_type"), values.get("architectures")
    if family is None and isinstance(classes, list) and classes:
        family = re.sub(r"(For[A-Z]\w*|LMHeadModel|Model)$", "", str(classes[0]))
    if not isinstance(family, str) or not family:
        raise InputError(f"{label} lacks the field 'model_type', which names the architecture. {_COVERED}")
    _refuse_other_designs(values, family, label)
    if family.lower() not in DENSE + MIXTURES:
        raise InputError(f"{label} describes the architecture {family!r}, which is not covered. {_COVERED}")
    foreign = [*EXPERT_FIELDS] * (family.lower() in DENSE) + ["kv_lora_rank"] * (family.lower() not in LATENT)
    if key := next(filter(values.get, foreign), None):
        design = "latent attention" if key == "kv_lora_rank" else "a mixture-of-experts model"
        raise InputError(
            f"{label} has {key}, a field of {design}, but its model_type is {family!r}. {_COVERED}"
        )
    return family.lower()


def _refuse_other_designs(values: Mapping[str, Any], family: str, label: str) -> None:
    for key, design in _OTHER_DESIGNS.items():
        if values.get(key):
            raise InputError(
                f"{label} describes {family!r}, {design} (it has {key}), which is not covered. {_COVERED}"
            )
