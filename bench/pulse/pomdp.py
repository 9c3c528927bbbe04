"""A small world with hidden states as an environment, and a reference solver that is given its true model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from pulse._envs.rollout import Acting

State = Any  # hashable
Moves = Iterable[tuple[float, State, float]]  # chance, next state, reward
Senses = Iterable[tuple[float, int]]  # chance, observation

DISCOUNT = 0.95  # the agents' default
N_BELIEFS = 600
N_BACKUPS = 150


class World(gym.Env, ABC):
    """It has no end. Its rules are three pure methods, each of which lists outcomes with their chances."""

    n_actions: int
    n_observations: int

    @abstractmethod
    def starts(self) -> list[State]:
        """Equally likely."""

    @abstractmethod
    def moves(self, state: State, action: int) -> Moves: ...

    @abstractmethod
    def senses(self, state: State, action: int | None) -> Senses:
        """In the state that the action has led to. A reset has no action."""

    def __init__(self) -> None:
        self.action_space = gym.spaces.Discrete(self.n_actions)
        self.observation_space = gym.spaces.Discrete(self.n_observations)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        starts = self.starts()
        self.state = starts[self.np_random.integers(len(starts))]
        (observation,) = self._draw(self.senses(self.state, None))
        return observation, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        self.state, reward = self._draw(self.moves(self.state, int(action)))
        (observation,) = self._draw(self.senses(self.state, int(action)))
        return observation, float(reward), False, False, {}

    def _draw(self, outcomes: Moves | Senses) -> list[Any]:
        left = self.np_random.random()
        for chance, *outcome in outcomes:  # noqa: B007
            left -= chance
            if left < 0:
                break
        return outcome


class Model:
    """A world's rules as arrays. A signal is an observation with a reward, since a reward is evidence too."""

    def __init__(self, world: World) -> None:
        states = list(dict.fromkeys(world.starts()))
        self.signals: dict[tuple[int, float], int] = {}
        entries = []
        for number, state in enumerate(states):  # which grows
            for action in range(world.n_actions):
                for chance, reached, reward in world.moves(state, action):
                    if reached not in states:
                        states.append(reached)
                    for sensed, observation in world.senses(reached, action):
                        signal = self.signals.setdefault((observation, float(reward)), len(self.signals))
                        entries.append(((action, signal, number, states.index(reached)), chance * sensed))
        self.chances = np.zeros((world.n_actions, len(self.signals), len(states), len(states)))
        for cell, chance in entries:
            self.chances[cell] += chance
        np.testing.assert_allclose(self.chances.sum(axis=(1, 3)), 1)
        self.rewards = np.einsum("azst,z->as", self.chances, [reward for _, reward in self.signals])
        self._first_sights = np.zeros((world.n_observations, len(states)))
        for state in world.starts():
            for sensed, observation in world.senses(state, None):
                self._first_sights[observation, states.index(state)] += sensed
        self.world = world

    def first_belief(self, observation: int) -> np.ndarray:
        return self._first_sights[observation] / self._first_sights[observation].sum()

    def next_belief(self, belief: np.ndarray, action: int, observation: int, reward: float) -> np.ndarray:
        belief = belief @ self.chances[action, self.signals[observation, reward]]
        return belief / belief.sum()

    def play(self, agent: Acting, steps: int, seed: int, epsilon: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """The true belief before each step, and the action taken."""
        rng = np.random.default_rng([seed, 1])
        observation, _ = self.world.reset(seed=seed)
        agent.reset(observation)
        beliefs = [self.first_belief(observation)]
        actions = []
        for is_random in rng.random(steps) < epsilon:
            actions.append(int(rng.integers(self.world.n_actions)) if is_random else agent.act())
            observation, reward, *_ = self.world.step(actions[-1])
            agent.observe(actions[-1], observation, reward)
            beliefs.append(self.next_belief(beliefs[-1], actions[-1], observation, reward))
        return np.array(beliefs[:-1]), np.array(actions)

    def reward_per_step(self, agent: Acting, steps: int, seed: int) -> float:
        """Each step counts with the reward that the true belief expects, which has the same mean and less noise."""
        beliefs, actions = self.play(agent, steps, seed)
        return float((beliefs * self.rewards[actions]).sum(axis=1).mean())

    @cached_property
    def solver(self) -> "Solver":
        """Solved on the beliefs of random steps, and then again on those that its own policy meets."""
        solver = Solver(self)
        beliefs = np.empty((0, self.rewards.shape[1]))
        for epsilon in (1, 0.3, 0.1):
            met = np.unique(self.play(solver, 5 * N_BELIEFS, 0, epsilon)[0].round(3), axis=0)
            beliefs = np.r_[beliefs, np.random.default_rng(0).permutation(met)[: N_BELIEFS // 3]]
            solver.improve(beliefs)
        return solver


class Solver:
    """Point-based value iteration (Pineau, Gordon and Thrun). Each row of `plans` is a plan's value by state."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._plans = np.full((1, model.rewards.shape[1]), model.rewards.min() / (1 - DISCOUNT))
        self._first_actions = np.zeros(1, int)

    def improve(self, beliefs: np.ndarray) -> None:
        model = self._model
        for _ in range(N_BACKUPS):
            ahead = model.chances @ self._plans.T  # actions x signals x states x plans
            best = (beliefs @ ahead).argmax(axis=3)
            future = np.take_along_axis(ahead, best[:, :, None], axis=3).sum(axis=1)
            plans = model.rewards[:, :, None] + DISCOUNT * future  # actions x states x beliefs
            actions = np.einsum("asb,bs->ab", plans, beliefs).argmax(axis=0)
            self._plans, firsts = np.unique(plans[actions, :, np.arange(len(beliefs))], axis=0, return_index=True)
            self._first_actions = actions[firsts]

    def reset(self, observation: int) -> None:
        self._belief = self._model.first_belief(observation)

    def act(self) -> int:
        return int(self._first_actions[(self._plans @ self._belief).argmax()])

    def observe(self, action: int, observation: int, reward: float) -> None:
        self._belief = self._model.next_belief(self._belief, action, observation, reward)
