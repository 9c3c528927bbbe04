"""The paper's Figure 1: reward and features against training length, for four agents on three mazes.

python -m bench.pulse.figure1 [--jobs N]     adds the missing runs to bench/pulse/curves/figure1.csv, and draws it
python -m bench.pulse.figure1 --tune         scores each agent's one setting on other seeds
"""

import argparse
from itertools import product
from pathlib import Path

import gymnasium as gym
import joblib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import pulse
from pulse._cli.agents import AGENTS
from pulse._cli.maze import MAZES
from pulse._envs.solving import best_reward_per_step
from swar._io.csv_output import write_csv

TABLE = Path(__file__).parent / "curves" / "figure1.csv"
PICTURE = Path(__file__).parents[2] / "docs" / "images" / "figure1.png"
SEEDS = range(101, 121)
TUNING_SEEDS = range(12)
LENGTHS = {
    "2x2": [30, 100, 150, 200, 300, 500, 1_000],
    "4x4": [1_000, 2_000, 5_000, 7_000, 10_000, 20_000, 50_000],
    "cheese": [200, 500, 1_000, 1_500, 2_000, 5_000, 10_000],
}
TUNING_LENGTHS = {"2x2": 300, "4x4": 10_000, "cheese": 2_000}
TEST_STEPS = {"2x2": 1_000, "4x4": 2_100, "cheese": 10_000}  # only the last is random
DISCOUNTS = [0.5, 0.95]
LINES = {
    "crf": ("TEF+CRF", "#1f5fa8", "-"),
    "utree-model": ("U-Tree (model)", "#c8553d", "-"),
    "linear-q": ("TEF+Linear Q", "#1f5fa8", "--"),
    "utree-value": ("U-Tree (value)", "#c8553d", "--"),
}
GRIDS = {
    "crf": {"l1": ["auto", "significant"]},
    "linear-q": {"method": ["fixed-point", "residual"]},
    "utree-model": {"threshold": [0.2, 0.5, 1, 2, 4]},
    "utree-value": {"threshold": [0.1, 0.3, 1, 3]},
}


def run(maze: str, agent: str, steps: int, seed: int, **settings) -> tuple[float, int, float]:
    """The reward per step, the number of features, and their mean number of conditions on the past."""
    name, horizon = MAZES[maze]
    env = gym.make(name).unwrapped
    learner = AGENTS[agent](horizon, **settings).fit(pulse.collect(env, steps, seed))
    pasts = [tuple(c for c in rule.conditions if c.lag) for rule in learner.features_]
    pasts = list(set(pasts)) if agent.startswith("utree") else pasts  # a leaf counts once, not once per weight
    return pulse.evaluate(learner, env, TEST_STEPS[maze], seed + 1_000), len(pasts), np.mean([*map(len, pasts)] or 0)


def summary(maze: str, agent: str, discount: float, steps: int) -> dict:
    rewards, features, orders = np.transpose([run(maze, agent, steps, seed, discount=discount) for seed in SEEDS])
    row = {"maze": maze, "agent": agent, "discount": discount, "steps": steps}
    row |= {"reward": round(rewards.mean(), 4), "error": round(rewards.std(ddof=1) / len(SEEDS) ** 0.5, 4)}
    return row | {"features": round(features.mean(), 1), "order": round(orders.mean(), 2)}


def plot(table: pd.DataFrame, best: dict[str, float]) -> Figure:
    figure = Figure(figsize=(11, 9.5), dpi=90, layout="constrained")
    panels = figure.subplots(4, 3, sharex="col", height_ratios=[3, 3, 2, 2])
    rows = [("reward", 0.5), ("reward", 0.95), ("features", 0.5), ("order", 0.5)]
    for axes, ((measure, discount), maze) in zip(panels.ravel(), product(rows, MAZES), strict=True):
        for agent, (label, colour, style) in LINES.items():
            curve = table[(table.maze == maze) & (table.agent == agent) & (table.discount == discount)]
            errors = curve["error"] if measure == "reward" else None
            axes.errorbar(curve["steps"], curve[measure], errors, color=colour, linestyle=style, label=label, capsize=2)
        if measure == "reward":
            axes.axhline(best[maze], color="0.4", linestyle=":", label="optimum")
        labels = {"reward": f"Reward per step, discount {discount}", "features": "Features", "order": "Mean order"}
        axes.set(xscale="log", ylabel=labels[measure] if maze == "2x2" else None)
        axes.spines[["top", "right"]].set_visible(False)
    for column, maze in enumerate(MAZES):
        panels[0, column].set_title(MAZES[maze][0])
        panels[-1, column].set_xlabel("Training steps")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def tune(best: dict[str, float], agents: list[str]) -> None:
    for agent in agents:
        grid = {"discount": DISCOUNTS} | GRIDS[agent]
        for values in product(*grid.values()):
            settings = dict(zip(grid, values, strict=True))
            shares = [
                np.mean([run(maze, agent, steps, seed, **settings)[0] for seed in TUNING_SEEDS]) / best[maze]
                for maze, steps in TUNING_LENGTHS.items()
            ]
            print(agent, settings, np.round(shares, 2), f"mean {np.mean(shares):.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--tune", nargs="*", choices=AGENTS, metavar="AGENT")
    options = parser.parse_args()
    best = {maze: best_reward_per_step(gym.make(name).unwrapped) for maze, (name, _) in MAZES.items()}
    if options.tune is not None:
        return tune(best, options.tune or list(AGENTS))
    key = ["maze", "agent", "discount", "steps"]
    rows = pd.read_csv(TABLE).to_dict("records") if TABLE.exists() else []
    done = {tuple(row[name] for name in key) for row in rows}
    wanted = [(m, a, d, steps) for a, d, m in product(AGENTS, DISCOUNTS, MAZES) for steps in LENGTHS[m]]
    jobs = (joblib.delayed(summary)(*point) for point in wanted if point not in done)
    for row in joblib.Parallel(options.jobs, return_as="generator")(jobs):
        rows.append(row)
        write_csv(pd.DataFrame(rows).sort_values(key), TABLE)
    table = pd.read_csv(TABLE)
    plot(table, best).savefig(PICTURE)
    shares = table.assign(share=(100 * table.reward / table.maze.map(best)).round(1))
    for maze, of_maze in shares.groupby("maze"):
        print(f"\n{maze}: percent of the best\n{of_maze.pivot(index=key[1:3], columns='steps', values='share')}")


if __name__ == "__main__":
    main()
