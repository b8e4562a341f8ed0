"""The explorer, the winner map, and the slider figure under them."""

import io

import numpy as np
import pytest
from PIL import Image

import collviz as cv
from collviz.measurements.logs.samples import sample_log
from collviz.views.figures.cap_curve import curve_figure
from collviz.views.figures.style import spread


@cv.algorithm("allreduce")
def butterfly(comm, data):
    for bit in range((comm.size - 1).bit_length()):
        with comm.step():
            comm.send(data, to=comm.rank ^ 1 << bit)
            comm.recv(data, source=comm.rank ^ 1 << bit, reduce=True)


@cv.algorithm("allreduce")
def lazy(comm, data):
    pass


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int)


def shown(widget):
    return pixels(widget._repr_mimebundle_()[0]["image/png"])


def test_the_curves_follow_the_sliders():
    explorer = cv.explore_networks("roce-100g", algorithms=butterfly)
    explorer.set(ranks=8, latency="7us", bandwidth="1GB/s")
    sizes, seconds = explorer.figure.axes[0].lines[1].get_data()
    assert seconds == pytest.approx(3 * (7e-6 + sizes / 1e9))


@pytest.mark.parametrize(
    ("make", "moves"),
    [
        (cv.explore_networks, [{"size": "1KiB"}, {"ranks": 100_000}, {"latency": "20us"}]),
        (cv.map_winners, [{"latency": "1ms"}, {"mpich": False}]),
    ],
)
def test_the_quick_redraw_equals_a_full_one(make, moves):
    widget = make()
    for move in moves:
        before = shown(widget)
        widget.set(**move)
        assert (shown(widget) != before).any()
        # Lines that cross the frame of the axes lie above it in one and below it in the other.
        assert (np.abs(shown(widget) - pixels(widget.figure.png())).max(axis=2) > 60).mean() < 0.006


def test_measured_points_set_the_layout():
    run = sample_log("h100-infiniband-2")
    explorer = cv.explore_networks("dgx-h100", measured=run)
    assert explorer.values["ranks"] == 16
    assert any(
        np.array_equal(points.get_offsets()[:, 1], run.seconds)
        for points in explorer.figure.axes[0].collections
    )


def test_a_setting_that_cannot_be_modelled_is_explained():
    explorer = cv.explore_networks(algorithms=butterfly, ranks=8)
    explorer.set(ranks=6)
    assert "last setting that worked" in explorer._picture.caption
    explorer.set(ranks=4)
    assert "last setting that worked" not in explorer._picture.caption


def test_names_stay_text_and_figures_save(tmp_path):
    explorer = cv.explore_networks([cv.Link(latency=0, bandwidth=1e9, name=r"$\no$<i>"), "nvlink4"])
    explorer.save(tmp_path / "explorer.svg")
    assert (tmp_path / "explorer.svg").read_text().startswith("<?xml")
    assert "<i>" not in explorer._picture.caption
    with pytest.raises(cv.InputError, match="must end in"):
        explorer.save(tmp_path / "explorer.txt")


def test_the_winner_changes_where_the_formulas_cross():
    winners = cv.map_winners(
        ["allreduce/ring", "allreduce/recursive_doubling"], latency="1us", bandwidth="1GB/s"
    )
    crossing = (30 - 4) * 1e-6 / ((4 - 2 * 15 / 16) * 1e-9)
    assert [winners.winner(16, crossing * share) for share in (0.99, 1.01)] == ["recursive_doubling", "ring"]
    winners.set(latency="10us")
    assert winners.winner(16, 9 * crossing) == "recursive_doubling"
    assert "MPICH: rabenseifner" in [text.get_text() for text in winners.figure.axes[0].texts]


def test_a_learners_algorithm_wins_only_where_it_is_right():
    winners = cv.map_winners(["allreduce/ring", butterfly, lazy])
    assert [winners.winner(16, 8), winners.winner(12, 8)] == ["butterfly", "ring"]
    assert "butterfly is wrong on 3 ranks" in winners._picture.caption
    assert "lazy is wrong on 2 ranks" in winners._picture.caption
    with pytest.raises(cv.InputError, match="one collective"):
        cv.map_winners([butterfly, "broadcast/binomial"])


def test_labels_move_apart_about_their_middle():
    assert spread([0.1, 0.5, 0.5, 1.0, 1.0], 0.1) == pytest.approx([0.1, 0.45, 0.55, 0.9, 1.0])


def test_the_bars_are_as_long_as_the_times():
    networks = ["tcp-100g", "infiniband-edr"]
    bars = cv.explore_networks(networks, ranks=64, size="64KiB").figure.axes[2].patches
    slow, fast = (bars[row].get_width() + bars[row + 1].get_width() for row in (0, 2))
    times = [cv.estimate("allreduce/ring", ranks=64, size="64KiB", network=each).seconds for each in networks]
    assert slow / fast == pytest.approx(times[0] / times[1])


def test_the_bucket_slider_reaches_the_best_cap():
    explorer = cv.explore_buckets("resnet-50", network="tcp-25g")
    explorer.set(cap_mb="best")
    at_best = shown(explorer)
    explorer.set(cap_mb=cv.tune("resnet-50", network="tcp-25g", ranks=16).best_cap_mb)
    assert (shown(explorer) == at_best).all()


def test_the_refusal_of_a_wrong_algorithm_lies_beside_the_curve():
    figure = curve_figure(cv.tune("resnet-50", network="tcp-25g", ranks=4, algorithm=lazy))
    figure.canvas.draw()
    (refusal,) = (text for text in figure.axes[0].texts if text.get_text().startswith("No cap"))
    box = refusal.get_window_extent()
    assert figure.axes[0].bbox.x1 < box.x0 < box.x1 < figure.bbox.x1
