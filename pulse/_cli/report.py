"""What the commands print and draw."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pulse._backtest.split import Split
from pulse._crf.model import CRF
from pulse._data.folds import N_FOLDS
from pulse._data.history import History, source_of
from pulse._data.source import Source
from pulse._model.cautions import warn_if_no_better
from pulse._model.estimator import rule_set_of, task_of
from pulse._model.holdout import held_out
from pulse._regression.model import Regressor
from pulse._report.log_words import kinds_in_words, n_without_outcome, size_in_words, split_in_words, unknown_in_words
from pulse._report.question import Question
from pulse._rules.rule_set import HeldOut, RuleSet
from pulse._shards.labels import NoRowsError
from swar._io.terminal import notices, results


def hold_out(model: CRF | Regressor, history: History) -> HeldOut | None:
    """The loss on a fifth of the log, of a fit like `model`'s to the rest. None if the log cannot be split so."""
    losses = rule_set_of(model).held_out if model.l1 == "significant" else _of_a_second_fit(model, history)
    if not losses:
        notices.print("No held-out loss: without a fifth of the log, too few rows or outcomes are left.")
    return losses


def _of_a_second_fit(model: CRF | Regressor, history: History) -> HeldOut | None:
    if rule_set_of(model).class_counts.sum() >= 4 * N_FOLDS:
        notices.print("Fitting again without a fifth of the log, to score that fifth.")
        with contextlib.suppress(NoRowsError):
            losses = held_out(task_of(model, history), fold=N_FOLDS - 1)
            if model.features_:
                warn_if_no_better(losses, isinstance(model, Regressor))
            return losses
    return None


def show_history(history: History, n_tables: int = 1, split: Split | None = None) -> None:
    source = source_of(history)
    notices.print(f"Read {size_in_words(source, n_tables)}.")
    if split:
        for sentence in split_in_words(split):
            notices.print(sentence)
    kinds = kinds_in_words(split.training if split else source)
    width = max(len(name) for name, _ in kinds)
    for name, kind in kinds:
        notices.print(f"  {name:<{width}}  {kind}")


def show_question(question: Question, training: Source) -> None:
    """Of a forecast, whose rules are read differently from others."""
    results.print(f"Forecast: {question}.", style="bold", soft_wrap=True)
    results.print(unknown_in_words(question.rule_set, training), soft_wrap=True)
    results.print(question.lags(), soft_wrap=True)


def show_if_target_is_sparse(rule_set: RuleSet[Any], training: Source) -> None:
    """Who names a column of events as the target mostly wants to know whether one comes, and is told only which."""
    n_known = int(rule_set.class_counts.sum())
    has_clock = rule_set.schema.step is not None
    if has_clock and n_without_outcome(rule_set, training) > n_known:
        notices.print(
            f"Only the {n_known:,} steps in which the target has a value count: the rules tell which value comes, "
            "not whether one does. For that, give --target COL=VALUE, or --within."
        )


@contextlib.contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """The list gains each warning as it is shown."""
    noted: list[str] = []
    show = warnings.showwarning

    def note_and_show(message: Warning | str, *arguments: Any, **keywords: Any) -> None:
        noted.append(str(message))
        show(message, *arguments, **keywords)

    warnings.showwarning = note_and_show
    try:
        yield noted
    finally:
        warnings.showwarning = show


def show_verdict(model: CRF | Regressor, losses: HeldOut | None) -> None:
    """How far the rules can be trusted."""
    if losses:
        rows, loss, base = losses
        errors = f"root mean squared error: {math.sqrt(loss):.4g}; of the mean: {math.sqrt(base):.4g}"
        measured = errors if isinstance(model, Regressor) else f"loss: {_nats(loss)} nats; base rate: {_nats(base)}"
        results.print(f"Held-out {measured} ({rows:,} rows).", soft_wrap=True)
        if any(rule.held_out and not rule.held_out.is_blind for rule in model.features_):
            results.print(
                "That loss is from a fit without the held-out rows, whose rules differ from those above.",
                soft_wrap=True,
            )
    if model.certificate_:
        results.print(str(model.certificate_), soft_wrap=True)
    if model.features_:
        results.print("A rule predicts. On observational data, it is no proof of cause.")


def draw(model: CRF | Regressor, path: Path | None) -> None:
    if path:
        from pulse._plots import save_lag_plot  # matplotlib is slow to import

        save_lag_plot(model, path)
        notices.print(f"Drew {path}.")


def _nats(loss: float) -> str:
    """Per step of a fine clock, a loss is tiny."""
    return f"{loss:.4f}" if loss >= 0.01 else f"{loss:.3g}"
