"""The model of parallel training against closed forms, and the planner."""

import json
from collections import Counter
from dataclasses import replace

import pytest

import collviz as cv
from collviz.models.architectures import get_architecture
from collviz.training.parallel.groups import Group
from collviz.training.parallel.memory import kept_by_layer
from collviz.training.parallel.pipelines import passes
from collviz.training.parallel.settings import settings_for
from tests.support.cli import collviz

GPT = {
    "model_type": "gpt2",
    "n_embd": 4096,
    "n_layer": 24,
    "n_head": 32,
    "vocab_size": 1,
    "n_positions": 2048,
}
MIXTRAL = {
    "model_type": "mixtral",
    "hidden_size": 4096,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "intermediate_size": 14336,
    "vocab_size": 32000,
    "num_local_experts": 8,
    "num_experts_per_tok": 2,
}
LLAMA = get_architecture("llama-3-8b")


def estimate(model=GPT, **arguments):
    return cv.estimate_training(model, **{"network": "dgx-h100", "ranks": 8, "sequence": 2048, **arguments})


@pytest.fixture
def bytes_for_seconds(monkeypatch):
    """Each collective takes a second for each byte that a ring would send."""

    def sent(group, job, collective, size):
        return size * (group.ranks - 1) / group.ranks * (2 if collective == "allreduce" else 1)

    monkeypatch.setattr(Group, "seconds", sent)


@pytest.mark.parametrize(("schedule", "virtual"), [("gpipe", 1), ("1f1b", 1), ("1f1b", 2), ("1f1b", 3)])
@pytest.mark.parametrize("micro_batches", [4, 8, 40])
def test_the_bubble_is_narayanans(monkeypatch, schedule, virtual, micro_batches):
    monkeypatch.setattr(Group, "seconds", lambda *_: 0.0)
    parts = estimate(
        ranks=4, pipeline=4, virtual_stages=virtual, schedule=schedule, global_batch=micro_batches
    ).parts
    assert parts["bubble"] / parts["compute"] == pytest.approx(3 / (virtual * micro_batches), rel=0.02)


@pytest.mark.parametrize(
    ("layout", "alive"), [({"schedule": "gpipe"}, [4, 4]), ({}, [2, 1]), ({"virtual_stages": 2}, [5, 3])]
)
def test_stages_hold_as_many_micro_batches_as_pytorchs(layout, alive):
    layout = estimate(ranks=2, pipeline=2, global_batch=4, **layout).layout
    for stage in (0, 1):
        held = peak = 0
        for one in passes(layout, stage, 4):
            held += 1 if one.direction == "forward" else -1
            peak = max(peak, held)
        assert (peak, held) == (alive[stage], 0)


@pytest.mark.parametrize(("zero", "each"), [(0, 18), (1, 6 + 12 / 8), (2, 2 + 14 / 8), (3, 16 / 8)])
def test_zeros_bytes_for_each_parameter(zero, each):
    memory = estimate(LLAMA, zero=zero).memory
    assert memory.weights + memory.gradients + memory.optimiser == pytest.approx(each * LLAMA.parameters)


@pytest.mark.parametrize("zero", range(4))
def test_zeros_volumes(bytes_for_seconds, zero):
    tasks = estimate(LLAMA, zero=zero).timeline.tasks.values()
    sent = sum(task.seconds for task in tasks if task.kind in ("allreduce", "allgather", "reduce_scatter"))
    # ZeRO-3 gathers the layers a second time, but not the root.
    again = sum(weight.elements for weight in LLAMA.weights if weight.layer is not None) * (zero == 3)
    assert sent == pytest.approx(2 * (2 * LLAMA.parameters + again) * 7 / 8)


def test_hsdp_shards_in_a_group_and_sums_the_shards_between_groups(bytes_for_seconds):
    hybrid, sent = estimate(LLAMA, ranks=32, zero=3, shard=8), Counter()
    for task in hybrid.timeline.tasks.values():
        sent[task.kind] += task.seconds
    assert sent["reduce_scatter"] == pytest.approx(2 * LLAMA.parameters * 7 / 8)
    assert sent["allreduce"] == pytest.approx(2 * LLAMA.parameters / 8 * 2 * 3 / 4)
    assert hybrid.memory == estimate(LLAMA, zero=3).memory


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(("recompute", "allreduces"), [("none", 4), ("full", 6)])
def test_tensor_parallelisms_volume(bytes_for_seconds, split, recompute, allreduces):
    one = estimate(tensor=8, global_batch=1, overlap="data", sequence_parallel=split, recompute=recompute)
    # The embedding and the head have one each.
    sent = (24 * allreduces + 2) * 2 * (2 * 2048 * 4096) * 7 / 8
    assert one.parts["tensor"] == pytest.approx(sent)


def test_experts_are_spread_and_cost_four_alltoalls(bytes_for_seconds):
    one = estimate(MIXTRAL, expert=8)
    experts = 32 * 8 * 3 * 4096 * 14336
    assert one.job.model.parameters == 46_702_792_704
    assert one.memory.weights == 2 * (one.job.model.parameters - experts * 7 / 8)
    assert one.parts["expert"] == pytest.approx(32 * 4 * 2 * 2048 * 2 * 4096 * 7 / 8)


SCORES = 5 * 32 * 2048 / 4096


@pytest.mark.parametrize(
    ("tensor", "split", "recompute", "factor"),
    [
        (1, False, "none", 34 + SCORES),
        (8, False, "none", 10 + 24 / 8 + SCORES / 8),
        (8, True, "none", (34 + SCORES) / 8),
        (8, True, "selective", 34 / 8),
        (8, False, "full", 2),
    ],
)
def test_activations_are_korthikantis(tensor, split, recompute, factor):
    job = estimate(tensor=tensor, sequence_parallel=split, fused_attention=False).job
    assert kept_by_layer(job, recompute) == pytest.approx(2048 * 4096 * factor)


@pytest.mark.parametrize(("virtual", "extra"), [(1, 1), (2, 1 + 3 / 8)])
def test_the_first_stage_holds_a_whole_models_activations(virtual, extra):
    one = estimate(
        ranks=4,
        pipeline=4,
        virtual_stages=virtual,
        global_batch=16,
        recompute="selective",
        fused_attention=False,
    )
    assert one.memory.activations == pytest.approx(24 * 34 * 2048 * 4096 * extra)


@pytest.mark.parametrize(
    "layout",
    [
        {"zero": 3, "shard": 8},
        {"zero": 2, "overlap": "none"},
        {"zero": 1, "tensor": 2, "pipeline": 4, "virtual_stages": 2},
        {"pipeline": 8, "schedule": "gpipe"},
        {"zero": 3, "pipeline": 2},
    ],
)
def test_the_shortcut_agrees_with_the_whole_step_and_the_parts_add_up(layout):
    one = estimate(LLAMA, ranks=16, global_batch=96, **layout)
    assert one.seconds == pytest.approx(one.timeline.seconds, rel=0.005)
    assert sum(one.parts.values()) == pytest.approx(one.seconds)


def test_the_shortcut_holds_for_gpipe_when_sends_make_different_stages_the_slowest():
    one = estimate(
        "gpt-2",
        network="aws-p4d",
        sequence=128,
        ranks=32,
        tensor=4,
        pipeline=4,
        global_batch=64,
        schedule="gpipe",
    )
    assert one.seconds == pytest.approx(one.timeline.seconds, rel=0.005)


def test_without_overlap_the_collectives_take_what_nccl_takes():
    layer = sum(weight.elements for weight in LLAMA.weights if weight.layer == 0)
    each, root = (
        cv.estimate("allreduce", size=2 * size, ranks=16, network="dgx-h100", library="nccl").seconds
        for size in (layer, LLAMA.parameters - 32 * layer)
    )
    exposed = estimate(LLAMA, ranks=16, overlap="none").parts["data"]
    assert exposed == pytest.approx(32 * each + root)
    assert estimate(LLAMA, ranks=16).parts["data"] < exposed


def test_groups_that_share_a_node_share_its_nics():
    job = estimate(ranks=64).job
    own = Group(8, 8).seconds(job, "allgather", 1e10)
    assert own == pytest.approx(1e10 * 7 / 8 / job.cluster.fabric.bandwidth, rel=0.2)
    scarce = replace(job, cluster=replace(job.cluster, nics=2))
    assert Group(8, 8).seconds(scarce, "allgather", 1e10) == pytest.approx(4 * own, rel=0.05)


@pytest.mark.parametrize(
    ("layout", "reason"),
    [
        ({"tensor": 3}, "does not divide 8 ranks"),
        ({"ranks": 6, "tensor": 3}, "32 heads do not split 3 ways"),
        ({"ranks": 32, "pipeline": 32}, "only 24 layers"),
        ({"global_batch": 12}, "not a multiple of 8 data-parallel ranks"),
        ({"virtual_stages": 2}, "two or more stages"),
        ({"pipeline": 4, "virtual_stages": 2, "global_batch": 12}, "groups of its 4 stages"),
        ({"expert": 2}, "has no experts"),
        ({"model": MIXTRAL, "expert": 3}, "8 experts cannot be spread"),
        ({"zero": 3, "shard": 3}, "groups of 3 shards"),
        ({"zero": 4}, "zero"),
        ({"arithmetic_bits": 4}, "16 or 8"),
        ({"arithmetic_bits": 8, "network": "dgx-a100"}, "no 8-bit"),
        ({"topology": "ring"}, "switched fabrics"),
        ({"recompute": "some"}, "selective"),
        ({"network": "infiniband-ndr"}, "which GPU"),
    ],
)
def test_an_impossible_layout_is_refused_with_the_reason(layout, reason):
    with pytest.raises(cv.InputError, match=reason):
        estimate(**layout)


def test_not_fitting_comes_first():
    assert str(estimate("llama-3-70b")).startswith("✗ It does not fit")
    assert str(cv.plan("llama-3-70b", ranks=2)).startswith("✗ No layout of Llama-3-70B fits on 2 GPUs")


def test_tune_points_to_plan_when_the_model_does_not_fit():
    assert "collviz plan" in collviz("tune", "llama-3-70b", "--ranks", 8, "--network", "dgx-h100").out


def test_a_plan_is_sorted_fits_and_can_be_estimated_again():
    layouts = collviz("plan", "llama-3-8b", "--ranks", 4, "--global-batch", 8, "--json").json
    assert [one["seconds"] for one in layouts] == sorted(one["seconds"] for one in layouts)
    assert all(one["memory"]["peak"] <= 80 * 2**30 for one in layouts)
    again = cv.estimate_training("llama-3-8b", ranks=4, global_batch=8, **layouts[0]["layout"])
    assert again.seconds == layouts[0]["seconds"]


def test_the_settings_multiply_out_to_the_job():
    plan = cv.plan("llama-3-8b", ranks=16, global_batch=16, network="dgx-h100")
    assert "What limits it" in str(plan)
    assert "twice the bandwidth" in str(plan)
    for one in plan:
        settings = settings_for(one.job)
        assert settings
        if lines := settings.get("torchtitan 0.4"):
            replicas, shards, tensor = (int(line.split()[-1]) for line in lines[:3])
            assert replicas * shards * tensor == 16
        if lines := settings.get("DeepSpeed"):
            assert json.loads(lines[0])["zero_optimization"]["stage"] == one.layout.zero


@pytest.mark.parametrize("micro_batch", [1, 4, 6])
def test_the_allocators_cache_never_stops_a_fit(micro_batch):
    memory = estimate(LLAMA, zero=3, micro_batch=micro_batch, global_batch=8 * micro_batch).memory
    assert memory.fits == (memory.peak - memory.cached <= memory.capacity) == (micro_batch < 6)


def test_fsdps_selective_recomputation_takes_whole_layers_only_to_fit():
    def job(micro_batch, recompute="selective"):
        batch = {"micro_batch": micro_batch, "global_batch": 128 * micro_batch}
        return estimate("llama-3-70b", ranks=128, zero=3, recompute=recompute, **batch)

    crowded, full = job(4), job(4, "full")
    assert job(1).job.checkpointed == 0 < crowded.job.checkpointed < 80
    assert not crowded.memory.tight
    assert replace(crowded, job=replace(crowded.job, checkpointed=crowded.job.checkpointed - 1)).memory.tight
    assert crowded.seconds < full.seconds and crowded.memory.peak > full.memory.peak
    assert f"selective + {crowded.job.checkpointed} layers" in str(crowded)


def test_defaults_follow_the_software_and_a_dated_one_is_announced():
    dated = estimate(network="dgx-a100")
    assert not dated.job.fused_attention and "fused_attention=True" in str(dated)
    for other in [{"zero": 1}, {"model": LLAMA}, {"network": "dgx-h100"}, {"fused_attention": True}]:
        assert estimate(**{"network": "dgx-a100"} | other).job.fused_attention
    assert estimate(tensor=8).layout.overlap == "all"
    for other in [{"zero": 3}, {"tensor": 16}, {"network": "dgx-a100"}]:
        assert estimate(**{"ranks": 16, "tensor": 8} | other).layout.overlap == "data"


def test_a_plan_gives_the_times_of_estimates_with_their_defaults():
    job = {"network": "dgx-a100", "ranks": 2, "global_batch": 2}
    for one in cv.plan("gpt2", **job):
        assert cv.estimate_training("gpt2", **job, **one.layout._asdict()).seconds == one.seconds


def test_8_bit_products_save_less_than_half():
    assert 0.5 < estimate(LLAMA, zero=3, arithmetic_bits=8).seconds / estimate(LLAMA, zero=3).seconds < 0.9


def test_megatron_is_told_how_to_divide_uneven_stages():
    lines = settings_for(estimate(LLAMA, ranks=3, pipeline=3, zero=1).job)["Megatron-LM"]
    assert '--pipeline-model-parallel-layout "Et*11|t*11|t*10,L"' in lines


def test_an_overflow_that_rests_on_activations_is_not_stated_as_certain():
    setting = {"network": "dgx-h100", "ranks": 8, "zero": 3, "sequence": 8192}
    crowded = cv.estimate_training("llama-3-8b", micro_batch=4, global_batch=32, **setting)
    assert not crowded.memory.fits and str(crowded).startswith("✗ It may not fit")
