"""Lays the rules out as a table: if these conditions held, at these times, then this outcome, by this weight."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from pulse._conditions.words import printable
from pulse._model.estimator import RuleModel, rule_set_of
from pulse._plots.bands import Band, bands_of
from pulse._plots.style import GRID, INK, MUTED, SHADE, SMALL_POINTS, TEXT_POINTS, TITLE_POINTS, colour_of
from pulse._plots.timing import draw_timing, legend_of
from pulse._plots.weights import draw_weights, interval_in_words, weight_in_words
from pulse._targets.number import NumericTarget
from swar._io.atomic import PathLike, replacing
from swar._io.names import as_names, shortened

MAX_TARGET_LENGTH = 48
POINTS_PER_INCH = 72
# In inches: the figure grows with its rules, so text never shrinks.
LINE = 0.18
MARGIN = 0.25
GAP = 0.25
WORD_GAP = 0.07
HEADER = 1.1
FOOTER = 0.65
LEGEND = 0.3
TIMING_WIDTH = 3.4
WEIGHTS_WIDTH = 1.5


class _Text(NamedTuple):
    middle: float  # in lines from the top of the first band
    words: str
    colour: str = INK
    points: float = TEXT_POINTS
    is_bold: bool = False

    @property
    def font(self) -> FontProperties:
        return FontProperties(size=self.points, weight="bold" if self.is_bold else "normal")

    @property
    def width(self) -> float:
        sizes = (text_to_path.get_text_width_height_descent(line, self.font, False) for line in self.words.split("\n"))
        return max(width for width, _, _ in sizes) / POINTS_PER_INCH


def save_lag_plot(model: RuleModel[Any], path: PathLike) -> None:
    with replacing(path) as scratch:
        lag_plot(model).savefig(scratch, dpi=150)


def lag_plot(model: RuleModel[Any]) -> Figure:
    """Its axes are the table of words, the conditions' times and the weights."""
    rule_set = rule_set_of(model)
    target = shortened(", ".join(map(printable, as_names(model.target))), MAX_TARGET_LENGTH)
    bands = bands_of(rule_set)
    if not bands:
        return _notice(f"No rules: nothing within the horizon predicts {target}")

    figure = Figure()
    table = _Table(figure, bands)
    table.add_texts("", [_Text(band.middle, str(band.number), is_bold=True) for band in bands], GAP / 2)
    table.add_texts("", [text for band in bands for text in _links(band)], WORD_GAP)
    table.add_texts("Conditions", [_Text(row.middle, row.words) for band in bands for row in band.rows])
    timing = table.add_panel("When", TIMING_WIDTH, GAP / 3)
    table.add_texts("", [_Text(band.middle, "→", MUTED, TITLE_POINTS) for band in bands], GAP / 2)
    table.add_texts("Outcome", [text for band in bands for text in _outcome(band)])
    has_intervals = any(band.rule.interval for band in bands)
    heading = "Weight, with 95% interval" if has_intervals else "Weight"
    table.add_texts(heading, [text for band in bands for text in _weight(band)], GAP / 2)
    weights = table.add_panel("", WEIGHTS_WIDTH, 0)
    table.finish(f"What predicts {target}", _subtitle(len(bands), len(rule_set.rules)), legend_of(bands))

    draw_timing(timing, bands, rule_set.timescale, rule_set.schema.step)
    is_numeric = isinstance(rule_set.target, NumericTarget)
    draw_weights(weights, bands, f"added to {shortened(target, 16)}" if is_numeric else "added to the log-odds")
    return figure


class _Table:
    """Columns are added from the left. The figure's size is known only after the last."""

    def __init__(self, figure: Figure, bands: Sequence[Band]) -> None:
        self._figure = figure
        self._bands = bands
        self._axes = figure.add_axes((0, 0, 1, 1))  # x is in inches, and y in lines
        self._panels: list[tuple[Axes, float, float]] = []  # each with its left edge and its width
        self._left = MARGIN + GAP / 2

    def add_texts(self, heading: str, texts: Sequence[_Text], gap: float = GAP) -> None:
        for text in texts:
            self._write(self._left, text)
        self._end_column(heading, max(text.width for text in texts), gap)

    def add_panel(self, heading: str, width: float, gap: float) -> Axes:
        panel = self._figure.add_axes((0, 0, 1, 1), facecolor="none", yticks=[], axisbelow=True)
        panel.set_ylim(self._bands[-1].bottom, 0)
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0, pad=5, labelsize=SMALL_POINTS + 0.5)
        panel.grid(axis="x", color=GRID, linewidth=0.6)
        self._panels.append((panel, self._left, width))
        self._end_column(heading, width, gap)
        return panel

    def finish(self, title: str, subtitle: str, legend: Sequence[Line2D]) -> None:
        heading = _Text(-0.72 * HEADER / LINE, title, points=TITLE_POINTS, is_bold=True)
        self._write(MARGIN, heading)
        self._write(MARGIN, _Text(heading.middle + 1.5, subtitle, MUTED))
        n_lines = self._bands[-1].bottom
        width = max(self._left + GAP / 2, MARGIN + heading.width) + MARGIN
        footer = FOOTER + (LEGEND if legend else 0)
        height = HEADER + n_lines * LINE + footer
        self._figure.set_size_inches(width, height)
        self._axes.set(xlim=(0, width), ylim=(n_lines + footer / LINE, -HEADER / LINE))
        self._axes.set_axis_off()
        for band in self._bands[::2]:
            self._axes.fill_between([MARGIN, width - MARGIN], band.top, band.bottom, color=SHADE, linewidth=0)
        self._axes.hlines([0, n_lines], MARGIN, width - MARGIN, color=MUTED, linewidth=0.8)
        for panel, left, panel_width in self._panels:
            panel.set_position((left / width, footer / height, panel_width / width, n_lines * LINE / height))
        if legend:
            self._figure.legend(handles=legend, loc="lower center", ncols=len(legend), frameon=False, handletextpad=1.2)

    def _end_column(self, heading: str, width: float, gap: float) -> None:
        self._write(self._left, _Text(-0.8, heading, MUTED, is_bold=True))
        self._left += width + gap

    def _write(self, left: float, text: _Text) -> None:
        self._axes.text(left, text.middle, text.words, color=text.colour, font=text.font, va="center", parse_math=False)


def _notice(words: str) -> Figure:
    text = _Text(0, words, points=TITLE_POINTS)
    figure = Figure(figsize=(text.width + 4 * MARGIN, HEADER))
    figure.suptitle(words, y=0.5, va="center", size=text.points, parse_math=False)
    return figure


def _subtitle(n_shown: int, n_rules: int) -> str:
    meaning = "A rule applies where all of its conditions hold."
    if n_shown == n_rules:
        return meaning
    return f"The strongest {n_shown:,} of {n_rules:,} rules; {n_rules - n_shown:,} not shown. {meaning}"


def _links(band: Band) -> Iterator[_Text]:
    return (_Text(row.middle, "and" if nth else "if", MUTED) for nth, row in enumerate(band.rows))


def _outcome(band: Band) -> list[_Text]:
    lines = [_Text(0, line) for line in band.outcome]
    lines.append(_Text(0, band.direction, colour_of(band.rule), is_bold=True))
    lines += [_Text(0, remark, MUTED, SMALL_POINTS) for remark in band.remarks]
    return _stacked(lines, band.middle)


def _weight(band: Band) -> list[_Text]:
    lines = [_Text(0, weight_in_words(band))]
    if band.rule.interval:
        lines.append(_Text(0, interval_in_words(band.rule.interval), MUTED, SMALL_POINTS))
    return _stacked(lines, band.middle)


def _stacked(lines: Sequence[_Text], middle: float) -> list[_Text]:
    first = middle - (len(lines) - 1) / 2
    return [line._replace(middle=first + nth) for nth, line in enumerate(lines)]
