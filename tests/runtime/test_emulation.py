"""Only lower bounds are asserted on real time, since a loaded machine can make any run late."""

import time

import numpy as np
import pytest

import collviz as cv
from tests.support.runs import matches_numpy, with_inputs

LINK = cv.Link(latency="10us", bandwidth="1GB/s")
RING_SECONDS = 6 * (10e-6 + 2000 / 1e9)


@pytest.fixture(scope="module")
def world():
    with cv.World(4, network=LINK, slowdown=2000) as world:
        yield world


def test_a_run_is_paced_to_the_network_or_says_that_it_fell_behind(world):
    start = time.perf_counter()
    run = world.run("allreduce/ring", np.ones((4, 1000)))
    assert time.perf_counter() - start > 2000 * RING_SECONDS
    assert run.seconds >= RING_SECONDS
    assert run.seconds < 1.021 * RING_SECONDS or run.overruns
    assert (run.timeline.kind, run.slowdown) == ("emulated", 2000)
    assert "slowed 2,000 times" in str(run)
    assert (np.array(run.outputs) == 4).all()


def test_code_on_the_ranks_and_bench_are_paced_too(world):
    def timed(rank):
        start = time.perf_counter()
        rank.run("allreduce/ring", np.ones(1000))
        return time.perf_counter() - start

    assert min(world.call(timed)) > 2000 * RING_SECONDS
    result = cv.bench("allreduce/recursive_doubling", sizes=[1000], world=world)
    assert result.kind == "emulated"
    assert 0.9 * 22e-6 < result.rows[0].seconds < 22e-6 * 100


def test_a_slow_rank_holds_up_the_ring():
    with cv.World(4, network=LINK, slow_ranks={1: 5}) as world:
        assert world.run("allreduce/ring", np.ones((4, 1000))).seconds > 4 * RING_SECONDS


def test_overruns_are_reported_and_results_stay_right():
    rng = np.random.default_rng(6)
    with cv.World(4, network="nvlink4", slowdown=0.001, slow_links={(0, 1): 50}) as world:
        for algorithm in cv.catalogue():
            chosen, inputs = with_inputs(algorithm, 4, 100, rng)
            assert matches_numpy(world.run(chosen, inputs), inputs), algorithm
        run = world.run("allreduce/ring", np.ones((4, 4_000_000)))
    assert run.overruns
    assert "missed" in str(run)


def test_an_endless_emulation_is_refused():
    with cv.World(2, network=LINK, slowdown=1e12) as world, pytest.raises(cv.InputError, match="hours"):
        world.run("allreduce/ring", np.ones((2, 4)))
