"""The model against published measurements, with the rows and the grouping of benchmarks/inference_accuracy.py."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

from collviz.inference.cautions import BAND
from collviz.inference.published import PUBLISHED, RANKS
from tests.support.needs import ROOT, reference_data

pytestmark = pytest.mark.reference_data


@pytest.fixture(scope="module")
def bench():
    reference_data("measured/inference")
    return SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/inference_accuracy.py")))


@pytest.fixture(scope="module")
def light(bench):
    runs = [run for run in bench.runs() if run.light and run.library != "gpt-fast"]
    return runs, bench.token_ratios(runs)


def misses(groups, target):
    return {name: error for name, errors in groups.items() if (error := np.median(np.abs(errors))) > target}


def test_each_strategy_is_within_15_per_cent_on_each_gpu(bench):
    calls = [call for call in bench.calls() if call.strategy != "default"]
    groups = bench.grouped(calls, bench.call_ratios(calls), lambda call: (call.strategy, call.gpu))
    assert len(groups) == 20
    # The GB200's own tables of this kernel differ from one another by a factor of up to 1.7. The next test says why.
    assert not misses({"gb200": groups.pop(("two_shot", "gb200"))}, 0.25)
    assert not misses(groups, 0.15)


def test_the_round_trip_of_each_gb200_table_explains_its_two_shot(bench):
    groups = bench.own_trips()
    assert len(groups) == 5 and not misses(groups, 0.15)


def test_what_was_measured_fits_and_has_a_band(light):
    assert [run for run in light[0] if not run.estimate().band] == []


@pytest.mark.parametrize("column", ["ranks", "library", "weights", "gpu", "model"])
def test_a_token_is_within_15_per_cent_on_runs_calibrated_on_and_left_out(bench, light, column):
    assert not misses(bench.grouped(*light, lambda run: (run.calibrates, getattr(run, column))), 0.15)


def test_the_error_has_no_trend_in_the_degree(bench, light):
    groups = bench.grouped(*light, lambda run: (run.calibrates, run.ranks))
    assert len(groups) == 8 and all(abs(np.median(errors)) < 0.05 for errors in groups.values())


def test_the_band_holds_nine_in_ten(light):
    measured = 1 / light[1]
    assert np.mean((BAND[0] <= measured) & (measured <= BAND[1])) == pytest.approx(0.9, abs=0.02)


def test_the_warning_on_long_prompts_gives_the_true_share(bench):
    sides = bench.against_band()
    assert np.mean(sides != 0) == pytest.approx(1 / 3, abs=0.03) and sum(sides > 0) > 10 * sum(sides < 0)


def test_the_first_token_is_within_15_per_cent_in_fp8_too(bench):
    ratios = dict(bench.first_token_ratios())
    assert {run.weights for run in ratios} == {"bf16", "fp8"}
    assert all(abs(ratio - 1) < 0.15 for ratio in ratios.values())


def test_the_points_that_are_drawn_are_the_published_ones(bench):
    known = {(*call[:4], call.size, round(call.seconds * 1e6, 2)) for call in bench.calls()}
    for (gpu, engine), published in PUBLISHED.items():
        for strategy, times in published.microseconds.items():
            assert {(strategy, gpu, engine, RANKS, *point) for point in times.items()} <= known
