"""The paper's Figure 4: Oracle, TD3, TD-SWAR and Dyn-SWAR on five tasks with 100 redundant dimensions.

python -m bench.agents.figure4 [--scale paper|reduced|maze] [--tasks pendulum …] [--agents oracle …] [--jobs N]

Stop it at any time: the same command goes on from each run's last checkpoint. Finished runs go into
bench/agents/curves/SCALE.csv and are not repeated. With --jobs 0 it only draws that table, as figure4-SCALE.png.
"""

import shutil
from itertools import product
from pathlib import Path
from typing import NamedTuple

import joblib
import pandas as pd
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from bench.agents.tasks import TASKS
from bench.common import SEEDS, parser_for, print_table
from swar._io.atomic import replacing
from swar._io.csv_output import write_csv
from swar._training.run import Training

RUNS = Path(__file__).parents[1] / "results" / "figure4"
CURVES = Path(__file__).parent / "curves"
PICTURES = Path(__file__).parents[2] / "docs" / "images"
AGENTS = {"oracle": "#555555", "td3": "#c8553d", "td-swar": "#e0a030", "dyn-swar": "#1f5fa8"}
KEY = ["task", "agent", "seed"]


class Scale(NamedTuple):
    seeds: int
    steps: int
    warmup: int
    eval_every: int
    has_oracle: bool = True  # with the true dimensions Dyn-SWAR is the oracle, so long runs may spare it


# The paper's text gives no lengths. The short ones are those of its authors' Pendulum runs, and the long ones TD3's.
SHORT = Scale(5, 50_000, 10_000, 2_500)
LONG = Scale(5, 1_000_000, 25_000, 50_000)
SCALES = {
    "paper": {"maze": SHORT, "pendulum": SHORT, "lander": LONG, "bipedal": LONG, "walker": LONG},
    "reduced": {
        "maze": Scale(3, 25_000, 5_000, 1_250),
        "pendulum": Scale(3, 25_000, 5_000, 1_250),
        "lander": Scale(2, 200_000, 10_000, 10_000, has_oracle=False),
        "bipedal": Scale(1, 100_000, 10_000, 5_000),
        "walker": Scale(1, 400_000, 10_000, 25_000, has_oracle=False),
    },
    # Finding the goal is a matter of luck, which three seeds cannot show.
    "maze": {"maze": Scale(12, 25_000, 5_000, 1_250)},
}


def train(folder: Path, task: str, agent: str, seed: int, scale: Scale, device: str) -> tuple[Path, pd.DataFrame]:
    torch.set_num_threads(1)
    plan = {"env": TASKS[task], "seed": seed, "steps": scale.steps, "warmup": scale.warmup}
    plan |= {"algo": "td3"} if agent == "oracle" else {"algo": agent, "redundant": 100}
    training = Training(folder, plan | {"eval_every": scale.eval_every}, resume=True, device=device)
    for _ in training.evaluations():
        pass
    curve = pd.DataFrame(training.results)[["steps", "return", "dimensions"]].round(1)
    return folder, curve.assign(task=task, agent=agent, seed=seed)[[*KEY, *curve]]


def read(table: Path) -> pd.DataFrame | None:
    return pd.read_csv(table) if table.exists() else None


def plot(curves: pd.DataFrame) -> Figure:
    tasks = [task for task in TASKS if task in set(curves["task"])]
    n_rows = len(tasks) // 3 + 1  # leaves a panel for the legend
    figure = Figure(figsize=(11, 3.1 * n_rows), dpi=100, layout="constrained")
    panels = figure.subplots(n_rows, 3).ravel()
    for axes, task in zip(panels, tasks, strict=False):
        of_task = curves[curves["task"] == task]
        for agent, colour in AGENTS.items():
            returns = of_task[of_task["agent"] == agent].groupby("steps")["return"]
            mean = returns.mean()
            spread = returns.std(ddof=0)
            axes.plot(mean.index, mean, color=colour, label=agent, linestyle="--" if agent == "oracle" else "-")
            axes.fill_between(mean.index, mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0)
        axes.set_title(TASKS[task], fontsize=10)
        axes.set(xlabel="Steps", ylabel="Return")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels[len(tasks) :]:
        axes.axis("off")
    panels[len(tasks)].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    return figure


def print_summary(curves: pd.DataFrame) -> None:
    """Each seed's mean return over the last fifth of its run."""
    is_late = curves["steps"] > 0.8 * curves.groupby(KEY)["steps"].transform("max")
    late = curves[is_late].groupby(KEY)["return"].mean()
    cells = late.groupby(["task", "agent"]).agg(lambda seeds: " / ".join(f"{value:.0f}" for value in seeds))
    rows = ([TASKS[task], *(cells.get((task, agent), "") for agent in AGENTS)] for task in TASKS if task in cells)
    print_table(["Task", *AGENTS], rows)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--scale", choices=SCALES, default="paper")
    parser.add_argument("--tasks", choices=TASKS, nargs="+", default=list(TASKS))
    parser.add_argument("--agents", choices=AGENTS, nargs="+", default=list(AGENTS))
    parser.add_argument("--jobs", type=int, default=-1, help="runs at a time; by default one for each core")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()

    table = CURVES / f"{options.scale}.csv"
    scales = SCALES[options.scale]
    curves = read(table)
    finished = set() if curves is None else set(curves[KEY].itertuples(index=False, name=None))
    tasks = [task for task in options.tasks if task in scales]
    jobs = []
    for task in tasks:
        seeds = range(SEEDS[0], SEEDS[0] + scales[task].seeds)
        for seed, agent in product(seeds, options.agents):
            is_wanted = agent != "oracle" or scales[task].has_oracle
            if is_wanted and (task, agent, seed) not in finished:
                folder = RUNS / options.scale / f"{task}-{agent}-{seed}"
                jobs.append(joblib.delayed(train)(folder, task, agent, seed, scales[task], options.device))
    CURVES.mkdir(exist_ok=True)
    outcomes = joblib.Parallel(options.jobs, return_as="generator_unordered")(jobs) if options.jobs else ()
    for folder, curve in outcomes:
        curves = pd.concat([read(table), curve]).sort_values([*KEY, "steps"])  # another command may have added runs
        write_csv(curves, table)
        shutil.rmtree(folder)  # its replay takes up to 600 MB
        print(f"Finished {folder.name}", flush=True)
    if curves is None:
        parser.error(f"No run of the scale {options.scale!r} has finished.")
    with replacing(PICTURES / f"figure4-{options.scale}.png") as scratch:
        plot(curves).savefig(scratch)
    print_summary(curves)


if __name__ == "__main__":
    main()
