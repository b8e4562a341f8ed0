"""Markdown and printed text as blocks."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.dollarmath import dollarmath_plugin
from PIL import Image as Pixels

from collviz.course.site.wording import IN_THE_NOTEBOOK
from collviz.course.slides.content import Block, Grid, Image, Listing, Run, Runs, Text, plain
from collviz.course.slides.formulas import displayed, formula_runs

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_MARKDOWN.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
# Any other tag is likelier to be text, as in vector<float>.
_TAG = re.compile(
    r"<!--.*?-->|</?(kbd|details|summary|br|span|div|p|b|i|em|strong|code|center|a)\b[^>]*>", re.S
)
ELSEWHERE = "In the notebook: "
_MOST_PRINTED = 10_000  # characters


class Heading(NamedTuple):
    runs: Runs
    level: int


class Sources(NamedTuple):
    """Where a cell's pictures are."""

    folder: Path
    attachments: Mapping[str, Mapping[str, str]]


def read_markdown(source: str, sources: Sources) -> list[Heading | Block]:
    tokens = _MARKDOWN.parse(source.replace(IN_THE_NOTEBOOK, ELSEWHERE))
    return [block for node in SyntaxTreeNode(tokens).children for block in _blocks(node, sources)]


def card_runs(text: str) -> Runs:
    """As a card reads it: `backticks` mark code and **stars** emphasis."""
    pieces = re.split(r"`([^`]+)`|\*\*([^*]+)\*\*", text)
    return [Run(piece, bold=n % 3 == 2, code=n % 3 == 1) for n, piece in enumerate(pieces) if piece]


def _blocks(node: SyntaxTreeNode, sources: Sources, depth: int = 0) -> Iterator[Heading | Block]:
    match node.type:
        case "heading":
            yield Heading(list(_runs(node)), int(node.tag[1]))
        case "paragraph" | "html_block":
            if plain(runs := list(_runs(node))).strip():
                yield Text(runs)
            yield from (_picture(each, sources) for each in node.walk() if each.type == "image")
        case "math_block" | "math_block_label":
            yield displayed(node.content)
        case "fence" | "code_block":
            yield Listing(node.content.splitlines(), python=node.info == "python")
        case "table":
            rows = [row.children for row in node.walk() if row.type == "tr"]
            align = "".join("r" if "right" in str(cell.attrs.get("style")) else "l" for cell in rows[0])
            cells = [[list(_runs(cell)) for cell in row] for row in rows]
            has_header = any(map(plain, cells[0])) or len(cells) == 1
            yield Grid(cells[not has_header :], align, has_header)
        case "bullet_list" | "ordered_list":
            for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                for child in item.children:
                    for block in _blocks(child, sources, depth + 1):
                        if isinstance(block, Text) and not block.marker:
                            numbered = node.type == "ordered_list" and child is item.children[0]
                            block.marker, block.depth = f"{number}." if numbered else "•", min(depth, 2)
                        yield block
        case _:
            for child in node.children:
                yield from _blocks(child, sources, depth)


def _runs(node: SyntaxTreeNode, *, bold: bool = False, italic: bool = False) -> Iterator[Run]:
    match node.type:
        case "text" | "code_inline":
            yield Run(node.content, bold, italic, code=node.type == "code_inline")
        case "html_inline" | "html_block":
            yield Run(" ".join(_TAG.sub("", node.content).split()), bold, italic)
        case "softbreak" | "hardbreak":
            yield Run(" ", bold, italic)
        case "math_inline" | "math_inline_double":
            yield from (run._replace(bold=bold) for run in formula_runs(node.content))
        case kind if kind != "image":
            for child in node.children:
                yield from _runs(child, bold=bold or kind == "strong", italic=italic or kind == "em")


def _picture(node: SyntaxTreeNode, sources: Sources) -> Block:
    source = unquote(str(node.attrs["src"]))
    try:
        if attached := sources.attachments.get(source.removeprefix("attachment:")):
            return image(base64.b64decode(next(iter(attached.values()))), node.content or source)
        return image((sources.folder / source).read_bytes(), node.content or source)
    except (OSError, ValueError):
        return Text([Run(f"Add this picture, which could not be read here: {source[:200]}")], colour="bad")


def image(data: bytes, alt: str) -> Image:
    pixels, png = Pixels.open(io.BytesIO(data)), io.BytesIO()
    if pixels.format not in ("PNG", "JPEG", "GIF"):
        pixels.convert("RGBA").save(png, "png")
    return Image(png.getvalue() or data, alt, 1.5 * pixels.width, 1.5 * pixels.height)


def printed(text: str) -> Block:
    """Lines whose columns are lined up with spaces are a table."""
    lines = text[:_MOST_PRINTED].expandtabs().strip("\n").splitlines()
    if len(text) > _MOST_PRINTED:
        return Listing([*lines, f"… and {len(text) - _MOST_PRINTED:,} more characters"])
    width = max(map(len, lines), default=0)
    if 3 <= len(lines) <= 60 and width < 200 and not re.search(r"[][{}]", text):
        ink = "".join(" x"[any(line[at : at + 1].strip() for line in lines)] for at in range(width))
        spans = [found.span() for found in re.finditer(r"x+(?: x+)*", ink)]
        rows = [[line[start:stop].strip() for start, stop in spans] for line in lines]
        numeric = [
            all(re.match(r"[-−+]?\d", cell) for cell in column) for column in zip(*rows[1:], strict=True)
        ]
        forms = [[re.sub(r"[\d.,]+", "0", cell) for cell in row[1:]] for row in rows]
        if len(spans) > 1 and any(numeric) and forms[0] not in forms[1:]:
            return Grid([[[Run(cell)] for cell in row] for row in rows], "".join("lr"[n] for n in numeric))
    return Listing(lines)
