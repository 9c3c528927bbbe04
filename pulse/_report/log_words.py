"""What was read, and which of it a fit could learn from, in words."""

from collections.abc import Iterator
from typing import Any

from pulse._backtest.split import Split
from pulse._conditions.words import lag_in_words, printable
from pulse._data.columns import MAX_FLOAT_SYMBOLS
from pulse._data.source import Source, n_counted_steps
from pulse._execution.workers import Workers
from pulse._report.figures import counted, moment_in_words
from pulse._rules.rule_set import RuleSet
from pulse._targets.spans import SpanTarget


def size_in_words(source: Source, n_tables: int = 1) -> str:
    step = source.schema.step
    tables = f" from {n_tables:,} tables" if n_tables > 1 else ""
    clock = "" if step is None else f", on {source.n_steps:,} steps of {lag_in_words(1, step)}"
    return f"{counted(source.n_events, 'row')}{tables} in {counted(source.n_episodes, 'episode')}{clock}"


def kinds_in_words(source: Source) -> list[tuple[str, str]]:
    """Each channel's name and kind."""
    kinds = []
    for column in source.columns.values():
        kind: str = column.kind
        if kind == "symbol":
            symbols = list(column.symbol_counts())
            kind = counted(len(symbols), "symbol")
            if len(symbols) > MAX_FLOAT_SYMBOLS and isinstance(symbols[0], int):
                kind += "; if they are amounts, bin them with --numeric"
        if column.name in source.schema.attributes:
            kind = f"attribute, {kind}"
        if column.kind in ("identifier", "time"):
            kind += ", left out"
        kinds.append((printable(column.name), kind))
    return kinds


def split_in_words(split: Split) -> Iterator[str]:
    yield f"Training uses only what came before {moment_in_words(split.moment)}: {size_in_words(split.training)}."
    if split.n_open_episodes:
        yield f"It leaves out {counted(split.n_open_episodes, 'episode')} that had begun, but not ended, by then."


def n_without_outcome(rule_set: RuleSet[Any], training: Source) -> int:
    """Of the rows, or on a clock of the steps."""
    return n_counted_steps(training) - int(rule_set.class_counts.sum())


def unknown_in_words(rule_set: RuleSet[Any], training: Source) -> str:
    """For a forecast."""
    total = counted(n_counted_steps(training), row_noun(rule_set))
    if not (n_unknown := n_without_outcome(rule_set, training)):
        return f"The outcome is known for all {total}."
    sentence = f"The fit leaves out {n_unknown:,} of {total}, which have no known outcome: {why_unknown(rule_set)}."
    target = rule_set.target_on(training, Workers(None))
    if isinstance(target, SpanTarget) and (end := target.future.end_of_prelude) is not None:
        sentence += f" That includes all before {moment_in_words(end)}, when the log has only a few old records."
    return sentence


def why_unknown(rule_set: RuleSet[Any]) -> str:
    if isinstance(rule_set.target, SpanTarget):
        return "their span was not observed whole"
    return "their episode has no value for the target" if rule_set.outcome_attributes else "they have no target"


def row_noun(rule_set: RuleSet[Any]) -> str:
    return "row" if rule_set.schema.step is None else "step"
