"""Labels, numbers and lags as text."""

from typing import Any

import pandas as pd

from pulse._data.timeline import Step

_UNITS = {"d": "1D", "h": "1h", "min": "1min", "s": "1s", "ms": "1ms", "µs": "1us"}


def printable(label: Any) -> str:
    """A label as text, with control characters spelt out so that they cannot act on a terminal."""
    text = number_in_words(label) if isinstance(label, float) else str(label)
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def number_in_words(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def lag_in_words(lag: int, step: Step | None) -> str:
    if step is None:
        return "1 step" if lag == 1 else f"{lag} steps"
    if not isinstance(step, pd.Timedelta):
        return number_in_words(round(lag * step, 9))
    parts = []
    rest = lag * step
    for unit, length in _UNITS.items():
        amount, rest = divmod(rest, pd.Timedelta(length))
        if amount:
            parts.append(f"{amount} {unit}")
    return " ".join(parts) or "0"
