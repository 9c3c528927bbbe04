"""Small environments whose answers are known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Table(gym.Env):
    """A deterministic MDP: moves[state][action] is (next state, reward), with None for the end."""

    def __init__(self, moves):
        self.moves = moves
        self.observation_space = spaces.Discrete(len(moves))
        self.action_space = spaces.Discrete(len(moves[0]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        reached, reward = self.moves[self.state][action]
        self.state = reached or 0
        return self.state, reward, reached is None, False, {}

    def exact_q(self, discount):
        q = np.zeros((len(self.moves), len(self.moves[0])))
        for _ in range(500):
            q = np.array([[r + (0 if s is None else discount * q[s].max()) for s, r in row] for row in self.moves])
        return q


class Cue(gym.Env):
    """Pays for the action that names the cue of `delay` steps ago. `show` makes an observation of a cue."""

    action_space = spaces.Discrete(2, start=5)

    def __init__(self, space=None, show=lambda cue, rng: cue, delay=2):
        self.observation_space = space or spaces.Discrete(2)
        self.show = show
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cues = []
        return self.observe(), {}

    def step(self, action):
        reward = float(len(self.cues) >= self.delay and action - 5 == self.cues[-self.delay])
        return self.observe(), reward, False, False, {}

    def observe(self):
        self.cues.append(int(self.np_random.integers(2)))
        return self.show(self.cues[-1], self.np_random)
