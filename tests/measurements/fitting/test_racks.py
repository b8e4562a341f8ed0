"""Fits and verdicts where NVLink joins the 18 nodes of a rack."""

import csv

import numpy as np
import pytest

import collviz as cv
from collviz.measurements.logs import LogRun
from collviz.measurements.logs.run import Row
from tests.measurements.health.test_health import run_of
from tests.support.needs import reference_data

SIZES = 2.0 ** np.arange(29, 35)
ONE_RACK = run_of(18, 845e9, SIZES, latency=500e-6, width=4)
TWO_RACKS = run_of(32, 830e9, SIZES, latency=900e-6, width=4)


@pytest.fixture(scope="module")
def racks():
    return cv.fit(ONE_RACK, TWO_RACKS, hardware="gb200-nvl72")


def test_two_racks_are_healthy_but_flatter_twenty(racks):
    assert racks.health.status == "healthy"
    assert "Two racks flatter" in str(racks)
    assert racks.compare(TWO_RACKS).median_error < 0.03
    twenty = racks.predict(nodes=360, sizes="16GiB")
    # A tree sends twice as much out of a rack as on two, so at worst the busbw halves.
    assert 0.45 * 830e9 < twenty.busbw.item() < 0.8 * 830e9
    assert "four racks" in twenty.notes[-1]


def test_a_saved_fit_keeps_its_racks(racks, tmp_path):
    racks.save(tmp_path / "fit.json")
    cluster = cv.get_network(tmp_path / "fit.json")
    assert (cluster.ranks_per_domain, cluster.gpu.name) == (72, "gb200")
    assert cluster.fit.seconds("allreduce", SIZES, cluster, 288) == pytest.approx(
        racks.seconds("allreduce", SIZES, 288, 72)
    )


def test_another_fabric_matters_only_between_racks(racks):
    slow = racks.with_fabric("roce-25g")
    inside, between = (
        slow.seconds("allreduce", 2**33, p) / racks.seconds("allreduce", 2**33, p) for p in (72, 144)
    )
    assert inside == pytest.approx(1)
    assert between > 5


def test_a_rack_gives_itself_away_and_says_nothing_of_the_fabric():
    fit = cv.fit(ONE_RACK, hardware="nvlink5")
    assert fit.health.status == "healthy"
    assert "as in gb200-nvl72" in str(fit)
    assert fit.predict(ranks=32).nodes == 8
    with pytest.raises(cv.InputError, match="only one rack"):
        fit.predict(nodes=19)


def test_a_slow_fabric_between_racks_is_not_blamed_on_nvlink():
    fit = cv.fit(run_of(36, 100e9, SIZES, width=4), hardware="gb200-nvl72")
    assert fit.health.status == "unhealthy"
    assert "between the racks" in str(fit)
    assert fit.predict(nodes=18, sizes="16GiB").busbw.item() > 600e9


@pytest.mark.reference_data
def test_four_nodes_predict_the_rest_of_a_rack():
    with reference_data("measured/collectives/nccl_gb200_nvl72.csv").open() as file:
        table = list(csv.DictReader(file))

    def run(ranks):
        own = (row for row in table if int(row["ranks"]) == ranks)
        rows = tuple(Row(int(row["bytes"]), float(row["microseconds"]) / 1e6) for row in own)
        return LogRun(rows, "allreduce", ranks, ranks // 4, "nccl-tests")

    fit = cv.fit(run(8), run(16), hardware="gb200-nvl72")
    assert fit.health.status == "healthy"
    assert max(fit.compare(run(ranks)).median_error for ranks in (32, 48, 64)) < 0.15
