"""Which event matters at which lag."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pulse._conditions.words import printable
from pulse._data.timeline import Step
from pulse._features import lags_of
from pulse._model.estimator import RuleModel, rule_set_of
from pulse._rules.wording import statements_in_words
from swar._io.atomic import PathLike, replacing
from swar._io.names import as_names, shortened

MAX_ROWS = 30


def save_lag_plot(model: RuleModel[Any], path: PathLike) -> None:
    with replacing(path) as scratch:
        lag_plot(model).savefig(scratch, dpi=150)


def lag_strengths(model: RuleModel[Any]) -> tuple[list[str], np.ndarray]:
    """The events, strongest first, and events x lags of strength: each rule's is shared among its conditions."""
    rows: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(model.horizon + 1))
    for rule in model.features_:
        for condition in rule.conditions:
            event = statements_in_words((condition,))
            rows[event][lags_of(condition)] += rule.strength / len(rule.conditions) / len(lags_of(condition))
    ranked = sorted(rows, key=lambda event: -rows[event].sum())[:MAX_ROWS] or [""]
    return [shortened(event, 48) for event in ranked], np.array([rows[event] for event in ranked])


def lag_plot(model: RuleModel[Any]) -> Figure:
    names, strengths = lag_strengths(model)
    step = rule_set_of(model).schema.step
    first_lag = 0 if strengths[:, 0].any() else min(1, model.horizon)
    size, unit = _step_in_units(step)
    figure = Figure(figsize=(9, 2.2 + 0.32 * len(names)), layout="constrained")
    axes = figure.subplots()
    top = max(strengths.max(), 10)
    cells = axes.pcolormesh(
        (np.arange(first_lag, model.horizon + 2) - 0.5) * size,
        np.arange(len(names) + 1) - 0.5,
        np.ma.masked_equal(strengths[:, first_lag:], 0),
        cmap="viridis_r",
        norm=LogNorm(min(strengths[strengths > 0].min(initial=top), top / 100), top),
        edgecolors="0.92" if model.horizon <= 64 else "face",  # with many lags, an edge keeps a thin cell visible
        linewidth=0.5,
    )
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=step is None, min_n_ticks=1))
    axes.set_xlabel(f"{unit} earlier")
    target = shortened(", ".join(map(printable, as_names(model.target))), 48)
    axes.set_title(f"What predicts {target}" if model.features_ else f"Nothing predicts {target}", parse_math=False)
    figure.colorbar(cells, ax=axes, label="strength (nats)", aspect=max(len(names), 10))
    return figure


def _step_in_units(step: Step | None) -> tuple[float, str]:
    if not isinstance(step, pd.Timedelta):
        return (1, "steps") if step is None else (step, "time")
    unit = next((unit for unit in ("days", "hours", "minutes") if step >= pd.Timedelta(1, unit)), "seconds")
    return step / pd.Timedelta(1, unit), unit
