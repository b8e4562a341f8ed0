import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import collviz as cv
from collviz.runtime.rank import slicing
from collviz.schedule.diagnose import diagnose
from collviz.schedule.record import record
from tests.support.runs import all_gone, run_script


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ([np.ones(3), np.ones(3), np.ones(4)], "ranks 0 and 1 have (3,); rank 2 has (4,)"),
        ([np.ones(3), np.ones(3, "f4"), np.ones(3)], "rank 1 has float32"),
        ([np.ones(3)] * 2, "3 ranks, but got 2 arrays"),
        ([np.ones(3, complex)] * 3, "not on complex128"),
        ([np.ones(3), None, np.ones(3)], "Rank 1 was given NoneType"),
        ([[[1], [1, 2]]] * 3, "rows differ"),
        (5, "one array for each rank"),
    ],
)
def test_bad_arrays_are_refused_by_rank(shared_world, arrays, words):
    with pytest.raises(cv.InputError, match=re.escape(words)):
        shared_world(3).run("allreduce/ring", arrays)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ranks": 0}, "at least 1"),
        ({"ranks": 10_000}, "at most 64"),
        ({"ranks": 2, "backend": "glooo"}, "Did you mean 'gloo'"),
        ({"ranks": 2, "timeout": 0}, "more than zero"),
        ({"ranks": 2, "slowdown": 10}, "Only an emulated network"),
        ({"ranks": 2, "network": "tcp-10g", "slowdown": -1}, "positive"),
    ],
)
def test_bad_worlds_are_refused(options, words):
    with pytest.raises(cv.InputError, match=words):
        cv.World(**options)


def test_cuda_without_a_gpu_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(cv.InputError, match="needs torch and an NVIDIA GPU"):
        cv.World(2, backend="cuda")


def test_blocks_keep_their_rows(shared_world):
    world, matrix = shared_world(3), np.arange(12.0).reshape(6, 2)
    blocks = world.run("reduce_scatter/ring", [matrix] * 3).outputs
    np.testing.assert_array_equal(blocks[1], 3 * matrix[2:4], strict=True)
    np.testing.assert_array_equal(world.run("allgather/ring", blocks).outputs[2], 3 * matrix, strict=True)
    with pytest.raises(cv.InputError, match="2, 1 and 1 elements"):
        world.run("allgather/ring", [[1], [1], [1, 2]])


def test_only_the_root_of_a_broadcast_needs_an_array(shared_world):
    binomial = cv.get_algorithm("broadcast/binomial").options(root=1)
    assert np.array(shared_world(3).run(binomial, [None, [7, 8], None]).outputs).tolist() == [[7, 8]] * 3


def test_a_run_keeps_its_numbers_when_the_arrays_change(shared_world):
    world, small, large = shared_world(3), np.arange(18.0).reshape(3, 6), np.arange(27_000.0).reshape(3, -1)
    first, second = world.run("allreduce/ring", small), world.run("allreduce/ring", large)
    small[:] = large[:] = 0
    assert first.inputs[1].tolist() == [6, 7, 8, 9, 10, 11]
    assert first.outputs[0].tolist() == [18, 21, 24, 27, 30, 33]
    assert second.inputs is None
    assert second.samples[1].tolist() == [9000, 12000, 15000]


def test_a_deadlock_is_refused_in_the_checkers_words(shared_world):
    @cv.algorithm("allreduce")
    def everyone_sends(comm, data):
        comm.send(data, to=(comm.rank + 1) % comm.size)
        comm.recv(data, source=(comm.rank - 1) % comm.size)

    with pytest.raises(cv.AlgorithmError, match="rank 0 waits for rank 1 to receive"):
        shared_world(3).run(everyone_sends, np.ones((3, 2)))


def test_a_function_is_recorded_again_when_its_variables_change(shared_world):
    @cv.algorithm("allreduce")
    def repeated(comm, data):
        for _ in range(times):
            cv.get_algorithm("allreduce/ring")(comm, data)

    for times in (1, 2):
        assert shared_world(3).run(repeated, np.ones((3, 1))).outputs[0] == 3**times


@pytest.mark.parametrize("algorithm", cv.catalogue(), ids=str)
def test_slicing_keeps_a_schedule_correct(algorithm):
    schedule = record(algorithm, 4, 4_000_012)
    assert not diagnose(slicing.sliced(schedule, slicing.slices_for(schedule, 8)))


def test_slices_give_the_same_bits_as_a_whole_run(shared_world):
    length = 3_000_001
    assert slicing.slices_for(record(cv.get_algorithm("allreduce/ring"), 3, length), 4) > 1

    def given(number):
        return np.random.default_rng(number).random(length, np.float32)

    world = shared_world(3)
    sliced = world.call(lambda rank: rank.run("allreduce/ring", given(rank.rank))[::7].copy())
    np.testing.assert_array_equal(
        sliced[2], world.run("allreduce/ring", map(given, range(3))).outputs[2][::7]
    )


def test_call_passes_arguments_keeps_state_and_forwards_prints(shared_world, capsys):
    def remember(rank, value, *, times):
        rank.state["kept"] = value * times + rank.rank
        print("hello from", rank.rank, end="")

    world = shared_world(2)
    world.call(remember, 5, times=2)
    assert world.call(lambda rank: rank.state.pop("kept")) == [10, 11]
    assert capsys.readouterr().out == "[rank 0] hello from 0\n[rank 1] hello from 1\n"


def test_what_cannot_travel_is_explained(shared_world):
    world = shared_world(2)
    with pytest.raises(cv.InputError, match="a World cannot be sent"):
        world.call(lambda rank: world.ranks)
    with pytest.raises(cv.RunError, match="result cannot be sent back"):
        world.call(lambda rank: (n for n in range(3)))


def test_buffers_are_freed_and_come_back_as_zeros(shared_world):
    def churn(rank):
        before = rank._engine.host.held
        for length in range(100_000, 100_040):
            buffer = rank.buffer(length)
            assert not buffer.any()
            buffer += 1
            assert (rank.run("allreduce/ring", buffer) == 2).all()
        del buffer
        return rank._engine.host.held - before

    assert max(shared_world(2).call(churn)) < 100_000


def test_torch_distributed_and_ddp_work_on_the_ranks(shared_world):
    def train(rank):
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
        model(torch.tensor([[float(rank.rank)]])).sum().backward()
        return model.module.weight.grad.item(), torch.rand(1).item()

    gradients, draws = zip(*shared_world(3, "gloo").call(train), strict=True)
    assert gradients == pytest.approx([1, 1, 1])
    assert len(set(draws)) == 3


def test_several_worlds_at_once():
    def work(ranks):
        with cv.World(ranks) as world:
            return {
                float(world.run("allreduce/ring", np.ones((ranks, 99))).outputs[0][-1]) for _ in range(30)
            }

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, [2, 3, 4])) == [{2}, {3}, {4}]


def test_a_closed_world_says_so(route):
    with cv.World(2) as world:
        pids = world.pids
    assert all_gone(pids, seconds=0)
    with pytest.raises(cv.InputError, match="closed"):
        world.run("allreduce/ring", [[1], [2]])


def test_a_script_needs_no_main_guard_and_no_close(tmp_path, route):
    (tmp_path / "neighbour.py").write_text("ANSWER = 42")
    out, err = run_script(
        tmp_path,
        """
        import collviz as cv
        print("top")
        world = cv.World(2)
        print(world.run("allreduce/ring", [[1], [2]]).outputs[0])
        print(world.call(lambda rank: (__import__("neighbour").ANSWER, "torch" in sys.modules)))
        print(*world.pids)
        """,
    )
    *lines, pids = out.splitlines()
    assert (lines, err) == (["top", "[3]", "[(42, False), (42, False)]"], "")
    assert all_gone(list(map(int, pids.split())), seconds=0)


def test_only_the_linux_route_forks(route):
    with cv.World(2) as world:
        parents = world.call(lambda rank: os.getppid())
    assert (parents == [os.getpid()] * 2) == (route == "portable" or sys.platform != "linux")


def test_cards_show_the_numbers_the_processes_and_a_mistake(shared_world):
    @cv.algorithm("allreduce")
    def idle(comm, data):
        pass

    world = shared_world(2)
    html = world.run(idle, [[1.5], [2.5]])._repr_html_()
    assert all(words in html for words in ["measured", "[2.5]", "✗", str(world.pids[1])])
    assert str(world.pids[0]) in world._repr_html_()
