"""A decoder-only language model: its shape, and the weights that follow from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from collviz.basics.wording import join
from collviz.models.blocks import Weight, weights_of
from collviz.models.shape import Shape

__all__ = ["Architecture", "Weight"]

_OUTPUTS = ("o_proj", "dense", "c_proj", "down_proj", "dense_4h_to_h")


@dataclass(frozen=True, kw_only=True)
class Architecture(Shape):
    """A decoder, dense or a mixture of experts. Its fields are those of `Shape`."""

    @cached_property
    def weights(self) -> tuple[Weight, ...]:
        """Every parameter in registration order. A tied table appears once, as the embedding."""
        return tuple(weights_of(self))

    @cached_property
    def parameters(self) -> int:
        return sum(weight.elements for weight in self.weights)

    @cached_property
    def expert_parameters(self) -> int:
        """Those of the routed experts."""
        return sum(weight.elements for weight in self.weights if weight.kind.startswith("expert"))

    @property
    def active_parameters(self) -> int:
        """Those that one token uses, with both tables."""
        idle = self.experts and self.expert_parameters * (self.experts - self.top_k) // self.experts
        return self.parameters - idle

    @cached_property
    def quantised_shares(self) -> tuple[float, ...]:
        """The share of weights that is quantised, in the products into and out of attention, and then the MLP."""
        products: list[list[Weight]] = [[], [], [], []]
        for weight in self.weights:
            if weight.kind == "matrix" and weight.layer is not None:
                in_mlp = ".mlp." in weight.name or ".feed_forward." in weight.name
                products[2 * in_mlp + (weight.name.split(".")[-2] in _OUTPUTS)].append(weight)
        return tuple(map(self._quantised_share, products))

    @cached_property
    def quantised_experts(self) -> float:
        """The same for the routed experts."""
        return self._quantised_share([weight for weight in self.weights if weight.kind == "experts"])

    def _quantised_share(self, weights: list[Weight]) -> float:
        quantised = sum(weight.elements for weight in weights if weight.name not in self.unquantised)
        return quantised and quantised / sum(weight.elements for weight in weights)

    @property
    def notes(self) -> list[str]:
        names = [*self.ignored[:8], *[f"{len(self.ignored) - 8:,} more"] * (len(self.ignored) > 8)]
        ignored = [f"Ignored in the config, though it may change the answer: {join(names)}."] * bool(names)
        left_out = f"Only the language model is counted, without {join(list(self.uncounted))}."
        return ignored + [left_out] * bool(self.uncounted)

    def __str__(self) -> str:
        return self.name
