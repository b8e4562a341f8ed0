"""The World of a browser that cannot share memory. It needs no browser to run."""

import numpy as np
import pytest

import collviz as cv
from collviz.runtime import limits


@pytest.fixture(autouse=True)
def in_browser(monkeypatch):
    monkeypatch.setattr(limits, "IN_BROWSER", True)


@pytest.mark.parametrize("name", ["ring", "tree", "rabenseifner", "parameter_server", "nvls"])
def test_an_allreduce_gives_numpys_results(name):
    given = np.random.default_rng(0).integers(-9, 9, (5, 13))
    with cv.World(5) as world:
        for op, expected in {"sum": given.sum(0), "min": given.min(0), "average": given.mean(0)}.items():
            np.testing.assert_allclose(world.run(f"allreduce/{name}", given, op=op).outputs, [expected] * 5)


def test_an_alltoall_transposes():
    given = np.arange(16, dtype="float16").reshape(4, 4)
    np.testing.assert_array_equal(cv.World(4).run("alltoall/bruck", given).outputs, given.T)


def test_what_a_wrong_algorithm_leaves_unset_is_no_number():
    @cv.algorithm("allgather")
    def idle(comm, data):
        pass

    run = cv.World(2).run(idle, [[1.0], [2.0]])
    np.testing.assert_array_equal(run.outputs, [[1, np.nan], [np.nan, 2]])


def test_the_times_say_what_they_are():
    run = cv.World(3).run("allreduce/ring", np.ones((3, 6)))
    assert "3 ranks in turn in one interpreter" in str(run)
    assert "measured" not in str(run)


def test_an_emulated_network_holds_each_step_to_its_deadline():
    run = cv.World(2, network="tcp-10g").run("allreduce/ring", np.ones((2, 1000), "float32"))
    assert run.seconds >= cv.simulate("allreduce/ring", ranks=2, size=4000, network="tcp-10g").seconds
    assert "in turn" in run.timeline.setting and "processes" not in run.timeline.setting


def test_a_function_runs_on_each_rank_but_cannot_wait_for_another(capsys):
    world = cv.World(2)
    world.call(lambda rank: print(rank.state.setdefault("mine", 10 * rank.rank)))
    assert capsys.readouterr().out == "[rank 0] 0\n[rank 1] 10\n"
    assert world.call(lambda rank: rank.state["mine"]) == [0, 10]
    with pytest.raises(cv.RunError, match="its ranks run in turn"):
        world.call(lambda rank: rank.barrier())


def test_torch_is_refused_by_name():
    with pytest.raises(ModuleNotFoundError, match="needs PyTorch"):
        cv.World(2, distributed=True)
