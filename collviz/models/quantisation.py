"""What a config's `quantization_config` means for the size of the weights, and for splitting them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import translate
from functools import lru_cache
from itertools import combinations
from typing import Any

from collviz.basics.errors import InputError
from collviz.models.architecture import Architecture
from collviz.models.config_fields import Fields

# Each quantiser has its own name for the modules that it leaves alone.
_SKIP_LISTS = (
    "modules_to_not_convert",
    "ignore",
    "ignored_layers",
    "llm_int8_skip_modules",
    "skip_modules",
    "exclude_modules",
    "exclude",
)
_BITS, _GROUP, _BLOCK = ("bits", "w_bit", "num_bits"), ("group_size", "q_group_size"), "weight_block_size"
_KV_FIELDS = ("kv_cache_scheme", "kv_cache_quant_algo")
_USED = {*_SKIP_LISTS, *_BITS, *_GROUP, _BLOCK, "config_groups", "modules_in_block_to_quantize"}
# These are read by their pattern, or say how the weights were made or are multiplied, which leaves their size alone.
_UNREMARKABLE = re.compile(
    r"quant_(method|algo)|_?load_in_[48]bit|bnb_4bit_.*|llm_int8_threshold|zero_point|sym|version|backend|format|fmt"
    r"|activation_.*|damp_.*|desc_act|static_groups|true_sequential|checkpoint_format|pack_dtype|meta|producer"
    r"|model_(name_or_path|file_base_name|seqlen)|dataset|tokenizer|batch_size|exllama_config|use_(exllama|cuda_fp16)"
    r"|cache_block_outputs|quantization_status|global_compression_ratio|scale_fmt|act_group_aware"
)
# Checkpoints name a few modules otherwise than transformers' language model does.
_WRAPPED, _OLD_MLP = re.compile(r"language_model\\?\.(?=model|layers|lm_head|embed|norm)"), "block_sparse_moe"
# Modules that are outside the count or never quantised. A tied output table has no name of its own.
_ELSEWHERE = re.compile(r"lm_head|vision|visual|multi_modal|mm_projector|mtp|bias$|indexers_proj")
_MOST_PATTERNS = 400
# Repeated groups, or many repeats, can take a regular expression hours to match.
_SLOW = re.compile(r"\)[*+{]|([*+?{][^*+?{]*){6}")


def quantised(model: Architecture, config: Fields) -> Architecture:
    """`model` with the config's quantisation, if it has any. 0 bits means that it does not say how many."""
    if config.values.get("quantization_bit"):
        return replace(model, quantised_bits=config.number("quantization_bit", most=32), weight_only=True)
    how = config.values.get("quantization_config") or config.values.get("compression_config")
    if not how:
        return model
    if not isinstance(how, Mapping):
        raise InputError(f"quantization_config in {config.label} must be an object, not {how!r:.60}.")
    ignored = [key for key in how if how[key] and key not in _USED and not _UNREMARKABLE.fullmatch(str(key))]
    if kv_bits := _kv_bits(how, config.label):
        ignored = [key for key in ignored if key not in _KV_FIELDS]
    weights, targets = _one_scheme(how.get("config_groups"))
    if how.get("config_groups") and not weights:
        ignored.append("config_groups")
    scheme = Fields({**how, **weights}, config.label)
    bits, group = _bits(scheme), _group(scheme)
    if bits == 8 and how.get("expert_dtype") == "fp8":
        ignored.remove("expert_dtype")

    modules = {
        weight.name.removesuffix(".weight"): weight.name
        for weight in model.weights
        if weight.name.endswith(".weight") or weight.kind == "experts"
    }
    skipped = [entry for key in _SKIP_LISTS for entry in _names(how.get(key), key, config.label)]
    plain, unmatched = _select(set(modules), skipped)
    only = targets or how.get("modules_in_block_to_quantize")
    if chosen := _names(only, "the modules to quantise", config.label):
        plain |= set(modules) - _select(set(modules), chosen)[0]
    ignored += [f"the module {entry!r:.60}" for entry in unmatched if not _is_elsewhere(entry, model)]
    return replace(
        model,
        quantised_bits=bits,
        weight_only=_is_weight_only(how, scheme),
        kv_bits=kv_bits,
        # Engines pad MXFP4's matrices to whole groups, so those never stop a split.
        group_size=None if "mxfp4" in _method(scheme) else group,
        scale_bits=_scale_bits(scheme, bits, group),
        unquantised=frozenset(modules[module] for module in plain),
        ignored=(*model.ignored, *(f"{field} in quantization_config" for field in ignored)),
    )


@lru_cache(maxsize=32)
def with_weight_bits(model: Architecture, bits: int) -> Architecture:
    """`model` as it is served with so many bits to a weight, whatever its config says."""
    if bits == model.quantised_bits or (bits < 16 and not model.experts):
        return model
    # The makers' own 4-bit mixtures quantise the routed experts alone, with half a bit of scales to a weight.
    plain = frozenset(weight.name for weight in model.weights if weight.kind == "matrix" and bits < 8)
    return replace(model, group_size=None, scale_bits=0.5 * (bits < 8), unquantised=plain, weight_only=False)


def _is_elsewhere(entry: str, model: Architecture) -> bool:
    # The layers for multi-token prediction are numbered after the last.
    layer = re.search(r"layers\\?\.(\d{1,9})", entry)
    return bool(_ELSEWHERE.search(entry) or (layer and model.uncounted and int(layer[1]) >= model.layers))


def _one_scheme(groups: Any) -> tuple[Mapping[str, Any], list[Any]]:
    """compressed-tensors' settings for the weights, if all its groups agree, and the modules if not every one."""
    groups = list(groups.values()) if isinstance(groups, Mapping) else []
    schemes = [group.get("weights") if isinstance(group, Mapping) else None for group in groups]
    if not (schemes and isinstance(schemes[0], Mapping)) or any(other != schemes[0] for other in schemes):
        return {}, []
    targets = [group.get("targets") or ["Linear"] for group in groups]
    every = any("Linear" in names for names in targets if isinstance(names, list | str))
    return schemes[0], [] if every else targets


def _method(scheme: Fields) -> str:
    return f"{scheme.values.get('quant_method')} {scheme.values.get('quant_algo')}".lower()


def _bits(scheme: Fields) -> int:
    if scheme.flag("load_in_4bit") or "fp4" in _method(scheme):
        return 4
    if scheme.flag("load_in_8bit") or "fp8" in _method(scheme):
        return 8
    return scheme.number(*_BITS, default=0, most=32)


def _is_weight_only(how: Mapping[str, Any], scheme: Fields) -> bool:
    if isinstance(groups := how.get("config_groups"), Mapping) and groups:
        return not any(
            isinstance(group, Mapping) and group.get("input_activations") for group in groups.values()
        )
    return not re.search("fp[48]|w8a8", _method(scheme))


def _kv_bits(how: Mapping[str, Any], label: str) -> int | None:
    scheme = next(filter(None, map(how.get, _KV_FIELDS)), "")
    if isinstance(scheme, Mapping):
        return Fields(scheme, label).number("num_bits", default=0, most=32) or None
    return {"fp8": 8, "int8": 8, "nvfp4": 4}.get(str(scheme).lower())


def _block(scheme: Fields) -> Any:
    return scheme.values.get(_BLOCK) or scheme.values.get("block_structure")


def _group(scheme: Fields) -> int | None:
    """How many of a matrix's inputs share a scale. -1 means all of them, which any split keeps."""
    if block := _block(scheme):
        inputs = block[-1] if isinstance(block, list | tuple) else block
        return Fields({_BLOCK: inputs}, scheme.label).number(_BLOCK)
    if any(str(scheme.values.get(key)) in ("-1", "-1.0") for key in _GROUP):
        return None
    usual = 32 if "mxfp4" in _method(scheme) else 16 if "nvfp4" in _method(scheme) else 0
    return scheme.number(*_GROUP, default=usual, least=0) or None


def _scale_bits(scheme: Fields, bits: int, group: int | None) -> float:
    """What scales and zero points add to each weight. Those of whole rows or square blocks are negligible."""
    if scheme.flag("load_in_4bit"):
        # QLoRA (Dettmers and others, 2023): 32 bits for each 64 weights, or 8 bits and 32 for each 256 of those.
        return (8 + 32 / 256 if scheme.flag("bnb_4bit_use_double_quant") else 32) / 64
    if not group or _block(scheme):
        return 0.0
    if "fp4" in _method(scheme) or (bits == 4 and scheme.values.get("type") == "float"):
        return 8 / group
    return (16 + bits * (not scheme.flag("symmetric"))) / group


def _names(value: Any, what: str, label: str) -> list[str]:
    """A name, a list of names, or a list of such lists."""
    outer = value if isinstance(value, list | tuple) else [value] * bool(value)
    names = [name for item in outer for name in (item if isinstance(item, list | tuple) else [item])]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{what} in {label} must be a list of modules' names, not {value!r:.60}.")
    return [_WRAPPED.sub("", name).replace(_OLD_MLP, "mlp") for name in names]


def _select(modules: set[str], entries: list[str]) -> tuple[set[str], list[str]]:
    """The modules that the entries name, and the entries that name none.

    An entry is a run of whole parts of a dotted name, a pattern with `*`, or a regular expression after "re:".
    """
    by_parts: dict[str, set[str]] = {}
    for module in modules if entries else ():
        parts = module.split(".")
        for start, end in combinations(range(len(parts) + 1), 2):
            by_parts.setdefault(".".join(parts[start:end]), set()).add(module)
    patterns = {entry for entry in entries if "*" in entry or entry.startswith("re:")}
    if len(patterns) > _MOST_PATTERNS:
        raise InputError(
            f"The config names modules by {len(patterns):,} patterns, and the limit is {_MOST_PATTERNS}."
        )
    found = {
        entry: _matching(_pattern(entry), modules)
        if entry in patterns
        else by_parts.get(entry.strip(". ").removesuffix(".weight"), set())
        for entry in dict.fromkeys(entries)
    }
    return set().union(*found.values()), [entry for entry in found if not found[entry]]


def _matching(pattern: re.Pattern[str], modules: set[str]) -> set[str]:
    """Most checkpoints number their experts, so a stack also answers to a number that only a wildcard matches."""
    stacks = {module for module in modules if ".experts." in module}
    numbered = {
        m for m in stacks if pattern.match(m.replace(".experts.", ".experts.999.").replace("gate_up", "up"))
    }
    return set(filter(pattern.match, modules)) | numbered


def _pattern(entry: str) -> re.Pattern[str]:
    if not entry.startswith("re:") and "\\" not in entry:
        # "layers.*.mlp" means the same as a glob and as a regular expression, if it may end at any dot.
        glob = entry.replace(".*", "*") if entry.startswith(".*") else entry
        return re.compile(f"{translate(glob)}|{translate(f'{glob}.*')}")
    try:
        if not _SLOW.search(entry):
            return re.compile(entry.removeprefix("re:"))
    except re.error:
        pass
    raise InputError(
        f"The config's pattern {entry!r:.60} is invalid or too intricate. List its modules by name."
    )
