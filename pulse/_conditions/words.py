"""Labels, numbers and lags as text."""

import datetime
from typing import Any

import pandas as pd

from pulse._data.timeline import Step
from swar._io.printable import escaped

_UNITS = {"d": "1D", "h": "1h", "min": "1min", "s": "1s", "ms": "1ms", "µs": "1us"}
MAX_IN_ONE_UNIT = 100  # "28 h" reads well, but "100 h" is better as "4 d 4 h"


def printable(label: Any) -> str:
    """A label as text, with control characters spelt out so that they cannot act on a terminal."""
    return escaped(number_in_words(label) if isinstance(label, float) else str(label))


def number_in_words(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def lag_in_words(lag: Any, step: Step | None) -> str:
    if isinstance(lag, datetime.timedelta):
        return duration_in_words(pd.Timedelta(lag))
    if step is None:
        return "1 step" if lag == 1 else f"{lag} steps"
    if not isinstance(step, pd.Timedelta):
        return number_in_words(round(lag * step, 9))
    return _in_all_units(lag * step)


def window_in_words(window: tuple[Any, Any], step: Step | None) -> str:
    nearest, furthest = window
    start = nearest if step is None and isinstance(nearest, int) else lag_in_words(nearest, step)
    return f"{start} to {lag_in_words(furthest, step)} earlier"


def span_in_words(lag: Any, step: Step | None) -> str:
    """As "in the last 10 min", if no earlier step is nearer."""
    nearest, furthest = lag if isinstance(lag, tuple) else (lag, lag)
    if nearest not in (1, step, pd.Timedelta(0)):
        return f"{lag_in_words(nearest, step)} earlier" if nearest == furthest else window_in_words(lag, step)
    if furthest == pd.Timedelta(0):
        return "with the latest event"
    length = lag_in_words(furthest, step)
    return "in the last step" if length == "1 step" else f"in the last {length}"


def duration_in_words(duration: pd.Timedelta) -> str:
    """In one unit, if a short whole number of it will do: "28 h"."""
    for unit, length in _UNITS.items():
        amount, rest = divmod(duration, pd.Timedelta(length))
        if not rest and 0 < amount < MAX_IN_ONE_UNIT:
            return f"{amount} {unit}"
    return _in_all_units(duration)


def _in_all_units(duration: pd.Timedelta) -> str:
    parts = []
    rest = duration
    for unit, length in _UNITS.items():
        amount, rest = divmod(rest, pd.Timedelta(length))
        if amount:
            parts.append(f"{amount} {unit}")
    return " ".join(parts) or "0"


def times_in_words(times: int) -> str:
    return "once" if times == 1 else f"{times} times"
