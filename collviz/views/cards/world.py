"""A World: its processes."""

from collviz.runtime.world.world import World
from collviz.views import markup
from collviz.views.markup import Markup


def html(world: World) -> Markup:
    if world.closed:
        return markup.card("A closed World", markup.paragraph("Its processes have ended.", faint=True))
    parts = [markup.table(["rank", *range(world.ranks)], [["process id", *world.pids]])]
    if emulation := world._emulation:
        parts.append(markup.paragraph(f"Emulating {emulation.cluster.describe(world.ranks)}.", faint=True))
    return markup.card(f"A World of {world.setting}", *parts)
