"""Does ActionSelector find the true dimensions among 100 redundant ones, at random positions?

python -m bench.agents.selection [--steps 10000] [--recipe fast] [--seeds 101 102 103]
"""

import time

import gymnasium as gym
import numpy as np

import swar
from bench.agents.tasks import TASKS, Gearbox, Ring
from bench.common import SEEDS, parser_for, print_table
from bench.swar.common import prepare


def fitted(
    inner: gym.Env, steps: int, recipe: str, seed: int
) -> tuple[swar.RedundantActions, swar.ActionSelector, float]:
    env = swar.RedundantActions(inner, 100, shuffle_seed=seed)
    log = swar.random_transitions(env, steps, seed)
    began = time.process_time()
    selector = swar.ActionSelector(recipe, random_state=seed, device="cpu").fit(*log)
    return env, selector, time.process_time() - began


def global_row(task: str, steps: int, recipe: str, seeds: list[int]) -> list[str]:
    results = []
    for seed in seeds:
        env, selector, seconds = fitted(gym.make(TASKS[task]), steps, recipe, seed)
        found = set(selector.get_support(indices=True))
        true = set(env.true_dimensions)
        on = selector.select(swar.random_transitions(env, 2_000, seed + 1).observations)[:, env.true_dimensions]
        results.append((found == true, len(true - found), len(found - true), 100 * on.mean(), seconds))
    exact, missed, extra, on, seconds = np.sum(results, axis=0)
    means = f"{on / len(seeds):.1f}%", f"{seconds / len(seeds):.1f} s"
    return [TASKS[task], f"{exact:.0f} of {len(seeds)}", f"{missed:.0f}", f"{extra:.0f}", *means]


def state_wise_row(task: type[Gearbox], steps: int, recipe: str, seeds: list[int]) -> list[str]:
    scores = []
    for seed in seeds:
        env, selector, _ = fitted(task(), steps, recipe, seed)
        states = swar.random_transitions(env, 5_000, seed + 1).observations
        truth = np.zeros((len(states), *env.action_space.shape), bool)
        truth[:, env.true_dimensions] = task.truth(states)
        scores.append(swar.metrics.tpr_fdr(truth, selector.select(states)))
    return [task.__name__, *(f"{tpr:.1f}/{fdr:.1f}" for tpr, fdr in scores)]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--recipe", default="fast", choices=["fast", "ic-invase", "invase"])
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS[:3])
    options = parser.parse_args()
    prepare()
    settings = options.steps, options.recipe, options.seeds
    header = ["Task", "Exact", "Missed", "Extra", "True dimensions on", "Fit"]
    print_table(header, (global_row(task, *settings) for task in TASKS))
    header = ["State-wise TPR/FDR", *(f"Seed {seed}" for seed in options.seeds)]
    print_table(header, (state_wise_row(task, *settings) for task in (Gearbox, Ring)))


if __name__ == "__main__":
    main()
