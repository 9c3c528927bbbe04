"""`swar.compare`"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from swar._comparison.judges import Scoring
from swar._comparison.plan import Plan, checked_plan
from swar._comparison.results import tidy_results
from swar._comparison.store import Store
from swar._comparison.trials import Outcome, Trial, run_trials
from swar._io.atomic import PathLike
from swar._selection.progress import reporting


def compare(
    tables: Mapping[str, Sequence[Any]],
    selectors: Mapping[str, Any],
    sizes: Sequence[int | None] = (10, 50),
    *,
    task: str | Mapping[str, str] = "auto",
    scoring: Scoring | Mapping[str, Scoring] | None = None,
    n_folds: int = 5,
    n_jobs: int | None = None,
    resume: PathLike | None = None,
    random_state: int = 0,
    verbose: bool = True,
) -> pd.DataFrame:
    """Cross-validate each selector on each table at each size, beside all columns.

    In each fold, a selector chooses from the training rows alone. Extra trees and a standardised linear model then
    learn from its columns, and are scored on the held-out rows. If a selector fails, its rows of the result hold the
    error, a warning says so, and the rest goes on.

    Parameters:
        tables: By name, (X, y) or (X, y, groups). X is an array, a sparse matrix, or a pandas, Polars or Arrow frame.
        selectors: By name, a scikit-learn selector, or a pipeline that ends in one. One that depends on the task is
            given as {"classification": ..., "regression": ...}, and sits out the tables of a task that is left out.
        sizes: Numbers of columns, set through `n_features_to_select`, `k` or `max_features`. None runs a selector as
            it is configured, as does any size if it has none of these. A size above a table's width keeps all columns.
        task: "classification" or "regression", for all tables or by name. With "auto", text, any two values, or up
            to 10 different whole numbers are classes.
        scoring: A scikit-learn scorer or its name, for all tasks or by task. The default is AUC for two classes,
            accuracy for more, and R² for numbers.
        n_folds: They are shuffled, stratified by class, and keep each group's rows together.
        n_jobs: As in joblib, whose `parallel_config` chooses the backend.
        resume: A folder that keeps each finished fold, for any later call with the same data and settings.
        random_state: Fixes the folds, the judges, and every selector's `random_state` that is None.
        verbose: Show progress on standard error.

    Returns:
        A row for each `table`, `selector`, `size` and `judge`. It holds the `metric`, the folds' mean `score` and its
        `score_std`, the mean of the columns `kept` and of the selection's `seconds`, the `stability` of the choice
        across folds, and any `error`.
    """
    plan = checked_plan(tables, selectors, sizes, task, scoring, n_folds, random_state)
    store = None if resume is None else Store(resume, plan)
    trials = dict.fromkeys(trial for entry in plan.entries() for trial in plan.trials(entry))
    outcomes = {trial: outcome for trial in trials if store and (outcome := store.read(trial))}
    waiting = [trial for trial in trials if trial not in outcomes]

    with reporting(verbose) as report:
        report(f"{len(outcomes):,} of {len(trials):,} trials done", len(outcomes) / len(trials))
        for finished in _run(plan, waiting, n_jobs):
            for trial, outcome in finished.items():
                outcomes[trial] = outcome
                if store and outcome.error is None:  # a failure may pass, so it is tried again
                    store.write(trial, outcome)
            report(f"{len(outcomes):,} of {len(trials):,} trials done", len(outcomes) / len(trials))

    results = tidy_results(plan, outcomes)
    for failed in results.dropna(subset="error").drop_duplicates(["table", "selector"]).itertuples():
        warnings.warn(f"{failed.selector!r} failed on {failed.table!r}. {failed.error}", stacklevel=2)
    return results


def _run(plan: Plan, trials: Sequence[Trial], n_jobs: int | None) -> Iterator[dict[Trial, Outcome]]:
    """Outcomes as they come. Only this process writes them, so workers need no shared folder."""
    jobs = []
    for shared in plan.by_fit(trials):
        table, selector, *_ = shared[0]
        arguments = plan.tables[table], plan.selectors[table, selector], plan.scorings[table], plan.seed
        jobs.append(delayed(run_trials)(shared, *arguments))
    yield from Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(jobs)
