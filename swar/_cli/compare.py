"""`swar compare`"""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from rich.table import Column

import swar
from swar._cli.output import print_table
from swar._cli.reading import read_columns
from swar._cli.signatures import DEFAULT_SELECTORS, DEFAULT_SIZES, OWN_SIZE, CompareOptions
from swar._comparison.reference import ALL_COLUMNS
from swar._io.atomic import check_outputs, check_picture, replacing
from swar._io.csv_output import write_csv
from swar._io.interrupts import exiting_on_ctrl_c
from swar._io.names import has_column, listed, naming
from swar._io.opening import open_table
from swar._io.tables import Options, TableFile
from swar._io.terminal import notices, results

Value = TypeVar("Value")

_METRICS = {"roc_auc": "AUC", "r2": "R²"}


def compare(options: CompareOptions) -> None:
    check_picture(options.plot)
    sizes = [_size(word) for word in options.size or DEFAULT_SIZES]
    if options.jobs == 0:
        raise ValueError("--jobs must be 1 or more, or -1 for one on each core.")
    names = _table_names(options.tables)
    targets = _for_each_table(options.target, names, "--target")
    tasks = _for_each_table([task.value for task in options.task or ()] or ["auto"], names, "--task")
    files = {
        name: open_table(path, Options.of_command(options)) for name, path in zip(names, options.tables, strict=True)
    }
    check_outputs([path for file in files.values() for path in file.paths], options.out, options.plot)
    for column in [*(options.groups or ()), *(options.ignore or ()), *(options.text or ())]:
        if not any(has_column(column, file.names) for file in files.values()):
            raise ValueError(f"No table has a column {column!r}. Check its spelling.")
    tables = {name: _read(name, file, targets[name], options) for name, file in files.items()}

    with exiting_on_ctrl_c():
        from swar._cli.selectors import named_selector

    selectors = {name: named_selector(name, options.seed) for name in options.selector or DEFAULT_SELECTORS}
    with warnings.catch_warnings():
        # The F-test would list a table's constant columns anew in every fold.
        warnings.filterwarnings("ignore", module="sklearn.feature_selection._univariate_selection")
        try:
            found = swar.compare(
                tables,
                selectors,
                sizes,
                task=tasks,
                scoring=options.scoring,
                n_folds=options.folds,
                n_jobs=options.jobs,
                resume=options.resume,
                random_state=options.seed,
            )
        except TypeError as error:  # module:name is no selector
            raise ValueError(error) from error

    if options.as_json:
        print(json.dumps({"results": json.loads(found.to_json(orient="records"))}, indent=2))
    else:
        _print_results(found, tables)
    if options.out is not None:
        write_csv(found, options.out)
    if options.plot is not None:
        with replacing(options.plot) as scratch:
            swar.plot_comparison(found).savefig(scratch)


def _size(word: str) -> int | None:
    if word == OWN_SIZE:
        return None
    if not word.isdecimal() or int(word) == 0:
        raise ValueError(f"--size takes a whole number from 1, or {OWN_SIZE}, not {word!r}. Repeat it for several.")
    return int(word)


def _table_names(paths: Sequence[Path]) -> list[str]:
    """The files' names, or their paths if two are alike."""
    names = [path.name for path in paths]
    if len(set(names)) < len(names):
        names = [str(path) for path in paths]
    if len(set(names)) < len(names):
        raise ValueError("A table is given twice. For another target in it, run the command again.")
    return names


def _for_each_table(values: Sequence[Value], names: Sequence[str], flag: str) -> dict[str, Value]:
    if len(values) == 1:
        return dict.fromkeys(names, values[0])
    if len(values) != len(names):
        raise ValueError(f"Give {flag} once, or once for each table: that is {len(names)}, not {len(values)}.")
    return dict(zip(names, values, strict=True))


def _read(name: str, file: TableFile, target: str, options: CompareOptions) -> tuple[Any, ...]:
    """(X, y, groups), without the rows that have no target."""

    def present(columns: Sequence[str] | None) -> list[str]:
        return list(dict.fromkeys(file.match(column) for column in columns or () if has_column(column, file.names)))

    with naming(name):
        group_columns = present(options.groups)
        if len(group_columns) > 1:
            raise ValueError(f"--groups names {listed(group_columns)}, but a table can be grouped by only one.")
        group_column = group_columns[0] if group_columns else None
        X, y, groups, _ = read_columns(
            file, options, [target], present(options.ignore), present(options.text), group_column
        )
    known = y.iloc[:, 0].notna()
    if not known.all():
        notices.print(f"Rows of {name} with no target: {(~known).sum():,}. They are left out.")
    return X[known], y.iloc[:, 0][known], None if groups is None else groups[known]


def _print_results(found: pd.DataFrame, tables: dict[str, tuple[Any, ...]]) -> None:
    judges = found["judge"].unique()
    headings = ["Size", "Kept", *(judge.capitalize() for judge in judges), "Seconds", "Stability"]
    for index, (name, (X, y, groups)) in enumerate(tables.items()):
        rows = found[found["table"] == name]
        metric = rows["metric"].iloc[0]
        grouping = "" if groups is None else f", grouped by {groups.name}"
        if index:
            results.print()
        results.print(f"{name}: {_METRICS.get(metric, metric)} for {y.name}, on {len(X):,} rows{grouping}.")
        lines = [_cells(judged) for _, judged in rows.groupby(["selector", "size"], sort=False, dropna=False)]
        print_table(["Selector", *(Column(heading, justify="right") for heading in headings)], lines)
        results.print(f"A typical score's standard deviation over the folds is {rows['score_std'].median():.3f}.")


def _cells(judged: pd.DataFrame) -> list[str]:
    """Of one selector at one size, which has a row for each judge."""
    first = judged.iloc[0]
    size = OWN_SIZE if pd.isna(first["size"]) else f"{first['size']:,}"
    if first["selector"] == ALL_COLUMNS:
        size = ""
    if pd.notna(first["error"]):
        return [first["selector"], size, "failed"]
    scores = [f"{score:z.3f}" for score in judged["score"]]
    seconds = f"{first['seconds']:.2f}" if first["seconds"] else ""
    stability = "" if pd.isna(first["stability"]) else f"{first['stability']:z.2f}"
    return [first["selector"], size, f"{first['kept']:,.1f}".removesuffix(".0"), *scores, seconds, stability]
