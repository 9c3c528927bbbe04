"""Checks what is to be compared, and lists the trials."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.metrics import get_scorer
from sklearn.utils import check_scalar

from swar._comparison.judges import Scoring, default_scoring
from swar._comparison.reference import ALL_COLUMNS
from swar._comparison.selectors import one_fit_serves_all_sizes, seeded, size_parameter
from swar._comparison.table import Table, checked_table
from swar._comparison.task import AUTO, TASKS
from swar._comparison.trials import Trial
from swar._io.names import as_names, listed

_ANY_SIZE = 0  # no real size is 0, and None is the selector's own choice


class Entry(NamedTuple):
    """What a line of the results is about."""

    table: str
    selector: str
    size: int | None


@dataclass(frozen=True)
class Plan:
    tables: dict[str, Table]
    selectors: dict[tuple[str, str], Any]  # by the table's name and their own; None keeps all columns
    scorings: dict[str, Scoring]  # by table
    sizes: list[int | None]
    n_folds: int
    seed: int

    def entries(self) -> list[Entry]:
        return [
            Entry(table, name, size)
            for (table, name), selector in self.selectors.items()
            for size in (self.sizes if selector is not None and size_parameter(selector) else [None])
        ]

    def trials(self, entry: Entry) -> list[Trial]:
        """One for each fold. A size that leaves nothing to choose shares those of all columns."""
        if entry.size is not None and entry.size >= self.tables[entry.table].width:
            entry = Entry(entry.table, ALL_COLUMNS, None)
        return [Trial(*entry, fold) for fold in range(self.n_folds)]

    def by_fit(self, trials: Iterable[Trial]) -> list[list[Trial]]:
        """Those that can share a fit, together."""
        fits: dict[Trial, list[Trial]] = {}
        for trial in trials:
            selector = self.selectors[trial.table, trial.selector]
            shares_a_fit = trial.size is not None and one_fit_serves_all_sizes(selector)
            key = trial._replace(size=_ANY_SIZE) if shares_a_fit else trial
            fits.setdefault(key, []).append(trial)
        return list(fits.values())


def checked_plan(
    tables: Mapping[str, Any],
    selectors: Mapping[str, Any],
    sizes: Any,
    task: str | Mapping[str, str],
    scoring: Scoring | Mapping[str, Scoring] | None,
    n_folds: int,
    seed: int,
) -> Plan:
    if not isinstance(tables, Mapping) or not tables:
        raise ValueError("tables must name at least one table, as in {'name': (X, y)}.")
    if not isinstance(selectors, Mapping) or not selectors:
        raise ValueError("selectors must name at least one selector, as in {'name': SelectKBest()}.")
    if ALL_COLUMNS in selectors:
        raise ValueError(f"The name {ALL_COLUMNS!r} is that of the reference. Give the selector another.")
    check_scalar(n_folds, "n_folds", Integral, min_val=2)
    check_scalar(seed, "random_state", Integral, min_val=0)
    checked_sizes = _checked_sizes(sizes)
    selectors_by_task = {name: _checked_selector(name, selector, seed) for name, selector in selectors.items()}
    scoring_by_task = _by_task(scoring, "scoring")
    for each in scoring_by_task.values():
        get_scorer(each)  # refuses an unknown name
    tasks = task if isinstance(task, Mapping) else dict.fromkeys(tables, task)
    if unknown := tasks.keys() - tables.keys():
        raise ValueError(f"task names {listed(unknown)}, but the tables are {listed(tables)}.")

    plan = Plan({}, {}, {}, checked_sizes, int(n_folds), int(seed))
    for table_name, given in tables.items():
        try:
            table = checked_table(table_name, given, tasks.get(table_name, AUTO), n_folds, seed)
        except ValueError as error:
            raise ValueError(f"Table {table_name!r}: {error}") from error
        plan.tables[table_name] = table
        plan.scorings[table_name] = scoring_by_task.get(table.task) or default_scoring(table)
        plan.selectors[table_name, ALL_COLUMNS] = None
        for name, by_task in selectors_by_task.items():
            if table.task in by_task:
                plan.selectors[table_name, name] = by_task[table.task]
    return plan


def _checked_sizes(sizes: Any) -> list[int | None]:
    given = as_names(sizes)
    if not given or not all(size is None or (isinstance(size, Integral) and int(size) > 0) for size in given):
        raise ValueError(f"sizes must list whole numbers from 1, or None for a selector's own choice, not {sizes!r}.")
    return list(dict.fromkeys(None if size is None else int(size) for size in given))


def _checked_selector(name: str, selector: Any, seed: int) -> dict[str, Any]:
    by_task = _by_task(selector, f"The selector {name!r}")
    for each in by_task.values():
        if isinstance(each, type) or not hasattr(each, "fit") or not hasattr(each, "get_params"):
            raise TypeError(f"The selector {name!r} is {each!r}. Give a scikit-learn estimator, such as SelectKBest().")
    return {task: seeded(each, seed) for task, each in by_task.items()}


def _by_task(value: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(TASKS, value)
    if not value or not value.keys() <= set(TASKS):
        raise ValueError(f"{what} is a dict, so its keys must be among {listed(TASKS)}, not {list(value)}.")
    return value
