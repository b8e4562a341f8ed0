"""Split models on real ranks, against the unsplit model; and that against torch's own layers and Adam."""

import json

import pytest
import torch
from torch import nn

import collviz as cv
from collviz.training.parallel.running import model
from collviz.training.parallel.running.task import SCHEMES, VOCABULARY, Task
from collviz.training.parallel.running.trainer import LEARNING_RATE, Trainer

RANKS, WIDTH, SEQUENCE, BATCH = 4, 4, 4, 8
TINY = {
    "steps": 2,
    "layers": 2,
    "width": WIDTH,
    "heads": 4,
    "batch": BATCH,
    "sequence": SEQUENCE,
    "experts": 8,
}
LAYERS = {"gpipe": 4, "1f1b": 4, "interleaved": 8}
# In bytes, of float64.
UNITS = [8 * WIDTH * n for n in (VOCABULARY + SEQUENCE, 12 * WIDTH + 2, 12 * WIDTH + 2, VOCABULARY + 1)]
MODEL, ACTIVATION = sum(UNITS), 8 * BATCH * SEQUENCE * WIDTH
RING = (RANKS - 1) / RANKS


@pytest.fixture(scope="module")
def train(shared_world):
    world = shared_world(RANKS, distributed=True)
    return lambda scheme, **options: cv.train_split(scheme, world, **TINY | options)


@pytest.fixture(scope="module")
def runs(train):
    return {scheme: train(scheme, layers=LAYERS.get(scheme, 2)) for scheme in SCHEMES}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_split_model_trains_as_the_unsplit_one(runs, scheme):
    run = runs[scheme]
    assert run.equal and max(run.differences.values()) < 1e-11
    assert run.losses == pytest.approx(run.unsplit_losses, abs=1e-12)
    assert str(run).startswith("✓ ")


def test_the_unsplit_model_is_torchs_transformer_under_torchs_adam():
    task = Task("data", 1, 3, 1, 8, 2, 3, 5, 0, 1, 1)
    ours = Trainer(task, type("Alone", (), {"block": None}))
    embedding, unit, head = model.new_model(task)
    layer = nn.TransformerEncoderLayer(8, 2, 32, 0.0, "gelu", norm_first=True, bias=False).double()
    layer.load_state_dict(
        {
            "self_attn.in_proj_weight": unit["qkv"].transpose(0, 1).flatten(0, 2),
            "self_attn.out_proj.weight": unit["out"].flatten(0, 1).T,
            "linear1.weight": unit["up"],
            "linear2.weight": unit["down"].T,
            "norm1.weight": unit["attention_norm"],
            "norm2.weight": unit["mlp_norm"],
        }
    )
    ends = [weight.requires_grad_() for weight in model.tensors([embedding, head])]
    adam = torch.optim.Adam([*ends, *layer.parameters()], LEARNING_RATE)
    for step in range(task.steps):
        tokens, targets = model.new_batch(task, step)
        x = layer(model.embed(embedding, tokens), torch.ones(5, 5, dtype=torch.bool).triu(1))
        loss = model.loss(head, x, targets)
        adam.zero_grad()
        loss.backward()
        adam.step()
        assert ours.step(tokens, targets) == pytest.approx(loss.item(), abs=1e-12)
    torch.testing.assert_close(ours.own[1]["up"], layer.linear1.weight, atol=1e-12, rtol=0)


@pytest.mark.parametrize(
    ("scheme", "weights", "gradients", "optimiser", "moved"),
    [
        ("data", MODEL, MODEL, 2 * MODEL, 2 * MODEL),
        ("zero1", MODEL, MODEL, 2 * MODEL / RANKS, 2 * MODEL),
        ("zero2", MODEL, None, 2 * MODEL / RANKS, 2 * MODEL),
        ("zero3", MODEL / RANKS + max(UNITS), None, 2 * MODEL / RANKS, 3 * MODEL),
    ],
)
def test_zero_holds_and_sends_what_its_paper_says(runs, scheme, weights, gradients, optimiser, moved):
    # Backward goes from the last unit, and holds one whole gradient beside the shards so far.
    gradients = gradients or max(unit + sum(UNITS[i:]) / RANKS for i, unit in enumerate(UNITS))
    run = runs[scheme]
    for held, sent in zip(run.held, run.sent, strict=True):
        assert (held["weights"], held["gradients"], held["optimiser"]) == (weights, gradients, optimiser)
        assert sum(sent.values()) == moved * RING
    assert run.unsplit_held["gradients"] == run.unsplit_held["weights"] == MODEL


def test_sequence_parallelism_sends_the_same_activations_and_keeps_fewer(runs):
    tensor, sequence = runs["tensor"], runs["sequence"]
    assert tensor.calls == {"allreduce": 4 * TINY["layers"]}
    volume = 4 * TINY["layers"] * 2 * RING * ACTIVATION
    assert (
        tensor.sent[0]["allreduce"]
        == sequence.sent[0]["allgather"] + sequence.sent[0]["reduce_scatter"]
        == volume
    )
    assert (
        sequence.held[0]["activations"] < tensor.held[0]["activations"] < tensor.unsplit_held["activations"]
    )


def test_pipelines_keep_and_pass_on_what_their_paper_says(runs):
    # Each chunk is one layer here, and the middle ranks have neither embedding nor head.
    one = runs["gpipe"].held[1]["activations"] / 8
    for rank in (1, 2):
        assert runs["1f1b"].held[rank]["activations"] == (RANKS - rank) * one
        assert runs["interleaved"].held[rank]["activations"] == (RANKS + 2 * (RANKS - 1 - rank) + 1) * one
    for scheme, crossings in {
        "gpipe": [1, 2, 2, 1],
        "1f1b": [1, 2, 2, 1],
        "interleaved": [3, 4, 4, 3],
    }.items():
        assert [sent["alltoallv"] / ACTIVATION for sent in runs[scheme].sent] == crossings


def test_an_order_that_deadlocks_is_refused(train):
    with pytest.raises(cv.InputError, match=r"deadlocks.*cannot start B0"):
        train(lambda stage, stages, m: [(way, i) for way in "BF" for i in range(m)], layers=4)


def test_a_schedule_of_ones_own_trains_with_its_own_chunks_and_a_split_backward(train):
    def v_shaped(stage, stages, m):
        down, up = stage, 2 * stages - 1 - stage
        turns = [("F", down), ("F", up), ("B", up), ("B", down), ("W", up), ("W", down)]
        return [(way, i, chunk) for way, chunk in turns for i in range(m)]

    run = train(v_shaped, layers=8, micro_batches=2)
    assert run.equal
    assert [sent["alltoallv"] / ACTIVATION for sent in run.sent] == [2, 4, 4, 2]
    spans = run.timeline.spans
    assert {abs(spans[a].rank - spans[b].rank) for a, b in run.timeline.feeds} == {0, 1}


def test_experts_take_four_all_to_alls_a_layer_and_may_get_no_tokens(runs, train):
    assert runs["expert"].calls["alltoallv"] == 4 * TINY["layers"]
    # With one number for a token, the norm makes all alike, and all choose the same two experts.
    assert train("expert", width=1, heads=1, batch=4, sequence=1, layers=1, steps=1).equal


def test_zero_pads_what_does_not_divide(train):
    assert train("zero3", width=3, heads=1, sequence=3, layers=1).equal


@cv.algorithm("allgather")
def direct(comm, data, *, forget=None):
    blocks = data.split(comm.size)
    with comm.step():
        for peer in set(range(comm.size)) - {comm.rank}:
            if comm.rank != forget:
                comm.send(blocks[comm.rank], to=peer)
            if peer != forget:
                comm.recv(blocks[peer], source=peer)


@cv.algorithm("allreduce")
def idle(comm, data):
    pass


def test_a_learners_collective_is_used_and_an_unused_one_is_named(train):
    run = train("zero3", allgather=direct, allreduce=idle, layers=1)
    assert run.equal and "direct" in str(run)
    assert str(run).startswith("⚠ idle was not tried")


def test_a_wrong_collective_stops_with_the_checkers_explanation(train):
    with pytest.raises(cv.AlgorithmError, match="direct") as raised:
        train("zero3", allgather=direct.options(forget=2))
    assert raised.value.problem.kind == cv.check(direct.options(forget=2), RANKS).problems[0].kind


def test_the_comparison_can_fail(train):
    run = train("data", allreduce=idle, allow_wrong=True, steps=1)
    assert not run.equal and str(run).startswith("✗ idle is wrong") and "did not give" in str(run)
    assert (
        run.differences["losses"] < 1e-12
        and min(run.differences["gradients"], run.differences["weights"]) > 1e-3
    )
    run = train("zero3", allgather=cv.algorithm("allgather")(idle.function), allow_wrong=True, steps=1)
    assert not run.equal and json.dumps(run.report().json(), allow_nan=False)
    assert not train(
        "tensor", allreduce=cv.get_algorithm("allreduce/ring").options(wire="bfloat16"), steps=1
    ).equal


@pytest.mark.parametrize(
    ("scheme", "options", "reason"),
    [
        ("zero2", {"batch": 6}, "batch is 6, .* 4 ranks"),
        ("tensor", {"heads": 2}, "heads is 2, .* 4 ranks"),
        ("tensor", {"width": 6}, "width is 6, .* 4 heads"),
        ("sequence", {"sequence": 5}, "sequence is 5, .* 4 ranks"),
        ("gpipe", {}, "layers is 2, .* 4 stages"),
        ("1f1b", {"layers": 4, "micro_batches": 3}, "batch is 8, .* 3 micro-batches"),
        ("interleaved", {"layers": 4}, "layers is 4, .* 8 stages"),
        ("interleaved", {"layers": 8, "micro_batches": 2}, "micro_batches is 2, .* 4 ranks"),
        ("expert", {"experts": 6}, "experts is 6, .* 4 ranks"),
        ("data", {"width": 4096}, "smaller"),
        ("data", {"allreduce": "allgather/ring"}, "performs allgather"),
        ("zero-3", {}, "Did you mean 'zero3'"),
    ],
)
def test_an_impossible_split_is_refused_with_the_reason(train, scheme, options, reason):
    with pytest.raises(cv.InputError, match=reason):
        train(scheme, **options)
