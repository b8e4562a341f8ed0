"""The explorer and the cards."""

from dataclasses import replace

import pytest

import collviz as cv
from collviz.basics.units import format_time
from collviz.training.ddp.tuning import with_trials
from collviz.training.profiles.shapes import toy_model


def written(explorer):
    return " | ".join(
        text.get_text() for axes in explorer.figure.axes for text in axes.texts if text.get_visible()
    )


def test_the_explorer_shows_what_the_tuner_finds():
    explorer = cv.explore_buckets(network=["tcp-25g", "dgx-h100"])
    explorer.set(model="Llama-3-8B", network="dgx-h100", ranks=64, cap_mb="1GiB", compress=True)
    tuning = cv.tune("llama-3-8b", network="dgx-h100", ranks=64, compress=True)
    step = tuning.step(1024)
    assert f"291 tensors in {len(step.buckets)} buckets" in written(explorer)
    assert f"{format_time(step.exposed)} exposed" in written(explorer)
    assert all(
        words in explorer._picture.caption
        for words in ["breaks even", f"{tuning.efficiency:.0%}", "would not fit"]
    )


def test_measured_points_show_only_in_their_own_setting():
    tuning = cv.tune("resnet-50", network="pcie4", ranks=4)
    explorer = cv.explore_buckets(
        with_trials(tuning, tuning, [1, None], [[0.01, 0.02], [0.02, 0.03], [0.01, 0.01]])
    )
    assert "measured" in written(explorer)
    explorer.set(ranks=8)
    assert "measured" not in written(explorer) and "one node of 8 ranks" in explorer._picture.caption


def test_cards_keep_a_user_s_text_as_text():
    toy, name = toy_model(layers=2, layer_size="1MB", backward="1ms"), r"<i>$\oops$"
    profile = replace(toy, name=name, parameters=tuple(p._replace(name=name) for p in toy.parameters))
    tuning = cv.tune(profile, ranks=2, network="tcp-10g")
    for result in (
        profile,
        cv.buckets(profile),
        tuning,
        tuning.step(),
        cv.compare(profile, networks=["pcie4"], ranks=2),
    ):
        assert r"&lt;i&gt;$\oops$" in result._repr_html_() and name not in result._repr_html_()


def test_the_explorer_refuses_what_it_cannot_show():
    with pytest.raises(cv.InputError, match="Did you mean 'compress'"):
        cv.explore_buckets(compres=True)
