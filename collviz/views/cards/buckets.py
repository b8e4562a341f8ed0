"""DDP's buckets as a strip, with their contents folded below."""

from collviz.training.ddp.packing import Buckets
from collviz.views import markup
from collviz.views.figures.bucket_lanes import packing_figure

_OPEN_ROWS, _MOST_ROWS = 6, 500


def html(buckets: Buckets) -> markup.Markup:
    picture = packing_figure(buckets).markup(
        "Each gradient, as wide as its bytes, above the bucket that holds it"
    )
    table = markup.table(buckets.HEADER, buckets.rows()[:_MOST_ROWS], align="rrrll")
    if len(buckets) > _OPEN_ROWS:
        table = markup.folded(
            "Each bucket" if len(buckets) <= _MOST_ROWS else f"The first {_MOST_ROWS} buckets", table
        )
    return markup.card(buckets.title, picture, table, tone="note")
