"""The built-in links. Every figure is for one direction, and has a source or is marked as assumed."""

from __future__ import annotations

from collviz.basics.errors import InputError, unknown_name
from collviz.hardware.link import Datasheet, Kind, Link

US, GB = 1e-6, 1e9

_BOOK = "stas00/ml-engineering"
_OSU = "OSU benchmarks in stackhpc/hpc-tests"
_NCCL_HOP = "Assumed: NCCL's tuning model takes {} µs for a ring hop (src/graph/tuning.cc, 2.30)."


def _adding(gpu: str, terabytes_per_second: float) -> tuple[float, str]:
    source = f"Assumed: one more read at the {terabytes_per_second:g} TB/s of an {gpu}'s memory ({_BOOK})."
    return 1e-12 / terabytes_per_second, source


def _link(
    name: str,
    title: str,
    advertised: str,
    line_rate: float,
    *,
    share: tuple[float, str],
    latency: tuple[float, str],
    overhead: tuple[float, str] = (0.2 * US, "Assumed: as for RDMA."),
    reduction: tuple[float, str] = _adding("A100", 2.0),
    quoted: float | None = None,
    measured: float | None = None,
    kind: Kind = "rdma",
    in_switch: bool = False,
) -> Link:
    """`share` is the part of the line rate that carries data. Each figure comes with its source."""
    sources = share[1], latency[1], overhead[1], reduction[1]
    return Link(
        name=name,
        latency=latency[0],
        bandwidth=line_rate * share[0],
        overhead=overhead[0],
        reduction=reduction[0],
        kind=kind,
        in_switch=in_switch,
        datasheet=Datasheet(title, advertised, line_rate, *sources, quoted, measured),
    )


def _one_way(gigabits: int) -> tuple[str, float]:
    return f"{gigabits} Gb/s, one direction", gigabits * GB / 8


def _tcp(gigabits: int) -> Link:
    return _link(
        f"tcp-{gigabits}g",
        f"TCP on {gigabits}G Ethernet",
        *_one_way(gigabits),
        share=(1448 / 1538, "Assumed: 1,448 of each frame's 1,538 bytes are data, and the host keeps up."),
        latency=(
            50 * US,
            "Assumed: the commonly quoted figure. Tuned, back-to-back 10G Ethernet measured 17.8 µs "
            "(F-Stack/f-stack, issue 540).",
        ),
        overhead=(2 * US, "Assumed: a system call and a pass through the kernel's network stack."),
        kind="tcp",
        quoted=50 * US,
        measured=17.8 * US if gigabits == 10 else None,
    )


def _roce(gigabits: int) -> Link:
    measured = gigabits == 25
    return _link(
        f"roce-{gigabits}g",
        f"RoCEv2 on {gigabits}G Ethernet",
        *_one_way(gigabits),
        share=(
            0.98,
            f"{'Measured:' if measured else 'Assumed from a related measurement:'} 98% of 25 Gb/s ({_OSU}).",
        ),
        latency=(5 * US, f"Assumed: the commonly quoted figure. 25G RoCE measured 1.38 µs ({_OSU})."),
        overhead=(
            0.19 * US,
            f"{'Measured:' if measured else 'Assumed from a related measurement:'} 5.3 million "
            f"messages a second at 25G ({_OSU}).",
        ),
        quoted=5 * US,
        measured=1.38 * US if measured else None,
    )


def _infiniband(generation: str, gigabits: int, evidence: str, measured: float | None = None) -> Link:
    basis = "Measured:" if generation == "edr" else "Assumed from a related measurement:"
    return _link(
        f"infiniband-{generation}",
        f"InfiniBand {generation.upper()}",
        *_one_way(gigabits),
        share=(0.973, f"{basis} 97.3% of 100 Gb/s ({_OSU}). The line rate is from {_BOOK}."),
        latency=(2 * US, f"Assumed: the commonly quoted figure. {evidence}"),
        overhead=(0.13 * US, f"{basis} 7.5 million messages a second at 100G ({_OSU})."),
        quoted=2 * US,
        measured=measured,
        in_switch=True,
    )


def _efa(gigabits: int) -> Link:
    basis = "Measured:" if gigabits == 100 else "Assumed from a related measurement:"
    return _link(
        f"efa-{gigabits}g",
        f"AWS EFA, {gigabits}G a NIC",
        *_one_way(gigabits),
        share=(0.85, f"{basis} 42.5 of a P4d node's 50 GB/s ({_BOOK})."),
        latency=(15.5 * US, "Assumed: a one-way MPI figure from 2019, known only at second hand."),
    )


def _pcie(generation: int, gigabytes: int) -> Link:
    return _link(
        f"pcie{generation}",
        f"PCIe {generation} x16",
        f"{gigabytes} GB/s, one direction",
        gigabytes * GB,
        share=(0.76, f"Assumed: NCCL takes 12 of PCIe 3's 15.75 GB/s. The line rate is from {_BOOK}."),
        latency=(2.5 * US, _NCCL_HOP.format("1.0 to 5.7")),
        kind="pcie",
    )


def _nvlink(generation: int, gpu: str, gigabytes: int, share: tuple[float, str]) -> Link:
    ampere = generation == 3
    write = "Measured: about 3 µs for a write to a peer (LLMServe/DistServe, issue 3)."
    return _link(
        f"nvlink{generation}",
        f"NVLink {generation} ({gpu})",
        f"{2 * gigabytes:,} GB/s, both directions added",
        gigabytes * GB,
        share=share,
        latency=(3 * US, write) if ampere else (1.9 * US, _NCCL_HOP.format("0.6 to 3.4")),
        reduction=_adding("A100", 2.0) if ampere else _adding("H100", 3.35),
        measured=3 * US if ampere else None,
        kind="nvlink",
        in_switch=not ampere,
    )


LINKS = {
    link.name: link
    for link in [
        *map(_tcp, [10, 25, 100]),
        _link(
            "iwarp-40g",
            "iWARP on 40G Ethernet",
            *_one_way(40),
            share=(1448 / 1538, "Assumed: TCP's framing, which iWARP keeps."),
            latency=(5 * US, "Assumed: as quoted for RoCE. Chelsio claims about 1.5 µs for its T5 adapter."),
        ),
        *map(_roce, [25, 100, 200, 400]),
        _infiniband("edr", 100, f"Measured: 1.0 µs ({_OSU}).", 1.0 * US),
        _infiniband("hdr", 200, "Measured: 1.2 µs (Azure's HBv3 performance page).", 1.2 * US),
        _infiniband("ndr", 400, "Azure's HBv4 performance page reports under 2 µs."),
        _infiniband("xdr", 800, "No measurement was found."),
        *map(_efa, [100, 400]),
        _pcie(4, 31),
        _pcie(5, 63),
        _nvlink(3, "A100", 300, (0.9, "Measured: about 270 GB/s (LLMServe/DistServe, issue 3).")),
        _nvlink(4, "H100, H200", 450, (0.88, f"Measured: 396 GB/s ({_BOOK}).")),
        _nvlink(5, "B200, B300", 900, (0.88, f"Assumed: NVLink 4's share. The line rate is from {_BOOK}.")),
    ]
}

# What people call them.
ALIASES = {"tcp": "tcp-25g", "iwarp": "iwarp-40g", "roce": "roce-100g", "infiniband": "infiniband-ndr"}
ALIASES |= {"efa": "efa-400g", "pcie": "pcie5", "nvlink": "nvlink4"}
ALIASES |= {gpu: f"dgx-{gpu}" for gpu in ["a100", "h100", "h200", "b200"]}
ALIASES |= {"dgx-b300": "b300", "gb200": "gb200-nvl72", "nvl72": "gb200-nvl72"}
ALIASES |= {
    spelling + name.removeprefix(family): name
    for family, spellings in [
        ("infiniband", ["ib"]),
        ("roce", ["rocev2"]),
        ("nvlink", ["nvlink-"]),
        ("pcie", ["pcie-"]),
    ]
    for spelling in spellings
    for name in LINKS
    if name.startswith(family)
}


def canonical(name: str) -> str:
    """'infiniband-ndr' for 'InfiniBand NDR' or 'ib_ndr'."""
    name = "-".join(name.lower().replace("_", " ").split())
    return ALIASES.get(name, name)


def get_link(link: Link | str) -> Link:
    """The built-in link of this name. A Link is returned as it is."""
    if isinstance(link, Link):
        return link
    if not isinstance(link, str):
        raise InputError(f'Expected a Link or a name such as "infiniband-ndr", not {type(link).__name__}.')
    if canonical(link) not in LINKS:
        raise unknown_name("link", link, LINKS)
    return LINKS[canonical(link)]
