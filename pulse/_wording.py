"""Rules in words."""

import math
from typing import Any

import pandas as pd

from pulse._data.timeline import Step
from pulse._features import START, Condition, Conjunction, Not, Rule, Scalar, Window, reach

_UNITS = {"d": "1D", "h": "1h", "min": "1min", "s": "1s", "ms": "1ms", "µs": "1us"}


def rule_in_words(rule: Rule, step: Step | None) -> str:
    """As in "load ≥ 80 (3 steps earlier) and fan = off (1 step earlier) → state = down more likely"."""
    return f"{' and '.join(conditions_in_words(rule.conditions, step))} → {outcome_in_words(rule.outcome, rule.weight)}"


def conditions_in_words(conditions: Conjunction, step: Step | None) -> list[str]:
    """The earliest first, and scalars last."""
    return [_dated(c, step) for c in sorted(conditions, key=lambda c: (isinstance(c.value, Scalar), -reach([c])))]


def outcome_in_words(outcome: Conjunction, weight: float) -> str:
    if isinstance(outcome[0].value, Scalar):
        return f"{printable(outcome[0].channel)} {'higher' if weight > 0 else 'lower'}"
    return f"{statements_in_words(outcome)} {'more' if weight > 0 else 'less'} likely"


def value_in_words(action: Conjunction) -> str:
    return f"Q of {statements_in_words(action) or 'every action'}"


def statements_in_words(conditions: Conjunction) -> str:
    return " and ".join(map(_statement, conditions))


def lag_in_words(lag: int, step: Step | None) -> str:
    if step is None:
        return "1 step" if lag == 1 else f"{lag} steps"
    if not isinstance(step, pd.Timedelta):
        return _number(round(lag * step, 9))
    parts, rest = [], lag * step
    for unit, length in _UNITS.items():
        amount, rest = divmod(rest, pd.Timedelta(length))
        parts += [f"{amount} {unit}"] * bool(amount)
    return " ".join(parts) or "0"


def _dated(condition: Condition, step: Step | None) -> str:
    if isinstance(lag := condition.lag, Window):
        nearest = lag.nearest if step is None else lag_in_words(lag.nearest, step)
        when = f"{nearest} to {lag_in_words(lag.furthest, step)} earlier"
    else:
        when = f"{lag_in_words(lag, step)} earlier" if lag else "this step"
    return f"the episode began ({when})" if condition.value is START else f"{_statement(condition)} ({when})"


def _statement(condition: Condition) -> str:
    channel, value = printable(condition.channel), condition.value
    if isinstance(value, Scalar):
        shift = f" {'−' if value.offset > 0 else '+'} {_number(abs(value.offset))}" if value.offset else ""
        return f"per unit of {channel}{shift}"
    if isinstance(value, Not):
        return f"not {_statement(condition._replace(value=value.value))}"
    if not isinstance(value, pd.Interval) or value.closed != "left" or not isinstance(value.left, float):
        return f"{channel} = {printable(value)}"
    if value.left == -math.inf:
        return f"{channel} has a value" if value.right == math.inf else f"{channel} < {_number(value.right)}"
    if value.right == math.inf:
        return f"{channel} ≥ {_number(value.left)}"
    return f"{_number(value.left)} ≤ {channel} < {_number(value.right)}"


def printable(label: Any) -> str:
    """A label as text, with control characters spelt out so that they cannot act on a terminal."""
    text = _number(label) if isinstance(label, float) else str(label)
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def _number(number: float) -> str:
    return repr(float(number)).removesuffix(".0")
