"""Matching the names that users type to the names in their data."""

import contextlib
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Iterator
from difflib import SequenceMatcher
from typing import Any, TypeVar

Name = TypeVar("Name", bound=Hashable)

_MAX_LISTED = 40


def match_column(name: Hashable, columns: Iterable[Name]) -> Name:
    """The column called `name`, give or take letter case and outer spaces."""
    found = list(columns)
    matches = [column for column in found if column == name]
    matches = matches or [column for column in found if _folded(column) == _folded(name)]
    if len(matches) == 1:
        return matches[0]
    problem = f"Several columns are called {name!r}" if matches else f"There is no column {name!r}"
    if len(found) > _MAX_LISTED:  # the likeliest must not be among those left out
        found.sort(key=lambda column: -SequenceMatcher(None, _folded(name), _folded(column)).ratio())
    raise ValueError(f"{problem}. The columns are {listed(found)}.")


def has_column(name: Hashable, columns: Iterable[Hashable]) -> bool:
    return any(_folded(column) == _folded(name) for column in columns)


def shared_names(tables: Iterable[Collection[Name]]) -> list[dict[Name, Name]]:
    """For each table, its columns' names as the first table that has such a column spells them."""
    known: dict[Name, None] = {}
    renamings = []
    for names in tables:
        unclaimed = [name for name in known if name not in names]
        renaming = {}
        for name in names:
            renaming[name] = name
            if name not in known and has_column(name, unclaimed):
                renaming[name] = match_column(name, unclaimed)
                unclaimed.remove(renaming[name])
        known |= dict.fromkeys(renaming.values())
        renamings.append(renaming)
    return renamings


@contextlib.contextmanager
def naming(table: str) -> Iterator[None]:
    """Say which table a mistake is in."""
    try:
        yield
    except ValueError as error:
        if table in str(error):
            raise
        raise ValueError(f"{table}: {error}") from error


def as_names(names: Any) -> tuple[Any, ...]:
    """One name or several, as a tuple: a bare string is one name, not its letters."""
    return tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)


def with_parts(names: Any, columns: Collection[Hashable]) -> Any:
    """A name that is no column stands for its parts, as "observation" does for "observation.0" and "observation.1"."""
    parts = {}
    for name in as_names(names):
        if isinstance(name, str) and not has_column(name, columns):
            parts[name] = [column for column in columns if _folded(column).startswith(f"{_folded(name)}.")]
    if not any(parts.values()):
        return names
    return [part for name in as_names(names) for part in parts.get(name) or [name]]


def listed(values: Iterable[Any], most: int = _MAX_LISTED) -> str:
    shown = list(values)
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(repr(value) for value in shown[:most]) + rest


def shortened(label: str, most: int = 32) -> str:
    """On one line, to fit a plot."""
    label = " ".join(label.split())
    return label if len(label) <= most else f"{label[: most - 1]}…"


def tidy(word: str) -> str:
    """Without outer spaces, and with its accents joined to their letters, as macOS does not store them."""
    return unicodedata.normalize("NFC", word.strip())


def _folded(name: Hashable) -> str:
    return tidy(str(name)).casefold()
