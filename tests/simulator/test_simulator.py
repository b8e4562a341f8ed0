"""The simulator against formulas, cases worked by hand, and a plain event loop."""

import pickle

import numpy as np
import pytest

import collviz as cv
from collviz.hardware.faults import Faulty, topology_of
from collviz.hardware.topology import Topology
from collviz.schedule.record import record
from collviz.simulator.flows import fair_rates
from collviz.simulator.simulation import play

BARE = {"latency": "1ms", "bandwidth": "1MB/s"}
INSTANT = {"latency": 0, "bandwidth": "1MB/s"}


def pattern(*transfers):
    """One step in which each (src, dst, elements) is sent."""

    @cv.algorithm("allreduce")
    def transfer(comm, data):
        with comm.step():
            for src, dst, length in transfers:
                if comm.rank == src:
                    comm.send(data[:length], to=dst)
                if comm.rank == dst:
                    comm.recv(data[:length], source=src)

    return transfer


@pytest.mark.parametrize("algorithm", cv.catalogue(), ids=str)
def test_each_term_of_the_catalogue_formulas(algorithm):
    """α, β and γ one at a time: equal where the formula says that it is exact, and an upper bound elsewhere."""
    cost, tried = algorithm.about.cost, 0
    for ranks in (2, 3, 4, 6, 7, 8, 12, 13, 16):
        try:
            schedule = record(algorithm, ranks, ranks * 192)
        except cv.Unsupported:
            continue
        n = 4 * schedule.length
        links = [{"latency": 1, "bandwidth": 1e30}, {"latency": 0, "bandwidth": n}]
        links.append({"latency": 0, "bandwidth": 1e30, "reduction": 1 / n})
        for link, term in zip(links, cost.terms(ranks, **algorithm.settings), strict=True):
            seconds = cv.simulate(schedule, **link).seconds
            assert seconds <= term + 1e-9, (ranks, link)
            if cost.is_exact(ranks, **algorithm.settings):
                assert seconds == pytest.approx(term, abs=1e-9), (ranks, link)
            tried += 1
    assert tried >= 12


def test_a_flow_speeds_up_when_its_rival_ends():
    result = cv.simulate(pattern((1, 0, 250), (2, 0, 750)), ranks=3, size=4000, **BARE)
    assert result.message_end == pytest.approx([3e-3, 5e-3])
    assert result.link_loads[0] == ("node 0, in", 4000, 2, 1e6, pytest.approx(0.8))
    assert result.kind == "modelled"


def test_what_one_flow_cannot_use_goes_to_another():
    # Three flows into rank 0 get a third each, which leaves two thirds of rank 1's port for its other flow.
    flows = pattern((1, 0, 1000), (1, 4, 1000), (2, 0, 1000), (3, 0, 1000))
    assert cv.simulate(flows, ranks=5, size=4000, **INSTANT).message_end == pytest.approx(
        [0.012, 0.006, 0.012, 0.012]
    )


@pytest.mark.parametrize("seed", range(20))
def test_rates_are_max_min_fair(seed):
    rng = np.random.default_rng(seed)
    capacity = np.append(np.inf, rng.integers(1, 5, 9))
    routes = np.array(
        [[*rng.choice(np.arange(1, 10), 2, replace=False), 0] for _ in range(rng.integers(1, 30))]
    )
    rates = fair_rates(routes, capacity)
    load = np.bincount(routes.ravel(), rates.repeat(3), 10)
    assert (load <= capacity + 1e-9).all()
    for route, rate in zip(routes, rates, strict=True):
        full = [link for link in route if load[link] > capacity[link] - 1e-9]
        assert any(rate >= rates[(routes == link).any(axis=1)].max() - 1e-9 for link in full)


@pytest.mark.parametrize("name", ["double_binary_tree", "rabenseifner", "torus", "ring", "binary_blocks"])
def test_every_message_gets_its_fair_share_at_every_moment(name):
    """Replays the Timeline: messages played ahead in waves must not have met anyone."""
    options = {"nodes_per_leaf": 2, "routing": "ecmp", "oversubscription": 2, "nics": 2, "ranks_per_node": 3}
    result = cv.simulate(
        f"allreduce/{name}", ranks=15, size=400_012, network="roce-25g", slow_ranks={4: 3}, **options
    )
    messages, topology = result.schedule.messages, result.topology
    routes = topology.routes(messages.src, messages.dst)
    flowing_from = result.message_start + topology.latency(messages.src, messages.dst)
    moved, times = np.zeros(len(routes)), np.unique([flowing_from, result.message_end])
    for middle, duration in zip((times[1:] + times[:-1]) / 2, np.diff(times), strict=True):
        active = (flowing_from < middle) & (middle < result.message_end)
        moved[active] += fair_rates(routes[active], topology.capacity) * duration
    assert moved == pytest.approx(4 * messages.length, rel=1e-6)


def test_overheads_add_up_while_latencies_overlap():
    result = cv.simulate("alltoall/scattered", ranks=5, size=0, overhead="10ms", **BARE)
    assert result.seconds == pytest.approx(4 * 0.01 + 0.001)


def test_a_reducing_copy_takes_time():
    @cv.algorithm("allreduce")
    def local(comm, data):
        comm.copy(data[:10], into=data[10:20], reduce=True)
        comm.copy(data[:10], into=data[10:20])

    assert cv.simulate(local, ranks=2, size=80, reduction="1ms", **BARE).seconds == pytest.approx(0.04)


@pytest.mark.parametrize(("nics", "seconds"), [(1, 0.016), (2, 0.008), (4, 0.004), (8, 0.002)])
def test_ranks_share_their_nodes_nics(nics, seconds):
    across = pattern(*((rank, rank + 4, 1000) for rank in range(4)))
    assert cv.simulate(across, ranks=8, nodes=2, nics=nics, size=4000, **INSTANT).seconds == pytest.approx(
        seconds
    )


def test_ecmp_moves_at_the_pace_of_its_worst_collision():
    across = pattern(*((rank, rank + 8, 1000) for rank in range(8)))
    case = {"ranks": 16, "size": 4000, "nodes_per_leaf": 8, **INSTANT}
    assert cv.simulate(across, **case).seconds == pytest.approx(0.004)
    assert cv.simulate(across, oversubscription=2, **case).seconds == pytest.approx(0.008)
    used = []
    for seed in range(100):
        result = cv.simulate(across, routing="ecmp", seed=seed, **case)
        uplinks = [load.messages for load in result.link_loads if load.name.startswith("leaf 0 to")]
        assert result.seconds == pytest.approx(0.004 * max(uplinks))
        used.append(len(uplinks) / 8)
    assert np.mean(used) == pytest.approx(1 - (7 / 8) ** 8, abs=0.03)


@pytest.mark.parametrize(
    ("fault", "seconds"),
    [
        ({}, 6 * 0.002),
        ({"slow_ranks": {2: 3}}, 6 * 0.006),
        ({"slow_links": {"node 2": 3}}, 6 * 0.004),
        ({"slow_links": {(1, 2): 3}}, 6 * 0.004),
        ({"slow_links": {"2->1": 3}}, 6 * 0.002),
        ({"slow_links": {"leaf 0": 6}, "nodes_per_leaf": 2}, 6 * 0.004),
        ({"late_ranks": {2: "1s"}}, 1 + 6 * 0.002),
    ],
)
def test_one_fault_holds_up_a_whole_ring(fault, seconds):
    assert cv.simulate("allreduce/ring", ranks=4, size=4000, **BARE, **fault).seconds == pytest.approx(
        seconds
    )


def test_adaptive_routing_goes_round_a_slow_spine():
    cluster = cv.get_network(nodes_per_leaf=4, **BARE)
    topology = topology_of(cluster, 8, slow_links={"spine 1": 2})
    assert topology.capacity[topology.routes(0, 4)[0]].tolist() == pytest.approx([1e6, 1e6, 3.5e6, 3.5e6])


def test_a_result_can_be_sent_to_another_process():
    result = cv.simulate(
        "allreduce/ring", ranks=4, size=16, slow_ranks={1: 2}, slow_links={(2, 3): 2}, **BARE
    )
    assert pickle.loads(pickle.dumps(result)).link_loads == result.link_loads


def test_faults_apply_to_any_topology():
    class OneWayRing(Topology):
        def __init__(self, cluster, ranks):
            super().__init__(cluster, ranks)
            self.first = self._add(ranks, cluster.fabric.bandwidth, "cable {}".format)

        def routes(self, src, dst):
            hops = np.arange(self.ranks - 1)
            return (hops < ((dst - src) % self.ranks)[:, None]) * (
                self.first + (src[:, None] + hops) % self.ranks
            )

    ring = OneWayRing(cv.get_network(**BARE), 4)
    schedule = cv.simulate("alltoall/scattered", ranks=4, size=4000, **BARE).schedule
    # Each cable carries 1 + 2 + 3 blocks of 1 ms.
    assert play(schedule, 4, ring).seconds == pytest.approx(0.001 + 0.006)
    slowed = play(schedule, 4, Faulty(ring, {}, {(0, 2): 50}))
    assert (slowed.seconds, slowed.link_loads[0].name) == (pytest.approx(0.051), "rank 0 to rank 2")


def test_the_critical_path_runs_over_the_slow_link():
    result = cv.simulate("allreduce/ring", ranks=6, size=6000, slow_links={(3, 4): 5}, **BARE)
    path = result.critical_path
    assert set(result.schedule.messages.src[path]) == {3}
    assert (result.message_end - result.message_start)[path].sum() == pytest.approx(result.seconds)
    assert "3 → 4" in result._repr_html_()


def test_ranks_per_node_comes_from_the_cluster():
    assert cv.simulate("allreduce/torus", nodes=2, size="1MiB", network="dgx-a100").schedule.options == {
        "ranks_per_node": 8
    }


def test_one_rank_takes_no_time():
    assert cv.simulate("allreduce/ring", ranks=1, size=8, **BARE).seconds == 0


def test_mistakes_get_the_checkers_explanation():
    @cv.algorithm("allreduce")
    def send_first(comm, data):
        comm.send(data, to=1 - comm.rank)
        comm.recv(data, source=1 - comm.rank)

    @cv.algorithm("allreduce")
    def unequal(comm, data):
        comm.send(data, to=1) if comm.rank == 0 else comm.recv(data[:1], source=0)

    @cv.algorithm("allreduce")
    def unheard(comm, data):
        if comm.rank == 0:
            comm.send(data, to=1)

    for algorithm, kind in [(send_first, "deadlock"), (unequal, "unequal_lengths"), (unheard, "unreceived")]:
        with pytest.raises(cv.AlgorithmError) as error:
            cv.simulate(algorithm, ranks=2, size=8, **BARE)
        assert error.value.problem.kind == kind


@pytest.mark.parametrize(
    ("name", "ranks", "options"),
    [
        ("allreduce/ring", 100_000, {}),
        ("allreduce/ring", 4096, {}),
        ("alltoall/bruck", 4096, {}),
        ("alltoall/scattered", 384, {"routing": "ecmp"}),
    ],
)
def test_too_large_points_to_the_closed_forms(name, ranks, options):
    with pytest.raises(cv.InputError, match=r"too large to simulate.*collviz\.estimate"):
        cv.simulate(name, ranks=ranks, size=ranks * 4096, network="dgx-h100", **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"slow_ranks": {4: 2}}, "at most 3"),
        ({"slow_ranks": {1: 0.5}}, "factor from 1"),
        ({"slow_ranks": [1]}, "how many times slower"),
        ({"slow_links": {"cable": 2}}, "is not a link"),
        ({"slow_links": {"leaf 0": 2}}, "share one leaf"),
        ({"ranks_per_nod": 2}, "Did you mean 'ranks_per_node'"),
    ],
)
def test_bad_requests(options, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.simulate("allreduce/ring", ranks=4, size=16, **BARE, **options)
