"""The model of a GPU's kernels, against counts made another way and a published time."""

import numpy as np
import pytest

import collviz as cv
from collviz.hardware.gpus import GPUS
from collviz.models import kernels


@pytest.mark.parametrize(("new", "window"), [(1, None), (9, None), (9, 4), (3, 4), (3, 8), (1, 20)])
def test_attention_counts_the_pairs_that_its_mask_leaves(new, window):
    query, key = np.ogrid[9 - new : 9, :9]
    mask = (key <= query) & (key > query - (window or 9))
    assert kernels.attention(2, new, 9, 64, 16, window).flops == 2 * mask.sum() * 4 * 64


def test_a_thin_product_waits_for_its_weights_and_a_square_one_does_not():
    thin, square = (kernels.time_of(GPUS["h100"], [kernels.product(rows, 8192, 8192)]) for rows in (1, 8192))
    assert thin.compute + thin.memory == pytest.approx(2 * 8192**2 / (0.8 * 3.35e12), rel=1e-3)
    assert square.memory == 0


def test_training_and_inference_agree_on_a_forward_pass():
    """Training also makes every token's logits, and does not fuse its norms and activations."""
    trained = cv.profile("llama-3-8b", gpu="h100", batch=4, sequence=2048).forward
    served = cv.estimate_inference("llama-3-8b", gpu="h100", ranks=1, batch=4, context=2048).prefill.seconds
    assert served < trained < 1.3 * served


def test_a_prefill_takes_about_as_long_as_nvidia_measured():
    """TensorRT-LLM's tuning guide: Llama-3.3-70B in 16 bits, 2,048 tokens on four H100s."""
    prefill = cv.estimate_inference("llama-3-70b", gpu="h100", ranks=4, context=2048).prefill
    assert prefill["ring"].seconds == pytest.approx(0.1476, rel=0.1)
