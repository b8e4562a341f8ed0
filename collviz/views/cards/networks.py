"""The table of presets."""

from collviz.hardware import listing
from collviz.hardware.presets import Networks
from collviz.views import markup
from collviz.views.markup import Markup


def html(presets: Networks) -> Markup:
    sources = ' `cv.networks()["roce-100g"]` gives the source of each figure.'
    return markup.card(
        "Built-in networks",
        markup.table(listing.LINK_HEADER, map(listing.link_row, presets.links.values()), align="llrrrr"),
        markup.paragraph(markup.prose(listing.FOOTNOTE + sources), faint=True),
        markup.table(
            listing.CLUSTER_HEADER, map(listing.cluster_row, presets.clusters.values()), align="lrlrl"
        ),
    )
