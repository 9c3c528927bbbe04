"""A log's files, opened: their columns are known before their rows are read, into memory or from disk."""

import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from pulse._data.attributes import Attributes, require_episode, require_new_names
from pulse._data.disk_source import DiskSource
from pulse._data.frames import Frame, as_series, chunk_from_frame
from pulse._data.log_table import LogTable, with_times_judged
from pulse._data.schema import Schema
from pulse._data.source import MemorySource, Source
from pulse._data.stacking import stacked
from pulse._data.value_types import ID_ADVICE, require_one_id_spelling, require_one_type
from pulse._limits import MAX_CELLS_IN_MEMORY
from swar._io import xes
from swar._io.atomic import PathLike
from swar._io.names import as_names, match_column, naming, shared_names, tidy
from swar._io.opening import open_table
from swar._io.tables import EmptyRows, Options, Table, TableFile


@dataclass(frozen=True)
class Request:
    """What to read, by the arguments of `History.read`. The schema's episode and time give way to the files'."""

    schema: Schema
    columns: Sequence[str] | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    text: Sequence[str] = ()
    in_memory: bool | None = None
    for_cluster: bool = False  # whose workers read their own rows, if those are in files that they can open
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # that a model has learned, by channel


class _File(NamedTuple):
    label: str
    table: TableFile
    own_names: Mapping[str, str]  # by the log's names for them

    def own(self, names: Collection[Any]) -> list[str]:
        """Its spelling of those that it has."""
        return [own for name, own in self.own_names.items() if name in names]

    def load(self, names: Collection[Any], request: Request, empty_rows: EmptyRows = "drop") -> Table:
        labels = {own: request.labels[name] for name, own in self.own_names.items() if name in request.labels}
        with naming(self.label):
            table = self.table.load(self.own(names), self.own(request.text), request.schema.missing, empty_rows, labels)
        return table.renamed({own: name for name, own in self.own_names.items()})


class LogFiles:
    """`options` and `missing` apply to every file."""

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        episode: str | None,
        time: str | Sequence[str] | None,
        attributes: PathLike | Frame | None = None,
        options: Options = Options(),  # noqa: B008 (it is a tuple)
        missing: Sequence[str] = (),
    ) -> None:
        paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        if isinstance(attributes, str | os.PathLike):  # a shell's glob of the logs often takes it in
            paths = [path for path in paths if os.path.abspath(path) != os.path.abspath(attributes)] or paths
        tables = [open_table(path, options) for path in paths]
        self._missing = tuple(map(str, as_names(missing)))
        self._files = [
            _File(str(path), table, {shared: own for own, shared in renaming.items()})
            for path, table, renaming in zip(paths, tables, shared_names(each.names for each in tables), strict=True)
        ]
        self._xes_files = [file for file in self._files if xes.is_xes(file.table.paths[0])]
        if self._xes_files:
            episode = xes.CASE if episode is None else episode
            time = xes.TIME if time is None and xes.TIME in self._xes_files[0].table.names else time
        self._keys = self._find_keys(episode, time)
        self.episode: Any = self._keys.episode
        self.time = self._keys.time
        self.key_columns = self._keys.key_columns
        self.paths = [path for table in tables for path in table.paths]

        names = list(dict.fromkeys(name for file in self._files for name in file.own_names))
        self._trace_names = self._find_trace_names()
        self._event_names = [name for name in names if name not in self._trace_names]
        self._attributes: _File | Attributes | None = None
        self.given_names: list[Any] = []  # the columns of `attributes`
        if attributes is not None:
            self._open_attributes(attributes, names, options)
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

    def is_from_words(self, name: str) -> bool:
        """If so, its type follows from how its values are spelt."""
        return all(
            file.own_names[name] not in file.table.declared for file in self._all_files() if name in file.own_names
        )

    def columns_by_table(self) -> dict[str, list[str]]:
        """Without the episode and the time."""
        return {
            file.label: [name for name in self._usual_names(file) if name not in self.key_columns]
            for file in self._files
        }

    def source(self, request: Request) -> Source:
        keys = {role: getattr(self._keys, role) for role in ("episode", "time", "time_of_day", "several_tables")}
        schema = replace(request.schema, **keys, missing=self._missing, attributes=())
        text = [*map(self.match, as_names(request.text)), self.episode]
        has_time_format = schema.time_format and not schema.time_unit and self.is_from_words(str(self.time))
        if has_time_format or schema.time_of_day is not None:  # else 20260131 would be read as a number
            text += schema.time_columns
        request = replace(request, schema=schema, text=text)
        chosen = self._chosen(request.columns)
        attributes = self._read_attributes(chosen, request)
        names = [name for name in self._event_names if name in chosen]
        empty_rows = _what_to_do_with_empty_rows(request)
        logs = [LogTable(file.label, file.load(names, request, empty_rows)) for file in self._files]
        if not any(log.table.n_rows for log in logs):
            raise ValueError(f"{logs[0].label} has no rows below its header.")
        if self._stays_on_disk(request, logs, len(chosen)):
            logs, schema = with_times_judged(logs, schema)
            return DiskSource(logs, names, schema, request.kinds, attributes)
        frames = [(log.label, log.table.frame()) for log in logs]
        if self.episode is not None and len(frames) + len(attributes) > 1:
            ids = {label: frame[self.episode] for label, frame in frames}
            require_one_id_spelling({table.label: table.episodes for table in attributes} | ids)
        return MemorySource(chunk_from_frame(*stacked(frames, schema), request.kinds, attributes))

    def source_again(self, request: Request) -> Source:
        """With other types for some columns, which the first reading's kinds may not suit. That gave the warnings."""
        with warnings.catch_warnings(action="ignore"):
            return self.source(replace(request, kinds={}))

    def _stays_on_disk(self, request: Request, logs: Sequence[LogTable], n_columns: int) -> bool:
        if request.in_memory is not None:
            return not request.in_memory
        pieces = [piece for log in logs for piece in log.table.pieces[:1]]
        if request.for_cluster and not any(isinstance(piece.store, pa.Table) for piece in pieces):
            return True
        n_cells = n_columns * sum(log.table.n_rows for log in logs)
        return n_cells > MAX_CELLS_IN_MEMORY or any(piece.scratch for piece in pieces)

    def _all_files(self) -> list[_File]:
        return [*self._files, *([self._attributes] if isinstance(self._attributes, _File) else [])]

    def _usual_names(self, file: _File) -> list[str]:
        return [name for name, own in file.own_names.items() if own not in file.table.index_names]

    def _chosen(self, columns: Sequence[str] | None) -> set[Any]:
        usual = [*(name for file in self._files for name in self._usual_names(file)), *self.given_names]
        return {*(usual if columns is None else map(self.match, as_names(columns))), *self.key_columns}

    def _find_keys(self, episode: str | None, time: str | Sequence[str] | None) -> Schema:
        """Every table has them."""
        times = () if time is None else as_names(time)
        schema = Schema(episode, times or None).of_tables(len(self))
        for file in self._files:
            with naming(file.label):
                for name in filter(None, [episode, *times]):
                    file.table.match(name)
        return schema.in_table(self._files[0].table.names)

    def _find_trace_names(self) -> list[str]:
        """The attributes of XES traces. If the episodes are not the traces, they are ordinary columns."""
        if self.episode != xes.CASE:
            return []
        names = [name for file in self._xes_files for name in file.own_names if name.startswith(xes.TRACE_PREFIX)]
        in_others = {name for file in self._files if not xes.is_xes(file.table.paths[0]) for name in file.own_names}
        return [name for name in dict.fromkeys(names) if name not in {*self.key_columns, *in_others}]

    def _open_attributes(self, attributes: PathLike | Frame, log_names: list[str], options: Options) -> None:
        require_episode(self.episode)
        if isinstance(attributes, str | os.PathLike):
            table = open_table(attributes, options)
            with naming(str(attributes)):
                key = table.match(self.episode)
            self.paths += table.paths
            self.given_names = [name for name in table.names if name not in (key, *table.index_names)]
            own_names = {self.episode: key} | {name: name for name in self.given_names}
            self._attributes = _File(str(attributes), table, own_names)
        else:
            given = Attributes.checked("The attributes", as_series(attributes, [self.episode]), self.episode)
            self.given_names = list(given.values)
            as_in_files = given.episodes.convert_dtypes().astype(str)
            if self.is_from_words(self.episode):
                as_in_files = as_in_files.map(tidy)
            columns = {name: values.copy() for name, values in given.values.items()}
            self._attributes = Attributes.checked(given.label, {**columns, self.episode: as_in_files}, self.episode)
        require_new_names(self._attributes.label, self.given_names, log_names)

    def _require_floats_in_all_or_none(self) -> None:
        """Ids are read as text, and a float's "1.0" would not be the "1" of another file."""
        types = {}
        for file in self._all_files():
            declared = file.table.declared.get(file.own_names.get(self.episode, ""), ())
            types[file.label] = "floats" if any(map(pa.types.is_floating, declared)) else "no floats"
        require_one_type(self.episode, types, ID_ADVICE)

    def _read_attributes(self, chosen: set[Any], request: Request) -> list[Attributes]:
        tables = []
        if trace_names := chosen.intersection(self._trace_names):
            names = {self.episode, *trace_names}
            traces = [(file.label, file.load(names, request).frame().drop_duplicates()) for file in self._xes_files]
            distinct = pd.DataFrame(stacked(traces, Schema(self.episode))[0]).drop_duplicates()
            label = ", ".join(label for label, _ in traces)
            tables.append(Attributes.checked(label, as_series(distinct), self.episode))
        # Whoever gives a table of attributes wants it used, even if `columns` chooses only among the events'.
        names = chosen.intersection(self.given_names) or set(self.given_names)
        if isinstance(self._attributes, Attributes):
            tables.append(self._attributes.only(names))
        elif self._attributes is not None:
            frame = self._attributes.load({self.episode, *names}, request).frame()
            tables.append(Attributes.checked(self._attributes.label, as_series(frame), self.episode))
        return tables


def _what_to_do_with_empty_rows(request: Request) -> EmptyRows:
    """Without an episode or a time, a row is a step even if it is empty. Dropping it would shift the lags."""
    if request.schema.keys:
        return "drop"
    return "trim" if request.columns is None else "keep"
