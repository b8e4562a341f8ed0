"""What is doubtful about a fit is said wherever the fit gives a time."""

import pytest

import collviz as cv
from tests.measurements.fitting.test_racks import ONE_RACK, TWO_RACKS
from tests.measurements.health.test_health import run_of


@pytest.fixture(scope="module")
def racks():
    return cv.fit(ONE_RACK, TWO_RACKS, hardware="gb200-nvl72")


@pytest.fixture(scope="module")
def sick():
    return cv.fit(run_of(4, 9e9), hardware="dgx-h100")


def test_inference_leads_with_a_fits_warning(sick):
    assert "Slower than dgx-h100" in str(cv.estimate_inference("llama-3-70b", network=sick, nodes=2))[:40]


@pytest.mark.parametrize(("nodes", "held_back"), [(18, False), (19, True), (32, False), (37, True)])
def test_a_nearly_empty_last_rack_is_warned_of(racks, nodes, held_back):
    for result in (
        racks.predict(nodes=nodes, sizes="1GiB"),
        cv.estimate(size="1GiB", network=racks, nodes=nodes),
    ):
        assert ("The last rack is part empty" in str(result)[:60]) == held_back


def test_the_model_of_nccl_on_a_fit_points_to_the_fit(racks):
    case = {"size": "16KiB", "nodes": 18, "library": "nccl"}
    assert "name no library" in cv.estimate(network=racks, **case).cautions[0]
    assert not cv.estimate(network="gb200-nvl72", **case).cautions


def test_a_fit_of_one_rack_says_what_it_lacks_for_two():
    rack = cv.fit(ONE_RACK, hardware="gb200-nvl72")
    with pytest.raises(cv.InputError, match="has seen only one rack"):
        cv.estimate(size="1GiB", network=rack, nodes=36)
    assert cv.estimate(size="1GiB", network=rack, nodes=36, fabric="infiniband-ndr", nics=4).seconds > 0


def test_tuning_leads_with_a_fits_warning(sick):
    assert "Slower than dgx-h100" in str(cv.tune("gpt-2", network=sick, nodes=4))[:40]
    assert "Slower than dgx-h100" in cv.compare("gpt-2", networks=[sick, "dgx-h100"], nodes=4).warnings[0]
