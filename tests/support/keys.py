"""Registers the independent check of each answer key."""

import numpy as np

import collviz as cv

CHECKS = {}


def key_of(*names):
    """The check is called with the solution of each of these exercises."""

    def register(check):
        CHECKS.update(dict.fromkeys(names, check))
        return check

    return register


def seconds(algorithm, ranks, size, latency=0, bandwidth="100Gb/s"):
    link = cv.Link(latency=latency, bandwidth=bandwidth)
    return cv.simulate(algorithm, ranks=ranks, size=4 * round(size / 4), network=link).seconds


def sent(algorithm, ranks, size):
    """Counted message by message."""
    return cv.scorecard(algorithm, ranks, size).busiest_bytes


def runs_like_numpy(algorithm, *rank_counts):
    for p in rank_counts:
        vectors = np.random.default_rng(p).integers(2**40, size=(p, 3 * p))
        total, root = vectors.sum(0), algorithm.settings.get("root", 0)
        given, wanted = {
            "allreduce": (vectors, [total] * p),
            "reduce_scatter": (vectors, np.split(total, p)),
            "allgather": (np.split(total, p), [total] * p),
            "broadcast": (vectors, [vectors[root]] * p),
            "alltoall": (vectors, vectors.reshape(p, p, 3).swapaxes(0, 1).reshape(p, -1)),
        }[algorithm.collective.name]
        with cv.World(p) as world:
            np.testing.assert_array_equal(world.run(algorithm, list(given)).outputs, wanted)
