"""An empty 16:9 deck whose master, layouts and theme carry the look, so that a new slide matches the others."""

from __future__ import annotations

import re
from typing import Any

from pptx import Presentation
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.util import Pt

from collviz.views.storyboard.shapes import THEMES, Rect

COLOURS = THEMES["light"]
FONT, CODE_FONT = "Arial", "Consolas"
# In points, on a slide of 960 × 540.
SLIDE = (960, 540)
TITLE: Rect = (40, 14, 880, 56)
BODY: Rect = (40, 82, 880, 426)
CAPTION: Rect = (40, 448, 880, 66)
FOOTER: Rect = (40, 514, 800, 22)
INDENT = 38
_THUMBNAIL = RELATIONSHIP_TYPE.THUMBNAIL
_NUMBER: Rect = (860, 514, 60, 22)
# The theme's name for each of our colours. Shapes use these, and so follow an instructor's own theme.
SCHEME = {"ink": "dk1", "paper": "lt1", "faint": "dk2", "panel": "lt2"} | {
    f"rank{n}": f"accent{n + 1}" for n in range(6)
}
_ALIASES = {"dk1": "tx1", "lt1": "bg1", "dk2": "tx2", "lt2": "bg2"}
# Each layout's place in python-pptx's template, and its name here.
_LAYOUTS = {
    0: "Title Slide",
    1: "Title and Content",
    2: "Question",
    5: "Title Only",
    8: "Drawing and Caption",
}
# The room for each layout's title, and its size.
TITLES: dict[str, tuple[Rect, int]] = {
    "Title Slide": ((72, 130, 816, 190), 50),
    "Question": ((72, 90, 816, 360), 40),
    "": (TITLE, 32),
}


def fill_xml(colour: str, fade: float = 0) -> str:
    if not colour:
        return "<a:noFill/>"
    alpha = f'<a:alpha val="{round((1 - fade) * 100_000)}"/>' * bool(fade)
    if slot := SCHEME.get("rank0" if colour == "accent" else colour):
        return (
            f'<a:solidFill><a:schemeClr val="{_ALIASES.get(slot, slot)}">{alpha}</a:schemeClr></a:solidFill>'
        )
    return f'<a:solidFill><a:srgbClr val="{COLOURS[colour][1:].upper()}">{alpha}</a:srgbClr></a:solidFill>'


def element(xml: str) -> Any:
    return parse_xml(re.sub(r"^<[\w:]+", rf"\g<0> {nsdecls('a', 'p', 'r')}", xml))


def place(shape: Any, rect: Rect) -> None:
    shape.left, shape.top, shape.width, shape.height = map(Pt, rect)


def empty_deck() -> Any:
    deck: Any = Presentation()
    deck.slide_width, deck.slide_height = map(Pt, SLIDE)
    deck.element.find(qn("p:sldSz")).attrib.pop("type", None)
    master = deck.slide_master
    _set_theme(master.part.part_related_by(RELATIONSHIP_TYPE.THEME))
    for number, layout in enumerate(list(deck.slide_layouts)):
        if number in _LAYOUTS:
            layout.name = _LAYOUTS[number]
        else:
            deck.slide_layouts.remove(layout)
    for shape in [*master.placeholders, *(s for layout in deck.slide_layouts for s in layout.placeholders)]:
        if shape.placeholder_format.type.name in ("DATE", "PICTURE"):
            shape.element.getparent().remove(shape.element)
    title, body, footer, number = master.placeholders
    _style(title, *TITLES[""], "accent", anchor="ctr", bold=True)
    _style(body, BODY, 28, "ink", bullets=True)
    _style(footer, FOOTER, 14, "faint", anchor="ctr")
    _style(number, _NUMBER, 14, "faint", anchor="ctr", align="r")
    styles = master.element.find(qn("p:txStyles"))
    # PowerPoint takes these two from the master's text styles.
    for shape, name in ((title, "p:titleStyle"), (body, "p:bodyStyle")):
        styles.find(qn(name))[:] = list(shape.element.txBody.find(qn("a:lstStyle")))
    cover, _, question, _, drawing = deck.slide_layouts
    _style(cover.placeholders[0], *TITLES["Title Slide"], "paper", anchor="b", bold=True)
    _style(cover.placeholders[1], (72, 336, 816, 80), 26, "paper")
    _style(question.placeholders[0], *TITLES["Question"], "accent", anchor="ctr", bold=True)
    _style(question.placeholders[1], (72, 450, 816, 50), 24, "faint")
    _style(drawing.placeholders[0], *TITLES[""], "accent", anchor="ctr", bold=True)
    _style(drawing.placeholders[1], CAPTION, 20, "ink", anchor="b", align="ctr")
    for layout, colour in ((cover, "accent"), (question, "panel")):
        layout.element.cSld.insert(
            0, element(f"<p:bg><p:bgPr>{fill_xml(colour)}<a:effectLst/></p:bgPr></p:bg>")
        )
    # python-pptx adds a master for the notes without listing it, and brings a thumbnail of another deck.
    notes = deck.part.relate_to(deck.notes_master.part, RELATIONSHIP_TYPE.NOTES_MASTER)
    deck.element.insert(
        1, element(f'<p:notesMasterIdLst><p:notesMasterId r:id="{notes}"/></p:notesMasterIdLst>')
    )
    package = deck.part.package
    package.drop_rel(package.relate_to(package.part_related_by(_THUMBNAIL), _THUMBNAIL))
    return deck


def _set_theme(part: Any) -> None:
    xml = re.sub(r'(<a:m..orFont>\s*<a:latin typeface=")[^"]*', rf"\g<1>{FONT}", part.blob.decode())
    for name, slot in SCHEME.items():
        colour = f'<a:{slot}><a:srgbClr val="{COLOURS[name][1:].upper()}"/></a:{slot}>'
        xml = re.sub(f"<a:{slot}>.*?</a:{slot}>", colour, xml, count=1, flags=re.DOTALL)
    part._blob = xml.encode()


def _style(
    shape: Any,
    rect: Rect,
    size: int,
    colour: str,
    *,
    anchor: str = "t",
    align: str = "l",
    bold: bool = False,
    bullets: bool = False,
) -> None:
    place(shape, rect)
    mark = '<a:buFont typeface="Arial"/><a:buChar char="•"/>' if bullets else "<a:buNone/>"
    font = f'<a:latin typeface="+{"mj" if bold else "mn"}-lt"/>'
    levels = "".join(
        f'<a:lvl{n}pPr marL="{Pt(INDENT * n * bullets)}" indent="{-Pt(INDENT * bullets)}" algn="{align}">'
        f'<a:spcBef><a:spcPts val="{1200 * bullets}"/></a:spcBef>{mark}'
        f'<a:defRPr sz="{size * 100}" b="{bold:d}" cap="none">{fill_xml(colour)}{font}</a:defRPr></a:lvl{n}pPr>'
        for n in range(1, 6 if bullets else 2)
    )
    insets = 'lIns="0" tIns="0" rIns="0" bIns="0"'
    shape.element.txBody[:2] = [
        element(f'<a:bodyPr {insets} anchor="{anchor}"><a:normAutofit/></a:bodyPr>'),
        element(f"<a:lstStyle>{levels}</a:lstStyle>"),
    ]
