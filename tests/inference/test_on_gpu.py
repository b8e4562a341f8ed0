"""The strategies on the cuda backend. These need only torch and NumPy."""

import pytest
import torch

import collviz as cv
from collviz import Decoder, bench_strategies
from collviz.inference.strategies import EXECUTED

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


@pytest.fixture(scope="module", params=[2, 4])
def world(request):
    with cv.World(request.param, backend="cuda", timeout=120) as ranks:
        yield ranks


@pytest.mark.parametrize("strategy", EXECUTED)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_logits_on_the_gpu_equal_the_unsplit_model_on_the_cpu(world, strategy, dtype):
    run = Decoder(dtype=dtype).generate("Hello there", steps=3, world=world, strategy=strategy)
    assert run.ok, run
    assert run.same_bits


def test_every_strategy_is_timed_and_ends_with_the_same_bits_everywhere(world):
    bench = bench_strategies(world, tokens=[1, 33], dtype="float16", repeats=2)
    assert len(bench.timings) == 8
    assert all(timing.same_bits for timing in bench.timings)


@pytest.mark.parametrize("strategy", [None, "user_buffers"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("favour", [None, {0: 50, 1: 50}])
def test_tokens_travel_to_experts_on_the_gpu_even_if_some_get_none(world, strategy, dtype, favour):
    decoder = Decoder(experts=8, dtype=dtype)
    run = decoder.generate(
        ["Hello", "there", "again"], steps=2, world=world, strategy=strategy, favour=favour
    )
    assert run.ok, run
