"""The keys of "What NCCL really does"."""

import pytest

import collviz as cv
from tests.support.keys import key_of, runs_like_numpy


@key_of("12/channels")
def four_rings_are_nearly_four_times_as_fast_as_one(solution):
    runs_like_numpy(solution, 8)
    case = {"ranks": 12, "size": "192MiB", "network": "dgx-h100", "ranks_per_node": 4, "nics": 4}
    assert 3.5 < cv.simulate("allreduce/ring", **case).seconds / cv.simulate(solution, **case).seconds <= 4


@key_of("12/choose")
def it_chooses_as_the_model_of_nccl_does(solution):
    # NCCL's latencies and bus bandwidths on eight H100s (src/graph/tuning.cc), of which a ring gets 8 / 14.
    rated = {"Ring LL": (15.0, 141), "Ring LL128": (40.6, 331.2), "Ring Simple": (56.0, 360)}
    table = {name: (us / 1e6, gb * 1e9 * 8 / 14) for name, (us, gb) in rated.items()}
    sizes = [2**power for power in range(10, 31)]
    chosen = cv.estimate("allreduce", size=sizes, ranks=8, network="dgx-h100", nccl_algo="Ring").choice
    assert [solution(table, size) for size in sizes] == list(map(str, chosen))


@key_of("12/in_the_switch")
def each_link_carries_one_vector(solution):
    runs_like_numpy(solution, 3)
    loads = cv.simulate(solution, ranks=8, size="8MiB", network="dgx-h100").link_loads
    assert {load.bytes for load in loads} == {8 * 2**20}


@key_of("12/two_nodes")
def it_nears_the_nics_limit_and_the_easy_answers_do_not(solution):
    case = {"ranks": 16, "size": "1GiB", "network": "dgx-a100", "fabric": "roce-100g"}
    least = 2**30 / 8 / cv.networks()["roce-100g"].bandwidth
    assert least == pytest.approx(11e-3, abs=0.1e-3)
    assert cv.check(solution, [16]) and least < cv.simulate(solution, **case).seconds < 12.3e-3
    for name in ("multi_ring", "multi_tree", "torus", "rabenseifner"):
        assert cv.simulate(f"allreduce/{name}", **case).seconds > 12.3e-3
