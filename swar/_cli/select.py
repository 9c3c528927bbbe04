"""`swar select`"""

import json
from typing import Any

import numpy as np
import pandas as pd
from rich.table import Column

from swar._cli.findings import describe_ranking, describe_regimes, print_copies, print_ranking, print_regimes
from swar._cli.output import describe_masks, draw_masks, print_table
from swar._cli.reading import read_columns
from swar._cli.signatures import SelectOptions
from swar._comparison.task import CLASSIFICATION, task_of
from swar._io.atomic import check_outputs, check_picture
from swar._io.csv_output import write_csv
from swar._io.interrupts import exiting_on_ctrl_c
from swar._io.opening import open_table
from swar._io.tables import Options
from swar._io.terminal import notices, results

_MIN_ROWS = 20
_MIN_GROUPS = 10
_HELD_OUT_SHARE = 0.2
_MAX_SCORE_LOSS = 0.02  # of AUC or R²: a selection that loses more gets a warning


def select(options: SelectOptions) -> None:
    check_picture(options.plot)
    file = open_table(options.table, Options.of_command(options))
    check_outputs(file.paths, options.masks, options.plot, options.save)
    X, targets, group_column, weight_column = read_columns(
        file, options, options.target, options.ignore or (), options.text or (), options.groups, options.weight
    )
    if options.n_features is not None and options.n_features > X.shape[1]:
        raise ValueError(f"--n-features is {options.n_features:,}, but there are only {X.shape[1]:,} columns.")
    groups = None if group_column is None else pd.factorize(group_column)[0]
    train, test = _split(targets, groups, options.seed)
    weights = None if weight_column is None else _weights(weight_column, train, test)
    task = task_of(targets.dropna(), options.task)
    classification = task == CLASSIFICATION
    y = _target_values(targets, classification)

    with exiting_on_ctrl_c():
        from swar._cli.scores import held_out_scores
        from swar._selection.estimators import InvaseClassifier, InvaseRegressor

    selector = (InvaseClassifier if classification else InvaseRegressor)(
        options.recipe.value,
        n_features_to_select=options.n_features,
        random_state=options.seed,
        device=options.device,
        verbose=True,
    )
    training_table = X.iloc[train]
    by_row = {
        "sample_weight": None if weights is None else weights[train],
        "groups": None if groups is None else groups[train],
    }
    selector.fit(training_table, y[train], **by_row)
    selected = selector.select(X)
    names = list(X.columns)
    if options.masks is not None:
        write_csv(pd.DataFrame(selected.view(np.uint8), columns=names), options.masks)
    if options.plot is not None:
        draw_masks(selected, names, options.plot)
    if options.save is not None:
        selector.save(options.save)

    stability = None
    if options.stability is not None:
        notices.print(f"Selecting again on {options.stability:,} resamples")
        stability = selector.stability(training_table, y[train], n_resamples=options.stability, **by_row)
    notices.print("Scoring the held-out rows")
    scores, auc = held_out_scores(selector, X, y, weights, train, test)
    masks = describe_masks(selected, names)
    compared = auc or scores
    result = {
        "targets": list(targets.columns),
        "task": task,
        "rows": {"all": len(X), "training": len(train), "held_out": len(test)},
        "selected": selector.get_feature_names_out().tolist(),
        **masks,
        "ranking": describe_ranking(selector, masks["selection_rates"], stability),
        "regimes": describe_regimes(selector),
        "copies": selector.copies(training_table).to_dict("records"),
        "metric": "accuracy" if classification else "r2",
        "scores": scores,
        "auc": auc,
        "loses_much": compared["all_columns"] - compared["selected_columns"] > _MAX_SCORE_LOSS,
    }
    if options.as_json:
        print(json.dumps(result, indent=2))
    else:
        _print_result(result, is_weighted=weights is not None)
    if result["loses_much"]:
        _warn_of_loss(result)


def _split(targets: pd.DataFrame, groups: np.ndarray | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the held-out rows."""
    known = np.flatnonzero(targets.notna().all(axis=1))
    if len(known) < _MIN_ROWS:
        raise ValueError(f"Selection needs at least {_MIN_ROWS} rows with a target, but there are {len(known)}.")
    if len(known) < len(targets):
        notices.print(f"Rows with no target: {len(targets) - len(known):,}. They get masks, but are not learnt from.")
    shuffled = np.random.default_rng(seed).permutation(known)
    if groups is None:
        n_held_out = round(_HELD_OUT_SHARE * len(known))
        return shuffled[n_held_out:], shuffled[:n_held_out]

    distinct = np.random.default_rng(seed).permutation(np.unique(groups[known]))
    if len(distinct) < _MIN_GROUPS:
        raise ValueError(
            f"Selection needs at least {_MIN_GROUPS} groups, but there are {len(distinct)}. "
            "Give --groups a finer column, or leave it out."
        )
    is_held_out = np.isin(groups[shuffled], distinct[: round(_HELD_OUT_SHARE * len(distinct))])
    return shuffled[~is_held_out], shuffled[is_held_out]


def _weights(column: pd.Series, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    weights = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    is_bad = column.notna() & ~(np.isfinite(weights) & (weights >= 0))
    if is_bad.any():
        raise ValueError(f"The weight {column.name!r} holds {str(column[is_bad].iloc[0])!r}. Give numbers from 0 up.")
    if not (weights[train].any() and weights[test].any()):
        raise ValueError(f"The weight {column.name!r} is 0 on all training or all held-out rows. Weigh more rows.")
    return weights


def _target_values(targets: pd.DataFrame, classification: bool) -> np.ndarray:
    if not classification:
        numbers = targets.to_numpy(np.float64, na_value=np.nan)
        return numbers[:, 0] if targets.shape[1] == 1 else numbers
    labels = targets.iloc[:, 0].ffill().bfill().convert_dtypes()  # the filled rows are in neither split
    if labels.dtype.kind not in "biu":  # booleans and whole numbers keep their type
        labels = labels.astype(str)
    return np.array(labels.tolist())


def _metrics(result: dict[str, Any]) -> dict[str, dict[str, float]]:
    """The scores under each heading. The first is the one that a loss is measured in."""
    plain = {"Accuracy" if result["metric"] == "accuracy" else "R²": result["scores"]}
    return plain if result["auc"] is None else {"AUC": result["auc"], **plain}


def _print_result(result: dict[str, Any], is_weighted: bool) -> None:
    rows = result["rows"]
    rates = result["selection_rates"]
    results.print(f"Explaining {', '.join(result['targets'])} ({result['task']}) on {rows['all']:,} rows.")
    print_ranking(result["ranking"])
    print_regimes(result["regimes"])
    print_copies(result["copies"])

    lines = {
        "no_columns": ("None", "a constant"),
        "all_columns": (f"All {len(rates):,}", "gradient boosting"),
        "selected_columns": (f"The {len(result['selected']):,} selected", "gradient boosting"),
        "selected_values": (f"Each row's mask: {sum(rates.values()):.1f} on average", "swar's own network"),
    }
    metrics = _metrics(result)
    print_table(
        ["Columns", "Model", *(Column(metric, justify="right") for metric in metrics)],
        [(*words, *(f"{scores[key]:z.3f}" for scores in metrics.values())) for key, words in lines.items()],
    )
    results.print(f"Scored on {rows['held_out']:,} held-out rows{', by their weights' if is_weighted else ''}.")


def _warn_of_loss(result: dict[str, Any]) -> None:
    metric, scores = next(iter(_metrics(result).items()))
    notices.print(
        f"Warning: The selection loses much: {metric} is {scores['selected_columns']:z.3f} with it, and "
        f"{scores['all_columns']:z.3f} with all columns. Keep more with --n-features. "
        "`swar compare` tries several sizes, and scores on all rows.",
        style="yellow",
    )
