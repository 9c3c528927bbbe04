"""`pulse predict`."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

from pulse._cli import report
from pulse._cli.options import AttributesFile, Logs, Text, Threads, TimeUnit
from pulse._crf.model import CRF
from pulse._data.files import LogFiles
from pulse._data.history import history_from, source_of
from pulse._data.source import Source
from pulse._data.times import check_time_unit
from pulse._execution.workers import Workers
from pulse._loading import load
from pulse._model.estimator import rule_set_of
from pulse._regression.model import Regressor
from pulse._rules.rule_set import RuleSet
from pulse._targets.classes import ClassTarget
from pulse._targets.number import NumericTarget
from swar._io.atomic import check_outputs, replacing
from swar._io.names import has_column, listed
from swar._io.tables import csv_text
from swar._io.terminal import Decimal, Encoding, Missing, Skip, TimeFormat, notices


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From pulse discover --save.")],
    logs: Logs,
    out: Annotated[Path | None, typer.Option(help="The CSV file to write; by default, standard output.")] = None,
    attributes: AttributesFile = None,
    time_unit: TimeUnit = None,
    threads: Threads = None,
    text: Text = None,
    time_format: TimeFormat = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = ".",
    skip: Skip = None,
    missing: Missing = None,
) -> None:
    """Write each row's class probabilities or number. The log needs the model's episode and time, and what it uses."""
    loaded = load(model)
    if not isinstance(loaded, CRF | Regressor):
        raise ValueError(f"{model} holds a pulse.{type(loaded).__name__}, not a model from pulse discover.")
    rule_set = rule_set_of(loaded)
    schema = rule_set.schema
    schema = replace(schema, time_format=time_format or schema.time_format, time_unit=time_unit or schema.time_unit)
    check_time_unit(time_unit)
    episode, time = (None if name is None else str(name) for name in (schema.episode, schema.time))
    missing = [*schema.missing, *(missing or ())]
    files = LogFiles(logs, episode, time, attributes, encoding=encoding, decimal=decimal, skip=skip, missing=missing)
    check_outputs([model, *files.paths], out)
    _require_attributes(rule_set, files)
    names = {files.match(str(name)): name for name in rule_set.channels_used}
    used = {found: rule_set.alphabets[name] for found, name in names.items() if name in rule_set.alphabets}
    # With no rules, any other column serves to count the rows.
    channels = list(names) or [name for name in files.names if name not in (files.episode, files.time)][:1]
    text = [*(text or ()), *(name for name in channels if not names or (name in used and used[name].has_text))]
    history = history_from(files, schema, channels, {}, text)
    report.warn_of_unseen_values(history, used)
    pieces = _csv_pieces(rule_set, source_of(history), threads)
    if out is None:
        sys.stdout.writelines(pieces)
        return
    with replacing(out) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)
    notices.print(f"Wrote {len(history):,} rows to {out}.")


def _require_attributes(rule_set: RuleSet[Any], files: LogFiles) -> None:
    used = [name for name in rule_set.channels_used if name in rule_set.schema.attributes]
    if absent := [name for name in used if not has_column(name, files.attribute_names)]:
        raise ValueError(
            f"The model's rules use the attributes {listed(absent)}. Give a table that has them with --attributes."
        )


def _csv_pieces(rule_set: RuleSet[Any], source: Source, threads: int | None) -> Iterator[str]:
    """A chunk at a time, since a log on disk may have more predictions than memory holds."""
    workers = Workers(threads)
    if source.in_memory:
        results = iter([_table(rule_set.target, rule_set.predict(source, workers))])
    else:
        shards = rule_set.predictions_by_shard(source, workers)
        results = source.in_input_order(_table(rule_set.target, each) for each in shards)
    for number, columns in enumerate(zip(source.indexes(), results, strict=True)):
        yield csv_text(pd.concat(columns, axis=1), header=number == 0)


def _table(target: ClassTarget | NumericTarget, predictions: np.ndarray) -> pd.DataFrame:
    if isinstance(target, NumericTarget):
        return pd.DataFrame({f"predicted {target.name}": predictions})
    names = target.channels
    if target.event is not None:
        event = target.alphabets[names[0]].labels[target.event]
        return pd.DataFrame({f"P({names[0]}={event})": predictions[:, 1]})
    values = target.labels if len(names) > 1 else [(label,) for label in target.labels]
    outcomes = [", ".join(f"{name}={value}" for name, value in zip(names, row, strict=True)) for row in values]
    return pd.DataFrame(predictions, columns=[f"P({outcome})" for outcome in outcomes])
