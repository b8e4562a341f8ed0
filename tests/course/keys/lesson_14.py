"""The answer keys of "Shard everything", held against autograd, the model of a step and a closed form."""

import math
from itertools import count

import numpy as np
import pytest
import torch

import collviz as cv
from collviz.course import train_sharded
from collviz.training.parallel.running.by_hand import network
from tests.support.keys import key_of, sent


@key_of("14/state_bytes")
def the_zero_papers_example_and_the_model_of_a_step(state_bytes):
    # Figure 1 of Rajbhandari et al. 2020, in GB.
    assert [round(state_bytes(7.5, 64, stage), 1) for stage in range(4)] == [120, 31.4, 16.6, 1.9]
    for stage in (2, 3):
        step = cv.estimate_training("llama-3-8b", ranks=64, zero=stage)
        state = step.memory.weights + step.memory.gradients + step.memory.optimiser
        assert state_bytes(8.03e9, 64, stage) == pytest.approx(state, rel=1e-3)


@key_of("14/zero2", "14/zero3")
def torchs_autograd_and_adam_and_the_rings_counted_bytes(step):
    weights = torch.tensor(network.new_weights().reshape(8, 32, 32), requires_grad=True)
    adam, losses = torch.optim.Adam([weights], network.LEARNING_RATE), []
    for number in range(6):
        x = given = torch.tensor(network.new_batch(number)[0])
        for layer in weights:
            x = x + (x @ layer).tanh()
        loss = torch.nn.functional.mse_loss(x, given.flip(1))
        adam.zero_grad()
        loss.backward()
        adam.step()
        losses.append(loss.item())
    with cv.World(2) as world:
        run = train_sharded(step, world, steps=6)
    np.testing.assert_allclose(run.losses, losses, rtol=1e-10)
    assert losses[-1] < 0.75 * losses[0]
    assert run.sent == sum(calls * sent(f"{name}/ring", 2, "8KiB") for name, calls in run.calls.items())


@key_of("14/rewind")
def griewanks_closed_form_and_a_replay(rewind):
    for layers, room in [(2, 1), (5, 1), (8, 2), (32, 3), (32, 6), (80, 4)]:
        t = next(t for t in count(1) if math.comb(room + t, t) >= layers)
        plan = rewind(layers, room)
        assert len(plan) == t * layers - math.comb(room + t, t - 1) + 1 + layers
        assert [i for way, i in plan if way == "B"] == list(reversed(range(layers)))
        # From the end: a pass needs its input, and before a forward pass its output need not exist.
        needed = set()
        for way, i in reversed(plan):
            needed = (needed - {i + 1} if way == "F" else needed) | {i}
            assert len(needed - {0}) <= room
        assert needed == {0}
