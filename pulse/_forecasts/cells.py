"""The values of one event, which may come typed or as text."""

import math
from bisect import bisect_right
from collections.abc import Collection, Hashable
from typing import Any

import pandas as pd

from pulse._data.alphabet import UNSEEN, Alphabet


def has_value(value: Any, missing: Collection[str] = ()) -> bool:
    if isinstance(value, str):
        return value != "" and value not in missing
    return not (value is None or value is pd.NA or value != value)


def number_in(value: Any, channel: Hashable) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"Column {channel!r} should be numeric, but holds {value!r}.") from None


class Positions:
    """Finds a value in a channel's alphabet. The symbol 7 may be spelt "7", and the other way round."""

    def __init__(self, channel: Hashable, alphabet: Alphabet) -> None:
        self._channel = channel
        self._alphabet = alphabet
        self._by_text = {} if alphabet.numeric else {str(label): nth for nth, label in enumerate(alphabet.labels)}

    def of(self, value: Any) -> int:
        if self._alphabet.numeric:
            number = number_in(value, self._channel)
            return UNSEEN if math.isnan(number) else bisect_right(self._alphabet.edges, number)
        position = self._alphabet.position(value)
        return self._by_text.get(str(value), UNSEEN) if position == UNSEEN else position
