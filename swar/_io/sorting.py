"""Sorts rows that memory does not hold into a scratch file, with DuckDB."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from swar._io.database import open_database
from swar._io.pieces import BATCH_ROWS, NO_ROOM_ADVICE, Piece, ScratchFolder
from swar._io.tables import ColumnType, Table

GIVEN_ROW = "\0row as given"  # no column of a user is called so
_LEAST_MEGABYTES = 256
_MEGABYTES_PER_COLUMN = 4  # with less, DuckDB fails to merge wide rows
_BLOCK_CELLS = 2**23


def block_rows(n_columns: int) -> int:
    """How many rows to hand over at once."""
    return max(min(_BLOCK_CELLS // n_columns, BATCH_ROWS), 2_048)


def sorted_table(
    blocks: Iterable[Mapping[str, pa.ChunkedArray]], types: Mapping[str, ColumnType], keys: Sequence[str]
) -> Table:
    """By the `keys`, of which text goes by length first, and with each row's old number. A block may lack columns."""
    import duckdb

    types = {**types, GIVEN_ROW: ColumnType(pa.int64())}
    fields = {name: f"c{position}" for position, name in enumerate(types)}  # so that no user's name enters a query
    schema = pa.schema({fields[name]: _stored_type(each.kind) for name, each in types.items()})

    def numbered() -> Iterable[pa.RecordBatch]:
        first = 0
        for block in blocks:
            n_rows = len(next(iter(block.values())))
            columns = {**block, GIVEN_ROW: pa.array(np.arange(first, first + n_rows))}
            filled = {name: cells for name, cells in columns.items() if cells.null_count < n_rows}
            cells = [
                filled[name].cast(each.kind) if name in filled else pa.nulls(n_rows) for name, each in types.items()
            ]
            yield from pa.table(cells, schema.names).cast(schema).to_batches()
            first += n_rows

    order = [f"length({fields[key]}), {fields[key]}" if types[key].kind == pa.string() else fields[key] for key in keys]
    memory = f"{max(_LEAST_MEGABYTES, _MEGABYTES_PER_COLUMN * len(types))}MB"
    scratch = ScratchFolder()
    path = scratch.path / "sorted.parquet"
    try:
        with open_database(memory_limit=memory, threads=1, temp_directory=str(scratch.path)) as database:
            rows = database.from_arrow(pa.RecordBatchReader.from_batches(schema, numbered()))
            rows.order(", ".join([*order, fields[GIVEN_ROW]])).write_parquet(
                str(path), row_group_size=block_rows(len(types))
            )
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise OSError(f"Cannot sort the log in {scratch.path.parent}: {cause} {NO_ROOM_ADVICE}") from error
    piece = Piece(path, pq.read_metadata(path).num_rows, fields, scratch=scratch)
    return Table([piece], types)


def _stored_type(kind: pa.DataType) -> pa.DataType:
    """DuckDB would change the units and zones of times, and lacks the longest decimals."""
    if isinstance(kind, pa.BaseExtensionType):
        return kind.storage_type
    if pa.types.is_decimal256(kind):
        return pa.string()
    return pa.int64() if pa.types.is_temporal(kind) and kind.bit_width == 64 else kind
