"""A backtest's curves, as pictures to embed. They hold no label from the log: the page writes those as text."""

import base64
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import precision_recall_curve, roc_curve

from pulse._backtest.metrics import calibration
from pulse._plots.style import GRID, MUTED

INCHES = 3.3
N_GROUPS = 10  # of numbers that were forecast alike
# With a fixed salt, a fit always gives the same page.
_SETTINGS: Any = {"text.usetex": False, "svg.hashsalt": "pulse"}


class Line(NamedTuple):
    """One class against the rest."""

    is_positive: np.ndarray
    chances: np.ndarray
    colour: str


def class_pictures(lines: Sequence[Line]) -> dict[str, str]:
    with matplotlib.rc_context(_SETTINGS):
        return {"precision_recall": _precision_recall(lines), "roc": _roc(lines), "calibration": _calibration(lines)}


def number_pictures(forecasts: np.ndarray, outcomes: np.ndarray, colour: str) -> dict[str, str]:
    groups = np.digitize(forecasts, np.unique(np.quantile(forecasts, np.arange(1, N_GROUPS) / N_GROUPS)))
    members = (groups == group for group in np.unique(groups))
    means = np.array([(forecasts[each].mean(), outcomes[each].mean()) for each in members])
    with matplotlib.rc_context(_SETTINGS):
        axes = _axes("Mean forecast", "Mean of what came")
        _dashed(axes, [means.min(), means.max()], [means.min(), means.max()])
        axes.plot(*means.T, "o-", color=colour)
        return {"numbers": _data_url(axes)}


def _precision_recall(lines: Sequence[Line]) -> str:
    axes = _axes_of_shares("Outcomes warned of (recall)", "Alarms that were right (precision)")
    for is_positive, chances, colour in lines:
        precision, recall, _ = precision_recall_curve(is_positive, chances)
        axes.plot(recall, np.r_[precision[:-1], precision[-2]], drawstyle="steps-post", color=colour, linewidth=2)
        _dashed(axes, [0, 1], [is_positive.mean()] * 2, MUTED if len(lines) == 1 else colour)
    return _data_url(axes)


def _roc(lines: Sequence[Line]) -> str:
    axes = _axes_of_shares("False alarms, where nothing came", "Outcomes warned of (recall)")
    _dashed(axes, [0, 1], [0, 1])
    for is_positive, chances, colour in lines:
        false_rates, true_rates, _ = roc_curve(is_positive, chances)
        axes.plot(false_rates, true_rates, color=colour, linewidth=2)
    return _data_url(axes)


def _calibration(lines: Sequence[Line]) -> str:
    axes = _axes_of_shares("Chance that was forecast", "How often it came true")
    _dashed(axes, [0, 1], [0, 1])
    for is_positive, chances, colour in lines:
        bands = calibration(is_positive, chances)
        forecast = [band.forecast for band in bands]
        observed = [band.observed for band in bands]
        axes.plot(forecast, observed, color=colour, linewidth=0.8, alpha=0.5)
        axes.scatter(forecast, observed, [6 + 25 * np.log10(band.rows) for band in bands], color=colour, clip_on=False)
    return _data_url(axes)


def _axes(across: str, upward: str) -> Axes:
    axes = Figure(figsize=(INCHES, INCHES), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=upward, axisbelow=True)
    axes.grid(color=GRID, linewidth=0.6)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelcolor=MUTED)
    return axes


def _axes_of_shares(across: str, upward: str) -> Axes:
    axes = _axes(across, upward)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.linspace(0, 1, 5))
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return axes


def _dashed(axes: Axes, across: Sequence[float], upward: Sequence[float], colour: str = MUTED) -> None:
    axes.plot(across, upward, color=colour, linestyle="--", linewidth=1)


def _data_url(axes: Axes) -> str:
    picture = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
