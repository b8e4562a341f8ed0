"""The copies and bytes that each strategy claims, against closed forms and against what torch really does."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import collviz as cv
from collviz import bench_strategies
from collviz.inference.strategies import EXECUTED, get_strategy, share_own_rows, sum_own_rows, traffic_of

TOKENS, HIDDEN = 10, 32


@pytest.fixture(scope="module")
def world():
    with cv.World(3, distributed=True, timeout=120) as ranks:
        yield ranks


def test_both_halves_of_user_buffers_are_proved():
    assert cv.check(sum_own_rows).ok
    assert cv.check(share_own_rows).ok


@pytest.mark.parametrize("p", [2, 3, 8])
def test_traffic_follows_the_textbook(p):
    n, tokens = 24 * 64 * 2, 24
    least = 2 * n * (p - 1) // p
    expected = {
        "ring": (2 * (p - 1), n, 0, least, tokens),
        "one_shot": (1, n, 2 * n, (p - 1) * n, tokens),
        "two_shot": (2, n, 0, least, tokens),
        "user_buffers": (2, 0, 0, least, tokens // p),
    }
    for name, counts in expected.items():
        assert traffic_of(get_strategy(name), ranks=p, tokens=tokens, hidden=64, dtype="bfloat16") == counts


@pytest.mark.parametrize("name", EXECUTED)
def test_the_ranks_copy_and_normalise_what_is_claimed(world, name):
    def observe(rank):
        from collviz.inference.seams import open_seam, shared_buffer

        seen = {"staged": 0, "normalised": 0}

        class Watch(TorchDispatchMode):
            def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
                if function.overloadpacket is torch.ops.aten.copy_:
                    seen["staged"] += arguments[0].nbytes
                elif function.overloadpacket is torch.ops.aten.linalg_vector_norm:
                    seen["normalised"] += len(arguments[0])
                elif function.overloadpacket is torch.ops.aten.mm:
                    seen["direct"] = keywords["out"].data_ptr() == buffer.data_ptr()
                return function(*arguments, **keywords or {})

        buffer = shared_buffer(rank, TOKENS, HIDDEN, torch.float32)
        seam = open_seam(get_strategy(name), torch.ones(TOKENS, HIDDEN), rank, buffer)
        arguments = torch.ones(TOKENS, 4), torch.ones(HIDDEN, 4), torch.ones(HIDDEN)
        with Watch():
            seam(*arguments)
        return seen

    seen = world.call(observe)
    claimed = traffic_of(get_strategy(name), ranks=3, tokens=TOKENS, hidden=HIDDEN, dtype="float32")
    assert seen[0] == {
        "staged": claimed.staged,
        "normalised": claimed.normalised,
        "direct": not claimed.staged,
    }
    assert sum(rank["normalised"] for rank in seen) == TOKENS * (1 if name == "user_buffers" else 3)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_every_strategy_is_timed_at_every_size_and_ends_with_the_same_bits_everywhere(world, dtype):
    bench = bench_strategies(world, tokens=[7, 1], hidden=HIDDEN, dtype=dtype, repeats=2)
    assert [(t.tokens, t.strategy) for t in bench.timings] == [
        (tokens, name) for tokens in (1, 7) for name in ("ring", "one-shot", "two-shot", "user buffers")
    ]
    assert all(timing.seconds > 0 and timing.same_bits for timing in bench.timings)
    assert "measured" in str(bench)
    assert "measured" in bench._repr_html_()


def test_an_emulated_network_is_called_so():
    with cv.World(2, distributed=True, network="tcp-10g", slowdown=10, timeout=120) as slow:
        bench = bench_strategies(slow, "ring", tokens=1, hidden=HIDDEN, repeats=1)
    assert bench.kind == "emulated"


def test_a_wrong_algorithm_is_not_timed(world):
    @cv.algorithm("allreduce")
    def nothing(comm, data):
        pass

    with pytest.raises(cv.RunError, match="nothing gives the wrong sum"):
        bench_strategies(world, [nothing], tokens=2, hidden=HIDDEN)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tokens": []}, "at least one"),
        ({"tokens": 0}, "tokens must be at least 1"),
        ({"tokens": 10**9}, "memory"),
        ({"strategies": ["ub", "user-buffers"]}, "both called user buffers"),
    ],
)
def test_bad_input_is_named(world, arguments, message):
    with pytest.raises(cv.InputError, match=message):
        bench_strategies(world, **arguments)
