"""One suite for every backend."""

import os

import numpy as np
import pytest
import torch

import collviz as cv
from collviz.schedule.collectives import COLLECTIVES
from tests.support import rank_code
from tests.support.reference import expected_outputs
from tests.support.runs import matches_numpy, with_inputs

OPS = ["sum", "prod", "min", "max", "average"]


@pytest.mark.parametrize("collective", COLLECTIVES)
def test_every_catalogue_algorithm_matches_numpy(shared_world, backend, collective):
    rng = np.random.default_rng(1)
    for algorithm in cv.catalogue(collective):
        ran = 0
        for ranks in (1, 2, 3, 4, 6, 7, 8) if backend == "shm" else (3, 4):
            rooted = algorithm.options(root=ranks - 1) if algorithm.collective.rooted else algorithm
            for length in (0, 2, 1001):
                chosen, inputs = with_inputs(rooted, ranks, length, rng)
                try:
                    run = shared_world(ranks, backend).run(chosen, inputs)
                except cv.Unsupported:
                    continue
                ran += 1
                assert matches_numpy(run, inputs), (algorithm, ranks, length)
        assert ran


def test_random_shapes_types_and_ops_match_numpy(shared_world, backend):
    rng, algorithms = np.random.default_rng(2), cv.catalogue("allreduce")
    dtypes = ["float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64"]
    dtypes += [] if "cuda" in backend else ["uint16", "uint32", "uint64"]
    for _ in range(150):
        shape, dtype, op = (
            tuple(rng.integers(0, 7, rng.integers(0, 4))),
            rng.choice(dtypes),
            str(rng.choice(OPS)),
        )
        inputs = [np.asarray(rng.integers(-3, 4, shape)).astype(dtype).T for _ in range(4)]
        before = [array.copy() for array in inputs]
        run = shared_world(4, backend).run(algorithms[rng.integers(len(algorithms))], inputs, op=op)
        wanted = (
            np.mean(inputs, axis=0) if op == "average" else expected_outputs("allreduce", inputs, op=op)[0]
        )
        for output, given, original in zip(run.outputs, inputs, before, strict=True):
            np.testing.assert_allclose(output, wanted, rtol=1e-12, strict=True)
            np.testing.assert_array_equal(given, original)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_tensors_round_exactly_as_torch_does(shared_world, backend, dtype, op):
    device = "cuda" if "cuda" in backend else "cpu"
    torch.manual_seed(3)
    inputs = [(torch.rand(300, 200, device=device) + 0.5).to(dtype).T.requires_grad_() for _ in range(4)]
    fold = {"prod": torch.mul, "min": torch.minimum, "max": torch.maximum}.get(op, torch.add)
    wanted = fold(fold(inputs[0], inputs[1]), fold(inputs[2], inputs[3])) / (4 if op == "average" else 1)
    for output in shared_world(4, backend).run("allreduce/recursive_doubling", inputs, op=op).outputs:
        torch.testing.assert_close(output, wanted, rtol=0, atol=0)


def test_float16_average_does_not_overflow(shared_world, backend):
    run = shared_world(3, backend).run("allreduce/ring", np.full((3, 5), 60_000, np.float16), op="average")
    np.testing.assert_allclose(run.outputs, 60_000, rtol=2e-3)


def test_receives_written_in_another_order_than_they_can_arrive(shared_world, backend):
    @cv.algorithm("reduce")
    def crossed(comm, data):
        if comm.rank == 0:
            with comm.step():
                comm.recv(data, source=1, reduce=True)
                comm.recv(data, source=2, reduce=True)
        elif comm.rank == 1:
            comm.recv(data[:0], source=2)
            comm.send(data, to=0)
        else:
            comm.send(data, to=0)
            comm.send(data[:0], to=1)

    # Adding in the order of arrival would give 1.
    run = shared_world(3, backend).run(crossed, np.array([[1e30], [1.0], [-1e30]]))
    assert run.outputs[0] == [0.0]


@pytest.mark.parametrize(("dtype", "op"), [("float32", "sum"), ("int64", "sum"), ("int32", "min")])
def test_unset_memory_never_looks_like_an_answer(shared_world, backend, dtype, op):
    def through_scratch(fill):
        @cv.algorithm("allreduce")
        def algorithm(comm, data):
            spare = comm.scratch(len(data))
            comm.copy(data, into=spare, reduce=not fill)
            cv.get_algorithm("allreduce/ring")(comm, spare)
            comm.copy(spare, into=data)

        return algorithm

    world, zeros = shared_world(3, backend), np.zeros((3, 6), dtype)
    assert not np.any(world.run(through_scratch(True), zeros, op=op).outputs)
    run = world.run(through_scratch(False), zeros, op=op)
    assert run.wrong
    assert np.all(np.array(run.outputs) != 0)


def test_a_run_reports_real_processes_and_a_measured_timeline(shared_world, backend):
    world = shared_world(3, backend)
    run = world.run("allreduce/ring", np.ones((3, 30)))
    assert list(run.pids) == world.call(rank_code.pid)
    assert len({os.getpid(), *run.pids}) == 4
    timeline = run.timeline
    assert timeline.kind == "measured"
    assert len(timeline.step_end) == 12
    assert (timeline.step_start >= 0).all()
    assert (timeline.step_start < timeline.step_end).all()
    assert run.seconds == timeline.step_end.max()


def test_rank_run_works_in_place_on_buffers_slices_and_other_tensors(shared_world, backend):
    wanted = ([0, 0, 6, 6, 12, 12], [2] * 5, [3, 1, 3, 1], [1] * 3)
    assert shared_world(3, backend).call(rank_code.use_buffers) == [wanted] * 3


def test_rank_run_from_a_helper_thread(shared_world, backend):
    assert shared_world(3, backend).call(rank_code.use_a_thread) == [[3 * n for n in range(1, 30)]] * 3


def test_mismatched_calls_are_named_and_the_next_run_works(shared_world, backend):
    world = shared_world(3, backend)
    with pytest.raises(
        cv.RunError, match=r"ranks 0 and 1 entered .* 4 float64 .*rank 2 entered .* 5 float64"
    ):
        world.call(rank_code.run_ring, [4, 4, 5])
    assert world.run("allreduce/ring", np.ones((3, 1))).outputs == [3, 3, 3]


def test_a_collective_that_one_rank_skips(shared_world, backend):
    world = shared_world(3, backend)
    with pytest.raises(
        cv.RunError, match=r"(?s)Ranks 0 and 2 waited .* for rank 1 in allreduce/ring.*Rank 1 had al"
    ):
        world.call(rank_code.run_ring, [4, None, 4])
    assert world.run("allreduce/ring", np.ones((3, 1))).outputs == [3, 3, 3]


def test_bench_verifies_and_times(shared_world, backend):
    @cv.algorithm("allreduce")
    def nothing(comm, data):
        pass

    result = cv.bench(
        ["allreduce/ring", "alltoall/bruck", nothing], sizes=[400], world=shared_world(4, backend)
    )
    assert [(row.algorithm, row.wrong) for row in result] == [
        ("allreduce/ring", 0),
        ("alltoall/bruck", 0),
        ("nothing", 400),
    ]
    ring = result.rows[0]
    assert ring.busbw == pytest.approx(1.5 * 400 / ring.seconds)
