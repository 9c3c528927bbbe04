"""What the commands print and draw."""

import contextlib
import json
import math
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pulse._conditions.predicate import parse
from pulse._conditions.words import lag_in_words, printable
from pulse._crf.model import CRF
from pulse._data.alphabet import UNSEEN, Alphabet
from pulse._data.columns import FEW_FLOATS
from pulse._data.folds import N_FOLDS
from pulse._data.history import History, source_of
from pulse._features import Conjunction
from pulse._model.cautions import warn_if_no_better
from pulse._model.estimator import rule_set_of, task_of
from pulse._model.holdout import held_out
from pulse._regression.model import Regressor
from pulse._rules.rule_set import HeldOut
from pulse._rules.wording import rule_in_words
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


def show_history(history: History, n_tables: int = 1) -> None:
    source = source_of(history)
    tables = f" from {n_tables:,} tables" if n_tables > 1 else ""
    clock = "" if history.step is None else f", on {len(history):,} steps of {lag_in_words(1, history.step)}"
    notices.print(f"Read {counted(source.n_events, 'row')}{tables} in {counted(history.n_episodes, 'episode')}{clock}.")
    names = [printable(name) for name in history.kinds]
    for name, column in zip(names, source.columns.values(), strict=True):
        kind: str = column.kind
        if kind == "symbol":
            symbols = list(column.symbol_counts())
            amounts = len(symbols) > FEW_FLOATS and isinstance(symbols[0], int)
            kind = counted(len(symbols), "symbol") + "; if they are amounts, bin them with --numeric" * amounts
        if column.name in source.schema.attributes:
            kind = f"attribute, {kind}"
        notices.print(
            f"  {name:<{max(map(len, names))}}  {kind}{', left out' * (column.kind in ('identifier', 'time'))}"
        )


def warn_of_unseen_values(history: History, alphabets: Mapping[str, Alphabet]) -> None:
    for name, alphabet in alphabets.items():
        if alphabet.numeric:
            continue
        counts = source_of(history).columns[name].symbol_counts()
        alphabet.require_same_type(name, list(counts))
        unseen = {label: count for label, count in counts.items() if alphabet.position(label) == UNSEEN}
        if 2 * sum(unseen.values()) > sum(counts.values()):
            example = max(unseen, key=unseen.__getitem__)
            warnings.warn(f"Most values of column {name!r}, such as {example!r}, are new to the model.", stacklevel=1)


def show_verdict(model: CRF | Regressor, losses: HeldOut | None) -> None:
    """How far the rules can be trusted."""
    if losses:
        rows, loss, base = losses
        errors = f"root mean squared error: {math.sqrt(loss):.4g}; of the mean: {math.sqrt(base):.4g}"
        measured = errors if isinstance(model, Regressor) else f"loss: {_nats(loss)} nats; base rate: {_nats(base)}"
        results.print(f"Held-out {measured} ({rows:,} rows).", soft_wrap=True)
        if any(rule.held_out and not rule.held_out.is_blind for rule in model.features_):
            results.print(
                "That is of the rules that were found without those rows, which differ from the ones above.",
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


def as_json(model: CRF | Regressor, history: History, losses: HeldOut | None) -> str:
    rules = [
        {
            "rule": rule_in_words(rule, history.step),
            **vars(rule),
            "conditions": _json_conditions(rule.conditions),
            "outcome": _json_conditions(rule.outcome),
            "held_out": rule.held_out and rule.held_out._asdict(),
            "alternatives": list(map(_json_conditions, rule.alternatives)),
        }
        for rule in model.features_
    ]
    report = {
        "model": type(model).__name__,
        "rows": source_of(history).n_events,
        "steps": len(history),
        "episodes": history.n_episodes,
        "channels": history.kinds,
        "l1": model.l1_,
        "held_out": losses and losses._asdict(),
        "certificate": model.certificate_ and asdict(model.certificate_),
        "rules": rules,
    }
    return json.dumps(report, indent=2, default=str)


def _json_conditions(conditions: Conjunction) -> list[dict[str, Any]]:
    return [parse(condition).to_json(_json_label) for condition in conditions]


def _json_label(label: Any) -> Any:
    """JSON has no infinity. What else it lacks is written as text."""
    return str(label) if isinstance(label, float) and not math.isfinite(label) else label


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _nats(loss: float) -> str:
    """Per step of a fine clock, a loss is tiny."""
    return f"{loss:.4f}" if loss >= 0.01 else f"{loss:.3g}"
