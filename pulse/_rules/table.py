"""Rules as a table."""

from typing import Any

import pandas as pd

from pulse._data.timeline import Step
from pulse._features import Rule
from pulse._rules.rule_set import RuleSet
from pulse._rules.wording import conjunction_in_words, rule_in_words


def rules_table(rule_set: RuleSet[Any], average: str) -> pd.DataFrame:
    """`average` is what the outcome's is called. Evidence that a rule lacks is missing."""
    types = {
        "rule": str,
        "weight": float,
        "support": int,
        f"{average}_with": float,
        f"{average}_without": float,
        "weight_low": float,
        "weight_high": float,
        "episodes": "Int64",
        "held_out_support": "Int64",
        "held_out_with": float,
        "held_out_without": float,
        "held_out_is_blind": "boolean",
        "corrects": "Int64",
        "alternatives": object,
        "is_weak": bool,
    }
    rows = [_row(rule, rule_set.schema.step) for rule in rule_set.rules]
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _row(rule: Rule, step: Step | None) -> tuple[Any, ...]:
    return (
        rule_in_words(rule, step),
        rule.weight,
        rule.support,
        rule.rate_with,
        rule.rate_without,
        *(rule.interval or (None, None)),
        rule.episodes,
        *(rule.held_out or (None, None, None, None)),
        rule.corrects,
        tuple(conjunction_in_words(each, step) for each in rule.alternatives),
        rule.is_weak,
    )
