"""With PULSE's memory, Stable-Baselines3's DQN solves a T-maze that stacked frames of the same width cannot."""

import math

import gymnasium as gym
from stable_baselines3 import DQN

import pulse

LEFT, RIGHT, CORRIDOR, JUNCTION = range(4)


class TMaze(gym.Env):
    """A sign says left or right. A corridor of 5 to 14 steps then leads to a junction, where that turn pays 1."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = int(self.np_random.choice([LEFT, RIGHT]))
        self.steps_to_go = self.np_random.integers(5, 15)
        return self.sign, {}

    def step(self, action):
        if self.steps_to_go == 0:
            return CORRIDOR, float(action == self.sign), True, False, {}
        self.steps_to_go -= 1
        return CORRIDOR if self.steps_to_go else JUNCTION, 0.0, False, False, {}


def share_of_paid_turns(env, episodes=200):
    dqn = DQN("MlpPolicy", env, learning_rate=3e-3, gamma=0.5, target_update_interval=100, device="cpu", seed=0)
    dqn.learn(5_000)
    total = 0
    for episode in range(episodes):
        observation, _ = env.reset(seed=episode)
        terminated = False
        while not terminated:
            observation, reward, terminated, *_ = env.step(dqn.predict(observation, deterministic=True)[0])
            total += reward
    return total / episodes


model = pulse.CRFAgent(horizon=1, discount=0.0, conditions="rich").fit(pulse.collect(TMaze(), 5_000))
print(*model.rules()["rule"], sep="\n")

remembering = pulse.TEFObservation(TMaze(), model)
width = remembering.observation_space.shape[0]
n_frames = math.ceil(width / 4)
stacked = gym.wrappers.FrameStackObservation(gym.wrappers.FlattenObservation(TMaze()), n_frames)

print(f"Stacked frames, {4 * n_frames} numbers: {share_of_paid_turns(stacked):.0%} of turns pay")
print(f"PULSE's memory, {width} numbers: {share_of_paid_turns(remembering):.0%} of turns pay")
