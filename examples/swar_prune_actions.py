"""Find the one lever among 101 that swings a pendulum, and train an agent on it alone."""

import gymnasium as gym

import swar

env = swar.RedundantActions(gym.make("Pendulum-v1"), 100, shuffle_seed=1)
pruner = swar.ActionSelector(random_state=0).fit(*swar.random_transitions(env, 5_000))
print("Found:", pruner.get_support(indices=True), "True:", env.true_dimensions)

# Any agent for Gymnasium can take the place of this one, such as Stable-Baselines3's SAC.
smaller = swar.PruneActions(env, pruner)
agent = swar.TD3(
    smaller, seed=0, config=swar.TD3Config(warmup=1_000, batch_size=128, hidden=(64, 64), learning_rate=3e-3)
)
print(f"Return before: {agent.evaluate(smaller).mean():.0f}")
print(f"Return after: {agent.learn(7_000).evaluate(smaller).mean():.0f}")
