"""Reading tables. DuckDB parses; `cells` then types what it left as text."""

import glob
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from swar._io.atomic import PathLike
from swar._io.cells import typed_column
from swar._io.names import as_names, match_column

_ENCODINGS = ("utf-8", "utf-16", "latin-1")
_ENCODING_ADVICE = f"Name its encoding with --encoding (encoding=): {', '.join(_ENCODINGS)}."
_TITLE_ADVICE = "If a title stands above the header, give its number of lines with --skip (skip=)."
_VALUE_TYPES = {
    "numbers": r"\w*INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)",
    "text": "VARCHAR",
    "booleans": "BOOLEAN",
    "timestamps": r"DATE|TIMESTAMP[\w ]*",
    "durations": "INTERVAL",
}


def open_database(**settings: Any) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False} | settings)
    return connection.execute("SET enable_progress_bar = false")


class Table:
    """An opened file whose column names are known before its rows are read.

    Whole numbers in the columns `floats` are read as floats, and if it is
    `partitioned`, folders such as `site=north` in its path are columns too.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        encoding: str = "utf-8",
        decimal: str = ".",
        skip: int | None = None,
        missing: Sequence[str] = (),
        floats: Collection[str] = (),
        partitioned: bool = False,
        database: duckdb.DuckDBPyConnection | None = None,
    ) -> None:
        self._path = Path(path)
        self._decimal = decimal
        self._missing = as_names(missing)
        self.paths = [self._path]
        self._floats = floats
        if not self._path.is_file():
            raise FileNotFoundError(f"There is no file at {path}.")
        if self._path.stat().st_size == 0:
            raise ValueError(f"{path} is empty.")
        if decimal not in (".", ","):
            raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
        if encoding.lower() not in _ENCODINGS:
            raise ValueError(f"Cannot read {encoding!r}. {_ENCODING_ADVICE}")
        self._reader, self._options = _reader_for(self._path, encoding.lower(), decimal, skip)
        self.is_text = self._reader == "read_csv"
        self._options["hive_partitioning"] = partitioned
        self._connection = database or open_database()
        header = self._query("DESCRIBE SELECT *", self._options)
        self._types = dict(zip(header["column_name"], header["column_type"], strict=True))
        self.names = [name.strip() for name in self._types]
        if any("\0" in name for name in self.names):
            raise ValueError(f"{path} is not {encoding} text. {_ENCODING_ADVICE}")

    def match(self, name: str) -> str:
        try:
            return match_column(name, self.names)
        except ValueError as error:
            if self.is_text and (len(self.names) == 1 or re.fullmatch(r"column\d+", self.names[-1])):
                raise ValueError(f"{error} {_TITLE_ADVICE}") from None
            raise

    @property
    def float_names(self) -> set[str]:
        return {name.strip() for name, kind in self._types.items() if kind.startswith(("FLOAT", "DOUBLE", "DECIMAL"))}

    @property
    def value_types(self) -> dict[str, str]:
        """In words, for the columns that the file gives a plain type."""
        return {
            name.strip(): words
            for name, kind in self._types.items()
            for words, pattern in _VALUE_TYPES.items()
            if re.fullmatch(pattern, kind)
        }

    def count_rows(self) -> int:
        return int(self._query("SELECT count(*)", self._options).iloc[0, 0])

    def read(self, columns: Iterable[str], text: Iterable[str] = (), rows: range | None = None) -> pd.DataFrame:
        """`rows` is for Parquet only."""
        chosen = {self.match(name) for name in as_names(columns)}
        verbatim = {self.match(name) for name in as_names(text)}
        selection = ", ".join(
            _column_sql(position, kind, name.strip() in verbatim, name.strip() in self._floats)
            for position, (name, kind) in enumerate(self._types.items(), start=1)
            if name.strip() in chosen
        )
        if self.is_text:
            frame = self._read_csv(selection, verbatim)
        else:
            frame = self._query(f"SELECT {selection}", self._options, rows=rows)
        if frame.empty:
            raise ValueError(f"{self._path} has no rows below its header.")
        names = [name for name in self.names if name in chosen]
        frame.columns = names
        # Whole numbers past 64 bits are ids, and as floats they have lost their last digits.
        long_ids = {
            name
            for name in names
            if self.is_text and frame[name].dtype.kind == "f" and frame[name].abs().max() >= 2**63
        }
        if long_ids:
            frame = self._read_csv(selection, verbatim | long_ids).set_axis(names, axis=1)
        # Parquet and JSON say what is text. Only in a JSON column of mixed types may a word be astray.
        untyped = {name.strip() for name, kind in self._types.items() if self.is_text or kind == "JSON"} - verbatim
        missing = {name: () if name in verbatim else self._missing for name in names}
        typed = {name: typed_column(frame[name], name in untyped, self._decimal, missing[name]) for name in names}
        return pd.DataFrame(typed)

    def _read_csv(self, selection: str, verbatim: set[str]) -> pd.DataFrame:
        # Types come from the whole file: judged by a sample, a late 1.5 would be rounded to a whole number.
        options = self._options | {"sample_size": -1, "store_rejects": True}
        if verbatim:
            options["types"] = {name: "VARCHAR" for name in self._types if name.strip() in verbatim}
        del options["ignore_errors"]
        blank_lines = " WHERE #1 IS NOT NULL" if len(self.names) == 1 else ""
        frame = self._query(f"SELECT {selection}", options, blank_lines)
        rejected = self._connection.execute(
            r"SELECT line, error_type, error_message FROM reject_errors WHERE regexp_matches(csv_line, '\S') "
            "ORDER BY error_type <> 'INVALID ENCODING', line"
        ).fetchone()
        if rejected:
            line, kind, cause = rejected
            advice = _ENCODING_ADVICE if "ENCODING" in kind else _TITLE_ADVICE
            raise ValueError(f"Line {line} of {self._path} does not fit its header. {cause.rstrip('.')}. {advice}")
        return frame

    def _query(self, select: str, options: dict[str, Any], where: str = "", rows: range | None = None) -> pd.DataFrame:
        source = glob.escape(str(self._path.absolute()))  # DuckDB expands patterns in names
        arguments = "".join(f", {option} = ?" for option in options)
        table = f"{self._reader}(?{arguments})"
        if rows is not None:
            table = (
                f"(SELECT * EXCLUDE (file_row_number) FROM read_parquet(?{arguments}, file_row_number = true) "
                f"WHERE file_row_number >= {rows.start} AND file_row_number < {rows.stop})"
            )
        try:
            return self._connection.execute(f"{select} FROM {table}{where}", [source, *options.values()]).df()
        except duckdb.Error as error:
            cause = _cause_of(error)
            advice = _ENCODING_ADVICE if "encod" in cause else "Check for mixed line endings and unclosed quotes."
            raise ValueError(f"Cannot read {self._path}: {cause} {advice if self.is_text else ''}") from error


def _cause_of(error: duckdb.Error) -> str:
    """DuckDB's message on one line, without its advice on options that users cannot set, and without the query."""
    cause = re.split("Possible|The search space|LINE 1", str(error))[0]
    return " ".join(cause.split())


def is_parquet(path: Path) -> bool:
    """Some writers add the codec to the name, though it applies inside the file."""
    return bool(re.search(r"\.(parquet|parq|pq)(\.(gzip|gz|snappy|zstd|zst))?$", path.name.lower()))


def _reader_for(path: Path, encoding: str, decimal: str, skip: int | None) -> tuple[str, dict[str, Any]]:
    if is_parquet(path):
        return "read_parquet", {}
    suffix = Path(path.name.lower().removesuffix(".gz").removesuffix(".zst")).suffix
    if suffix in (".jsonl", ".ndjson", ".json"):
        # Left alone, DuckDB would guess the order of day and month, and fold many or varied keys into one column.
        return "read_json", {
            "sample_size": -1,
            "map_inference_threshold": -1,
            "field_appearance_threshold": 0,
            "dateformat": "never %Y",
            "timestampformat": "never %Y",
        }
    if suffix in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"{path} is a workbook. Save the sheet as CSV.")
    options = {
        "header": True,
        "encoding": encoding,
        "decimal_separator": decimal,
        "comment": "",
        "quote": '"',
        "allow_quoted_nulls": False,
        "ignore_errors": True,
        "auto_type_candidates": ["BIGINT", "DOUBLE", "VARCHAR"],
    }
    return "read_csv", options if skip is None else options | {"skip": skip}


def _column_sql(position: int, kind: str, verbatim: bool, as_float: bool) -> str:
    """SQL for one column. It goes by position, so that no name from the file enters a query."""
    if kind == "JSON":
        return f"#{position} ->> '$'"
    nested = kind.endswith("]") or kind.startswith(("STRUCT", "MAP", "UNION", "UUID", "BLOB"))
    value = f"CAST(#{position} AS DOUBLE)" if as_float and kind.endswith(("INT", "INTEGER")) else f"#{position}"
    return f"CAST({value} AS VARCHAR)" if verbatim or nested else value
