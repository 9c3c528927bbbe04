"""What a threshold on the forecasts would have caught, and at the price of how many false alarms."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pulse._backtest.rows import ScoredRows
from pulse._data.timescale import MICROSECOND


@dataclass(frozen=True)
class Alarms:
    threshold: float  # a row raises an alarm if its chance is at least this
    unit: Literal["rows", "episodes"]  # what `raised`, `false` and `negatives` count
    events: int  # that a scored row could have warned of; for an attribute, the episodes with that outcome
    caught: int
    raised: int
    false: int
    negatives: int  # that could have raised a false one
    median_notice: int | pd.Timedelta | None  # of the caught events of a span, from their first alarm


def count_alarms(rows: ScoredRows, focus: int, threshold: float, by_episode: bool) -> Alarms:
    """`focus` is the class that an alarm warns of."""
    is_positive = rows.outcomes == focus
    is_raised = rows.predictions[:, focus] >= threshold
    if by_episode:
        episodes = np.unique(rows.episodes)
        is_positive = np.isin(episodes, rows.episodes[is_positive])
        is_raised = np.isin(episodes, rows.episodes[is_raised])
    n_events = int(is_positive.sum())
    n_caught = int(np.sum(is_positive & is_raised))
    median_notice = None
    if rows.spans:
        notices = rows.spans.notices(is_raised)
        n_events = int(rows.spans.is_tested.sum())
        n_caught = len(notices)
        if n_caught:
            unit = MICROSECOND if rows.spans.is_in_time else 1
            median_notice = int(np.quantile(notices, 0.5, method="lower")) * unit
    return Alarms(
        threshold=threshold,
        unit="episodes" if by_episode else "rows",
        events=n_events,
        caught=n_caught,
        raised=int(is_raised.sum()),
        false=int(np.sum(is_raised & ~is_positive)),
        negatives=int(np.sum(~is_positive)),
        median_notice=median_notice,
    )
