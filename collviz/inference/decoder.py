"""`Decoder`: a small Qwen2 with random weights, which runs whole or split over real ranks."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from collviz.algorithms.lookup import AlgorithmLike
from collviz.basics.errors import InputError
from collviz.basics.units import itemsize, whole_number
from collviz.inference.generation import Generation, Passes
from collviz.inference.seams import open_seam, rounding, shared_buffer
from collviz.inference.shard import Shard
from collviz.inference.strategies import Strategy, get_strategy, traffic_of
from collviz.inference.worlds import float_dtype, require_world
from collviz.models.architecture import Architecture, Weight
from collviz.models.splitting import advice, why_not_split
from collviz.runtime.limits import require_memory
from collviz.schedule.progress import require_runnable
from collviz.schedule.record import record

if TYPE_CHECKING:
    from collviz.runtime.rank.rank import Rank
    from collviz.runtime.world.world import World

MAX_TOKENS = 8192
_MAX_LAYERS, _MAX_WIDTH = 128, 1_000_000


class Decoder:
    """A Qwen2 language model: RMSNorm, rotary attention with grouped KV heads, a gated MLP and a KV cache.

    `weights` is a dict of tensors with the names that transformers gives them. They are drawn from `seed`, so
    the model's words mean nothing, but its arithmetic and its communication are the real thing.
    """

    def __init__(
        self,
        *,
        hidden: int = 128,
        layers: int = 2,
        heads: int = 8,
        kv_heads: int = 2,
        intermediate: int = 352,
        vocabulary: int = 256,
        dtype: Any = "float32",
        seed: int = 0,
    ) -> None:
        given = {"hidden": hidden, "heads": heads, "kv_heads": kv_heads}
        given |= {"intermediate": intermediate, "vocabulary": vocabulary}
        sizes: dict[str, Any] = {key: whole_number(size, key, most=_MAX_WIDTH) for key, size in given.items()}
        sizes["layers"] = whole_number(layers, "layers", most=_MAX_LAYERS)
        if hidden % (2 * heads):
            raise InputError(
                f"hidden must be a multiple of {2 * heads}, not {hidden}: each of the {heads} heads takes an "
                "equal part, which rotary attention turns in pairs."
            )
        if heads % kv_heads:
            raise InputError(f"{heads} heads cannot share {kv_heads} KV heads evenly.")
        self.dtype = float_dtype(dtype)
        self.architecture = Architecture(
            name="This decoder", family="qwen2", head_size=int(hidden // heads), qkv_bias=True, **sizes
        )
        require_memory(self.architecture.parameters * 8, "This decoder's weights")
        random = torch.Generator().manual_seed(whole_number(seed, "seed", least=0, most=2**63 - 1))
        self.weights = {
            weight.name: _drawn(weight, random).to(getattr(torch, self.dtype))
            for weight in self.architecture.weights
        }

    def __repr__(self) -> str:
        m = self.architecture
        return (
            f"<Decoder: {m.layers} layers, hidden {m.hidden}, {m.heads} heads, {m.kv_heads} KV heads, "
            f"{m.parameters:,} {self.dtype} parameters>"
        )

    def generate(
        self,
        prompt: Any,
        *,
        steps: int = 8,
        world: World | None = None,
        strategy: AlgorithmLike | None = None,
    ) -> Generation:
        """Read `prompt` in one pass (prefill), then add `steps` tokens one at a time (decode).

        `prompt` is a list of token numbers, several such lists of equal length, or text, whose bytes are the
        tokens. With a `world`, the model is split over its ranks. `strategy` is then "ring" (the default),
        "one_shot", "two_shot", "user_buffers" or any allreduce algorithm. The result says whether the logits
        are those of the unsplit model, given the same tokens in a single pass.
        """
        model, tokens = self.architecture, self._tokens(prompt)
        steps = whole_number(steps, "steps", least=0, most=MAX_TOKENS)
        if world is None and strategy is not None:
            raise InputError("A strategy joins the parts of a split model. Also give world=cv.World(4).")
        self._require_room(
            len(tokens), tokens.shape[1] + steps, 1 if world is None else require_world(world).ranks
        )
        chosen, counts = None, Counter[int]()
        if world is None:
            results = [Shard(model, self.weights).generate(tokens, steps)]
        else:
            chosen = get_strategy("ring" if strategy is None else strategy)
            self._require_runnable(chosen, world.ranks, {tokens.numel(), *[len(tokens)] * (steps > 0)})
            answers = world.call(_generate, model, self.weights, chosen, tokens, steps)
            results, counts = [answer[:2] for answer in answers], answers[0][2]

        written, logits = results[0]
        whole = Shard(model, self.weights).forward(written).double()
        gaps = torch.stack([(theirs - whole).abs() for _, theirs in results]).nan_to_num(math.inf, math.inf)
        gap_at = gaps.amax(dim=(0, 1, 3))

        def passes(name: str, number: int, rows: int, sums: int, gap: Tensor) -> Passes:
            shape: dict[str, Any] = {"tokens": rows, "hidden": model.hidden, "dtype": self.dtype}
            traffic = traffic_of(chosen, ranks=len(results), **shape) if chosen else None
            size = rows * model.hidden * itemsize(self.dtype)
            return Passes(name, number, rows, sums, size, float(gap.max()), traffic)

        length = tokens.shape[1]
        phases = [passes("prefill", 1, tokens.numel(), counts[0], gap_at[:length])]
        if steps:
            phases.append(passes("decode", steps, len(tokens), counts.total() - counts[0], gap_at[length:]))
        return Generation(
            tokens=written,
            logits=logits,
            phases=tuple(phases),
            tolerance=math.sqrt(model.layers) * rounding(logits.dtype) * float(whole.abs().max()),
            same_bits=all(torch.equal(_bits(theirs), _bits(logits)) for _, theirs in results),
            strategy=chosen.title if chosen else None,
            setting=world.setting if world else "this process alone",
        )

    def _tokens(self, prompt: Any) -> Tensor:
        advice = "A prompt is text, a list of token numbers, or several such lists of equal length."
        try:
            tokens = torch.as_tensor(list(prompt.encode()) if isinstance(prompt, str) else prompt).cpu()
        except (TypeError, ValueError, RuntimeError):
            raise InputError(advice) from None
        if not tokens.numel():
            raise InputError("The prompt is empty.")
        if tokens.ndim not in (1, 2) or tokens.is_floating_point() or tokens.is_complex():
            raise InputError(advice)
        tokens, last = torch.atleast_2d(tokens).long(), self.architecture.vocabulary - 1
        if len(outside := tokens[(tokens < 0) | (tokens > last)]):
            raise InputError(f"The prompt has the token {int(outside[0])}, but tokens go from 0 to {last}.")
        return tokens

    def _require_room(self, batch: int, length: int, ranks: int) -> None:
        m = self.architecture
        if batch * length > MAX_TOKENS:
            raise InputError(f"That makes {batch * length:,} tokens in all, and the limit is {MAX_TOKENS:,}.")
        activations = batch * length * (4 * m.vocabulary + m.intermediate + m.layers * m.hidden)
        elements = (ranks + 1) * (m.parameters + activations) + batch * m.heads * length**2
        require_memory(elements * 8, "The decoder's weights and activations")

    def _require_runnable(self, strategy: Strategy, ranks: int, token_counts: set[int]) -> None:
        """Mistakes are explained here, with their source, and not from inside a rank."""
        if why := why_not_split(self.architecture, ranks):
            raise InputError(f"This decoder's {why}. {advice(self.architecture)}")
        if strategy.allreduce is None:
            return
        for tokens in token_counts:
            require_runnable(record(strategy.allreduce, ranks, tokens * self.architecture.hidden))


def _drawn(weight: Weight, random: torch.Generator) -> Tensor:
    """Scaled so that every block matters to the result, and no gain or bias can be left out unnoticed."""
    noise = torch.randn(weight.shape, generator=random)
    if weight.kind == "matrix":
        return noise / math.sqrt(weight.shape[1])
    return {"norm": 1 + noise / 10, "bias": noise / 10}.get(weight.kind, noise)


def _bits(values: Tensor) -> Tensor:
    return values.contiguous().view(torch.uint8)


def _generate(
    rank: Rank,
    model: Architecture,
    weights: dict[str, Tensor],
    strategy: Strategy,
    prompt: Tensor,
    steps: int,
) -> tuple[Tensor, Tensor, Counter[int]]:
    """On each rank. The Counter has the allreduces of each pass."""
    shard = Shard(
        model, {name: w.detach().to(rank.device) for name, w in weights.items()}, rank.rank, rank.size
    )
    buffer = shared_buffer(rank, prompt.numel(), model.hidden, shard.embedding.dtype)
    counts = Counter[int]()

    def counted_seam(residual: Tensor) -> Callable[..., Tensor]:
        seam, number = open_seam(strategy, residual, rank, buffer), len(counts)

        def call(*arguments: Tensor) -> Tensor:
            counts[number] += 1
            return seam(*arguments)

        return call

    # Rank 0 chooses each token: an algorithm that rounds differently on each rank could split a near tie.
    agree = partial(rank.run, "broadcast/binomial")
    tokens, logits = shard.generate(prompt.to(rank.device), steps, counted_seam, agree)
    return tokens.cpu(), logits.cpu(), counts
