"""Barrier, gather, scatter and alltoallv on real ranks. test_backends.py holds their values to NumPy."""

import numpy as np
import pytest

import collviz as cv
from tests.support import rank_code
from tests.support.cli import collviz

NAMES = ["barrier/dissemination", "gather/binomial", "scatter/binomial", "alltoallv/scattered"]


def test_tokens_go_to_their_experts_and_back(shared_world, backend):
    tensors = backend not in ("shm", "portable")
    assert shared_world(3, backend).call(rank_code.route_tokens, tensors=tensors) == [True] * 3


def test_counts_are_rows(shared_world):
    algorithm = cv.get_algorithm("alltoallv/scattered").options(counts=[[1, 2], [0, 1]])
    outputs = shared_world(2).run(algorithm, [np.arange(6).reshape(3, 2), [[8, 9]]]).outputs
    assert [output.tolist() for output in outputs] == [[[0, 1]], [[2, 3], [4, 5], [8, 9]]]
    with pytest.raises(cv.InputError, match="rank 1 sends 1 row"):
        shared_world(2).run(algorithm, np.ones((2, 3)))
    with pytest.raises(cv.InputError, match="counts=table"):
        shared_world(2).run("alltoallv/scattered", np.ones((2, 3)))


def test_ranks_with_different_tables_are_told_so():
    def disagree(rank):
        rank.run(
            "alltoallv/scattered", np.ones(2), counts=[[1, 1], [1, 1]] if rank.rank else [[2, 0], [0, 2]]
        )

    with cv.World(2) as world, pytest.raises(cv.RunError, match="disagree"):
        world.call(disagree)


def test_a_barrier_takes_no_arrays(shared_world):
    assert shared_world(3).run("barrier/dissemination").outputs == [None] * 3
    assert shared_world(3).call(lambda rank: rank.run("barrier/dissemination")) == [None] * 3


def test_bench(shared_world):
    result = cv.bench(NAMES, sizes=[40, 4000], world=shared_world(3), progress=False)
    assert result.correct and len(result.rows) == 7
    idle = cv.algorithm("barrier")(lambda comm, data: None)
    assert not cv.bench(idle, world=shared_world(3), progress=False).correct


@pytest.mark.parametrize("name", NAMES)
def test_the_command(name):
    size = [] if name.startswith("barrier") else ["--size", "1KiB"]
    assert collviz("run", name, "-p", 3, *size, "--json").json["correct"]
