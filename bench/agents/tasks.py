"""The paper's five tasks, and two in which the working dimension depends on the state."""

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
