"""Picks a file's format by its name."""

import io
import os
from pathlib import Path

from swar._io.atomic import PathLike
from swar._io.delimited import open_delimited
from swar._io.memory_cap import keep_arrow_small_under_a_cap
from swar._io.parquet import WILDCARD, is_parquet, open_parquet, open_parquet_folder
from swar._io.records import open_json, open_workbook
from swar._io.tables import Options, TableFile
from swar._io.text import CODECS
from swar._io.xes import is_xes, open_xes


def open_table(given: PathLike, options: Options = Options()) -> TableFile:  # noqa: B008 (it is a tuple)
    """A file of any format, or a folder or a glob of Parquet files."""
    keep_arrow_small_under_a_cap()
    path = Path(os.path.expanduser(given))  # no shell does that for a quoted glob
    if options.decimal not in (".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {options.decimal!r}.")
    try:
        io.TextIOWrapper(io.BytesIO(), options.encoding)
    except LookupError as error:
        raise ValueError(
            f"--encoding (encoding=) must be one that Python knows, such as cp1252, not {options.encoding!r}."
        ) from error
    if not path.is_file():
        if path.is_dir() or WILDCARD.search(str(path)):
            return open_parquet_folder(path)
        raise FileNotFoundError(f"There is no file at {path}.")
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty.")
    if is_parquet(path):
        return open_parquet([path])
    if is_xes(path):
        return open_xes(path)
    suffix = (path.with_suffix("") if path.suffix.lower() in CODECS else path).suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json"):
        return open_json(path, options)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return open_workbook(path, options)
    return open_delimited(path, options)
