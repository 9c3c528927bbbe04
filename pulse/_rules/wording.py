"""Rules in words."""

import datetime
import math
from typing import Any

from pulse._conditions.predicate import parse
from pulse._conditions.words import printable
from pulse._data.timeline import Step
from pulse._features import Conjunction, Rule


def rule_in_words(rule: Rule, step: Step | None) -> str:
    """As in "load ≥ 80 (3 steps earlier) and fan = off (1 step earlier) → state = down more likely"."""
    words = f"{conjunction_in_words(rule.conditions, step)} → {outcome_in_words(rule.outcome, rule.weight)}"
    return words if rule.corrects is None else f"{words} than other rules make it"


def has_telling_rates(rule: Rule) -> bool:
    """A product of numbers alone holds on nearly every row, so the rows without it are too few to compare."""
    return not all(parse(condition).IS_NUMBER for condition in rule.conditions)


def conjunction_in_words(conditions: Conjunction, step: Step | None) -> str:
    return " and ".join(conditions_in_words(conditions, step))


def conditions_in_words(conditions: Conjunction, step: Step | None) -> list[str]:
    """The earliest first, and numbers last."""
    predicates = sorted(map(parse, conditions), key=lambda each: (each.IS_NUMBER, -_furthest(each.lag)))
    return [predicate.in_words(step) for predicate in predicates]


def _furthest(lag: Any) -> float:
    end = lag[-1] if isinstance(lag, tuple) else lag
    if end is None:
        return math.inf
    return end.total_seconds() if isinstance(end, datetime.timedelta) else end


def outcome_in_words(outcome: Conjunction, weight: float) -> str:
    if parse(outcome[0]).IS_NUMBER:
        return f"{printable(outcome[0].channel)} {'higher' if weight > 0 else 'lower'}"
    return f"{subject_in_words(outcome)} {'more' if weight > 0 else 'less'} likely"


def subject_in_words(outcome: Conjunction) -> str:
    is_question = outcome[0].lag is None  # a forecast's, which is in words already
    return str(outcome[0].channel) if is_question else statements_in_words(outcome)


def value_in_words(action: Conjunction) -> str:
    return f"Q of {statements_in_words(action) or 'every action'}"


def statements_in_words(conditions: Conjunction) -> str:
    return " and ".join(parse(condition).statement() for condition in conditions)
