"""`pulse predict`."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pulse._cli.saved_model import read_model_and_log
from pulse._cli.signatures import PredictOptions
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._report.question import Question
from pulse._rules.likeliest import classes_and_probabilities, likeliest_link
from pulse._rules.rule_set import RuleSet
from swar._io.atomic import replacing
from swar._io.csv_output import csv_text
from swar._io.terminal import notices


def predict(options: PredictOptions) -> None:
    rule_set, source = read_model_and_log(options)
    is_for_terminal = options.out is None and sys.stdout.isatty()
    if options.top and Question(rule_set).is_number:
        raise ValueError("--top picks among classes, and this model predicts a number.")
    pieces = _csv_pieces(rule_set, source, options, is_for_terminal)
    if options.out is None:
        sys.stdout.writelines(pieces)
        return
    with replacing(options.out) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)
    notices.print(f"Wrote {source.n_steps:,} rows to {options.out}.")


def _csv_pieces(
    rule_set: RuleSet[Any], source: Source, options: PredictOptions, is_for_terminal: bool
) -> Iterator[str]:
    """A chunk at a time, since a log on disk may have more predictions than memory holds."""
    workers = Workers(options.threads)
    link = likeliest_link(options.top) if options.top else None
    table = _table_of_likeliest if options.top else _table
    if source.in_memory:
        results = iter([table(rule_set, rule_set.predict(source, workers, link))])
    else:
        shards = rule_set.predictions_by_shard(source, workers, link)
        results = source.in_input_order(table(rule_set, each) for each in shards)
    for number, columns in enumerate(zip(source.indexes(), results, strict=True)):
        yield csv_text(pd.concat(columns, axis=1), header=number == 0, is_for_terminal=is_for_terminal)


def _table(rule_set: RuleSet[Any], predictions: np.ndarray) -> pd.DataFrame:
    columns = Question(rule_set).columns()
    return pd.DataFrame(predictions.reshape(len(predictions), -1)[:, list(columns)], columns=list(columns.values()))


def _table_of_likeliest(rule_set: RuleSet[Any], linked: np.ndarray) -> pd.DataFrame:
    labels = rule_set.target.labels
    if isinstance(labels[0], tuple):  # of several channels
        labels = list(map(Question(rule_set).class_name, range(len(labels))))
    classes, probabilities = classes_and_probabilities(linked, labels)
    columns = {}
    for rank in range(classes.shape[1]):
        columns[f"class {rank + 1}"] = classes[:, rank]
        columns[f"probability {rank + 1}"] = probabilities[:, rank]
    return pd.DataFrame(columns)
