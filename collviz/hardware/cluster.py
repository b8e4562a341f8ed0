"""A cluster in three tiers: ranks in a node, nodes in an NVLink domain, and the fabric between them."""

from __future__ import annotations

import math
import numbers
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Protocol, cast, runtime_checkable

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.files import PathLike
from collviz.basics.report import Aside, Folded, Picture, Report, Reported
from collviz.basics.units import whole_number
from collviz.basics.wording import count, sentence
from collviz.hardware.gpus import Gpu, get_gpu, usual_gpu
from collviz.hardware.link import Link
from collviz.hardware.links import get_link
from collviz.hardware.wiring import LEAF_SPINE, RAILS, stated_sides, torus_sides, torus_title, wiring_named

Routing = Literal["adaptive", "ecmp"]

MAX_RANKS = 10_000_000
_MAX_PORTS = 4_096
# Half of a 64-port leaf switch faces the nodes.
_LEAF_PORTS = 32


@runtime_checkable
class Fitted(Protocol):
    """What a Cluster needs of the Fit that it came from. That is also the Library which times collectives on it."""

    @property
    def cluster(self) -> Cluster: ...

    @property
    def warnings(self) -> tuple[str, ...]: ...

    @property
    def no_fabric(self) -> str: ...

    def with_fabric(self, link: Link | str) -> Fitted: ...


@dataclass(frozen=True, init=False, repr=False)
class Cluster(Reported):
    """Ranks fill the nodes in order, and nodes fill the domains and the leaf switches in order.

    fabric: the link between nodes, for one NIC: a Link or the name of one.
    inside: each rank's link to the others in its node. By default it is like `fabric`.
    gpu: a Gpu or the name of one. By default, the one that usually comes with `inside`, if any.
    nodes_per_domain: nodes that `inside` joins, as NVLink joins the 18 of a GB200 rack.
    nics: NICs in a node. Ranks share them evenly.
    nodes: how many there are. By default, as many as the ranks need.
    nodes_per_leaf: nodes on one leaf switch, in whole domains. By default, as many as fill 32 ports.
    oversubscription: a leaf's bandwidth to its nodes, divided by its bandwidth to the spines.
    routing: "adaptive" spreads traffic over all spines; "ecmp" hashes each pair of ranks onto one.
    topology: "leaf-spine"; "rails", with a leaf for each of a node's NICs; or, with no switches, "ring",
        "torus-2d", "torus-3d" or a torus with its sides, such as "torus-8x4".
    """

    fabric: Link
    inside: Link
    gpu: Gpu | None
    ranks_per_node: int
    nodes_per_domain: int
    nics: int
    nodes: int | None
    nodes_per_leaf: int | None
    oversubscription: float
    routing: Routing
    topology: str
    name: str
    source: str
    fit: Fitted | None = field(compare=False)

    def __init__(
        self,
        *,
        fabric: Link | str,
        inside: Link | str | None = None,
        gpu: Gpu | str | None = None,
        ranks_per_node: int = 1,
        nodes_per_domain: int = 1,
        nics: int = 1,
        nodes: int | None = None,
        nodes_per_leaf: int | None = None,
        oversubscription: float = 1.0,
        routing: Routing = "adaptive",
        topology: str = LEAF_SPINE,
        name: str = "",
        source: str = "",
        fit: Fitted | None = None,
    ) -> None:
        routing = cast(Routing, str(routing).lower())
        if routing not in ("adaptive", "ecmp"):
            raise unknown_name("routing", routing, ["adaptive", "ecmp"])
        inside = get_link(fabric if inside is None else inside)
        vars(self).update(
            fabric=get_link(fabric),
            inside=inside,
            gpu=usual_gpu(inside) if gpu is None else get_gpu(gpu),
            ranks_per_node=whole_number(ranks_per_node, "ranks_per_node", most=MAX_RANKS),
            nodes_per_domain=whole_number(nodes_per_domain, "nodes_per_domain", most=_MAX_PORTS),
            nics=whole_number(nics, "nics", most=_MAX_PORTS),
            nodes=None if nodes is None else whole_number(nodes, "nodes", most=MAX_RANKS),
            nodes_per_leaf=None
            if nodes_per_leaf is None
            else whole_number(nodes_per_leaf, "nodes_per_leaf", most=_MAX_PORTS),
            oversubscription=_ratio(oversubscription),
            routing=routing,
            topology=wiring_named(topology),
            name=str(name),
            source=str(source),
            fit=fit,
        )
        whole_number(self.nics_per_domain, "The number of NICs in a domain", most=_MAX_PORTS)
        if self.leaf_nodes % self.nodes_per_domain:
            raise InputError(
                f"A leaf holds whole NVLink domains, so nodes_per_leaf must be a multiple of {self.nodes_per_domain}, "
                f"not {self.leaf_nodes}."
            )
        if self.is_torus:
            self._require_no_switches()
        if sides := stated_sides(self.topology):
            room = whole_number(math.prod(sides), "The number of nodes in a torus", most=MAX_RANKS)
            vars(self)["nodes"] = whole_number(self.nodes or room, f"nodes, on {self.topology},", most=room)

    def _require_no_switches(self) -> None:
        unset = {"nics": 1, "nodes_per_domain": 1, "nodes_per_leaf": None, "oversubscription": 1}
        for key, value in (unset | {"routing": "adaptive"}).items():
            if getattr(self, key) != value:
                raise InputError(
                    f"A ring or torus has no switches, and one cable from a node to each neighbour, so {key} cannot "
                    f"be {getattr(self, key)!r}."
                )

    @property
    def is_torus(self) -> bool:
        """A ring is one too."""
        return self.topology not in (LEAF_SPINE, RAILS)

    def sides(self, ranks: int) -> tuple[int, ...]:
        """Of the torus that holds these ranks, in nodes."""
        return torus_sides(self.topology, self.nodes or self.nodes_for(ranks))

    @property
    def rails(self) -> int:
        """How many leaves a node's NICs lead to."""
        return min(self.nics, self.ranks_per_node) if self.topology == RAILS else 1

    @property
    def is_one_node(self) -> bool:
        """Whether its only link is one that joins the ranks inside a node."""
        return self.fabric.in_node and not self.is_torus

    @property
    def ranks(self) -> int | None:
        """How many ranks it holds, if the number of nodes is set."""
        return self.nodes and self.nodes * self.ranks_per_node

    @property
    def ranks_per_domain(self) -> int:
        """How many ranks reach one another over `inside`, without the fabric."""
        return min(self.ranks_per_node * self.nodes_per_domain, MAX_RANKS)

    @property
    def nics_per_domain(self) -> int:
        return self.nics * self.nodes_per_domain

    @property
    def domain_noun(self) -> str:
        return "NVLink domain" if self.nodes_per_domain > 1 else "node"

    @property
    def reduction(self) -> float:
        """Seconds to add a byte. This belongs to the device, so it goes with the link inside the node."""
        return self.inside.reduction

    @property
    def leaf_nodes(self) -> int:
        domains = max(1, _LEAF_PORTS * self.rails // self.nics_per_domain)
        return self.nodes_per_leaf or domains * self.nodes_per_domain

    @property
    def spines(self) -> int:
        """Each leaf has one link to each spine."""
        return max(1, round(self.leaf_nodes * self.nics / self.rails / self.oversubscription))

    def nodes_for(self, ranks: int) -> int:
        return -(-ranks // self.ranks_per_node)

    def domains_for(self, ranks: int) -> int:
        return -(-ranks // self.ranks_per_domain)

    def spines_matter(self, ranks: int) -> bool:
        """Whether a link between switches can ever be a bottleneck."""
        blocking = self.oversubscription > 1 or self.routing == "ecmp"
        return blocking and self.nodes_for(ranks) > (
            self.nodes_per_domain if self.rails > 1 else self.leaf_nodes
        )

    def require_leaf_spine(self, ranks: int) -> None:
        """Refuse where a formula, which takes the fabric for a leaf-spine, would give a wrong time."""
        if self.nodes_for(ranks) > 1 and (self.is_torus or (self.rails > 1 and self.spines_matter(ranks))):
            shape = "a ring or torus" if self.is_torus else "rails with oversubscription or ECMP"
            raise InputError(
                f"Closed forms and the models of libraries hold for a leaf-spine fabric, not for {shape}. Simulate "
                "one algorithm there, such as allreduce/ring: use collviz.simulate, or the command without --estimate."
            )

    def with_fabric(self, link: Link | str) -> Cluster:
        """The same nodes, with another link between them."""
        link = get_link(link)
        name = f"{self.name.partition(' on ')[0]} on {link.name or 'another link'}" if self.name else ""
        return replace(self, fabric=link, name=name, fit=self.fit and self.fit.with_fabric(link))

    def save(self, path: PathLike) -> None:
        """Write a TOML file, which is accepted wherever a network is."""
        from collviz.hardware.cluster_file import write_settings

        write_settings(vars(self), path)

    def describe(self, ranks: int | None = None) -> str:
        """The topology in words, as `ranks` would use it."""
        ranks = ranks or self.ranks
        nodes = self.nodes_for(ranks) if ranks else None
        if ranks and nodes == 1 and self.ranks_per_node > 1:
            return f"one node of {count(ranks, 'rank')} on {self.inside}"
        if self.is_torus:
            return self._describe_torus(ranks, nodes)
        if self.ranks_per_domain == self.nics == 1 and not self.spines_matter(ranks or MAX_RANKS):
            return f"{count(ranks, 'rank') if ranks else 'ranks'}, each alone on {self.fabric}"
        text = f"{count(nodes, 'node') if nodes else 'nodes'} of {count(self.ranks_per_node, 'rank')}"
        if ranks and ranks % self.ranks_per_node:
            text += f" (the last has {ranks % self.ranks_per_node})"
        joined = self.nodes_per_domain
        if joined > 1 and nodes and nodes <= joined:
            return f"{text}, all in one NVLink domain on {self.inside}"
        if joined == 1 < self.ranks_per_node:
            text += f" on {self.inside}"
        text += f", each with {count(self.nics, 'NIC')} on {self.fabric}"
        if joined > 1:
            text += f"; NVLink domains of {joined:,} nodes on {self.inside}"
            text += f" (the last has {count(nodes % joined, 'node')})" if nodes and nodes % joined else ""
        text += f"; {self.rails} rails" * (self.rails > 1)
        if self.spines_matter(ranks or MAX_RANKS):
            routing = "ECMP" if self.routing == "ecmp" else "adaptive"
            text += (
                f"; {count(self.leaf_nodes, 'node')} to a leaf, {self.oversubscription:g}:1 to the spines, "
                f"{routing} routing"
            )
        return text

    def _describe_torus(self, ranks: int | None, nodes: int | None) -> str:
        members = count(ranks, "rank") if ranks else "ranks"
        if self.ranks_per_node > 1:
            members += f", {self.ranks_per_node:,} to a node on {self.inside},"
        title = torus_title(self.topology, self.nodes or nodes)
        spare = f" of {self.nodes:,} nodes" if nodes and self.nodes and nodes < self.nodes else ""
        article = "an" if re.match(r"8|1[18] ", title) else "a"
        return f"{members} in {article} {title}{spare}, each hop on {self.fabric}"

    def report(self) -> Report:
        keys = [
            "name",
            "nodes",
            "nodes_per_domain",
            "nics",
            "oversubscription",
            "routing",
            "topology",
            "source",
        ]
        figures = {key: getattr(self, key) for key in keys} | {
            "gpu": self.gpu and self.gpu.name,
            "ranks_per_node": self.ranks_per_node if self.ranks_per_node < MAX_RANKS else None,
            "nodes_per_leaf": None if self.is_torus else self.leaf_nodes,
            "inside": self.inside.report().figures,
            "fabric": self.fabric.report().figures,
        }
        layout = f"{sentence(str(self) if self.is_one_node else self.describe())}."
        links = dict.fromkeys([self.inside] * (self.ranks_per_domain > 1) + [self.fabric])
        nodes = f", {self.nodes:,} nodes" if (self.nodes or 0) > 1 else ""
        parts = [
            layout,
            not self.is_one_node and Picture("cluster.cluster_figure", self, layout),
            Aside(self.source),
            *(
                Folded(f"Figures and sources for {part}", part.report().parts, in_text=True)
                for part in [*links, self.gpu]
                if part
            ),
        ]
        return Report(f"{self.name or 'A cluster'}{nodes}", parts, figures=figures)

    def __str__(self) -> str:
        if self.is_one_node and self.nodes is None:
            return f"one node on {self.inside}"
        named = self.name not in ("", self.fabric.name)
        return f"{self.name}: {self.describe()}" if named else self.describe()

    def __repr__(self) -> str:
        return f"<Cluster: {self}>"


def read_cluster(path: PathLike) -> Cluster:
    from collviz.hardware.cluster_file import read_settings

    settings: dict[str, Any] = {"name": Path(path).stem} | read_settings(path)
    try:
        return Cluster(**settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _ratio(value: Any) -> float:
    """2, or "2:1"."""
    try:
        down, _, up = value.partition(":") if isinstance(value, str) else (value, "", "")
        ratio = float(down) / float(up or 1) if isinstance(value, str | numbers.Real) else 0.0
    except (ValueError, ZeroDivisionError):
        ratio = 0.0
    if isinstance(value, bool) or not 1 <= ratio <= 1000:
        raise InputError(
            f"oversubscription must be a ratio from 1 to 1000, such as 2 or '2:1', not {value!r}."
        )
    return ratio
