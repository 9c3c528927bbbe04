"""`swar train`"""

import re
import shlex
from dataclasses import fields
from pathlib import Path

import typer

from swar._cli.signatures import TrainOptions
from swar._io.interrupts import exiting_on_ctrl_c
from swar._io.terminal import notices, results
from swar._training.plan import Plan


def train(options: TrainOptions) -> None:
    planned = {field.name: getattr(options, field.name) for field in fields(Plan)}
    asked = {name: value for name, value in planned.items() if value is not None}
    run_name = f"{options.env}-{options.algo or Plan.algo}-{options.seed or Plan.seed}"
    folder = options.out or Path("runs", re.sub(r"[^\w.-]", "-", run_name))
    for path in [folder, *folder.parents]:
        if path.is_file():
            raise NotADirectoryError(f"A run needs a folder, but {path} is a file. Choose another --out.")

    with exiting_on_ctrl_c():
        from swar._training.run import Training

    training = Training(folder, asked, options.resume, options.device)
    plan = training.plan
    done = training.agent.num_timesteps
    if options.resume:
        notices.print(f"Resuming after {done:,} steps." if done else f"{folder} has no checkpoint, so the run is new.")
    if plan.steps <= plan.warmup:
        notices.print(f"Warning: the first {plan.warmup:,} steps are random. Raise --steps or lower --warmup.")
    try:
        for result in training.evaluations(verbose=True):
            results.print(_line(result), soft_wrap=True)
    except KeyboardInterrupt:
        command = shlex.join(["swar", "train", options.env, "--out", str(folder), "--resume"])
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
