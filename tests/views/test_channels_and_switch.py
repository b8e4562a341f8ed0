"""Channels are drawn apart, the switch is drawn, and an estimate shows what was chosen."""

import numpy as np
import pytest

import collviz as cv
from collviz.views.storyboard.model import ADDED, route_key
from collviz.views.storyboard.shapes import Label
from collviz.views.storyboard.subject import Subject


def words(plan):
    return [shape.text for shape in plan.scenery if isinstance(shape, Label)]


@pytest.mark.parametrize(("name", "channels"), [("multi_ring", 2), ("multi_tree", 4)])
@pytest.mark.parametrize("ranks", [4, 9])
def test_each_channel_has_a_panel(name, channels, ranks):
    plan = Subject(f"allreduce/{name}", ranks).story.arrangements[0]
    assert sum(text.startswith("channel") for text in words(plan)) == len(plan.frames) == channels


def test_the_parts_of_a_sum_share_one_link_down_and_arrive_as_one():
    board = Subject(cv.get_algorithm("allreduce/nvls").options(segments=1), 4).story
    plan, moves = board.arrangements[0], [move for move in board.steps[1].moves if move.dst == 2]
    assert "switch" in words(plan) and "adds 12 messages into 4 sums" in board.steps[1].caption
    assert len({tuple(plan.routes[route_key(0, move.src, 2) + ADDED].points[2:]) for move in moves}) == 1
    (total,) = {board.look(move.onward[0]) for move in moves}
    assert [run.first for run in total.stripes] == [0, 1, 3]
    assert int(total.numbers[0]) == sum(int(board.look(move.parts[0].holding).numbers[0]) for move in moves)


@pytest.mark.parametrize(
    ("collective", "ranks", "per_node", "forced"),
    [
        *[("allreduce", 4096, 8, name) for name in ("Ring", "Tree", "NVLSTree")],
        *[(name, 8, 8, "NVLS") for name in ("allreduce", "allgather", "reduce_scatter")],
        *[(name, 5, 1, "PAT") for name in ("allgather", "reduce_scatter")],
        *[(name, 3, 8, None) for name in ("broadcast", "reduce", "alltoall")],
        ("allreduce", 12, 8, "NVLSTree"),
    ],
)
def test_what_nccl_chooses_is_drawn_right_and_called_simplified(collective, ranks, per_node, forced):
    case = {"ranks": ranks, "ranks_per_node": per_node, "network": "dgx-h100", "nccl_algo": forced}
    estimate = cv.estimate(collective, size="64MiB", library="nccl", **case)
    board = Subject(estimate).story
    assert board.title == f"NCCL's {estimate.choice}, simplified" and board.judgement.correct
    assert (f"of the {ranks:,} ranks" in board.steps[0].caption) == (board.ranks < ranks)
    assert (board.arrangements[0].name == "switch") == estimate.choice.algorithm.startswith("NVLS")


def test_an_estimate_is_exported_or_refused_with_the_reason(tmp_path):
    case = {"ranks": 4, "network": "dgx-h100", "library": "nccl"}
    assert "NCCL" in cv.export(cv.estimate(size="1MiB", **case), tmp_path / "choice.html").read_text()
    with pytest.raises(cv.InputError, match="one size"):
        cv.animate(cv.estimate(size=np.array([8, 16]), **case))
    with pytest.raises(cv.InputError, match="no messages"):
        cv.animate(cv.estimate("allreduce/sharp", size=8, ranks=4, network="infiniband-ndr"))


def test_the_map_of_nccls_choices_names_those_that_the_hardware_allows():
    def key(network):
        return {text.get_text() for text in cv.map_nccl(network=network, nodes=4).axes[0].get_legend().texts}

    assert {"Ring LL", "Tree LL", "NVLS Simple", "NVLSTree Simple"} <= key("dgx-h100")
    assert not any("NVLS" in name for name in key("dgx-a100"))
