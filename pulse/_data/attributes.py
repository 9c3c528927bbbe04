"""Tables with a row per episode. Their columns become channels that hold on every row of the episode."""

import warnings
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pulse._data.columns import Column
from pulse._data.timeline import require_values
from swar._io.names import has_column, match_column, naming


@dataclass(frozen=True)
class Attributes:
    label: str  # what errors call the table
    episodes: pd.Series
    values: Mapping[Hashable, pd.Series]

    @classmethod
    def checked(cls, label: str, table: Mapping[Hashable, pd.Series], episode: Hashable | None) -> Self:
        require_episode(episode)
        with naming(label):
            key = match_column(episode, table)
            episodes = require_values(table[key])
            if repeated := episodes[episodes.duplicated()].tolist():
                raise ValueError(f"Episode {repeated[0]!r} has more than one row. Keep one row for each episode.")
        return cls(label, episodes, {name: values for name, values in table.items() if name != key})

    def only(self, names: Collection[Hashable]) -> Self:
        return replace(self, values={name: values for name, values in self.values.items() if name in names})

    def rows_of(self, episodes: pd.Series) -> np.ndarray:
        """-1 for those that have none."""
        return pd.Index(self.episodes).get_indexer(episodes)

    def columns(self, episodes: pd.Series, n_rows: np.ndarray, kinds: Mapping[Hashable, str]) -> dict[Hashable, Column]:
        """For a log of these episodes in turn, each with so many rows."""
        rows = np.repeat(self.rows_of(episodes), n_rows)
        return {name: Column(name, values, kinds.get(name)).spread(rows) for name, values in self.values.items()}


def require_episode(episode: Hashable | None) -> None:
    if episode is None:
        raise ValueError("Attributes belong to episodes. Name the episodes' column with --episode (episode=).")


def attribute_names(tables: Iterable[Attributes], log_columns: Iterable[Hashable]) -> list[Hashable]:
    names: list[Hashable] = []
    for table in tables:
        require_new_names(table.label, table.values, [*log_columns, *names])
        names += table.values
    return names


def require_new_names(label: str, names: Iterable[Hashable], log_columns: Collection[Hashable]) -> None:
    for name in names:
        if has_column(name, log_columns):
            raise ValueError(f"{label}: Column {name!r} is also a column of the log. Rename or remove one of them.")


def without_attributes(tables: Iterable[Attributes], episodes: pd.Series) -> list[Any]:
    """Those of the episodes that a table has no row for."""
    is_lacking = np.zeros(len(episodes), bool)
    for table in tables:
        is_lacking |= table.rows_of(episodes) < 0
    return list(episodes[is_lacking].tolist())


def warn_of_lacking(n_lacking: int, examples: Sequence[Any], n_episodes: int) -> None:
    if n_lacking:
        warnings.warn(
            f"The attributes lack {n_lacking:,} of the {n_episodes:,} episodes, such as {examples[0]!r}. "
            "No condition on an attribute holds there.",
            stacklevel=2,
        )
