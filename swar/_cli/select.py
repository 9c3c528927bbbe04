"""`swar select`"""

import json
from typing import Any

import numpy as np
import pandas as pd
from rich.table import Column

from swar._cli.output import describe_masks, draw_masks, print_masks, print_table
from swar._cli.reading import read_columns
from swar._cli.signatures import SelectOptions, Task
from swar._comparison.task import CLASSIFICATION, task_of
from swar._io.atomic import check_outputs, check_picture
from swar._io.csv_output import write_csv
from swar._io.interrupts import exiting_on_ctrl_c
from swar._io.opening import open_table
from swar._io.tables import Options
from swar._io.terminal import notices, results

_MIN_ROWS = 20
_HELD_OUT_SHARE = 0.2


def select(options: SelectOptions) -> None:
    check_picture(options.plot)
    file = open_table(options.table, Options.of_command(options))
    check_outputs(file.paths, options.masks, options.plot, options.save)
    X, targets, _, _ = read_columns(file, options, options.target, options.ignore or (), options.text or ())
    train, test = _split(targets, options.seed)
    classification = task_of(targets.dropna(), options.task) == CLASSIFICATION
    y = _target_values(targets, classification)

    with exiting_on_ctrl_c():
        from swar._cli.scores import held_out_scores
        from swar._selection.estimators import InvaseClassifier, InvaseRegressor

    estimator = InvaseClassifier if classification else InvaseRegressor
    selector = estimator(options.recipe.value, random_state=options.seed, device=options.device, verbose=True)
    selector.fit(X.iloc[train], y[train])
    selected = selector.select(X)
    names = list(X.columns)
    if options.masks is not None:
        write_csv(pd.DataFrame(selected.view(np.uint8), columns=names), options.masks)
    if options.plot is not None:
        draw_masks(selected, names, options.plot)
    if options.save is not None:
        selector.save(options.save)

    notices.print("Scoring the held-out rows")
    result = {
        "targets": list(targets.columns),
        "task": Task.CLASSIFICATION if classification else Task.REGRESSION,
        "rows": {"all": len(X), "training": len(train), "held_out": len(test)},
        "selected": selector.get_feature_names_out().tolist(),
        **describe_masks(selected, names),
        "metric": "accuracy" if classification else "r2",
        "scores": held_out_scores(selector, X, y, train, test),
    }
    if options.as_json:
        print(json.dumps(result, indent=2))
    else:
        _print_result(result)


def _split(targets: pd.DataFrame, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the held-out rows."""
    known = np.flatnonzero(targets.notna().all(axis=1))
    if len(known) < _MIN_ROWS:
        raise ValueError(f"Selection needs at least {_MIN_ROWS} rows with a target, but there are {len(known)}.")
    if len(known) < len(targets):
        notices.print(f"Rows with no target: {len(targets) - len(known):,}. They get masks, but are not learnt from.")
    shuffled = np.random.default_rng(seed).permutation(known)
    n_held_out = round(_HELD_OUT_SHARE * len(known))
    return shuffled[n_held_out:], shuffled[:n_held_out]


def _target_values(targets: pd.DataFrame, classification: bool) -> np.ndarray:
    if not classification:
        numbers = targets.to_numpy(np.float64, na_value=np.nan)
        return numbers[:, 0] if targets.shape[1] == 1 else numbers
    labels = targets.iloc[:, 0].ffill().bfill().convert_dtypes()  # the filled rows are in neither split
    if labels.dtype.kind not in "biu":  # booleans and whole numbers keep their type
        labels = labels.astype(str)
    return np.array(labels.tolist())


def _print_result(result: dict[str, Any]) -> None:
    rows = result["rows"]
    scores = result["scores"]
    rates = result["selection_rates"]
    results.print(f"Explaining {', '.join(result['targets'])} ({result['task']}) on {rows['all']:,} rows.")
    print_masks(result)
    metric = "Accuracy" if result["metric"] == "accuracy" else "R²"
    heading = f"{metric} on {rows['held_out']:,} held-out rows"
    print_table(
        ["Columns", "Model", Column(heading, justify="right")],
        [
            ("None", "a constant", f"{scores['no_columns']:z.3f}"),
            (f"All {len(rates):,}", "gradient boosting", f"{scores['all_columns']:z.3f}"),
            (f"The {len(result['selected']):,} selected", "gradient boosting", f"{scores['selected_columns']:z.3f}"),
            (
                f"Each row's own, {sum(rates.values()):.1f} on average",
                "the selector's",
                f"{scores['selected_values']:z.3f}",
            ),
        ],
    )
