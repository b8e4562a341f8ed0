"""The built-in clusters, and the table of them and of the built-in links."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from collviz.basics.errors import unknown_name
from collviz.basics.report import Aside, Part, Prose, Report, Reported, Table
from collviz.basics.units import format_bandwidth, format_time
from collviz.hardware.cluster import Cluster
from collviz.hardware.gpus import GPUS
from collviz.hardware.link import Link
from collviz.hardware.links import canonical

_BOOK = "stas00/ml-engineering"


def _pod(
    name: str, gpu: str, nics: int, fabric: str, source: str, ranks: int = 8, domain: int = 1
) -> Cluster:
    return Cluster(
        name=name,
        gpu=gpu,
        inside=GPUS[gpu].link,
        ranks_per_node=ranks,
        nodes_per_domain=domain,
        nics=nics,
        fabric=fabric,
        source=f"{source} Assumed: a fabric that is not oversubscribed.",
    )


CLUSTERS = {
    cluster.name: cluster
    for cluster in [
        _pod("dgx-a100", "a100", 8, "infiniband-hdr", "Assumed: one 200 Gb/s NIC for each of 8 A100s."),
        _pod("a100-40gb", "a100-40gb", 8, "infiniband-hdr", "Assumed: as dgx-a100, with the smaller GPU."),
        _pod("dgx-h100", "h100", 8, "infiniband-ndr", f"8 × 400 Gb/s a node ({_BOOK})."),
        _pod(
            "dgx-h200", "h200", 8, "infiniband-ndr", "400 Gb/s for each of 8 GPUs (ai-dynamo/aiconfigurator)."
        ),
        _pod("dgx-b200", "b200", 8, "infiniband-ndr", "Assumed: one 400 Gb/s NIC for each of 8 B200s."),
        _pod("b300", "b300", 8, "infiniband-xdr", "800 Gb/s for each of 8 GPUs (ai-dynamo/aiconfigurator)."),
        _pod(
            "gb200-nvl72",
            "gb200",
            4,
            "infiniband-ndr",
            "4 GPUs a node and 72 on NVLink (coreweave/nccl-tests). Assumed: one 400 Gb/s NIC for each GPU.",
            ranks=4,
            domain=18,
        ),
        _pod("l40s", "l40s", 2, "infiniband-hdr", "Assumed: two 200 Gb/s NICs for 8 GPUs on PCIe."),
        _pod(
            "aws-p4d",
            "a100-40gb",
            4,
            "efa-100g",
            "4 × 100 Gb/s a node (aws-samples/aws-efa-eks). Assumed: 40 GB GPUs.",
        ),
        _pod("aws-p5", "h100", 8, "efa-400g", f"3,200 Gb/s a node ({_BOOK}), taken as 8 NICs."),
    ]
}


@dataclass(frozen=True, repr=False)
class Networks(Reported):
    """The presets by name. Iterate for the names, or index for a Link or a Cluster."""

    links: dict[str, Link]
    clusters: dict[str, Cluster]

    def __iter__(self) -> Any:
        return iter([*self.links, *self.clusters])

    def __getitem__(self, name: str) -> Link | Cluster:
        found = self.links.get(canonical(name)) or self.clusters.get(canonical(name))
        if found is None:
            raise unknown_name("network", name, self)
        return found

    def report(self) -> Report:
        clusters = [
            (c.name, c.gpu, c.ranks_per_node, c.inside.name, c.ranks_per_domain, c.nics, c.fabric.name)
            for c in self.clusters.values()
        ]
        header = [
            "cluster",
            "GPU",
            "ranks per node",
            "inside",
            "ranks that it joins",
            "NICs per node",
            "fabric",
        ]
        parts: list[Part] = [
            Table(
                ["link", "advertised as", "bandwidth", "latency", "quoted", "measured"],
                list(map(_link_row, self.links.values())),
                "llrrrr",
            ),
            Aside(
                "Bandwidth and latency are what the model uses: data in one direction, and one hop. Beside them "
                "are the commonly quoted latency and a measured one. Those come from unlike tests: read them as "
                "orders of magnitude."
            ),
            Table(header, clusters, "llrlrrl"),
            Prose("Any of them can be wired as rails, a ring or a torus, with `topology=` or `--topology`."),
            Prose('`cv.networks()["NAME"]` or `collviz networks NAME` gives the source of each figure.'),
        ]
        return Report("Built-in networks", parts)


def _link_row(link: Link) -> list[str]:
    sheet = link.datasheet
    latencies = (link.latency, sheet and sheet.quoted_latency, sheet and sheet.measured_latency)
    times = (format_time(seconds) if seconds else "–" for seconds in latencies)
    return [link.name, sheet.advertised if sheet else "", format_bandwidth(link.bandwidth), *times]
