"""Matching the names that users type to the names in their data."""

import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

Name = TypeVar("Name", bound=Hashable)


def match_column(name: Hashable, columns: Iterable[Name]) -> Name:
    """The column called `name`, give or take letter case and outer spaces."""
    found = list(columns)
    matches = [column for column in found if column == name]
    matches = matches or [column for column in found if _folded(column) == _folded(name)]
    if len(matches) == 1:
        return matches[0]
    problem = f"Several columns are called {name!r}" if matches else f"There is no column {name!r}"
    raise ValueError(f"{problem}. The columns are {listed(found)}.")


def as_names(names: Any) -> tuple[Any, ...]:
    """One name or several, as a tuple: a bare string is one name, not its letters."""
    return tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)


def listed(values: Iterable[Any], most: int = 40) -> str:
    shown = list(values)
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(repr(value) for value in shown[:most]) + rest


def shortened(label: str, most: int = 32) -> str:
    """On one line, to fit a plot."""
    label = " ".join(label.split())
    return label if len(label) <= most else f"{label[: most - 1]}…"


def _folded(name: Hashable) -> str:
    return unicodedata.normalize("NFC", str(name)).strip().casefold()
