"""An environment's steps, on their way into a history."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium import spaces

from pulse._data.columns import MAX_FLOAT_SYMBOLS
from pulse._data.history import History, source_of
from pulse._data.source import whole_log
from pulse._envs.channels import ACTION, EPISODE, OBSERVATION, REWARD, TERMINATED, channel_spaces, observed_values
from pulse._limits import MAX_OBSERVED


class Step(NamedTuple):
    """After a reset, only the observation has a value."""

    observation: Any
    action: Any = None
    reward: float | None = None
    terminated: bool | None = None


class Steps(NamedTuple):
    """A history as plain arrays of numbers, with NaN for no value."""

    channels: dict[str, np.ndarray]
    episode_lengths: np.ndarray
    numeric: list[str]  # the observed channels that are binned
    env_id: str | None

    @property
    def n_steps(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.channels[ACTION])))

    def require_from(self, env: gym.Env) -> None:
        env_id = _id_of(env)
        if env_id and self.env_id and env_id != self.env_id:
            raise ValueError(f"The agent's steps are from {self.env_id!r}, not {env_id!r}. Learn with a new agent.")

    def history(self) -> History:
        columns: dict[str, Any] = dict(self.channels)
        columns[ACTION] = pd.array(columns[ACTION], "Int64")
        if np.nansum(terminated := columns.pop(TERMINATED)):
            columns[TERMINATED] = pd.array(terminated, "boolean")
        columns[EPISODE] = np.repeat(np.arange(len(self.episode_lengths)), self.episode_lengths)
        symbols = [name for name in self.channels if name not in (REWARD, TERMINATED)]
        return History(
            columns, EPISODE, kinds=dict.fromkeys(symbols, "symbol") | dict.fromkeys(self.numeric, "numeric")
        )


class Recording:
    """Gathers steps as they come. It may go on from an `earlier` history of the same channels."""

    def __init__(self, env: gym.Env, earlier: History | None = None) -> None:
        self._env_id = _id_of(env)
        self._space = env.observation_space
        self._observed = dict(channel_spaces(self._space))
        if len(self._observed) > MAX_OBSERVED:
            raise ValueError(f"An observation has {len(self._observed):,} numbers; the limit is {MAX_OBSERVED:,}.")
        observed_types = {name: space.dtype for name, space in self._observed.items()}
        self._types: dict[str, Any] = {ACTION: float, **observed_types, REWARD: float, TERMINATED: float}
        self._channels = {name: np.empty(0, dtype) for name, dtype in self._types.items()}
        self._rows: list[tuple[Any, ...]] = []  # not yet in the channels
        self._episode_lengths: list[int] = []
        if earlier is not None:
            self._begin_with(earlier)

    def add(self, step: Step) -> None:
        values = observed_values(step.observation)  # at once: an environment may write each into the same array
        if values.keys() != self._observed.keys():
            raise ValueError(f"The observation {step.observation!r} lacks the shape of {self._space}.")
        self._rows.append((step.action, *map(values.get, self._observed), step.reward, step.terminated))
        if step.action is None:
            self._episode_lengths.append(0)
        self._episode_lengths[-1] += 1

    def steps(self) -> Steps:
        for number, (name, dtype) in enumerate(self._types.items()):
            latest = np.array([row[number] for row in self._rows], dtype)
            self._channels[name] = np.concatenate([self._channels[name], latest])
        self._rows.clear()
        boxes = [name for name, space in self._observed.items() if isinstance(space, spaces.Box)]
        numeric = [name for name in boxes if _has_many_values(self._channels[name])]
        return Steps(dict(self._channels), np.array(self._episode_lengths), numeric, self._env_id)

    def _begin_with(self, history: History) -> None:
        log = whole_log(source_of(history))
        # As for an agent's memory, "cue" may stand for "observation.cue".
        names = {name: name if name in self._types else f"{OBSERVATION}.{name}" for name in log.columns}
        if {*names.values(), TERMINATED} != {*self._types}:
            earlier, given = ([name for name in each if name != TERMINATED] for each in (names, self._types))
            raise ValueError(
                f"The agent's history has the channels {earlier!s:.200}, but this environment gives {given!s:.200}. "
                "Learn with a new agent."
            )
        numbers = {names[name]: column.numbers() for name, column in log.columns.items()}
        for name, dtype in self._types.items():
            values = numbers.get(name, 0 * numbers[ACTION])  # without TERMINATED: 0, but no value at a reset
            self._channels[name] = values if np.isnan(values).any() else values.astype(dtype)
        self._episode_lengths = log.timeline.episode_lengths.tolist()


def _id_of(env: gym.Env) -> str | None:
    return env.spec.id if env.spec else None


def _has_many_values(values: np.ndarray) -> bool:
    """A Box is binned, unless it only repeats a few values."""
    return len(pd.unique(values)) > min(MAX_FLOAT_SYMBOLS, len(values) / 4)
