"""Checks and times every CUDA path beside the CPU. The status is 1 if a check fails.

python -m bench.agents.cuda [--device cuda:1]

With --device cpu it runs the same checks on the CPU alone. The CPU has one thread throughout.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch

import swar
from bench.common import parser_for, print_table

WARMUP = 2_000
EPISODE_STEPS = 200  # Pendulum's. An agent that is saved between episodes goes on exactly
MIN_TIMED_SECONDS = 2
MIN_TIMED_CALLS = 5  # so that the median leaves out TD-SWAR's rare tests of the dimensions
# The paper's recipe keeps useless dimensions by chance, and two devices round apart. So they are compared on the
# mean over a few seeds.
SELECTOR_SEEDS = 3
MAX_KEPT_RATIO = 2
WIDE_HIDDEN = (1024, 1024)


class Result(NamedTuple):
    figure: str
    passed: bool


def make_env() -> gym.Env:
    return swar.RedundantActions(gym.make("Pendulum-v1"), 100)


def seconds_of(work: Callable[[], object], device: str) -> float:
    wait = partial(torch.get_device_module(device).synchronize, device)
    wait()
    began = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - began


def rate_of(repeat: Callable[[int], object], count: int, device: str) -> float:
    """Repetitions per second: the median over calls of `repeat(count)`."""
    times: list[float] = []
    while sum(times) < MIN_TIMED_SECONDS or len(times) < MIN_TIMED_CALLS:
        times.append(seconds_of(partial(repeat, count), device))
    return count / statistics.median(times)


def masks(device: str) -> Result:
    sample = swar.MaskSampler(0)
    chances = torch.full((1_000, 100), 0.3, device=device)
    drawn = sample(chances)
    rate = rate_of(lambda count: [sample(chances).shape for _ in range(count)], 100, device)
    return Result(f"{1e6 / rate:.0f} µs", drawn.device == chances.device and abs(drawn.mean().item() - 0.3) < 0.01)


def features(recipe: str, n_rows: int, n_columns: int, device: str) -> Result:
    X, y, truth = swar.datasets.make_syn("syn4", n_rows, n_columns, random_state=0)
    selector = swar.InvaseClassifier(recipe, random_state=0, device=device)
    seconds = seconds_of(lambda: selector.fit(X, y), device)
    tpr, fdr = swar.metrics.tpr_fdr(truth, selector.select(X))
    return Result(f"{seconds:.1f} s; {tpr:.1f}/{fdr:.1f}", tpr > 90 and fdr < 10)


@cache
def action_fits(recipe: str, device: str) -> tuple[float, np.ndarray]:
    """The seconds of a fit, and each seed's mask."""
    log = swar.random_transitions(make_env(), 10_000)
    selectors = [swar.ActionSelector(recipe, random_state=seed, device=device) for seed in range(SELECTOR_SEEDS)]
    seconds = statistics.median(seconds_of(partial(selector.fit, *log), device) for selector in selectors)
    return seconds, np.array([selector.get_support() for selector in selectors])


def agrees_with_cpu(recipe: str, masks: np.ndarray, cpu_masks: np.ndarray) -> bool:
    if recipe == "fast":
        return np.array_equal(masks, cpu_masks)
    return masks.sum() <= MAX_KEPT_RATIO * cpu_masks.sum()


def actions(recipe: str, device: str) -> Result:
    seconds, masks = action_fits(recipe, device)
    _, cpu_masks = action_fits(recipe, "cpu")
    passed = masks[:, 0].all() and agrees_with_cpu(recipe, masks, cpu_masks)
    return Result(f"{seconds:.1f} s; keeps {masks.sum(1).mean():.1f}", passed)


def resumes_exactly(agent: swar.TD3, device: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        agent.save(Path(folder, "agent.swar"))
        loaded = swar.load(Path(folder, "agent.swar"), make_env(), device)
    states = swar.random_transitions(make_env(), 100).observations
    return np.array_equal(agent.learn(20).q_values(states), loaded.learn(20).q_values(states))


def update_without_waiting(agent: swar.TD3) -> None:
    """Raises a RuntimeError if the host waits for the device."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(agent.config.policy_delay):
            agent._trainer.update()
    finally:
        torch.cuda.set_sync_debug_mode("default")


def training(kind: Callable[..., swar.TD3], device: str, **settings: object) -> Result:
    agent = kind(make_env(), 0, device, swar.TD3Config(warmup=WARMUP, **settings)).learn(WARMUP + EPISODE_STEPS)
    resumes = resumes_exactly(agent, device)
    if device != "cpu":
        update_without_waiting(agent)
    rate = rate_of(agent.learn, 20, device)
    states = swar.random_transitions(make_env(), 100).observations
    has_learned = agent.q_values(states).mean() < -3  # it starts near 0, and a random step's reward is about −6
    return Result(f"{rate:,.0f}", resumes and has_learned)


SELECTION = {
    "`MaskSampler`, 1,000 × 100": masks,
    "`InvaseClassifier`, 10,000 × 11": partial(features, "fast", 10_000, 11),
    "`InvaseClassifier`, 100,000 × 100": partial(features, "fast", 100_000, 100),
    "`InvaseClassifier`, `ic-invase`, 10,000 × 11": partial(features, "ic-invase", 10_000, 11),
    "`ActionSelector`": partial(actions, "fast"),
    "`ActionSelector`, `ic-invase`": partial(actions, "ic-invase"),
}
AGENTS = {
    "TD3": partial(training, swar.TD3),
    "TD3, bf16": partial(training, swar.TD3, bf16=True),
    "Dyn-SWAR": partial(training, swar.DynSWAR),
    "TD-SWAR": partial(training, swar.TDSWAR),
    "TD-SWAR, `ic-invase`": partial(training, partial(swar.TDSWAR, recipe="ic-invase")),
    "TD3, 2×1024": partial(training, swar.TD3, hidden=WIDE_HIDDEN),
}


def cell(case: Callable[..., Result], **arguments: object) -> str:
    try:
        figure, passed = case(**arguments)
    except RuntimeError as error:
        return f"FAILED: {str(error).splitlines()[0]}"
    return figure if passed else f"{figure}, FAILED"


def report(title: str, cases: dict[str, Callable[..., Result]], columns: dict[str, dict]) -> bool:
    """Print a table, in which each column gives the cases its arguments. Whether every check passed."""
    cells: list[str] = []

    def row(name: str) -> list[str]:
        measured = [cell(cases[name], **arguments) for arguments in columns.values()]
        cells.extend(measured)
        return [name, *measured]

    print_table([title, *columns], map(row, cases))
    return not any("FAILED" in text for text in cells)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    if device != "cpu" and not torch.cuda.is_available():
        parser.error("There is no CUDA device here.")
    torch.set_num_threads(1)
    columns: dict[str, dict] = {"CPU": {"device": "cpu"}}
    if device != "cpu":
        print(f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}")
        columns["GPU"] = {"device": device}
    for arguments in columns.values():
        features("fast", 1_000, 11, **arguments)  # the first fit also loads the libraries and their kernels

    selection_passed = report("Time", SELECTION, columns)
    if device != "cpu":
        columns["GPU, `cuda_graph`"] = {"device": device, "cuda_graph": True}
    agents_passed = report("Steps/s", AGENTS, columns)
    sys.exit(0 if selection_passed and agents_passed else 1)


if __name__ == "__main__":
    main()
