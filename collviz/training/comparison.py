"""`compare`: is the faster network worth its price?"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from collviz.display import Displayed
from collviz.network.presets import NetworkLike, get_network
from collviz.schedule.errors import InputError
from collviz.schedule.units import format_time
from collviz.schedule.wording import count
from collviz.training import advice, profiling
from collviz.training.curve import Tuning
from collviz.training.packing import format_cap
from collviz.training.tuning import tune

MAX_NETWORKS = 32


class Contender(NamedTuple):
    network: str
    best_cap_mb: float
    seconds: float
    efficiency: float
    # How much more a device with its network may cost than in the slowest cluster, at equal cost per sample.
    premium: float
    tuning: Tuning


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """One model on several networks, each at its own best cap. Iterate, or index by number or by name."""

    contenders: tuple[Contender, ...]

    kind: ClassVar[str] = "modelled"
    _card = "comparison"
    HEADER = ("network", "ranks", "best cap", "step, modelled", "scaling efficiency", "breaks even at")

    def __iter__(self) -> Any:
        return iter(self.contenders)

    def __getitem__(self, key: int | str) -> Contender:
        return (
            {one.network: one for one in self.contenders}[key]
            if isinstance(key, str)
            else self.contenders[key]
        )

    @property
    def title(self) -> str:
        profile = self.contenders[0].tuning.profile
        return f"{profile.name}, {profile.origin}"

    @property
    def legend(self) -> str:
        slowest = min(self.contenders, key=lambda one: one.premium).network
        return (
            f"Breaks even at: how much more than with {slowest} a device and its network together may cost, before "
            "a sample costs more to train on. Scaling efficiency: the step on one device, divided by the step here."
        )

    @property
    def notes(self) -> list[str]:
        overlaps = [one.tuning._overlap for one in self.contenders]
        found = [note for o in overlaps for note in advice.warnings(o.profile, o.costs, o.switches)]
        if len({one.tuning.ranks for one in self.contenders}) > 1:
            found.append(
                "These hold different numbers of ranks. To compare like with like, give the ranks per node."
            )
        return [*dict.fromkeys(found), *overlaps[0].profile.notes]

    def rows(self) -> list[tuple[str, ...]]:
        return [
            (
                one.network,
                f"{one.tuning.ranks:,}",
                format_cap(one.best_cap_mb) + ", or default" * (one.tuning.gain <= 0),
                format_time(one.seconds),
                f"{one.efficiency:.0%}",
                f"{one.premium:+,.{0 if one.premium >= 0.1 else 1}%}" if one.premium else "baseline",
            )
            for one in self.contenders
        ]

    def __str__(self) -> str:
        rows = [self.HEADER, *self.rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([self.title, *table, self.legend, *self.notes])

    __repr__ = __str__


def compare(
    model: profiling.ModelLike,
    inputs: Any = None,
    loss_fn: profiling.LossFunction | None = None,
    *,
    networks: Iterable[NetworkLike] | Mapping[str, NetworkLike],
    **options: Any,
) -> Comparison:
    """Each network's best cap, step time, scaling efficiency and break-even premium, from one profile.

    `networks` is a list, or a dict from labels to networks. `options` are those of `tune`, such as `nodes`,
    `ranks`, `ranks_per_node` and `compress`, and apply to all.
    """
    if isinstance(networks, str):
        networks = [name.strip() for name in networks.split(",") if name.strip()]
    if not isinstance(networks, Iterable):
        raise InputError(f"networks must be a list of networks, not {type(networks).__name__}.")
    labelled = (
        list(networks.items()) if isinstance(networks, Mapping) else [(label_of(n), n) for n in networks]
    )
    if not 0 < len(labelled) <= MAX_NETWORKS:
        raise InputError(
            f"Name from 1 to {MAX_NETWORKS} networks to compare, not {count(len(labelled), 'network')}."
        )
    if refused := options.keys() & {"verify", "network"}:
        raise InputError(f"compare has no option {refused.pop()!r}. It models each of `networks`.")
    profile = profiling.profile(model, inputs, loss_fn, autocast=options.pop("autocast", None))
    return compared([(str(label), tune(profile, network=network, **options)) for label, network in labelled])


def compared(tunings: list[tuple[str, Tuning]]) -> Comparison:
    slowest = max(tuning.best_seconds for _, tuning in tunings)
    return Comparison(
        tuple(
            Contender(label, t.best_cap_mb, t.best_seconds, t.efficiency, slowest / t.best_seconds - 1, t)
            for label, t in tunings
        )
    )


def label_of(network: NetworkLike) -> str:
    cluster = get_network(network)
    return network if isinstance(network, str) else cluster.name or str(cluster.fabric)
