"""`pulse maze`: one of the paper's experiments."""

from typing import Any, cast

import gymnasium as gym

from pulse._agents.base import Agent
from pulse._agents.crf_agent import CRFAgent
from pulse._agents.linear_q import LinearQAgent
from pulse._agents.utree_agents import UTreeModelAgent, UTreeValueAgent
from pulse._cli.options import penalty
from pulse._cli.signatures import MazeOptions
from pulse._envs.channels import REWARD
from pulse._envs.grid import GridMaze
from pulse._envs.rollout import collect, evaluate
from pulse._envs.solving import best_reward_per_step
from swar._io.atomic import check_outputs
from swar._io.terminal import notices, results

MAZES = {  # each with the paper's horizon
    "2x2": ("pulse/DelayedMaze2x2-v0", 2),
    "4x4": ("pulse/DelayedMaze4x4-v0", 3),
    "cheese": ("pulse/CheeseMaze-v0", 2),
}
AGENTS: dict[str, type[Agent]] = {
    "crf": CRFAgent,
    "linear-q": LinearQAgent,
    "utree-model": UTreeModelAgent,
    "utree-value": UTreeValueAgent,
}
TEST_STEPS = 21_000


def maze(options: MazeOptions) -> None:
    env_id, papers_horizon = MAZES[options.name]
    search = {"l1": penalty(options.l1)} if options.l1 else {}
    if options.lookahead != 1:
        search["lookahead"] = options.lookahead
    if search and options.agent.startswith("utree"):
        raise ValueError("--l1 and --lookahead apply to the agents crf and linear-q only.")
    settings: dict[str, Any] = search | ({} if options.discount is None else {"discount": options.discount})
    learner = AGENTS[options.agent](papers_horizon if options.horizon is None else options.horizon, **settings)
    check_outputs([], options.save)
    env = cast(GridMaze, gym.make(env_id, render_mode="ansi").unwrapped)
    env.reset(seed=options.seed)
    for row in env.render().splitlines():
        notices.print(row)
    notices.print(f"Actions: 0 up, 1 down, 2 left, 3 right{', 4 stay' * (env.n_actions == 5)}.")
    notices.print(f"Learning from {options.steps:,} random steps.")
    learner.fit(collect(env, options.steps, options.seed))
    if options.save:
        learner.save(options.save)
    rules = learner.rules()
    rules["on_reward"] = [[c.channel for c in feature.outcome] == [REWARD] for feature in learner.features_]
    for is_reward, some in reversed(list(rules.groupby("on_reward"))):
        kind = " on the reward" if is_reward else " on what is observed" * (options.agent == "crf")
        results.print(f"{min(options.top, len(some)):,} of {len(some):,} rules{kind}, with weight and support:")
        for rule, weight, support, _ in some.head(options.top).itertuples(index=False):
            results.print(f"  {weight:+7.2f} {support:>7,}  {rule}", soft_wrap=True)
    reward = evaluate(learner, env, TEST_STEPS, options.seed + 1)
    best = best_reward_per_step(env)
    results.print(
        f"Reward per step: {reward:.4f} over {TEST_STEPS:,} steps, {reward / best:.0%} of the best, {best:.4f}.",
        soft_wrap=True,
    )
