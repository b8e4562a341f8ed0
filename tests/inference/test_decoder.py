"""The decoder against transformers' Qwen2, and the split decoder against the whole one."""

import pytest
import torch

import collviz as cv
from collviz import Decoder
from collviz.inference.shard import Shard
from collviz.inference.strategies import EXECUTED

PROMPTS = [[3, 1, 4, 1, 5, 9, 2], [2, 7, 1, 8, 2, 8, 1], [1, 6, 1, 8, 0, 3, 3]]


@pytest.fixture(scope="module")
def world():
    with cv.World(4, distributed=True, timeout=120) as ranks:
        yield ranks


def qwen2_with_weights_of(decoder):
    transformers = pytest.importorskip("transformers")
    shape = decoder.architecture
    config = transformers.Qwen2Config(
        hidden_size=shape.hidden,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.kv_heads,
        intermediate_size=shape.intermediate,
        vocab_size=shape.vocabulary,
    )
    model = transformers.Qwen2ForCausalLM(config).eval()
    model.load_state_dict(decoder.weights)
    return model


@pytest.mark.parametrize("strategy", [None, *EXECUTED])
def test_prefill_and_decode_give_the_logits_and_tokens_of_transformers(world, strategy):
    decoder = Decoder(seed=1)
    run = decoder.generate(PROMPTS, steps=5, world=strategy and world, strategy=strategy)
    with torch.no_grad():
        expected = qwen2_with_weights_of(decoder)(run.tokens).logits
    torch.testing.assert_close(run.logits, expected, atol=5e-5, rtol=0)
    assert run.tokens[:, :7].tolist() == PROMPTS
    assert torch.equal(run.tokens[:, 7:], expected[:, 6:-1].argmax(dim=-1))
    assert run.ok
    assert run.same_bits


@pytest.mark.parametrize("strategy", EXECUTED)
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
def test_every_dtype_agrees_within_its_rounding(world, strategy, dtype):
    run = Decoder(dtype=dtype).generate("Hello", steps=2, world=world, strategy=strategy)
    assert run.logits.dtype == getattr(torch, dtype)
    assert run.difference < {"bfloat16": 0.15, "float16": 0.02, "float64": 1e-12}[dtype]
    assert run.ok
    assert run.same_bits


@pytest.mark.parametrize("kv_heads", [1, 2, 4, 8])
def test_kv_heads_are_split_or_copied(world, kv_heads):
    decoder = Decoder(kv_heads=kv_heads, intermediate=101, layers=1)
    assert decoder.generate(PROMPTS, steps=1, world=world, strategy="user_buffers").difference < 1e-4


def test_a_shard_keeps_to_the_device_of_its_weights():
    decoder = Decoder()
    shard = Shard(decoder.architecture, {name: w.to("meta") for name, w in decoder.weights.items()}, 1, 4)
    tokens, logits = shard.generate(torch.tensor(PROMPTS, device="meta"), 2)
    assert (tokens.is_meta, logits.is_meta, logits.shape) == (True, True, (3, 9, 256))


def test_three_ranks_on_gloo():
    decoder = Decoder(hidden=48, heads=6, kv_heads=3)
    with cv.World(3, backend="gloo", timeout=120) as three:
        for strategy in ("ub", "allreduce/rabenseifner"):
            assert decoder.generate("Hello", steps=1, world=three, strategy=strategy).difference < 1e-4


def test_there_are_two_allreduces_to_a_layer_whatever_the_kv_heads(world):
    for kv_heads in (1, 8):
        prefill, decode = Decoder(layers=3, kv_heads=kv_heads).generate(PROMPTS, steps=4, world=world).phases
        assert (prefill.allreduces, prefill.size) == (6, 21 * 128 * 4)
        assert (decode.allreduces, decode.size) == (24, 3 * 128 * 4)


def test_an_algorithm_that_adds_in_another_order_on_each_rank_is_right_but_not_identical(world):
    @cv.algorithm("allreduce")
    def own_first(comm, data):
        with comm.step():
            for peer in set(range(comm.size)) - {comm.rank}:
                comm.send(data, to=peer)
                comm.recv(data, source=peer, reduce=True)

    run = Decoder().generate(PROMPTS, world=world, strategy=own_first)
    assert run.ok
    assert not run.same_bits


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_wrong_algorithm_gives_wrong_logits(world, dtype):
    @cv.algorithm("allreduce")
    def pairs_only(comm, data):
        with comm.step():
            comm.send(data, to=comm.rank ^ 1)
            comm.recv(data, source=comm.rank ^ 1, reduce=True)

    run = Decoder(dtype=dtype).generate(PROMPTS, world=world, strategy=pairs_only)
    assert not run.ok
    assert "are not the unsplit model" in run._repr_html_()


def test_a_deadlock_is_explained_before_anything_runs(world):
    @cv.algorithm("allreduce")
    def everyone_sends(comm, data):
        comm.send(data, to=(comm.rank + 1) % comm.size)
        comm.recv(data, source=(comm.rank - 1) % comm.size, reduce=True)

    with pytest.raises(cv.AlgorithmError, match=r"(?i)deadlock"):
        Decoder().generate("Hi", world=world, strategy=everyone_sends)


@pytest.mark.parametrize(
    ("shape", "call", "message"),
    [
        ({"hidden": 48, "heads": 6}, {}, "6 heads do not split 4 ways. It splits over 1, 2 or 6 ranks"),
        ({"hidden": 48, "heads": 12, "kv_heads": 3}, {}, "3 KV heads can be neither split nor copied"),
        ({"hidden": 100}, {}, "multiple of 16"),
        ({"kv_heads": 3}, {}, "cannot share"),
        ({"dtype": "int32"}, {}, "not int32"),
        ({"hidden": 800_000}, {}, "memory"),
        ({}, {"strategy": "two_shoot"}, "Did you mean 'two_shot'"),
        ({}, {"strategy": "nvls"}, "cannot run here"),
        ({}, {"strategy": "allgather/ring"}, "needs an allreduce"),
        ({}, {"strategy": "ring", "world": None}, "Also give world"),
        ({}, {"world": 4}, "Expected a World"),
        ({}, {"world": 0}, "Expected a World"),
        ({}, {"prompt": ""}, "empty"),
        ({}, {"prompt": [[1], [1, 2]]}, "equal length"),
        ({}, {"prompt": [0.5]}, "token numbers"),
        ({}, {"prompt": [256]}, "from 0 to 255"),
        ({}, {"steps": 8192}, "limit is 8,192"),
    ],
)
def test_bad_input_is_named(world, shape, call, message):
    with pytest.raises(cv.InputError, match=message):
        Decoder(**shape).generate(**{"prompt": "Hi", "world": world} | call)
