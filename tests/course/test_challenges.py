"""The easy answers to a challenge miss its target, and are told by how much."""

import numpy as np
import pytest
import torch.distributed as dist
from scipy.optimize import least_squares

import collviz as cv
from tests.course.test_shortcuts import refusal, rewritten
from tests.support.course import EXERCISES


@pytest.mark.parametrize(
    ("name", "ranks"),
    [("02/both_ways", 7), ("03/no_folding", 13), ("09/tree_and_line", 8), ("11/head_start", 8)],
)
def test_no_built_in_would_pass_even_if_it_were_typed_out(name, ranks):
    exercise = EXERCISES[name]
    for algorithm in cv.catalogue(exercise.solution.collective.name):
        try:
            schedule = cv.simulate(algorithm, ranks=ranks, size="1MiB", network="tcp-25g").schedule
        except cv.Unsupported:
            continue
        off_route = exercise.route and exercise.route.left_by(schedule, {})
        assert schedule.uses_switch or off_route or exercise.target.missed(algorithm, ranks), algorithm.name


@pytest.mark.parametrize(
    ("name", "earlier", "words"),
    [
        ("02/both_ways", "06/ring", "rounds, and the target"),
        ("03/no_folding", "06/ring", "rounds, and the target"),
        ("03/no_folding", "08/two_shot", "messages, and the target"),
        ("09/tree_and_line", "09/broadcast", "(modelled), and the target"),
        ("11/head_start", "06/ring", "(modelled), and the target is 18.7 ms"),
        ("10/sparse_sum", "10/ring_by_hand", "sends 32,000 bytes, and the target is 3,000"),
    ],
)
def test_an_earlier_answer_misses(name, earlier, words):
    assert words in refusal(name, rewritten(earlier))


def test_no_number_of_segments_lets_the_line_reach_what_lesson_9_says():
    chain, setting = (
        cv.get_algorithm("broadcast/pipelined_chain"),
        EXERCISES["09/tree_and_line"].target.setting,
    )
    times = [
        cv.simulate(chain.options(segments=k), ranks=16, **setting).seconds for k in (16, 28, 31, 34, 64)
    ]
    assert 690e-6 < min(times) < 720e-6


def test_a_sum_that_is_always_sparse_or_borrowed_misses():
    always = rewritten("10/sparse_sum", ("2 * len(where) < len(outgoing)", "True"))
    assert "With every entry filled" in refusal("10/sparse_sum", always)
    truncating = rewritten("10/sparse_sum", (".int()", ".int()[:30]"))
    assert "but should end as" in refusal("10/sparse_sum", truncating)
    assert "`dist.all_reduce`" in refusal("10/sparse_sum", lambda x: dist.all_reduce(x))
    assert "did not travel" in refusal("10/sparse_sum", lambda x: dist.group.WORLD.allreduce([x]).wait())


def folded_butterfly(p):
    q = 2 ** (p.bit_length() - 1)
    spare = [[(r, r - q) for r in range(q, p)]] * (p > q)
    return spare + [[(r, r ^ 2**k) for r in range(q) if r & 2**k] for k in range(q.bit_length() - 1)] + spare


def least_used_spine(flows, spines):
    plan = []
    for source, target in flows:
        taken = [spine for (a, b), spine in zip(flows, plan, strict=False) if a == source or b == target]
        plan.append(min(range(spines), key=taken.count))
    return plan


def best_cap(ready, transfer, overhead):
    def counts(cap):
        buckets = [[]]
        for size in transfer:
            buckets += [[]] * (sum(buckets[-1]) >= cap)
            buckets[-1].append(size)
        return list(map(len, buckets))

    def end(counts):
        free = done = 0
        for count in counts:
            free = max(free, ready[done + count - 1]) + overhead + sum(transfer[done : done + count])
            done += count
        return free

    return min(map(counts, range(1, sum(transfer) + 1)), key=end)


def compress_in_order(key):
    def answer(ready, sizes, deadline):
        chosen = []
        for k in sorted(range(len(sizes)), key=lambda k: key(k, sizes[k])):
            times = [size / 2 if j in chosen else size for j, size in enumerate(sizes)]
            if max(full + sum(times[j:]) for j, full in enumerate(ready)) > deadline:
                chosen.append(k)
        return chosen

    return answer


def fit_to_every_row(sizes, seconds):
    def errors(logs):
        a, b, c, d = np.exp(logs)
        return np.log(np.minimum(a + b * sizes, c + d * sizes) / seconds)

    return np.exp(least_squares(errors, np.log([2e-5, 5e-11, 1e-4, 1e-11])).x).reshape(2, 2)


def fill_in_order(key):
    def answer(heads, p, cache):
        limit, r = cache, p
        while r >= p:
            limit += 1
            table, r, room = [[0] * len(heads) for _ in range(sum(heads) + p)], 0, limit
            for g in sorted(range(len(heads)), key=lambda g: key(heads[g])):
                for _ in range(heads[g]):
                    if room < 1 + cache * (not table[r][g]):
                        r, room = r + 1, limit
                    room -= 1 + cache * (not table[r][g])
                    table[r][g] += 1
        return table[:p]

    return answer


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("00/gossip", folded_butterfly),
        ("01/many_servers", lambda w, h: [1 / len(w + h)] * len(w + h)),
        ("01/many_servers", lambda w, h: [speed / sum(w + h) for speed in w + h]),
        ("04/no_collisions", least_used_spine),
        ("05/best_buckets", best_cap),
        ("06/to_compress", compress_in_order(lambda k, size: -k)),
        ("06/to_compress", compress_in_order(lambda k, size: -size)),
        ("07/two_protocols", fit_to_every_row),
        ("08/deal_heads", fill_in_order(lambda heads: 0)),
        ("08/deal_heads", fill_in_order(lambda heads: -heads)),
    ],
)
def test_the_obvious_plan_is_legal_but_misses(name, answer):
    assert "and the target is" in refusal(name, answer)


@pytest.mark.parametrize(
    ("name", "plan", "words"),
    [
        ("00/gossip", [[(0, 1), (1, 0)]], "on the telephone twice"),
        ("00/gossip", [], "never hears"),
        ("00/gossip", [(0, 1)], "not of the form"),
        ("00/gossip", None, "`return` missing"),
        ("01/many_servers", [0, 0, 0, 0], "add up to 1"),
        ("01/many_servers", [float("nan")] * 4, "add up to 1"),
        ("04/no_collisions", list(range(8)), "from 0 to 1"),
        ("05/best_buckets", [1], "add up to 5"),
        ("06/to_compress", [], "after the deadline"),
        ("07/two_protocols", [1, 2, 3, 4], "two pairs"),
        ("07/two_protocols", np.full((2, 2), np.nan), "the target is 4"),
        ("08/deal_heads", [[0] * 4] * 8, "must add up"),
    ],
)
def test_an_illegal_plan_is_told_why(name, plan, words):
    assert words in refusal(name, lambda *case: plan)
