"""The unit of work: one selector chooses on one fold's training rows, and the judges score its choice."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from swar._comparison.judges import Scoring, judge
from swar._comparison.selectors import selections
from swar._comparison.table import Table


class Trial(NamedTuple):
    table: str
    selector: str
    size: int | None
    fold: int


@dataclass(frozen=True)
class Outcome:
    columns: list[int] = field(default_factory=list)
    seconds: float = 0.0
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None


def run_trials(
    trials: Sequence[Trial], table: Table, selector: Any, scoring: Scoring, seed: int
) -> dict[Trial, Outcome]:
    """Those that share a fit, and so differ only in size. A selector of None keeps all columns."""
    fold = trials[0].fold
    train, _ = table.split(fold)
    try:
        if selector is None:
            chosen = [(np.arange(table.width), 0.0)]
        else:
            chosen = list(selections(selector, [trial.size for trial in trials], table, train, seed))
        return {
            trial: Outcome(columns.tolist(), seconds, judge(table, fold, columns, scoring, seed))
            for trial, (columns, seconds) in zip(trials, chosen, strict=True)
        }
    except Exception as error:  # others' code may raise anything, and the rest of the batch goes on
        return dict.fromkeys(trials, Outcome(error=f"{type(error).__name__}: {error}"))
