"""The sentences about a backtest that the terminal and the page share."""

from collections.abc import Iterator
from typing import Any

from pulse._backtest.alarms import Alarms
from pulse._backtest.metrics import Backtest, Band
from pulse._conditions.words import lag_in_words
from pulse._report.figures import counted, moment_in_words, percent
from pulse._report.log_words import row_noun, why_unknown
from pulse._report.question import Question
from pulse._rules.rule_set import RuleSet
from pulse._targets.spans import SpanTarget


def extent_in_words(backtest: Backtest, rule_set: RuleSet[Any]) -> Iterator[str]:
    rows = backtest.rows
    step = rule_set.schema.step
    forecasts = f"{counted(len(rows.outcomes), 'forecast')} in {counted(rows.n_episodes, 'episode')}"
    each = "row" if step is None else "step that begins then or later"
    yield f"Tested from {moment_in_words(backtest.split.moment)}: {forecasts}, one for each {each}."
    if rows.n_unknown:
        unknown = counted(rows.n_unknown, row_noun(rule_set))
        yield f"That leaves out {unknown} with no known outcome: {why_unknown(rule_set)}."


def alarms_in_words(alarms: Alarms, rule_set: RuleSet[Any]) -> list[str]:
    """What was caught, and the false alarms."""
    share = f" ({percent(alarms.caught / alarms.events)})" if alarms.events else ""
    if alarms.unit == "episodes":
        outcome = Question(rule_set).subject
        return [
            f"Caught: {alarms.caught:,} of {counted(alarms.events, 'episode')} with {outcome}{share}. "
            "An episode is caught if any of its forecasts raised an alarm, however late.",
            f"False alarms: {alarms.false:,} of the {counted(alarms.negatives, 'other episode')} raised at least one.",
        ]
    place = "span" if isinstance(rule_set.target, SpanTarget) else row_noun(rule_set)
    return [
        f"Caught: {alarms.caught:,} of {counted(alarms.events, 'event')}{share}. "
        f"An event is caught if a forecast whose {place} holds it raised an alarm.",
        f"False alarms: {alarms.false:,} of {counted(alarms.raised, 'alarm')}. "
        f"Each forecast that raised one counts, if its {place} holds no event.",
        *notice_in_words(alarms, rule_set),
    ]


def notice_in_words(alarms: Alarms, rule_set: RuleSet[Any]) -> list[str]:
    if alarms.median_notice is None:
        return []
    notice = lag_in_words(alarms.median_notice, rule_set.schema.step)
    return [f"For half of the caught events, the first alarm came at most {notice} ahead."]


def band_in_words(band: Band) -> str:
    return f"{100 * band.low:g}% to {100 * band.high:g}%"
