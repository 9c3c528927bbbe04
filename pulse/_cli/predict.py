"""`pulse predict`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

from pulse._cli.options import AttributesFile, Logs, Model, Text, Threads, TimeUnit
from pulse._cli.saved_model import read_model_and_log
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._report.question import Question
from pulse._rules.rule_set import RuleSet
from swar._io.atomic import replacing
from swar._io.csv_output import csv_text
from swar._io.terminal import Decimal, Encoding, Missing, Skip, TimeFormat, notices


def predict(
    model: Model,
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
    rule_set, source = read_model_and_log(
        model,
        logs,
        out=out,
        attributes=attributes,
        time_unit=time_unit,
        time_format=time_format,
        text=text,
        missing=missing,
        encoding=encoding,
        decimal=decimal,
        skip=skip,
    )
    pieces = _csv_pieces(rule_set, source, threads)
    if out is None:
        sys.stdout.writelines(pieces)
        return
    with replacing(out) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)
    notices.print(f"Wrote {source.n_steps:,} rows to {out}.")


def _csv_pieces(rule_set: RuleSet[Any], source: Source, threads: int | None) -> Iterator[str]:
    """A chunk at a time, since a log on disk may have more predictions than memory holds."""
    workers = Workers(threads)
    if source.in_memory:
        results = iter([_table(rule_set, rule_set.predict(source, workers))])
    else:
        shards = rule_set.predictions_by_shard(source, workers)
        results = source.in_input_order(_table(rule_set, each) for each in shards)
    for number, columns in enumerate(zip(source.indexes(), results, strict=True)):
        yield csv_text(pd.concat(columns, axis=1), header=number == 0)


def _table(rule_set: RuleSet[Any], predictions: np.ndarray) -> pd.DataFrame:
    columns = Question(rule_set).columns()
    return pd.DataFrame(predictions.reshape(len(predictions), -1)[:, list(columns)], columns=list(columns.values()))
