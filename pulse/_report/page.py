"""One self-contained page about a fit, for someone who does not use Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pulse._backtest.metrics import Backtest, ManyClassScores, NumberScores, TwoClassScores
from pulse._conditions.words import lag_in_words, printable
from pulse._data.source import Source
from pulse._data.timescale import MICROSECOND
from pulse._execution.workers import Workers
from pulse._forecasts.checks import Checks
from pulse._forecasts.last_step import start_of_unfinished_step
from pulse._forecasts.open_episodes import open_episodes
from pulse._forecasts.ranking import Ranking
from pulse._forecasts.snapshot import snapshot
from pulse._report import backtest_words, figures, log_words
from pulse._report.question import Question
from pulse._rules import wording
from pulse._rules.rule_set import HeldOut, RuleSet
from swar._io.atomic import replacing

MIN_UNFOLDED = 3  # episodes; the others take a click
MAX_UNFOLDED = 10
# Okabe and Ito's, which colour-blind readers can tell apart. So many of the commonest classes get a curve.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


@dataclass(frozen=True)
class Findings:
    rule_set: RuleSet[Any]
    source: Source  # the whole log
    paths: Sequence[Path]
    columns_by_table: Mapping[str, Sequence[str]]
    held_out: HeldOut | None
    backtest: Backtest | None
    warnings: Sequence[str]


def write_page(path: Path, findings: Findings, workers: Workers) -> None:
    import jinja2  # slow to import

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "backtest_words": backtest_words,
        "log_words": log_words,
        "wording": wording,
        "lag_in_words": lag_in_words,
    }
    environment.filters |= {
        "amount": figures.amount_in_words,
        "counted": figures.counted,
        "moment": figures.moment_in_words,
        "percent": figures.percent,
        "printable": printable,
        "thousands": "{:,}".format,
    }
    page = environment.get_template("page.html").render(_content(findings, workers))
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _content(findings: Findings, workers: Workers) -> dict[str, Any]:
    rule_set = findings.rule_set
    backtest = findings.backtest
    scores = backtest and backtest.scores
    curves = _classes_with_curves(backtest, rule_set) if backtest else {}
    importances = rule_set.importances()
    return {
        **vars(findings),
        "question": Question(rule_set),
        "training": backtest.split.training if backtest else findings.source,
        **_risks(rule_set, findings.source, workers),
        "origins": _origins(findings),
        "scores": scores,
        "threshold": scores.alarms.threshold if isinstance(scores, TwoClassScores) else None,
        "curves": curves,
        "pictures": _pictures(backtest, curves) if backtest else {},
        "importances": list(importances[importances > 0].items()),
        "unused": list(importances[importances == 0].index.difference([rule_set.schema.episode], sort=False)),
    }


def _origins(findings: Findings) -> list[tuple[str, list[str]]]:
    """Of several tables, each one's name and the columns that rules use. A name such as repairs.csv explains them."""
    used = findings.rule_set.channels_used
    tables = findings.columns_by_table
    origins = [(Path(label).name, [name for name in names if name in used]) for label, names in tables.items()]
    return [(table, names) for table, names in origins if names and len(tables) > 1]


def _risks(rule_set: RuleSet[Any], source: Source, workers: Workers) -> dict[str, Any]:
    """At the log's end, or at the end of its last whole step."""
    try:
        Checks(rule_set)
    except ValueError:  # the rules need a value that is given in the step which they predict
        return {"ranking": None}
    seen = snapshot(rule_set, source, workers)
    log_end = seen.episodes.moment
    cut = start_of_unfinished_step(rule_set.untied(source), log_end, workers)
    if cut is not None:
        seen = snapshot(rule_set, source, workers, cut - MICROSECOND)
    names = open_episodes(rule_set, source, workers)
    ranking = Ranking.of(rule_set, seen, seen.episodes.names.isin(names))
    n_above_average = sum(map(Question(rule_set).stands_out, ranking.episodes))
    return {
        "n_first": min(max(n_above_average, MIN_UNFOLDED), MAX_UNFOLDED),
        "ranking": ranking if cut is None else replace(ranking, moment=cut),
        "unfinished_until": None if cut is None else log_end,
        "n_closed": source.n_episodes - len(names),
    }


def _classes_with_curves(backtest: Backtest, rule_set: RuleSet[Any]) -> dict[int, str]:
    """Each with its colour."""
    scores = backtest.scores
    numbers = []
    if isinstance(scores, TwoClassScores) and scores.roc_auc is not None:
        numbers = [rule_set.target.focus]
    if isinstance(scores, ManyClassScores):
        by_size = np.argsort([-each.rows for each in scores.classes], kind="stable").tolist()
        numbers = [number for number in by_size if scores.classes[number].roc_auc is not None]
    return dict(zip(numbers, COLOURS, strict=False))


def _pictures(backtest: Backtest, colours: dict[int, str]) -> dict[str, str]:
    from pulse._report.curves import Line, class_pictures, number_pictures  # matplotlib is slow to import

    rows = backtest.rows
    if isinstance(backtest.scores, NumberScores):
        return number_pictures(rows.predictions, rows.outcomes, COLOURS[0])
    lines = [Line(rows.outcomes == number, rows.predictions[:, number], colour) for number, colour in colours.items()]
    return class_pictures(lines) if lines else {}
