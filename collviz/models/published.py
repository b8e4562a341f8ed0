"""The sizes of well-known recent models, in the fields of their configs, and with the precision that they ship in."""

from __future__ import annotations

from typing import Any

_LISTED = "Its config's sizes, as in NVIDIA's ai-dynamo/aiconfigurator (0.12.0)."
_DEFAULT = "The defaults of its family's config in transformers (5.27)."
_ASSUMED = "Assumed sizes, which give the number of parameters that its makers state."

_SIZES = "model_type hidden_size num_hidden_layers num_attention_heads num_key_value_heads head_dim"
_SIZES += " intermediate_size vocab_size"


def _config(*sizes: Any, experts: tuple[int, int] | None = None, **fields: Any) -> dict[str, Any]:
    """`experts` is how many a layer has, and how many a token visits."""
    key = "n_routed_experts" if sizes[0] in ("deepseek_v3", "kimi_k2", "glm4_moe") else "num_local_experts"
    mixture = {key: experts[0], "num_experts_per_tok": experts[1]} if experts else {}
    return dict(zip(_SIZES.split(), sizes, strict=True)) | mixture | fields


def _with_images(family: str, text: dict[str, Any]) -> dict[str, Any]:
    return {"model_type": family, "text_config": text, "vision_config": True}


_FP8 = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
_MXFP4 = {"quantization_config": {"quant_method": "mxfp4", "modules_to_not_convert": ["self_attn"]}}
_LATENT = {"kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
_DEEPSEEK = _config("deepseek_v3", 7168, 61, 128, 128, None, 18432, 129280, experts=(256, 8))
_DEEPSEEK |= _LATENT | _FP8 | {"moe_intermediate_size": 2048, "num_nextn_predict_layers": 1}
_KIMI = _config("kimi_k2", 7168, 61, 64, 64, None, 18432, 163840, experts=(384, 8))
_KIMI |= _LATENT | _FP8 | {"moe_intermediate_size": 2048, "first_k_dense_replace": 1}
_QWEN_30 = _config("qwen3_moe", 2048, 48, 32, 4, 128, 6144, 151936, experts=(128, 8))
_QWEN_235 = _config("qwen3_moe", 4096, 94, 64, 4, 128, 12288, 151936, experts=(128, 8))
_GPT_OSS = _config("gpt_oss", 2880, 36, 64, 8, 64, 2880, 201088, experts=(128, 4)) | _MXFP4
_SCOUT = _config("llama4_text", 5120, 48, 40, 8, 128, 8192, 202048, experts=(16, 1))
_MAVERICK = _SCOUT | {
    "num_local_experts": 128,
    "interleave_moe_layer_step": 2,
    "intermediate_size_mlp": 16384,
}
_GLM_AIR = _config("glm4_moe", 4096, 46, 96, 8, 128, 10944, 151552, experts=(128, 8), attention_bias=True)
_GLM_AIR |= {"moe_intermediate_size": 1408, "num_nextn_predict_layers": 1}
_MINIMAX = _config("minimax_m2", 3072, 62, 48, 8, 128, 1536, 200064, experts=(256, 8), num_mtp_modules=3)
_GEMMA = _config("gemma3_text", 5376, 62, 32, 16, 128, 21504, 262208, sliding_window=1024)

PUBLISHED: dict[str, tuple[dict[str, Any], str]] = {
    "Mixtral-8x7B": (_config("mixtral", 4096, 32, 32, 8, 128, 14336, 32000, experts=(8, 2)), _LISTED),
    "Qwen3-30B-A3B": (_QWEN_30 | {"moe_intermediate_size": 768}, _ASSUMED),
    "Qwen3-235B-A22B": (_QWEN_235 | {"moe_intermediate_size": 1536}, _LISTED),
    "DeepSeek-V3": (_DEEPSEEK, _LISTED),
    "DeepSeek-R1": (_DEEPSEEK, _LISTED),
    "Kimi-K2": (_KIMI, f"{_LISTED} They are those of its successor, Kimi-K2.5."),
    "gpt-oss-20b": (_GPT_OSS | {"num_hidden_layers": 24, "num_local_experts": 32}, _ASSUMED),
    "gpt-oss-120b": (_GPT_OSS, _LISTED),
    "Llama-4-Scout": (_with_images("llama4", _SCOUT), _DEFAULT),
    "Llama-4-Maverick": (_with_images("llama4", _MAVERICK), _ASSUMED),
    "GLM-4.5-Air": (_GLM_AIR, _ASSUMED),
    "MiniMax-M2": (_MINIMAX | _FP8, _DEFAULT),
    "Gemma-3-27B": (_with_images("gemma3", _GEMMA), _ASSUMED),
    "GLM-4-9B-0414": (_config("glm4", 4096, 40, 32, 2, 128, 13696, 151552), _DEFAULT),
    "OLMo-2-7B": (_config("olmo2", 4096, 32, 32, 32, 128, 11008, 100352), _ASSUMED),
}
