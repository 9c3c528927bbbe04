"""Runs a policy in an environment, to record a history or to score an agent."""

import math
import sys
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, NamedTuple, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium import spaces

from pulse._data.columns import FEW_FLOATS
from pulse._data.history import History
from pulse._envs.channels import ACTION, EPISODE, REWARD, TERMINATED, channel_spaces, observed_values
from pulse._limits import MAX_OBSERVED, check_count


@runtime_checkable
class Acting(Protocol):
    def reset(self, observation: Any) -> None: ...

    def act(self) -> Any: ...

    def observe(self, action: Any, observation: Any, reward: float) -> None: ...


class Step(NamedTuple):
    """After a reset, only the observation has a value."""

    observation: Any
    action: Any = None
    reward: float | None = None
    terminated: bool | None = None


def collect(env: gym.Env, steps: int, seed: int = 0, *, agent: Acting | None = None, epsilon: float = 0.1) -> History:
    """Record `steps` actions: random ones, or an agent's with a share `epsilon` of random ones.

    The channels are "action", one per number in the observation, "reward" and, if any episode reached a terminal
    state, "terminated". Each episode begins with a further row, which holds the observation of its reset.
    """
    if not isinstance(epsilon, Real) or not 0 <= epsilon <= 1:
        raise ValueError(f"epsilon must be from 0 to 1, not {epsilon!r}.")
    actions = _actions(env)
    observed = dict(channel_spaces(env.observation_space))
    if agent is not None:
        _check_agent(agent)
    if len(observed) > MAX_OBSERVED:
        raise ValueError(f"An observation has {len(observed):,} numbers; the limit is {MAX_OBSERVED:,}.")
    rng = np.random.default_rng([check_count("seed", seed, 0, sys.maxsize), 1])  # apart from the environment's stream
    random_actions = rng.integers(actions.start, actions.stop, check_count("steps", steps, 1, sys.maxsize)).tolist()
    explores = (rng.random(steps) < epsilon).tolist()

    def choose(step: int) -> int:
        return random_actions[step] if agent is None or explores[step] else agent.act()

    rows = []
    for step in _steps(env, steps, seed, choose, agent):
        values = observed_values(step.observation)  # at once: an environment may write each into the same array
        if values.keys() != observed.keys():
            raise ValueError(f"The observation {step.observation!r} lacks the shape of {env.observation_space}.")
        rows.append((step.action, *map(values.get, observed), step.reward, step.terminated))
    names = [ACTION, *observed, REWARD, TERMINATED]
    columns: dict[str, Any] = {name: [row[i] for row in rows] for i, name in enumerate(names)}
    columns[ACTION] = pd.array(columns[ACTION], "Int64")
    columns[REWARD] = np.array(columns[REWARD], float)
    columns[EPISODE] = np.cumsum(columns[ACTION].isna()) - 1
    terminated = pd.array(columns.pop(TERMINATED), "boolean")
    columns |= {TERMINATED: terminated} if terminated.any() else {}
    columns |= {name: np.array(columns[name], space.dtype) for name, space in observed.items()}
    kinds = {name: _kind(columns[name]) if isinstance(s, spaces.Box) else "symbol" for name, s in observed.items()}
    return History(columns, EPISODE, kinds=kinds | {ACTION: "symbol"})


def evaluate(agent: Acting, env: gym.Env, steps: int, seed: int = 0) -> float:
    """The mean reward per step. It resets the environment and the agent first, and again at each episode's end."""
    _actions(env)
    _check_agent(agent)
    check_count("seed", seed, 0, sys.maxsize)
    played = _steps(env, check_count("steps", steps, 1, sys.maxsize), seed, lambda _: agent.act(), agent)
    return math.fsum(step.reward or 0 for step in played) / steps


def _steps(env: gym.Env, steps: int, seed: int, choose: Callable[[int], Any], agent: Acting | None) -> Iterator[Step]:
    ended = True
    for step in range(steps):
        if ended:
            observation, _ = env.reset(seed=None if step else int(seed))
            if agent is not None:
                agent.reset(observation)
            yield Step(observation)
        action = choose(step)
        observation, raw_reward, terminated, truncated, _ = env.step(action)
        if not math.isfinite(reward := float(raw_reward)):
            raise ValueError(f"The environment gave the reward {reward} at step {step + 1:,}.")
        if agent is not None:
            agent.observe(action, observation, reward)
        yield Step(observation, action, reward, bool(terminated))
        ended = terminated or truncated


def _check_agent(agent: object) -> None:
    if isinstance(agent, type) or not isinstance(agent, Acting):
        raise TypeError(f"Expected an agent with reset, act and observe, such as a fitted CRFAgent, not {agent!r}.")


def _actions(env: gym.Env) -> range:
    if not isinstance(env, gym.Env):
        raise TypeError(f"Expected one Gymnasium environment, as from gymnasium.make, not a {type(env).__name__}.")
    if not isinstance(space := env.action_space, spaces.Discrete):
        raise ValueError(f"PULSE's agents need Discrete actions, not {space}. swar's agents take continuous ones.")
    return range(int(space.start), int(space.start + space.n))


def _kind(values: np.ndarray) -> str:
    """A Box is binned, unless it only repeats a few values."""
    return "symbol" if len(np.unique(values)) <= min(FEW_FLOATS, len(values) / 4) else "numeric"
