"""`collviz simulate` and `networks`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.basics.wording import count
from collviz.cli.arguments import Dtype, Json, Options, Size, load_algorithm
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import print_json, print_table

if TYPE_CHECKING:
    from collviz.costs.estimates import Estimate
    from collviz.simulator.simulation import Simulation

_LINKS_SHOWN = 6


def _fault(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Faults")


@with_network_options
def simulate(
    alg: Annotated[
        str,
        typer.Argument(
            metavar="ALG", help="collective/name, file.py:function, or a collective for its best."
        ),
    ],
    size: Size,
    ranks: Annotated[
        int | None, typer.Option("--ranks", "-p", help="By default, enough to fill --nodes.")
    ] = None,
    network: Network = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Use the closed form, which reaches millions of ranks.")
    ] = False,
    slow_rank: Annotated[list[str] | None, _fault("--slow-rank", "RANK=FACTOR", "Such as 3=4.")] = None,
    slow_link: Annotated[
        list[str] | None,
        _fault("--slow-link", "PLACE=FACTOR", "Such as node1=4, nic9=2, leaf0=2, spine2=8 or 2-3=4."),
    ] = None,
    late_rank: Annotated[list[str] | None, _fault("--late-rank", "RANK=TIME", "Such as 3=1ms.")] = None,
    seed: Annotated[
        int, typer.Option("--seed", help="Another hash for ECMP.", rich_help_panel="Network")
    ] = 0,
    dtype: Dtype = "float32",
    option: Options = None,
    json: Json = False,
    *,
    layout: Layout,
) -> None:
    """Model an algorithm's time on a network."""
    from collviz.costs import estimates
    from collviz.simulator import simulation

    closed = estimates.is_closed_form_only(alg)
    if closed and option:
        raise InputError(f"{alg} has no options. Name one algorithm, such as allreduce/ring.")
    algorithm = alg if closed else load_algorithm(alg, option)
    if closed or estimate:
        if slow_rank or slow_link or late_rank:
            raise InputError(
                "A closed form has no slow or late ranks or links. Simulate one algorithm instead."
            )
        modelled = estimates.estimate(
            algorithm, ranks=ranks, size=size, network=network, dtype=dtype, **layout
        )
        _show_estimate(modelled, json)
        raise typer.Exit(0 if modelled.correct else 1)
    result = simulation.simulate(
        algorithm,
        ranks=ranks,
        size=size,
        network=network,
        dtype=dtype,
        slow_ranks=_pairs(slow_rank, "--slow-rank", "3=4", int, float),
        slow_links=_pairs(slow_link, "--slow-link", "node1=4", str, float),
        late_ranks=_pairs(late_rank, "--late-rank", "3=1ms", int, str),
        seed=seed,
        **layout,
    )
    _show_simulation(result, json)
    raise typer.Exit(0 if result.correct else 1)


def _pairs(texts: list[str] | None, flag: str, example: str, key: type, value: type) -> dict[Any, Any]:
    pairs = {}
    for text in texts or []:
        try:
            left, right = text.split("=")
            pairs[key(left)] = value(right)
        except ValueError:
            raise InputError(f"Write {flag} as in {example}, not {text!r}.") from None
    return pairs


def _summary(
    result: Estimate | Simulation, name: str, ranks: int, method: str, json: bool, **more: Any
) -> None:
    if json:
        case = {
            "algorithm": name,
            "ranks": ranks,
            "nodes": result.cluster.nodes_for(ranks),
            "bytes": result.size,
        }
        basis = {"kind": result.kind, "method": method, "topology": result.setting}
        verdict = {"correct": result.correct, "warning": result.warning or None}
        print_json(
            {**verdict, "seconds": result.seconds, "busbw": float(result.busbw), **case, **basis, **more}
        )
        return
    print(result.warned(f"{name}, {format_size(result.size)} on {count(ranks, 'rank')}"))
    print(f"Topology: {result.setting}")
    print(f"Modelled time: {format_time(result.seconds)} ({method}); busbw {format_bandwidth(result.busbw)}")


def _show_estimate(result: Estimate, json: bool) -> None:
    parts = {"latency": result.latency, "transfer": result.transfer, "reduction": result.reduction}
    method = "closed form" if result.exact else "approximate closed form"
    _summary(result, result.algorithm, result.ranks, method, json, parts=parts)
    if not json:
        print("Of which: " + ", ".join(f"{name} {format_time(seconds)}" for name, seconds in parts.items()))


def _show_simulation(result: Simulation, json: bool) -> None:
    schedule, busiest = result.schedule, result.link_loads[:_LINKS_SHOWN]
    counts = {"messages": len(result.message_end), "critical_path_messages": len(result.critical_path)}
    links = [load._asdict() for load in busiest]
    _summary(result, schedule.name, schedule.ranks, "simulated", json, **counts, busiest_links=links)
    if json or not busiest:
        return
    print(f"{count(counts['messages'], 'message')}, {len(result.critical_path):,} on the critical path\n")
    rows = [
        (load.name, f"{load.messages:,}", format_size(load.bytes), f"{load.utilisation:.0%}")
        for load in busiest
    ]
    print_table([f"busiest of {count(len(result.link_loads), 'link')}", "messages", "carried", "used"], rows)


def list_networks(
    name: Annotated[str | None, typer.Argument(help="Show this network or file, with its sources.")] = None,
    json: Json = False,
) -> None:
    """List the built-in links and clusters, or give the source of each figure of one."""
    from collviz.hardware import listing
    from collviz.hardware.presets import get_network, networks

    presets = networks()
    if name is not None:
        cluster = get_network(name)
        if json:
            print_json(listing.cluster_record(cluster))
            return
        print(cluster, *[cluster.source] * bool(cluster.source), sep="\n")
        for link in listing.links_of(cluster):
            print()
            print_table([link.name or "link", "value", "source"], listing.figures(link), align="lll")
    elif json:
        links = map(listing.link_record, presets.links.values())
        print_json([*links, *map(listing.cluster_record, presets.clusters.values())])
    else:
        print_table(listing.LINK_HEADER, map(listing.link_row, presets.links.values()), align="llrrrr")
        print()
        print_table(
            listing.CLUSTER_HEADER, map(listing.cluster_row, presets.clusters.values()), align="lrlrl"
        )
        print(f"\n{listing.FOOTNOTE} `collviz networks NAME` gives the source of each figure.")


COMMANDS: dict[str, Callable[..., None]] = {"simulate": simulate, "networks": list_networks}
