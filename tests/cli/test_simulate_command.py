import pytest

from tests.support.cli import collviz

RING = ["simulate", "allreduce/ring", "--size", "8MB"]
BARE = ["--latency", "10us", "--bandwidth", "8Gb/s"]


@pytest.mark.parametrize(("ranks", "more"), [(8, []), (8, ["--estimate"]), (100_000, ["--estimate"])])
def test_the_ring_formula(ranks, more):
    result = collviz(*RING, "--ranks", ranks, *BARE, *more, "--json").json
    assert result["seconds"] == pytest.approx(2 * (ranks - 1) * (10e-6 + 8e6 / ranks / 1e9))
    assert result["kind"] == "modelled"


def test_the_output_states_the_topology_and_the_faults():
    out = collviz(*RING, "--nodes", 4, "--network", "dgx-h100", "--nics", 2, "--slow-link", "node1=4").out
    for words in [
        "on 32 ranks",
        "4 nodes of 8 ranks",
        "2 NICs",
        "node 1 is 4× slower",
        "modelled",
        "node 1, NIC",
    ]:
        assert words in out


def test_a_collectives_name_gives_its_best_algorithm():
    result = collviz(
        "simulate", "allreduce", "--ranks", 8, "--size", 8, "--network", "nvlink4", "--json"
    ).json
    assert result["algorithm"] == "allreduce/one_shot"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--ranks", 4], "Name a network"),
        (BARE, "how many ranks"),
        (["--ranks", 0, *BARE], "at least 1"),
        (["--ranks", 100_000, *BARE], "--estimate"),
        (["--ranks", 4, "--network", "roce-100"], "Did you mean 'roce-100g'"),
        (["--ranks", 4, *BARE, "--slow-rank", "3"], "as in 3=4"),
        (["--ranks", 4, *BARE, "--slow-rank", "3=2", "--estimate"], "no slow or late"),
    ],
)
def test_bad_input(arguments, cause):
    result = collviz(*RING, *arguments)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_networks_with_their_sources():
    assert "17.8 µs" in collviz("networks").out
    assert "stackhpc/hpc-tests" in collviz("networks", "dgx-a100").out
    records = {record["name"]: record for record in collviz("networks", "--json").json}
    assert records["roce-25g"]["quoted_latency"] == pytest.approx(5e-6)
    assert records["dgx-h100"]["fabric"]["line_rate"] == 50e9
