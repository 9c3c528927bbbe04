"""From a command's options to its history."""

from collections.abc import Sequence

from pulse._data.files import LogFiles
from pulse._data.history import History, history_from
from pulse._data.schema import Schema


def read_history(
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
    on_cluster: bool = False,
) -> History:
    """The arguments are the options of those names. `needed` are the columns that are read whatever --columns says."""
    chosen = None if columns is None else [*needed, *_listed_columns(columns, files.names)]
    for name in set(map(files.match, numeric or ())) & set(map(files.match, symbol or ())):
        raise ValueError(f"Column {name!r} cannot be both --numeric and --symbol.")
    kinds = dict.fromkeys(numeric or (), "numeric") | dict.fromkeys(symbol or (), "symbol")
    schema = Schema.from_arguments(files.episode, files.time, step, time_format, time_unit)
    in_memory = False if on_cluster and files.suits_disk(step is not None) else None  # workers read their own rows
    return history_from(files, schema, chosen, kinds, text or (), in_memory)


def _listed_columns(columns: str, names: Sequence[str]) -> list[str]:
    return [columns] if columns in names else [name for name in columns.split(",") if name.strip()]
