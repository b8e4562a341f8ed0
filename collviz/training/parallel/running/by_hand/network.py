"""A small residual network that learns to reverse a list of numbers. A layer's weights are one flat vector."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
LAYERS, WIDTH, BATCH = 8, 32, 64
LAYER_LENGTH = WIDTH**2
LAYER_BYTES = 8 * LAYER_LENGTH
LEARNING_RATE, BETAS, EPSILON = 1e-2, (0.9, 0.999), 1e-8


def new_weights() -> Array:
    return np.random.default_rng(0).normal(size=(LAYERS, LAYER_LENGTH)) / WIDTH


def new_batch(step: int) -> tuple[Array, Array]:
    x = np.random.default_rng(1 + step).normal(size=(BATCH, WIDTH))
    return x, x[:, ::-1]


def forward(weights: Array, x: Array) -> Array:
    return x + np.tanh(x @ weights.reshape(WIDTH, WIDTH))


def loss(output: Array, targets: Array) -> tuple[float, Array]:
    """These rows' share of the whole batch's mean squared error, and its slope."""
    error = output - targets
    return float((error**2).sum()) / (BATCH * WIDTH), 2 * error / (BATCH * WIDTH)


def backward(weights: Array, x: Array, slope: Array) -> tuple[Array, Array]:
    """The gradient of the weights, and the slope for the layer before."""
    matrix = weights.reshape(WIDTH, WIDTH)
    inner = slope * (1 - np.tanh(x @ matrix) ** 2)
    return (x.T @ inner).ravel(), slope + inner @ matrix.T


class Adam:
    """It treats every number by itself, which is why it works on any part of the weights."""

    def __init__(self, weights: Array) -> None:
        self.weights, self._steps = weights, 0
        self._mean, self._square = np.zeros_like(weights), np.zeros_like(weights)

    def update(self, gradients: Array) -> None:
        self._steps += 1
        self._mean += (1 - BETAS[0]) * (gradients - self._mean)
        self._square += (1 - BETAS[1]) * (gradients**2 - self._square)
        spread = np.sqrt(self._square / (1 - BETAS[1] ** self._steps)) + EPSILON
        self.weights = self.weights - LEARNING_RATE * self._mean / (1 - BETAS[0] ** self._steps) / spread


def train_unsplit(steps: int) -> tuple[list[float], Array]:
    """The loss and the gradients of each step."""
    adam, losses, history = Adam(new_weights()), [], np.empty((steps, LAYERS, LAYER_LENGTH))
    for step, gradients in enumerate(history):
        (x, targets), inputs = new_batch(step), []
        for weights in adam.weights:
            inputs.append(x)
            x = forward(weights, x)
        value, slope = loss(x, targets)
        for i in reversed(range(LAYERS)):
            gradients[i], slope = backward(adam.weights[i], inputs[i], slope)
        adam.update(gradients)
        losses.append(value)
    return losses, history
