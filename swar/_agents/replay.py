"""The replay buffer, which lives on the training device."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from swar._envs.rollout import Steps


class Batch(NamedTuple):
    observations: Tensor
    actions: Tensor
    next_observations: Tensor
    rewards: Tensor  # (rows, 1)
    continues: Tensor  # (rows, 1): 0 after termination, but 1 after truncation


class Replay:
    """A ring with one row for each transition, so that a batch is one gather."""

    def __init__(self, capacity: int, n_observations: int, n_actions: int, device: torch.device) -> None:
        self._widths = [n_observations, n_actions, n_observations, 1, 1]
        try:
            self._rows = torch.empty(capacity, sum(self._widths), dtype=torch.float32, device=device)
        except RuntimeError as error:
            gigabytes = 4 * capacity * sum(self._widths) / 1e9
            raise ValueError(f"The replay buffer needs {gigabytes:,.1f} GB. Lower buffer_size.") from error
        self._size = torch.zeros((), dtype=torch.int64, device=device)  # a captured graph must see it grow
        self.added = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rows": (self._rows.shape, self.filled.clone())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        shape, filled = state["_rows"]
        vars(self).update(state, _rows=filled.new_empty(shape))
        self.filled.copy_(filled)

    @property
    def filled(self) -> Tensor:
        return self._rows[: self.added]

    def add(self, steps: Steps) -> None:
        columns = [steps.observations, steps.actions, steps.next_observations, steps.rewards, ~steps.terminated]
        rows = torch.from_numpy(np.column_stack(columns).astype(np.float32))
        while len(rows):
            room = self._rows[self.added % len(self._rows) :]
            count = min(len(room), len(rows))
            room[:count] = rows[:count]
            rows = rows[count:]
            self.added += count
        self._size.fill_(len(self.filled))

    def restore(self, filled: Tensor, added: int) -> None:
        self.added = added
        self.filled.copy_(filled)
        self._size.fill_(len(filled))

    def sample(self, size: int, generator: torch.Generator) -> Batch:
        draws = torch.randint(2**62, (size,), generator=generator, device=self._rows.device)
        rows = self._rows.index_select(0, draws % self._size)  # as randint's bound, the size would be read by the host
        return Batch(*rows.split(self._widths, 1))

    def everything(self) -> Batch:
        return Batch(*self.filled.split(self._widths, 1))

    def keeping(self, dimensions: list[int]) -> "Replay":
        """The same transitions with only these action dimensions."""
        whole = self.everything()
        narrowed = whole._replace(actions=whole.actions[:, dimensions])
        smaller = Replay(len(self._rows), whole.observations.shape[1], len(dimensions), self._rows.device)
        smaller.restore(torch.cat(narrowed, 1), self.added)
        return smaller
