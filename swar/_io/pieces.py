"""Where a table's cells lie: in memory, in Parquet files, or in scratch files once memory would not hold them."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MAX_BYTES_IN_MEMORY = 2**28  # of a text file's cells
BATCH_ROWS = 2**18
FOOTERS_KEPT = 8
NO_ROOM_ADVICE = "If there is no room, free some, or name another folder in the environment variable TMPDIR."


class ScratchFolder:
    """It is removed with this object, or at exit. A copy in another process does not remove it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="pulse-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a table."""

    store: pa.Table | Path
    n_rows: int
    fields: Mapping[str, str | range]  # the store's name for each column that it has, or the values of an index
    constants: Mapping[str, str | None] = field(default_factory=dict)  # of a partition
    scratch: ScratchFolder | None = None

    def batches(self, name: str, rows: range) -> Iterator[pa.Array]:
        column = self.fields.get(name)
        if column is None:
            yield pa.repeat(pa.scalar(self.constants.get(name), pa.string()), len(rows))
        elif isinstance(column, range):
            yield pa.array(column[rows.start : rows.stop], pa.int64())
        elif isinstance(self.store, pa.Table):
            yield from self.store[column][rows.start : rows.stop].chunks
        else:
            try:
                yield from self._from_file(column, rows)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
                raise ValueError(f"Cannot read {self.store}: {error}") from error

    def _from_file(self, column: str, rows: range) -> Iterator[pa.Array]:
        assert isinstance(self.store, Path)
        status = self.store.stat()
        footer, starts = _footer(self.store, (status.st_ino, status.st_size, status.st_mtime_ns))
        with pq.ParquetFile(self.store, metadata=footer, pre_buffer=False) as file:
            groups = range(np.searchsorted(starts, rows.start, "right") - 1, np.searchsorted(starts, rows.stop))
            position = starts[groups.start]
            for batch in file.iter_batches(BATCH_ROWS, groups, [column], use_threads=False):
                if position + len(batch) > rows.start:
                    yield batch[column][max(rows.start - position, 0) : rows.stop - position]
                position += len(batch)
                if position >= rows.stop:
                    return


@lru_cache(maxsize=FOOTERS_KEPT)
def _footer(path: Path, version: object) -> tuple[pq.FileMetaData, np.ndarray]:
    """A file's metadata, and the first row of each row group. A new `version` of the file misses the cache.

    Parsing it for each column of each chunk would take longer than reading them.
    """
    footer = pq.read_metadata(path)
    return footer, np.cumsum([0, *(footer.row_group(n).num_rows for n in range(footer.num_row_groups))])


def stored(blocks: Iterable[pa.Table], path: Path) -> list[Piece]:
    """The blocks of a file: in memory, or all in scratch files if they are too many."""
    is_large = path.stat().st_size > 2 * MAX_BYTES_IN_MEMORY  # memory that is filled in vain is not all given back
    pieces: list[Piece] = []
    scratch = None
    n_bytes = 0
    for block in filter(len, blocks):
        pieces.append(Piece(block, len(block), {name: name for name in block.column_names}))
        n_bytes += block.nbytes
        if is_large or n_bytes > MAX_BYTES_IN_MEMORY:
            scratch = scratch or ScratchFolder()
            pieces = [_on_disk(piece, scratch, number) for number, piece in enumerate(pieces)]
    return pieces


def _on_disk(piece: Piece, scratch: ScratchFolder, number: int) -> Piece:
    if piece.scratch:
        return piece
    path = scratch.path / f"{number}.parquet"
    try:
        pq.write_table(piece.store, path, write_statistics=False)
    except OSError as error:
        raise OSError(f"Cannot write a scratch file in {scratch.path.parent}: {error}. {NO_ROOM_ADVICE}") from error
    return Piece(path, piece.n_rows, piece.fields, scratch=scratch)
