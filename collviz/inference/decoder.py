"""`Decoder`: a small Qwen2 or Mixtral with random weights, which runs whole or split over real ranks."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.basics.errors import InputError
from collviz.basics.units import itemsize, whole_number
from collviz.inference.generation import Choices, Generation, Passes
from collviz.inference.request import Request, serve, unsplit_logits
from collviz.inference.seams import rounding
from collviz.inference.strategies import Strategy, get_strategy, traffic_of
from collviz.inference.worlds import float_dtype, require_world
from collviz.models.architecture import Architecture, Weight
from collviz.models.splitting import advice, why_not_split
from collviz.runtime.limits import require_memory
from collviz.schedule.progress import require_runnable
from collviz.schedule.record import record

if TYPE_CHECKING:
    from collviz.runtime.world.world import World

MAX_TOKENS = 8192
_MAX_LAYERS, _MAX_WIDTH, _MAX_EXPERTS = 128, 1_000_000, 1024
_SCATTERED = "alltoallv/scattered"


class Decoder:
    """A Qwen2 language model: RMSNorm, rotary attention with grouped KV heads, a gated MLP and a KV cache.

    With `experts` it is Mixtral: each layer has that many MLPs, and a token visits `top_k` of them, by default 2.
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
        experts: int = 0,
        top_k: int | None = None,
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
        if experts := whole_number(experts, "experts", least=0, most=_MAX_EXPERTS):
            sizes["top_k"] = whole_number(min(2, experts) if top_k is None else top_k, "top_k", most=experts)
        elif top_k is not None:
            raise InputError("top_k is how many experts a token visits. Also give experts=8.")
        self.dtype = float_dtype(dtype)
        self.architecture = Architecture(
            name="This decoder",
            family="mixtral" if experts else "qwen2",
            head_size=int(hidden // heads),
            qkv_bias=not experts,
            experts=experts,
            **sizes,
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
            + f"{m.top_k} of {m.experts} experts to a token, " * bool(m.experts)
            + f"{m.parameters:,} {self.dtype} parameters>"
        )

    def generate(
        self,
        prompt: Any,
        *,
        steps: int = 8,
        world: World | None = None,
        strategy: AlgorithmLike | None = None,
        alltoallv: AlgorithmLike | None = None,
        favour: Mapping[int, float] | None = None,
    ) -> Generation:
        """Read `prompt` in one pass (prefill), then add `steps` tokens one at a time (decode).

        `prompt` is a list of token numbers, or text, whose bytes are the tokens, or several of equal length.
        With a `world`, the model is split over its ranks. `strategy` is then "ring" (the default),
        "one_shot", "two_shot", "user_buffers" or any allreduce algorithm. The result says whether the logits
        are those of the unsplit model, given the same tokens in a single pass.

        Experts are dealt whole to the ranks, and tokens travel to them by `alltoallv`, which can be your own.
        Each rank then serves its own sequences with a copy of attention, unless a `strategy` splits that too.
        `favour`, such as {3: 2.0}, adds to experts' scores when tokens choose, to make them popular or unpopular.
        """
        model, tokens = self.architecture, self._tokens(prompt)
        steps = whole_number(steps, "steps", least=0, most=MAX_TOKENS)
        if not model.experts and (alltoallv is not None or favour is not None):
            raise InputError(
                "alltoallv and favour are for a mixture of experts, such as cv.Decoder(experts=8)."
            )
        if world is None and (strategy is not None or alltoallv is not None):
            raise InputError(
                f"{'An alltoallv' if strategy is None else 'A strategy'} joins the parts of a split model. "
                "Also give world=cv.World(4)."
            )
        ranks = 1 if world is None else require_world(world).ranks
        self._require_room(len(tokens), tokens.shape[1] + steps, ranks)
        chosen = None
        if world is not None and (strategy is not None or not model.experts):
            chosen = get_strategy("ring" if strategy is None else strategy)
            self._require_runnable(chosen, ranks, {tokens.numel(), *[len(tokens)] * (steps > 0)})
        exchange, ways = _SCATTERED if alltoallv is None else alltoallv, [chosen.title] if chosen else []
        if world is not None and model.experts:
            ways.append(self._runnable_exchange(exchange, ranks))
        request = Request(model, self.weights, tokens, steps, self._favour(favour), chosen, exchange)
        answers = [serve(None, request)] if world is None else world.call(serve, request)

        # With attention split, each rank has all the logits. Otherwise it has those of its own sequences.
        results = [(answer.tokens, answer.logits) for answer in answers]
        if not chosen:
            results = [(torch.cat([a.tokens for a in answers]), torch.cat([a.logits for a in answers]))]
        (written, logits), counts = results[0], answers[0].allreduces
        choices = Choices.of([answer.choices for answer in answers], model.experts) if model.experts else None
        whole = unsplit_logits(request, written, choices).double()
        gaps = torch.stack([(theirs - whole).abs() for _, theirs in results]).nan_to_num(math.inf, math.inf)
        gap_at = gaps.amax(dim=(0, 1, 3))

        def passes(name: str, number: int, rows: int, sums: int, gap: Tensor) -> Passes:
            shape: dict[str, Any] = {"tokens": rows, "hidden": model.hidden, "dtype": self.dtype}
            traffic = traffic_of(chosen, ranks=ranks, **shape) if chosen else None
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
            strategy=" and ".join(ways) or None,
            setting=world.setting if world else "this process alone",
            choices=choices,
        )

    def _tokens(self, prompt: Any) -> Tensor:
        def encoded(part: Any) -> Any:
            return list(part.encode()) if isinstance(part, str) else part

        advice = "A prompt is text, a list of token numbers, or several of equal length (for text, in bytes)."
        try:
            several = isinstance(prompt, list | tuple)
            tokens = torch.as_tensor(list(map(encoded, prompt)) if several else encoded(prompt)).cpu()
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

    def _favour(self, favour: Mapping[int, float] | None) -> Tensor:
        added = torch.zeros(self.architecture.experts, dtype=torch.float64)
        advice = f"favour maps experts to what is added to their scores, as in {{0: 2.0}}. It cannot be {favour!r}."
        if not isinstance(favour, Mapping | None):
            raise InputError(advice)
        for expert, amount in (favour or {}).items():
            if not isinstance(amount, numbers.Real) or math.isnan(amount):
                raise InputError(advice)
            added[whole_number(expert, "An expert in favour", least=0, most=len(added) - 1)] = float(amount)
        return added

    def _runnable_exchange(self, alltoallv: AlgorithmLike, ranks: int) -> str:
        """Its name. Each table is known only on the ranks, so this tries an example."""
        algorithm, experts = get_algorithm(alltoallv), self.architecture.experts
        if algorithm.collective.name != "alltoallv":
            raise InputError(
                f"Experts get unequal numbers of tokens, which needs an alltoallv. {algorithm.name} is not one."
            )
        if experts < ranks:
            raise InputError(f"{ranks} ranks need at least {ranks} experts, and this decoder has {experts}.")
        require_runnable(record(algorithm, ranks, 8 * ranks))
        return algorithm.name

    def _require_room(self, batch: int, length: int, ranks: int) -> None:
        m = self.architecture
        if batch * length > MAX_TOKENS:
            raise InputError(f"That makes {batch * length:,} tokens in all, and the limit is {MAX_TOKENS:,}.")
        activations = batch * length * (4 * m.vocabulary + m.intermediate + m.layers * m.hidden)
        activations += batch * length * 4 * m.top_k * m.hidden * bool(m.experts)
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
    if weight.kind in ("matrix", "router", "experts"):
        return noise / math.sqrt(weight.shape[-1])
    return {"norm": 1 + noise / 10, "bias": noise / 10}.get(weight.kind, noise)


def _bits(values: Tensor) -> Tensor:
    return values.contiguous().view(torch.uint8)
