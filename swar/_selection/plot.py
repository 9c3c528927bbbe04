"""A picture of which rows use which columns."""

from collections.abc import Hashable, Iterable

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike
from scipy import sparse

from swar._io.names import shortened
from swar._io.printable import escaped
from swar._selection.distinct_masks import count_masks

_MAX_COLUMNS = 40
_N_STRIPES = 2000  # rows that are drawn, evenly spaced
_COLOURS = LinearSegmentedColormap.from_list("masks", ["#eef1f5", "#1f5fa8"])


def plot_masks(masks: ArrayLike, names: Iterable[Hashable] | None = None) -> Figure:
    """Draw which rows use which columns.

    Each selected column gets a band, which is dark over the rows that select it. Rows with equal masks are drawn
    together. Of more than 40 selected columns, the 40 that are selected most often are shown.

    Parameters
    ----------
    masks
        Booleans of shape (n_samples, n_features), dense or sparse, as a selector's `select` gives them.
    names
        A name for each column. By default they are `x0`, `x1` and so on.

    Returns
    -------
    matplotlib.figure.Figure
        The picture. Write it to a file with its `savefig`.
    """
    selected = sparse.csc_array(masks, dtype=bool) if sparse.issparse(masks) else np.asarray(masks, dtype=bool)
    if selected.ndim != 2 or 0 in selected.shape:
        raise ValueError(f"masks must be (rows, columns) and not empty, but its shape is {selected.shape}.")
    n_rows, n_columns = selected.shape
    labels = [f"x{j}" for j in range(n_columns)] if names is None else [str(name) for name in names]
    if len(labels) != n_columns:
        raise ValueError(f"There are {len(labels)} names for {n_columns} columns.")

    rates = selected.sum(axis=0) / n_rows
    n_used = np.count_nonzero(rates)
    commonest_first = np.argsort(-rates, kind="stable")
    shown = np.sort(commonest_first[: min(n_used, _MAX_COLUMNS)])
    figure = Figure(figsize=(8, 1.4 + 0.28 * max(len(shown), 2)), dpi=150, layout="constrained")
    axes = figure.subplots()
    note = f"; the {len(shown)} commonest are shown" if n_used > len(shown) else ""
    axes.set_title(f"{n_used:,} of {n_columns:,} columns are selected (dark){note}", loc="left")
    axes.set(xlabel=f"{n_rows:,} rows, grouped by mask", xlim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_yticks(range(len(shown)), [shortened(escaped(labels[j])) for j in shown], parse_math=False)
    axes.tick_params(axis="y", length=0)
    axes.spines[:].set_visible(False)
    if n_used:
        distinct, counts = count_masks(sparse.csc_array(selected[:, shown]).toarray())
        drawn_rows = (np.arange(_N_STRIPES) + 0.5) * n_rows / _N_STRIPES
        stripes = distinct[np.searchsorted(counts.cumsum(), drawn_rows)]
        extent = (0, 1, len(shown) - 0.5, -0.5)
        axes.imshow(stripes.T, _COLOURS, vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
        axes.hlines(np.arange(len(shown) + 1) - 0.5, 0, 1, color="white", linewidth=3)
        for band, j in enumerate(shown):
            axes.text(1.01, band, f"{rates[j]:.1%}", va="center")
    return figure
