"""What scoring and wording take for granted about rules, and a saved file must therefore show."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from pulse._conditions.predicate import Alphabets, parse
from pulse._data.schema import Schema, check_time_unit
from pulse._data.timeline import parse_step
from pulse._data.timescale import MICROSECOND, Timescale
from pulse._features import Condition
from pulse._limits import MAX_DURATION, MAX_HORIZON
from pulse._rules.rule_set import RuleSet
from pulse._rules.wording import conjunction_in_words
from pulse._targets.spans import SpanTarget
from swar._io.damage import optional, require, require_fields
from swar._kernels.intervals import FOREVER


def check_rule_set(rule_set: RuleSet[Any]) -> None:
    _check_layout(rule_set.schema, rule_set.timescale)
    require(not (rule_set.scalars and rule_set.timescale.tick), "it has scalars, and lags that are durations")
    if isinstance(rule_set.target, SpanTarget) and rule_set.target.outlook.is_in_time:
        require(rule_set.schema.step is None, "a forecast on a clock must count its span in steps")
    scalars = {scalar.atom for scalar in rule_set.scalars}
    for condition in dict.fromkeys(condition for rule in rule_set.rules for condition in rule.conditions):
        require(not parse(condition).AGENTS_ONLY, f"only an agent can have {condition}")
        check_condition(condition, rule_set.alphabets, rule_set.timescale, scalars)
    for rule in rule_set.rules:
        require(rule.outcome in rule_set.target.terms.numbers, f"the target has no outcome {rule.outcome}")
        for conditions in (rule.conditions, *rule.alternatives):
            conjunction_in_words(conditions, rule_set.schema.step)  # fails on a lag that is of no known kind


def check_condition(condition: Condition, alphabets: Alphabets, timescale: Timescale, scalars: Collection[Any]) -> None:
    """It is about a known value, and looks no further back than a fit can."""
    predicate = parse(timescale.in_ticks(condition))
    lags = predicate.lags
    furthest = timescale.lag_in_ticks(pd.Timedelta(MAX_DURATION)) if timescale.tick else MAX_HORIZON
    is_in_reach = bool(lags) and lags[0] >= 0 and (lags[-1] <= furthest or lags.stop == FOREVER)
    require(is_in_reach, f"a condition cannot have the lag {condition.lag!r}")
    clause = predicate.clause(alphabets)
    is_known = clause.channel in scalars or (clause.channel in alphabets and clause.positions)
    require(is_known, f"the channel {condition.channel!r} has no value {condition.value!r}")
    require(clause.since is None or clause.since.positions, f"{condition} counts from an unknown value")


def _check_layout(schema: Schema, timescale: Timescale) -> None:
    require_fields(vars(schema), time_format=optional(str), attributes=tuple, several_tables=bool, zone=optional(str))
    pd.Timestamp(0, tz=schema.zone)  # raises if there is no such zone
    require(schema.time_of_day is None or schema.time not in (None, schema.time_of_day), "a time of day has no date")
    check_time_unit(schema.time_unit)
    step = schema.step
    tick = timescale.tick
    if step is not None:
        require(isinstance(step, float | pd.Timedelta) and parse_step(step) == step, f"the step cannot be {step!r}")
    if tick is not None:
        is_duration = isinstance(tick, pd.Timedelta) and tick >= MICROSECOND
        require(is_duration and step in (None, tick), f"the resolution cannot be {tick!r}")
