"""Three tiers: a node, an NVLink domain of many nodes, and the fabric."""

import pytest

import collviz as cv
from tests.support.cli import collviz

INSIDE = cv.Link(latency="1us", bandwidth="100GB/s")
FABRIC = cv.Link(latency="5us", bandwidth="10GB/s")
TIERS = {"fabric": FABRIC, "inside": INSIDE, "ranks_per_node": 2, "nodes_per_domain": 2}


@cv.algorithm("broadcast")
def one_message(comm, data, *, to=1):
    if comm.rank == 0:
        comm.send(data, to=to)
    elif comm.rank == to:
        comm.recv(data, source=0)


@pytest.mark.parametrize(("to", "seconds"), [(1, 11e-6), (3, 11e-6), (4, 105e-6)])
def test_only_a_message_that_leaves_its_domain_takes_the_fabric(to, seconds):
    result = cv.simulate(one_message.options(to=to), ranks=8, size="1MB", network=cv.Cluster(**TIERS))
    assert result.seconds == pytest.approx(seconds)


def test_a_ring_in_one_rack_runs_at_nvlinks_speed():
    link, size = cv.networks()["nvlink5"], 72 * 2**20
    step = link.latency + link.overhead + 2**20 / link.bandwidth
    result = cv.simulate("allgather/ring", nodes=18, size=size, network="gb200-nvl72")
    assert result.seconds == pytest.approx(71 * step)
    assert "18 nodes of 4 ranks, all in one NVLink domain" in result.setting


# That one needs all ranks in one domain.
@pytest.mark.parametrize(
    "algorithm", [each for each in cv.catalogue() if each.name != "allreduce/nvls"], ids=str
)
def test_a_domain_is_timed_as_one_wide_node_by_both_models(algorithm):
    tiers = cv.Cluster(**TIERS, nodes_per_leaf=4, oversubscription=4)
    wide = cv.Cluster(
        fabric=FABRIC, inside=INSIDE, ranks_per_node=4, nics=2, nodes_per_leaf=2, oversubscription=4
    )
    for model in (cv.simulate, cv.estimate):
        ours, theirs = (model(algorithm, ranks=16, size=2**20, network=each) for each in (tiers, wide))
        assert ours.seconds == pytest.approx(theirs.seconds)


def test_a_slow_node_matters_only_where_its_nics_are_used():
    case = {"ranks": 12, "size": "12MB", "network": cv.Cluster(**TIERS), "slow_links": {"node 1": 3}}
    assert cv.simulate("allgather/ring", **case).seconds == pytest.approx(11 * 305e-6)
    with pytest.raises(cv.InputError, match="share one NVLink domain"):
        cv.simulate("allgather/ring", **case | {"ranks": 4})


def test_the_command_line_takes_the_domain():
    flags = ["--network", "gb200-nvl72", "--nodes", 8, "--nodes-per-domain", 3, "--json"]
    result = collviz("simulate", "allreduce/hierarchical", "--size", "1MiB", *flags).json
    assert "NVLink domains of 3 nodes" in result["topology"]
    assert "the last has 2 nodes" in result["topology"]


def test_nvlink_alone_can_join_nodes():
    assert cv.get_network("nvlink5", ranks=72, nodes=18, nodes_per_domain=18).domains_for(72) == 1
    with pytest.raises(cv.InputError, match="nodes_per_domain"):
        cv.get_network("nvlink5", ranks=72, nodes=18)


def test_a_leaf_holds_whole_domains():
    assert cv.get_network("gb200-nvl72").leaf_nodes == 18
    with pytest.raises(cv.InputError, match="multiple of 18"):
        cv.get_network("gb200-nvl72", nodes_per_leaf=8)
