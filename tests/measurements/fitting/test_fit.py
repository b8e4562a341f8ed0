"""Fits to curves made by textbook formulas, and by the simulator, whose true parameters are known."""

import math

import numpy as np
import pytest

import collviz as cv
from collviz.measurements.logs import LogRun, sample_log
from collviz.measurements.logs.run import Row

SIZES = 8 * 4.0 ** np.arange(15)


def textbook(nodes, width, sizes=SIZES, bandwidth=40e9):
    """The better of a double binary tree and a ring, with 9 µs between nodes and 1 µs inside."""
    ranks = nodes * width
    tree = 2 * (width - 1) * 1e-6 + 2 * math.log2(nodes) * 9e-6 + min(nodes / 2, 2) * sizes / bandwidth
    ring = 2 * (ranks - nodes) * 1e-6 + 2 * (nodes - 1) * 9e-6 + 2 * (1 - 1 / ranks) * sizes / bandwidth
    return 6e-6 + np.minimum(tree, ring)


def run_of(nodes, width=4, sizes=SIZES, seconds=None, **facts):
    seconds = textbook(nodes, width, sizes) if seconds is None else seconds
    rows = tuple(Row(int(size), float(time)) for size, time in zip(sizes, seconds, strict=True))
    return LogRun(rows, "allreduce", nodes * width, nodes, "nccl-tests", **facts)


@pytest.fixture(scope="module")
def three_runs():
    return cv.fit(run_of(2), run_of(4), run_of(8))


@pytest.fixture(scope="module")
def two_nodes():
    return cv.fit(run_of(2))


def test_known_parameters_are_recovered_and_extrapolated(three_runs):
    assert three_runs.parameters["fabric_latency"] == pytest.approx(9e-6, rel=0.15)
    assert three_runs.parameters["fabric_bandwidth"] == pytest.approx(40e9, rel=0.1)
    assert not {"fabric_latency", "fabric_bandwidth"} & set(three_runs.undetermined)
    result = three_runs.compare(run_of(64))
    assert result.median_error < 0.15
    assert result.coverage == 1


def test_a_fit_is_deterministic_whatever_the_order(three_runs):
    assert cv.fit([run_of(8), run_of(2), run_of(4)]).parameters == three_runs.parameters


def test_two_nodes_suffice_and_say_what_is_open(two_nodes, three_runs):
    assert {"fabric_latency", "inside_bandwidth", "congestion"} <= set(two_nodes.undetermined)
    assert two_nodes.compare(run_of(16)).coverage == 1
    cases = [(three_runs, 8), (three_runs, 64), (two_nodes, 64)]
    bands = [fit.predict(nodes=nodes, sizes="1GiB") for fit, nodes in cases]
    widths = [(band.high / band.low).item() for band in bands]
    assert widths[0] < widths[1] < widths[2]


def test_missing_sizes_leave_their_parameters_open():
    large = cv.fit(run_of(2, sizes=SIZES[11:]), run_of(8, sizes=SIZES[11:]))
    small = cv.fit(run_of(2, sizes=SIZES[:6]), run_of(8, sizes=SIZES[:6]))
    assert "short enough" in large.undetermined["fabric_latency"]
    assert "long enough" in small.undetermined["fabric_bandwidth"]
    assert large.compare(run_of(8)).coverage > 0.9
    assert small.compare(run_of(8)).coverage > 0.9


def test_a_fault_is_flagged_left_out_and_covered():
    seconds = textbook(4, 4)
    seconds[7:9] *= 12
    fit = cv.fit(run_of(4, seconds=seconds))
    assert np.flatnonzero(fit.curves[0].suspect).tolist() == [7, 8]
    assert "slow at 128 KiB to 512 KiB" in str(fit)
    ratios = fit.seconds("allreduce", SIZES, 16) / textbook(4, 4)
    assert np.delete(ratios, [7, 8]) == pytest.approx(1, rel=0.1)
    assert ratios[7:9].max() < 2
    assert fit.compare(run_of(4, seconds=seconds)).coverage == 1


@pytest.mark.parametrize(
    ("bandwidth", "sizes", "status"),
    [
        (48e9, SIZES, "healthy"),
        (12e9, SIZES, "unhealthy"),
        (200e9, SIZES, "implausible"),
        (48e9, SIZES[:8], "inconclusive"),
    ],
)
def test_health(bandwidth, sizes, status):
    run = run_of(4, sizes=sizes, seconds=textbook(4, 4, sizes, bandwidth))
    assert cv.fit(run, hardware="infiniband-ndr", nics=1).health.status == status


def test_swapping_the_fabric(three_runs):
    swapped = three_runs.with_fabric("roce-100g", nics=2)
    rate = 2 * cv.get_network("roce-100g").fabric.bandwidth
    assert swapped.predict(nodes=8, sizes="16GiB").busbw.item() == pytest.approx(rate, rel=0.1)
    assert swapped.seconds("allreduce", SIZES, 4) == pytest.approx(three_runs.seconds("allreduce", SIZES, 4))
    assert three_runs.with_fabric("tcp-100g").seconds("allreduce", 8, 32) > 3 * swapped.seconds(
        "allreduce", 8, 32
    )


def test_a_fit_is_a_network(three_runs):
    options = {"ranks": 16, "size": "256MiB", "network": three_runs}
    assert cv.estimate("allreduce", **options).seconds == pytest.approx(
        three_runs.seconds("allreduce", 2**28, 16)
    )
    assert cv.simulate("allreduce/ring", **options).seconds == pytest.approx(1.875 * 2**28 / 40e9, rel=0.15)


def test_seconds_broadcasts(three_runs):
    grid = three_runs.seconds("allgather", SIZES[:, None], np.array([1, 4, 64]))
    assert grid.shape == (len(SIZES), 3)
    assert not grid[:, 0].any()
    assert grid[5, 2] == pytest.approx(three_runs.seconds("allgather", SIZES[5], 64, 16))
    assert grid[-1, 2] == pytest.approx(three_runs.seconds("allreduce", SIZES[-1], 64) / 2, rel=0.1)


def test_rows_of_bench_calibrate_one_machine():
    link = cv.Link(latency="7us", bandwidth="3GB/s")
    names = ["allreduce/ring", "allreduce/recursive_doubling"]
    rows = [
        {
            "algorithm": name,
            "bytes": size,
            "ranks": 4,
            "seconds": cv.simulate(name, ranks=4, size=size, network=link).seconds,
        }
        for name in names
        for size in (64, 4096, 2**18, 2**24)
    ]
    fit = cv.fit(rows)
    for row in rows:
        simulated = cv.simulate(row["algorithm"], ranks=4, size=row["bytes"], network=fit)
        assert simulated.seconds == pytest.approx(row["seconds"], rel=0.02)
    assert fit.seconds("allreduce", 2**24, 4) == pytest.approx(rows[3]["seconds"], rel=0.05)
    assert cv.simulate(names[0], ranks=8, size=2**24, network=fit).seconds == pytest.approx(
        1.75 * 2**24 / 3e9, rel=0.05
    )


@pytest.mark.parametrize("latency", [2e-6, 3e-3, 0.2])
def test_plain_rows_at_any_scale(latency):
    sizes = 4096 * 4 ** np.arange(9)
    fit = cv.fit(np.column_stack([sizes, latency * (1 + sizes / 3e6)]), ranks=4)
    between = sizes[:-1] * 2
    assert fit.seconds("allreduce", between, 4) == pytest.approx(latency * (1 + between / 3e6), rel=0.1)


def test_one_node_cannot_predict_a_fabric():
    fit = cv.fit(sample_log("dgx-h100"))
    with pytest.raises(cv.InputError, match="only one node"):
        fit.predict(nodes=2)
    assert fit.with_fabric("infiniband-ndr", nics=8).compare(sample_log("h100-infiniband-2")).coverage > 0.7


@pytest.mark.parametrize(
    ("cluster", "fitted", "unseen"), [("alps", [2, 4, 8], [32, 128]), ("polaris", [2, 8], [128])]
)
def test_real_clusters_are_predicted(cluster, fitted, unseen):
    fit = cv.fit([sample_log(f"{cluster}-{nodes}") for nodes in fitted])
    assert max(residuals.median_error for residuals in fit.residuals) <= 0.12
    assert not fit.warnings
    for nodes in unseen:
        result = fit.compare(sample_log(f"{cluster}-{nodes}"))
        assert result.median_error <= 0.25
        assert result.coverage >= 0.85
        assert np.median(result.high / result.low) < 3.2


@pytest.mark.parametrize(
    ("logs", "options", "message"),
    [
        ([], {}, "nothing to fit"),
        ([[(8, 1e-5)]], {}, "how many ranks"),
        ([[(0, 1e-5)]], {"ranks": 2}, "above zero"),
        ([[(8, 1e-5)]], {"ranks": 1}, "one rank"),
        ([[(8, 1e-5)]], {"ranks": 2, "hardware": "dgx-h10"}, "dgx-h100"),
        ([run_of(nodes) for nodes in range(2, 50)], {}, "at most 40"),
    ],
)
def test_bad_input(logs, options, message):
    with pytest.raises(cv.InputError, match=message):
        cv.fit(*logs, **options)
