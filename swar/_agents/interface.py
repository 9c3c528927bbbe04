"""Between an environment's spaces and what an agent's networks take and give."""

from typing import Any

import numpy as np

from swar._actions.delays import DROPPED
from swar._envs.action_space import ActionBounds, continuous
from swar._envs.observation_space import ObservationLayout
from swar._envs.pending import CommandQueue
from swar._envs.stepping import Stepper


class Interface:
    """The networks see the observation and then any pending commands, and give the kept dimensions in [−1, 1].

    `delays` are as in `ActionSelector`. By default every dimension is kept, and none is late.
    """

    def __init__(self, layout: ObservationLayout, bounds: ActionBounds, delays: np.ndarray | None = None) -> None:
        self.layout = layout
        self.bounds = bounds
        delays = np.zeros(bounds.size, int) if delays is None else delays
        self.kept = np.flatnonzero(delays != DROPPED)
        self.queue = CommandQueue(delays)
        self.n_inputs = layout.size + self.queue.size
        self.n_actions = len(self.kept)

    @classmethod
    def of(cls, stepper: Stepper) -> "Interface":
        bounds = ActionBounds(continuous(stepper.action_space))
        return cls(ObservationLayout.of(stepper.observation_space), bounds)

    def inputs(self, observations: Any, state: Any = None, episode_start: Any = None) -> np.ndarray:
        """Rows for one observation or a batch. `state` holds the pending commands; None means that all are at rest."""
        rows = self.layout.flatten(observations)
        if not np.isfinite(rows).all():
            raise ValueError("The observation holds NaN or infinity.")
        pending = np.zeros((len(rows), self.queue.size))
        if state is not None and self.queue.size:
            if np.shape(state) != pending.shape:
                raise ValueError(f"state must be what predict last gave, of shape {pending.shape}, not {state!r:.60}.")
            starts = np.reshape(False if episode_start is None else episode_start, (-1, 1))
            pending = np.where(starts, pending, state)
        return np.hstack([rows, pending])

    def state_after(self, inputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The pending commands once these actions, of all dimensions, have been sent."""
        return self.queue.advance(inputs[:, self.layout.size :], actions)

    def widened(self, values: np.ndarray) -> np.ndarray:
        """From the kept dimensions to all."""
        wide = np.zeros((len(values), self.bounds.size))
        wide[:, self.kept] = values
        return wide

    def adapt_to(self, other: "Interface") -> None:
        """Take on another environment's. Its observations may have another order, and its actions other floats."""
        layout = other.layout
        bounds = other.bounds
        if not bounds.has_same_ranges(self.bounds):
            raise ValueError(f"The agent acts in {self.bounds.space}, but the environment in {bounds.space}.")
        if set(layout.leaves) != set(self.layout.leaves):
            raise ValueError(
                f"The agent observes {self.layout.size} values, laid out as {self.layout.to_json()}, "
                f"but the environment gives {layout.to_json()}."
            )
        self.bounds = bounds
