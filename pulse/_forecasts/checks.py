"""A rule set's conditions, as a look back from one moment checks them."""

import math
from typing import Any, NamedTuple

import numpy as np

from pulse._conditions.predicate import Clause, parse
from pulse._data.alphabet import STARTS
from pulse._data.scalars import ScalarSource
from pulse._rules.rule_set import RuleSet

OWN_STEP = range(1)  # as a clause's lags


class Factor(NamedTuple):
    """A scalar that multiplies a rule."""

    rule: int
    scalar: ScalarSource
    lag: int
    columns: list[int]  # of its channels, among `Checks.number_channels`


class Checks:
    """`of_rules` lists each rule's positions in `clauses`. Lag 1 is the latest step that was seen."""

    def __init__(self, rule_set: RuleSet[Any]) -> None:
        scalars = {scalar.atom: scalar for scalar in rule_set.scalars}
        self.number_channels = list(dict.fromkeys(name for each in scalars.values() for name in each.channels))
        self.factors: list[Factor] = []
        self.of_rules: list[list[int]] = [[] for _ in rule_set.rules]
        positions: dict[Clause, int] = {}
        for number, rule in enumerate(rule_set.rules):
            for predicate in (parse(rule_set.timescale.in_ticks(condition)) for condition in rule.conditions):
                if predicate.IS_NUMBER:
                    scalar = scalars[predicate.channel, predicate.value]
                    is_given = predicate.lag == 0 and not scalar.window
                    columns = list(map(self.number_channels.index, scalar.channels))
                    self.factors.append(Factor(number, scalar, predicate.lag, columns))
                else:
                    clause = predicate.clause(rule_set.alphabets)
                    is_given = clause.lags == OWN_STEP and rule_set.alphabets[clause.channel] != STARTS
                    self.of_rules[number].append(positions.setdefault(clause, len(positions)))
                if is_given:
                    raise ValueError(
                        f"The rules need {predicate.channel!r} in the step that they predict, which is yet to come. "
                        "Add a row for that step, and use predict_proba or predict."
                    )
        self.clauses = list(positions)
        self.number_reach = max((factor.scalar.window or factor.lag for factor in self.factors), default=0)

    def products(self, recent: np.ndarray) -> list[float]:
        """Of each rule's scalars. `recent` is `number_reach` steps, oldest first, by `number_channels`."""
        products = [1.0] * len(self.of_rules)
        for rule, scalar, lag, columns in self.factors:
            if scalar.snapshot:
                value = scalar.snapshot(np.ascontiguousarray(recent[-scalar.window :, columns]))
            else:
                value = recent.item(-lag, columns[0])
            products[rule] *= 0 if math.isnan(value) else value - scalar.offset
        return products
