"""The films on NCCL, sharding and experts: what they say, against closed forms."""

import re
import runpy
from itertools import pairwise

import pytest

import collviz as cv
from collviz.views.film.catalogue import SOURCE
from collviz.views.film.shots import playing_seconds
from collviz.views.storyboard.shapes import Box, Label
from tests.films.test_films import figure, picture, said, shots, texts
from tests.support import needs

GIB = 2**30


def boxes(name, words, fill):
    return [s for s in picture(name, words) if isinstance(s, Box) and s.fill == fill and not s.fade]


@pytest.mark.parametrize("name", ["nccl", "sharding", "experts"])
def test_it_lasts_three_to_four_minutes(name):
    assert 180 <= playing_seconds(shots(name)) <= 240


def test_channels_multiply_one_nic_s_bandwidth():
    assert figure("nccl", r"should run at (\d+) GB/s") == pytest.approx(400 / 8, rel=0.1)
    assert figure("nccl", r"reaches (\d+) GB/s") == pytest.approx(4 * 400 / 8, rel=0.1)


def test_the_ring_the_tree_and_the_switch_all_end_with_the_totals():
    assert texts(picture("nccl", "That is 14 hops")).count("36") == 8  # 2 (N - 1)
    assert texts(picture("nccl", "in only 6 hops")).count("36") == 8  # 2 lg N
    switched = texts(picture("nccl", "it sends 4 numbers, where a ring sends 6"))
    assert [switched.count(text) for text in ("12", "14", "20", "17", "sent 4")] == [4] * 5


def test_the_tree_that_is_drawn_is_one_of_the_simulator_s():
    needs.manim()
    parent = runpy.run_path(str(SOURCE / "nccl.py"))["parent"]
    sent = cv.simulate(
        "allreduce/double_binary_tree", ranks=8, size="8KiB", network="roce-100g"
    ).schedule.messages
    assert {(node, parent(node)) for node in range(1, 8)} <= set(zip(sent.src, sent.dst, strict=True))


@pytest.mark.parametrize(
    ("words", "winner"),
    [("there LL wins", "LL"), ("there Simple wins", "Simple"), ("answer is LL128", "LL128")],
)
def test_the_protocol_that_is_said_to_win_does(words, winner):
    marked = [s.text for s in picture("nccl", words) if isinstance(s, Label) and s.fill == "good"]
    assert [text.partition(":")[0] for text in marked] == [winner]


def test_the_lowest_line_changes_where_nccl_s_choice_does():
    for fill, protocol in [("rank0", "LL"), ("rank1", "LL128"), ("rank2", "Simple")]:
        (stretch,) = boxes("nccl", "takes the lowest line", fill)
        for x in (stretch.x + 8, stretch.x + stretch.width - 8):
            size = 1024 * round((x - 140) / 780 * 12 * 1024)
            chosen = cv.estimate("allreduce", size=size, ranks=4, network="dgx-h100", library="nccl").choice
            assert chosen == ("Ring", protocol)


def test_sharding_divides_sixteen_bytes_a_parameter():
    parameters = 8_030_261_248
    assert figure("sharding", r"that is (\d+) GiB") == round(16 * parameters / GIB)
    for words, each in [
        ("optimiser's state", 4 + 12 / 4),
        ("gradients, too", 2 + 14 / 4),
        ("leaves 29.9", 16 / 4),
    ]:
        assert texts(picture("sharding", words)).count(f"{each * parameters / GIB:.1f} GiB") == 4
    assert {"12", "14", "20", "17"} <= set(texts(picture("sharding", "you have a reduce-scatter")))


def test_allgathers_hide_on_a_few_gpus_but_not_on_a_thousand():
    fetches, layers = (boxes("sharding", "hides behind", fill) for fill in ("bad", "accent"))
    for fetch, (running, fetched) in zip(fetches, pairwise(layers), strict=True):
        assert running.x - 1 <= fetch.x < fetch.x + fetch.width <= fetched.x
    (waiting,), (computing,) = (boxes("sharding", "too slow to hide", fill) for fill in ("bad", "accent"))
    assert waiting.width > computing.width / 2


def test_the_bubble_and_the_activations_of_a_pipeline():
    # The last stage is the longest, so its bubble is a little under that of equal stages.
    for batches, percent in zip((8, 32), re.findall(r"(\d+)% of the time", said("sharding")), strict=True):
        assert 0.75 < int(percent) / 100 / (3 / (batches + 3)) < 1
    most, fewer = figure("sharding", r"pile up to (\S+) GiB"), figure("sharding", r"stops at (\S+) GiB")
    assert most / fewer == pytest.approx(8 / 4, rel=0.01)  # m against p
    job = {"network": "dgx-h100", "ranks": 4, "pipeline": 4, "global_batch": 8, "sequence": 2048}
    gpipe, turns = (
        cv.estimate_training("llama-3-8b", schedule=s, **job).parts["bubble"] for s in ("gpipe", "1f1b")
    )
    assert turns == pytest.approx(gpipe, rel=0.01)


def test_the_experts_film_s_figures():
    assert f"only {37 / 671:.0%} of the model's 671 billion" in said("experts")  # as DeepSeek gives them
    assert f"An expert is {3 * 2048:,} times as large" in said("experts")  # three matrices, 2,048 wide
    assert f"they add up to {(54 * 8 + 18 * 20) / (54 + 18):g}." in said("experts")
    assert f"32 tokens wake about {256 * (1 - (1 - 8 / 256) ** 32):.0f}," in said("experts")
    assert len(boxes("experts", "wake them all", "good")) == 256
    # Three quarters of 8 copies of 128 tokens cross a NIC, with one byte a number out and two back.
    crossing = 0.75 * 8 * 128 * 7168 * 3 / 50e9 * 1e6
    assert crossing < figure("experts", r"all-to-alls take (\d+) µs") < 1.4 * crossing
    assert figure("experts", r"they take (\S+) µs") < crossing / 3


def test_a_popular_expert_holds_up_the_rest():
    assert 2 < figure("experts", r"takes (\S+) times as long") <= 19 / 8  # the second choice
    assert 15 < figure("experts", r"saves (\d+)%") <= 100 * (1 - 14 / 19)
    # Of each token's 8 visits, half a visit goes to it, and its GPU has 3 of the other 255 experts.
    assert f"{64 * (0.5 + 7.5 * 3 / 255) / 8:.1f} times the average" in texts(
        picture("experts", "the same door")
    )
