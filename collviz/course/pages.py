"""The frame of a self-contained web page, in light and dark."""

from __future__ import annotations

from html import escape
from pathlib import Path

from collviz.basics.files import replacing

_STYLE = """
:root{color-scheme:light dark;--ink:#1c2330;--paper:#fff;--wash:#f4f6f9;--rule:#d9dee6;--link:#0072b2}
@media (prefers-color-scheme:dark){:root{--ink:#e4e8ee;--paper:#14171c;--wash:#1e232b;--rule:#363d49;--link:#56b4e9}}
body{margin:0;color:var(--ink);background:var(--paper);font:16px/1.6 system-ui,sans-serif}
"""


def write_page(path: Path, title: str, style: str, body: str) -> None:
    """`title` is text, and `body` is HTML."""
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><link rel="icon" href="data:,">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}{style}</style></head>\n<body>{body}</body></html>\n"
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
