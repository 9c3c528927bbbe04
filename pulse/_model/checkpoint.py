"""Lets an interrupted fit go on from its last round."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pulse._data.alphabet import STARTS
from pulse._data.scalars import WindowFunction
from pulse._data.source import Source
from pulse._model.preparing import Task
from pulse._rules.rule_set import RuleSet
from pulse._rules.storage import VERSION, from_archive, to_archive
from pulse._targets.target import Target
from swar._io.archive import load_archive, save_archive
from swar._io.atomic import PathLike, check_writable
from swar._io.damage import require, require_fields, restoring
from swar._io.names import as_names

KIND = "pulse checkpoint"


class Checkpoint:
    """The rules after the last round, with the settings and the log that they belong to."""

    def __init__(
        self, path: PathLike, task: Task, saved_settings: Mapping[str, Any], target_type: type[Target]
    ) -> None:
        if task.settings.l1 == "cv":
            raise ValueError("l1='cv' runs many discoveries, and cannot be resumed. Leave out the checkpoint.")
        check_writable(path)
        self._path = Path(path)
        # The error below names the key that differs.
        self._identity = {**saved_settings, "log, or other columns of it": _fingerprint(task.source)}
        self.earlier: RuleSet[Any] | None = None
        if self._path.exists():
            archive = load_archive(path, {KIND: VERSION})
            with restoring(path):
                require_fields(archive.content, settings=dict)
            for name, value in self._identity.items():
                if archive.content["settings"].get(name) != value:
                    raise ValueError(f"{path} is of a fit with another {name}. Remove it, or name another file.")
            scalars = as_names(task.settings.scalars)
            functions = {each.name: each for each in scalars if isinstance(each, WindowFunction)}
            with restoring(path):
                self.earlier = from_archive(archive, target_type, functions)
                _require_channels_of(task.source, self.earlier)

    def write(self, rule_set: RuleSet[Any]) -> None:
        save_archive(self._path, to_archive(KIND, rule_set, self._identity))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


def _require_channels_of(source: Source, earlier: RuleSet[Any]) -> None:
    """The fit goes on with these alphabets, in place of those that it would learn."""
    for name, alphabet in earlier.alphabets.items():
        column = source.columns.get(name)
        if column is None:
            is_alike = alphabet == STARTS and name == source.schema.episode
        elif alphabet.numeric:
            is_alike = column.kind == "numeric"
        else:
            is_alike = column.kind == "symbol" and len(alphabet.labels) == len(column.symbol_counts())
        require(is_alike, f"the channel {name!r} is not that of its log")


def _fingerprint(source: Source) -> str:
    """Of what symbols and bins are learned from, since a resumed fit keeps those. It is the same for a log on disk."""
    schema = source.schema
    kinds = {name: column.kind for name, column in source.columns.items()}
    digest = hashlib.sha256(repr((source.n_steps, schema.episode, schema.time, schema.step, kinds)).encode())
    for column in source.columns.values():
        if column.kind == "numeric":
            sample = column.sample()
            digest.update(np.sort(sample[np.isfinite(sample)]).tobytes())
        elif column.kind == "symbol":
            digest.update(repr(list(column.symbol_counts().items())).encode())
    return digest.hexdigest()
