"""The keys of the challenges of lessons 0 to 11."""

import itertools

import numpy as np
import torch
from pytest import approx
from scipy.optimize import linprog

import collviz as cv
from tests.support.course import EXERCISES
from tests.support.keys import key_of, runs_like_numpy

key_of("02/both_ways", "03/no_folding", "11/head_start")(lambda key: runs_like_numpy(key, 6))
key_of("09/tree_and_line")(lambda key: runs_like_numpy(key.options(root=3), 8))


def rounds_found_by_search(p):
    def pairings(people):
        if len(people) < 2:
            yield []
            return
        yield from pairings(people[1:])
        for other in people[1:]:
            for rest in pairings([person for person in people[1:] if person != other]):
                yield [(people[0], other), *rest]

    def after(state, pairs):
        partner = dict(pairs) | {b: a for a, b in pairs}
        return tuple(sorted(news | state[partner.get(i, i)] for i, news in enumerate(state)))

    states, moves = {tuple(2**i for i in range(p))}, list(pairings(list(range(p))))
    rounds = 0
    while (2**p - 1,) * p not in states:
        states, rounds = {after(state, pairs) for state in states for pairs in moves}, rounds + 1
    return rounds


@key_of("00/gossip")
def everyone_finds_the_maximum_in_the_fewest_rounds(calls):
    assert [len(calls(p)) for p in range(2, 7)] == [rounds_found_by_search(p) for p in range(2, 7)]
    for p in range(2, 40):
        values = np.eye(p)
        for pair in itertools.chain(*calls(p)):
            values[list(pair)] = values[list(pair)].max(0)
        assert values.all()


@key_of("01/many_servers")
def linear_programme(shares):
    for workers, helpers in EXERCISES["01/many_servers"].cases:
        p, speeds = len(workers), np.array(workers + helpers)
        m = len(speeds)
        # Counted message by message: sent[i, j] is how often machine i sends share j.
        sent = np.zeros((m, m))
        for worker, server in itertools.product(range(p), range(m)):
            sent[worker, server] += worker != server
            sent[server, server] += worker != server
        best = linprog([0] * m + [1], np.c_[sent, -speeds], np.zeros(m), [[1] * m + [0]], [1])
        assert (sent @ shares(workers, helpers) / speeds).max() == approx(best.fun)


@key_of("04/no_collisions")
def every_spine_carries_a_permutation(routes):
    rng = np.random.default_rng(1)
    for _ in range(20):
        sources, targets = (rng.permutation(np.arange(6).repeat(5)) for _ in range(2))
        spines = np.array(routes(list(zip(sources, targets, strict=True)), 5))
        for spine in range(5):
            assert sorted(sources[spines == spine]) == sorted(targets[spines == spine]) == list(range(6))


@key_of("05/best_buckets")
def every_way_to_cut(best_buckets):
    def end(cuts, ready, transfer, overhead):
        # The last bucket to find the network idle sets the time.
        buckets = list(itertools.pairwise([0, *cuts, len(ready)]))
        return max(
            ready[stop - 1] + sum(transfer[start:]) + overhead * (len(buckets) - k)
            for k, (start, stop) in enumerate(buckets)
        )

    for case in EXERCISES["05/best_buckets"].cases[:6]:
        n = len(case[0])
        every = (cuts for k in range(n) for cuts in itertools.combinations(range(1, n), k))
        assert end(np.cumsum(best_buckets(*case))[:-1], *case) == min(end(cuts, *case) for cuts in every)


@key_of("06/to_compress")
def every_choice_played_out(to_compress):
    for ready, sizes, deadline in EXERCISES["06/to_compress"].cases[:6]:
        choices = np.array(list(itertools.product([0, 1], repeat=len(sizes))))
        free = np.zeros(len(choices))
        for k, size in enumerate(sizes):
            free = np.maximum(free, ready[k]) + size / (1 + choices[:, k])
        least = (choices @ sizes)[free <= deadline].min()
        assert sum(sizes[k] for k in to_compress(ready, sizes, deadline)) == least


@key_of("07/two_protocols")
def the_links_that_a_simulation_was_given(two_protocols):
    links, sizes = [(12e-6, 2e10), (70e-6, 1e11)], 2.0 ** np.arange(3, 33)

    def timed(size, latency, bandwidth):
        return cv.simulate(
            "broadcast/binomial", ranks=2, size=size, latency=latency, bandwidth=bandwidth
        ).seconds

    seconds = np.array([min(timed(int(size), *link) for link in links) for size in sizes])
    seconds[[2, 16, 17, 18, 27]] *= 3
    assert np.array(sorted(two_protocols(sizes, seconds))) == approx(
        np.array([(a, 1 / b) for a, b in links]), rel=1e-3, abs=0
    )


@key_of("08/deal_heads")
def every_table(deal_heads):
    def slowest(tables, cache):
        return (tables.sum(-1) + cache * (tables > 0).sum(-1)).max(-1)

    rng = np.random.default_rng(0)
    for _ in range(15):
        heads, cache = rng.integers(1, 5, 4).tolist(), int(rng.integers(1, 4))
        columns = [[c for c in itertools.product(range(h + 1), repeat=3) if sum(c) == h] for h in heads]
        tables = np.array(list(itertools.product(*columns))).swapaxes(1, 2)
        table = np.array(deal_heads(heads, 3, cache))
        assert table.sum(0).tolist() == heads and slowest(table, cache) == slowest(tables, cache).min()


@key_of("10/sparse_sum")
def numpys_sum_on_real_ranks(sparse_sum):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(4, 50)) * (rng.random((4, 50)) < [[0], [0.1], [0.3], [0.2]])

    def attempt(rank):
        x = torch.tensor(vectors[rank.rank])
        sparse_sum(x)
        return x.numpy()

    with cv.World(4, distributed=True) as world:
        np.testing.assert_allclose(world.call(attempt), [vectors.sum(0)] * 4)
