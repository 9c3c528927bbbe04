"""The panel of the rules' weights, with their intervals."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pulse._plots.bands import Band
from pulse._plots.style import INK, MUTED, colour_of

BAR_LINES = 0.8
MAX_REACH = 2  # times the largest weight. An interval is cut off there, or it would flatten every bar
MARGIN = 0.08


def draw_weights(axes: Axes, bands: Sequence[Band], label: str) -> None:
    """A weight per unit of a scalar has a unit of its own, so it gets no bar on the shared scale."""
    comparable = [band for band in bands if not band.has_scalar]
    if not comparable:
        axes.set_xticks([])
        return
    reach = MAX_REACH * max(abs(band.rule.weight) for band in comparable)
    ends = [0.0]
    for band in comparable:
        axes.barh(band.middle, band.rule.weight, BAR_LINES, color=colour_of(band.rule))
        ends.append(band.rule.weight)
        if band.rule.interval:
            interval = np.clip(band.rule.interval, -reach, reach)
            is_whole = np.abs(interval) < reach
            axes.plot(interval, [band.middle] * 2, color=INK, linewidth=1.2, marker="|", markevery=is_whole.tolist())
            ends.extend(interval)
    margin = MARGIN * np.ptp(ends)
    axes.set_xlim(min(ends) - margin, max(ends) + margin)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda weight, _: f"{weight:g}".replace("-", "−"))
    axes.set_xlabel(label, parse_math=False)


def weight_in_words(band: Band) -> str:
    return _signed(band.rule.weight) + (" per unit" if band.has_scalar else "")


def interval_in_words(interval: tuple[float, float]) -> str:
    return " to ".join(map(_signed, interval))


def _signed(number: float) -> str:
    words = f"{number:+,.0f}" if 100 <= abs(number) < 1e7 else f"{number:+#.3g}".removesuffix(".")
    return words.replace("-", "−")
