"""Opens a text file, which may be compressed."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import pyarrow as pa

BLOCK_CHARACTERS = 2**23  # are parsed at once
BYTE_ORDER_MARK = "\ufeff"
CODECS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}


@contextlib.contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with (
            pa.input_stream(path.open("rb"), CODECS.get(path.suffix.lower())) as stream,
            io.TextIOWrapper(stream, encoding, newline="") as file,
        ):
            yield file
    except UnicodeError as error:
        raise not_text_error(path, encoding) from error
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error}") from error


def not_text_error(path: Path, encoding: str) -> ValueError:
    return ValueError(
        f"{path} is not {encoding} text. It may not be a table in a known format: CSV, JSON, Parquet, Excel or XES. "
        "If it is text, name its encoding with --encoding (encoding=), such as cp1252 or utf-16."
    )
