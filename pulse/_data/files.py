"""A log's files, opened: their columns are known before their rows are read, into memory or from disk."""

import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._data.attributes import Attributes, require_episode, require_new_names
from pulse._data.frames import Frame, as_series, chunk_from_frame
from pulse._data.parquet_source import ParquetSource
from pulse._data.schema import Schema
from pulse._data.source import MemorySource, Source
from pulse._data.stacking import stacked
from pulse._data.value_types import CHANNEL_ADVICE, ID_ADVICE, TIME_ADVICE, require_one_id_spelling, require_one_type
from swar._io import xes
from swar._io.atomic import PathLike
from swar._io.names import as_names, match_column, naming, shared_names
from swar._io.parquet import AnyTable, ParquetFiles, open_table


class _File(NamedTuple):
    label: str
    table: AnyTable
    own_names: Mapping[str, str]  # by the log's names for them

    def own(self, names: Collection[Any]) -> list[str]:
        """Its spelling of those that it has."""
        return [own for name, own in self.own_names.items() if name in names]

    def read(self, names: Collection[Any], text: Collection[Any]) -> pd.DataFrame:
        frame = self.table.read(self.own(names), self.own(text))
        return frame.rename(columns={own: name for name, own in self.own_names.items()})


class LogFiles:
    """`spelling` is as for `open_table`, and applies to every file."""

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        episode: str | None,
        time: str | None,
        attributes: PathLike | Frame | None = None,
        *,
        missing: Sequence[str] = (),
        **spelling: Any,
    ) -> None:
        paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        tables = [open_table(path, missing=missing, **spelling) for path in paths]
        self._missing = as_names(missing)
        self._files = [
            _File(str(path), table, {shared: own for own, shared in renaming.items()})
            for path, table, renaming in zip(paths, tables, shared_names(each.names for each in tables), strict=True)
        ]
        self._xes_files = [file for file in self._files if isinstance(file.table, xes.XesTable)]
        if self._xes_files:
            episode = xes.CASE if episode is None else episode
            time = xes.TIME if time is None and xes.TIME in self._xes_files[0].table.names else time
        Schema(episode, time).of_tables(len(tables))
        self.episode = self._key(episode)
        self.time = self._key(time)
        self.paths = [path for table in tables for path in table.paths]

        names = list(dict.fromkeys(name for file in self._files for name in file.own_names))
        self._trace_names = self._find_trace_names()
        self._event_names = [name for name in names if name not in self._trace_names]
        self._attributes: _File | Attributes | None = None
        self.given_names: list[Any] = []  # the columns of `attributes`
        if attributes is not None:
            self._open_attributes(attributes, names, spelling)
        self.attribute_names = [*self._trace_names, *self.given_names]
        self.names = [*self._event_names, *self.attribute_names]
        self._require_floats_in_all_or_none()

    def __len__(self) -> int:
        """The number of tables."""
        return len(self._files)

    def match(self, name: str) -> str:
        if self.names == self._files[0].table.names:  # it may know why a name is missing
            return self._files[0].table.match(name)
        return match_column(name, self.names)

    def is_from_text_files(self, name: str) -> bool:
        """If so, its type follows from how its values are spelt."""
        files = [*self._files, *([self._attributes] if isinstance(self._attributes, _File) else [])]
        return all(file.table.is_text for file in files if name in file.own_names)

    def columns_by_table(self) -> dict[str, list[str]]:
        """Without the episode and the time."""
        keys = self.episode, self.time
        return {file.label: [name for name in file.own_names if name not in keys] for file in self._files}

    def suits_disk(self, has_clock: bool) -> bool:
        """Several tables are always sorted, and most logs on a clock. On disk, times that are text cannot be."""
        if not self._are_parquet():
            return False
        if self.time is None or (len(self) == 1 and not has_clock):
            return True
        return "text" not in self._types_of(self.time).values()

    def count_cells(self, columns: Sequence[str] | None) -> int:
        """Of the Parquet tables as one, with these channels."""
        return sum(table.n_rows for _, table in self._parquet_tables()) * len(self._chosen(columns))

    def source(
        self,
        schema: Schema,
        columns: Sequence[str] | None,
        kinds: Mapping[str, str],
        text: Sequence[str],
        in_memory: bool,
    ) -> Source:
        """The arguments are those of `History.read`. The schema's episode and time give way to the files'."""
        schema = replace(schema, episode=self.episode, time=self.time, missing=self._missing, attributes=())
        schema = schema.of_tables(len(self))
        chosen = self._chosen(columns)
        verbatim = {*map(self.match, as_names(text)), self.episode} - {None}
        attributes = self._read_attributes(chosen, verbatim)
        names = [name for name in self._event_names if name in chosen]
        if not in_memory:
            self._require_fit_for_disk(names, verbatim, schema)
            text = [name for name in names if name in verbatim]
            return ParquetSource(self._parquet_tables(), names, schema, text, kinds, attributes)
        frames = [(file.label, self._read(file, names, verbatim, schema, columns is None)) for file in self._files]
        if self.episode is not None and len(frames) + len(attributes) > 1:
            ids = {label: frame[self.episode] for label, frame in frames}
            require_one_id_spelling({table.label: table.episodes for table in attributes} | ids)
        return MemorySource(chunk_from_frame(stacked(frames, schema), schema, kinds, attributes))

    def _chosen(self, columns: Sequence[str] | None) -> set[str]:
        keys = [name for name in (self.episode, self.time) if name is not None]
        return {*(self.names if columns is None else map(self.match, as_names(columns))), *keys}

    def _key(self, name: str | None) -> str | None:
        """Every table has it."""
        if name is None:
            return None
        for file in self._files:
            with naming(file.label):
                file.table.match(name)
        return self._files[0].table.match(name)

    def _find_trace_names(self) -> list[str]:
        """The attributes of XES traces. If the episodes are not the traces, they are ordinary columns."""
        if self.episode != xes.CASE:
            return []
        names = [name for file in self._xes_files for name in file.own_names if name.startswith(xes.TRACE_PREFIX)]
        in_others = {name for file in self._files if file not in self._xes_files for name in file.own_names}
        return [name for name in dict.fromkeys(names) if name not in {self.episode, self.time, *in_others}]

    def _open_attributes(self, attributes: PathLike | Frame, log_names: list[str], spelling: Mapping[str, Any]) -> None:
        require_episode(self.episode)
        episode = str(self.episode)
        if isinstance(attributes, str | os.PathLike):
            table = open_table(attributes, missing=self._missing, **spelling)
            with naming(str(attributes)):
                key = table.match(episode)
            self.paths += table.paths
            self.given_names = [name for name in table.names if name != key]
            self._attributes = _File(str(attributes), table, {episode: key} | {name: name for name in self.given_names})
        else:
            given = Attributes.checked("The attributes", as_series(attributes), episode)
            self.given_names = list(given.values)
            as_in_files = given.episodes.convert_dtypes().astype(str).str.strip().str.normalize("NFC")
            self._attributes = Attributes.checked(given.label, {**given.values, episode: as_in_files}, episode)
        require_new_names(self._attributes.label, self.given_names, log_names)

    def _require_floats_in_all_or_none(self) -> None:
        """Ids are read as text, and a float's "1.0" would not be the "1" of another file."""
        files = [*self._files, *([self._attributes] if isinstance(self._attributes, _File) else [])]
        floats = [file for file in files if file.table.float_names.intersection(file.own([self.episode]))]
        if any(not file.table.is_text for file in floats):
            types = {file.label: "floats" if file in floats else "no floats" for file in files}
            require_one_type(self.episode, types, ID_ADVICE)

    def _read_attributes(self, chosen: set[Any], verbatim: set[Any]) -> list[Attributes]:
        tables = []
        if trace_names := chosen.intersection(self._trace_names):
            names = {self.episode, *trace_names}
            traces = [(file.label, file.read(names, verbatim).drop_duplicates()) for file in self._xes_files]
            distinct = pd.DataFrame(stacked(traces, Schema(self.episode))).drop_duplicates()
            label = ", ".join(label for label, _ in traces)
            tables.append(Attributes.checked(label, as_series(distinct), self.episode))
        # Whoever gives a table of attributes wants it used, even if `columns` chooses only among the events'.
        names = chosen.intersection(self.given_names) or set(self.given_names)
        if isinstance(self._attributes, Attributes):
            tables.append(self._attributes.only(names))
        elif self._attributes is not None:
            with naming(self._attributes.label):
                frame = self._attributes.read({self.episode, *names}, verbatim).dropna(how="all")
            tables.append(Attributes.checked(self._attributes.label, as_series(frame), self.episode))
        return tables

    def _read(
        self, file: _File, names: Sequence[str], verbatim: set[Any], schema: Schema, all_columns: bool
    ) -> pd.DataFrame:
        if schema.time_format is not None and schema.time_unit is None and file.table.is_text:
            verbatim = verbatim | {self.time}
        with naming(file.label):
            frame = file.read(names, verbatim)
        filled = frame.notna().any(axis=1).to_numpy()
        if schema.keys:
            return frame[filled]
        if all_columns and file.table.is_text and not filled.all():
            frame = frame[np.logical_or.accumulate(filled) & np.logical_or.accumulate(filled[::-1])[::-1]]
            if n_empty := len(frame) - filled.sum():
                warnings.warn(f"{file.label} has {n_empty:,} rows of empty cells. Each counts as a step.", stacklevel=4)
        return frame

    def _parquet_tables(self) -> list[tuple[str, ParquetFiles]]:
        return [(file.label, file.table) for file in self._files if isinstance(file.table, ParquetFiles)]

    def _are_parquet(self) -> bool:
        return len(self._parquet_tables()) == len(self)

    def _types_of(self, name: str) -> dict[str, str | None]:
        """In the Parquet tables that have that column."""
        return {
            file.label: file.table.value_types.get(file.own_names[name])
            for file in self._files
            if name in file.own_names and isinstance(file.table, ParquetFiles)
        }

    def _require_fit_for_disk(self, names: Sequence[str], verbatim: set[Any], schema: Schema) -> None:
        if not self._are_parquet():
            raise ValueError("Only Parquet files can be left on disk.")
        if len(self) == 1:
            return
        for name in names:
            types = self._types_of(name)
            if name == self.time:
                for label in (label for label, found in types.items() if found == "text"):
                    raise ValueError(
                        f"{label}: The times in {name!r} are text, and tables beyond memory cannot be sorted by those. "
                        "Save them as timestamps."
                    )
                if schema.time_unit is not None:
                    types = {label: "timestamps" if found == "numbers" else found for label, found in types.items()}
            if name not in verbatim:
                require_one_type(name, types, TIME_ADVICE if name == self.time else CHANNEL_ADVICE)
