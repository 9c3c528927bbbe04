"""`swar actions`"""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Column

import swar
from swar._cli.options import AsJson, Device, EnvId, Seed
from swar._cli.output import print_table, rate_cells
from swar._io.atomic import check_outputs
from swar._io.terminal import notices, results

_MAX_STEPS = 1_000_000


def actions(
    env: EnvId,
    redundant: Annotated[int, typer.Option(min=0, help="Useless action dimensions to add.")] = 0,
    steps: Annotated[int, typer.Option(min=200, max=_MAX_STEPS, help="Random steps to learn from.")] = 10_000,
    save: Annotated[Path | None, typer.Option(help="Save the selector to this file, for swar.load.")] = None,
    as_json: AsJson = False,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Find which action dimensions move an environment's state or reward, under random actions."""
    check_outputs([], save)

    from swar._envs.making import make_env

    with closing(make_env(env, redundant)) as made:
        log = swar.random_transitions(made, steps, seed)
    notices.print(f"Took {steps:,} random steps")
    selector = swar.ActionSelector(random_state=seed, device=device, verbose=True).fit(*log)
    if save is not None:
        selector.save(save)

    rates = selector.select(log.observations).mean(axis=0)
    kept = selector.get_support(indices=True).tolist()
    if as_json:
        print(json.dumps({"env": env, "steps": steps, "kept": kept, "selection_rates": rates.tolist()}, indent=2))
        return
    results.print(f"Kept {len(kept):,} of {len(rates):,} action dimensions, counted from 0.")
    rows = [(str(j), *rate_cells(rates[j])) for j in kept]
    print_table([Column("Dimension", justify="right"), Column("States where it is on", justify="right"), ""], rows)
