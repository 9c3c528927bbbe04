"""The squared error on a history, in the form that the searches take."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self, cast

import numpy as np

from pulse._data.source import find_channel
from pulse._limits import MAX_LINEAR_FEATURES
from pulse._model.preparing import Task
from pulse._regression.loss import SquaredError
from pulse._search.problem import Key, Problem
from pulse._shards.event_encoding import Untied
from pulse._shards.labels import Labels
from pulse._targets.number import NumericTarget
from pulse._targets.spans import TotalTarget
from swar._io.names import as_names, listed


class RegressionProblem(Problem):
    @classmethod
    def prepare(cls, task: Task) -> Self:
        source = task.source
        target: NumericTarget
        if outlook := task.outlook(is_numeric=True):
            log, basis = task.encode(outlook.channels)
            target = TotalTarget.of(outlook, source.schema.step).on(cast(Untied, log.chunks), task.workers)
            target = target.standardised(source, task.workers, task.splits)
        else:
            if len(names := as_names(task.target)) != 1:
                raise ValueError(f"A Regressor predicts one channel, not {listed(names)}.")
            target = NumericTarget(find_channel(source, names[0])).standardised(source, task.workers, task.splits)
            log, basis = task.encode(target.channels)
        settings = replace(task.settings, max_features=min(task.settings.max_features, MAX_LINEAR_FEATURES))
        return cls(Labels(log, target, task.splits), basis, target.terms, settings)

    @property
    def unit(self) -> float:
        return cast(NumericTarget, self.labels.outcome).scale

    def intercepts(self) -> np.ndarray:
        return self.loss([]).solve(np.zeros(1), np.zeros(1), 0)[0]

    def loss(self, keys: Sequence[Key], ridge: float = 0) -> SquaredError:
        return SquaredError(self.labels, keys)
