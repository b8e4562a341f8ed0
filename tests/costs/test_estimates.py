"""The closed forms against the simulator."""

import numpy as np
import pytest

import collviz as cv
from collviz.simulator.simulation import on_cluster

INSIDE = cv.Link(latency="1us", bandwidth="100GB/s", overhead="0.2us", reduction=2e-12)
FABRIC = cv.Link(latency="5us", bandwidth="10GB/s", overhead="0.3us", reduction=2e-12)


def cluster(ranks_per_node=1, nics=1, **more):
    return cv.Cluster(fabric=FABRIC, inside=INSIDE, ranks_per_node=ranks_per_node, nics=nics, **more)


FLAT = [(cluster(), p) for p in (2, 3, 7, 12, 13, 16)] + [(cluster(8), 6), (cluster(8), 8)]
REGULAR = [
    (cluster(4, 1), 8),
    (cluster(4, 4), 16),
    (cluster(4, 2, nodes_per_leaf=2, oversubscription=4), 16),
    (cluster(2, 4, nodes_per_leaf=2, oversubscription=2), 16),
    (cluster(nodes_per_leaf=4, oversubscription=4), 16),
]
IRREGULAR = [
    (cluster(3, 1), 12),
    (cluster(4, 2), 14),
    (cluster(8, 8), 24),
    (cluster(4, 4, nodes_per_leaf=2, routing="ecmp"), 16),
]


def ratios(algorithm, cases, simulated=None):
    """Estimate over simulation, and whether the estimate claims to be exact, from short to long vectors."""
    for network, ranks in cases:
        try:
            estimate = cv.estimate(
                algorithm, ranks=ranks, size=4 * ranks * 96 * np.array([1, 1024]), network=network
            )
        except cv.Unsupported:
            continue
        for size, seconds in zip(estimate.size, estimate.seconds, strict=True):
            simulation = cv.simulate(simulated or algorithm, ranks=ranks, size=size, network=network)
            yield seconds / simulation.seconds, estimate.exact


@pytest.mark.parametrize("algorithm", cv.catalogue(), ids=str)
def test_built_in_forms(algorithm):
    # In these the ranks fall out of step with one another.
    pipelined = "segments" in algorithm.settings or algorithm.name == "allreduce/swing"
    for cases, error in [
        (FLAT, 1.25 if pipelined else 1.05),
        (REGULAR, 1.6 if pipelined else 1.1),
        (IRREGULAR, 2.2 if pipelined else 1.9),
    ]:
        found = list(ratios(algorithm, cases))
        assert found or (algorithm.name, cases) == ("allreduce/nvls", IRREGULAR)
        for ratio, exact in found:
            assert ratio == pytest.approx(1, rel=1e-9) if exact else 1 / error < ratio < error


@pytest.mark.parametrize(
    "algorithm", [a for a in cv.catalogue() if a.collective.name != "alltoallv"], ids=str
)
def test_a_hundred_thousand_ranks_match_the_catalogue(algorithm):
    cost, ranks = algorithm.about.cost, 100_000
    try:
        result = cv.estimate(algorithm, ranks=ranks, size=1, latency=1, bandwidth=1, reduction=1)
    except cv.Unsupported:
        ranks = 2**17
        result = cv.estimate(algorithm, ranks=ranks, size=1, latency=1, bandwidth=1, reduction=1)
    latency, *per_byte = cost.terms(ranks, **on_cluster(algorithm, result.cluster).settings)
    terms = (latency, *(term * result.size for term in per_byte))
    if cost.is_exact(ranks, **algorithm.settings):
        assert (result.latency, result.transfer, result.reduction) == pytest.approx(terms)
    assert 0.4 * sum(terms) < result.seconds <= sum(terms) * (1 + 1e-9)


@pytest.mark.parametrize("name", ["ring", "rabenseifner", "parameter_server", "tree"])
def test_a_learners_algorithm_gets_a_form_by_recording(name):
    @cv.algorithm("allreduce")
    def mine(comm, data):
        cv.get_algorithm(f"allreduce/{name}")(comm, data)

    found = [ratio for ratio, _ in ratios(mine, FLAT + REGULAR)]
    assert found == pytest.approx([1] * 26, rel=0.05)
    with pytest.raises(cv.InputError, match="not built in"):
        cv.estimate(mine, ranks=100_000, size=8, network="tcp-10g")


@pytest.mark.parametrize(("name", "copies", "share"), [("sharp", 1, 0.95), ("nvls", 1 + 1 / 4, 0.85)])
def test_adding_in_the_switch_against_a_rank_that_plays_the_switch(name, copies, share):
    """Rank 4 is as fast as the other four together. With NVLS, each rank's own chunk makes a second trip."""

    @cv.algorithm("allreduce")
    def star(comm, data):
        segments = data.split(200)
        for k in range(len(segments) + 1):
            with comm.step():
                for worker in range(4):
                    for index, src, dst in [(k, worker, 4), (k - 1, 4, worker)]:
                        if 0 <= index < len(segments) and comm.rank in (src, dst):
                            for piece in [segments[index], segments[index].split(4)[worker]][
                                : 1 + (copies > 1)
                            ]:
                                comm.send(piece, to=dst) if comm.rank == src else comm.recv(piece, source=src)

    workers = {f"node {rank}": 4 for rank in range(4)}
    ideal = cv.simulate(star, ranks=5, size="8MB", latency=0, bandwidth="4GB/s", slow_links=workers).seconds
    link = cv.Link(latency=0, bandwidth="1GB/s", in_node=name == "nvls")
    form = cv.estimate(f"allreduce/{name}", ranks=4, size="8MB", network=link).seconds
    assert form * share == pytest.approx(ideal, rel=0.01)


def test_the_switches_add():
    flat = {"ranks": 100_000, "size": "1GB", "latency": 0, "bandwidth": "1GB/s"}
    assert cv.estimate("allreduce/ring", **flat).seconds == pytest.approx(2, rel=1e-4)
    assert cv.estimate("allreduce/sharp", **flat).seconds == pytest.approx(1 / 0.95)
    # Measured on eight H200s: 366 GB/s with a ring, and 473 to 482 with NVLS (stas00/ml-engineering).
    node = {"ranks": 8, "size": "8GiB", "network": "nvlink4"}
    assert cv.estimate("allreduce/ring", **node).busbw == pytest.approx(366e9, rel=0.05)
    assert cv.estimate("allreduce/nvls", **node).busbw == pytest.approx(478e9, rel=0.12)
    for name, network in [("allreduce/nvls", "nvlink3"), ("allreduce/sharp", "roce-100g")]:
        with pytest.raises(cv.Unsupported, match="switches that can add"):
            cv.estimate(name, ranks=8, size=8, network=network)


def test_the_best_is_no_slower_than_any_and_keeps_peer_memory_inside_a_node():
    sizes = 2 ** np.arange(2, 34)
    for ranks in (8, 24):
        case = {"ranks": ranks, "size": sizes, "network": "dgx-h100"}
        best = cv.estimate("allreduce", **case)
        assert any("shot" in name for name in best.algorithm) == (ranks == 8)
        assert len(set(best.algorithm)) > 1
        for algorithm in cv.catalogue("allreduce"):
            unsuited = "allreduce/nvls_tree" if ranks == 8 else "allreduce/nvls"
            if algorithm.name != unsuited and (ranks == 8 or not algorithm.about.peer_memory):
                assert (best.seconds <= cv.estimate(algorithm, **case).seconds * (1 + 1e-6)).all()


def test_the_best_agrees_with_simulating_its_winner():
    best = cv.estimate(ranks=64, size="4MiB", network="dgx-a100")
    simulated = cv.simulate(best.algorithm, ranks=64, size="4MiB", network="dgx-a100")
    assert simulated.seconds == pytest.approx(best.seconds)


def test_sizes_may_be_text_lists_or_arrays():
    case = {"ranks": 4, "network": "tcp-10g"}
    one, several = cv.estimate(size="1KiB", **case), cv.estimate(size=["1KiB", 0], **case)
    assert isinstance(one.seconds, float)
    assert several.seconds[0] == one.seconds
    assert cv.estimate(size=np.ones((2, 3)), **case).busbw.shape == (2, 3)
    assert cv.estimate(size=[], **case).seconds.shape == (0,)
    assert cv.estimate(size=8, ranks=1, network="tcp-10g").seconds == 0
    assert "modelled" in str(several)
    assert "1 KiB" in several._repr_html_()
    with pytest.raises(cv.InputError, match="Sizes must be"):
        cv.estimate(size=np.array([np.nan]), **case)
