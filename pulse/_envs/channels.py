"""The channels that an environment's steps are recorded in."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

ACTION = "action"
OBSERVATION = "observation"
REWARD = "reward"
TERMINATED = "terminated"
EPISODE = "episode"


def observed_values(observation: Any, name: str = OBSERVATION) -> dict[str, Any]:
    """A channel per scalar, named by its path: "observation", "observation.2", "observation.goal.0"."""
    if isinstance(observation, int | float | str):
        return {name: observation}
    if isinstance(observation, np.generic | np.ndarray):
        if observation.ndim == 0:
            return {name: observation.item()}
        return {f"{name}.{i}": value for i, value in enumerate(observation.ravel().tolist())}
    if not isinstance(observation, Mapping | tuple | list):
        return {name: observation}
    parts = observation.items() if isinstance(observation, Mapping) else enumerate(observation)
    return {path: value for key, part in parts for path, value in observed_values(part, f"{name}.{key}").items()}


def as_reward(reward: Any) -> float:
    """Some environments give it as an array of one number."""
    if isinstance(reward, float):
        return reward
    if np.size(reward) != 1:
        raise ValueError(f"A reward must be one number, not {reward!r:.100}.")
    return float(np.asarray(reward).item())


def channel_spaces(space: spaces.Space, name: str = OBSERVATION) -> Iterator[tuple[str, spaces.Space]]:
    """The channels of `observed_values`, each with the space that it is a number of."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from channel_spaces(part, f"{name}.{key}")
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box):
        yield from ((path, space) for path in observed_values(np.empty(space.shape or ()), name))
    else:
        raise ValueError(f"Observations must be Discrete, MultiDiscrete, MultiBinary, Box, Tuple or Dict, not {space}.")
