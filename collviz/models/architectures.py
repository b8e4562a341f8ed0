"""The built-in language models, and the one way in for everything that users may give as a model."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.files import user_path
from collviz.models.architecture import Architecture
from collviz.models.model_config import from_config, parse_config, read_config
from collviz.models.published import PUBLISHED

# A name, an Architecture, or a Hugging Face config: its path, its folder, its text, a dict or the object.
ModelLike = Any

_TORCHTUNE = "The model builders of pytorch/torchtune (bd2a0fc)."
_COPIES = "Several agreeing copies of its config.json; the weights' names are assumed."
_CLASSIC = {"tied": True, "qkv_bias": True, "output_bias": True, "mlp_bias": True}
_FAMILIES: dict[str, dict[str, Any]] = {
    "qwen2": {"source": _TORCHTUNE, "qkv_bias": True},
    "qwen3": {"source": _TORCHTUNE},
    "llama": {"source": _TORCHTUNE},
    "chatglm": {"source": _COPIES, **_CLASSIC},
    "chatglm2": {"source": _COPIES, "qkv_bias": True},
    "gpt2": {"source": "karpathy/nanoGPT (3adf61e).", "positions": 1024, **_CLASSIC},
}
_COLUMNS = "name family hidden layers heads kv_heads head_size intermediate vocabulary"
_ROWS = [
    ("Qwen2.5-7B", "qwen2", 3584, 28, 28, 4, 128, 18944, 152064),
    ("Qwen2.5-72B", "qwen2", 8192, 80, 64, 8, 128, 29568, 152064),
    ("Qwen3-8B", "qwen3", 4096, 36, 32, 8, 128, 12288, 151936),
    ("Qwen3-32B", "qwen3", 5120, 64, 64, 8, 128, 25600, 151936),
    ("Llama-3-8B", "llama", 4096, 32, 32, 8, 128, 14336, 128256),
    ("Llama-3-70B", "llama", 8192, 80, 64, 8, 128, 28672, 128256),
    ("ChatGLM-6B", "chatglm", 4096, 28, 32, 32, 128, 16384, 130528),
    ("ChatGLM2-6B", "chatglm2", 4096, 28, 32, 2, 128, 13696, 65024),
    ("GPT-2", "gpt2", 768, 12, 12, 12, 64, 3072, 50257),
]


def _built_in(row: tuple[Any, ...]) -> Architecture:
    return Architecture(**dict(zip(_COLUMNS.split(), row, strict=True)), **_FAMILIES[row[1]])


ARCHITECTURES = {row[0].lower(): _built_in(row) for row in _ROWS}
NAMES = [*ARCHITECTURES, *map(str.lower, PUBLISHED)]


def _key(name: str) -> str:
    """The same for 'meta-llama/Meta-Llama-3-8B-Instruct' and 'llama3_8b'."""
    return re.sub(
        r"^meta|(17b\d+e)?(instruct|chat|it|124m)?(v0.1)?$",
        "",
        re.sub(r"[\s_()-]", "", name.lower().rpartition("/")[2]),
    )


_BY_KEY = {_key(name): model for name, model in ARCHITECTURES.items()}
_PUBLISHED_NAMES = {_key(name): name for name in PUBLISHED}


@cache
def _published(name: str) -> Architecture:
    config, source = PUBLISHED[name]
    return replace(from_config(config, name=name), source=source)


def named_architecture(name: str) -> Architecture | None:
    """The built-in model of this name, however it is spelt, or None."""
    key = _key(name)
    return _published(_PUBLISHED_NAMES[key]) if key in _PUBLISHED_NAMES else _BY_KEY.get(key)


def get_architecture(model: ModelLike) -> Architecture:
    """The Architecture for a built-in's name or for a Hugging Face config."""
    if isinstance(model, Architecture):
        return model
    if isinstance(model, Mapping):
        return from_config(model)
    if hasattr(model, "model_type") and hasattr(model, "to_dict"):
        return from_config(model.to_dict())
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f'A model is a name such as "qwen2.5-7b" or the path of a config.json, not {type(model).__name__}.'
        )
    text = os.fspath(model)
    if text.lstrip("\ufeff \t\r\n").startswith("{"):
        return parse_config(text)
    path, named = os.path.expanduser(text), named_architecture(text)
    # A folder that merely shares a built-in's name does not hide it.
    if named and not (os.path.isfile(path) or os.path.isfile(os.path.join(path, "config.json"))):
        return named
    if os.path.exists(path) or text.lower().endswith(".json"):
        return read_config(text)
    user_path(text)
    error = unknown_name("built-in model", text.lower(), NAMES)
    raise InputError(f"{error} For any other model, give the path of its Hugging Face config.json.")
