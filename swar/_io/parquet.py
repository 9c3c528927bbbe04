"""One or many Parquet files as one table, of which any range of rows can be read."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from swar._io.atomic import PathLike
from swar._io.names import listed, match_column
from swar._io.tables import Table, is_parquet, open_database

GIVEN_ROW = "row as given"
SORT_MEMORY, CHUNK_MEMORY = "512MB", "256MB"
_WILDCARD = re.compile(r"[*?[]")


class ParquetFiles:
    is_text = False

    def __init__(self, paths: Sequence[Path], missing: Sequence[str] = (), partitioned: bool = False) -> None:
        self.paths, self._missing, self._partitioned = [path.absolute() for path in paths], missing, partitioned
        self._floats = set[str]()  # pandas saves whole numbers as floats, in those files where they have a gap
        counts, database = list[int](), open_database()
        for path in paths:
            table = Table(path, partitioned=partitioned, database=database)
            if not counts:
                self.names = table.names
            elif set(table.names) != set(self.names):
                raise ValueError(
                    f"{path} has the columns {listed(table.names)}, but {paths[0]} has {listed(self.names)}."
                )
            counts.append(table.count_rows())
            self._floats |= table.float_names
        self._starts = np.cumsum([0, *counts]).tolist()
        self.n_rows = self._starts[-1]
        if not self.n_rows:
            raise ValueError(f"{paths[0]} has no rows below its header.")

    def match(self, name: str) -> str:
        return match_column(name, self.names)

    def read(self, columns: Iterable[str], text: Iterable[str] = (), rows: range | None = None) -> pd.DataFrame:
        columns, text = list(columns), list(text)
        return joined([table.read(columns, text, within) for table, within in self.pieces(rows)])

    def pieces(self, rows: range | None) -> Iterator[tuple[Table, range | None]]:
        """The files that hold these rows, and the rows' places in each. They share a database, as one is costly."""
        database = open_database() if rows is None else open_database(threads=1, memory_limit=CHUNK_MEMORY)
        for path, first, past in zip(self.paths, self._starts, self._starts[1:], strict=False):
            within = (
                range(past - first)
                if rows is None
                else range(max(rows.start, first) - first, min(rows.stop, past) - first)
            )
            if within:
                table = Table(
                    path, missing=self._missing, floats=self._floats, partitioned=self._partitioned, database=database
                )
                yield table, None if rows is None else within

    def sorted_copy(self, episode: str | None, time: str | None, folder: Path) -> "ParquetFiles":
        """In the order of a `History`, and with each row's old number in a last column. DuckDB spills to the folder."""
        path, keys = folder / "sorted.parquet", []
        if episode is not None:  # columns go by position, so that no name from the file enters a query
            name = f"trim(CAST(#{self.names.index(episode) + 1} AS VARCHAR))"
            keys += [f"length({name})", name]
        keys += [] if time is None else [f"#{self.names.index(time) + 1}"]
        try:
            with open_database(memory_limit=SORT_MEMORY, threads=2, temp_directory=str(folder)) as database:
                files = [glob.escape(str(each)) for each in self.paths]
                rows = database.read_parquet(files, union_by_name=True, hive_partitioning=self._partitioned)
                numbered = rows.project(f'*, row_number() OVER () AS "{GIVEN_ROW}"')
                numbered.order(", ".join([*keys, f'"{GIVEN_ROW}"'])).write_parquet(str(path))
        except duckdb.Error as error:
            raise OSError(
                f"Cannot sort the log in {folder.parent}: {str(error).splitlines()[0]} If there is no room, free some, "
                "or name another folder in the environment variable TMPDIR."
            ) from error
        return ParquetFiles([path], self._missing)


def open_table(path: PathLike, *, missing: Sequence[str] = (), **spelling: Any) -> Table | ParquetFiles:
    """A file of any format; or a folder or a glob of Parquet files, in the order of their names."""
    path = Path(os.path.expanduser(path))  # no shell does that for a quoted glob
    if path.is_file() and is_parquet(path):
        return ParquetFiles([path], missing)
    if path.is_file() or not (path.is_dir() or _WILDCARD.search(str(path))):
        return Table(path, missing=missing, **spelling)
    root = path if path.is_dir() else next(parent for parent in path.parents if not _WILDCARD.search(str(parent)))
    pattern = f"{glob.escape(str(path))}/**/*" if path.is_dir() else str(path)
    found = {Path(name) for name in glob.glob(pattern, recursive=True)}
    folders = {each: each.relative_to(root).parent.parts for each in found if is_parquet(each) and each.is_file()}
    # In folders such as _temporary, Spark and its kin keep unfinished copies and their own records.
    files = [each for each, names in folders.items() if not any(re.fullmatch("_[^=]*", name) for name in names)]
    if not files:
        raise FileNotFoundError(f"{path} has no Parquet file. Several files are read as one only in that format.")
    partitioned = any("=" in name for each in files for name in folders[each])
    return ParquetFiles(sorted(files, key=_by_name), missing, partitioned)


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    if len(frames) == 1:
        return frames[0]
    for name in frames[0]:
        kinds = {frame[name].dtype.kind in "fiub" for frame in frames if frame[name].notna().any()}
        if len(kinds) > 1:
            raise ValueError(f"Column {name!r} holds numbers in some files, and not in others. Give it one type.")
    return pd.concat(frames, ignore_index=True)


def _by_name(path: Path) -> list[Any]:
    """part-2 comes before part-10."""
    return [int(piece) if number % 2 else piece for number, piece in enumerate(re.split(r"([0-9]+)", str(path)))]
