"""The serving engines' kernels as Libraries."""

import numpy as np
import pytest

import collviz as cv
from collviz.costs.libraries.serving import Shots, Symmetric, UserBuffers


@pytest.mark.parametrize("library", [UserBuffers(), Symmetric()])
def test_the_switch_moves_little_over_one_vector_where_two_shot_moves_nearly_two(library):
    node, size = cv.get_network("dgx-h100"), np.array([2.0**30])
    switched = library.times("allreduce", size, node, 8).transfer
    staging = 2 * size / (0.8 * 3.35e12) * isinstance(library, Symmetric)
    assert (switched - staging) * node.inside.bandwidth * 0.85 == pytest.approx(9 / 8 * size)
    assert switched < Shots("two_shot").times("allreduce", size, node, 8).transfer


@pytest.mark.parametrize(
    ("library", "collective", "network", "ranks", "reason"),
    [
        (Shots("one_shot"), "allgather", "dgx-h100", 8, "performs allreduce"),
        (Shots("two_shot"), "allreduce", "dgx-h100", 16, "span 2 nodes"),
        (UserBuffers(), "allreduce", "dgx-a100", 8, "Ampere"),
    ],
)
def test_a_kernel_refuses_what_it_cannot_run(library, collective, network, ranks, reason):
    with pytest.raises(cv.Unsupported, match=reason):
        library.seconds(collective, np.array([1024.0]), cv.get_network(network), ranks)
