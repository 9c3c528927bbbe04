"""`swar train`"""

import re
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from swar._cli.options import MAX_SEED, Device, EnvId
from swar._io.terminal import notices, results
from swar._training.plan import Plan

_MAX_ENVS = 1_024


class Algo(StrEnum):
    DYN_SWAR = "dyn-swar"
    TD_SWAR = "td-swar"
    TD3 = "td3"


class AgentRecipe(StrEnum):
    FAST = "fast"
    IC_INVASE = "ic-invase"


def _planned(name: str, meaning: str, **limits: Any) -> Any:
    """An option that, when left out, takes the resumed run's value or else the plan's default."""
    return typer.Option(help=meaning, show_default=str(getattr(Plan, name)), **limits)


def train(
    env: EnvId,
    algo: Annotated[Algo | None, _planned("algo", "The agent.")] = None,
    redundant: Annotated[int | None, _planned("redundant", "Useless action dimensions to add.", min=0)] = None,
    steps: Annotated[int | None, _planned("steps", "Steps in all, with those of a resumed run.", min=1)] = None,
    seed: Annotated[int | None, _planned("seed", "Fixes the result.", min=0, max=MAX_SEED)] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder.", show_default="runs/ENV-ALGO-SEED")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the folder's checkpoint, if any.")] = False,
    warmup: Annotated[int | None, _planned("warmup", "Random steps before learning starts.", min=0)] = None,
    buffer_size: Annotated[int | None, _planned("buffer_size", "Transitions that the replay holds.", min=1)] = None,
    recipe: Annotated[AgentRecipe | None, _planned("recipe", "ic-invase is the paper's selector.")] = None,
    eval_every: Annotated[int | None, _planned("eval_every", "Steps between checkpoints.", min=1)] = None,
    eval_episodes: Annotated[int | None, _planned("eval_episodes", "Episodes scored at each.", min=1)] = None,
    envs: Annotated[int | None, _planned("envs", "Copies of the environment.", min=1, max=_MAX_ENVS)] = None,
    device: Device = "auto",
) -> None:
    """Train an agent, with an evaluation and a checkpoint at regular steps."""
    options = {
        "env": env,
        "algo": algo,
        "recipe": recipe,
        "redundant": redundant,
        "seed": seed,
        "warmup": warmup,
        "steps": steps,
        "eval_every": eval_every,
        "eval_episodes": eval_episodes,
        "envs": envs,
        "buffer_size": buffer_size,
    }
    asked = {name: value for name, value in options.items() if value is not None}
    run_name = f"{env}-{algo or Plan.algo}-{seed or Plan.seed}"
    folder = out or Path("runs", re.sub(r"[^\w.-]", "-", run_name))
    for path in filter(Path.is_file, [folder, *folder.parents]):
        raise NotADirectoryError(f"A run needs a folder, but {path} is a file. Choose another --out.")

    from swar._training.run import Training

    training = Training(folder, asked, resume, device)
    plan = training.plan
    done = training.agent.num_timesteps
    if resume:
        notices.print(f"Resuming after {done:,} steps." if done else f"{folder} has no checkpoint, so the run is new.")
    if plan.steps <= plan.warmup:
        notices.print(f"Warning: the first {plan.warmup:,} steps are random. Raise --steps or lower --warmup.")
    try:
        for result in training.evaluations(verbose=True):
            results.print(_line(result), soft_wrap=True)
    except KeyboardInterrupt:
        command = shlex.join(["swar", "train", env, "--out", str(folder), "--resume"])
        if training.results:
            notices.print(f"Stopped. Go on from the last checkpoint with: {command}", soft_wrap=True)
        else:
            notices.print("Stopped. No checkpoint was written yet.", soft_wrap=True)
        raise typer.Exit(130) from None
    if done >= plan.steps:
        results.print(_line(training.results[-1]), soft_wrap=True)
    notices.print(f"The checkpoint, results.csv and curve.png are in {folder}.")


def _line(result: dict[str, float]) -> str:
    return (
        f"{result['steps']:>9,} steps   return {result['return']:9.1f} ± {result['return_std']:<7.1f} "
        f"dimensions in use {result['dimensions']:<6.1f} {result['seconds']:,.0f} s"
    )
