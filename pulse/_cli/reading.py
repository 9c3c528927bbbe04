"""From a command's options to its history."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from pulse._data.files import LogFiles
from pulse._data.history import History, history_from, source_of
from pulse._data.schema import Schema
from pulse._data.source import Source


@dataclass(frozen=True)
class Reading:
    files: LogFiles
    schema: Schema
    columns: Sequence[str] | None
    kinds: dict[str, str]  # those that the user forced
    text: Sequence[str]

    @classmethod
    def from_options(
        cls,
        files: LogFiles,
        *,
        step: str | None,
        time_unit: str | None,
        time_format: str | None,
        columns: str | None,
        numeric: Sequence[str] | None,
        symbol: Sequence[str] | None,
        text: Sequence[str] | None,
        needed: Sequence[str] = (),
    ) -> Self:
        """The arguments are the options of those names. `needed` are the columns to read whatever --columns says."""
        chosen = None if columns is None else [*needed, *_listed_columns(columns, files)]
        for name in set(map(files.match, numeric or ())) & set(map(files.match, symbol or ())):
            raise ValueError(f"Column {name!r} cannot be both --numeric and --symbol.")
        kinds = dict.fromkeys(numeric or (), "numeric") | dict.fromkeys(symbol or (), "symbol")
        schema = Schema.from_arguments(files.episode, files.time, step, time_format, time_unit)
        return cls(files, schema, chosen, kinds, text or ())

    def history(self, on_cluster: bool = False) -> History:
        """A cluster's workers read their own rows, if they can."""
        return self._read(False if on_cluster and self.files.suits_disk(self.schema.step is not None) else None)

    def in_memory(self) -> History:
        return self._read(True)

    def as_spelt(self, names: list[Any]) -> Source | None:
        """The log again, with these columns as text. None unless they come from text files."""
        if not all(map(self.files.is_from_text_files, names)):
            return None
        with warnings.catch_warnings(action="ignore"):  # the first reading gave them
            return source_of(replace(self, kinds={}, text=[*self.text, *names]).in_memory())

    def _read(self, in_memory: bool | None) -> History:
        return history_from(self.files, self.schema, self.columns, self.kinds, self.text, in_memory)


def _listed_columns(columns: str, files: LogFiles) -> list[str]:
    """With all of --attributes if it names none of them, though the target may."""
    listed = [columns] if columns in files.names else [name for name in columns.split(",") if name.strip()]
    return [*listed, *files.given_names] if set(map(files.match, listed)).isdisjoint(files.given_names) else listed
