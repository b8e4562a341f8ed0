"""A Cluster: its layout, with each link's figures folded away."""

from collviz.network import listing
from collviz.network.cluster import Cluster
from collviz.schedule.wording import sentence
from collviz.views import markup
from collviz.views.markup import Markup


def html(cluster: Cluster) -> Markup:
    links = [
        markup.folded(f"Figures and sources for {link}", markup.table([], listing.figures(link), align="lll"))
        for link in listing.links_of(cluster)
    ]
    source = [markup.paragraph(cluster.source, faint=True)] if cluster.source else []
    return markup.card(
        cluster.name or "A cluster", markup.paragraph(f"{sentence(cluster.describe())}."), *source, *links
    )
