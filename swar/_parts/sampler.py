"""Draws masks where their probabilities live."""

import operator
import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from swar._kernels.masks import draw_masks


class MaskSampler:
    """Draws Bernoulli masks from a random stream of its own.

    On the CPU a compiled kernel reads and writes the tensors' own memory. On any other device the masks are drawn
    there, without a transfer. The seed fixes the masks on each kind of device; None takes a fresh one.
    """

    def __init__(self, seed: int | None = None) -> None:
        self._seed = secrets.randbits(64) if seed is None else operator.index(seed) % 2**64
        self._calls = 0
        self._generators: dict[torch.device, torch.Generator] = {}

    def __call__(self, probabilities: Tensor, draws: int | None = None) -> Tensor:
        """Zeros and ones like `probabilities`, or `draws` independent such masks along a new first axis."""
        if not probabilities.is_floating_point():
            raise TypeError(f"Probabilities must be floating point, not {probabilities.dtype}.")
        shape = probabilities.shape if draws is None else (draws, *probabilities.shape)
        if not probabilities.is_cpu:
            return self._draw_on_device(probabilities, shape)
        flat = probabilities.detach().float().contiguous().numpy().reshape(-1)
        masks = np.empty((1 if draws is None else draws, flat.size), np.float32)
        draw_masks(flat, np.uint64(self._seed), np.uint64(self._calls), masks)
        self._calls += 1
        return torch.from_numpy(masks.reshape(shape)).to(probabilities.dtype)

    def state_dict(self) -> dict[str, Any]:
        """The position in the stream, as values that JSON can hold."""
        devices = {str(device): generator.get_state().tolist() for device, generator in self._generators.items()}
        return {"seed": self._seed, "calls": self._calls, "devices": devices}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from where `state_dict` was taken."""
        self._seed = state["seed"]
        self._calls = state["calls"]
        self._generators = {}
        for device, generator_state in state["devices"].items():
            self._generator(torch.device(device)).set_state(torch.tensor(generator_state, dtype=torch.uint8))

    def _draw_on_device(self, probabilities: Tensor, shape: tuple[int, ...]) -> Tensor:
        device = probabilities.device
        uniform = torch.rand(shape, generator=self._generator(device), device=device, dtype=torch.float32)
        return (uniform < probabilities).to(probabilities.dtype)

    def _generator(self, device: torch.device) -> torch.Generator:
        if device not in self._generators:
            self._generators[device] = torch.Generator(device).manual_seed(self._seed)
        return self._generators[device]


def device_generator(sampler: MaskSampler, device: torch.device) -> torch.Generator:
    """The generator that `sampler` draws from on an accelerator, which a CUDA graph must register."""
    return sampler._generator(device)  # noqa: SLF001
