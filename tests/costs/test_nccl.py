"""The model of NCCL: its tuning table, its rules, its physics, and its errors on published measurements."""

import json
import runpy
from dataclasses import replace

import numpy as np
import pytest

import collviz as cv
from collviz.basics.errors import InputError, Unsupported
from collviz.costs.libraries.nccl import COLLECTIVES, Choice, Nccl, tuning
from collviz.costs.libraries.nccl.job import Job
from tests.support.needs import ROOT, reference_data

KIB, MIB, GIB = 2**10, 2**20, 2**30
SIZES = np.concatenate([[0], 2 ** np.arange(2, 34, 0.25)])
H100 = cv.get_network("dgx-h100")
SOCKETS = cv.Cluster(fabric=cv.Link(latency="50us", bandwidth="2.4GB/s", kind="tcp"))


def seconds(size, cluster, ranks, collective="allreduce", **forced):
    return Nccl(**forced).seconds(collective, np.array([size]), cluster, ranks)[0]


def choice(size, cluster, ranks, collective="allreduce", **forced):
    return Nccl(**forced).times(collective, np.array([size]), cluster, ranks).choices[0]


def cell(collective, cluster, ranks, *pair):
    job = Job(collective, cluster, ranks)
    return tuning.latency(Choice(*pair), job), tuning.bandwidth(Choice(*pair), job)


# As NCCL 2.29 logs them: waynehacking8/nccl-collectives-bench (H100s) and eunomia-bpf/nccl-eBPF (sockets).
@pytest.mark.parametrize(
    ("case", "logged"),
    [
        (("allreduce", H100, 4, "Ring", "LL128"), (25.4, 220.8)),
        (("allreduce", H100, 6, "Tree", "LL"), (12.8, 43.6)),
        (("allreduce", H100, 6, "NVLS", "Simple"), (25.0, 216.0)),
        (("allgather", H100, 4, "NVLS", "Simple"), (25.0, 114.8)),
        (("broadcast", H100, 6, "Ring", "Simple"), (11.8, 360.0)),
        (("allreduce", SOCKETS, 2, "Tree", "Simple"), (36.4, 1.9)),
        (("allgather", SOCKETS, 2, "PAT", "Simple"), (17.6, 3.6)),
    ],
)
def test_the_table_is_the_one_that_nccl_logs(case, logged):
    assert cell(*case) == pytest.approx(logged, abs=0.06)


def test_small_allreduces_take_what_they_take_on_real_h100s():
    # Measured with nccl-tests on a DGX H100, and on two nodes at Crusoe.
    assert seconds(16 * KIB, H100, 8) == pytest.approx(17.9e-6, rel=0.1)
    assert seconds(16 * KIB, H100, 16) == pytest.approx(47.0e-6, rel=0.1)


def test_the_choice_follows_the_size_and_the_machines():
    assert choice(MIB, H100, 8) == ("Ring", "LL")
    assert choice(2 * MIB, H100, 8) == ("NVLS", "Simple")
    assert choice(GIB, cv.get_network("dgx-a100"), 8) == ("Ring", "Simple")
    assert choice(KIB, H100, 1024) == ("Tree", "LL")
    assert choice(GIB, H100, 16) == ("NVLSTree", "Simple")
    assert choice(GIB, cv.get_network("gb200-nvl72"), 72) == ("NVLS", "Simple")
    assert choice(MIB, cv.get_network(H100, ranks_per_node=1), 64, "allgather") == ("PAT", "Simple")


def test_nccls_choice_is_not_always_the_fastest():
    # On four H100s NCCL takes the ring, although forced NVLS measures a few percent faster.
    found = Nccl().explain("allreduce", 8 * GIB, H100, 4)
    assert (found.choice, found.fastest) == (("Ring", "Simple"), ("NVLS", "Simple"))
    assert not found.advice
    far = Nccl().explain("allreduce", GIB, cv.get_network(H100, latency="1ms"), 1024)
    assert f"NCCL_ALGO={far.fastest.algorithm}" in far.advice
    assert far.fastest != far.choice


@pytest.mark.parametrize("collective", COLLECTIVES)
@pytest.mark.parametrize("network", ["dgx-a100", "aws-p5", "gb200-nvl72", "l40s", "tcp-25g"])
def test_time_falls_with_size_only_where_the_choice_changes(collective, network):
    for ranks in [2, 7, 9, 128, 1_000_000]:
        times = Nccl().times(collective, SIZES, cv.get_network(network), ranks)
        assert np.all(times.latency > 0)
        assert np.all(times.transfer >= 0)
        assert all(
            times.choices[i] != times.choices[i + 1] for i in np.flatnonzero(np.diff(times.seconds) < 0)
        )


@pytest.mark.parametrize("collective", COLLECTIVES)
@pytest.mark.parametrize("ranks", [16, 512])
def test_no_time_beats_the_network(collective, ranks):
    slow = cv.get_network(H100, bandwidth="1GB/s", latency="200us")
    # Whatever the algorithm, half of a vector must leave some node through its eight NICs.
    for _, real in Nccl().candidates(collective, SIZES, slow, ranks).values():
        assert np.all(real >= np.maximum(200e-6, SIZES / 2 / 8e9))


def test_a_long_ring_runs_at_the_speed_of_the_nics():
    slow = cv.get_network(H100, bandwidth="5GB/s")
    assert seconds(64 * GIB, slow, 32, algorithm="Ring") == pytest.approx(
        2 * 31 / 32 * 64 * GIB / 40e9, rel=0.02
    )


def test_oversubscription_hurts_an_alltoall_and_spares_a_ring():
    thin = cv.get_network(H100, oversubscription=4)
    assert seconds(GIB, thin, 1024, "alltoall") > 3.5 * seconds(GIB, H100, 1024, "alltoall")
    assert seconds(GIB, thin, 1024, "allgather") == seconds(GIB, H100, 1024, "allgather")
    assert seconds(16 * GIB, replace(thin, oversubscription=16), 1024, "allgather") > 3 * seconds(
        16 * GIB, H100, 1024, "allgather"
    )


def test_a_rack_is_one_node():
    rack = cv.get_network("gb200-nvl72")
    slow = cv.get_network(rack, bandwidth="1GB/s")
    assert seconds(GIB, slow, 72) == seconds(GIB, rack, 72)
    assert seconds(GIB, slow, 144) > 10 * seconds(GIB, rack, 144)


def test_a_users_own_links_behave_like_the_presets_with_the_same_figures():
    inside = cv.Link(
        latency=H100.inside.latency, bandwidth=H100.inside.bandwidth, in_node=True, in_switch=True
    )
    fabric = cv.Link(latency=H100.fabric.latency, bandwidth=H100.fabric.bandwidth, name="pcie-or-tcp")
    own = cv.Cluster(inside=inside, fabric=fabric, ranks_per_node=8, nics=8)
    assert np.array_equal(*(Nccl().seconds("allreduce", SIZES, cluster, 32) for cluster in (own, H100)))


@pytest.mark.parametrize(
    ("forced", "expected"),
    [
        ({"algorithm": "tree"}, ("Tree", "Simple")),
        ({"algorithm": "^NVLS"}, ("Ring", "Simple")),
        ({"algorithm": " Tree, RING ", "protocol": "ll,ll128"}, ("Ring", "LL128")),
        ({"algorithm": "ring;allreduce:tree", "protocol": "^Simple,LL128"}, ("Tree", "LL")),
        ({"algorithm": "allgather:ring"}, ("NVLS", "Simple")),
    ],
)
def test_forcing_takes_nccls_own_syntax(forced, expected):
    assert choice(GIB, H100, 8, **forced) == expected


@pytest.mark.parametrize(
    ("forced", "collective", "network", "ranks", "reason"),
    [
        ({"algorithm": "NVLS"}, "allreduce", "dgx-a100", 8, "Hopper"),
        ({"algorithm": "NVLS"}, "allreduce", "dgx-h100", 16, "CollNet"),
        ({"algorithm": "NVLS", "protocol": "LL"}, "allreduce", "dgx-h100", 8, "only Simple"),
        ({"algorithm": "NVLS_TREE"}, "allreduce", "dgx-h100", 8, "several nodes"),
        ({"algorithm": "Tree"}, "allgather", "dgx-h100", 8, "no Tree for allgather"),
        ({"algorithm": "PAT"}, "allgather", "dgx-h100", 16, "one rank in each node"),
        ({"algorithm": "CollnetDirect"}, "allreduce", "dgx-h100", 16, "does not model"),
        ({"protocol": "LL128"}, "broadcast", "l40s", 8, "only with NVLink"),
        ({"protocol": "^LL,LL128,Simple"}, "allreduce", "dgx-h100", 8, "rules out everything"),
        ({"algorithm": "Ring"}, "alltoall", "dgx-h100", 8, "sends and receives"),
        ({}, "scan", "dgx-h100", 8, "has no scan"),
    ],
)
def test_what_cannot_run_is_refused_with_the_reason(forced, collective, network, ranks, reason):
    with pytest.raises(Unsupported, match=reason):
        seconds(MIB, cv.get_network(network), ranks, collective, **forced)


def test_a_misspelt_setting_is_refused_at_once():
    with pytest.raises(InputError, match=r"NCCL_ALGO value 'rign'\. Did you mean 'Ring'"):
        Nccl("rign")


def test_the_explanation_accounts_for_every_pair():
    found = Nccl(protocol="^LL128").explain("allreduce", MIB, cv.get_network("dgx-a100"), 16)
    assert found.candidates.keys() | found.excluded.keys() == tuning.LATENCIES.keys()
    assert found.choice == min(found.candidates, key=lambda pair: found.candidates[pair].estimated)
    assert found.excluded["Ring", "LL128"] == "NCCL_PROTO rules out LL128"
    assert json.loads(json.dumps(found.report().json()))["choice"] == list(found.choice)
    assert str(Nccl().explain("alltoall", MIB, cv.get_network("l40s"), 8)).startswith("⚠ Beyond two GPUs")


@pytest.fixture(scope="module")
def published():
    reference_data("measured/collectives")
    return runpy.run_path(str(ROOT / "benchmarks/nccl.py"))


@pytest.mark.reference_data
def test_the_errors_on_published_measurements_meet_the_targets(published):
    curves = published["tables"]("nccl.csv", "nccl_gb200_nvl72.csv")
    for system, own in published["by_name"](curves).items():
        target = 0.10 if system in ("a100_sxm", "h100_sxm") else 0.15
        assert published["error"](own) <= target, system
        assert published["error"]([curve for curve in own if curve.collective == "allreduce"]) <= target, (
            system
        )


@pytest.mark.reference_data
def test_every_logged_cell_and_single_node_choice_is_reproduced(published):
    assert all(published["choices"]()["h100_sxm"])
    for row in published["rows_of"]("nccl_tuning_tables.csv"):
        collective = row["collective"].lower().replace("reducescatter", "reduce_scatter")
        cluster = H100 if row["nodes"] == "1" else SOCKETS
        found = cell(collective, cluster, int(row["ranks"]), row["algorithm"], row["protocol"])
        assert found == pytest.approx(
            (float(row["latency_us"]), float(row["bandwidth_gb_per_s"])), abs=0.06
        ), row
