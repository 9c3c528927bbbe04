"""The kernel, and on the portable path its twin in torch, against NumPy in double precision."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from swar._selection.fast.networks import Layer, Networks, Trainer

seeds = st.integers(0, 2**32)
sides = st.sampled_from([1, 2]) | st.integers(1, 70)  # vectors have loops of their own
all_widths = st.lists(sides, min_size=2, max_size=4)
activations = st.sampled_from(["silu", "tanh"])
losses = st.sampled_from(["squared", "cross_entropy", "logistic", "linear"])

FUNCTIONS = {"silu": lambda z: z * expit(z), "tanh": np.tanh}
SLOPES = {"silu": lambda z: expit(z) * (1 + z * expit(-z)), "tanh": lambda z: 1 - np.tanh(z) ** 2}
LOSS_GRADIENTS = {
    "squared": lambda outputs, y: 2 * (outputs - y),
    "cross_entropy": lambda outputs, y: softmax(outputs, -1) * y.sum(-1, keepdims=True) - y,
    "logistic": lambda outputs, y: expit(outputs) - y,
    "linear": lambda outputs, y: y,
}


def tensor(values):
    return torch.tensor(values, dtype=torch.float32)


def random_layers(rng, members, widths):
    return [
        (rng.normal(size=(members, i, o)) / np.sqrt(i), rng.normal(size=(members, 1, o))) for i, o in pairwise(widths)
    ]


def networks_of(layers, activation):
    return Networks.of([Layer(tensor(weight), tensor(bias)) for weight, bias in layers], activation)


def flat(layers):
    return np.hstack([part.reshape(len(part), -1) for layer in layers for part in layer])


def layer_sums(layers, activation, x, offsets=0):
    sums = [x @ layers[0][0] + layers[0][1] + offsets]
    for weight, bias in layers[1:]:
        sums.append(FUNCTIONS[activation](sums[-1]) @ weight + bias)
    return sums


def gradients(layers, activation, loss, x, y):
    sums = layer_sums(layers, activation, x)
    inputs = [x, *map(FUNCTIONS[activation], sums)]
    delta = LOSS_GRADIENTS[loss](sums[-1], y) / (x.shape[0] * x.shape[1])
    found = []
    for number in reversed(range(len(layers))):
        found.insert(0, (inputs[number].swapaxes(1, 2) @ delta, delta.sum(1, keepdims=True)))
        if number:
            delta = delta @ layers[number][0].swapaxes(1, 2) * SLOPES[activation](sums[number - 1])
    return found


@given(seeds, st.integers(1, 3), all_widths, activations, st.integers(1, 3), st.integers(1, 200), st.booleans())
@example(0, 4, [2_000, 64, 32, 2], "silu", 1, 97, False)
@example(0, 1, [1, 1], "tanh", 1, 1, True)
def test_outputs_match_numpy(simd_path, seed, members, widths, activation, versions, rows, with_offsets):
    rng = np.random.default_rng(seed)
    layers = random_layers(rng, members, widths)
    x = rng.normal(size=(versions, members, rows, widths[0]))
    offsets = rng.normal(size=(members, rows, widths[1])) * with_offsets

    found = networks_of(layers, activation)(tensor(x), tensor(offsets) if with_offsets else None)

    np.testing.assert_allclose(found, layer_sums(layers, activation, x, offsets)[-1], atol=1e-4)


@given(seeds, st.integers(1, 3), all_widths, activations, losses, sides)
@example(0, 4, [300, 64, 32, 2], "silu", "cross_entropy", 128)
@example(0, 1, [1, 1, 1], "tanh", "squared", 1)
def test_training_matches_numpy(simd_path, monkeypatch, seed, members, widths, activation, loss, batch):
    # Beside a tiny epsilon, Adam would hide a gradient's size and magnify its rounding.
    epsilon = 0.1
    monkeypatch.setattr("swar._selection.fast.networks._ADAM_EPSILON", epsilon)
    rng = np.random.default_rng(seed)
    layers = random_layers(rng, members, widths)
    x = rng.normal(size=(50, widths[0]))
    y = rng.uniform(size=(50, widths[-1]))
    rows = rng.integers(50, size=(members, 3, batch))
    rates = [0.03, 0.01, 0.02]
    networks = networks_of(layers, activation)

    trainer = Trainer(networks, loss, weight_decay=0.5)
    trainer.run(tensor(x), tensor(y), torch.tensor(rows[:, :2]), rates[:2])
    trainer.run_on_batches(tensor(x[rows[:, 2]]), tensor(y[rows[:, 2]]), rates[2:])

    parts = [part for layer in layers for part in layer]
    means = [np.zeros_like(part) for part in parts]
    squares = [np.zeros_like(part) for part in parts]
    for step, rate in enumerate(rates):
        by_layer = gradients(layers, activation, loss, x[rows[:, step]], y[rows[:, step]])
        by_part = [gradient for layer in by_layer for gradient in layer]
        for part, gradient, mean, square in zip(parts, by_part, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.05 * (gradient**2 - square)
            scale = np.sqrt(square / (1 - 0.95 ** (step + 1))) + epsilon
            part -= rate * (0.5 * part + mean / (1 - 0.9 ** (step + 1)) / scale)
    np.testing.assert_allclose(networks.parameters, flat(layers), atol=1e-5)


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_activations_saturate_and_hide_no_nan(simd_path, activation):
    x = np.r_[-1e6, np.linspace(-100, 100, 2_001), 1e6, np.nan].reshape(1, -1, 1)
    identity = (np.ones((1, 1, 1)), np.zeros((1, 1, 1)))
    found = networks_of([identity, identity], activation)(tensor(x))
    np.testing.assert_allclose(found, FUNCTIONS[activation](x), rtol=1e-6, atol=1e-6)


def test_huge_logits_leave_the_parameters_finite(simd_path):
    networks = networks_of([(np.array([[[1e4, -1e4]]]), np.zeros((1, 1, 2)))], "silu")
    Trainer(networks, "cross_entropy", 0).run_on_batches(torch.ones(1, 1, 1), tensor([[[0, 1]]]), [1.0])
    np.testing.assert_allclose(networks.parameters, [[9_999, -9_999, -1, 1]], rtol=1e-5)


def test_the_thread_keeps_its_denormal_numbers(simd_path):
    networks = networks_of([(np.ones((1, 1, 1)), np.ones((1, 1, 1)))], "silu")
    x = torch.ones(1, 1, 1)
    Trainer(networks, "squared", 0).run_on_batches(x, networks(x), [0.1])
    assert np.float32(1e-38) / np.float32(10) > 0
