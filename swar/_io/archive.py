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
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, metadata))


def load_archive(path: PathLike, newest: Mapping[str, int]) -> Archive:
    """Open a file of one of the kinds in `newest`, which gives the last format version known for each."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        kind = metadata["kind"]
        version = int(metadata["version"])
        content = metadata["content"]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not a swar-pulse model.") from error
    if kind not in newest:
        raise ValueError(f"{path} holds a {kind}, not a {' or '.join(newest)}.")
    if version > newest[kind]:
        raise ValueError(f"{path} has format {version}; this release reads up to {newest[kind]}. Upgrade swar-pulse.")
    if metadata.get("sha256") != _digest(content, arrays):
        raise ValueError(f"{path} is damaged: its checksum does not match.")
    return Archive(kind, version, json.loads(content), arrays)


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
