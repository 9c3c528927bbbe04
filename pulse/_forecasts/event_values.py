"""The values of one event, which may come typed or as text. `missing` are the words that mean no value."""

import math
from bisect import bisect_right
from collections.abc import Collection, Hashable
from typing import Any

import pandas as pd

from pulse._data.alphabet import MISSING, UNSEEN, Alphabet


def has_value(value: Any, missing: Collection[str] = ()) -> bool:
    if isinstance(value, str):
        return value != "" and value not in missing
    return not (value is None or value is pd.NA or value != value)


def number_in(value: Any, channel: Hashable, missing: Collection[str]) -> float:
    """NaN for no value."""
    try:
        return float(value) if isinstance(value, float) or has_value(value, missing) else math.nan
    except (TypeError, ValueError):
        raise ValueError(f"Column {channel!r} should be numeric, but holds {value!r}.") from None


class Positions:
    """Finds a value in a channel's alphabet. The symbol 7 may be spelt "7", and the other way round."""

    def __init__(self, channel: Hashable, alphabet: Alphabet, missing: Collection[str]) -> None:
        self._channel = channel
        self._alphabet = alphabet
        self._missing = missing
        symbols = {} if alphabet.numeric else {label: position for position, label in enumerate(alphabet.labels)}
        self._known = {str(label): position for label, position in symbols.items()} | symbols

    def of(self, value: Any) -> int:
        """Or else MISSING or UNSEEN."""
        if self._alphabet.numeric:
            number = number_in(value, self._channel, self._missing)
            return MISSING if math.isnan(number) else bisect_right(self._alphabet.edges, number)
        if not isinstance(value, Hashable):
            raise ValueError(f"Column {self._channel!r} holds {value!r}, which is no single value.")
        if (position := self._known.get(value)) is not None:
            return position
        if not has_value(value, self._missing):
            return MISSING
        position = self._alphabet.position(value)
        return self._known.get(str(value), UNSEEN) if position == UNSEEN else position
