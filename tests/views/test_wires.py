"""The layout that draws a network's cables and their load."""

import pytest

from collviz.basics.errors import InputError
from collviz.views.storyboard.shapes import Label
from collviz.views.storyboard.subject import Subject


def drawn(name, ranks, layout=None, **network):
    options = {"latency": "1us", "bandwidth": "50GB/s", **network}
    return Subject(
        f"allreduce/{name}", ranks, "1MiB", layout=layout, network_options=options
    ).story.arrangements[0]


def worst_marks(plan):
    labels = [[shape.text for shape in shapes if isinstance(shape, Label)] for shapes in plan.overlays[1:]]
    return [max((float(text[1:]) for text in texts if text[0] == "×"), default=1) for texts in labels]


def test_recursive_doubling_congests_a_torus_where_swing_does_not():
    assert worst_marks(drawn("recursive_doubling", 16, topology="torus")) == [1, 2, 1, 2]
    assert worst_marks(drawn("swing", 16, topology="torus")) == [1] * 8


def test_pooled_links_to_the_spines_have_room_for_several_messages():
    plan = drawn("recursive_doubling", 8, "wires", nodes_per_leaf=4, oversubscription=2)
    assert worst_marks(plan) == [1, 1, 2]


@pytest.mark.parametrize(
    ("ranks", "network"),
    [
        (2, {"topology": "ring"}),
        (1, {"topology": "torus-2x2"}),
        (5, {"topology": "torus-3x2"}),
        (12, {"topology": "torus-3d"}),
        (7, {"topology": "rails", "ranks_per_node": 4, "nics": 2}),
    ],
)
def test_every_route_stays_on_the_stage(ranks, network):
    plan = drawn("ring", ranks, **network)
    assert plan.name == "wires" and len(plan.routes) == ranks * (ranks > 1)
    assert all(
        0 <= x <= plan.width and 0 <= y <= plan.height
        for route in plan.routes.values()
        for x, y in route.points
    )


def test_it_needs_a_network():
    with pytest.raises(InputError, match="needs a size and a network"):
        _ = Subject("allreduce/ring", 4, layout="wires").story
