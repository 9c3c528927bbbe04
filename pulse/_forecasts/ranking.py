"""Episodes in order of risk, each with the rules that set it apart."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pulse._conditions.predicate import parse
from pulse._data.moments import Moment
from pulse._forecasts.snapshot import Snapshot
from pulse._rules.rule_set import RuleSet
from pulse._rules.wording import conjunction_in_words
from pulse._targets.number import NumericTarget

MAX_REASONS = 3
MIN_UNUSUAL_SHARE = 0.1  # of a reason's contribution, above the mean. A rule that nearly always holds tells nothing
MIN_SHARE_OF_MAIN_REASON = 1 / 3  # a lesser rule would read as an equal, and send people after the wrong thing


class Reason(NamedTuple):
    rule: int  # its position in the rule set
    contribution: float  # to the logit of the episode's class against the others, or to its number
    above_mean: float


class RankedEpisode(NamedTuple):
    name: Any
    last_time: Moment | None
    risk: float  # the chance of its class, or its number
    class_number: int  # of two classes, the one that rules speak of; of more, the likeliest
    predictions: np.ndarray
    reasons: list[Reason]


@dataclass(frozen=True)
class Ranking:
    episodes: list[RankedEpisode]  # the highest risk first
    moment: Moment | None  # that of all forecasts, if they share one
    step_end: Moment | None  # on a clock that all share, the end of the last step seen

    @classmethod
    def of(cls, rule_set: RuleSet[Any], snapshot: Snapshot, is_listed: np.ndarray | None = None) -> Self:
        episodes = snapshot.episodes
        listed = np.arange(len(episodes.names)) if is_listed is None else np.flatnonzero(is_listed)
        predictions = snapshot.predictions.reshape(len(episodes.names), -1)
        classes = _classes(rule_set, predictions)
        risks = predictions[np.arange(len(classes)), classes]
        by_risk = listed[np.argsort(-risks[listed], kind="stable")]
        reasons = _reasons_of_each(rule_set, snapshot.activations[listed], classes[listed])
        reasons_by_episode = dict(zip(listed, reasons, strict=True))
        names = episodes.names.tolist()
        last_times = [None] * len(names) if episodes.last_times is None else pd.Series(episodes.last_times).tolist()
        ranked = [
            RankedEpisode(
                name=names[each],
                last_time=last_times[each],
                risk=float(risks[each]),
                class_number=int(classes[each]),
                predictions=predictions[each],
                reasons=reasons_by_episode[each],
            )
            for each in by_risk
        ]
        return cls(ranked, episodes.moment, _step_end(rule_set, snapshot))


def reasons_in_words(rule_set: RuleSet[Any], snapshot: Snapshot) -> list[tuple[str, ...]]:
    """Those of each episode, in the snapshot's order."""
    predictions = snapshot.predictions.reshape(len(snapshot.episodes.names), -1)
    of_each = _reasons_of_each(rule_set, snapshot.activations, _classes(rule_set, predictions))
    words = [reason_in_words(rule_set, rule) for rule in range(len(rule_set.rules))]
    return [tuple(words[reason.rule] for reason in reasons) for reasons in of_each]


def reason_in_words(rule_set: RuleSet[Any], rule: int) -> str:
    return conjunction_in_words(rule_set.rules[rule].conditions, rule_set.schema.step)


def _reasons_of_each(rule_set: RuleSet[Any], activations: np.ndarray, classes: np.ndarray) -> list[list[Reason]]:
    """Why each of these episodes is of its class, compared with the others."""
    weights = _weights_against_the_rest(rule_set)
    usual = _mean_activations(rule_set, activations)
    events = [{parse(each).event.statement() for each in rule.conditions} for rule in rule_set.rules]
    return [_reasons(row, usual, weights[:, number], events) for row, number in zip(activations, classes, strict=True)]


def _classes(rule_set: RuleSet[Any], predictions: np.ndarray) -> np.ndarray:
    if rule_set.target.n_classes == 2:
        return np.full(len(predictions), rule_set.target.focus)
    return predictions.argmax(axis=1)


def _weights_against_the_rest(rule_set: RuleSet[Any]) -> np.ndarray:
    """rules x classes. A rule that lowers the other classes speaks for this one."""
    weights = rule_set.weights.toarray()
    if isinstance(rule_set.target, NumericTarget):
        return weights
    return weights - (weights.sum(axis=1, keepdims=True) - weights) / max(weights.shape[1] - 1, 1)


def _mean_activations(rule_set: RuleSet[Any], activations: np.ndarray) -> np.ndarray:
    """Training counts as one more episode, so that a log of a single episode has reasons too."""
    in_training = np.array([rule.support for rule in rule_set.rules]) / rule_set.class_counts.sum()
    return (activations.sum(axis=0) + in_training) / (len(activations) + 1)


def _reasons(activations: np.ndarray, usual: np.ndarray, weights: np.ndarray, events: list[set[str]]) -> list[Reason]:
    """`events` are those that each rule is about. A reason must name one that no stronger reason does."""
    contributions = activations * weights
    above_mean = contributions - usual * weights
    telling = np.flatnonzero((contributions > 0) & (above_mean > MIN_UNUSUAL_SHARE * contributions))
    strongest: list[int] = []
    named: set[str] = set()
    for rule in telling[np.argsort(-above_mean[telling], kind="stable")]:
        if len(strongest) < MAX_REASONS and not events[rule] <= named:
            strongest.append(rule)
            named |= events[rule]
    return [
        Reason(int(rule), float(contributions[rule]), float(above_mean[rule]))
        for rule in strongest
        if above_mean[rule] >= MIN_SHARE_OF_MAIN_REASON * above_mean[strongest[0]]
    ]


def _step_end(rule_set: RuleSet[Any], snapshot: Snapshot) -> Moment | None:
    step = rule_set.schema.step
    moment = snapshot.episodes.moment
    if step is None or moment is None:
        return None
    elapsed = (int(snapshot.episodes.now.min()) + 1) * step
    return pd.Timestamp(0) + elapsed if isinstance(moment, pd.Timestamp) else elapsed
