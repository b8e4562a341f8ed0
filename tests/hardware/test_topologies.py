"""Rings, tori and rails: their names, routes, faults and times. SimGrid's torus is in simulator/test_smpi.py."""

from itertools import pairwise, permutations

import numpy as np
import pytest

import collviz as cv
from collviz.basics.errors import InputError
from collviz.hardware.faults import topology_of
from tests.support.cli import collviz

SIZE = 2**20
# The whole vector crosses a cable in one second.
UNIT = {"size": SIZE, "latency": 0, "bandwidth": SIZE}


def seconds(name, topology, **more):
    return cv.simulate(name, topology=topology, **UNIT | more).seconds


@pytest.mark.parametrize(
    ("topology", "ranks", "sides"),
    [
        ("Ring", 6, (6,)),
        ("torus", 24, (6, 4)),
        ("torus-2d", 7, (7,)),
        ("torus 3D", 48, (4, 4, 3)),
        ("2 × 8 torus", 9, (2, 8)),
        ("4x4x4", 64, (4, 4, 4)),
    ],
)
def test_names_and_sides(topology, ranks, sides):
    assert cv.get_network("roce-100g", topology=topology, ranks=ranks).sides(ranks) == sides


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"topology": "tours"}, "torus"),
        ({"topology": "torus-4x0"}, "at least 2"),
        ({"topology": "2x2x2x2"}, "one to three"),
        ({"topology": "9999999x9999999"}, "number of nodes"),
        ({"topology": "torus-2x2", "ranks": 5}, "too few"),
        ({"topology": "ring", "oversubscription": 2}, "no switches"),
        ({"topology": "ring", "nics": 2}, "no switches"),
    ],
)
def test_what_cannot_be_wired(options, cause):
    with pytest.raises(InputError, match=cause):
        cv.get_network("roce-100g", **options)


def test_every_route_is_a_shortest_path_along_cables():
    sides = (4, 3, 2)
    torus = topology_of(cv.Cluster(fabric="tcp-10g", topology="4x3x2"), 24)
    place = np.array(np.unravel_index(np.arange(24), sides, order="F")).T
    for a, b in permutations(range(24), 2):
        hops = [torus.cable(link)[:2] for link in torus.routes(a, b)[0]]
        apart = abs(place[a] - place[b])
        assert len(hops) == np.minimum(apart, sides - apart).sum()
        assert (hops[0][0], hops[-1][1]) == (a, b)
        assert all(before[1] == after[0] for before, after in pairwise(hops))


@pytest.mark.parametrize(
    ("name", "topology", "crossings"),
    [
        ("recursive_doubling", "torus-4x4", 2 * (1 + 2)),
        ("swing", "torus-4x4", 2 * 15 / 16),
        ("swing", "torus-16", 2 * (1 / 2 + 1 / 4 + 2 / 8 + 3 / 16)),
        ("rabenseifner", "torus-8", 2 * (1 / 2 + 2 / 4 + 4 / 8)),
        ("ring", "torus-8", 2 * 7 / 8),
        ("bidirectional_ring", "torus-8", 7 / 8),
    ],
)
def test_a_step_lasts_as_long_as_its_busiest_cable(name, topology, crossings):
    assert seconds(f"allreduce/{name}", topology) == pytest.approx(crossings)


def test_each_hop_costs_a_latency():
    hops = {"swing": 2 * (1 + 1 + 3 + 5), "rabenseifner": 2 * (1 + 2 + 4 + 8)}
    for name, total in hops.items():
        assert seconds(f"allreduce/{name}", "torus-16", latency=1, bandwidth=1e20) == pytest.approx(total)


@pytest.mark.parametrize("sides", [(8, 4), (2, 4, 4), (1, 32)])
def test_swing_is_right_on_any_sides(sides):
    assert cv.check(cv.get_algorithm("allreduce/swing").options(sides=sides), ranks=32)


def test_ranks_of_one_node_keep_off_the_cables():
    run = cv.simulate("allreduce/torus", network="dgx-h100", topology="ring", nodes=4, size=SIZE)
    on_cables = sum(load.bytes for load in run.link_loads if " to node " in load.name)
    assert on_cables == 4 * 2 * 3 / 4 * SIZE


def test_faults_on_a_torus():
    healthy = seconds("allreduce/bidirectional_ring", "torus-4")
    for fault in [{"slow_links": {"cable 3-0": 4}}, {"slow_links": {"node 2": 4}}, {"slow_ranks": {1: 4}}]:
        assert seconds("allreduce/bidirectional_ring", "torus-4", **fault) == pytest.approx(4 * healthy)
    for place, cause in [("cable 0-2", "not neighbours"), ("spine 0", "no spine"), ("node 4", "slow node")]:
        with pytest.raises(InputError, match=cause):
            seconds("allreduce/ring", "torus-4", slow_links={place: 2})


def test_only_traffic_that_changes_rails_crosses_the_spines():
    pod = {"ranks_per_node": 4, "nics": 4, "nodes": 4, "nodes_per_leaf": 4, "oversubscription": 4, **UNIT}

    def climbing(name):
        loads = cv.simulate(name, topology="rails", **pod).link_loads
        return sum(load.bytes for load in loads if load.name.endswith("to the spines"))

    assert climbing("allreduce/torus") == 0
    # Each of 16 ranks has 3 peers on other rails in each of 3 other nodes.
    assert climbing("alltoall/pairwise") == 16 * 9 * SIZE / 16


@pytest.mark.parametrize("shape", [{"topology": "ring"}, {"topology": "rails", "oversubscription": 2}])
@pytest.mark.parametrize(
    "what", [{"algorithm": "allreduce/ring"}, {"algorithm": "allreduce", "library": "nccl"}]
)
def test_no_formula_passes_off_a_leaf_spines_time(shape, what):
    with pytest.raises(InputError, match="leaf-spine"):
        cv.estimate(**what, network="dgx-h100", nodes=4, size=SIZE, **shape)


def test_files_and_the_command_line(tmp_path):
    cluster = cv.get_network("nvlink4", topology="torus-4x2")
    cluster.save(path := tmp_path / "torus.toml")
    assert cv.get_network(path) == cluster
    expected = cv.simulate("allreduce/swing", network=cluster, size=SIZE).seconds
    for network in ([f"--network={path}"], ["--network=nvlink4", "--topology=4x2"]):
        answer = collviz("simulate", "allreduce/swing", f"--size={SIZE}", "--json", *network).json
        assert answer["seconds"] == expected and "4 × 2 torus" in answer["topology"]


def test_a_torus_has_no_switch_to_add_in():
    with pytest.raises(InputError, match="no switches"):
        seconds("allreduce/nvls", "torus-4")
