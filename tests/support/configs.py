"""Small Hugging Face configs of today's families."""

from collviz.models.families import LATENT, MIXTURES


def small_config(family, random=None):
    """With a `random.Random`, the sizes are drawn, and optional fields are set or left out."""

    def pick(*choices):
        return random.choice(choices) if random else choices[0]

    def perhaps(**fields):
        return {key: value for key, value in fields.items() if pick(False, True)}

    heads, narrow = pick(8, 4), {"moe_intermediate_size": pick(32, 24)}
    fields = {"model_type": family, "hidden_size": pick(64, 48), "num_hidden_layers": pick(6, 4, 7)}
    fields |= {"num_attention_heads": heads, "intermediate_size": pick(96, 80), "vocab_size": pick(128, 101)}
    fields |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    fields |= perhaps(tie_word_embeddings=pick(True, False), attention_bias=pick(True, False))
    if family in LATENT:
        fields |= {
            "kv_lora_rank": 20,
            "qk_rope_head_dim": 4,
            "qk_nope_head_dim": 8,
            "v_head_dim": pick(6, 10),
        }
        indexed = family in ("deepseek_v32", "glm_moe_dsa")
        fields |= {"num_key_value_heads": heads, "q_lora_rank": 28 if indexed else pick(28, None)}
        fields |= perhaps(index_n_heads=3, index_head_dim=14) if indexed else {}
    else:
        fields |= {"num_key_value_heads": pick(2, heads), **perhaps(head_dim=pick(16, 10))}
    if family in MIXTURES:
        deepseek_like = family in (*LATENT, "glm4_moe")
        key = (
            "n_routed_experts"
            if deepseek_like
            else "num_experts"
            if "qwen" in family
            else "num_local_experts"
        )
        fields |= {key: pick(8, 16), "num_experts_per_tok": pick(2, 3)}
        if deepseek_like:
            fields |= narrow | perhaps(n_shared_experts=pick(2, 1))
            fields |= perhaps(first_k_dense_replace=pick(0, 2)) if family != "glm4_moe_lite" else {}
    return fields | {
        "qwen3_moe": narrow | perhaps(decoder_sparse_step=2, mlp_only_layers=[0, 3]),
        "llama4_text": {"intermediate_size_mlp": 112}
        | perhaps(interleave_moe_layer_step=2, no_rope_layers=[]),
        "glm4_moe": perhaps(use_qk_norm=True),
        "gemma3_text": perhaps(sliding_window_pattern=3),
    }.get(family, {})
