"""Checks and times every CUDA path beside the CPU. The status is 1 if a check fails.

python -m bench.agents.cuda [--device cuda:1]

With --device cpu it runs the same checks on the CPU alone.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch

import swar
from bench.common import parser_for, print_table

WARMUP, STEPS = 2_000, 1_000
AGENTS = {
    "TD3": swar.TD3,
    "TD-SWAR": swar.TDSWAR,
    "TD-SWAR, ic-invase": partial(swar.TDSWAR, recipe="ic-invase"),
    "Dyn-SWAR": swar.DynSWAR,
}
Result = tuple[float, bool]  # seconds, and whether the check holds


def make_env() -> gym.Env:
    return swar.RedundantActions(gym.make("Pendulum-v1"), 100)


def seconds_of(work: Callable[[], object], device: str) -> float:
    wait = partial(torch.get_device_module(device).synchronize, device)
    wait()
    began = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - began


def masks(device: str) -> Result:
    sample, chances = swar.MaskSampler(0), torch.full((1_000, 100), 0.3, device=device)
    drawn = sample(chances)
    seconds = seconds_of(lambda: [sample(chances).shape for _ in range(1_000)], device)
    return seconds, drawn.device == chances.device and abs(drawn.mean().item() - 0.3) < 0.01


def features(recipe: str, device: str) -> Result:
    X, y, truth = swar.datasets.make_syn("syn4", 10_000, 11, random_state=0)
    selector = swar.InvaseClassifier(recipe, random_state=0, device=device)
    seconds = seconds_of(lambda: selector.fit(X, y), device)
    tpr, fdr = swar.metrics.tpr_fdr(truth, selector.select(X))
    return seconds, tpr > 90 and fdr < 10


def actions(recipe: str, device: str) -> Result:
    log, selector = (
        swar.random_transitions(make_env(), 10_000),
        swar.ActionSelector(recipe, random_state=0, device=device),
    )
    seconds, kept = seconds_of(lambda: selector.fit(*log), device), selector.get_support()
    return seconds, kept[0] and kept.sum() <= (1 if recipe == "fast" else 50)  # the paper's recipe is not exact


def training(name: str, device: str, **settings: bool) -> Result:
    """An update must not wait for the device, and an agent that is saved and loaded must go on as the original does."""
    agent = AGENTS[name](make_env(), 0, device, swar.TD3Config(warmup=WARMUP, **settings)).learn(WARMUP + 200)
    if device != "cpu":
        torch.cuda.set_sync_debug_mode("error")
        try:
            for update in agent._update_steps:
                update()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    seconds = seconds_of(lambda: agent.learn(STEPS), device)
    with tempfile.TemporaryDirectory() as folder:
        agent.save(Path(folder, "agent.swar"))
        loaded = swar.load(Path(folder, "agent.swar"), make_env(), device)
    states = swar.random_transitions(make_env(), 100).observations
    values, same_values = (twin.learn(20).q_values(states) for twin in (agent, loaded))
    return seconds, np.allclose(values, same_values, rtol=1e-3) and values.mean() < -5  # every reward is negative


def cases() -> Iterator[tuple[str, Callable[[str], Result]]]:
    yield "1,000 masks of 1,000 × 100", masks
    for recipe in ("fast", "ic-invase"):
        yield f"InvaseClassifier, {recipe}", partial(features, recipe)
        yield f"ActionSelector, {recipe}", partial(actions, recipe)
    for name in AGENTS:
        yield f"{STEPS:,} steps of {name}", partial(training, name)
        yield f"{STEPS:,} steps of {name}, graph", partial(training, name, cuda_graph=True)
    yield f"{STEPS:,} steps of TD3, bf16, graph", partial(training, "TD3", cuda_graph=True, bf16=True)


def cell(case: Callable[[str], Result], device: str) -> str:
    try:
        seconds, holds = case(device)
    except RuntimeError as error:
        return f"FAILED: {str(error).splitlines()[0]}"
    return f"{seconds:.2f} s" + ("" if holds else ", FAILED")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    if device != "cpu" and not torch.cuda.is_available():
        parser.error("There is no CUDA device here.")
    torch.set_num_threads(1)
    devices = {"cpu": "CPU"} | ({} if device == "cpu" else {device: torch.cuda.get_device_name(device)})
    rows = []

    def measured() -> Iterator[list[str]]:
        for name, case in cases():
            rows.append([name, *(cell(case, where) for where in devices)])
            yield rows[-1]

    print_table(["Path", *devices.values()], measured())
    sys.exit(any("FAILED" in text for row in rows for text in row))


if __name__ == "__main__":
    main()
