"""Engines, precisions, the error band, and the curves with their measured points."""

import numpy as np
import pytest

import collviz as cv
from collviz.views.figures.strategy_curves import figure
from tests.support.cli import collviz


def served(**options):
    return cv.estimate_inference("llama-3-70b", **options)


@pytest.mark.parametrize(
    ("gpu", "bits", "speed"),
    [("a100", 8, 1), ("l40s", 8, 2), ("h100", 8, 2), ("h100", 4, 1), ("b200", 4, 4), ("b200", 6, 1)],
)
def test_narrow_weights_quicken_the_arithmetic_only_where_the_gpu_has_it(gpu, bits, speed):
    # With so short a prompt, attention and the logits are next to nothing.
    wide, narrow = (served(gpu=gpu, context=64, weight_bits=n).prefill["ring"].compute for n in (16, bits))
    assert wide / narrow == pytest.approx(speed, rel=0.01)


def test_the_cache_has_its_own_precision():
    wide, narrow = (served(batch=16, context=4096, weight_bits=8, kv_bits=bits) for bits in (None, 8))
    assert narrow.memory.kv_cache == 16 * 4096 * 80 * 2 * 128 == wide.memory.kv_cache / 2
    assert narrow.memory.weights == wide.memory.weights
    saved = wide.decode.seconds - narrow.decode.seconds
    assert saved == pytest.approx(narrow.memory.kv_cache / (0.8 * 3.35e12))


@pytest.mark.parametrize(
    ("options", "strategy"),
    [
        ({}, "user_buffers"),
        ({"engine": "SGLang"}, "symmetric"),
        ({"batch": 512}, "two_shot"),
        ({"network": "gb200-nvl72", "ranks": 8}, "one_shot"),
    ],
)
def test_what_an_engine_lacks_is_timed_but_never_chosen(options, strategy):
    decode = served(**options).decode
    assert strategy in decode and strategy in decode.unused
    assert decode.best not in decode.unused and decode.seconds == decode[decode.best].seconds
    assert not served(**options | {"engine": "tensorrt-llm"}).decode.unused


def test_a_light_load_has_a_band_and_a_heavy_one_a_warning():
    light, heavy = served(batch=16, context=1024), served(batch=64, context=1024)
    low, high = light.band
    assert low < light.decode.seconds < high and "(likely " in str(light)
    assert not light.as_dict()["warnings"]
    assert heavy.band is None and "(likely " not in str(heavy)
    assert "Heavy serving loads are not modelled" in heavy.as_dict()["warnings"][0]


def test_user_buffers_beat_one_shot_wherever_they_were_measured_to():
    points = served(gpu="h200", engine="tensorrt-llm").curves().points
    buffers, one_shot = ([p for p in points if p.strategy == name] for name in ("user_buffers", "one_shot"))
    leads = [
        (b.measured / o.measured, b.modelled / o.modelled) for b, o in zip(buffers, one_shot, strict=True)
    ]
    assert all(
        modelled < 1 and modelled == pytest.approx(measured, rel=0.1) for measured, modelled in leads[1:]
    )


def test_the_figure_draws_every_measured_point_over_the_curves():
    curves = served(gpu="h200", engine="tensorrt-llm").curves()
    lines = [line.get_xydata() for line in figure(curves).axes[0].lines]
    drawn = {tuple(line[0]) for line in lines if len(line) == 1}
    assert drawn == {(point.bytes, point.measured) for point in curves.points} and len(drawn) == 27
    assert sum(len(line) > 2 for line in lines) == 5


@pytest.mark.parametrize("options", [{"ranks": 4}, {"network": "pcie5"}, {"engine": "sglang"}, {"ranks": 16}])
def test_other_hardware_borrows_no_points(options):
    curves = served(**options).curves()
    assert not curves.points and "No published times" in str(curves)


def test_the_command_prints_the_curves():
    printed = collviz("inference", "qwen3-8b", "--gpu", "b200", "--curves", "--json").json
    bare = served(gpu="b200").allreduce_seconds(np.array(printed["bytes"]), "two_shot")
    assert printed["modelled"]["two_shot"] == pytest.approx(bare) and printed["points"]
