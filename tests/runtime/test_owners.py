"""Where each rank owns a chunk, it works straight through its peers' memory."""

import numpy as np
import pytest

import collviz as cv
from collviz.runtime.transports.owners import has_owners
from collviz.schedule.record import record

LENGTH = 300_001


def test_only_two_shot_has_this_form_on_four_ranks():
    found = [each.name for each in cv.catalogue("allreduce") if has_owners(record(each, 4, LENGTH), 4)]
    assert found == ["allreduce/two_shot"]
    assert not has_owners(record(cv.get_algorithm("allreduce/two_shot").options(wire="int8"), 4, LENGTH), 4)


@pytest.mark.parametrize(
    ("name", "ranks", "op"), [("two_shot", 3, "sum"), ("two_shot", 3, "average"), ("ring", 2, "max")]
)
def test_the_bits_are_those_of_a_run_step_by_step(shared_world, name, ranks, op):
    name, world = f"allreduce/{name}", shared_world(ranks)
    assert has_owners(record(cv.get_algorithm(name), ranks, LENGTH), 4)

    def given(number):
        return np.random.default_rng(number).random(LENGTH, np.float32)

    def twice(rank):
        rank.run(name, given(rank.rank + 9), op=op)
        return rank.run(name, given(rank.rank), op=op).copy()

    vectors = list(map(given, range(ranks)))
    results = world.call(twice)
    np.testing.assert_array_equal(list(results), world.run(name, vectors, op=op).outputs)
    np.testing.assert_allclose(results[0], getattr(np, op)(vectors, axis=0), rtol=1e-6)
