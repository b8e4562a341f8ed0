"""The answer keys of "Read a real job", held against a simulation, simulated dumps and SciPy."""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from tests.support import hangs
from tests.support.course import EXERCISES
from tests.support.keys import key_of


@key_of("17/latecomer")
def ranks_that_leave_together(latecomer):
    for slow in range(4):
        arrivals = np.random.default_rng(slow).random((4, 5))
        arrivals[slow] += 2
        assert latecomer((arrivals.max(axis=0) + 0.1 - arrivals).tolist()) == slow


@key_of("17/behind")
def the_rank_that_was_stopped(behind):
    groups = hangs.mesh(2, 2)
    for stopped in range(4):
        programs = {rank: [hangs.Op("0", "all_reduce")] * (3 - (rank == stopped)) for rank in range(4)}
        entries = [dump["entries"] for dump in hangs.dumps(programs, groups, "gloo").values()]
        calls = [
            [(entry["process_group"][0], entry["collective_seq_id"]) for entry in own] for own in entries
        ]
        assert (behind(calls, "0"), behind(calls, "1")) == ([stopped], [])


def finishes(orders, blamed):
    """The calls of the rest, as a graph with no circle."""
    edges = np.zeros((2 * len(orders),) * 2, bool)
    for rank in set(range(len(orders))) - set(blamed):
        edges[orders[rank][:-1], orders[rank][1:]] = True
    return connected_components(edges, connection="strong")[0] == len(edges)


@key_of("17/fewest_suspects")
def no_smaller_set_would_do(fewest_suspects):
    exercise = EXERCISES["17/fewest_suspects"]
    for (orders,) in exercise.cases[:9]:
        blamed = fewest_suspects(orders)
        assert finishes(orders, blamed)
        assert not any(finishes(orders, fewer) for fewer in combinations(range(len(orders)), len(blamed) - 1))

    def pardon_one_by_one(orders):
        blamed = set(range(len(orders)))
        for rank in range(len(orders)):
            blamed -= {rank} if finishes(orders, blamed - {rank}) else set()
        return sorted(blamed)

    assert "and the target is" in exercise.check(pardon_one_by_one).message
    assert "still hang" in exercise.check(lambda orders: []).message
