"""The cuda backend's own code, with CPU tensors standing in for a GPU's. torch shares both the same way."""

import sys
from functools import partial

import numpy as np
import pytest
import torch

import collviz as cv
from tests.support import rank_code
from tests.support.runs import matches_numpy, with_inputs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in needs forked ranks")


@pytest.fixture(scope="module", params=["as over CUDA IPC", "as over NCCL"])
def world(request, tmp_path_factory):
    def move_to_device(rank, by_message, folder):
        import tempfile

        from collviz.runtime.rank import backends
        from collviz.runtime.transports import groups
        from collviz.runtime.transports.cuda import DeviceMemory
        from collviz.runtime.transports.peer_memory import PeerMemoryRoute

        tempfile.tempdir = folder
        engine, rank.device = rank._engine, "cpu:0"
        engine.memory = DeviceMemory(
            engine.host, torch.device("cpu"), rank.rank, 0 if by_message else rank.size
        )
        if by_message:
            engine.use(backends.message_transport(groups.own_group(60, nccl=False), engine.memory))
        else:
            engine.use(partial(PeerMemoryRoute, engine.signals, engine.memory.settle))

    with cv.World(3, distributed=True) as world:
        world.call(move_to_device, "NCCL" in request.param, str(tmp_path_factory.mktemp("d")))
        yield world


def test_the_catalogue(world):
    rng = np.random.default_rng(5)
    for algorithm in cv.catalogue():
        for length in (0, 2, 2000):
            chosen, inputs = with_inputs(algorithm, 3, length, rng)
            try:
                assert matches_numpy(world.run(chosen, inputs), inputs), algorithm
            except cv.Unsupported:
                break


@pytest.mark.parametrize(("op", "wanted"), [("sum", 9), ("prod", 12), ("min", 1), ("max", 6), ("average", 3)])
def test_arithmetic(world, op, wanted):
    inputs = [torch.full((5,), value, dtype=torch.bfloat16) for value in (1, 2, 6)]
    assert world.run("allreduce/ring", inputs, op=op).outputs[1].tolist() == [wanted] * 5


@pytest.mark.parametrize("wire", ["bfloat16", "int8"])
def test_lossy_messages_round_as_on_the_host(world, shared_world, wire):
    ring = cv.get_algorithm("allreduce/ring").options(wire=wire)
    inputs = np.random.default_rng(0).standard_normal((3, 500), np.float32)
    np.testing.assert_array_equal(world.run(ring, inputs).outputs, shared_world(3).run(ring, inputs).outputs)


def test_tokens_go_to_their_experts_and_back(world):
    assert world.call(rank_code.route_tokens, tensors=True) == [True] * 3


def test_buffers_and_bench(world):
    assert world.call(rank_code.use_buffers)[0] == ([0, 0, 6, 6, 12, 12], [2] * 5, [3, 1, 3, 1], [1] * 3)
    assert cv.bench("allreduce/two_shot", sizes=[64], dtype="float16", world=world).correct
