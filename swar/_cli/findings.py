"""What a fitted selector has found, as JSON values and in words: its ranking, its regimes and its columns' copies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from rich.table import Column

from swar._cli.output import print_table
from swar._io.terminal import results

_MIN_RANKS_LISTED = 10
_MAX_RANKS_LISTED = 50
_RUNNERS_UP_LISTED = 3
_MIN_RIVAL_STABILITY = 0.25  # a column that resamples keep this often is listed, whatever its rank
_MAX_REGIMES_LISTED = 6
_MAX_NAMES_LISTED = 20
_MAX_COPIES_LISTED = 10
_BAR_WIDTH = 10  # characters
_MIN_RATE_SHOWN = 0.001


def describe_ranking(
    selector: Any, rates: dict[str, float], stability: pd.Series | None = None
) -> list[dict[str, Any]]:
    """Every column, best first. `rates` holds each one's share of rows, in the table's order."""
    names = list(rates)
    support = selector.get_support()
    ranks = selector.ranking_
    return [
        {
            "column": names[j],
            "rank": int(ranks[j]),
            "importance": float(selector.feature_importances_[j]),
            "selected": bool(support[j]),
            "selection_rate": rates[names[j]],
            "stability": None if stability is None else float(stability.iloc[j]),
        }
        for j in np.argsort(ranks).tolist()
    ]


def describe_regimes(selector: Any) -> list[dict[str, Any]]:
    return [
        {"when": regime.when, "share": float(regime.share), "columns": list(regime.columns)}
        for regime in selector.regimes().itertuples()
    ]


def print_ranking(ranking: Sequence[dict[str, Any]]) -> None:
    n_selected = sum(entry["selected"] for entry in ranking)
    if n_selected == 0:
        results.print()
        results.print("No column tells more about the target than chance would.")
        return
    n_listed = min(max(n_selected + _RUNNERS_UP_LISTED, _MIN_RANKS_LISTED), _MAX_RANKS_LISTED)
    has_stability = ranking[0]["stability"] is not None
    headings = ["Selected on", "Stability"] if has_stability else ["Selected on"]
    rivals = [entry for entry in ranking[n_listed:] if (entry["stability"] or 0) >= _MIN_RIVAL_STABILITY]
    listed = [*ranking[:n_listed], *rivals[:_MIN_RANKS_LISTED]]
    rows = []
    for entry in listed:
        cells = [_rate(entry["selection_rate"]) if entry["selected"] else "-"]
        if has_stability:
            cells.append(f"{entry['stability']:.0%}")
        bar = "█" * round(_BAR_WIDTH * entry["importance"])
        rows.append([str(entry["rank"]), entry["column"], *cells, f"{entry['importance']:.1%}", bar])
    figures = [Column(heading, justify="right", no_wrap=True) for heading in [*headings, "Importance"]]
    print_table([Column("Rank", justify="right", no_wrap=True), "Column", *figures, ""], rows)
    if n_more := len(ranking) - len(listed):
        n_unlisted = n_selected - sum(entry["selected"] for entry in listed)
        results.print(f"And {n_more:,} more, with {f'{n_unlisted:,}' if n_unlisted else 'none'} selected.")
    if has_stability:
        results.print("'Selected on' is a share of rows. 'Stability' is the share of resamples that keep the column.")


def print_regimes(regimes: Sequence[dict[str, Any]]) -> None:
    """The columns that matter in every regime are named once, so that the differences stand out."""
    if len(regimes) == 1:  # its words say why there are no others
        if regimes[0]["columns"]:
            results.print()
            results.print(f"When these columns matter: {regimes[0]['when']}.")
        return
    shared = [name for name in regimes[0]["columns"] if all(name in regime["columns"] for regime in regimes)]
    rows = []
    for regime in regimes[:_MAX_REGIMES_LISTED]:
        own = [name for name in regime["columns"] if name not in shared]
        rows.append((f"{regime['share']:.1%}", regime["when"]))
        rows.append(("", f"→ {_names(own) or ('only those of every regime' if shared else 'no column')}"))
    print_table([Column("Share", justify="right", no_wrap=True), "When → which columns matter"], rows)
    if rest := regimes[_MAX_REGIMES_LISTED:]:
        results.print(f"And {len(rest):,} more, on {sum(regime['share'] for regime in rest):.1%} of the rows.")
    if shared:
        results.print(f"In every regime: {_names(shared)}")


def print_copies(copies: Sequence[dict[str, Any]]) -> None:
    if not copies:
        return
    rows = [(copy["column"], copy["copy"], f"{copy['similarity']:.3f}") for copy in copies[:_MAX_COPIES_LISTED]]
    print_table(["Selected column", "Its copy or near-copy", Column("Similarity", justify="right")], rows)
    if len(copies) > len(rows):
        results.print(f"And {len(copies) - len(rows):,} more copies.")


def _rate(rate: float) -> str:
    return f"<{_MIN_RATE_SHOWN:.1%}" if 0 < rate < _MIN_RATE_SHOWN else f"{rate:.1%}"


def _names(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MAX_NAMES_LISTED:,} more" if len(names) > _MAX_NAMES_LISTED else ""
    return ", ".join(names[:_MAX_NAMES_LISTED]) + rest
