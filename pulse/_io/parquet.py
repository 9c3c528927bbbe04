"""One or many Parquet files as one table, of which any range of rows can be read."""

import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from pulse._io.atomic import PathLike
from pulse._io.names import listed, match_column
from pulse._io.tables import Table

SUFFIXES = (".parquet", ".pq")
GIVEN_ROW = "row as given"
SORT_MEMORY = "512MB"


class ParquetFiles:
    is_text = False

    def __init__(self, paths: Sequence[Path], missing: Sequence[str] = ()) -> None:
        self.paths, self._missing, counts = [path.resolve() for path in paths], missing, list[int]()
        for path in paths:
            table = Table(path)
            if not counts:
                self.names = table.names
            elif set(table.names) != set(self.names):
                raise ValueError(
                    f"{path} has the columns {listed(table.names)}, but {paths[0]} has {listed(self.names)}."
                )
            counts.append(table.count_rows())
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
        for path, first, past in zip(self.paths, self._starts, self._starts[1:], strict=False):
            within = (
                range(past - first)
                if rows is None
                else range(max(rows.start, first) - first, min(rows.stop, past) - first)
            )
            if within:
                yield Table(path, missing=self._missing, frugal=rows is not None), None if rows is None else within

    def sorted_copy(self, episode: str | None, time: str | None, folder: Path) -> "ParquetFiles":
        """In the order of a `History`, and with each row's old number in a last column. DuckDB spills to the folder."""
        path, keys = folder / "sorted.parquet", []
        if episode is not None:  # columns go by position, so that no name from the file enters a query
            name = f"trim(CAST(#{self.names.index(episode) + 1} AS VARCHAR))"
            keys += [f"length({name})", name]
        keys += [] if time is None else [f"#{self.names.index(time) + 1}"]
        settings: dict[str, Any] = {"memory_limit": SORT_MEMORY, "threads": 2, "temp_directory": str(folder)}
        try:
            with duckdb.connect(config=settings | {"autoinstall_known_extensions": False}) as connection:
                connection.execute("SET enable_progress_bar = false")
                files = [glob.escape(str(each)) for each in self.paths]
                rows = connection.read_parquet(files, union_by_name=True, hive_partitioning=False)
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
    if Path(path).is_file() and Path(path).suffix.lower() in SUFFIXES:
        return ParquetFiles([Path(path)], missing)
    if Path(path).is_file() or not (Path(path).is_dir() or re.search(r"[*?[]", str(path))):
        return Table(path, missing=missing, **spelling)
    pattern = f"{glob.escape(str(path))}/**/*" if Path(path).is_dir() else str(path)
    found = [Path(name) for name in glob.glob(pattern, recursive=True)]
    files = [each for each in found if each.suffix.lower() in SUFFIXES and each.is_file()]
    if not files:
        raise FileNotFoundError(f"{path} has no Parquet file. Several files are read as one only in that format.")
    return ParquetFiles(sorted(files, key=_by_name), missing)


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
