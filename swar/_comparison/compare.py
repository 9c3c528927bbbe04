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
    """Cross-validate feature selectors on several tables, at several sizes.

    In each fold, a selector chooses columns from the training rows alone. Two models, the *judges*, then learn from
    those columns and are scored on the held-out rows. Each table is also scored with all its columns, for reference.

    Parameters
    ----------
    tables
        By name, `(X, y)` or `(X, y, groups)`. `X` is an array, a sparse matrix, or a pandas, Polars or Arrow frame,
        and may hold text, times and missing values. `y` is one column with no missing values. Rows of one group stay
        in one fold, and a selector gets the groups if its `fit` takes them.
    selectors
        By name, a scikit-learn selector, or a `Pipeline` that ends in one and whose other steps only change or drop
        columns. `{"classification": ..., "regression": ...}` gives one for each task. With a key left out, the
        selector skips those tables.
    sizes
        The numbers of columns to keep. Each is set as the selector's `n_features_to_select`, `k` or `max_features`,
        and turns off the threshold of a `SelectFromModel`. None runs a selector as you configured it. One with none of
        those parameters, such as `RFECV`, runs only so. A size at or above a table's width keeps all columns.
    task
        `"classification"`, `"regression"` or `"auto"`, for all tables or in a dict by table. With `"auto"`, text, any
        two values, or up to 10 different whole numbers are classes. There may be up to 100 classes.
    scoring
        A scikit-learn scorer or its name, for all tables or in a dict by task. None means AUC for two classes,
        accuracy for more, and R² for numbers.
    n_folds
        The number of folds. They are shuffled, and stratified by class.
    n_jobs
        How many fits run at once, as in joblib. Inside `joblib.parallel_config(backend="dask")`, they run on your Dask
        client's cluster.
    resume
        A folder that keeps each finished fold. A later call runs only what is new, has changed or has failed.
    random_state
        Fixes the folds, the judges, and each selector's `random_state` that is None.
    verbose
        Show progress on standard error.

    Returns
    -------
    DataFrame
        A row for each table, selector, size and judge.

        - `table`, `selector`: your names for them. The reference is the selector `"all columns"`.
        - `size`: as asked for. It is missing for a selector's own choice, and for the reference.
        - `judge`: `"extra trees"` or `"linear"`.
        - `metric`: the scorer's name.
        - `score`, `score_std`: the mean and the standard deviation over the folds.
        - `kept`, `seconds`: the number of columns chosen and the time of the selector's fit, as means over the folds.
        - `stability`: Nogueira's measure, which is 1 if all folds choose alike, and 0 on average for random choices.
          It is missing if all columns are kept, or none.
        - `error`: the selector's error, if it failed in any fold. The row's figures are then missing.

    Warns
    -----
    UserWarning
        If a selector fails. The others go on.

    See Also
    --------
    plot_comparison : Draw the results.

    Notes
    -----
    The judges are 100 extra trees, and logistic or ridge regression on standardised inputs. They see categories as
    indicators, and a missing value as the median and an indicator. The trees are fully grown, so on a noisy target they
    can score below a constant.

    `InvaseClassifier` and `InvaseRegressor` get the table as it is. Other selectors get one number for each cell, so
    that a size counts your own columns: a missing value becomes the median, and a category becomes the mean target of
    other training rows that have it, outside the row's own group. Classes are numbered from 0 in sorted order.
    `SelectKBest` is fitted once for all sizes, so it is the cheap way to try a ranking of your own.

    A file in `resume` is named `SELECTOR.HASH.json`. The hash covers the table, the folds, the size, the scorer, the
    seed, the selector's parameters, the code of its own class and functions, and their packages' versions. If you edit
    code or a global variable that a selector only uses, delete that selector's files.

    Examples
    --------
    >>> import swar
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.feature_selection import SelectKBest
    >>> tables = {"iris": load_iris(return_X_y=True)}
    >>> results = swar.compare(tables, {"F-test": SelectKBest()}, sizes=[2], n_folds=2, verbose=False)
    >>> results[["selector", "judge", "kept"]]
          selector        judge  kept
    0  all columns  extra trees   4.0
    1  all columns       linear   4.0
    2       F-test  extra trees   2.0
    3       F-test       linear   2.0
    >>> print(results["score"].min() > 0.9)
    True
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
        table, selector = shared[0].table, shared[0].selector
        arguments = plan.tables[table], plan.selectors[table, selector], plan.scorings[table], plan.seed
        jobs.append(delayed(run_trials)(shared, *arguments))
    yield from Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(jobs)
