"""A drawing as one group of PowerPoint's own shapes. They are written as XML, since a step may have thousands."""

from __future__ import annotations

import re
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from pptx.util import Pt

from collviz.course.slides.content import Drawing
from collviz.course.slides.frames import around, label_box
from collviz.course.slides.template import element, fill_xml
from collviz.views.storyboard.shapes import Box, Label, Line, Rect, Shape, moved

_LARGEST = 1.8
# Labels were given room for DejaVu Sans. Arial is narrower, so it can be set larger in the same room.
_LETTERING = 1.1
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FIRST_ID = 100


def storable(text: str) -> str:
    return _NOT_IN_XML.sub("�", text)


def add_drawing(slide: Any, drawing: Drawing, room: Rect) -> None:
    left, top, width, height = drawing.bounds
    scale = min(room[2] / width, room[3] / height, _LARGEST)
    x, y = room[0] + (room[2] - width * scale) / 2, room[1] + (room[3] - height * scale) / 2
    shapes = filter(_visible, moved(drawing.shapes, x - left * scale, y - top * scale, scale))
    members = "".join(_shape(shape, number) for number, shape in enumerate(shapes, _FIRST_ID + 1))
    frame = _frame((x, y, width * scale, height * scale))
    inner = frame.replace("a:off", "a:chOff").replace("a:ext", "a:chExt")
    alt = quoteattr(storable(f"{drawing.title}. {drawing.caption}"))
    group = (
        f'<p:grpSp><p:nvGrpSpPr><p:cNvPr id="{_FIRST_ID}" name="Drawing" descr={alt}/><p:cNvGrpSpPr/><p:nvPr/>'
        f"</p:nvGrpSpPr><p:grpSpPr><a:xfrm>{frame}{inner}</a:xfrm></p:grpSpPr>{members}</p:grpSp>"
    )
    slide.shapes.element.append(element(group))


def _visible(shape: Shape) -> bool:
    if isinstance(shape, Label):
        return shape.fade < 1 and bool(shape.text.strip())
    return shape.fade < 1 and (len(shape.points) > 1 if isinstance(shape, Line) else shape.width > 0)


def _frame(rect: Rect) -> str:
    x, y, width, height = map(Pt, rect)
    return f'<a:off x="{x}" y="{y}"/><a:ext cx="{max(width, 1)}" cy="{max(height, 1)}"/>'


def _shape(shape: Shape, number: int) -> str:
    text, geometry = "", '<a:prstGeom prst="rect"><a:avLst/></a:prstGeom>'
    if isinstance(shape, Label):
        rect, look, text = label_box(shape), "<a:noFill/>", _text(shape)
    else:
        dash = '<a:prstDash val="dash"/>' * shape.dashed
        stroke = fill_xml(shape.stroke if shape.weight else "", shape.fade)
        look = (
            f'{fill_xml(shape.fill, shape.fade)}<a:ln w="{Pt(shape.weight)}">{stroke}{dash}<a:round/></a:ln>'
        )
        if isinstance(shape, Box):
            rect = (shape.x, shape.y, shape.width, shape.height)
            if shape.radius and (side := min(shape.width, shape.height)) > 0:
                corner = f'<a:gd name="adj" fmla="val {round(min(shape.radius / side, 0.5) * 100_000)}"/>'
                geometry = f'<a:prstGeom prst="roundRect"><a:avLst>{corner}</a:avLst></a:prstGeom>'
        else:
            rect, geometry = _path(shape)
    kind = '<p:cNvSpPr txBox="1"/>' if text else "<p:cNvSpPr/>"
    return (
        f'<p:sp><p:nvSpPr><p:cNvPr id="{number}" name="{type(shape).__name__} {number}"/>{kind}<p:nvPr/></p:nvSpPr>'
        f"<p:spPr><a:xfrm>{_frame(rect)}</a:xfrm>{geometry}{look}</p:spPr>{text}</p:sp>"
    )


def _path(line: Line) -> tuple[Rect, str]:
    left, top, width, height = around(line.points)
    first, *others = (f'<a:pt x="{Pt(x - left)}" y="{Pt(y - top)}"/>' for x, y in line.points)
    moves = f"<a:moveTo>{first}</a:moveTo>" + "".join(f"<a:lnTo>{point}</a:lnTo>" for point in others)
    size = f'w="{max(Pt(width), 1)}" h="{max(Pt(height), 1)}"'
    path = f"<a:path {size}>{moves}{'<a:close/>' * bool(line.fill)}</a:path>"
    return (left, top, width, height), f"<a:custGeom><a:avLst/><a:pathLst>{path}</a:pathLst></a:custGeom>"


def _text(label: Label) -> str:
    align = {"left": "l", "center": "ctr", "right": "r"}[label.align]
    size = max(round(label.size * _LETTERING * 10) * 10, 100)
    return (
        '<p:txBody><a:bodyPr wrap="none" lIns="0" tIns="0" rIns="0" bIns="0" anchor="ctr"><a:noAutofit/></a:bodyPr>'
        f'<a:p><a:pPr algn="{align}"/><a:r><a:rPr sz="{size}" b="{label.bold:d}">{fill_xml(label.fill, label.fade)}'
        f"</a:rPr><a:t>{escape(storable(label.text))}</a:t></a:r></a:p></p:txBody>"
    )
