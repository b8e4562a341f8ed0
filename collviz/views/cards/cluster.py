"""A Cluster: its layout, with each link's figures folded away."""

from collviz.basics.wording import sentence
from collviz.hardware import listing
from collviz.hardware.cluster import Cluster
from collviz.views import markup
from collviz.views.figures.cluster import cluster_figure
from collviz.views.markup import Markup


def html(cluster: Cluster) -> Markup:
    if cluster.fabric.in_node:
        layout = markup.paragraph(f"{sentence(str(cluster))}.")
    else:
        layout = cluster_figure(cluster).markup(sentence(cluster.describe()))
    links = [
        markup.folded(f"Figures and sources for {link}", markup.table([], listing.figures(link), align="lll"))
        for link in listing.links_of(cluster)
    ]
    source = [markup.paragraph(cluster.source, faint=True)] if cluster.source else []
    nodes = f", {cluster.nodes:,} nodes" if (cluster.nodes or 0) > 1 else ""
    return markup.card(f"{cluster.name or 'A cluster'}{nodes}", layout, *source, *links)
