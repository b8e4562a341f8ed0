"""TeX on a slide. Within a sentence it becomes editable text, and on a line of its own a typeset picture."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image
from PIL import Image as Pixels

from collviz.course.slides.content import Image, Run, Runs, Text, plain

_POINTS, _DPI = 34, 300
_SPACED = set("=+−×·<>≤≥≈→±")
_GROUP = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
# matplotlib has no brace to set under a term, so its name stands there alone.
_UNDERBRACE = re.compile(rf"\\underbrace{_GROUP}_(\\text\{{[^{{}}]*\}}|\{{(?:[^{{}}]|\{{[^{{}}]*\}})*\}})")


def formula_runs(tex: str) -> Runs:
    """What cannot be written on one line keeps its TeX."""
    try:
        return list(_runs(convert_to_element(tex), 0))
    except Exception:  # the converter's errors share no base class
        return [Run(tex, code=True)]


def displayed(tex: str) -> Image | Text:
    runs, png = formula_runs(tex), io.BytesIO()
    source = " ".join(tex.split()).rstrip(" .,").replace(r"\frac", r"\dfrac").replace(r"\tfrac", r"\frac")
    source = _UNDERBRACE.sub(r"\\underset{\2}{\1}", source)
    try:
        font = FontProperties(size=_POINTS, math_fontfamily="cm")
        math_to_image(f"${source}$", png, font, dpi=_DPI, format="png")
    except ValueError:
        return Text(runs)
    width, height = (side * 72 / _DPI for side in Pixels.open(png).size)
    return Image(png.getvalue(), plain(runs), width, height, formula=True)


def _runs(node: Element, shift: int) -> Iterator[Run]:
    text = re.sub(r"&#x(\w+);", lambda code: chr(int(code[1], 16)), node.text or "")
    match node.tag, list(node):
        case "mi" | "mn" | "mo" | "mtext", []:
            if "\\" in text:
                raise ValueError(text)
            italic = node.tag == "mi" and len(text) == 1 and text.isalpha()
            yield Run(text, italic=italic, shift=shift)
        case "mspace", _:
            yield Run("\u202f", shift=shift)
        case "mfrac", [above, below] if node.get("linethickness") is None:
            yield from [Run("(", shift=shift), *_term(above, shift), Run("/", shift=shift)]
            yield from [*_term(below, shift), Run(")", shift=shift)]
        case "msqrt", [inner]:
            yield from [Run("√", shift=shift), *_term(inner, shift)]
        case "msub" | "munder" | "msup", [base, script] if not shift:
            yield from [*_runs(base, 0), *_runs(script, 1 if node.tag == "msup" else -1)]
            if (base.text or "").isalpha() and len(base.text or "") > 1:
                yield Run("\u202f")
        case "msubsup" | "munderover", [base, below, above] if not shift:
            yield from [*_runs(base, 0), *_runs(below, -1), *_runs(above, 1)]
        case "math" | "mrow" | "mstyle", children:
            yield from _row(children, shift)
        case _:
            raise ValueError(node.tag)


def _row(children: list[Element], shift: int) -> Iterator[Run]:
    before = "("
    for child in children:
        runs = list(_runs(child, shift))
        text = plain(runs)
        if text in _SPACED and not shift and before not in _SPACED | set("(,\u202f"):
            runs = [Run(f"\u00a0{text}\u00a0")]
        elif text == "," and not shift:
            runs = [Run(",\u00a0")]
        elif child.tag in ("mi", "mo") and text.isalpha() and len(text) > 1:
            runs.append(Run("\u202f", shift=shift))
        elif child.tag == "mfrac" and len(children) == 1:
            runs = runs[1:-1]
        yield from runs
        before = text


def _term(node: Element, shift: int) -> Runs:
    runs = list(_runs(node, shift))
    single = sum(not run.shift for run in runs) <= 1 and not shift
    return runs if single or len(runs) == 1 else [Run("(", shift=shift), *runs, Run(")", shift=shift)]
