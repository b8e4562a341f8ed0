"""Links and clusters as rows of text and as plain data, for the command line and the notebook alike."""

from __future__ import annotations

from typing import Any

from collviz.basics.units import format_bandwidth, format_time
from collviz.hardware.cluster import MAX_RANKS, Cluster
from collviz.hardware.link import Link

LINK_HEADER = ["link", "advertised as", "bandwidth", "latency", "quoted", "measured"]
CLUSTER_HEADER = ["cluster", "ranks per node", "inside a node", "NICs per node", "between nodes"]
FOOTNOTE = (
    "Bandwidth and latency are what the model uses: data in one direction, and one hop. Beside them are the "
    "commonly quoted latency and a measured one. Those come from unlike tests: read them as orders of magnitude."
)


def link_row(link: Link) -> list[str]:
    sheet = link.datasheet
    latencies = (sheet.quoted_latency, sheet.measured_latency) if sheet else (None, None)
    return [
        link.name,
        sheet.advertised if sheet else "",
        format_bandwidth(link.bandwidth),
        format_time(link.latency),
        *(format_time(seconds) if seconds else "–" for seconds in latencies),
    ]


def cluster_row(cluster: Cluster) -> list[object]:
    return [cluster.name, cluster.ranks_per_node, cluster.inside.name, cluster.nics, cluster.fabric.name]


def links_of(cluster: Cluster) -> list[Link]:
    """The links that messages may take."""
    return list(dict.fromkeys([cluster.inside] * (cluster.ranks_per_node > 1) + [cluster.fabric]))


def figures(link: Link) -> list[tuple[str, str, str]]:
    """Each figure's name, value and source."""
    values = {
        "bandwidth": f"{format_bandwidth(link.bandwidth)}, one direction",
        "latency": f"{format_time(link.latency)}, one hop",
        "overhead": f"{format_time(link.overhead)} a message",
        "reduction": f"adds {format_bandwidth(1 / link.reduction)}" if link.reduction else "free",
    }
    return [
        (name, value, getattr(link.datasheet, f"{name}_source", "As given."))
        for name, value in values.items()
    ]


def link_record(link: Link) -> dict[str, Any]:
    keys = ["name", "latency", "bandwidth", "line_rate", "overhead", "reduction", "in_node", "in_switch"]
    latencies = {key: getattr(link.datasheet, key, None) for key in ("quoted_latency", "measured_latency")}
    sources = {name: source for name, _, source in figures(link)}
    return {key: getattr(link, key) for key in keys} | latencies | {"sources": sources}


def cluster_record(cluster: Cluster) -> dict[str, Any]:
    keys = ["name", "nodes", "ranks_per_node", "nics", "oversubscription", "routing", "source"]
    record = {key: getattr(cluster, key) for key in keys} | {"nodes_per_leaf": cluster.leaf_nodes}
    if cluster.ranks_per_node == MAX_RANKS:
        record["ranks_per_node"] = None
    return record | {"inside": link_record(cluster.inside), "fabric": link_record(cluster.fabric)}
