"""Recording all ranks in one call gives what recording them one by one does."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import collviz as cv
from collviz.basics.errors import Unsupported
from collviz.schedule.lockstep import in_lockstep
from collviz.schedule.record import MAX_VERBS, TooLarge, record

RING = cv.get_algorithm("allreduce/ring")


def require_the_same(algorithm, ranks):
    length = ranks * (7 if algorithm.collective.has_blocks else 7 * 3) + 5 * (
        not algorithm.collective.has_blocks
    )
    together, apart = (record(each, ranks, length) for each in (algorithm, replace(algorithm, about=None)))
    for ours, theirs in zip([*together.ops, *together.steps], [*apart.ops, *apart.steps], strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    for part in ("digest", "labels", "sites", "cuts", "fault"):
        assert getattr(together, part) == getattr(apart, part)


@pytest.mark.parametrize("ranks", [32, 36])
@pytest.mark.parametrize("algorithm", cv.catalogue(), ids=str)
def test_every_built_in_algorithm(algorithm, ranks):
    with suppress(Unsupported):
        require_the_same(algorithm, ranks)


def test_with_a_lossy_wire():
    require_the_same(RING.options(wire="int8"), 33)


@pytest.mark.parametrize(
    "name", ["allreduce/ring", "allreduce/bidirectional_ring", "allreduce/multi_ring", "alltoall/pairwise"]
)
def test_the_algorithms_with_most_messages_take_this_way(name):
    assert in_lockstep(cv.get_algorithm(name), 36, 360, MAX_VERBS)


def test_a_branch_on_the_rank_and_a_users_function_do_not():
    assert in_lockstep(cv.get_algorithm("allreduce/tree"), 32, 32, MAX_VERBS) is None
    assert in_lockstep(replace(RING, about=None), 32, 32, MAX_VERBS) is None


def test_the_limit_on_verbs_holds():
    with pytest.raises(TooLarge):
        record(RING, 64, 64, max_verbs=64 * 4 * 63 - 1)
