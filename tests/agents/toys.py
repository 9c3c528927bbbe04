"""Tasks that small agents learn in seconds."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

import swar
from bench.agents.tasks import LateMotors

SMALL = swar.TD3Config(warmup=300, buffer_size=10_000, batch_size=64, hidden=(32, 32), learning_rate=3e-3)
BRIEF = swar.FastRecipe(significance=1e-4, steps=60)


def small(kind, env, seed=0, device="cpu", recipe=None, **settings):
    recipe = recipe or (BRIEF if kind is swar.DynSWAR else None)
    return kind(env, seed, device, replace(SMALL, **settings), **({"recipe": recipe} if recipe else {}))


class Aim(gym.Env):
    """The observation says where in its range each action dimension should be. The reward is minus the miss."""

    def __init__(self, low=(-1,), high=(1,), dtype=np.float32):
        self.action_space = Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype)
        self.observation_space = Box(0, 1, (len(low),), dtype)
        self.taken = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._draw(), {}

    def step(self, action):
        assert action in self.action_space
        self.taken.append(action)
        self.steps += 1
        reward = -np.abs((action - self.action_space.low) / (self.action_space.high - self.action_space.low) - self.aim)
        return self._draw(), float(reward.mean()), False, self.steps == 10, {}

    def _draw(self):
        self.aim = self.np_random.uniform(0.1, 0.9, self.observation_space.shape).astype(self.observation_space.dtype)
        return self.aim


class Counter(gym.Env):
    """Observes its step count, unless blind, and always pays 1."""

    observation_space = Box(0, 100, (1,), np.float32)
    action_space = Box(-1, 1, (1,), np.float32)

    def __init__(self, length, terminates=False, blind=False):
        self.length = length
        self.terminates = terminates
        self.blind = blind
        self.reward = 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        ended = self.steps == self.length
        observation = np.full(1, 0 if self.blind else self.steps, np.float32)
        return observation, self.reward, ended and self.terminates, ended and not self.terminates, {}


class Slider(gym.Env):
    """Each motor moves a coordinate of its own, in episodes of 25 steps. The reward is minus the distance from 0."""

    def __init__(self, action_space=None):
        self.action_space = action_space or Box(-1, 1, (1,), np.float32)
        self.observation_space = Box(-np.inf, np.inf, (int(np.prod(self.action_space.shape)),), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        self.position = self.np_random.uniform(-1, 1, self.observation_space.shape)
        return self.position.astype(np.float32), {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        self.position = (
            0.95 * self.position + 0.5 * np.ravel(action) + self.np_random.normal(0, 0.01, len(self.position))
        )
        return self.position.astype(np.float32), -float(np.abs(self.position).sum()), False, self.steps == 25, {}


def late_sliders(*delays, redundant=3, inertia=0.0):
    sliders = Slider(Box(-1, 1, (len(delays),), np.float32))
    return swar.RedundantActions(LateMotors(sliders, delays, inertia), redundant)


def log_of(env, policy, steps):
    """The arguments of `fit`, as lists. `policy` takes the observation."""
    rows = []
    observation, _ = env.reset(seed=0)
    for _ in range(steps):
        action = np.clip(policy(observation), -1, 1).astype(np.float32)
        reached, reward, terminated, truncated, _ = env.step(action)
        rows.append((observation, action, reached, reward))
        observation = env.reset()[0] if terminated or truncated else reached
    return [list(column) for column in zip(*rows, strict=True)]


def fitted(*log, **settings):
    return swar.ActionSelector(swar.FastRecipe(significance=1e-4, steps=200), random_state=0, **settings).fit(*log)


def mean_miss(agent, env):
    """Acting at the middle of the range misses by 0.2."""
    return -agent.evaluate(env, episodes=10).mean() / 10
