"""Finished trials in a folder, as a small JSON file each."""

import json
import re
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from swar._comparison.fingerprint import fingerprint, table_fingerprint
from swar._comparison.plan import Plan
from swar._comparison.trials import Outcome, Trial
from swar._io.atomic import PathLike, replacing

_PACKAGES = ("swar-pulse", "scikit-learn")  # they hold the judges
_MAX_NAME_LENGTH = 40


class Store:
    """A file is named for its selector, and for a hash of all that its result depends on."""

    def __init__(self, folder: PathLike, plan: Plan) -> None:
        self._folder = Path(folder)
        if self._folder.is_file():
            raise NotADirectoryError(f"Cannot keep results in {folder}: it is a file. Give a folder.")
        self._folder.mkdir(parents=True, exist_ok=True)
        versions = [version(package) for package in _PACKAGES]
        tables = {name: table_fingerprint(table) for name, table in plan.tables.items()}
        self._fingerprints = {
            (table, name): fingerprint([versions, tables[table], selector, plan.scorings[table], plan.seed])
            for (table, name), selector in plan.selectors.items()
        }

    def read(self, trial: Trial) -> Outcome | None:
        try:
            return Outcome(**json.loads(self._path(trial).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):  # a damaged file's trial is run again
            return None

    def write(self, trial: Trial, outcome: Outcome) -> None:
        with replacing(self._path(trial)) as scratch:
            scratch.write_text(json.dumps(asdict(outcome)))

    def _path(self, trial: Trial) -> Path:
        name = re.sub(r"[^A-Za-z0-9-]", "_", str(trial.selector))[:_MAX_NAME_LENGTH]
        key = fingerprint([self._fingerprints[trial.table, trial.selector], trial.size, trial.fold])
        return self._folder / f"{name}.{key}.json"
