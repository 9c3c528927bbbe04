"""XES, the standard format of process mining, as a table with a row per event. rustxes parses it."""

import gzip
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.parsers import expat

import pandas as pd

from swar._io.cells import typed_column
from swar._io.names import as_names, match_column

TRACE_PREFIX = "case:"  # of the columns that come from a trace, and not from its events
CASE = "case:concept:name"
TIME = "time:timestamp"
_NULLABLE = {"int64": pd.Int64Dtype(), "bool": pd.BooleanDtype()}  # a gap must not turn these into floats


class XesTable:
    is_text = False

    def __init__(self, path: Path, missing: Sequence[str] = ()) -> None:
        self.paths = [path]
        self._missing = as_names(missing)
        self._events = _parse(path)
        if self._events.empty:
            raise ValueError(f"{path} has no events.")
        self.names: list[str] = sorted(self._events)  # rustxes gives them in another order each time
        self.float_names = {name for name in self.names if self._events[name].dtype.kind == "f"}

    def match(self, name: str) -> str:
        return match_column(name, self.names)

    def read(self, columns: Iterable[str], text: Iterable[str] = ()) -> pd.DataFrame:
        chosen = set(map(self.match, columns))
        verbatim = set(map(self.match, text))
        return pd.DataFrame({name: self._column(name, name in verbatim) for name in self.names if name in chosen})

    def _column(self, name: str, verbatim: bool) -> pd.Series:
        values = self._events[name]
        if verbatim:
            return typed_column(values.astype(str).where(values.notna()), False, ".", ())
        return typed_column(values, False, ".", self._missing)


def is_xes(path: Path) -> bool:
    return path.name.lower().endswith((".xes", ".xes.gz"))


def _parse(path: Path) -> pd.DataFrame:
    try:
        import rustxes
    except ImportError as error:
        raise ValueError(f"Reading {path} needs the xes extra. Install it with: pip install '.[xes]'") from error
    _require_whole_log(path)
    try:
        events, _ = rustxes.import_xes(str(path))
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # how Rust's errors arrive; the class cannot be imported
            raise
        raise ValueError(f"Cannot read {path} as XES: {error}") from error
    return events.to_pandas(types_mapper=lambda kind: _NULLABLE.get(str(kind)))


def _require_whole_log(path: Path) -> None:
    """rustxes would take a file that is cut off between two traces for whole, and print a backtrace for others."""
    parser = expat.ParserCreate()

    def check_root(tag: str, _: object) -> None:
        if tag != "log":
            raise ValueError(f"Cannot read {path} as XES: it begins with <{tag}>, not with <log>.")
        parser.StartElementHandler = None

    parser.StartElementHandler = check_root
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            parser.ParseFile(file)
    except (expat.ExpatError, gzip.BadGzipFile, zlib.error, EOFError, LookupError) as error:
        raise ValueError(f"Cannot read {path} as XES: {error}. Export or copy it again.") from error
