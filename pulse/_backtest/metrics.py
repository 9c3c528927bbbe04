"""A backtest's scores, each beside that of a forecast which knows only the training part's average."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pulse._backtest.alarms import Alarms, count_alarms
from pulse._backtest.rows import ScoredRows, outcomes_of
from pulse._backtest.split import Split
from pulse._execution.workers import Workers
from pulse._rules.rule_set import RuleSet
from pulse._targets.number import NumericTarget

CALIBRATION_EDGES = (0, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 1)  # finer near 0, where forecasts of rare events lie


@dataclass(frozen=True)
class Band:
    """The rows whose chance is at least `low`, and below `high` unless that is 1."""

    low: float
    high: float
    rows: int
    forecast: float
    observed: float


@dataclass(frozen=True)
class TwoClassScores:
    """Of the class that rules speak of. The areas are None if the scored rows all have it, or none has."""

    base_rate: float  # among the scored rows, and so the PR-AUC of guessing
    training_base_rate: float
    pr_auc: float | None
    roc_auc: float | None
    brier: float
    base_rate_brier: float
    calibration: list[Band]
    alarms: Alarms


@dataclass(frozen=True)
class AgainstRest:
    label: Any
    rows: int
    pr_auc: float | None
    roc_auc: float | None


@dataclass(frozen=True)
class ManyClassScores:
    log_loss: float
    base_rate_log_loss: float
    accuracy: float
    base_rate_accuracy: float  # of always naming training's commonest class
    roc_auc: float | None  # the mean of the classes' own
    classes: list[AgainstRest]
    rows_of_new_classes: int


@dataclass(frozen=True)
class NumberScores:
    training_mean: float
    rmse: float
    mean_rmse: float  # of always forecasting that mean
    mae: float
    mean_mae: float  # likewise


@dataclass(frozen=True)
class Backtest:
    split: Split
    rows: ScoredRows
    scores: TwoClassScores | ManyClassScores | NumberScores

    @classmethod
    def of(cls, rule_set: RuleSet[Any], split: Split, threshold: float, workers: Workers) -> Self:
        rows = ScoredRows.of(rule_set, split, workers)
        if isinstance(rule_set.target, NumericTarget):
            target = rule_set.target_on(split.training, workers)
            _, numbers = outcomes_of(target, rule_set.untied(split.training), workers)
            return cls(split, rows, _number_scores(rows, float(numbers.mean())))
        if rule_set.target.n_classes == 2:
            return cls(split, rows, _two_class_scores(rows, rule_set, threshold))
        return cls(split, rows, _many_class_scores(rows, rule_set))

    @property
    def beats_a_constant(self) -> bool:
        """Whether its forecasts had a lower error than training's base rate, or its mean, would have had."""
        scores = self.scores
        if isinstance(scores, TwoClassScores):
            return scores.brier < scores.base_rate_brier
        if isinstance(scores, ManyClassScores):
            return scores.log_loss < scores.base_rate_log_loss
        return scores.rmse < scores.mean_rmse


def calibration(is_positive: np.ndarray, chances: np.ndarray) -> list[Band]:
    """Only the bands that have rows."""
    numbers = np.digitize(chances, CALIBRATION_EDGES[1:-1])
    bands = []
    for number in np.unique(numbers):
        is_inside = numbers == number
        low, high = CALIBRATION_EDGES[number : number + 2]
        forecast = float(chances[is_inside].mean())
        bands.append(Band(low, high, int(is_inside.sum()), forecast, float(is_positive[is_inside].mean())))
    return bands


def _two_class_scores(rows: ScoredRows, rule_set: RuleSet[Any], threshold: float) -> TwoClassScores:
    from sklearn.metrics import brier_score_loss  # slow to import

    focus = rule_set.target.focus
    is_positive = rows.outcomes == focus
    chances = rows.predictions[:, focus]
    training_rate = float(rule_set.class_counts[focus] / rule_set.class_counts.sum())
    pr_auc, roc_auc = _areas(is_positive, chances)
    return TwoClassScores(
        base_rate=float(is_positive.mean()),
        training_base_rate=training_rate,
        pr_auc=pr_auc,
        roc_auc=roc_auc,
        brier=float(brier_score_loss(is_positive, chances, pos_label=True)),
        base_rate_brier=float(brier_score_loss(is_positive, np.full(len(chances), training_rate), pos_label=True)),
        calibration=calibration(is_positive, chances),
        alarms=count_alarms(rows, focus, threshold, by_episode=bool(rule_set.outcome_attributes)),
    )


def _many_class_scores(rows: ScoredRows, rule_set: RuleSet[Any]) -> ManyClassScores:
    from sklearn.metrics import accuracy_score, log_loss  # slow to import

    counts = rule_set.class_counts
    classes = rows.outcomes
    is_new = classes < 0

    def loss(chances_of_what_came: np.ndarray) -> float:
        """A class that training never saw counts as in `CRF.log_loss`."""
        chances = np.where(is_new, 1 / (counts.sum() + 1), chances_of_what_came)
        return float(log_loss(np.ones(len(chances)), chances, labels=[0, 1]))

    against_rest = [
        AgainstRest(label, int(np.sum(classes == number)), *_areas(classes == number, rows.predictions[:, number]))
        for number, label in enumerate(rule_set.target.labels)
    ]
    areas = [each.roc_auc for each in against_rest if each.roc_auc is not None]
    return ManyClassScores(
        log_loss=loss(rows.predictions[np.arange(len(classes)), classes.clip(0)]),
        base_rate_log_loss=loss(counts[classes.clip(0)] / counts.sum()),
        accuracy=float(accuracy_score(classes, rows.predictions.argmax(axis=1))),
        base_rate_accuracy=float(np.mean(classes == counts.argmax())),
        roc_auc=float(np.mean(areas)) if areas else None,
        classes=against_rest,
        rows_of_new_classes=int(is_new.sum()),
    )


def _number_scores(rows: ScoredRows, training_mean: float) -> NumberScores:
    from sklearn.metrics import mean_absolute_error, root_mean_squared_error  # slow to import

    constant = np.full(len(rows.outcomes), training_mean)
    return NumberScores(
        training_mean=training_mean,
        rmse=float(root_mean_squared_error(rows.outcomes, rows.predictions)),
        mean_rmse=float(root_mean_squared_error(rows.outcomes, constant)),
        mae=float(mean_absolute_error(rows.outcomes, rows.predictions)),
        mean_mae=float(mean_absolute_error(rows.outcomes, constant)),
    )


def _areas(is_positive: np.ndarray, chances: np.ndarray) -> tuple[float | None, float | None]:
    """Under the precision-recall curve and the ROC curve."""
    from sklearn.metrics import average_precision_score, roc_auc_score  # slow to import

    if is_positive.all() or not is_positive.any():
        return None, None
    return float(average_precision_score(is_positive, chances)), float(roc_auc_score(is_positive, chances))
