"""One or many Parquet files as one table."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from swar._io.frames import index_of
from swar._io.names import listed
from swar._io.pieces import Piece
from swar._io.tables import TableFile, held

WILDCARD = re.compile(r"[*?[]")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: Path) -> bool:
    """Some writers add the codec to the name, though it applies inside the file."""
    return bool(re.search(r"\.(parquet|parq|pq)(\.(gzip|gz|snappy|zstd|zst))?$", path.name.lower()))


def open_parquet(paths: Sequence[Path], partitioned: bool = False) -> TableFile:
    """If they are `partitioned`, folders such as `site=north` in their paths are columns too."""
    pieces = []
    declared: dict[str, dict[pa.DataType, str]] = {}
    indexes: set[str] = set()
    names: list[str] = []
    for path in paths:
        try:
            with pq.ParquetFile(path) as file:
                schema = file.schema_arrow
                n_rows = file.metadata.num_rows
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"Cannot read {path}: {error}") from error
        index = index_of(schema, n_rows)
        indexes.update(index)
        fields = [name for name in schema.names if name not in index.values()]
        folders = {
            key: value for key, value in _partition_of(path, schema).items() if partitioned and key not in fields
        }
        own_names = [*fields, *index, *(key for key in folders if key not in index)]
        names = names or own_names
        if set(own_names) - indexes != set(names) - indexes:
            raise ValueError(f"{path} has the columns {listed(own_names)}, but {paths[0]} has {listed(names)}.")
        stored = {name: name for name in fields} | index
        types = dict(zip(schema.names, schema.types, strict=True))
        kinds = {name: pa.int64() if isinstance(field, range) else types[field] for name, field in stored.items()}
        text_folders = dict.fromkeys(_text_in_pandas(schema) & folders.keys(), pa.string())
        for name, kind in (text_folders | kinds).items():
            declared.setdefault(name, {}).setdefault(kind, str(path))
        pieces.append(Piece(path.absolute(), n_rows, stored, folders))
    return TableFile(paths, names, held(pieces), declared, indexes)


def open_parquet_folder(path: Path) -> TableFile:
    """A folder or a glob, in the order of the files' names."""
    root = path if path.is_dir() else next(parent for parent in path.parents if not WILDCARD.search(str(parent)))
    found = map(Path, glob.glob(f"{glob.escape(str(path))}/**/*" if path.is_dir() else str(path), recursive=True))
    folders = {each: each.relative_to(root).parent.parts for each in found if is_parquet(each) and each.is_file()}
    files = [each for each, names in folders.items() if not any(map(_is_writers_folder, names))]
    if not files:
        raise FileNotFoundError(f"{path} has no Parquet file. Several files are read as one only in that format.")
    is_partitioned = any("=" in name for each in files for name in folders[each])
    return open_parquet(sorted(files, key=_natural_order), is_partitioned)


def _partition_of(path: Path, schema: pa.Schema) -> dict[str, str | None]:
    no_value = [_NO_PARTITION] if schema.pandas_metadata else [_NO_PARTITION, "NULL"]  # as DuckDB has written it
    pairs = [folder.split("=", 1) for folder in path.absolute().parent.parts if "=" in folder]
    return {unquote(key): None if value in no_value else unquote(value) for key, value in pairs}


def _text_in_pandas(schema: pa.Schema) -> set[str]:
    """pandas notes the types of the columns that it has made folders of."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    return {
        each["name"] for each in columns if each["pandas_type"] == "unicode" or each["numpy_type"].startswith("str")
    }


def _is_writers_folder(name: str) -> bool:
    """In folders such as _temporary, Spark and its kin keep unfinished copies and their own records."""
    return name.startswith("_") and "=" not in name


def _natural_order(path: Path) -> list[Any]:
    """part-2 comes before part-10."""
    pieces = re.split(r"([0-9]+)", str(path))  # text and digits in turn
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
