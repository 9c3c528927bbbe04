"""`pulse maze`: one of the paper's experiments."""

from typing import cast

import gymnasium as gym

from pulse._agents.evaluation import evaluate
from pulse._cli.agent_signatures import MazeOptions
from pulse._cli.agents import new_agent, print_rules
from pulse._envs.grid import GridMaze
from pulse._envs.rollout import collect
from pulse._envs.solving import best_reward_per_step
from swar._io.atomic import check_outputs
from swar._io.terminal import notices, results

MAZES = {  # each with the paper's horizon
    "2x2": ("pulse/DelayedMaze2x2-v0", 2),
    "4x4": ("pulse/DelayedMaze4x4-v0", 3),
    "cheese": ("pulse/CheeseMaze-v0", 2),
}
TEST_STEPS = 21_000


def maze(options: MazeOptions) -> None:
    env_id, papers_horizon = MAZES[options.name]
    agent = new_agent(options, papers_horizon, verbose=options.learn)
    check_outputs([], options.save)
    env = cast(GridMaze, gym.make(env_id, render_mode="ansi").unwrapped)
    env.reset(seed=options.seed)
    for row in env.render().splitlines():
        notices.print(row)
    actions = ["0 up", "1 down", "2 left", "3 right", "4 stay"][: env.n_actions]
    notices.print(f"Actions: {', '.join(actions)}.")
    if options.learn:
        agent.learn(env, options.steps, options.seed)
    else:
        notices.print(f"Learning from {options.steps:,} random steps.")
        agent.fit(collect(env, options.steps, options.seed))
    if options.save:
        agent.save(options.save)
    print_rules(agent, options.top)
    reward = evaluate(agent, env, TEST_STEPS, options.seed + 1)
    best = best_reward_per_step(env)
    results.print(
        f"Reward per step: {reward:.4f} over {TEST_STEPS:,} steps, {reward / best:.0%} of the best, {best:.4f}.",
        soft_wrap=True,
    )
