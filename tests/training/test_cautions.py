"""The tuner recommends only what can train, on the GPU that the cluster has."""

import json

import pytest

import collviz as cv
from tests.support.cli import collviz

WRONG = """import collviz as cv
@cv.algorithm("allreduce")
def half(comm, data):
    cv.get_algorithm("reduce_scatter/ring")(comm, data)
@cv.algorithm("allreduce")
def short(comm, data):
    cv.get_algorithm("allreduce/ring")(comm, data[:4096])
"""


@cv.algorithm("allreduce")
def short(comm, data):
    cv.get_algorithm("allreduce/ring")(comm, data[:4096])


def written(explorer):
    return [text.get_text() for axes in explorer.figure.axes for text in axes.texts if text.get_visible()]


@pytest.mark.parametrize(("network", "gpu"), [("dgx-a100", "a100"), ("aws-p5", "h100"), ("dgx-b200", "b200")])
def test_shapes_are_modelled_for_the_cluster_s_gpu(network, gpu):
    expected = cv.tune(cv.profile("resnet-50", gpu=gpu, batch=8), network=network, nodes=2)
    command = "resnet-50", "--batch", 8, "--nodes", 2, "--json", "--network"
    assert collviz("tune", *command, network).json["best_seconds"] == expected.best_seconds
    assert (
        collviz("compare", *command, f"aws-p4d,{network}").json["networks"][1]["seconds"]
        == expected.best_seconds
    )
    assert not expected.warnings


def test_a_fit_has_the_gpu_of_the_hardware_that_it_was_given():
    rows = [(4**k, 2e-5 + 4**k / 130e9) for k in range(4, 16)]
    fit = cv.fit(rows, ranks=8, nodes=1, hardware="aws-p4d")
    assert "A100" in cv.tune("resnet-50", network=fit, ranks=8).profile.hardware


def test_the_explorer_changes_the_gpu_with_the_network():
    explorer = cv.explore_buckets(network=["dgx-a100", "dgx-h100"])
    assert "Model: GPT-2, modelled for one A100" in explorer._picture.caption
    explorer.set(model="ResNet-50", network="dgx-h100")
    assert "Model: ResNet-50, modelled for one H100" in explorer._picture.caption


def test_a_gpu_that_the_cluster_lacks_is_said_first():
    assert str(cv.tune("resnet-50", gpu="h100", network="dgx-a100", nodes=2)).startswith(
        "⚠ The GPU does not match"
    )
    assert not cv.tune("resnet-50", gpu="h200", network="dgx-h100", nodes=2).warnings


def test_a_model_that_does_not_fit_gets_no_cap():
    tuning = cv.tune("llama-3-8b", network="dgx-h100", nodes=2)
    assert str(tuning).startswith("✗ Llama-3-8B would not fit") and not tuning.fits
    assert "DistributedDataParallel" not in str(tuning) + tuning._repr_html_() + json.dumps(tuning.lines)
    compared = cv.compare("llama-3-8b", networks=["dgx-h100", "dgx-b200"], nodes=2)
    assert [row[-1] for row in compared.rows()] == ["would not fit", "baseline"]


def test_the_lines_and_the_shading_agree_with_the_words():
    seen = set()
    for model in ("gpt-2", "resnet-50"):
        for network in ("dgx-a100", "infiniband-ndr", "tcp-25g", "roce-100g"):
            tuning = cv.tune(model, network=network, ranks=16)
            assert ("bucket_cap_mb" in tuning.lines["ddp"]) == ("Set the cap" in str(tuning))
            for cap, seconds in tuning.curve:
                shaded = any(low <= cap <= high for low, high in tuning.near_ranges)
                assert shaded == (seconds <= 1.02 * tuning.best_seconds)
            seen.add((tuning.keeps_default and tuning.gain > 0, len(tuning.near_ranges) > 1))
    assert (True, True) in seen


@pytest.mark.parametrize("command", ["tune", "compare"])
@pytest.mark.parametrize("name", ["half", "short"])
def test_a_wrong_algorithm_is_marked_first_and_fails_the_command(tmp_path, command, name):
    (tmp_path / "wrong.py").write_text(WRONG)
    words = (
        command,
        "resnet-50",
        "--network",
        "nvlink4",
        "-p",
        4,
        "--algorithm",
        f"{tmp_path}/wrong.py:{name}",
    )
    text, data = collviz(*words), collviz(*words, "--json")
    assert text.status == data.status == 1 and json.loads(data.out)["correct"] is False
    assert text.out.startswith(f"✗ {name} is wrong") and "bucket_cap_mb" not in text.out + data.out


def test_the_verdict_is_for_the_buckets_in_hand():
    tiny = cv.toy_model(layers=2, layer_size="1KiB", backward="1ms")
    assert cv.tune(tiny, network="nvlink4", ranks=4, algorithm=short).correct
    tuning = cv.tune("resnet-50", network="nvlink4", ranks=4, algorithm=short)
    card = tuning._repr_html_()
    assert not tuning.correct and card.index("short is wrong") < card.index("No cap is recommended")
    words = written(cv.explore_buckets(tuning))
    assert "No cap is recommended: the algorithm is wrong" in words and "best explicit cap" not in words


def test_verifying_marks_a_wrong_algorithm():
    import torch

    tuning = cv.tune(torch.nn.Linear(128, 128), torch.ones(2, 128), algorithm=short, verify=1)
    assert not tuning.correct and str(tuning).startswith("✗ short is wrong")


def test_verifying_leaves_the_answer_for_a_named_network_to_a_profile_taken_alone(monkeypatch):
    import torch

    from collviz.training.profiles import profiling

    alone = cv.toy_model(layers=2, layer_size="1KiB", backward="1ms")
    monkeypatch.setattr(profiling, "profile", lambda *_, **__: alone)
    tuning = cv.tune(torch.nn.Linear(4, 4), torch.ones(2, 4), network="tcp-10g", ranks=2, verify=1)
    assert tuning.profile is alone and tuning.trials
