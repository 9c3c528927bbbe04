"""XES, the standard format of process mining, as a table with a row per event. rustxes parses it."""

import gzip
import zlib
from pathlib import Path
from xml.parsers import expat

import pyarrow as pa

from swar._io.extras import needs_extra
from swar._io.pieces import stored
from swar._io.tables import TableFile, held

TRACE_PREFIX = "case:"  # of the columns that come from a trace, and not from its events
CASE = "case:concept:name"
TIME = "time:timestamp"


def open_xes(path: Path) -> TableFile:
    events = _parse(path)
    if not len(events):
        raise ValueError(f"{path} has no events.")
    names = sorted(events.column_names)  # rustxes gives them in another order each time
    return TableFile(
        [path], names, held(stored([events], path)), {name: {events[name].type: str(path)} for name in names}
    )


def is_xes(path: Path) -> bool:
    return path.name.lower().endswith((".xes", ".xes.gz"))


def _parse(path: Path) -> pa.Table:
    try:
        import rustxes
    except ImportError as error:
        raise ValueError(needs_extra(f"Reading {path}", "xes")) from error
    if path.suffix.lower() == ".gz" and not path.suffix.islower():
        raise ValueError(f"Rename {path} to end in .gz, in lower case. The XES reader unpacks only such files.")
    _require_whole_log(path)
    try:
        events, _ = rustxes.import_xes(str(path))
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # how Rust's errors arrive; the class cannot be imported
            raise
        raise ValueError(f"Cannot read {path} as XES: {error}") from error
    return events.to_arrow()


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
