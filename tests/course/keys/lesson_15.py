"""The answer keys of "Split the model", held against a replay by the clock and Megatron's order."""

from collections import Counter

import pytest

from collviz.training.parallel.layout import Layout
from collviz.training.parallel.pipelines import passes
from tests.support.keys import key_of

CASES = [(2, 5), (4, 8), (5, 11)]


def replayed(schedule, p, m, lengths):
    """The step's length, and the most chunks' activations that each stage holds."""
    lists = [[(*one, stage)[:3] for one in schedule(stage, p, m)] for stage in range(p)]
    last = max(chunk for order in lists for _, _, chunk in order)
    ends, free, held, most = {}, [0] * p, Counter(), [0] * p
    for now in range(100 * m):
        for stage, order in enumerate(lists):
            if order and free[stage] <= now:
                way, i, chunk = order[0]
                after = ("B", i, chunk + 1) if chunk < last else ("F", i, chunk)
                needed = {"F": ("F", i, chunk - 1), "B": after, "W": ("B", i, chunk)}[way]
                if needed[2] < 0 or ends.get(needed, now + 1) <= now:
                    free[stage] = ends[order.pop(0)] = now + lengths[way]
                    held[stage] += (way == "F") - (way == list(lengths)[-1])
                    most[stage] = max(most[stage], held[stage])
    assert not any(lists) and len(ends) == len(lengths) * m * (last + 1)
    return max(free), most


@key_of("15/gpipe")
def a_replay_that_holds_every_micro_batch(gpipe):
    for p, m in CASES:
        assert replayed(gpipe, p, m, {"F": 1, "B": 2}) == (3 * (m + p - 1), [m] * p)


@key_of("15/bubble")
def the_idle_share_of_a_replay_with_other_lengths(bubble):
    for p, m in CASES:
        length, _ = replayed(lambda _, p, m: [(w, i) for w in "FB" for i in range(m)], p, m, {"F": 2, "B": 5})
        assert bubble(p, m) == pytest.approx(1 - 7 * m / length)


@key_of("15/one_f_one_b")
def a_replay_and_the_order_that_is_held_against_torch(schedule):
    for p, m in CASES:
        assert replayed(schedule, p, m, {"F": 1, "B": 2}) == (3 * (m + p - 1), list(range(p, 0, -1)))
        for stage in range(p):
            known = passes(Layout(pipeline=p), stage, m)
            assert schedule(stage, p, m) == [(one.direction[0].upper(), one.micro_batch) for one in known]


@key_of("15/no_bubble")
def a_replay_that_meets_the_lower_bound(no_bubble):
    for p, m in [*CASES, (8, 16)]:
        length, most = replayed(no_bubble, p, m, {"F": 1, "B": 1, "W": 1})
        assert length == 6 * m + p - 1 and max(most) <= 2 * p
