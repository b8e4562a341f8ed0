"""The answer keys of "When the wires have a shape", held against routes, NumPy and bounds."""

from itertools import permutations

import pytest

import collviz as cv
from collviz.hardware.faults import topology_of
from tests.support.keys import key_of, runs_like_numpy

SIZE = 576 * 2**16


def crossings(algorithm, topology):
    """The time on a torus with no latency, in which the whole vector crosses a cable in one second."""
    return cv.simulate(algorithm, size=SIZE, latency=0, bandwidth=SIZE, topology=topology).seconds


@key_of("13/hops")
def the_length_of_each_route(hops):
    torus = topology_of(cv.Cluster(fabric="tcp-10g", topology="torus-6x5"), 30)
    for a, b in permutations(range(30), 2):
        assert hops(a, b, 6, 5) == (torus.routes(a, b) > 0).sum()


@key_of("13/swinging")
def numpy_and_the_crossings_that_the_lesson_counts(swinging):
    runs_like_numpy(swinging, 4)
    assert crossings(swinging, "torus-16") == pytest.approx(7)
    assert crossings("allreduce/recursive_doubling", "torus-16") == pytest.approx(15)


@key_of("13/both_ways")
def numpy_and_half_of_the_rings_time(both_ways):
    runs_like_numpy(both_ways, 3)
    assert crossings(both_ways, "torus-4x4") == pytest.approx(crossings("allreduce/ring", "torus-4x4") / 2)


@key_of("13/every_cable")
def numpy_and_the_bound_which_no_built_in_algorithm_nears(every_cable):
    runs_like_numpy(every_cable, 4)
    bound = 2 * 15 / 16 / 4
    assert crossings(every_cable, "torus-4x4") == pytest.approx(bound)
    for name in ("ring", "bidirectional_ring", "swing", "torus", "two_shot"):
        assert crossings(f"allreduce/{name}", "torus-4x4") > 1.1 * bound
