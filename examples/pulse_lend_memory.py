"""Stable-Baselines3's memoryless DQN finds the cheese with PULSE's memory, and cannot without it."""

import gymnasium as gym
from stable_baselines3 import DQN

import pulse


def reward_per_step(env, steps=2_000):
    dqn = DQN(
        "MlpPolicy", env, learning_rate=3e-3, batch_size=128, gamma=0.7, target_update_interval=100,
        exploration_fraction=0.6, policy_kwargs={"net_arch": [64]}, device="cpu", seed=0,
    ).learn(6_000)  # fmt: skip
    observation, _ = env.reset(seed=1)
    total = 0
    for _ in range(steps):
        observation, reward, *_ = env.step(dqn.predict(observation, deterministic=True)[0])
        total += reward
    return total / steps


maze = gym.make("pulse/CheeseMaze-v0")  # its corridors look alike, and only the middle one has cheese
model = pulse.CRF(["observation", "reward"], horizon=2, given="action").fit(pulse.collect(maze, 10_000))

print(f"Without memory: {reward_per_step(maze):+.3f} a step")
print(f"With memory:    {reward_per_step(pulse.TEFObservation(maze, model)):+.3f} a step; the best is +0.156")
