"""One or many Parquet files as one table, of which any range of rows can be read."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import numpy as np
import pandas as pd

from swar._io.atomic import PathLike
from swar._io.names import listed, match_column
from swar._io.tables import Table, is_parquet, open_database
from swar._io.xes import XesTable, is_xes

GIVEN_ROW = "row as given"
SORT_MEMORY = "512MB"
CHUNK_MEMORY = "256MB"
_WILDCARD = re.compile(r"[*?[]")


class ParquetFiles:
    is_text = False

    def __init__(self, paths: Sequence[Path], missing: Sequence[str] = (), partitioned: bool = False) -> None:
        self.paths = [path.absolute() for path in paths]
        self.missing = missing
        self._partitioned = partitioned
        self.float_names = set[str]()  # pandas saves whole numbers as floats, in those files where they have a gap
        counts: list[int] = []
        database = open_database()
        for path in paths:
            table = Table(path, partitioned=partitioned, database=database)
            if not counts:
                self.names = table.names
                self.value_types = table.value_types
            elif set(table.names) != set(self.names):
                raise ValueError(
                    f"{path} has the columns {listed(table.names)}, but {paths[0]} has {listed(self.names)}."
                )
            counts.append(table.count_rows())
            self.float_names |= table.float_names
        self._starts = np.cumsum([0, *counts]).tolist()
        self.n_rows = self._starts[-1]
        if not self.n_rows:
            raise ValueError(f"{paths[0]} has no rows below its header.")

    def match(self, name: str) -> str:
        return match_column(name, self.names)

    def read(self, columns: Iterable[str], text: Iterable[str] = (), rows: range | None = None) -> pd.DataFrame:
        columns = list(columns)
        text = list(text)
        return joined([table.read(columns, text, within) for table, within in self.pieces(rows)])

    def pieces(self, rows: range | None) -> Iterator[tuple[Table, range | None]]:
        """The files that hold these rows, and the rows' positions in each. They share a database, as one is costly."""
        database = open_database() if rows is None else open_database(threads=1, memory_limit=CHUNK_MEMORY)
        wanted = range(self.n_rows) if rows is None else rows
        for path, (start, stop) in zip(self.paths, pairwise(self._starts), strict=True):
            within = range(max(wanted.start, start) - start, min(wanted.stop, stop) - start)
            if within:
                table = Table(
                    path,
                    missing=self.missing,
                    floats=self.float_names,
                    partitioned=self._partitioned,
                    database=database,
                )
                yield table, None if rows is None else within

    def numbered_rows(self, database: duckdb.DuckDBPyConnection, rows_before: int = 0) -> duckdb.DuckDBPyRelation:
        """With each row's number in a last column."""
        files = [glob.escape(str(each)) for each in self.paths]
        rows = database.read_parquet(files, union_by_name=True, hive_partitioning=self._partitioned)
        return rows.project(f'*, {rows_before} + row_number() OVER () AS "{GIVEN_ROW}"')

    def sorted_copy(self, episode: str | None, time: str | None, folder: Path) -> "ParquetFiles":
        return ParquetFiles([write_sorted(self.numbered_rows, self.names, episode, time, folder)], self.missing)


def write_sorted(
    numbered_rows: Callable[[duckdb.DuckDBPyConnection], duckdb.DuckDBPyRelation],
    names: Sequence[str],
    episode: str | None,
    time: str | None,
    folder: Path,
) -> Path:
    """In the order of a `History`, and with each row's old number in a last column. DuckDB spills to the folder."""
    path = folder / "sorted.parquet"
    keys = []
    if episode is not None:  # columns go by position, so that no name from the file enters a query
        name = f"trim(CAST(#{names.index(episode) + 1} AS VARCHAR))"
        keys += [f"length({name})", name]
    if time is not None:
        keys.append(f"#{names.index(time) + 1}")
    try:
        with open_database(memory_limit=SORT_MEMORY, threads=2, temp_directory=str(folder)) as database:
            numbered_rows(database).order(", ".join([*keys, f'"{GIVEN_ROW}"'])).write_parquet(str(path))
    except duckdb.Error as error:
        raise OSError(
            f"Cannot sort the log in {folder.parent}: {str(error).splitlines()[0]} If there is no room, free some, "
            "or name another folder in the environment variable TMPDIR."
        ) from error
    return path


AnyTable: TypeAlias = Table | ParquetFiles | XesTable


def open_table(path: PathLike, *, missing: Sequence[str] = (), **spelling: Any) -> AnyTable:
    """A file of any format; or a folder or a glob of Parquet files, in the order of their names."""
    path = Path(os.path.expanduser(path))  # no shell does that for a quoted glob
    if path.is_file() and is_parquet(path):
        return ParquetFiles([path], missing)
    if path.is_file() and is_xes(path):
        return XesTable(path, missing)
    if path.is_file() or not (path.is_dir() or _WILDCARD.search(str(path))):
        return Table(path, missing=missing, **spelling)
    if path.is_dir():
        root = path
        pattern = f"{glob.escape(str(path))}/**/*"
    else:
        root = next(parent for parent in path.parents if not _WILDCARD.search(str(parent)))
        pattern = str(path)
    found = {Path(name) for name in glob.glob(pattern, recursive=True)}
    folders = {each: each.relative_to(root).parent.parts for each in found if is_parquet(each) and each.is_file()}
    files = [each for each, names in folders.items() if not any(map(_is_writers_folder, names))]
    if not files:
        raise FileNotFoundError(f"{path} has no Parquet file. Several files are read as one only in that format.")
    partitioned = any("=" in name for each in files for name in folders[each])
    return ParquetFiles(sorted(files, key=_natural_order), missing, partitioned)


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    if len(frames) == 1:
        return frames[0]
    for name in frames[0]:
        is_numeric = [frame[name].dtype.kind in "fiub" for frame in frames if frame[name].notna().any()]
        if any(is_numeric) and not all(is_numeric):
            raise ValueError(f"Column {name!r} holds numbers in some files, and not in others. Give it one type.")
    return pd.concat(frames, ignore_index=True)


def _is_writers_folder(name: str) -> bool:
    """In folders such as _temporary, Spark and its kin keep unfinished copies and their own records."""
    return name.startswith("_") and "=" not in name


def _natural_order(path: Path) -> list[Any]:
    """part-2 comes before part-10."""
    pieces = re.split(r"([0-9]+)", str(path))  # text and digits in turn
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
