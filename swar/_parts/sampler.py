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
    """Draw random masks from selection probabilities, with a random stream of its own.

    Call it as `sampler(probabilities)` for zeros and ones of the same shape, type and device, or as
    `sampler(probabilities, draws=4)` for four independent masks along a new first axis.

    Parameters
    ----------
    seed
        Fixes the masks on each kind of device: the CPU and CUDA give different ones. None takes a fresh seed.

    Notes
    -----
    On the CPU, a Numba kernel draws the masks, with no copy if the probabilities are contiguous float32. It is compiled
    on first use, and then cached. Under `NUMBA_DISABLE_JIT=1`, NumPy draws the same masks. On any other device they are
    drawn there, with no transfer. A sampler that was pickled on a GPU also opens on a machine without one.

    Examples
    --------
    >>> import swar
    >>> import torch
    >>> sample = swar.MaskSampler(seed=0)
    >>> sample(torch.tensor([0.0, 1.0]))
    tensor([0., 1.])
    >>> sample(torch.full((256, 10), 0.5), draws=4).shape
    torch.Size([4, 256, 10])
    """

    def __init__(self, seed: int | None = None) -> None:
        self._seed = secrets.randbits(64) if seed is None else operator.index(seed) % 2**64
        self._calls = 0
        self._generators: dict[torch.device, torch.Generator] = {}
        self._waiting_states: dict[str, list[int]] = {}  # loaded, by device, until a mask is drawn there

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no generator, so that it opens on a machine without its device."""
        return _restored_sampler, (self.state_dict(),)

    def __call__(self, probabilities: Tensor, draws: int | None = None) -> Tensor:
        """Draw masks.

        Parameters
        ----------
        probabilities
            The chance of a one in each position, as floats of any shape.
        draws
            The number of independent masks, along a new first axis. None gives one, with no such axis.

        Returns
        -------
        Tensor
            Zeros and ones, of the type and on the device of `probabilities`.
        """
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
        """Give the position in the random stream, for a checkpoint.

        Returns
        -------
        dict
            Values that JSON can hold, for `load_state_dict`.
        """
        devices = {str(device): generator.get_state().tolist() for device, generator in self._generators.items()}
        return {"seed": self._seed, "calls": self._calls, "devices": self._waiting_states | devices}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on exactly from a saved position in the random stream.

        Parameters
        ----------
        state
            What `state_dict` gave. The devices that it was used on need not be present.
        """
        self._seed = state["seed"]
        self._calls = state["calls"]
        self._waiting_states = {device: list(values) for device, values in state["devices"].items()}
        for generator in self._generators.values():  # in place, since a CUDA graph may have registered them
            self._restart(generator)

    def _draw_on_device(self, probabilities: Tensor, shape: tuple[int, ...]) -> Tensor:
        device = probabilities.device
        uniform = torch.rand(shape, generator=self._generator(device), device=device, dtype=torch.float32)
        return (uniform < probabilities).to(probabilities.dtype)

    def _generator(self, device: torch.device) -> torch.Generator:
        if device not in self._generators:
            self._generators[device] = self._restart(torch.Generator(device))
        return self._generators[device]

    def _restart(self, generator: torch.Generator) -> torch.Generator:
        """At the loaded state of its own device, or else of another of that type, or else at the seed."""
        device = generator.device
        names = [name for name in self._waiting_states if torch.device(name).type == device.type]
        if not names:
            return generator.manual_seed(self._seed)
        state = self._waiting_states.pop(str(device) if str(device) in names else names[0])
        return generator.set_state(torch.tensor(state, dtype=torch.uint8, device="cpu"))  # so for any generator


def _restored_sampler(state: Mapping[str, Any]) -> MaskSampler:
    sampler = MaskSampler(0)
    sampler.load_state_dict(state)
    return sampler


def device_generator(sampler: MaskSampler, device: torch.device) -> torch.Generator:
    """The generator that `sampler` draws from on an accelerator, which a CUDA graph must register."""
    return sampler._generator(device)  # noqa: SLF001
