"""Acts in an environment, and gives true transitions as flat rows that know their episodes."""

from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from swar._actions.trajectories import NONE
from swar._envs.action_space import ActionBounds
from swar._envs.observation_space import ObservationLayout
from swar._envs.pending import CommandQueue
from swar._envs.stepping import Env, Stepper, stepper_for

Policy = Callable[[np.ndarray], np.ndarray]  # from rows of observations to rows of actions in [−1, 1]

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Steps(NamedTuple):
    """Transitions as an agent stores them: actions are in [−1, 1], and observations end with any pending commands."""

    observations: np.ndarray
    actions: np.ndarray
    next_observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    gaps: np.ndarray  # how many transitions ago its episode took the step before; 0 for an episode's first
    copies: np.ndarray  # which copy of the environment took it


class Transitions(NamedTuple):
    """The arguments of `ActionSelector.fit`, in its order."""

    observations: np.ndarray
    actions: np.ndarray
    next_observations: np.ndarray
    rewards: np.ndarray


class _Episodes(NamedTuple):
    """Where each copy of the environment stands."""

    observations: np.ndarray
    pending: np.ndarray
    last_transitions: np.ndarray  # their numbers, or NONE


class Rollout:
    """Every reset that this makes takes its seed from `rng`, whose state so fixes all later episodes."""

    def __init__(
        self, stepper: Stepper, layout: ObservationLayout, bounds: ActionBounds, rng: np.random.Generator
    ) -> None:
        self._stepper = stepper
        self.layout = layout
        self.bounds = bounds
        self._rng = rng
        self._queue = CommandQueue(np.zeros(0, int))
        self._episodes: _Episodes | None = None
        self._n_transitions = 0

    def show_pending(self, queue: CommandQueue) -> None:
        """From now on, observations end with the queue's commands. Running episodes lack them, and restart."""
        if queue.size != self._queue.size:
            self._queue = queue
            self.restart()

    def step(self, policy: Policy) -> Steps:
        """One step of each environment that is not just being reset."""
        episodes = self._episodes
        self._episodes = None  # after any error, start afresh
        if episodes is None:
            episodes = self._reset()
        observations = np.hstack([episodes.observations, episodes.pending])
        actions = policy(observations)
        outcome = self._stepper.step(self.bounds.to_actions(actions), self.layout)
        pending = self._queue.advance(episodes.pending, actions)
        reached = np.hstack([outcome.reached, pending])

        numbers = self._n_transitions + outcome.stepped.cumsum() - 1
        gaps = np.where(episodes.last_transitions == NONE, 0, numbers - episodes.last_transitions)
        parts = observations, actions, reached, outcome.rewards, outcome.terminated, gaps, np.arange(len(gaps))
        steps = Steps(*(part[outcome.stepped] for part in parts))
        _finite(steps.rewards, "a reward")
        _finite(steps.next_observations, "an observation")
        if outcome.following is not None:
            self._episodes = _Episodes(
                _finite(outcome.following, "an observation"),
                pending * outcome.continues[:, None],
                np.where(outcome.continues, numbers, NONE),
            )
        self._n_transitions += len(steps.gaps)
        return steps

    def restart(self) -> None:
        self._episodes = None

    def random_actions(self, observations: np.ndarray) -> np.ndarray:
        return self._rng.uniform(-1, 1, (len(observations), self.bounds.size))

    def _reset(self) -> _Episodes:
        seed = int(self._rng.integers(2**31))
        observations = _finite(self.layout.flatten(self._stepper.reset(seed)), "an observation")
        n_copies = len(observations)
        return _Episodes(observations, np.zeros((n_copies, self._queue.size)), np.full(n_copies, NONE))


def random_transitions(env: Env, steps: int, seed: int | None = 0) -> Transitions:
    """Log an environment under uniformly random actions, for `ActionSelector.fit`.

    Parameters
    ----------
    env
        A single environment, a Gymnasium vector environment or a Stable-Baselines3 `VecEnv`. It is reset first. Its
        actions are in a `Box` with finite bounds, a `MultiDiscrete` or a `MultiBinary`.
    steps
        The number of transitions, over all copies of the environment.
    seed
        Fixes the actions and the episodes. None takes a fresh one.

    Returns
    -------
    Transitions
        A named tuple of the four arguments of `ActionSelector.fit`. Each is an array with an entry for each
        transition, and each episode's entries are together.

        - `observations`: flat rows, as from `gymnasium.spaces.flatten`.
        - `actions`: flat rows, in the environment's own units.
        - `next_observations`: flat rows too. At an episode's end, it is the true last observation.
        - `rewards`: one number each.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import swar
    >>> log = swar.random_transitions(gym.make("Pendulum-v1"), 500)
    >>> log.observations.shape, log.actions.shape, log.rewards.shape
    ((500, 3), (500, 1), (500,))
    """
    check_scalar(steps, "steps", Integral, min_val=1)
    stepper = stepper_for(env)
    layout = ObservationLayout.of(stepper.observation_space)
    bounds = ActionBounds(stepper.action_space)
    rollout = Rollout(stepper, layout, bounds, np.random.default_rng(seed))
    taken = []
    count = 0
    while count < steps:
        taken.append(rollout.step(rollout.random_actions))
        count += len(taken[-1].rewards)
    log = Steps(*(np.concatenate(parts)[:steps] for parts in zip(*taken, strict=True)))
    actions = bounds.to_actions(log.actions).reshape(steps, -1)
    order = np.argsort(log.copies, kind="stable")
    return Transitions(log.observations[order], actions[order], log.next_observations[order], log.rewards[order])


def _finite(values: np.ndarray, what: str) -> np.ndarray:
    fits = np.abs(values) <= _FLOAT32_MAX
    if not fits.all():
        raise ValueError(f"The environment gave {what} of {values[~fits][0]}. It must be finite as a 32-bit float.")
    return values
