"""The answer keys of "Read a real job", held against a simulation, simulated dumps and SciPy."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from tests.support import hangs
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


@key_of("17/roots")
def the_components_that_no_edge_leaves(roots):
    for seed in range(30):
        edges = (np.random.default_rng(seed).random((9, 9)) < 0.15) & ~np.eye(9, dtype=bool)
        _, labels = connected_components(edges, connection="strong")
        left = {labels[a] for a, b in np.argwhere(edges) if labels[a] != labels[b]}
        wanted = [rank for rank in range(9) if labels[rank] not in left and edges[:, rank].any()]
        assert roots({rank: np.flatnonzero(row).tolist() for rank, row in enumerate(edges)}) == wanted
