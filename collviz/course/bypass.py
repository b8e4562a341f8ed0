"""Lesson 4's diagram of the way from a GPU's memory to the wire, with and without the kernel."""

from __future__ import annotations

from itertools import pairwise

from collviz.views import palette

_PLACES = ("GPU's memory", "program's buffer", "kernel's buffer", "NIC")
# Each way's name, and the places at which the data stops.
_WAYS = {"TCP": (0, 1, 2, 3), "RDMA": (0, 1, 3), "GPUDirect RDMA": (0, 3)}
_LEFT, _WIDTH, _TOP, _HEIGHT, _PITCH = 10, 140, 34, 30, 62
_MIDDLE = _LEFT + _WIDTH / 2


class Bypass:
    """Drawn in the colour of the surrounding text, so it suits any theme. The panels wrap on a phone."""

    def __repr__(self) -> str:
        return "\n".join(_in_words(way) for way in _WAYS)

    def _repr_html_(self) -> str:
        panels = "".join(map(_panel, _WAYS))
        return f'<div style="display:flex;flex-wrap:wrap;gap:8px;margin:8px 0">{panels}</div>'


def kernel_bypass() -> Bypass:
    """A diagram of the copies that TCP makes, beside RDMA and GPUDirect RDMA."""
    return Bypass()


def _copies(way: str) -> str:
    return ("no copy", "1 copy at each end", "2 copies at each end")[len(_WAYS[way]) - 2]


def _in_words(way: str) -> str:
    return f"{way}: {' → '.join(_PLACES[place] for place in _WAYS[way])}; {_copies(way)}"


def _panel(way: str) -> str:
    stops, wire = _WAYS[way], _top(3) + _HEIGHT
    parts = [_text(_MIDDLE, 14, way, 'font-size="15" font-weight="bold"')]
    parts += [_box(place, used=place in stops) for place in range(len(_PLACES))]
    parts += [_hop(start, end) for start, end in pairwise(stops)]
    parts += [
        _arrow(f"M{_MIDDLE} {wire}v18", f"M{_MIDDLE} {wire + 26}l-6 -9h12z", "currentColor"),
        _text(_MIDDLE + 12, wire + 14, "the wire", anchor="start"),
        _text(_MIDDLE, wire + 44, _copies(way), 'font-weight="bold"'),
    ]
    return (
        f'<svg role="img" aria-label="{_in_words(way)}" viewBox="0 0 228 306" width="228" height="306" '
        f'font-size="13" fill="currentColor">{"".join(parts)}</svg>'
    )


def _top(place: int) -> int:
    return _TOP + place * _PITCH


def _box(place: int, *, used: bool) -> str:
    look = 'fill-opacity=".08"' if used else 'fill="none" stroke-dasharray="4 4"'
    look += ' stroke="currentColor"'
    box = f'<rect x="{_LEFT}" y="{_top(place)}" width="{_WIDTH}" height="{_HEIGHT}" rx="6" {look}/>'
    return f'<g opacity="{1 if used else 0.6}">{box}{_text(_MIDDLE, _top(place) + _HEIGHT / 2, _PLACES[place])}</g>'


def _hop(start: int, end: int) -> str:
    """Straight down to the next place, or round the places that are skipped."""
    is_copy = _PLACES[end] != "NIC"
    colour = palette.VERMILION if is_copy else palette.GREEN
    if end == start + 1:
        words = ("copy", "system call, copy", "the NIC reads it")[start]
        y = _top(start) + _HEIGHT
        arrow = _arrow(f"M{_MIDDLE} {y}v24", f"M{_MIDDLE} {_top(end)}l-6 -9h12z", colour)
        return arrow + _text(_MIDDLE + 12, y + 16, words, anchor="start")
    x, first, last = _LEFT + _WIDTH, _top(start) + _HEIGHT / 2, _top(end) + _HEIGHT / 2
    arrow = _arrow(f"M{x} {first}h20V{last}h-12", f"M{x} {last}l9 -6v12z", colour)
    lines = enumerate(("the NIC", "reads it"))
    return arrow + "".join(
        _text(x + 26, (first + last) / 2 - 8 + 16 * i, line, anchor="start") for i, line in lines
    )


def _arrow(shaft: str, head: str, colour: str) -> str:
    return f'<path d="{shaft}" fill="none" stroke="{colour}" stroke-width="2.5"/><path d="{head}" fill="{colour}"/>'


def _text(x: float, y: float, words: str, style: str = "", anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" dy=".35em" text-anchor="{anchor}" {style}>{words}</text>'
