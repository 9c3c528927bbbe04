"""Forecasts against LightGBM on hand-built features, the speed of a stream, and false rules.

python -m bench.pulse.forecasts [fleet] [cases] [stream] [nulls] [--data FOLDER]

The folder holds fleet/, sepsis.csv and helpdesk.xes.gz. Without it, only the nulls are run.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

import pulse
from bench.common import parser_for, print_table
from bench.pulse import forecast_peers as peers
from bench.pulse.forecast_logs import NULLS, Fleet, case_outcomes, with_cause

TEST_FROM = pd.Timestamp("2015-09-01")  # the method was chosen on the months before
FIRST_SEED = 201  # and on lower seeds
N_SEEDS = 40
N_FOLDS = 5
N_TIMINGS = 3


def timed(work: Callable[[], Any], n_runs: int = N_TIMINGS) -> tuple[Any, float]:
    """The result, and the median seconds."""
    seconds = []
    for _ in range(n_runs):
        began = time.process_time()
        result = work()
        seconds.append(time.process_time() - began)
    return result, float(np.median(seconds))


def fleet_rows(fleet: Fleet, n_days: int) -> Iterator[tuple[str, ...]]:
    span = pd.Timedelta(days=n_days)
    past = fleet.before(TEST_FROM)

    def fit_peer() -> Any:
        features = peers.fleet_features(past.tables, past.machines)
        is_known = features.index.get_level_values("day") + span < TEST_FROM
        return peers.fitted(features[is_known], peers.fails_within(features.index, past.failures, n_days)[is_known])

    features = peers.fleet_features(fleet.tables, fleet.machines)
    days = features.index.get_level_values("day")
    features = features[(days >= TEST_FROM) & (days + span <= days.max())]
    outcomes = peers.fails_within(features.index, fleet.failures, n_days)
    peer, peer_seconds = timed(fit_peer)
    score = average_precision_score(outcomes, peer.predict_proba(features)[:, 1])
    yield f"{n_days} d", "LightGBM", f"{score:.3f}", "", f"{peer_seconds:.2f} s"

    history = fleet.history()
    for l1 in ("significant", "cv"):
        model = pulse.CRF("failure", "90D", within=span, l1=l1, n_threads=1)
        _, seconds = timed(lambda model=model: model.fit(past.history()))
        last_second = pd.Timedelta("23:59:59")
        by_day = {day: model.forecast(history, at=day + last_second)[True] for day in features.index.unique("day")}
        score = average_precision_score(outcomes, pd.concat(by_day).swaplevel().reindex(features.index))
        yield f"{n_days} d", f"pulse, {l1}", f"{score:.3f}", str(len(model.features_)), f"{seconds:.2f} s"


def run_fleet(folder: Path) -> None:
    fleet = Fleet.read(folder / "fleet")
    print_table(
        ("Within", "Model", "PR-AUC", "Rules", "Fit"), (row for days in (1, 7) for row in fleet_rows(fleet, days))
    )


def case_row(name: str, log: pd.DataFrame, outcomes: pd.Series) -> tuple[str, ...]:
    """The mean AUC over the prefixes of each fifth of the cases, in the order in which they began."""
    order = log.groupby("case")["time"].transform("min").rank(method="dense", pct=True)
    folds = np.ceil(order * N_FOLDS).to_numpy() - 1
    labels = outcomes[log["case"]].to_numpy()
    features = peers.prefix_features(log, "case", "activity", "time")
    results = []
    for fold in range(N_FOLDS):
        test = folds == fold
        peer = peers.fitted(features[~test], labels[~test])
        history = pulse.History(log[~test], "case", "time", attributes=outcomes.rename("outcome").reset_index())
        model = pulse.CRF("outcome", "30D", n_threads=1).fit(history)
        chances = peer.predict_proba(features[test])[:, 1], model.predict_proba(log[test])[:, 1]
        results.append([*(roc_auc_score(labels[test], each) for each in chances), len(model.features_)])
    of_peer, of_rules, n_rules = np.transpose(results)
    return (
        name,
        *(f"{each:.3f}" for each in (of_peer.mean(), of_rules.mean(), of_peer[-1], of_rules[-1])),
        f"{n_rules.max():.0f}",
    )


def run_cases(folder: Path) -> None:
    header = "Outcome", "LightGBM", "pulse", "LightGBM, last fifth", "pulse, last fifth", "Most rules"
    print_table(header, (case_row(name, *task) for name, task in case_outcomes(folder).items()))


def run_stream(folder: Path) -> None:
    fleet = Fleet.read(folder / "fleet")
    model = pulse.CRF("failure", "90D", within="7D", n_threads=1).fit(fleet.history())
    rows = pd.concat(fleet.tables.values()).sort_values("datetime", kind="stable").merge(fleet.machines, how="left")
    recent = rows[(rows["machineID"] == 1) & (rows["datetime"] > rows["datetime"].max() - pd.Timedelta("90D"))]
    _, batch_seconds = timed(lambda: model.predict_proba(recent), n_runs=51)
    table = [("predict_proba on 90 days of one machine", f"{1e6 * batch_seconds:,.0f} µs", "1")]
    events = [{name: value for name, value in row.items() if pd.notna(value)} for row in rows.to_dict("records")]
    stream = model.stream()
    for year in range(10):
        shifted = [event | {"datetime": event["datetime"] + year * pd.Timedelta("600D")} for event in events]
        began = time.process_time()
        for event in shifted:
            stream.update(event)
            stream.forecast(event["machineID"])
        seconds = (time.process_time() - began) / len(events)
        if year in (0, 9):
            name = f"An event and its forecast, after {year * len(events):,} events"
            table.append((name, f"{1e6 * seconds:.1f} µs", f"{batch_seconds / seconds:.0f}"))
    print_table((f"{len(model.features_)} rules", "Time", "Times as fast"), table)


def null_row(name: str) -> tuple[str, ...]:
    """A rule is false if it is on any channel but the cause, the target and the episode's age."""
    n_false = n_weak = n_found = 0
    for seed in range(FIRST_SEED, FIRST_SEED + N_SEEDS):
        rng = np.random.default_rng(seed)
        null = NULLS[name](rng)
        for log in (null, with_cause(rng, null)):
            rules = pulse.CRF("fault", 12, within=5, episode="episode", n_threads=1).fit(log).features_
            channels = [({each.channel for each in rule.conditions}, rule.is_weak) for rule in rules]
            false = [is_weak for names, is_weak in channels if names - {"cause", "fault", "episode"}]
            n_false += not all(false)
            n_weak += any(false)
        n_found += any("cause" in names and not is_weak for names, is_weak in channels)
    return name, f"{n_false} of {2 * N_SEEDS}", f"{n_weak} of {2 * N_SEEDS}", f"{n_found} of {N_SEEDS}"


def random_outcome_row() -> tuple[str, ...]:
    fits = []
    for seed in range(FIRST_SEED, FIRST_SEED + 2 * N_SEEDS):
        rng = np.random.default_rng(seed)
        outcomes = {"episode": range(400), "outcome": rng.random(400) < 0.3}
        history = pulse.History(NULLS["400 short episodes"](rng), "episode", attributes=outcomes)
        fits.append([rule.is_weak for rule in pulse.CRF("outcome", 12, n_threads=1).fit(history).features_])
    n_false = sum(not all(are_weak) for are_weak in fits)
    return "400 episodes with random outcomes", f"{n_false} of {len(fits)}", f"{sum(map(any, fits))} of {len(fits)}", ""


def main() -> None:
    parser = parser_for(__doc__)
    parts = {"fleet": run_fleet, "cases": run_cases, "stream": run_stream}
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*parts, "nulls"]))
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for name, run in parts.items():
        if options.data and name in (options.parts or parts):
            run(options.data)
    if "nulls" in (options.parts or ["nulls"]):
        header = "Null", "A false significant rule", "A false weak rule", "Cause found"
        print_table(header, [*map(null_row, NULLS), random_outcome_row()])


if __name__ == "__main__":
    main()
