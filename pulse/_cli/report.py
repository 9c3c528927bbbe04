"""What the commands print and draw."""

import contextlib
import copy
import json
import math
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pulse._crf.model import CRF
from pulse._data.alphabet import UNSEEN, Alphabet
from pulse._data.columns import FEW_FLOATS
from pulse._data.history import History
from pulse._data.labels import NoRowsError
from pulse._data.timeline import N_FOLDS
from pulse._features import START, Condition, Scalar, Window
from pulse._regression.model import Regressor
from pulse._wording import conditions_in_words, lag_in_words, outcome_in_words, printable, rule_in_words
from swar._io.terminal import notices, results


@dataclass(frozen=True)
class HeldOut:
    """Mean nats or squared error on a fifth of the rows, for a fit to the rest and for the rest's base rate or mean."""

    rows: int
    loss: float
    base_rate_loss: float


def hold_out(model: CRF | Regressor, history: History) -> HeldOut | None:
    """Score a fresh fit with the settings of the fitted `model`. None if the log cannot be split so."""
    if model._fitted.class_counts.sum() >= 4 * N_FOLDS:
        notices.print("Fitting again without a fifth of the log, to score that fifth.")
        with contextlib.suppress(NoRowsError):
            trained = copy.copy(model)._fit(history, ((N_FOLDS - 1, False),))
            if isinstance(model, Regressor) or np.count_nonzero(trained._fitted.class_counts) > 1:
                return HeldOut(*trained._held_out(history, ((N_FOLDS - 1, True),)))
    notices.print("No held-out loss: without a fifth of the log, too few rows or outcomes are left.")
    return None


def show_history(history: History) -> None:
    clock = "" if history.step is None else f", on {len(history):,} steps of {lag_in_words(1, history.step)}"
    notices.print(f"Read {_counted(history._n_events, 'row')} in {_counted(history.n_episodes, 'episode')}{clock}.")
    names = [printable(name) for name in history.kinds]
    for name, column in zip(names, history._columns.values(), strict=True):
        kind: str = column.kind
        if kind == "symbol":
            n_symbols = int(np.count_nonzero(column.symbols.counts))
            amounts = n_symbols > FEW_FLOATS and isinstance(column.symbols.labels[0], int)
            kind = _counted(n_symbols, "symbol") + "; if they are amounts, bin them with --numeric" * amounts
        notices.print(f"  {name:<{max(map(len, names))}}  {kind}{', left out' * (kind in ('identifier', 'time'))}")


def warn_of_unseen_values(history: History, alphabets: Mapping[str, Alphabet]) -> None:
    for name, alphabet in alphabets.items():
        if alphabet.numeric:
            continue
        symbols, positions = alphabet.read(history._columns[name])
        unseen = symbols.counts * (positions[1:] == UNSEEN)
        if 2 * unseen.sum() > symbols.counts.sum():
            example = symbols.labels[unseen.argmax()]
            warnings.warn(f"Most values of column {name!r}, such as {example!r}, are new to the model.", stacklevel=1)


def show_rules(model: CRF | Regressor, held_out: HeldOut | None, top: int) -> None:
    rules, step = model.features_, model._fitted.step
    numeric = isinstance(model, Regressor)
    average, weights = (_mean, "+.4g") if numeric else (_percent, "+.3g" if model.scalars else "+.2f")
    if rules:
        results.print(
            f"The strongest {top:,} of {len(rules):,} rules:"
            if top < len(rules)
            else f"{_counted(len(rules), 'rule')}:"
        )
        for number, rule in enumerate(rules[:top], start=1):
            conditions = "\n     and ".join(conditions_in_words(rule.conditions, step))
            results.print(f"{number:>3}. if {conditions}", soft_wrap=True)
            results.print(f"     → {outcome_in_words(rule.outcome, rule.weight)}", style="bold", soft_wrap=True)
            results.print(
                f"       {average(rule.rate_with)} with it, {average(rule.rate_without)} without; "
                f"support {rule.support:,}; weight {rule.weight:{weights}}",
                style="dim",
                soft_wrap=True,
            )
    else:
        results.print(
            f"No rules: nothing within {lag_in_words(model.horizon, step)} predicts the target beyond chance."
        )
    if held_out:
        rows, loss, base = astuple(held_out)
        errors = f"root mean squared error: {math.sqrt(loss):.4g}; of the mean: {math.sqrt(base):.4g}"
        losses = errors if numeric else f"loss: {loss:.4f} nats; base rate: {base:.4f}"
        results.print(f"Held-out {losses} ({rows:,} rows).", soft_wrap=True)
    if model.certificate_:
        results.print(str(model.certificate_), soft_wrap=True)
    if rules:
        results.print("A rule predicts. On observational data, it is no proof of cause.")


def draw(model: CRF | Regressor, path: Path | None) -> None:
    if path:
        from pulse._plots import save_lag_plot  # matplotlib is slow to import

        save_lag_plot(model, path)
        notices.print(f"Drew {path}.")


def as_json(model: CRF | Regressor, history: History, held_out: HeldOut | None) -> str:
    rules = [
        {
            "rule": rule_in_words(rule, history.step),
            **vars(rule),
            "conditions": [_condition(condition) for condition in rule.conditions],
            "outcome": [_condition(condition) for condition in rule.outcome],
        }
        for rule in model.features_
    ]
    report = {
        "model": type(model).__name__,
        "rows": history._n_events,
        "steps": len(history),
        "episodes": history.n_episodes,
        "channels": history.kinds,
        "l1": model.l1_,
        "held_out": held_out and asdict(held_out),
        "certificate": model.certificate_ and asdict(model.certificate_),
        "rules": rules,
    }
    return json.dumps(report, indent=2, default=str)


def _condition(condition: Condition) -> dict[Hashable, Any]:
    value = condition.value
    if isinstance(value, pd.Interval):
        value = {
            "from": value.left if value.left > -math.inf else None,
            "below": value.right if value.right < math.inf else None,
        }
    elif isinstance(value, Scalar):
        value = {"number less": value.offset}
    elif isinstance(value, float) and not math.isfinite(value):
        value = str(value)
    return {
        "channel": condition.channel,
        "lag": condition.lag._asdict() if isinstance(condition.lag, Window) else condition.lag,
        "value": {"episode": "start"} if value is START else value,
    }


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _mean(mean: float) -> str:
    return f"mean {mean:.4g}"


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if 0 < share < 0.01 else f"{share:.1%}"
