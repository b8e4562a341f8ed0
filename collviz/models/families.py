"""What the fields of each family's config say of its shape."""

from __future__ import annotations

from typing import Any

from collviz.basics.errors import InputError
from collviz.models.config_fields import Fields
from collviz.models.shape import Latent

EXPERT_FIELDS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
_LLAMA_LIKE = ("llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2", "gemma3_text", "phi3", "glm", "glm4")
DENSE = (*_LLAMA_LIKE, "olmo2", "olmo3", "chatglm", "gpt2")
_INDEXED = ("deepseek_v32", "glm_moe_dsa")
LATENT = ("deepseek_v2", "deepseek_v3", "kimi_k2", "glm4_moe_lite", *_INDEXED)
MIXTURES = ("mixtral", "qwen3_moe", "gpt_oss", "llama4_text", "glm4_moe", "minimax_m2", *LATENT)
# Of so many layers in a row, the last sees the whole context. With 0, none does.
WINDOWED = {"mistral": 0, "mixtral": 0, "phi3": 0, "gemma2": 2, "gpt_oss": 2, "olmo3": 4, "gemma3_text": 6}

_MAX_LAYERS = 2_000
_UNBIASED = ("mistral", "mixtral", "qwen2", "phi3", "minimax_m2")
_DEEPSEEK = {"first_k_dense_replace": 3, "n_shared_experts": 1, "q_lora_rank": 1536}
_INDEXER = {"index_head_dim": 128, "index_topk": 2048}
# What transformers supplies for a field that is left out. Gemma 3 is published with only the sizes that differ.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "gemma3_text": {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "vocab_size": 262208}
    | {"sliding_window": 4096, "max_position_embeddings": 131072},
    "llama4_text": {"head_dim": 128, "attention_chunk_size": 8192, "num_experts_per_tok": 1},
    "gpt_oss": {"head_dim": 64, "attention_bias": True, "sliding_window": 128, "num_experts_per_tok": 4},
    "glm": {"attention_bias": True},
    "glm4": {"attention_bias": True, "head_dim": 128},
    "glm4_moe": {"first_k_dense_replace": 1, "n_shared_experts": 1},
    "olmo3": {"sliding_window": 4096},
    "minimax_m2": {"head_dim": 128},
    "deepseek_v2": _DEEPSEEK | {"first_k_dense_replace": 0, "n_shared_experts": 2},
    "deepseek_v3": _DEEPSEEK,
    "kimi_k2": _DEEPSEEK,
    "deepseek_v32": _DEEPSEEK | _INDEXER | {"index_n_heads": 64},
    "glm_moe_dsa": _DEEPSEEK | _INDEXER | {"index_n_heads": 32, "q_lora_rank": 2048},
    "glm4_moe_lite": _DEEPSEEK | {"first_k_dense_replace": 1, "q_lora_rank": 768},
}


def with_defaults(f: Fields, family: str) -> Fields:
    return Fields({**_DEFAULTS.get(family, {}), **f.values}, f.label)


def shape_of(f: Fields, family: str) -> dict[str, Any]:
    """The fields of an Architecture that say what its weights are."""
    shape = {"gpt2": _gpt2, "chatglm": _chatglm}.get(family, _llama_like)(f, family)
    return shape | _mixture(f, family, shape["layers"]) if family in MIXTURES else shape


def _llama_like(f: Fields, family: str) -> dict[str, Any]:
    hidden, heads = f.number("hidden_size"), f.number("num_attention_heads")
    layers = f.number("num_hidden_layers", most=_MAX_LAYERS)
    bias = family not in _UNBIASED and f.flag("attention_bias")
    width = (
        ["moe_intermediate_size"] if family in ("qwen3_moe", "glm4_moe", *LATENT) else ["intermediate_size"]
    )
    return {
        "family": family,
        "hidden": hidden,
        "layers": layers,
        "heads": heads,
        **(_latent(f, family, heads) if family in LATENT else _grouped(f, family, hidden, heads)),
        "intermediate": f.number(*width),
        "vocabulary": f.number("vocab_size"),
        "tied": f.flag("tie_word_embeddings", family.startswith("gemma")),
        "qkv_bias": bias or family == "qwen2",
        "output_bias": bias and family not in ("glm", "glm4", "glm4_moe"),
        "mlp_bias": family in ("llama", "deepseek_v2") and f.flag("mlp_bias"),
        "qk_norm": family == "glm4_moe" and f.flag("use_qk_norm"),
        **(_chunks(f, layers) if family == "llama4_text" else _sliding_window(f, family, layers)),
    }


def _grouped(f: Fields, family: str, hidden: int, heads: int) -> dict[str, Any]:
    # Elsewhere transformers fills these two in from one particular model, which would be a silent guess.
    ungrouped = family in ("llama", "phi3", "olmo2", "olmo3") or "num_key_value_heads" in f.values
    if family in ("qwen3", "gemma", "gemma2"):
        f.number("head_dim")
    return {
        "kv_heads": f.number("num_key_value_heads", default=heads if ungrouped else None),
        "head_size": f.head_size(hidden, heads, "head_dim"),
    }


def _latent(f: Fields, family: str, heads: int) -> dict[str, Any]:
    indexed = family in _INDEXED
    if indexed and (
        f.number("index_topk_freq", default=1, least=0) > 1
        or "shared" in (f.items("indexer_types") or ())
        or "S" in str(f.values.get("index_topk_pattern"))
    ):
        raise InputError(
            f"In {f.label}, layers share the indexers of sparse attention, which is not covered."
        )
    latent = Latent(
        f.number("q_lora_rank", default=None if indexed else 0),
        *map(f.number, ["kv_lora_rank", "qk_rope_head_dim", "v_head_dim"]),
        *map(f.number, ["index_n_heads", "index_head_dim", "index_topk"] * indexed),
    )
    return {"latent": latent, "kv_heads": heads, "head_size": f.number("qk_nope_head_dim") + latent.rotary}


def _mixture(f: Fields, family: str, layers: int) -> dict[str, Any]:
    experts, dense = f.number(*EXPERT_FIELDS, most=100_000), _dense_layers(f, family, layers)
    if family == "llama4_text":
        shared, wide = f.number("intermediate_size"), "intermediate_size_mlp"
    elif family in ("glm4_moe", *LATENT):
        shared = f.number("n_shared_experts", default=0, least=0) * f.number("moe_intermediate_size")
        wide = "intermediate_size"
    else:
        shared, wide = 0, "intermediate_size"
    if len(dense) == layers:
        return {"intermediate": f.number(wide)}
    return {
        "experts": experts,
        "top_k": f.number("num_experts_per_tok", most=experts),
        "shared_intermediate": shared,
        "dense_layers": frozenset(dense),
        "dense_intermediate": f.number(wide) if dense else 0,
    }


def _dense_layers(f: Fields, family: str, layers: int) -> list[int]:
    every = range(layers)
    if family == "qwen3_moe":
        step, listed = f.number("decoder_sparse_step", default=1), f.numbers("mlp_only_layers") or []
        return [layer for layer in every if (layer + 1) % step or layer in listed]
    if family == "llama4_text":
        step, sparse = f.number("interleave_moe_layer_step", default=1), f.numbers("moe_layers")
        return [layer for layer in every if ((layer + 1) % step if sparse is None else layer not in sparse)]
    if family not in ("glm4_moe", *LATENT):
        return []
    if f.number("moe_layer_freq", default=1) > 1:
        raise InputError(
            f"{f.label} has a moe_layer_freq above 1, which DeepSeek's code follows and transformers ignores, "
            "so it is not clear which layers have experts."
        )
    if kinds := f.items("mlp_layer_types"):
        return [layer for layer, kind in zip(every, kinds, strict=False) if kind == "dense"]
    return list(every[: f.number("first_k_dense_replace", default=0, least=0)])


def _sliding_window(f: Fields, family: str, layers: int) -> dict[str, Any]:
    used = f.flag("use_sliding_window") if family.startswith("qwen") else family in WINDOWED
    if not used or not f.values.get("sliding_window"):
        return {}
    if (kinds := f.items("layer_types")) is not None:
        windowed = min(layers, kinds.count("sliding_attention"))
    elif family in ("qwen2", "qwen3"):
        windowed = max(0, layers - f.number("max_window_layers", default=28, least=0))
    else:
        period = WINDOWED.get(family, 0)
        period = f.number("sliding_window_pattern", default=period) if family == "gemma3_text" else period
        windowed = layers - (period and layers // period)
    return {"window": f.number("sliding_window"), "windowed_layers": windowed} if windowed else {}


def _chunks(f: Fields, layers: int) -> dict[str, Any]:
    """Llama 4's layers with rotary positions attend within chunks. Despite its name, `no_rope_layers` marks them."""
    if kinds := f.items("layer_types"):
        chunked = kinds[:layers].count("chunked_attention")
    elif rotary := f.numbers("no_rope_layers"):
        chunked = sum(map(bool, rotary[:layers]))
    else:
        chunked = layers - layers // f.number("no_rope_layer_interval", default=4)
    if not (chunked and f.values["attention_chunk_size"]):
        return {}
    return {"window": f.number("attention_chunk_size"), "windowed_layers": chunked, "chunked": True}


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
