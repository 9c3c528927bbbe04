"""From a command's options to its history."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pulse._cli.signatures import DiscoverOptions, GraphOptions
from pulse._data.files import LogFiles, Request
from pulse._data.schema import Schema
from pulse._data.source import Source
from swar._io.tables import Options


def open_logs(options: DiscoverOptions | GraphOptions) -> LogFiles:
    spelling = Options.of_command(options)
    return LogFiles(options.logs, options.episode, options.time, options.attributes, spelling, options.missing or ())


def request_for(options: DiscoverOptions | GraphOptions, files: LogFiles, needed: Sequence[str] = ()) -> Request:
    """`needed` are the columns to read whatever --columns says."""
    chosen = None if options.columns is None else [*needed, *_listed_columns(options.columns, files)]
    numeric = options.numeric or ()
    symbol = options.symbol or ()
    if both := set(map(files.match, numeric)) & set(map(files.match, symbol)):
        raise ValueError(f"Column {min(both)!r} cannot be both --numeric and --symbol.")
    kinds = dict.fromkeys(numeric, "numeric") | dict.fromkeys(symbol, "symbol")
    schema = Schema.from_arguments(files.episode, files.time, options.step, options.time_format, options.time_unit)
    return Request(schema, chosen, kinds, options.text or (), for_cluster=bool(options.scheduler))


def as_spelt(files: LogFiles, request: Request, names: list[Any]) -> Source | None:
    """The log again, with these columns as text. None unless their types follow from their words."""
    if not all(map(files.is_from_words, names)):
        return None
    return files.source_again(replace(request, text=[*request.text, *names]))


def _listed_columns(columns: str, files: LogFiles) -> list[str]:
    """Those of --columns. If none of them is from --attributes, then all of that table's too."""
    listed = [columns] if columns in files.names else [name for name in columns.split(",") if name.strip()]
    return [*listed, *files.given_names] if set(map(files.match, listed)).isdisjoint(files.given_names) else listed
