"""`swar actions`"""

import json
from contextlib import closing

from rich.table import Column

import swar
from swar._cli.output import print_table, rate_cells
from swar._cli.signatures import ActionsOptions
from swar._envs.making import make_env
from swar._io.atomic import check_outputs
from swar._io.interrupts import exiting_on_ctrl_c
from swar._io.terminal import notices, results


def actions(options: ActionsOptions) -> None:
    check_outputs([], options.save)
    with closing(make_env(options.env, options.redundant)) as made:
        log = swar.random_transitions(made, options.steps, options.seed)
    notices.print(f"Took {options.steps:,} random steps")

    with exiting_on_ctrl_c():
        from swar._actions.selector import ActionSelector

    selector = ActionSelector(random_state=options.seed, device=options.device, verbose=True).fit(*log)
    if options.save is not None:
        selector.save(options.save)

    rates = selector.select(log.observations).mean(axis=0)
    kept = selector.get_support(indices=True).tolist()
    if options.as_json:
        result = {"env": options.env, "steps": options.steps, "kept": kept, "selection_rates": rates.tolist()}
        print(json.dumps(result, indent=2))
        return
    results.print(f"Kept {len(kept):,} of {len(rates):,} action dimensions, counted from 0.")
    rows = [(str(j), *rate_cells(rates[j])) for j in kept]
    print_table([Column("Dimension", justify="right"), Column("States where it is on", justify="right"), ""], rows)
