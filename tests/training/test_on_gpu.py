"""Profiles, the hook and the tuner on a real GPU. These need only torch and NumPy."""

import pytest
import torch
from torch import nn

import collviz as cv
from tests.support import rank_code

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


@pytest.fixture(params=["cuda", "cuda-nccl", "cuda-host"])
def world(request, shared_world):
    return shared_world(3, request.param)


def layers(count, width):
    return nn.Sequential(*[nn.Linear(width, width) for _ in range(count)]).cuda()


def test_a_gpu_is_timed_by_its_own_clock():
    model, inputs = layers(8, 4096), torch.randn(8192, 4096, device="cuda")
    state, profile = torch.cuda.get_rng_state(), cv.profile(model, inputs)
    assert profile.on_gpu and torch.equal(state, torch.cuda.get_rng_state())
    assert 1.3 < profile.backward / profile.forward < 3
    assert 0.3 < profile.parameters[7].ready / profile.backward < 0.7


def test_the_hook_gives_stock_ddp_s_gradients(world):
    stock = world.call(rank_code.gradients, None, "cuda")
    for algorithm in ("allreduce/ring", "allreduce/double_binary_tree"):
        torch.testing.assert_close(world.call(rank_code.gradients, algorithm, "cuda"), stock)
    halved = world.call(rank_code.gradients, "allreduce/two_shot", "cuda", compress=True)
    torch.testing.assert_close(halved, stock, rtol=5e-3, atol=5e-3)


def test_the_hook_waits_for_its_bucket_on_a_stream_of_its_own(world):
    assert world.call(rank_code.watch_the_hook_s_stream) == [([1.0], False)] * 3


def test_the_nccl_route_really_is_nccl(shared_world):
    world = shared_world(3, "cuda-nccl")
    total, backend = world.call(rank_code.torch_s_own_sum)[0]
    assert total == [6, 6, 6] and "nccl" in backend and "NCCL" in world.setting


@pytest.mark.parametrize("algorithm", ["auto", "allreduce/ring"])
def test_verifying_does_not_change_the_answer_for_a_named_network(algorithm):
    model, inputs = layers(4, 2048), torch.randn(32768, 2048, device="cuda")
    plain, verified = (
        cv.tune(model, inputs, ranks=2, network="roce-100g", algorithm=algorithm, verify=steps)
        for steps in (False, 2)
    )
    assert verified.trials and verified.profile.notes == plain.profile.notes
    assert ("shared GPU" in verified.trial_setting) == (torch.cuda.device_count() == 1)
