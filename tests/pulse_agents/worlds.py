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


class Sign(gym.Env):
    """An episode begins with a sign, 0 or 1. After 5 to 14 steps of 2 comes a 3, where the sign's action pays."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Discrete(4)
    best = 1 / 10.5

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = int(self.np_random.integers(2))
        self.to_go = self.np_random.integers(5, 15)
        return self.sign, {}

    def step(self, action):
        if self.to_go == 0:
            return 2, float(action == self.sign), True, False, {}
        self.to_go -= 1
        return 2 if self.to_go else 3, 0.0, False, False, {}


class Lock(gym.Env):
    """Pays at the end of a chain of right actions. A wrong one leads back to its start."""

    action_space = spaces.Discrete(3)
    observation_space = spaces.Discrete(10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        is_right = action == self.state**2 % 5 % 3
        pays = is_right and self.state == 9
        self.state = (self.state + 1) % 10 if is_right else 0
        return self.state, float(pays), False, False, {}
