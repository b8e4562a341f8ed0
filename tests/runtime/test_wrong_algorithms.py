"""Real ranks never hand back wrong sums without a word."""

import numpy as np
import pytest

import collviz as cv
from tests.support.cli import collviz


@cv.algorithm("allreduce")
def right_only_when_short(comm, data):
    cv.get_algorithm("allreduce/ring")(comm, data[:64])


def test_rank_run_refuses_a_wrong_length_and_leaves_the_tensor(shared_world):
    def attempt(rank):
        short, long = rank.buffer(64) + 1, rank.buffer(65)
        long += 1
        rank.run(right_only_when_short, short)
        rank.run(right_only_when_short, long, allow_wrong=True)
        allowed = long.copy()
        with pytest.raises(cv.AlgorithmError, match="65 elements") as refusal:
            rank.run(right_only_when_short, long)
        return short[-1], allowed[[0, -1]].tolist(), np.array_equal(long, allowed), refusal.value.problem.kind

    assert shared_world(3).call(attempt) == [(3, [3, 1], True, "lost")] * 3


TWICE = """
import collviz as cv

@cv.algorithm("allreduce")
def twice(comm, data):
    for _ in range(2):
        cv.get_algorithm("allreduce/ring")(comm, data)
"""


def test_a_run_whose_values_hide_the_mistake_is_still_wrong(tmp_path):
    (tmp_path / "a.py").write_text(TWICE)
    done = collviz("run", f"{tmp_path}/a.py:twice", "-p", 2, "--size", 64, "--op", "max", "--json")
    assert (done.status, done.json["correct"], done.json["wrong"]) == (1, False, 0)


def test_a_run_and_a_benchmark_say_so_before_any_time(shared_world):
    run = shared_world(3).run(right_only_when_short, np.ones((3, 65)))
    bench = cv.bench(right_only_when_short, sizes=[400], world=shared_world(3))
    assert all("wrong" in str(result).splitlines()[0].lower() for result in (run, bench))
