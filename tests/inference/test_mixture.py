"""The decoder with experts against transformers' Mixtral, and spread over ranks against the whole."""

import numpy as np
import pytest
import torch

import collviz as cv
from collviz.inference.mixture import Mixture
from collviz.inference.shard import layer_weights

PROMPTS = ["The cat", "2+2 = 4", "def f()", "Bonjour", "aaaaaaa"]
SMALL = {"hidden": 32, "heads": 4, "intermediate": 24, "experts": 8}


@pytest.fixture
def world(shared_world):
    return shared_world(4, distributed=True)


def mixtral_with_weights_of(decoder):
    transformers = pytest.importorskip("transformers")
    shape = decoder.architecture
    config = transformers.MixtralConfig(
        hidden_size=shape.hidden,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.kv_heads,
        intermediate_size=shape.intermediate,
        vocab_size=shape.vocabulary,
        num_local_experts=shape.experts,
        num_experts_per_tok=shape.top_k,
        rms_norm_eps=1e-6,
        rope_theta=10_000.0,
    )
    model = transformers.MixtralForCausalLM(config).eval()
    model.load_state_dict(decoder.weights)
    return model


@pytest.mark.parametrize(
    ("shape", "split", "strategy"),
    [
        ({}, False, None),
        ({}, True, None),
        ({"experts": 6, "top_k": 3}, True, "ring"),
        ({"experts": 5, "top_k": 1}, True, "user_buffers"),
    ],
)
def test_the_logits_tokens_and_choices_are_those_of_transformers(world, shape, split, strategy):
    decoder = cv.Decoder(**SMALL | shape)
    run = decoder.generate(PROMPTS, steps=3, world=world if split else None, strategy=strategy)
    with torch.no_grad():
        expected = mixtral_with_weights_of(decoder)(run.tokens, output_router_logits=True)
    torch.testing.assert_close(run.logits, expected.logits, atol=5e-5, rtol=0)
    assert torch.equal(run.tokens[:, 7:], expected.logits[:, 6:-1].argmax(dim=-1))
    chosen = expected.router_logits[1].topk(decoder.architecture.top_k).indices.unflatten(0, (5, 10))
    assert run.routing(1).chosen.tolist() == chosen[:, :7].flatten(0, 1).tolist()
    assert run.routing(1, step=2).chosen.tolist() == chosen[:, 8].tolist()
    assert "".join(run.routing().labels) == "".join(PROMPTS)
    assert run.ok


@pytest.mark.parametrize("strategy", [None, "two_shot"])
def test_experts_and_ranks_that_get_no_tokens(world, strategy):
    decoder, favour = cv.Decoder(**SMALL, dtype="float64"), {2: 50, 3: 50}
    run = decoder.generate("Hi", steps=2, world=world, strategy=strategy, favour=favour)
    assert run.routing().loads == [0, 4, 0, 0]
    torch.testing.assert_close(run.logits, decoder.generate("Hi", steps=2, favour=favour).logits)
    assert run.difference < 1e-12


def test_the_routing_has_the_tables_that_the_ranks_used(world, tmp_path):
    @cv.algorithm("alltoallv")
    def at_once(comm, data, *, counts=None):
        p, r = comm.size, comm.rank
        if r == 0:
            with open(tmp_path / "tables", "a") as file:
                print([list(row) for row in counts], file=file)
        outgoing, incoming = data.split(counts[r]), data.split([row[r] for row in counts])
        with comm.step():
            comm.copy(outgoing[r], into=incoming[r])
            for peer in set(range(p)) - {r}:
                comm.send(outgoing[peer], to=peer)
                comm.recv(incoming[peer], source=peer)

    run = cv.Decoder(**SMALL, layers=1).generate(PROMPTS, steps=0, world=world, alltoallv=at_once)
    table, used = np.array(run.routing().counts), (tmp_path / "tables").read_text()
    assert run.ok and "at_once" in run.headline
    assert str((32 * table).tolist()) in used and str((32 * table.T).tolist()) in used
    assert table.sum(axis=1).tolist() == [28, 14, 14, 14]
    assert f" {2 * (70 - table.trace())} " in str(run)


def test_an_alltoallv_that_is_wrong_gives_wrong_logits_and_one_that_hangs_is_explained(world):
    @cv.algorithm("alltoallv")
    def keeps_them(comm, data, *, counts=None):
        pass

    @cv.algorithm("alltoallv")
    def all_send(comm, data, *, counts=None):
        comm.send(data[:1], to=(comm.rank + 1) % comm.size)
        comm.recv(data[:1], source=(comm.rank - 1) % comm.size)

    decoder = cv.Decoder(**SMALL)
    assert not decoder.generate(PROMPTS, steps=0, world=world, alltoallv=keeps_them).ok
    with pytest.raises(cv.AlgorithmError, match=r"(?i)deadlock"):
        decoder.generate(PROMPTS, world=world, alltoallv=all_send)


def test_a_near_tie_that_rounding_turns_is_no_error(world):
    prompts = np.random.default_rng(0).integers(256, size=(8, 32))
    decoder = cv.Decoder(**SMALL, dtype="bfloat16")
    run, alone = (
        decoder.generate(prompts, steps=0, world=world, strategy="ring"),
        decoder.generate(prompts, steps=0),
    )
    assert (np.sort(run.routing(1).chosen) != np.sort(alone.routing(1).chosen)).any()
    assert run.ok


def test_a_precedent_does_not_excuse_a_wrong_choice():
    decoder = cv.Decoder(**SMALL)
    weights, rows = layer_weights(decoder.architecture, decoder.weights)[0], decoder.weights["lm_head.weight"]
    free = Mixture(decoder.architecture, weights, torch.zeros(8))
    led = Mixture(decoder.architecture, weights, torch.zeros(8), torch.tensor([[0, 1]] * len(rows)))
    assert torch.equal(free(rows), led(rows))


@pytest.mark.parametrize(
    ("shape", "call", "message"),
    [
        ({"top_k": 9}, {}, "top_k"),
        ({"experts": 0, "top_k": 2}, {}, "Also give experts"),
        ({"experts": 0}, {"favour": {0: 1}}, "for a mixture of experts"),
        ({"experts": 3}, {}, "at least 4 experts"),
        ({}, {"favour": {8: 1}}, "expert in favour"),
        ({}, {"favour": 3}, "favour maps"),
        ({}, {"favour": {0: float("nan")}}, "favour maps"),
        ({}, {"alltoallv": "alltoall/pairwise"}, "needs an alltoallv"),
        ({}, {"alltoallv": "alltoallv/scattered", "world": None}, "Also give world"),
        ({}, {"prompt": ["ab", "c"]}, "equal length"),
    ],
)
def test_bad_input_is_named(world, shape, call, message):
    with pytest.raises(cv.InputError, match=message):
        cv.Decoder(**SMALL | shape).generate(**{"prompt": "Hi", "world": world} | call)
