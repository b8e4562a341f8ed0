"""A Link: its figures and their sources."""

from collviz.hardware import listing
from collviz.hardware.link import Link
from collviz.views import markup
from collviz.views.markup import Markup


def html(link: Link) -> Markup:
    sheet = link.datasheet
    sold = [markup.paragraph(f"{sheet.title}, advertised as {sheet.advertised}.")] if sheet else []
    return markup.card(link.name or "A link", *sold, markup.table([], listing.figures(link), align="lll"))
