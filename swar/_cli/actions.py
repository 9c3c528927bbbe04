"""`swar actions`"""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
from rich.table import Column

import swar
from swar._cli.output import print_table
from swar._cli.signatures import ActionsOptions
from swar._envs.making import make_env
from swar._envs.observation_space import ObservationLayout
from swar._io.atomic import check_outputs
from swar._io.interrupts import exiting_on_ctrl_c
from swar._io.terminal import notices, results


def actions(options: ActionsOptions) -> None:
    check_outputs([], options.save)
    with closing(make_env(options.env, options.redundant)) as made:
        log = swar.random_transitions(made, options.steps, options.seed)
        names = ObservationLayout.of(made.observation_space).value_names()
    notices.print(f"Took {options.steps:,} random steps")

    with exiting_on_ctrl_c():
        from swar._actions.reading import read_log
        from swar._actions.selector import ActionSelector, fit_to_trajectories

    selector = ActionSelector(horizon=options.horizon, random_state=options.seed, device=options.device, verbose=True)
    rewards = log.rewards if options.rewards else None
    trajectories = read_log(log.observations, log.actions, log.next_observations, rewards)
    fit_to_trajectories(selector, replace(trajectories, outcome_names=[*names, "reward"]))
    if options.save is not None:
        selector.save(options.save)

    rates = selector.select(log.observations).mean(axis=0)
    evidence = selector.evidence()
    if not options.as_json:
        _print_evidence(evidence, rates, selector.horizon_)
        return
    result = {
        "env": options.env,
        "steps": options.steps,
        "kept": selector.get_support(indices=True).tolist(),
        "selection_rates": rates.tolist(),
        "delays": selector.delays_.tolist(),
        "horizon": selector.horizon_,
        "evidence": json.loads(evidence.reset_index().to_json(orient="records")),  # NaN becomes null
    }
    print(json.dumps(result, indent=2))


def _print_evidence(evidence: pd.DataFrame, rates: np.ndarray, horizon: int) -> None:
    """The kept dimensions, and the dropped ones that came near."""
    results.print(f"Kept {evidence['kept'].sum():,} of {len(evidence):,} action dimensions, counted from 0.")
    results.print(f"Delays of up to {horizon} steps were tested." if horizon else "No delays were tested.")
    shown = evidence[evidence["kept"] | evidence["near_threshold"]].reset_index()
    rows = [
        (
            f"{row['dimension']}{'?' if row['near_threshold'] else ''}",
            str(row["delay"]) if row["kept"] else "dropped",
            f"{row['strength']:.1%}" if row["strength"] > 0 else "",
            f"{rates[row['dimension']]:.0%}",
            row["doubt"] or row["moves"],
        )
        for row in shown.to_dict("records")
    ]
    numbers = [Column(header, justify="right") for header in ("Dimension", "Delay", "Strength", "States on")]
    print_table([*numbers, "Moves"], rows)
    results.print()
    results.print("'Strength' is the share of the change that a dimension explains.")
    results.print("'States on' is the share of states in which it has an effect.")
    if (shown["moves"] == "reward").any():
        results.print("One that moves only the reward may just have a cost: try --no-rewards.")
    if shown["near_threshold"].any():
        results.print("? is near the threshold. More --steps would settle it.")
