"""The commands that a late motor has been sent, and has yet to act on."""

import numpy as np

from swar._actions.trajectories import NONE


class CommandQueue:
    """Lays out a row of pending commands: for each late dimension in turn, `delay` commands, the oldest first.

    With them beside it, an observation again tells all that the next step depends on.
    """

    def __init__(self, delays: np.ndarray) -> None:
        slots = [(dimension, lag) for dimension, delay in enumerate(delays) for lag in range(delay, 0, -1)]
        self.size = len(slots)
        self.dimensions, self._lags = np.array(slots, int).reshape(-1, 2).T

    def advance(self, pending: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The rows of pending commands after these flat actions have been sent."""
        return np.where(self._lags == 1, actions[:, self.dimensions], np.roll(pending, -1, axis=1))

    def pending_in(self, actions: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """What was pending before each transition of a log. Before an episode's start, commands count as zero."""
        pending = np.zeros((len(actions), self.size), actions.dtype)
        has_past = previous != NONE
        for _ in range(self._lags.max(initial=0)):  # each pass reaches one step further back
            pending[has_past] = self.advance(pending, actions)[previous[has_past]]
        return pending
