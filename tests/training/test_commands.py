"""The four commands, and what they say to bad input."""

import pytest

from tests.support.cli import collviz

HEAD = "import torch\nfrom torch import nn\nlayer, x = nn.Linear(4, 2), torch.ones(3, 4)\n"


def model_file(folder, body):
    (folder / "model.py").write_text(f"{HEAD}{body}\n")
    return f"{folder}/model.py:make"


def test_profile_then_explore_the_file(tmp_path):
    model, saved = (
        model_file(tmp_path, "def make():\n    print('hello')\n    return layer, x"),
        tmp_path / "p.json",
    )
    assert "measured on a CPU" in collviz("profile", model, "-o", saved).out
    expected = [{"bytes": 8, "parameters": ["bias"]}, {"bytes": 32, "parameters": ["weight"]}]
    for source in (model, saved):
        assert collviz("buckets", source, "--cap", 0, "--json").json["buckets"] == [
            b | {"dtype": "float32"} for b in expected
        ]
    result = collviz("tune", saved, "--ranks", 4, "--latency", "1ms", "--bandwidth", "1GB/s", "--json").json
    times = {point["cap_mb"]: point["seconds"] for point in result["curve"]}
    assert times[result["best_cap_mb"]] == min(times.values()) > 2e-3


def test_tune_and_compare_agree_and_read_well():
    tuned = collviz("tune", "gpt2", "--nodes", 4, "--network", "aws-p4d", "--gpu", "a100", "--json").json
    command = "compare", "gpt2", "--nodes", 4, "--network", "aws-p4d,dgx-a100", "--gpu", "a100"
    slow, fast = collviz(*command, "--json").json["networks"]
    assert (slow["ranks"], slow["best_cap_mb"], slow["seconds"]) == (
        32,
        tuned["best_cap_mb"],
        tuned["best_seconds"],
    )
    assert fast["premium"] > slow["premium"] == 0
    assert "4 nodes of 8 ranks" in collviz(*command).out
    text = collviz("tune", "resnet-50", "--ranks", 8, "--network", "nvlink4").out
    assert all(
        words in text
        for words in ["modelled", "within 2%", "square-root", "ddp_find_unused_parameters=False"]
    )


@pytest.mark.parametrize(
    ("body", "cause", "mend"),
    [
        ("import no_such_module", "line 4, fails on import", "no_such_module"),
        ("def make(): return 1 / 0", "make() fails with ZeroDivisionError", "line 4"),
        ("def make(size): pass", "must take no arguments", "(model, inputs)"),
        ("def make(): return layer", "returns a Linear module", "(model, inputs)"),
        ("def make(): return x, layer", "returns (float32[3, 4], a Linear module)", "Module first"),
        ("def make(): return layer, torch.ones(3, 5)", "float32[3, 5]", "Check their shapes"),
        ("def make(): return layer, {'text': x}", "{text: float32[3, 4]}", "model(**inputs)"),
        ("def make(): return layer, x, x", "loss_fn must be a function", "lambda outputs"),
        ("def make(): return layer, x, nn.MSELoss()", "loss_fn fails", "Bind any targets"),
        ("def make(): return layer, x, torch.relu", "not float32[3, 2]", ".mean()"),
        ("def make(): return layer, x, lambda y: y.sum().detach()", "no gradient", ".detach()"),
        ("def make(): return nn.ReLU(), x", "nothing to train", "nn.ModuleList"),
        ("def make(): return layer.requires_grad_(False), x", "nothing to train", ".requires_grad_()"),
        ("def make(): return nn.LazyLinear(2), x", "lazy layers", "Run one batch"),
        ("def make(): return layer.to('meta'), x", "meta device", "name a GPU"),
        (
            "layer.forward = lambda x: {'top': x.argmax()}\ndef make(): return layer, x",
            "no obvious loss",
            "loss_fn",
        ),
    ],
)
def test_a_bad_model_gets_its_cause_and_its_mend(tmp_path, body, cause, mend):
    result = collviz("profile", model_file(tmp_path, body), "-o", tmp_path / "p.json")
    assert (result.status, result.out) == (2, "") and cause in result.err and mend in result.err
    assert not (tmp_path / "p.json").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("buckets resnet-5", "Did you mean 'resnet-50'"),
        ("buckets gpt2 --cap -1", "not negative"),
        ("buckets missing.json", "Cannot read missing.json"),
        ("profile gpt2 --gpu h10", "Did you mean 'h100'"),
        ("profile mlp --batch 4", "batch does not apply"),
        ("profile gpt2 -o model.py", "end in .json"),
        ("tune gpt2 --network dgx-h100", "how many ranks"),
        ("tune gpt2 --ranks 100000", "Name a network"),
        ("tune gpt2 --ranks 2 --verify", "needs the model itself"),
        ("tune gpt2 --ranks 2 --network pcie4 --algorithm allgather/ring", "needs an allreduce"),
        ("tune gpt2 --ranks 2 --network pcie4 --accumulation 0", "at least 1"),
        ("compare gpt2 --nodes 2 --network dgx-h100,dgx-h10", "Did you mean"),
    ],
)
def test_bad_arguments(command, message):
    result = collviz(*command.split())
    assert result.status == 2 and message in result.err
