"""Small models with the features that make DDP's buckets hard to predict."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def stack(count, width=32):
    return nn.ModuleList(nn.Linear(width, width) for _ in range(count))


class Custom(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.run = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.run(self, x)


def through(layers, x):
    for layer in layers:
        x = layer(x.to(layer.weight.dtype))
    return x


def wide():
    return nn.Sequential(*stack(6, 384)), torch.randn(2, 384)


def shuffled():
    model = Custom(lambda m, x: through([m.layers[k] for k in (3, 0, 5, 1, 3, 4, 2)], x), layers=stack(6))
    return model, torch.randn(2, 32)


def tied_and_frozen():
    model = nn.Sequential(nn.Embedding(100, 32), *stack(4), nn.Linear(32, 100))
    model[-1].weight = model[0].weight
    model[2].requires_grad_(False)
    return model, torch.randint(100, (4,))


def mixed_dtypes():
    layers = stack(12)
    for layer, dtype in zip(
        layers, [torch.float32, torch.float64, torch.bfloat16, torch.float16] * 3, strict=True
    ):
        layer.to(dtype)
    return Custom(lambda m, x: through(m.layers, x), layers=layers), torch.randn(2, 32)


def unused():
    model = Custom(
        lambda m, x: through([*m.first, *m.last], x), first=stack(3), spare=nn.Linear(32, 32), last=stack(3)
    )
    return model, torch.randn(2, 32)


def sparse():
    return nn.Sequential(nn.Embedding(100, 32, sparse=True), *stack(3)), torch.randint(100, (4,))


def recurrent():
    return nn.LSTM(16, 24, num_layers=2, bidirectional=True), torch.randn(5, 2, 16)


def convolutional():
    return nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.Conv2d(16, 16, 3)), torch.randn(
        2, 3, 8, 8
    )


def checkpointed():
    def forward(m, x):
        x = checkpoint(through, m.layers[1:3], m.layers[0](x), use_reentrant=True)
        return checkpoint(through, m.layers[3:], x, use_reentrant=False)

    return Custom(forward, layers=stack(5)), torch.randn(2, 32)


def config_of(family, **changes):
    from transformers import AutoConfig

    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 128}
    if family not in ("gpt2", "bert"):
        sizes |= {"num_key_value_heads": 2, "head_dim": 8}
    if family != "gpt2":
        sizes |= {"intermediate_size": 48}
    return AutoConfig.for_model(family, **sizes | changes, pad_token_id=0, bos_token_id=1, eos_token_id=2)


def batch(labels=True):
    from transformers import BatchEncoding

    text = torch.randint(3, 128, (2, 8))
    inputs = {"input_ids": text, "attention_mask": torch.ones_like(text)}
    return BatchEncoding(inputs | {"labels": text} if labels else inputs)


def language_model(family):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_config(config_of(family)), batch()


def gpt2():
    return language_model("gpt2")


def llama_checkpointed_and_frozen():
    model, inputs = language_model("llama")
    # transformers 5 renamed it.
    (getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable)()
    model.model.layers[0].self_attn.requires_grad_(False)
    return model, inputs


def bert():
    """The pooler runs, but this loss does not use it."""
    from transformers import AutoModel

    return (
        AutoModel.from_config(config_of("bert")),
        batch(labels=False),
        lambda out: out.last_hidden_state.sum(),
    )


ALL_USED = [wide, shuffled, tied_and_frozen, mixed_dtypes, sparse, recurrent, convolutional, checkpointed]
ALL_USED += [gpt2, llama_checkpointed_and_frozen]
