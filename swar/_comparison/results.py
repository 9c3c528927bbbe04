"""Sums up the folds in a tidy table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from swar._comparison.judges import JUDGES
from swar._comparison.plan import Plan
from swar._comparison.trials import Outcome, Trial

_FIGURES = ["score", "score_std", "kept", "seconds", "stability"]
_COLUMNS = ["table", "selector", "size", "judge", "metric", *_FIGURES, "error"]


def tidy_results(plan: Plan, outcomes: Mapping[Trial, Outcome]) -> pd.DataFrame:
    rows = []
    for entry in plan.entries():
        folds = [outcomes[trial] for trial in plan.trials(entry)]
        scoring = plan.scorings[entry.table]
        metric = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", repr(scoring))
        for judge in JUDGES:
            figures = _over_folds(folds, judge, plan.tables[entry.table].width)
            rows.append({**entry._asdict(), "judge": judge, "metric": metric, **figures})
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"size": "Int64", **dict.fromkeys(_FIGURES, float)})


def _over_folds(folds: Sequence[Outcome], judge: str, width: int) -> dict[str, Any]:
    errors = [fold.error for fold in folds if fold.error]
    if errors:  # a mean of the other folds could not be compared with anything
        return {"error": errors[0]}
    scores = pd.Series([fold.scores[judge] for fold in folds])  # skips a fold that has no score, for any selector
    return {
        "score": scores.mean(),
        "score_std": scores.std(),
        "kept": np.mean([len(fold.columns) for fold in folds]),
        "seconds": np.mean([fold.seconds for fold in folds]),
        "stability": stability([fold.columns for fold in folds], width),
    }


def stability(choices: Sequence[Sequence[int]], width: int) -> float:
    """Nogueira's measure: 1 if all choices agree, and 0 on average for random ones. NaN for all columns, or none."""
    chosen = np.zeros((len(choices), width), bool)
    for row, columns in zip(chosen, choices, strict=True):
        row[list(columns)] = True
    share = chosen.mean()
    if share in (0, 1):
        return np.nan
    return float(1 - chosen.var(axis=0, ddof=1).mean() / (share * (1 - share)))
