"""How often dependent rows yield a false rule or edge, and whether a planted cause is still found among them.

python -m bench.pulse.nulls [rules] [rich] [graph] [--seeds N] [--jobs N] [--data FOLDER]

Each seed gives two logs: the null itself, and the same with a cause. The folder holds sepsis.csv and fleet/.
"""

import warnings
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path

import joblib
import numpy as np

import pulse
from bench.common import parser_for, print_table
from bench.pulse import null_events, null_logs
from bench.pulse.null_logs import CAUSE, Null, Rng
from pulse._conditions.predicate import parse

FIRST_SEED = 201  # the method was chosen on lower seeds
Links = set[tuple[Hashable, Hashable]]  # sources and targets, as channels or as kinds of event


def of_rules(null: Null, **settings) -> Links:
    is_event_log = isinstance(null, null_events.EventNull)
    kind = pulse.Regressor if null.is_numeric else pulse.CRF
    model = kind(null_events.TARGET if is_event_log else "y", null.horizon, n_threads=1, **settings).fit(null.history)
    events = [parse(condition).event for rule in model.features_ for condition in rule.conditions]
    events = [event for event in events if event.channel != null.layout.get("episode")]
    if not is_event_log:
        return {(event.channel, "y") for event in events}
    return {(name, "y") for event in events for name in getattr(event.value, "values", [event.value])}


def of_graph(null: Null) -> Links:
    edges = pulse.graph(null.history, null.horizon, n_threads=1)
    part = -1 if isinstance(null, null_events.EventNull) else 0
    links = {tuple(node.split("=")[part] for node in edge) for edge in edges[["source", "target"]].to_numpy()}
    is_real = "Activity" in null.frame or "volt" in null.frame  # then only `y` and the cause are unrelated to the rest
    return {(source, target) for source, target in links if not is_real or {source, target} & {"y", CAUSE}}


METHODS = {"rules": of_rules, "rich": partial(of_rules, conditions="rich"), "graph": of_graph}


def trial(method: Callable[[Null], Links], make: Callable[[Rng], Null], seed: int) -> tuple[int, bool]:
    """How many of the two logs have a false link, and whether the cause is found."""
    warnings.simplefilter("ignore", UserWarning)
    rng = np.random.default_rng(seed)
    null = make(rng)
    in_null, with_cause = ({link for link in method(log) if link[0] != link[1]} for log in (null, null.with_cause(rng)))
    return bool(in_null) + bool(with_cause - {(CAUSE, "y")}), (CAUSE, "y") in with_cause


def rows(method: str, nulls: dict[str, Callable[[Rng], Null]], n_seeds: int, n_jobs: int):
    seeds = range(FIRST_SEED, FIRST_SEED + n_seeds)
    for name, make in nulls.items():
        results = joblib.Parallel(n_jobs)(joblib.delayed(trial)(METHODS[method], make, seed) for seed in seeds)
        n_false, n_found = np.sum(results, axis=0)
        yield name, f"{n_false} of {2 * n_seeds}", f"{n_found} of {n_seeds}"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help=", ".join(METHODS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    tables = null_logs.SIMULATED | (null_logs.real(options.data) if options.data else {})
    for method in options.methods or ["rules", "graph"]:
        if method == "rich":  # the event logs have rich conditions anyway, and on a series they take minutes
            nulls = {name: make for name, make in tables.items() if not make(np.random.default_rng(0)).is_numeric}
        else:
            nulls = tables | null_events.SIMULATED | (null_events.real(options.data) if options.data else {})
        header = method.capitalize(), "Logs with a false one", "Cause found"
        print_table(header, rows(method, nulls, options.seeds, options.jobs))


if __name__ == "__main__":
    main()
