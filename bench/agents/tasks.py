"""The paper's five tasks, two in which the working dimension depends on the state, and motors that act late."""

from collections import deque
from collections.abc import Sequence

import gymnasium as gym
import numpy as np

import swar  # noqa: F401 (registers the maze)

TASKS = {
    "maze": "swar/FourRewardMaze-v0",
    "pendulum": "Pendulum-v1",
    "lander": "LunarLanderContinuous-v3",
    "bipedal": "BipedalWalker-v3",
    "walker": "Walker2d-v5",
}


class Gearbox(gym.Env):
    """A point on a plane. The third of the plane that it is in decides which of three levers drives it sideways; a
    fourth always drives it up and down. Four more observations drift and mean nothing."""

    observation_space = gym.spaces.Box(-1, 1, (6,), np.float32)
    action_space = gym.spaces.Box(-1, 1, (4,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(-1, 1, 6)
        self.steps = 0
        return self.state.astype(np.float32), {}

    def step(self, action):
        sideways = action[self.truth(self.state[None])[0].argmax()]
        change = np.r_[0.2 * sideways, 0.2 * action[3], np.zeros(4)] + self.np_random.normal(0, 0.02, 6)
        self.state = np.clip(self.state + change, -1, 1)
        self.steps += 1
        return self.state.astype(np.float32), -float(np.hypot(*self.state[:2])), False, self.steps == 25, {}

    @staticmethod
    def truth(states):
        lever = np.digitize(states[:, 1], [-1 / 3, 1 / 3])
        return np.column_stack([lever[:, None] == np.arange(3), np.ones(len(states), bool)])


class Ring(Gearbox):
    """The same, but the first lever works inside a circle, and the other two on either side of a diagonal."""

    @staticmethod
    def truth(states):
        lever = np.where(np.hypot(states[:, 0], states[:, 1]) < 0.6, 0, 1 + (states[:, 0] > states[:, 1]))
        return np.column_stack([lever[:, None] == np.arange(3), np.ones(len(states), bool)])


class LateMotors(gym.ActionWrapper):
    """Each motor acts on the command of so many steps ago.

    With `inertia`, it keeps that share of its last output, and takes the rest from the command.
    """

    def __init__(self, env: gym.Env, delays: Sequence[int], inertia: float = 0.0) -> None:
        super().__init__(env)
        self.delays = delays
        self.inertia = inertia

    def reset(self, *, seed=None, options=None):
        self.queues = [deque([0] * delay) for delay in self.delays]
        self.outputs = np.zeros(len(self.delays))
        return self.env.reset(seed=seed, options=options)

    def action(self, action):
        for queue, command in zip(self.queues, action, strict=True):
            queue.append(command)
        arrived = np.array([queue.popleft() for queue in self.queues])
        self.outputs = self.inertia * self.outputs + (1 - self.inertia) * arrived
        return self.outputs.astype(self.action_space.dtype)


class LateBonus(gym.Wrapper):
    """Adds a last dimension, which moves nothing but the reward, `delay` steps later."""

    def __init__(self, env: gym.Env, delay: int) -> None:
        super().__init__(env)
        self.delay = delay
        inner = env.action_space
        self.action_space = gym.spaces.Box(np.float32([*inner.low, -1]), np.float32([*inner.high, 1]))

    def reset(self, *, seed=None, options=None):
        self.queue = deque([0] * self.delay)
        return self.env.reset(seed=seed, options=options)

    def step(self, action):
        self.queue.append(action[-1])
        observation, reward, *rest = self.env.step(action[:-1])
        return observation, reward + 0.5 * float(self.queue.popleft()), *rest
