"""Saved models: safetensors with versioned JSON metadata, so that loading runs no code."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from swar._io.atomic import PathLike, replacing
from swar._io.damage import one_line, require, restoring

MAX_HEADER_BYTES = 50_000_000  # all but the arrays' numbers. A U-Tree of 2,000 leaves took 16 MB
_LENGTH_BYTES = 8  # a file begins with its header's length


@dataclass(frozen=True)
class Archive:
    kind: str
    version: int
    content: dict[str, Any]
    arrays: dict[str, np.ndarray]


def save_archive(path: PathLike, archive: Archive) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in archive.arrays.items()}
    content = json.dumps(archive.content, default=_plain)
    metadata = {
        "kind": archive.kind,
        "version": str(archive.version),
        "content": content,
        "sha256": _digest(content, arrays),
    }
    too_large = ValueError(
        f"Cannot save {path}: its header would pass the limit of {MAX_HEADER_BYTES:,} bytes. Nothing was written. "
        "Keep fewer symbols, rules or metadata, or close a stream's finished episodes."
    )
    if len(content) > MAX_HEADER_BYTES:  # safetensors would refuse a far larger one in its own words
        raise too_large
    whole = safetensors.numpy.save(arrays, metadata)
    if _header_length(whole) > MAX_HEADER_BYTES:
        raise too_large
    with replacing(path) as scratch:
        scratch.write_bytes(whole)


def load_archive(path: PathLike, newest: Mapping[str, int]) -> Archive:
    """Open a file of one of the kinds in `newest`, which gives the last format version known for each."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    with open(path, "rb") as start:
        if _header_length(start.read(_LENGTH_BYTES)) > MAX_HEADER_BYTES:
            raise ValueError(
                f"{path} is damaged, or is not a swar-pulse model: "
                f"its header passes the limit of {MAX_HEADER_BYTES:,} bytes."
            )
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        kind = metadata["kind"]
        version = int(metadata["version"])
        content = metadata["content"]
    except (safetensors.SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not a swar-pulse model.") from error
    if kind not in newest:
        raise ValueError(f"{path} holds a {one_line(kind)}, not a {' or '.join(newest)}.")
    if version > newest[kind]:
        raise ValueError(f"{path} has format {version}; this release reads up to {newest[kind]}. Upgrade swar-pulse.")
    with restoring(path):
        require(version > 0, f"there is no format {version}")
        require(metadata.get("sha256") == _digest(content, arrays), "its checksum does not match")
        return Archive(kind, version, json.loads(content), arrays)


def _header_length(start: bytes) -> int:
    return int.from_bytes(start[:_LENGTH_BYTES], "little")


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"Cannot save {value!r}: JSON holds no {type(value).__name__}.")


def _digest(content: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(content.encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
