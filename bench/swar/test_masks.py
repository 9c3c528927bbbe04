"""Mask sampling at 1,000 × 100 on one thread, each with its allocation: `pytest bench/swar/test_masks.py`."""

import pytest
import torch

import swar

SAMPLERS = {
    "swar.MaskSampler": swar.MaskSampler(0),
    "torch.bernoulli": torch.bernoulli,
    "torch.rand_like(p) < p": lambda p: torch.rand_like(p) < p,
}


@pytest.mark.benchmark(group="mask sampling", warmup=True, warmup_iterations=100)
@pytest.mark.parametrize("name", SAMPLERS)
def test_sampling(benchmark, name):
    torch.set_num_threads(1)
    probabilities = torch.linspace(0, 1, 100_000).reshape(1_000, 100)
    masks = benchmark(SAMPLERS[name], probabilities)
    assert masks.float().mean().item() == pytest.approx(0.5, abs=0.01)
