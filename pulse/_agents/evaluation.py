"""Scores an agent in an environment."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from pulse._agents.base import Agent
from pulse._agents.mismatch import MismatchCheck
from pulse._envs.rollout import Acting, actions_of, check_agent, play
from pulse._limits import check_count


def evaluate(agent: Acting, env: gym.Env, steps: int, seed: int = 0) -> float:
    """Score an agent by its mean reward per step, without exploring or learning.

    Parameters
    ----------
    agent
        A fitted agent, or any object with its `reset`, `act` and `observe`.
    env
        A Gymnasium environment with `Discrete` actions.
    steps
        How many actions to take. The environment and the agent are reset first, and again at each episode's end.
    seed
        Seeds the environment.

    Returns
    -------
    float
        The sum of the rewards, divided by `steps`.

    Raises
    ------
    ValueError
        If the agent chooses an action that the environment lacks.

    Warns
    -----
    UserWarning
        If the agent seems to be from another environment: it knows values that the spaces lack, or it does not know a
        channel, or most of a channel's first 100 values.

    Examples
    --------
    The best policy in this maze earns 1 in every 4 steps.

    >>> import gymnasium as gym
    >>> import pulse
    >>> env = gym.make("pulse/DelayedMaze2x2-v0")
    >>> agent = pulse.CRFAgent(horizon=2).fit(pulse.collect(env, 1_000))
    >>> pulse.evaluate(agent, env, 1_000)
    0.25
    """
    actions = actions_of(env)
    check_agent(agent)
    check_count("seed", seed, 0, sys.maxsize)
    check_count("steps", steps, 1, sys.maxsize)
    mismatch = None
    if isinstance(agent, Agent) and hasattr(env, "observation_space"):  # else there is nothing to compare
        mismatch = MismatchCheck(agent, env.observation_space, env.action_space)

    def choose(_: int) -> Any:
        action = agent.act()
        if mismatch and action not in actions:
            raise ValueError(
                f"The agent chose the action {action!r}, which this environment's space, {env.action_space}, lacks. "
                "Fit an agent to this environment."
            )
        return action

    def rewards() -> Iterator[float]:
        for step in play(env, steps, seed, choose, agent):
            if mismatch:
                mismatch.note(step.observation)
            yield step.reward or 0

    return math.fsum(rewards()) / steps
