"""What `--json` prints for a fit and for a forecast."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from pulse._backtest.metrics import Backtest
from pulse._conditions.predicate import lag_to_json, parse
from pulse._crf.model import CRF
from pulse._data.source import Source
from pulse._data.timescale import EPISODE
from pulse._features import Conjunction, Rule
from pulse._forecasts.ranking import RankedEpisode, Ranking
from pulse._model.estimator import rule_set_of
from pulse._regression.model import Regressor
from pulse._report.log_words import n_without_outcome
from pulse._report.question import Question
from pulse._rules.rule_set import HeldOut, RuleSet
from pulse._rules.wording import rule_in_words
from pulse._targets.spans import SpanTarget


def fit_as_json(model: CRF | Regressor, training: Source, losses: HeldOut | None, backtest: Backtest | None) -> str:
    rule_set: RuleSet[Any] = rule_set_of(model)
    question = Question(rule_set)
    return _as_text(
        {
            "model": type(model).__name__,
            "rows": training.n_events,
            "steps": training.n_steps,
            "episodes": training.n_episodes,
            "channels": {name: column.kind for name, column in training.columns.items()},
            "l1": model.l1_,
            "held_out": losses and losses._asdict(),
            "certificate": model.certificate_ and asdict(model.certificate_),
            **_question(question),
            "intercepts": [model.intercept_] if isinstance(model, Regressor) else model.intercepts_,
            "episode": rule_set.schema.episode,
            "time": rule_set.schema.time,
            "attributes": rule_set.schema.attributes,
            "step": _length(rule_set.schema.step),
            "lags": _lags(question),
            "unknown_outcomes": n_without_outcome(rule_set, training),
            "test": backtest and _backtest(backtest),
            "rules": [_rule(rule, rule_set) for rule in rule_set.rules],
        }
    )


def forecast_as_json(question: Question, ranking: Ranking) -> str:
    episodes = [_episode(question, each) for each in ranking.episodes]
    timing = {"at": _moment(ranking.moment), "step_end": _moment(ranking.step_end)}
    return _as_text(_question(question) | timing | {"episodes": episodes})


def _question(question: Question) -> dict[str, Any]:
    rule_set = question.rule_set
    target = rule_set.target
    within = EPISODE if rule_set.outcome_attributes else None
    lead = None
    if isinstance(target, SpanTarget):
        within = _length(target.outlook.within) or EPISODE
        lead = _length(target.outlook.lead)
    classes = None if question.is_number else list(map(_class, target.labels))
    return {"question": str(question), "within": within, "lead": lead, "classes": classes}


def _lags(question: Question) -> dict[str, Any]:
    rule_set = question.rule_set
    timescale = rule_set.timescale
    return {
        "count": "time" if timescale.between_events else "rows" if rule_set.schema.step is None else "steps",
        "tick": _length(timescale.tick),
        "sees_own_step": timescale.sees_own_step,
        "unordered_ties": timescale.between_events or rule_set.schema.has_unordered_ties,
        "in_words": question.lags(),
    }


def _rule(rule: Rule, rule_set: RuleSet[Any]) -> dict[str, Any]:
    terms = rule_set.target.terms
    return {
        "rule": rule_in_words(rule, rule_set.schema.step),
        **vars(rule),
        "conditions": _conditions(rule.conditions),
        "outcome": _conditions(rule.outcome),
        "held_out": rule.held_out and rule.held_out._asdict(),
        "alternatives": list(map(_conditions, rule.alternatives)),
        "adds_to": terms.classes[[terms.numbers[rule.outcome]]].nonzero()[1],
    }


def _backtest(backtest: Backtest) -> dict[str, Any]:
    scores = asdict(backtest.scores)
    for each in scores.get("classes", ()):
        each["label"] = _class(each["label"])
    if alarms := scores.get("alarms"):
        alarms["median_notice"] = lag_to_json(alarms["median_notice"])
    return {
        "from": _moment(backtest.split.moment),
        "rows": len(backtest.rows.outcomes),
        "episodes": backtest.rows.n_episodes,
        "unknown_outcomes": backtest.rows.n_unknown,
        "open_episodes": backtest.split.n_open_episodes,
        **scores,
    }


def _episode(question: Question, episode: RankedEpisode) -> dict[str, Any]:
    answer: dict[str, Any] = {"forecast": episode.risk}
    if not question.is_number:
        label = question.rule_set.target.labels[episode.class_number]
        answer |= {"class": _class(label), "probabilities": episode.predictions}
    reasons = [
        reason._asdict() | {"rule": reason.rule + 1, "conditions": question.reason(reason.rule)}
        for reason in episode.reasons
    ]
    return {"episode": episode.name, "last_event": _moment(episode.last_time), **answer, "reasons": reasons}


def _conditions(conditions: Conjunction) -> list[dict[str, Any]]:
    return [parse(condition).to_json(_label) for condition in conditions]


def _class(label: Any) -> Any:
    return list(map(_class, label)) if isinstance(label, tuple) else _label(label)


def _label(label: Any) -> Any:
    """JSON has no infinity. What else it lacks is written as text."""
    return str(label) if isinstance(label, float) and not math.isfinite(label) else label


def _length(length: Any) -> Any:
    return lag_to_json(length) if isinstance(length, pd.Timedelta) else length


def _moment(moment: Any) -> Any:
    return moment.isoformat() if isinstance(moment, pd.Timestamp) else _length(moment)


def _as_text(content: dict[str, Any]) -> str:
    return json.dumps(_plain(content), indent=2, default=str, allow_nan=False)


def _plain(value: Any) -> Any:
    """With null for a figure that is not finite."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
