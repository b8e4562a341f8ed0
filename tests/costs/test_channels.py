"""What uses all of a node's NICs, or its switch; and estimates of lossy messages and the newer collectives."""

import numpy as np
import pytest

import collviz as cv
from collviz.schedule.record import record

# The clusters of NVIDIA/nccl's issues 1368 and 812.
FIVE_NODES = cv.Cluster(nodes=5, ranks_per_node=8, nics=4, inside="nvlink4", fabric="roce-400g")
TWO_NODES = cv.Cluster(nodes=2, ranks_per_node=8, nics=8, inside="nvlink3", fabric="roce-100g")


@pytest.mark.parametrize("model", [cv.simulate, cv.estimate])
def test_ring_against_tree_as_measured(model):
    def busbw(name, network):
        return model(f"allreduce/multi_{name}", size="1GiB", network=network).busbw

    assert busbw("ring", FIVE_NODES) == pytest.approx(190e9, rel=0.1)
    assert busbw("tree", FIVE_NODES) == pytest.approx(150e9, rel=0.1)
    assert 1.3 < busbw("tree", TWO_NODES) / busbw("ring", TWO_NODES) < 2


@pytest.mark.parametrize("model", [cv.simulate, cv.estimate])
@pytest.mark.parametrize(("plain", "spread"), [("ring", "multi_ring"), ("double_binary_tree", "multi_tree")])
def test_the_plain_algorithm_points_to_the_one_for_all_nics(model, plain, spread):
    for ranks, nics in [(16, 8), (8, 8), (16, 1)]:
        said = str(model(f"allreduce/{plain}", size="1MiB", ranks=ranks, network="dgx-h100", nics=nics))
        assert (spread in said) == ((ranks, nics) == (16, 8))


@pytest.mark.parametrize("name", ["multi_ring", "multi_tree"])
@pytest.mark.parametrize("nics", [1, 3, 6])
def test_every_nic_of_a_node_carries_the_same(name, nics):
    case = {"size": 4 * 18 * 192, "nodes": 3, "ranks_per_node": 6, "nics": nics, "network": "dgx-h100"}
    loads = cv.simulate(f"allreduce/{name}", **case).link_loads
    carried = [load.bytes for load in loads if load.name.startswith("node 1,") and load.name.endswith("out")]
    assert len(carried) == nics and len(set(carried)) == 1


@pytest.mark.parametrize("name", ["multi_ring", "multi_tree"])
@pytest.mark.parametrize(("ranks_per_node", "nics"), [(1, 2), (3, 2), (4, 4), (4, 9)])
def test_proved_with_a_part_empty_last_node(name, ranks_per_node, nics):
    algorithm = cv.get_algorithm(f"allreduce/{name}").options(ranks_per_node=ranks_per_node, nics=nics)
    assert cv.check(algorithm, [5, 10])


@pytest.mark.parametrize("collective", ["allgather", "reduce_scatter"])
def test_pat_sends_little_far_and_keeps_to_its_buffer(collective):
    pat = cv.get_algorithm(f"{collective}/pat")
    messages = record(pat, 16, 16).messages
    apart = np.minimum((messages.dst - messages.src) % 16, (messages.src - messages.dst) % 16)
    assert set(messages.length * apart) == {8}
    for most, steps in [(1, 10), (2, 7), (5, 4)]:
        bounded = pat.options(most_blocks=most)
        assert cv.check(bounded, [11]) and record(bounded, 11, 11).messages.length.max() == most
        for model in (cv.simulate, cv.estimate):
            assert model(bounded, ranks=11, size=44, latency=1, bandwidth=1e12).seconds == pytest.approx(
                steps
            )


def test_the_fastest_adds_in_the_switch_only_where_it_can():
    def best(network, ranks):
        return cv.estimate("allreduce", size="4GiB", ranks=ranks, network=network).choice

    assert best("dgx-h100", 8).startswith("allreduce/nvls(")
    assert best("dgx-h100", 16).startswith("allreduce/nvls_tree")
    assert best("dgx-a100", 16).startswith("allreduce/multi_")
    assert not any("nvls" in best(network, 8) for network in ("dgx-a100", "infiniband-ndr"))


@pytest.mark.parametrize("wire", ["bfloat16", "int8"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_lossy_messages_are_estimated_as_they_are_simulated(wire, dtype):
    @cv.algorithm("allreduce")
    def mine(comm, data):
        cv.get_algorithm("allreduce/ring")(comm, data)

    case = {"ranks": 4, "size": "4MiB", "network": "roce-100g", "dtype": dtype}
    for algorithm in (cv.get_algorithm("allreduce/ring").options(wire=wire), mine.options(wire=wire)):
        estimate = cv.estimate(algorithm, **case)
        assert estimate.seconds == pytest.approx(cv.simulate(algorithm, **case).seconds, rel=1e-3)
        assert "round" in str(estimate)


def test_a_learners_use_of_the_switch_is_estimated_as_it_is_simulated():
    @cv.algorithm("allreduce")
    def mine(comm, data):
        cv.get_algorithm("allreduce/nvls")(comm, data)

    case = {"ranks": 8, "size": "64MiB", "network": "dgx-h100"}
    assert cv.estimate(mine, **case).seconds == pytest.approx(cv.simulate(mine, **case).seconds, rel=0.01)
    with pytest.raises(cv.InputError, match="switch"):
        cv.estimate(mine, **case | {"network": "dgx-a100"})


def test_what_has_its_own_size_needs_none():
    link = {"latency": 1, "bandwidth": 4}
    assert cv.estimate("barrier", ranks=1000, **link).latency == 10
    uneven = cv.get_algorithm("alltoallv/scattered").options(counts=[[1, 7, 2], [0, 0, 0], [3, 5, 1]])
    assert cv.estimate(uneven, ranks=3, **link).seconds == pytest.approx(1 + 7 + 5)
    with pytest.raises(cv.InputError, match="Give the size"):
        cv.estimate("gather", ranks=3, **link)


@pytest.mark.parametrize("library", [None, "nccl", "mpi"])
def test_a_torus_is_left_to_the_simulator(library):
    with pytest.raises(cv.InputError, match="Simulate"):
        cv.estimate("allreduce", size=8, network="roce-100g", topology="torus-4x4", library=library)
