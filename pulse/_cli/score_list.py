"""A backtest's scores, as the terminal shows them."""

from collections.abc import Iterator

from pulse._backtest.metrics import Backtest, ManyClassScores, NumberScores, TwoClassScores
from pulse._report.backtest_words import alarms_in_words, band_in_words, extent_in_words
from pulse._report.figures import amount_in_words, counted, percent
from pulse._report.question import Question
from swar._io.terminal import results


def show_backtest(backtest: Backtest, question: Question) -> None:
    for sentence in extent_in_words(backtest, question.rule_set):
        results.print(sentence, soft_wrap=True)
    scores = backtest.scores
    if isinstance(scores, TwoClassScores):
        lines = _of_two_classes(scores, question)
    elif isinstance(scores, ManyClassScores):
        lines = _of_many_classes(scores, question)
    else:
        lines = _of_a_number(scores)
    for line in lines:
        results.print(f"  {line}", soft_wrap=True)


def _of_two_classes(scores: TwoClassScores, question: Question) -> Iterator[str]:
    rates = f"{percent(scores.base_rate)} in the test, {percent(scores.training_base_rate)} in training"
    yield f"Base rate of {question.subject}: {rates}"
    if scores.pr_auc is None:
        yield "No PR-AUC or ROC-AUC: all tested rows have the same outcome. For those, test on a longer time."
    else:
        yield f"PR-AUC   {scores.pr_auc:.3f}; base rate: {scores.base_rate:.3g}"
        yield f"ROC-AUC  {scores.roc_auc:.3f}; by guessing: 0.5"
    yield f"Brier    {scores.brier:.3g}; base rate: {scores.base_rate_brier:.3g}"
    yield f"{'Calibration':<14}{'forecasts':>11}{'mean':>17}{'observed':>13}"
    for band in scores.calibration:
        yield f"  {band_in_words(band):<12}{band.rows:>11,}{percent(band.forecast):>17}{percent(band.observed):>13}"
    yield f"With an alarm at a chance of {100 * scores.alarms.threshold:g}% or more (--threshold):"
    for sentence in alarms_in_words(scores.alarms, question.rule_set):
        yield f"  {sentence}"
    if not scores.alarms.raised:
        yield "  No forecast was that high. The calibration shows how high they get: choose a lower --threshold."


def _of_many_classes(scores: ManyClassScores, question: Question) -> Iterator[str]:
    yield f"Log-loss  {scores.log_loss:.4f} nats; base rate: {scores.base_rate_log_loss:.4f}"
    yield f"Accuracy  {percent(scores.accuracy)}; of training's commonest class: {percent(scores.base_rate_accuracy)}"
    if scores.roc_auc is None:
        yield "No ROC-AUC: it needs tested rows of two classes. For that, test on a longer time."
    else:
        yield f"ROC-AUC   {scores.roc_auc:.3f}, the mean of each class against the rest; by guessing: 0.5"
    for number, each in enumerate(scores.classes):
        if each.roc_auc is not None:
            yield f"  {each.roc_auc:.3f}  {question.class_in_words(number)} ({counted(each.rows, 'row')})"
    if scores.rows_of_new_classes:
        yield f"Counted as wrong: {counted(scores.rows_of_new_classes, 'row')} of a class that training never saw."


def _of_a_number(scores: NumberScores) -> Iterator[str]:
    mean = f"of the training mean, {amount_in_words(scores.training_mean)}"
    yield f"RMSE  {amount_in_words(scores.rmse)}; {mean}: {amount_in_words(scores.mean_rmse)}"
    yield f"MAE   {amount_in_words(scores.mae)}; of the training mean: {amount_in_words(scores.mean_mae)}"
