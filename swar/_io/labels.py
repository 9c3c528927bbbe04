"""Users' labels as JSON values and back, without losing their types."""

import datetime
import decimal
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

# Each tag has a type, a function to JSON and a function back. Subclasses come first: a datetime is also a date.
_TAGGED: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Hashable]]] = {
    "timestamp": (datetime.datetime, lambda value: value.isoformat(), pd.Timestamp),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda value: pd.Timedelta(value).isoformat(), pd.Timedelta),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "tuple": (tuple, lambda value: [label_to_json(v) for v in value], lambda parts: tuple(map(label_from_json, parts))),
    "interval": (
        pd.Interval,
        lambda value: [label_to_json(value.left), label_to_json(value.right), value.closed],
        lambda parts: pd.Interval(label_from_json(parts[0]), label_from_json(parts[1]), parts[2]),
    ),
}


def label_to_json(label: Any) -> Any:
    if isinstance(label, np.generic):
        label = label.item()
    if label is None or isinstance(label, str | int | float):
        return label
    for tag, (kind, write, _) in _TAGGED.items():
        if isinstance(label, kind):
            return {tag: write(label)}
    raise TypeError(f"Cannot save the label {label!r} of type {type(label).__name__}. Turn its column into text.")


def label_from_json(stored: Any) -> Hashable:
    if isinstance(stored, list):
        raise ValueError(f"{stored!r:.60} is no label")
    if not isinstance(stored, dict):
        return stored
    ((tag, value),) = stored.items()
    _, _, read = _TAGGED[tag]
    return read(value)
