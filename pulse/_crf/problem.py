"""The CRF's likelihood on a history, in the form that the searches take."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Self, cast

import numpy as np

from pulse._crf.elimination import eliminate
from pulse._crf.intervals import likelihood_intervals
from pulse._crf.likelihood import Likelihood
from pulse._crf.residuals import residuals, sparse_residuals
from pulse._crf.sparse_softmax import has_many_classes
from pulse._data.source import find_channel
from pulse._model.preparing import Task
from pulse._search.problem import Key, Problem
from pulse._shards.censoring import are_censored, without_last_steps
from pulse._shards.event_encoding import Untied
from pulse._shards.labels import Labels, NoRowsError
from pulse._shards.vectors import RowVectors
from pulse._targets.classes import ClassTarget, target_channels
from pulse._targets.outlook import Outlook
from pulse._targets.spans import OccurrenceTarget

MIN_SLOW_CLASSES = 500  # unless the search is sparse
MIN_CLASS_COUNT = 0.1  # keeps the first intercept of a class finite where a fold lacks it


class CRFLoss(Likelihood):
    """The likelihood, with all that a search and its review ask of a loss."""

    def value(self, x: np.ndarray) -> float:
        return self(x)[0]

    def gradients(self, x: np.ndarray, *, exact: bool) -> RowVectors:
        return self._residuals(x, variances=False, exact=exact)

    def scores(self, x: np.ndarray) -> tuple[RowVectors, np.ndarray]:
        variances = self.total(lambda softmax: softmax.term_variances(x))
        return self._residuals(x, variances=True, exact=False), variances

    def errors(self, x: np.ndarray) -> RowVectors:
        return self._residuals(x, variances=True, exact=True)

    def squared_error(self, x: np.ndarray) -> float:
        return float(self.total(lambda softmax: softmax.squared_error(x)))

    def intervals(self, x: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        return likelihood_intervals(self, x, spreads)

    def eliminate(self, x: np.ndarray, costs: np.ndarray, notes: dict[Key, float]) -> tuple[np.ndarray, float]:
        return eliminate(self, x, costs, notes)

    def _residuals(self, x: np.ndarray, *, variances: bool, exact: bool) -> RowVectors:
        return residuals(self, x, variances=variances, exact=exact)


class SparseCRFLoss(CRFLoss):
    """For thousands of classes, where the search needs no more of a candidate than its best term."""

    def _residuals(self, x: np.ndarray, *, variances: bool, exact: bool) -> RowVectors:
        return sparse_residuals(self, x, variances=variances)


class CRFProblem(Problem):
    @classmethod
    def prepare(cls, task: Task) -> Self:
        if outlook := task.outlook(is_numeric=False):
            return cls._for_a_span(task, outlook)
        source = task.source
        channels, _ = target_channels(task.target, partial(find_channel, source))
        numeric = [name for name in channels if source.columns[name].kind == "numeric"]
        if numeric and task.settings.with_thresholds:
            raise ValueError(f"With thresholds, {numeric[0]!r} has too many bins to be classes. Use pulse.Regressor.")
        log, basis = task.encode(channels)
        target = ClassTarget.learn(task.target, source, log.vocabulary.atoms.alphabets, task.workers, task.splits)
        adjustment = None
        is_next_event = target.event is not None and not task.settings.is_forecast
        if is_next_event and task.settings.is_rich and log.vocabulary.atoms.on_intervals:
            (is_censored,) = are_censored(log, [log.vocabulary.pack([log.vocabulary.ids([target.event_condition])])])
            adjustment = without_last_steps if is_censored else None
        problem = cls(Labels(log, target, task.splits, adjustment), basis, target.terms, task.settings)
        if target.n_classes >= MIN_SLOW_CLASSES and not problem._is_sparse:
            warnings.warn(
                f"With {target.n_classes:,} classes, this fit may take hours. Only one column as the target, a horizon "
                "in steps and exact conditions are fast with so many. Or name one value, as in COLUMN=VALUE.",
                stacklevel=2,
            )
        return problem

    @classmethod
    def _for_a_span(cls, task: Task, outlook: Outlook) -> Self:
        log, basis = task.encode(outlook.channels)
        target = OccurrenceTarget.of(outlook, task.source.schema.step).on(cast(Untied, log.chunks), task.workers)
        labels = Labels(log, target, task.splits)
        if not labels.n_rows:
            raise NoRowsError(f"No episode was observed for long enough to tell: {target.question}. Shorten the span.")
        if not labels.counts.all() and not task.splits:
            finding = f"row whose span was observed to its end has {target.question}"
            if labels.counts[1]:
                raise ValueError(f"Every {finding}. Name one kind of event, as in COLUMN=VALUE, or shorten the span.")
            raise ValueError(f"No {finding}. Use more of the log.")
        return cls(labels, basis, target.terms, task.settings)

    def intercepts(self) -> np.ndarray:
        log_counts = np.log(np.maximum(self.labels.counts, MIN_CLASS_COUNT))
        return log_counts - log_counts.mean()

    def loss(self, keys: Sequence[Key], ridge: float = 0) -> CRFLoss:
        kind = SparseCRFLoss if self._is_sparse else CRFLoss
        return kind(self.labels, self.terms, keys, ridge)

    @property
    def _is_sparse(self) -> bool:
        """Whether it has many classes, and searches only plain conditions on steps that count once each."""
        atoms = self.vocabulary.atoms
        needs_all_terms = self.settings.kinds or self.settings.certify or atoms.scalars or atoms.on_intervals
        counts_once = self.labels.n_distinct_rows == self.labels.n_rows
        return has_many_classes(self.terms) and counts_once and not needs_all_terms
