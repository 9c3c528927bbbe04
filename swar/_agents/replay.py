"""The replay buffer, which lives on the training device."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from swar._actions.trajectories import NONE
from swar._envs.pending import CommandQueue
from swar._envs.rollout import Steps


class Batch(NamedTuple):
    observations: Tensor
    actions: Tensor
    next_observations: Tensor
    rewards: Tensor  # (rows, 1)
    continues: Tensor  # (rows, 1): 0 after termination, but 1 after truncation


class Replay:
    """A ring with one row for each transition, so that a batch is one gather.

    Until `reserve`, it holds only its filled rows, on the host. An agent that only predicts never needs more.
    """

    def __init__(self, capacity: int, n_observations: int, n_actions: int) -> None:
        self._capacity = capacity
        self._widths = [n_observations, n_actions, n_observations, 1, 1]
        self.restore(torch.empty(0, sum(self._widths), dtype=torch.float32), np.zeros(0, np.int32), 0)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rows": self.filled.to("cpu", copy=True), "_gaps": self.gaps, "_size": None}

    @property
    def filled(self) -> Tensor:
        return self._rows[: self.added]

    @property
    def gaps(self) -> np.ndarray:
        """Those of `Steps`, for each filled row."""
        return self._gaps[: self.added]

    def restore(self, filled: Tensor, gaps: np.ndarray, added: int) -> None:
        self._rows = filled
        self._gaps = gaps
        self._size: Tensor | None = None  # the number of filled rows, on the device. None until `reserve`
        self.added = added  # all transitions so far, also those that were overwritten

    def reserve(self, device: torch.device) -> None:
        """Take the whole ring's memory, unless that is done. `add` and `sample` need it."""
        if self._size is not None:
            return
        n_filled = len(self.filled)
        size = torch.tensor(n_filled, device=device)  # a captured graph must see it grow. A bad device fails here
        try:
            rows = torch.empty(self._capacity, sum(self._widths), dtype=torch.float32, device=device)
        except RuntimeError as error:
            if device.type != "cpu" and not isinstance(error, torch.OutOfMemoryError):  # the CPU has no such type
                raise
            gigabytes = torch.float32.itemsize * self._capacity * sum(self._widths) / 1e9
            raise ValueError(f"The replay buffer needs {gigabytes:,.1f} GB. Lower buffer_size.") from error
        rows[:n_filled] = self.filled
        gaps = np.zeros(self._capacity, np.int32)
        gaps[:n_filled] = self.gaps
        self.restore(rows, gaps, self.added)
        self._size = size

    def add(self, steps: Steps) -> None:
        assert self._size is not None
        columns = [steps.observations, steps.actions, steps.next_observations, steps.rewards, ~steps.terminated]
        rows = torch.from_numpy(np.column_stack(columns).astype(np.float32))
        gaps = steps.gaps
        while len(rows):
            start = self.added % self._capacity
            count = min(self._capacity - start, len(rows))
            self._rows[start : start + count] = rows[:count]
            self._gaps[start : start + count] = gaps[:count]
            rows = rows[count:]
            gaps = gaps[count:]
            self.added += count
        self._size.fill_(min(self.added, self._capacity))

    def sample(self, size: int, generator: torch.Generator) -> Batch:
        assert self._size is not None
        draws = torch.randint(2**62, (size,), generator=generator, device=self._rows.device)
        rows = self._rows.index_select(0, draws % self._size)  # as randint's bound, the size would be read by the host
        return Batch(*rows.split(self._widths, 1))

    def everything(self) -> Batch:
        return Batch(*self.filled.split(self._widths, 1))

    def previous(self) -> np.ndarray:
        """For each filled row, the row of the step before it in its episode. NONE if it has none, or none any more."""
        rows = np.arange(len(self.gaps))
        n_older_rows = (rows - self.added) % max(len(rows), 1)
        is_there = (self.gaps > 0) & (self.gaps <= n_older_rows)
        return np.where(is_there, (rows - self.gaps) % self._capacity, NONE)

    def pruned(self, kept: np.ndarray, queue: CommandQueue) -> "Replay":
        """The same transitions with only these action dimensions, and with the pending commands in each observation."""
        observations, actions, reached, *rest = (part.cpu().numpy() for part in self.everything())
        pending = queue.pending_in(actions, self.previous())
        columns = [observations, pending, actions[:, kept], reached, queue.advance(pending, actions), *rest]
        smaller = Replay(self._capacity, observations.shape[1] + queue.size, len(kept))
        smaller.restore(torch.from_numpy(np.hstack(columns)), self.gaps.copy(), self.added)
        return smaller
