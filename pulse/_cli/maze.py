"""`pulse maze`: one of the paper's experiments."""

from pathlib import Path
from typing import Annotated, Any, Literal, cast

import gymnasium as gym
import typer

from pulse._agents.base import Agent
from pulse._agents.crf_agent import CRFAgent
from pulse._agents.linear_q import LinearQAgent
from pulse._agents.utree_agents import UTreeModelAgent, UTreeValueAgent
from pulse._cli.options import Lookahead, penalty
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


def maze(
    name: Annotated[Literal["2x2", "4x4", "cheese"], typer.Argument(case_sensitive=False)],
    agent: Annotated[
        Literal["crf", "linear-q", "utree-model", "utree-value"], typer.Option(case_sensitive=False)
    ] = "crf",
    steps: Annotated[int, typer.Option(min=1, max=10_000_000, help="Random steps to learn from.")] = 10_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    horizon: Annotated[int | None, typer.Option(help="By default, the paper's: 3 for 4x4, else 2.")] = None,
    discount: Annotated[float | None, typer.Option(help="By default, the agent's.")] = None,
    l1: Annotated[str | None, typer.Option(help="For crf and linear-q: significant, or a number.")] = None,
    lookahead: Lookahead = 1,
    top: Annotated[int, typer.Option(min=1, help="How many rules of each kind to print.")] = 12,
    save: Annotated[Path | None, typer.Option(help="Save the agent, for pulse.load.")] = None,
) -> None:
    """Learn a maze from random steps, then print the rules and the reward reached."""
    env_id, papers_horizon = MAZES[name]
    search = ({"l1": penalty(l1)} if l1 else {}) | ({"lookahead": lookahead} if lookahead != 1 else {})
    if search and agent.startswith("utree"):
        raise ValueError("--l1 and --lookahead apply to the agents crf and linear-q only.")
    settings: dict[str, Any] = search | ({} if discount is None else {"discount": discount})
    learner = AGENTS[agent](papers_horizon if horizon is None else horizon, **settings)
    check_outputs([], save)
    env = cast(GridMaze, gym.make(env_id, render_mode="ansi").unwrapped)
    env.reset(seed=seed)
    notices.print(f"{env.render()}Actions: 0 up, 1 down, 2 left, 3 right{', 4 stay' * (env.n_actions == 5)}.")
    notices.print(f"Learning from {steps:,} random steps.")
    learner.fit(collect(env, steps, seed))
    if save:
        learner.save(save)
    rules = learner.rules()
    rules["on_reward"] = [[c.channel for c in feature.outcome] == [REWARD] for feature in learner.features_]
    for is_reward, some in reversed(list(rules.groupby("on_reward"))):
        kind = " on the reward" if is_reward else " on what is observed" * (agent == "crf")
        results.print(f"{min(top, len(some)):,} of {len(some):,} rules{kind}, with weight and support:")
        for rule, weight, support, _ in some.head(top).itertuples(index=False):
            results.print(f"  {weight:+7.2f} {support:>7,}  {rule}", soft_wrap=True)
    reward = evaluate(learner, env, TEST_STEPS, seed + 1)
    best = best_reward_per_step(env)
    results.print(
        f"Reward per step: {reward:.4f} over {TEST_STEPS:,} steps, {reward / best:.0%} of the best, {best:.4f}.",
        soft_wrap=True,
    )
