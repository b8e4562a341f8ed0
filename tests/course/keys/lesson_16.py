"""The answer keys of "Experts", held against one-hot products, NumPy, torch's count of operations and a bound."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import collviz as cv
from collviz.course import load_lesson
from collviz.hardware.gpus import get_gpu
from tests.support.keys import key_of


@key_of("16/table_of")
def a_product_of_one_hot_matrices(table_of):
    rng = np.random.default_rng(0)
    chosen = rng.random((40, 7)).argsort()[:, :3]
    homes, placement = rng.integers(4, size=40), rng.integers(4, size=7)
    expected = np.eye(4)[homes].T @ np.eye(7)[chosen].sum(axis=1) @ np.eye(4)[placement]
    assert table_of(chosen, homes, placement, 4) == expected.tolist()


@key_of("16/uneven")
def numpy_on_real_ranks(uneven):
    counts = [[2, 0, 5], [0, 0, 3], [1, 0, 4]]
    blocks = [[100 * i + 10 * j + np.arange(n) for j, n in enumerate(row)] for i, row in enumerate(counts)]
    with cv.World(3) as world:
        outputs = world.run(uneven.options(counts=counts), list(map(np.concatenate, blocks))).outputs
    for output, column in zip(outputs, zip(*blocks, strict=True), strict=True):
        np.testing.assert_array_equal(output, np.concatenate(column))


@key_of("16/break_even")
def the_operations_that_torch_counts(visits):
    gpu, weights = get_gpu("h100"), torch.empty(4096, 14336, dtype=torch.bfloat16, device="meta")
    with FlopCounterMode(display=False) as counter:
        weights.new_empty(round(float(visits)), 4096) @ weights
    reading = weights.nbytes / gpu.memory_bandwidth
    assert counter.get_total_flops() / gpu.peak_flops == pytest.approx(reading, rel=0.005)


@key_of("16/with_copies")
def exact_loads_near_the_average_which_greedy_copying_misses(with_copies):
    for visits, ranks, slots in load_lesson("16_experts").exercises["with_copies"].cases:
        held, target = with_copies(visits, ranks, slots), 1.02 * sum(visits) / ranks
        copies = Counter(expert for own in held for expert in own)
        loads = [sum(Fraction(visits[expert], copies[expert]) for expert in own) for own in held]
        assert sum(loads) == sum(visits) and max(loads) <= target
        assert list(map(len, held)) == [slots] * ranks

        copies = Counter(range(len(visits)))
        while copies.total() < ranks * slots:
            copies[max(copies, key=lambda expert: visits[expert] / copies[expert])] += 1
        greedy = [[] for _ in range(ranks)]
        for share in sorted((visits[expert] / copies[expert] for expert in copies.elements()), reverse=True):
            min((own for own in greedy if len(own) < slots), key=sum).append(share)
        assert max(map(sum, greedy)) > target
