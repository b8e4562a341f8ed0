import json
from collections import Counter

import numpy as np
import pytest

import collviz as cv
from collviz.algorithms.allreduce.double_binary_tree import parent_of, second_tree
from collviz.algorithms.lookup import NAMES
from collviz.schedule.record import record
from collviz.schedule.rounds import rounds_of
from collviz.schedule.schedule import RECV
from tests.support import needs

POWERS_OF_TWO_ONLY = {
    "allgather/recursive_doubling": "allgather/bruck",
    "reduce_scatter/recursive_doubling": "reduce_scatter/recursive_halving",
}


def counts_for(name, counts):
    return [p for p in counts if name not in POWERS_OF_TWO_ONLY or p.bit_count() == 1]


def test_every_file_is_in_the_catalogue():
    files = (needs.ROOT / "collviz" / "algorithms").glob("*/[!_]*.py")
    assert sorted(f"{file.parent.name}/{file.stem}" for file in files) == sorted(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_proved_for_1_to_33_ranks(name):
    verdict = cv.check(name, counts_for(name, range(1, 34)))
    assert verdict.ok, str(verdict)
    assert cv.check(name, counts_for(name, range(1, 7)), length=0)


@pytest.mark.parametrize(
    ("name", "option", "values", "ranks"),
    [
        ("allreduce/hierarchical", "ranks_per_node", [1, 2, 3, 8, 40], range(1, 14)),
        ("allreduce/torus", "ranks_per_node", [1, 2, 3, 4, 6, 12], [12]),
        ("allreduce/double_binary_tree", "segments", [1, 2, 9], range(1, 14)),
        ("broadcast/pipelined_chain", "segments", [1, 2, 30], range(1, 6)),
    ],
)
def test_options(name, option, values, ranks):
    algorithm = cv.get_algorithm(name)
    for value in values:
        assert cv.check(algorithm.options(**{option: value}), ranks)
    with pytest.raises(cv.InputError, match=option):
        cv.check(algorithm.options(**{option: 0}))


@pytest.mark.parametrize(
    ("algorithm", "instead"),
    [
        *POWERS_OF_TWO_ONLY.items(),
        (cv.get_algorithm("allreduce/torus").options(ranks_per_node=4), "allreduce/hierarchical"),
    ],
)
def test_a_restricted_algorithm_refuses_and_names_the_one_to_use(algorithm, instead):
    with pytest.raises(cv.Unsupported, match=instead):
        cv.scorecard(algorithm, 6)
    assert cv.check(algorithm, 6).problems[0].kind == "unsupported"
    assert cv.check(algorithm).ok
    assert 6 in cv.check(algorithm).skipped


def lockstep_cost(schedule):
    """Rounds, and vectors moved and added, if each round lasts as long as its busiest rank needs."""
    rounds, ops = rounds_of(schedule), schedule.ops
    moved, added = np.zeros((rounds.count, 2, schedule.ranks)), np.zeros((rounds.count, schedule.ranks))
    on_link = (ops.peer >= 0) & ops.leads
    for op, elements in enumerate(schedule.piece_lengths[ops.piece]):
        tick = rounds.moves[op] if ops.peer[op] >= 0 else rounds.done[ops.step[op]] - 1
        moved[tick, int(ops.kind[op] == RECV), ops.rank[op]] += elements * on_link[op]
        added[tick, ops.rank[op]] += elements * schedule.adds[op]
    return (
        rounds.count,
        moved.max(axis=(1, 2)).sum() / schedule.length,
        added.max(axis=1).sum() / schedule.length,
    )


@pytest.mark.parametrize("name", NAMES)
def test_cost_formula_against_the_schedule(name):
    """Rounds for any count; bytes where ranks move in lockstep. The simulator's tests cover the other counts."""
    algorithm = cv.get_algorithm(name)
    cost = algorithm.about.cost
    for p in counts_for(name, [*range(2, 18), 24, 32]):
        counted = lockstep_cost(record(algorithm, p, p * 64))
        formula = cost.terms(p, **algorithm.settings)
        if not cost.is_exact(p, **algorithm.settings):
            assert formula.latency / 2 <= counted[0] <= formula.latency
        elif p.bit_count() == 1:
            assert counted == pytest.approx(formula), p
        else:
            assert counted[0] == formula.latency, p


@pytest.mark.parametrize(
    ("first", "second"),
    [([-1, 2, 4, 2, 0, 6, 4, 6], [1, 3, 1, 7, 5, 3, 5, -1]), ([-1, 2, 4, 2, 0], [1, -1, 3, 0, 3])],
)
def test_the_trees_are_nccls(first, second):
    p, place = len(first), second_tree(len(first))
    parents = [parent_of(rank, p) for rank in range(p)]
    assert [-1 if parent is None else parent for parent in parents] == first
    assert {place[r]: -1 if parents[r] is None else place[parents[r]] for r in range(p)} == dict(
        enumerate(second)
    )


@pytest.mark.reference_data
def test_traffic_equals_open_mpis():
    rows = json.loads(needs.reference_data("reference/openmpi_traffic.json").read_text())
    assert rows
    for row in rows:
        messages = record(cv.get_algorithm(row["algorithm"]), row["ranks"], row["bytes"] // 4).messages
        sent = [4 * messages.length[messages.src == rank] for rank in range(row["ranks"])]
        ours = Counter((int(sizes.sum()), len(sizes)) for sizes in sent)
        assert ours == Counter(zip(row["bytes_sent"], row["messages_sent"], strict=True)), row
