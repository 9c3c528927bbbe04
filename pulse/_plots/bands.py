"""What the picture says of each rule, and where. A rule is a band of lines of text, counted from the top."""

import textwrap
from typing import Any, NamedTuple

from pulse._conditions.predicate import Clause, parse
from pulse._conditions.words import printable
from pulse._features import Rule
from pulse._rules.rule_set import RuleSet
from pulse._rules.wording import conditions_in_words, subject_in_words

MAX_RULES = 12
MAX_LINES = 60  # a taller picture fits no page
CONDITION_WIDTH = 54  # in characters
OUTCOME_WIDTH = 30
ROW_GAP = 0.35  # in lines
PADDING = 0.5


class Row(NamedTuple):
    """One condition."""

    words: str
    clause: Clause  # with lags in ticks
    middle: float


class Band(NamedTuple):
    number: int  # as the terminal prints it
    rule: Rule
    rows: list[Row]
    outcome: list[str]  # line by line
    direction: str
    remarks: list[str]
    has_scalar: bool
    top: float
    bottom: float

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


def bands_of(rule_set: RuleSet[Any]) -> list[Band]:
    """Of the strongest rules, as many as fit."""
    bands: list[Band] = []
    for number, rule in enumerate(rule_set.rules[:MAX_RULES], start=1):
        band = _band(number, rule, rule_set, top=bands[-1].bottom if bands else 0)
        if bands and band.bottom > MAX_LINES:
            break
        bands.append(band)
    return bands


def _band(number: int, rule: Rule, rule_set: RuleSet[Any], top: float) -> Band:
    step = rule_set.schema.step
    by_words = {parse(condition).in_words(step): condition for condition in rule.conditions}
    in_order = conditions_in_words(rule.conditions, step)
    labels = [_condition_lines(words) for words in in_order]
    subject, direction = _outcome(rule)
    outcome = _wrapped(subject, OUTCOME_WIDTH)
    remarks = [] if rule.corrects is None else [f"only corrects rule {rule.corrects + 1}"]

    of_conditions = sum(len(lines) + ROW_GAP for lines in labels)
    height = max(of_conditions, len(outcome) + 1 + len(remarks)) + 2 * PADDING
    rows = []
    row_top = top + (height - of_conditions) / 2
    for words, lines in zip(in_order, labels, strict=True):
        clause = parse(rule_set.timescale.in_ticks(by_words[words])).clause(rule_set.alphabets)
        rows.append(Row("\n".join(lines), clause, row_top + (len(lines) + ROW_GAP) / 2))
        row_top += len(lines) + ROW_GAP
    has_scalar = any(parse(condition).IS_NUMBER for condition in rule.conditions)
    return Band(number, rule, rows, outcome, direction, remarks, has_scalar, top, top + height)


def _outcome(rule: Rule) -> tuple[str, str]:
    """What the rule predicts, and in which direction."""
    rises = rule.weight > 0
    if parse(rule.outcome[0]).IS_NUMBER:
        return printable(rule.outcome[0].channel), "▲ higher" if rises else "▼ lower"
    return subject_in_words(rule.outcome), "▲ more likely" if rises else "▼ less likely"


def _condition_lines(words: str) -> list[str]:
    """If they need several lines, the brackets that say when get their own."""
    what, bracket, when = words.rpartition(" (")
    if len(words) <= CONDITION_WIDTH or not bracket:
        return _wrapped(words, CONDITION_WIDTH)
    return [*_wrapped(what, CONDITION_WIDTH), *_wrapped(f"({when}", CONDITION_WIDTH)]


def _wrapped(words: str, width: int) -> list[str]:
    """A long text loses its middle, since similar labels often differ only at the end."""
    if len(words) > 2 * width:
        words = f"{words[: width - 1]}…{words[-width:]}"
    return textwrap.wrap(words, width) or [""]
