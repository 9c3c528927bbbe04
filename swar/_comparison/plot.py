"""A picture of a comparison."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from swar._comparison.reference import ALL_COLUMNS
from swar._io.names import listed, shortened
from swar._io.printable import escaped

_NEEDED = ["table", "selector", "size", "judge", "metric", "score", "score_std", "seconds", "stability", "error"]
_MARKERS = "osD^v<>"
_SPREAD = 0.5  # of a selector's line, over which its sizes lie


def plot_comparison(results: pd.DataFrame) -> Figure:
    """Draw the scores, time and stability of compared selectors.

    Each table gets a row of panels, in which each selector has a line with a mark for each size. A grey bar spans one
    standard deviation over the folds to either side of a score. A dashed line marks the score with all columns.

    Parameters
    ----------
    results
        What `compare` returned, or some of its rows.

    Returns
    -------
    matplotlib.figure.Figure
        The picture. Write it to a file with its `savefig`.
    """
    if absent := [name for name in _NEEDED if name not in results]:
        raise ValueError(f"results has no column {listed(absent)}. Give what swar.compare returned.")
    is_reference = results["selector"] == ALL_COLUMNS
    if is_reference.all():
        raise ValueError("results has no selector's rows, so there is nothing to draw.")
    tables = results["table"].unique()
    judges = results["judge"].unique()
    selectors = list(results.loc[~is_reference, "selector"].unique())
    chosen = results[~is_reference].sort_values("size")
    chosen = chosen.assign(size=["own choice" if pd.isna(size) else f"size {size:,.0f}" for size in chosen["size"]])
    sizes = list(chosen["size"].unique())
    offsets = _SPREAD * ((np.arange(len(sizes)) + 0.5) / len(sizes) - 0.5)
    chosen["height"] = chosen["selector"].map(selectors.index) + offsets[chosen["size"].map(sizes.index)]

    n_panels = len(judges) + 2
    inches = (1.2 + 2.5 * n_panels, 0.4 + len(tables) * (0.85 + 0.3 * len(selectors)))
    figure = Figure(figsize=inches, dpi=150, layout="constrained")
    grid = figure.subplots(len(tables), n_panels, sharey=True, squeeze=False, gridspec_kw={"wspace": 0.08})
    for table, panels in zip(tables, grid, strict=True):
        rows = chosen[chosen["table"] == table]
        metric = results.loc[results["table"] == table, "metric"].iloc[0]
        for judge, axes in zip(judges, panels, strict=False):
            judged = results[(results["table"] == table) & (results["judge"] == judge)]
            _draw(axes, rows[rows["judge"] == judge], "score", sizes)
            _draw_spread(axes, rows[rows["judge"] == judge])
            axes.set_xlabel(_label(f"{metric}, {judge}"))
            for score in judged.loc[judged["selector"] == ALL_COLUMNS, "score"].dropna():
                axes.axvline(score, color="0.3", linestyle="--", linewidth=1)
        _draw_time_and_stability(panels[-2], panels[-1], rows.drop_duplicates(["selector", "size"]), sizes)
        for failed in rows.loc[rows["error"].notna(), "selector"].unique():
            place = panels[0].get_yaxis_transform()
            panels[0].text(0.02, selectors.index(failed), "failed", transform=place, va="center", color="C3")
        panels[0].set_title(_label(table), loc="left", fontweight="bold", parse_math=False)
        panels[0].set_yticks(range(len(selectors)), [_label(name) for name in selectors], parse_math=False)
        panels[0].set_ylim(len(selectors) - 0.5, -0.5)

    keys = [Line2D([], [], label=size, **_style(index)) for index, size in enumerate(sizes)]
    keys.append(Line2D([], [], label=ALL_COLUMNS, color="0.3", linestyle="--", linewidth=1))
    figure.legend(handles=keys, loc="outside upper right", ncols=len(keys), frameon=False)
    return figure


def _draw_time_and_stability(time: Axes, stability: Axes, rows: pd.DataFrame, sizes: list[str]) -> None:
    fitted = rows[rows["seconds"] > 0]  # a size that keeps all columns needs no fit
    _draw(time, fitted, "seconds", sizes)
    time.set_xlabel("seconds a selection")
    if len(fitted):
        powers = np.log10(fitted["seconds"])
        time.set(xscale="log", xlim=(10 ** np.floor(powers.min() - 0.1), 10 ** np.ceil(powers.max() + 0.1)))
        time.xaxis.set(major_locator=LogLocator(numticks=4), major_formatter="{x:g}", minor_locator=NullLocator())
    _draw(stability, rows, "stability", sizes)
    stability.set(xlabel="stability", xlim=(min(0, rows["stability"].min()) - 0.05, 1.05))


def _draw(axes: Axes, rows: pd.DataFrame, column: str, sizes: list[str]) -> None:
    for index, size in enumerate(sizes):
        at_size = rows[rows["size"] == size]
        axes.plot(at_size[column], at_size["height"], **_style(index))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(axis="y", color="0.92")
    axes.set_axisbelow(True)  # or a grid line hides the error bar that lies on it
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "left", "right"]].set_visible(False)


def _draw_spread(axes: Axes, rows: pd.DataFrame) -> None:
    ends = rows["score"] - rows["score_std"], rows["score"] + rows["score_std"]
    axes.hlines(rows["height"], *ends, color="0.7", linewidth=1, zorder=1)


def _style(index: int) -> dict:
    return {"color": f"C{index}", "marker": _MARKERS[index % len(_MARKERS)], "markersize": 5, "linestyle": ""}


def _label(name: object) -> str:
    return shortened(escaped(str(name)))
