"""What `pulse discover` prints."""

import copy
import json
import math
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pulse._crf.model import CRF
from pulse._data.alphabet import UNSEEN, Alphabet
from pulse._data.columns import FEW_FLOATS
from pulse._data.history import History
from pulse._data.workers import Workers
from pulse._features import START, Condition
from pulse._io.terminal import notices, results
from pulse._wording import conditions_in_words, lag_in_words, outcome_in_words, printable, rule_in_words

N_FOLDS = 5


@dataclass(frozen=True)
class HeldOut:
    """Mean nats on a fifth of the rows, for a fit to the rest and for the rest's class rates."""

    rows: int
    loss: float
    base_rate_loss: float


def hold_out(model: CRF, history: History) -> HeldOut | None:
    """Score a fresh fit with the settings of the fitted `model`. None if the log cannot be split so."""
    classes = model._fitted.target.classify(history)
    held_out = history._timeline.folds(N_FOLDS, classes >= 0) == N_FOLDS - 1
    if np.count_nonzero(classes >= 0) < 4 * N_FOLDS or len(np.unique(classes[(classes >= 0) & ~held_out])) < 2:
        notices.print("No held-out loss: without a fifth of the log, too few rows or outcomes are left.")
        return None
    notices.print("Fitting again without a fifth of the log, to score that fifth.")
    fitted, workers = copy.copy(model)._fit(history, ~held_out)._fitted, Workers(model.n_threads)
    base_rate = replace(fitted, rules=[], intercepts=np.log(fitted.class_counts))
    return HeldOut(int(held_out.sum()), *(each.log_loss(history, workers, held_out) for each in (fitted, base_rate)))


def show_history(history: History) -> None:
    clock = "" if history.step is None else f", on {len(history):,} steps of {lag_in_words(1, history.step)}"
    notices.print(f"Read {_counted(history.n_events, 'row')} in {_counted(history.n_episodes, 'episode')}{clock}.")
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
        symbols, positions = alphabet.read(history._columns[name])
        unseen = symbols.counts * (positions[1:] == UNSEEN)
        if 2 * unseen.sum() > symbols.counts.sum():
            example = symbols.labels[unseen.argmax()]
            warnings.warn(f"Most values of column {name!r}, such as {example!r}, are new to the model.", stacklevel=1)


def show_rules(model: CRF, held_out: HeldOut | None, top: int) -> None:
    rules, step = model.features_, model._fitted.step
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
                f"       {_percent(rule.rate_with)} with it, {_percent(rule.rate_without)} without; "
                f"support {rule.support:,}; weight {rule.weight:+.2f}",
                style="dim",
                soft_wrap=True,
            )
    else:
        results.print(
            f"No rules: nothing within {lag_in_words(model.horizon, step)} predicts the target beyond chance."
        )
    if held_out:
        results.print(
            f"Held-out loss: {held_out.loss:.4f} nats; base rate: {held_out.base_rate_loss:.4f} "
            f"({held_out.rows:,} rows).",
            soft_wrap=True,
        )
    if rules:
        results.print("A rule predicts. On observational data, it is no proof of cause.")


def as_json(model: CRF, history: History, held_out: HeldOut | None) -> str:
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
        "rows": history.n_events,
        "steps": len(history),
        "episodes": history.n_episodes,
        "channels": history.kinds,
        "l1": model.l1_,
        "held_out": held_out and asdict(held_out),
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
    elif isinstance(value, float) and not math.isfinite(value):
        value = str(value)
    return {
        "channel": condition.channel,
        "lag": condition.lag,
        "value": {"episode": "start"} if value is START else value,
    }


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if 0 < share < 0.01 else f"{share:.1%}"
