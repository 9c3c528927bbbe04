"""Which event matters at which lag."""

import textwrap
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from pulse._conditions.predicate import parse
from pulse._conditions.words import duration_in_words, printable
from pulse._data.timeline import Step
from pulse._data.timescale import Timescale
from pulse._model.estimator import RuleModel, rule_set_of
from swar._io.atomic import PathLike, replacing
from swar._io.names import as_names, shortened
from swar._kernels.intervals import FOREVER

MAX_ROWS = 30
LABEL_WIDTH = 46  # in characters. A label may have two lines
MAX_TIME_TICKS = 7
TIME_TICKS = pd.to_timedelta(
    [f"{count}{unit}" for unit in ("us", "ms") for count in (1, 10, 100)]
    + [f"{count}{unit}" for unit in ("s", "min") for count in (1, 3, 10, 30)]
    + [f"{count}h" for count in (1, 3, 10)]
    + [f"{count}D" for count in (1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000)]
)


class LagStrengths(NamedTuple):
    """A rule's strength is shared among its conditions. Where lags are steps, also among a window's lags."""

    names: list[str]  # of the events, strongest first
    bounds: np.ndarray  # column i has the lags from bounds[i] up to bounds[i + 1]
    by_lag: np.ndarray  # events x columns
    without_lag: np.ndarray  # of each event: as an attribute, a last value and so on


def save_lag_plot(model: RuleModel[Any], path: PathLike) -> None:
    with replacing(path) as scratch:
        lag_plot(model).savefig(scratch, dpi=150)


def lag_strengths(model: RuleModel[Any]) -> LagStrengths:
    rule_set = rule_set_of(model)
    timescale = rule_set.timescale
    shares = [(each, rule.strength / len(rule.conditions)) for rule in rule_set.rules for each in rule.conditions]
    lags = [parse(timescale.in_ticks(condition)).lags for condition, _ in shares]
    horizon = timescale.furthest_lag(model.horizon) if timescale.tick else _in_steps(model)
    ends = [end for each in lags if each.stop != FOREVER for end in (each.start, each.stop)]
    bounds = np.unique([0, 1, horizon + 1, *ends]) if timescale.tick else np.arange(horizon + 2)
    rows: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(bounds)))
    totals: dict[str, float] = defaultdict(float)
    for (condition, share), of_condition in zip(shares, lags, strict=True):
        predicate = parse(condition)
        if of_condition.stop == FOREVER:
            name = predicate.in_words(rule_set.schema.step)
            rows[name][-1] += share
        else:
            name = predicate.statement()
            columns = slice(*np.searchsorted(bounds, [of_condition.start, of_condition.stop]))
            rows[name][columns] += share if timescale.tick else share / len(of_condition)
        totals[name] += share
    ranked = sorted(totals, key=lambda name: -totals[name])[:MAX_ROWS] or [""]
    table = np.array([rows[name] for name in ranked])
    labels = [textwrap.fill(name, LABEL_WIDTH, max_lines=2, placeholder="…") for name in ranked]
    return LagStrengths(labels, bounds, table[:, :-1], table[:, -1])


def lag_plot(model: RuleModel[Any]) -> Figure:
    names, bounds, by_lag, without_lag = lag_strengths(model)
    rule_set = rule_set_of(model)
    figure = Figure(figsize=(11, 2.2 + 0.38 * len(names)), layout="constrained")
    has_side = bool(without_lag.any())
    axes, *side = figure.subplots(1, 1 + has_side, sharey=True, squeeze=False, width_ratios=[12, 1][: 1 + has_side])[0]
    strengths = np.r_[by_lag.ravel(), without_lag]
    top = max(strengths.max(), 10)
    style: dict[str, Any] = {
        "cmap": "viridis_r",
        "norm": LogNorm(min(strengths[strengths > 0].min(initial=top), top / 100), top),
        "linewidth": 0.5,
    }
    first = 0 if by_lag[:, 0].any() else min(1, len(bounds) - 2)
    if rule_set.timescale.tick:
        edges = _time_axis(axes, bounds[first:], rule_set.timescale)
    else:
        edges = _step_axis(axes, bounds[first:], rule_set.schema.step)
    rows = np.arange(len(names) + 1) - 0.5
    has_grid = not rule_set.timescale.tick and len(bounds) <= 66  # otherwise an edge keeps a thin cell visible
    shown = np.ma.masked_equal(by_lag[:, first:], 0)
    cells = axes.pcolormesh(edges, rows, shown, edgecolors="0.92" if has_grid else "face", **style)
    for panel in side:
        panel.pcolormesh([0, 1], rows, np.ma.masked_equal(without_lag[:, None], 0), edgecolors="0.92", **style)
        panel.set_xticks([0.5], ["no lag"])
        panel.tick_params(length=0)
    axes.set_yticks(range(len(names)), names, parse_math=False, linespacing=0.95)
    axes.invert_yaxis()
    target = shortened(", ".join(map(printable, as_names(model.target))), 48)
    axes.set_title(f"What predicts {target}" if model.features_ else f"Nothing predicts {target}", parse_math=False)
    figure.colorbar(cells, ax=[axes, *side], label="strength (nats)", aspect=max(len(names), 10))
    return figure


def _in_steps(model: RuleModel[Any]) -> int:
    """The horizon. With exact conditions on a clock, it may have been given as a duration."""
    step = rule_set_of(model).schema.step
    return Timescale(step if isinstance(step, pd.Timedelta) else None).furthest_lag(model.horizon)


def _step_axis(axes: Axes, bounds: np.ndarray, step: Step | None) -> np.ndarray:
    """Labels it, and returns where the columns' edges lie."""
    size, unit = _step_in_units(step)
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=step is None, min_n_ticks=1))
    axes.set_xlabel(f"{unit} earlier")
    return (bounds - 0.5) * size


def _time_axis(axes: Axes, bounds: np.ndarray, timescale: Timescale) -> np.ndarray:
    """Likewise. It is logarithmic, since delays run from seconds to months."""
    lags = (TIME_TICKS / timescale.tick + timescale.origin).to_numpy()
    ticks = np.flatnonzero((lags >= 1 + timescale.origin) & (lags < bounds[-1]))
    ticks = ticks[:: -max(-(-len(ticks) // MAX_TIME_TICKS), 1)]
    axes.set_xscale("log")
    labels = {lags[tick]: duration_in_words(TIME_TICKS[tick]) for tick in ticks}
    if timescale.between_events:
        labels = {lag: words for lag, words in labels.items() if lag > 4} | {1: "0"}
    axes.set_xticks(list(labels), list(labels.values()))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(axis="x", color="0.92")
    axes.set_axisbelow(True)
    axes.set_xlabel("time before the latest event" if timescale.between_events else "time earlier")
    return np.maximum(bounds - 0.5, 0.25)


def _step_in_units(step: Step | None) -> tuple[float, str]:
    if not isinstance(step, pd.Timedelta):
        return (1, "steps") if step is None else (step, "time")
    unit = next((unit for unit in ("days", "hours", "minutes") if step >= pd.Timedelta(1, unit)), "seconds")
    return step / pd.Timedelta(1, unit), unit
