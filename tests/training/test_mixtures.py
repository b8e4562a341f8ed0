"""Training estimates for models with shared experts, dense layers and latent attention."""

import pytest

import collviz as cv
from collviz.models.architectures import get_architecture
from tests.support.configs import small_config


@pytest.mark.parametrize("family", ["deepseek_v3", "gpt_oss", "llama4_text", "glm4_moe", "gemma3_text"])
def test_a_rank_holds_its_share_of_the_parameters(family):
    model = get_architecture(small_config(family))
    spread = 4 if model.experts else 1
    held = cv.estimate_training(model, ranks=4, expert=spread, sequence=64).memory.weights
    assert held == 2 * (model.parameters - model.expert_parameters * (1 - 1 / spread))


def test_the_fullest_stage_is_one_without_the_dense_layers():
    model = get_architecture(small_config("deepseek_v3") | {"n_routed_experts": 256})
    held = cv.estimate_training(model, ranks=2, pipeline=2, global_batch=2, sequence=8).memory.weights
    last = [weight for weight in model.weights[1:] if weight.layer is None or weight.layer >= 3]
    assert held == 2 * sum(weight.elements for weight in last)


def test_a_step_follows_the_active_parameters_and_not_all_of_them():
    estimate = cv.estimate_training(
        "llama-4-maverick", ranks=128, expert=128, micro_batch=8, global_batch=1024
    )
    at_peak = 6 * estimate.job.model.active_parameters * 8 * 4096 / estimate.job.gpu.peak_flops
    assert at_peak < estimate.seconds < 4 * at_peak


def test_what_is_not_modelled_is_refused():
    with pytest.raises(cv.InputError, match="sparse attention"):
        cv.plan(small_config("deepseek_v32"), ranks=8)
    with pytest.raises(cv.InputError, match=r"has experts.*collviz plan"):
        cv.tune("mixtral-8x7b", ranks=8, network="dgx-h100")
