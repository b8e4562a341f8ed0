"""Verdicts on clusters: published healthy logs, the same logs made sick, and logs that do not belong together."""

from dataclasses import replace

import numpy as np
import pytest

import collviz as cv
from collviz.measurements.curves import curves_of, usable_runs
from collviz.measurements.health.expected import named_hardware
from collviz.measurements.health.verdict import judge
from collviz.measurements.logs import LogRun, sample_log
from collviz.measurements.logs.run import Row
from tests.support.cli import collviz
from tests.support.needs import reference_data

MIB = 2**20
SIZES = 2.0 ** np.arange(10, 34)
# Each gives the times of a sick cluster from those of a healthy one.
SICKNESSES = {
    "slow": lambda sizes, seconds: 1.55 * seconds,
    "tail": lambda sizes, seconds: seconds * np.where(sizes >= sizes[-1] / 4, 3, 1),
    "dip": lambda sizes, seconds: (
        seconds * np.where((sizes >= sizes[-1] / 64) & (sizes < sizes[-1] / 4), 4, 1)
    ),
    "floor": lambda sizes, seconds: seconds + 12 * seconds.min(),
}
SAMPLES = [
    ("dgx-h100", "dgx-h100"),
    ("h100-infiniband-2", "dgx-h100"),
    ("h100-efa-2", "aws-p5"),
    ("alaska-infiniband", "infiniband-edr"),
    ("alaska-roce", "roce-25g"),
]
PUBLISHED = [
    ("a100x8*", "dgx-a100"),
    ("azure*", "dgx-a100"),
    ("aws-p4d*", "aws-p4d"),
    ("aws-p5*", "aws-p5"),
    ("a100pcie-x2-p2p*", "pcie4"),
    ("alps*001node*", "nvlink4"),
    ("crusoe*", "dgx-h100"),
    ("nebius*", "dgx-h100"),
    ("h100cluster*", "dgx-h100"),
    ("h100x4-nvswitch-[nr]*", "dgx-h100"),
    ("*[gwy]-alaska-ib*", "infiniband-edr"),
    ("*alaska-roce*", "roce-25g"),
]


def run_of(nodes, busbw, sizes=SIZES, latency=40e-6, width=8, **facts):
    """An α-β curve. `busbw` may differ from size to size."""
    ranks = nodes * width
    seconds = latency + 2 * (ranks - 1) / ranks * np.asarray(sizes) / busbw
    rows = tuple(Row(int(size), float(time)) for size, time in zip(sizes, seconds, strict=True))
    return LogRun(rows, "allreduce", ranks, nodes, "nccl-tests", **facts)


def health(runs, hardware, sickness=None, nics=None):
    """The verdict alone, which needs no calibration."""
    library = "nccl" if runs[0].tool == "nccl-tests" else "mpi"
    machine = named_hardware(hardware, nics)
    curves = curves_of(usable_runs(runs, library, machine.ranks_per_node)[0], library)
    if sickness:
        curves = [replace(c, seconds=SICKNESSES[sickness](c.sizes, c.seconds)) for c in curves]
    return judge(curves, machine.suited_to(curves, library, runs[0].device), "allreduce")


def assert_only_sickness_alarms(runs, hardware):
    assert health(runs, hardware).status == "healthy"
    for sickness in SICKNESSES:
        assert health(runs, hardware, sickness).status == "unhealthy", sickness


@pytest.mark.parametrize(("name", "hardware"), SAMPLES)
def test_samples_are_healthy_until_made_sick(name, hardware):
    assert_only_sickness_alarms([sample_log(name)], hardware)


@pytest.mark.reference_data
@pytest.mark.parametrize(("pattern", "hardware"), PUBLISHED)
def test_published_logs_are_healthy_until_made_sick(pattern, hardware):
    files = sorted(reference_data("logs").glob(pattern))
    assert files
    for file in files:
        assert_only_sickness_alarms(list(cv.read_logs(file)), hardware)


@pytest.mark.parametrize(
    ("sickness", "sizes", "cause"),
    [
        ("tail", "at 4 GiB to 16 GiB", "Long"),
        ("dip", "at 256 MiB to 2 GiB", "protocol"),
        ("floor", "at 8 B", "Short"),
    ],
)
def test_a_verdict_says_where(sickness, sizes, cause):
    reasons = health([sample_log("dgx-h100")], "dgx-h100", sickness).reasons
    assert sizes in reasons[0]
    assert "inside the node" in reasons[-2]
    assert cause in reasons[-1]


@pytest.mark.parametrize(
    ("runs", "hardware", "status", "words"),
    [
        ([run_of(1, 480e9, [2**33])], "dgx-h100", "healthy", "switches add (NVLS)"),
        ([run_of(1, 480e9, [2**33])], "dgx-h100", "healthy", "fabric are untested"),
        ([run_of(1, 480e9, [2**33])], "dgx-h100", "healthy", "latency is untested"),
        ([run_of(1, 366e9)], "dgx-h100", "healthy", "NCCL_NVLS_ENABLE"),
        ([run_of(1, 480e9)], "dgx-a100", "implausible", "more than nvlink3 can carry"),
        ([run_of(1, 480e9), run_of(4, 100e9)], "dgx-h100", "unhealthy", "is between the nodes"),
        ([run_of(1, 100e9), run_of(4, 100e9)], "dgx-h100", "unhealthy", "is inside the node"),
        ([run_of(1, 480e9), run_of(4, 380e9, SIZES[:10])], "dgx-h100", "inconclusive", "go larger"),
        ([run_of(1, 480e9), run_of(4, 380e9)], "nvlink4", "inconclusive", "between the nodes too"),
        ([run_of(1, 480e9)], "infiniband-ndr", "inconclusive", "used infiniband-ndr"),
        ([run_of(2, 700e9)], "dgx-b200", "healthy", "flatter"),
        ([run_of(2, 700e9 / 1.55)], "dgx-b200", "inconclusive", "no ring"),
        ([run_of(1, 5e9)], "pcie4", "inconclusive", "share PCIe switches"),
    ],
)
def test_a_verdict_claims_only_what_the_logs_show(runs, hardware, status, words):
    verdict = health(runs, hardware)
    assert verdict.status == status
    assert words in " ".join(verdict.reasons)


def test_a_slow_fabric_is_not_blamed_on_nvlink():
    fit = cv.fit(run_of(2, 40e9, SIZES[14:]), hardware="infiniband-ndr", nics=8)
    # A tree would need 40 / 1.875 GB/s, and a ring all 40.
    assert 20e9 < fit.parameters["fabric_bandwidth"] < 44e9
    one_node = fit.predict(nodes=1, sizes="8GiB")
    assert one_node.busbw.item() == pytest.approx(480e9, rel=0.2)
    assert "assumed" in one_node.warnings[0]
    assert str(fit.predict(nodes=4)).startswith("✗ Warning: Slower than infiniband-ndr should be")
    mended = fit.with_fabric("infiniband-xdr", nics=8).predict(nodes=2, sizes="8GiB")
    assert mended.busbw.item() > 300e9
    assert not mended.warnings


def test_a_collapse_needs_no_hardware_and_is_kept_in_predictions():
    run = run_of(3, np.where(SIZES < 64 * MIB, 30e9, 5e9))
    fit = cv.fit(run)
    assert str(fit).startswith("✗ Warning: long vectors collapse")
    assert "from 64 MiB up. That size takes 11.8 times as long as 32 MiB" in fit.warnings[0]
    assert fit.seconds("allreduce", SIZES[-8:], 24) == pytest.approx(run.seconds[-8:], rel=0.1)


def test_a_plateau_is_long_enough():
    fit = cv.fit(run_of(3, 97e9, 120 * MIB + MIB * np.arange(5)), hardware="infiniband-hdr", nics=4)
    assert fit.health.status == "healthy"
    assert "long enough" not in str(fit)
    assert not fit.warnings


@pytest.fixture(scope="module")
def mixed():
    return cv.fit(run_of(2, 9e9, SIZES[:21]), run_of(2, 150e9))


def test_two_clusters_lead_with_a_warning_everywhere(mixed, tmp_path):
    words = "do not look like one cluster"
    mixed.save(tmp_path / "fit.json")
    predict = ["predict", tmp_path / "fit.json", "--nodes", 8]
    assert str(mixed).startswith("✗ Warning: the logs disagree")
    assert words in collviz(*predict).out[:50]
    assert all(words in row["warnings"][0] for row in collviz(*predict, "--json").json)
    for card in (mixed._repr_html_(), mixed.predict(nodes=8)._repr_html_()):
        assert words in card.partition("<img")[0].partition("<svg")[0].partition("<table")[0]


@pytest.mark.parametrize(
    "runs",
    [
        [run_of(2, 380e9, device="A100"), run_of(4, 380e9, device="H100")],
        [run_of(2, 9e9, SIZES[:21]), run_of(2, 150e9, SIZES[21:])],
        [run_of(4, 9e9), run_of(8, 150e9)],
        [run_of(4, 150e9), run_of(16, 9e9)],
    ],
)
def test_other_signs_of_two_clusters(runs):
    fit = cv.fit(runs, hardware="dgx-h100")
    assert "do not look like one cluster" in fit.warnings[0]
    assert fit.health.status != "healthy"


def test_a_prediction_never_falls_with_size(mixed):
    sizes, ranks = 2 ** np.linspace(0, 36, 2000), np.array([8, 16, 1024])
    seconds = mixed.seconds("allreduce", sizes[:, None], ranks)
    assert (np.diff(np.log(seconds), axis=0) > -1e-12).all()
    assert mixed.seconds("allreduce", sizes[1700], 16) == pytest.approx(seconds[1700, 1])


def test_an_oversubscribed_fabric_is_held_to_what_it_can_carry():
    thin = cv.get_network("dgx-h100", nodes_per_leaf=1, oversubscription=4)
    quarter = run_of(8, 380e9 / 4, SIZES[-5:])
    assert cv.fit(quarter, hardware="dgx-h100").health.status == "unhealthy"
    assert cv.fit(quarter, hardware=thin).health.status == "healthy"


def test_a_torus_is_not_judged_as_if_it_had_switches():
    torus = cv.get_network("infiniband-ndr", topology="torus-4x4")
    slow, fast, absurd = ([run_of(16, busbw, width=1)] for busbw in (15e9, 150e9, 900e9))
    assert health(slow, "infiniband-ndr", nics=1).status == "unhealthy"
    assert health(slow, torus, nics=1).status == "inconclusive"
    assert health(fast, "infiniband-ndr", nics=1).status == "implausible"
    assert health(fast, torus, nics=1).status == "healthy"
    assert health(absurd, torus, nics=1).status == "implausible"
