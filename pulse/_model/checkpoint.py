"""Lets an interrupted fit go on from its last round."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pulse._data.history import History
from pulse._data.scalars import WindowFunction
from pulse._model.fitted import Fitted
from pulse._model.storage import VERSION, from_archive, to_archive
from pulse._search.settings import Settings
from swar._io.archive import load_archive, save_archive
from swar._io.atomic import PathLike, check_writable
from swar._io.names import as_names

KIND = "pulse checkpoint"


class Checkpoint:
    """The rules after the last round, with the settings and the log that they belong to."""

    def __init__(
        self, path: PathLike, history: History, fit: Mapping[str, Any], settings: Settings, target_type: Any
    ) -> None:
        if settings.l1 == "cv":
            raise ValueError("l1='cv' runs many discoveries, and cannot be resumed. Leave out the checkpoint.")
        check_writable(path)
        fit = {**fit, "log, or other columns of it": _fingerprint(history)}
        self._path, self._fit, self.earlier = Path(path), fit, None
        if self._path.exists():
            archive = load_archive(path, {KIND: VERSION})
            if changed := [name for name, value in fit.items() if archive.content["settings"].get(name) != value]:
                raise ValueError(f"{path} is of a fit with another {changed[0]}. Remove it, or name another file.")
            functions = {each.name: each for each in as_names(settings.scalars) if isinstance(each, WindowFunction)}
            self.earlier = from_archive(archive, target_type, functions)

    def write(self, fitted: Fitted) -> None:
        save_archive(self._path, to_archive(KIND, fitted, self._fit))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


def _fingerprint(history: History) -> str:
    """Of what symbols and bins are learned from, since a resumed fit keeps those. It is the same for a log on disk."""
    digest = hashlib.sha256(repr((len(history), history.episode, history.time, history.step, history.kinds)).encode())
    for column in history._columns.values():
        if column.kind == "numeric":
            sample = column.sample()
            digest.update(np.sort(sample[np.isfinite(sample)]).tobytes())
        elif column.kind == "symbol":
            labels, counts = column.symbols.labels, column.symbols.counts
            digest.update(repr([(labels[code], counts.item(code)) for code in np.flatnonzero(counts)]).encode())
    return digest.hexdigest()
