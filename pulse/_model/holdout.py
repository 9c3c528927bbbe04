"""Losses of a rule set: on a log, and on a fold that a fresh fit leaves out."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from pulse._data.folds import Split, Splits
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._model.fitting import fit_rules
from pulse._model.preparing import Task
from pulse._rules.rule_set import HeldOut, RuleSet
from pulse._shards.labels import NoRowsError
from pulse._targets.classes import ClassTarget


def mean_loss(rule_set: RuleSet[Any], source: Source, workers: Workers, splits: Splits = ()) -> tuple[float, int]:
    """With the number of rows. A class that the fit never saw counts as probability 1 / (training rows + 1)."""
    total, n_rows, n_unseen = rule_set.loss(source, workers, splits)
    if n_rows + n_unseen == 0:
        raise NoRowsError("No row has a value for the target, so there is no loss.")
    surprise = math.log(rule_set.class_counts.sum() + 1)
    if n_unseen:
        message = f"{n_unseen:,} rows have a target value that the fit never saw. Each counts as {surprise:.2f} nats."
        warnings.warn(message, stacklevel=3)
    return (total + n_unseen * surprise) / (n_rows + n_unseen), n_rows + n_unseen


def held_out(task: Task, fold: int) -> HeldOut | None:
    """None if the other folds have only one class."""
    rule_set = fit_rules(replace(task, splits=(Split(fold, inside=False),))).rule_set
    if isinstance(rule_set.target, ClassTarget) and np.count_nonzero(rule_set.class_counts) < 2:
        return None
    inside = (Split(fold, inside=True),)
    loss, n_rows = mean_loss(rule_set, task.source, task.workers, inside)
    base_rate_loss, _ = mean_loss(rule_set.base_rate(), task.source, task.workers, inside)
    return HeldOut(n_rows, loss, base_rate_loss)
