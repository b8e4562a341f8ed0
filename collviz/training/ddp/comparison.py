"""`compare`: is the faster network worth its price?"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Folded, Part, Report, Reported, Table
from collviz.basics.units import format_time
from collviz.basics.wording import count
from collviz.hardware.cluster import Cluster
from collviz.hardware.presets import NetworkLike, get_network
from collviz.training.ddp import advice
from collviz.training.ddp.curve import Tuning
from collviz.training.ddp.packing import format_cap
from collviz.training.ddp.tuning import tune
from collviz.training.profiles import profiling
from collviz.training.profiles.profile import noted

MAX_NETWORKS = 32


class Contender(NamedTuple):
    network: str
    best_cap_mb: float
    seconds: float
    efficiency: float
    # How much more a device with its network may cost than in the slowest cluster, at equal cost per sample.
    premium: float
    tuning: Tuning

    @property
    def correct(self) -> bool:
        return self.tuning.correct


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    """One model on several networks, each at its own best cap. Iterate, or index by number or by name."""

    contenders: tuple[Contender, ...]

    kind: ClassVar[str] = "modelled"

    def __iter__(self) -> Any:
        return iter(self.contenders)

    def __getitem__(self, key: int | str) -> Contender:
        return (
            {one.network: one for one in self.contenders}[key]
            if isinstance(key, str)
            else self.contenders[key]
        )

    @property
    def correct(self) -> bool:
        return all(one.correct for one in self.contenders)

    @property
    def _mixed(self) -> bool:
        return len({one.tuning.profile.hardware for one in self.contenders}) > 1

    @property
    def title(self) -> str:
        profile = self.contenders[0].tuning.profile
        return f"{profile.name}, {'modelled for the GPU of each cluster' if self._mixed else profile.origin}"

    @property
    def legend(self) -> str:
        efficiency = "Scaling efficiency: the step on one device, divided by the step here."
        if not (usable := [one for one in self.contenders if not one.tuning.obstacle]):
            return efficiency
        slowest = max(usable, key=lambda one: one.seconds).network
        return (
            f"Breaks even at: how much more than with {slowest} a device and its network together may cost, before "
            f"a sample costs more to train on. {efficiency}"
        )

    @property
    def warnings(self) -> list[str]:
        """Those of the `notes` that come before the table."""
        found = [warning for one in self.contenders for warning in one.tuning.warnings]
        if self._mixed:
            found.append(
                "These differ in their GPUs as well as their networks. To compare networks alone, name one GPU."
            )
        if len({one.tuning.ranks for one in self.contenders}) > 1:
            found.append(
                "These hold different numbers of ranks. To compare like with like, give the ranks per node."
            )
        return list(dict.fromkeys(found))

    @property
    def remarks(self) -> list[str]:
        found = [note for one in self.contenders for note in advice.on_settings(one.tuning._overlap)]
        return [*dict.fromkeys(found), *self.contenders[0].tuning.profile.notes]

    @property
    def notes(self) -> list[str]:
        return [*self.warnings, *self.remarks]

    def explanations(self) -> Folded:
        settings = [
            f"{one.network}: {f'{one.tuning.profile.hardware}; ' * self._mixed}{one.tuning.setting}."
            for one in self.contenders
        ]
        parts = list(map(Aside, [self.legend, *settings]))
        return Folded("What the columns mean, and how each network was modelled", parts, in_text=True)

    def rows(self) -> list[tuple[str, ...]]:
        return [_row(one) for one in self.contenders]

    def table(self) -> Table:
        header = "network", "ranks", "best cap", "step, modelled", "scaling efficiency", "breaks even at"
        return Table(header, self.rows())

    def report(self) -> Report:
        networks = [
            {key: getattr(one, key) for key in ("network", "best_cap_mb", "seconds", "efficiency", "premium")}
            | {key: getattr(one.tuning, key) for key in ("ranks", "setting", "correct", "fits")}
            | {"obstacle": one.tuning.obstacle or None, "profile": one.tuning.profile.origin}
            for one in self.contenders
        ]
        figures = {"correct": self.correct, "networks": networks, "kind": self.kind, "notes": self.notes}
        parts: list[Part] = [self.table(), self.explanations(), *noted(self.remarks)]
        return Report(self.title, parts, self.warnings, figures, "note" if self.correct else "bad")


def _row(one: Contender) -> tuple[str, ...]:
    cap = format_cap(one.best_cap_mb) + ", or default" * one.tuning.keeps_default
    premium = f"{one.premium:+,.{0 if one.premium >= 0.1 else 1}%}" if one.premium else "baseline"
    if one.tuning.obstacle:
        cap, premium = "none", "would not fit" if one.correct else "wrong"
    return (
        one.network,
        f"{one.tuning.ranks:,}",
        cap,
        format_time(one.seconds),
        f"{one.efficiency:.0%}",
        premium,
    )


def compare(
    model: profiling.ModelLike,
    inputs: Any = None,
    loss_fn: profiling.LossFunction | None = None,
    *,
    networks: Iterable[NetworkLike] | Mapping[str, NetworkLike],
    **options: Any,
) -> Comparison:
    """Each network's best cap, step time, scaling efficiency and break-even premium.

    `networks` is a list, or a dict from labels to networks. `options` are those of `tune`, such as `nodes`,
    `ranks`, `ranks_per_node` and `compress`, and apply to all. Shapes are modelled for each cluster's own GPU,
    unless `gpu` names one.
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
    how = {key: options.pop(key, None) for key in profiling.OPTIONS}
    clusters = [nodes_of(network, options) for _, network in labelled]
    profiles = profiling.profiles_on(clusters, profiling.find(model, inputs, loss_fn), inputs, loss_fn, **how)
    pairs = zip(labelled, profiles, strict=True)
    return compared(
        [(str(label), tune(profile, network=network, **options)) for (label, network), profile in pairs]
    )


def compared(tunings: list[tuple[str, Tuning]]) -> Comparison:
    """What cannot train is no baseline, and wrong sums are worth no premium."""
    usable = [t for _, t in tunings if not t.obstacle] or [t for _, t in tunings]
    slowest = max(tuning.best_seconds for tuning in usable)
    return Comparison(
        tuple(
            Contender(
                label,
                t.best_cap_mb,
                t.best_seconds,
                t.efficiency,
                slowest / t.best_seconds - 1 if t.correct else 0.0,
                t,
            )
            for label, t in tunings
        )
    )


def nodes_of(network: NetworkLike, options: Mapping[str, Any]) -> Cluster:
    """Enough of the cluster to tell which GPUs it has."""
    return get_network(network, inside=options.get("inside"))


def label_of(network: NetworkLike) -> str:
    cluster = get_network(network)
    return network if isinstance(network, str) else cluster.name or str(cluster.fabric)
