"""The panel that shows when each condition holds. Time runs to the right, towards the outcome."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import Normal, Stroke
from matplotlib.ticker import MaxNLocator, NullLocator

from pulse._conditions.predicate import Clause
from pulse._conditions.words import duration_in_words
from pulse._conditions.wrapper import EVER
from pulse._data.timeline import Step
from pulse._data.timescale import Timescale
from pulse._plots.bands import Band, Row
from pulse._plots.style import INK, MUTED, SMALL_POINTS, colour_of
from swar._kernels.intervals import ALL, FOREVER

MARK_POINTS = 10
OUTLINE_POINTS = 1.5
MAX_STEP_TICKS = 6
MAX_TIME_TICKS = 5
MIN_LAGS = 4  # on the axis, so that it has a scale even if all conditions are recent
MARGIN = 0.06  # of the axis, beyond the furthest lag
PRESENT = 0.3  # where lag 0 lies on a logarithmic axis
TIME_TICKS = pd.to_timedelta(
    [f"{count}{unit}" for unit in ("us", "ms") for count in (1, 10, 100)]
    + [f"{count}{unit}" for unit in ("s", "min") for count in (1, 3, 10, 30)]
    + [f"{count}h" for count in (1, 3, 10)]
    + [f"{count}D" for count in (1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000)]
)

AT_A_LAG = "at that time"
IN_A_WINDOW = "at some time in that span"
ABSENT = "not in that span"
WITHOUT_LAG = "at no fixed time"


def draw_timing(axes: Axes, bands: Sequence[Band], timescale: Timescale, step: Step | None) -> None:
    spans = [row.clause.lags for band in bands for row in band.rows]
    furthest = max([MIN_LAGS, *(lags[-1] for lags in spans if lags.stop != FOREVER)])
    if timescale.tick:
        unit = 1.0
        present = PRESENT
        _time_axis(axes, furthest, timescale)
    else:
        unit, name = _step_in_units(step)
        present = 0
        _step_axis(axes, furthest * unit, name, is_whole=unit % 1 == 0)
    axes.axvline(present, color=MUTED, linewidth=0.8)
    left_edge, _ = axes.get_xlim()
    for band in bands:
        for row in band.rows:
            lags = row.clause.lags
            if _meaning(row.clause) == WITHOUT_LAG:
                _draw_without_lag(axes, row, colour_of(band.rule))
            else:
                # A span of the whole episode runs off the axis.
                ends = np.clip([lags[0] * unit, lags[-1] * unit], present, left_edge)
                _draw_span(axes, row, ends, colour_of(band.rule))


def legend_of(bands: Sequence[Band]) -> list[Line2D]:
    """A sample of each sort of mark that these bands have. Dots alone need no explaining."""
    samples = [
        Line2D([], [], color=MUTED, linestyle="", marker="o", markersize=MARK_POINTS, label=AT_A_LAG),
        _bar([], [], MUTED, is_hollow=False, label=IN_A_WINDOW),
        _bar([], [], MUTED, is_hollow=True, label=ABSENT),
        Line2D([], [], color=MUTED, linestyle=":", linewidth=2, label=WITHOUT_LAG),
    ]
    used = {_meaning(row.clause) for band in bands for row in band.rows}
    return [] if used == {AT_A_LAG} else [sample for sample in samples if sample.get_label() in used]


def _meaning(clause: Clause) -> str:
    is_whole_episode = clause.lags == EVER and clause.among == ALL
    if clause.lags.stop == FOREVER and not is_whole_episode:
        return WITHOUT_LAG
    if clause.negated:
        return ABSENT
    return AT_A_LAG if len(clause.lags) == 1 else IN_A_WINDOW


def _draw_span(axes: Axes, row: Row, ends: np.ndarray, colour: str) -> None:
    axes.add_line(_bar(ends.tolist(), [row.middle] * 2, colour, is_hollow=row.clause.negated, label=row.words))
    if row.clause.at_least > 1:
        middle = np.sqrt(ends.prod()) if axes.get_xscale() == "log" else ends.mean()
        box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": colour}
        times = f"≥ {row.clause.at_least:,}×"
        axes.text(middle, row.middle, times, ha="center", va="center", size=SMALL_POINTS, color=INK, bbox=box)


def _draw_without_lag(axes: Axes, row: Row, colour: str) -> None:
    axes.axhline(row.middle, 0.01, 0.95, color=colour, linestyle=":", linewidth=2, label=row.words)


def _bar(x: list[float], y: list[float], colour: str, *, is_hollow: bool, label: str) -> Line2D:
    """Its ends are round, so a single lag is a dot, and the narrowest window stays visible."""
    inner = MARK_POINTS - 2 * OUTLINE_POINTS
    bar = Line2D(x, y, color="white" if is_hollow else colour, linewidth=inner, solid_capstyle="round", label=label)
    bar.set_path_effects([Stroke(linewidth=MARK_POINTS, foreground=colour), Normal()])
    if x and x[0] == x[1]:  # a line of no length is not drawn
        bar.set(marker="o", markersize=inner + OUTLINE_POINTS, linestyle="", path_effects=[])
        bar.set(markeredgecolor=colour, markeredgewidth=OUTLINE_POINTS)
    return bar


def _step_axis(axes: Axes, furthest: float, unit: str, *, is_whole: bool) -> None:
    ticks = MaxNLocator(MAX_STEP_TICKS, integer=is_whole, steps=[1, 2, 5, 10]).tick_values(0, furthest)
    shown = [tick for tick in ticks if 0 <= tick <= furthest * (1 + MARGIN)]
    axes.set_xticks(shown, [f"{tick:,.10g}" if tick else "now" for tick in shown])
    axes.set_xlim(furthest * (1 + MARGIN), -furthest * MARGIN / 2)
    axes.set_xlabel(f"{unit} earlier")


def _time_axis(axes: Axes, furthest: int, timescale: Timescale) -> None:
    """It is logarithmic, since delays run from seconds to months."""
    margin = (furthest / PRESENT) ** MARGIN
    crowded = margin**2  # labels within this ratio of each other would touch
    labels = {1.0: "0"} if timescale.between_events else {PRESENT: "now"}
    lags = (TIME_TICKS / timescale.tick + timescale.origin).to_numpy()
    is_shown = (lags >= max(1 + timescale.origin, min(labels) * crowded)) & (lags <= furthest * margin)
    ticks = np.flatnonzero(is_shown)
    stride = max(-(-len(ticks) // MAX_TIME_TICKS), 1)
    labels |= {lags[tick]: duration_in_words(TIME_TICKS[tick]) for tick in ticks[::-stride]}
    axes.set_xscale("log")
    axes.set_xticks(list(labels), list(labels.values()))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(furthest * margin, PRESENT / margin**0.5)
    axes.set_xlabel("time before the latest event" if timescale.between_events else "time earlier")


def _step_in_units(step: Step | None) -> tuple[float, str]:
    if not isinstance(step, pd.Timedelta):
        return (1, "steps") if step is None else (step, "time")
    unit = next((unit for unit in ("days", "hours", "minutes") if step >= pd.Timedelta(1, unit)), "seconds")
    return step / pd.Timedelta(1, unit), unit
