"""What a threshold on the forecasts would have caught, and at the price of how many false alarms."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pulse._backtest.rows import ScoredRows


@dataclass(frozen=True)
class Alarms:
    threshold: float  # a row raises an alarm if its chance is at least this
    unit: Literal["rows", "episodes"]  # what `raised`, `false` and `negatives` count
    events: int  # that a scored row could have warned of; for an attribute, the episodes with that outcome
    caught: int
    raised: int
    false: int
    negatives: int  # that could have raised a false one


def count_alarms(rows: ScoredRows, focus: int, threshold: float, by_episode: bool) -> Alarms:
    """`focus` is the class that an alarm warns of."""
    is_positive = rows.outcomes == focus
    is_raised = rows.predictions[:, focus] >= threshold
    if by_episode:
        episodes = np.unique(rows.episodes)
        is_positive = np.isin(episodes, rows.episodes[is_positive])
        is_raised = np.isin(episodes, rows.episodes[is_raised])
    return Alarms(
        threshold=threshold,
        unit="episodes" if by_episode else "rows",
        events=int(is_positive.sum()) if rows.spans is None else _n_events_in(rows.spans),
        caught=int(np.sum(is_positive & is_raised)) if rows.spans is None else _n_events_in(rows.spans[is_raised]),
        raised=int(is_raised.sum()),
        false=int(np.sum(is_raised & ~is_positive)),
        negatives=int(np.sum(~is_positive)),
    )


def _n_events_in(spans: np.ndarray) -> int:
    """Each counts once, however many spans hold it."""
    size = spans.max(initial=0) + 1
    n_spans_open = np.cumsum(np.bincount(spans[:, 0], minlength=size) - np.bincount(spans[:, 1], minlength=size))
    return int(np.count_nonzero(n_spans_open))
