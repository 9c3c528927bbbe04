"""Runs a policy in an environment, and records a history of it."""

import math
import sys
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from pulse._data.history import History
from pulse._envs.channels import as_reward
from pulse._envs.recording import Recording, Step
from pulse._limits import check_count


@runtime_checkable
class Acting(Protocol):
    def reset(self, observation: Any) -> None: ...

    def act(self) -> Any: ...

    def observe(self, action: Any, observation: Any, reward: float) -> None: ...


def collect(env: gym.Env, steps: int, seed: int = 0, *, agent: Acting | None = None, epsilon: float = 0.1) -> History:
    """Record an environment's steps as a history, to fit an agent or a model to.

    Parameters
    ----------
    env
        A Gymnasium environment with `Discrete` actions. Its observations may be `Discrete`, `MultiDiscrete`,
        `MultiBinary` or `Box`, also nested in `Tuple` and `Dict`, with at most 1,024 numbers in all.
    steps
        How many actions to take. The environment is reset first, and again at each episode's end.
    seed
        Seeds the environment and the random actions.
    agent
        Chooses the actions: a fitted agent, or any object with its `reset`, `act` and `observe`. With None, all actions
        are random.
    epsilon
        The share of random actions among an agent's, from 0 to 1.

    Returns
    -------
    History
        A row for each action, with what followed it. Each episode begins with a further row, which holds only the
        observation of its reset. The channels are:

        - "action".
        - "observation", or one for each of its numbers, as in "observation.0" and "observation.goal.1". The numbers of
          a `Box` are numeric, unless they repeat a few values, and the others are symbols. In a model's `target`,
          `given` and `exclude`, "observation" names all the channels of a vector.
        - "reward". The environment may give a number, or an array of one.
        - "terminated", if any episode reached a terminal state. Agents expect no rewards past one; they do past a
          truncation.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import pulse
    >>> history = pulse.collect(gym.make("pulse/DelayedMaze2x2-v0"), 1_000, seed=0)
    >>> len(history)
    1001
    >>> list(history.kinds)
    ['action', 'observation', 'reward']
    """
    if not isinstance(epsilon, Real) or not 0 <= epsilon <= 1:
        raise ValueError(f"epsilon must be from 0 to 1, not {epsilon!r}.")
    actions = actions_of(env)
    recording = Recording(env)
    if agent is not None:
        check_agent(agent)
    rng = np.random.default_rng([check_count("seed", seed, 0, sys.maxsize), 1])  # apart from the environment's stream
    random_actions = rng.integers(actions.start, actions.stop, check_count("steps", steps, 1, sys.maxsize)).tolist()
    explores = (rng.random(steps) < epsilon).tolist()

    def choose(step: int) -> int:
        return random_actions[step] if agent is None or explores[step] else agent.act()

    for step in play(env, steps, seed, choose, agent):
        recording.add(step)
    return recording.steps().history()


def play(env: gym.Env, steps: int, seed: int, choose: Callable[[int], Any], agent: Acting | None) -> Iterator[Step]:
    """Each reset and each step. `choose` gives the action for a step's number, and the agent is told what happens."""
    ended = True
    for step in range(steps):
        if ended:
            observation, _ = env.reset(seed=None if step else int(seed))
            if agent is not None:
                agent.reset(observation)
            yield Step(observation)
        action = choose(step)
        observation, raw_reward, terminated, truncated, _ = env.step(action)
        if not math.isfinite(reward := as_reward(raw_reward)):
            raise ValueError(f"The environment gave the reward {reward} at step {step + 1:,}.")
        if agent is not None:
            agent.observe(action, observation, reward)
        yield Step(observation, action, reward, bool(terminated))
        ended = terminated or truncated


def check_agent(agent: object) -> None:
    if isinstance(agent, type) or not isinstance(agent, Acting):
        raise TypeError(f"Expected an agent with reset, act and observe, such as a fitted CRFAgent, not {agent!r}.")


def actions_of(env: gym.Env) -> range:
    if not isinstance(env, gym.Env):
        raise TypeError(f"Expected one Gymnasium environment, as from gymnasium.make, not a {type(env).__name__}.")
    if not isinstance(space := env.action_space, spaces.Discrete):
        raise ValueError(f"PULSE's agents need Discrete actions, not {space}. swar's agents take continuous ones.")
    return range(int(space.start), int(space.start + space.n))
