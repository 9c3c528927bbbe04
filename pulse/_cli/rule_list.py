"""Rules with their evidence, as the terminal shows them."""

from collections.abc import Iterator

from pulse._conditions.words import lag_in_words
from pulse._crf.model import CRF
from pulse._data.timescale import as_duration
from pulse._features import Rule
from pulse._model.estimator import rule_set_of
from pulse._regression.model import Regressor
from pulse._report.figures import counted, percent
from pulse._rules.wording import conditions_in_words, conjunction_in_words, has_telling_rates, outcome_in_words
from swar._io.terminal import results


def show_rules(model: CRF | Regressor, top: int) -> None:
    rules = model.features_
    step = rule_set_of(model).schema.step
    if not rules:
        horizon = lag_in_words(as_duration(model.horizon) or model.horizon, step)
        results.print(
            f"No rules: nothing within {horizon} was found to predict the target beyond chance.", soft_wrap=True
        )
        if model.l1 == "significant":
            results.print("Weak effects may remain. To predict with those too, try --l1 cv.")
        return
    results.print(
        f"The strongest {top:,} of {len(rules):,} rules:" if top < len(rules) else f"{counted(len(rules), 'rule')}:"
    )
    for number, rule in enumerate(rules[:top], start=1):
        correction = (
            "" if rule.corrects is None else f" than other rules make it: it only corrects rule {rule.corrects + 1}"
        )
        for position, condition in enumerate(conditions_in_words(rule.conditions, step)):
            link = "     and" if position else f"{number:>3}. if"
            results.print(f"{link} {condition}", soft_wrap=True)
        results.print(f"     → {outcome_in_words(rule.outcome, rule.weight)}{correction}", style="bold", soft_wrap=True)
        for line in _evidence(model, rule):
            results.print(f"       {line}", style="dim", soft_wrap=True)


def _counts(model: CRF | Regressor, rule: Rule) -> Iterator[str]:
    schema = rule_set_of(model).schema
    is_numeric = isinstance(model, Regressor)
    episodes = f" in {counted(rule.episodes, 'episode')}" if rule.episodes and schema.episode is not None else ""
    yield f"{_rates(rule.rate_with, rule.rate_without, is_numeric)}; support {rule.support:,}{episodes}"
    if not is_numeric:
        n_with = round(rule.support * rule.rate_with)
        n_without = round((rule_set_of(model).class_counts.sum() - rule.support) * rule.rate_without)
        yield f"it holds for {n_with:,} of the {n_with + n_without:,} such outcomes"
    if rule.held_out and rule.held_out.support:
        support, rate_with, rate_without, is_blind = rule.held_out
        caveat = "" if is_blind else " (these rows helped to find it)"
        yield f"held out: {_rates(rate_with, rate_without, is_numeric)}; support {support:,}{caveat}"
    elif rule.held_out:
        yield "held out: it holds on none of those rows"


def _evidence(model: CRF | Regressor, rule: Rule) -> Iterator[str]:
    if has_telling_rates(rule):
        yield from _counts(model, rule)
    step = rule_set_of(model).schema.step
    is_numeric = isinstance(model, Regressor)
    style = "+.4g" if is_numeric else "+.3g" if model.scalars else "+.2f"
    interval = f" (95% interval {rule.interval[0]:{style}} to {rule.interval[1]:{style}})" if rule.interval else ""
    doubt = ", so its size is unsure" if rule.interval and rule.interval[0] < 0 < rule.interval[1] else ""
    weakness = "; a weak rule: not every condition is proven" if rule.is_weak else ""
    yield f"weight {rule.weight:{style}}{interval}{doubt}{weakness}"
    for conditions in rule.alternatives:
        yield f"the data cannot tell it from: {conjunction_in_words(conditions, step)}"


def _rates(with_it: float | None, without: float | None, is_numeric: bool) -> str:
    sides = {"with it": with_it, "without": without}
    average = _mean if is_numeric else percent
    return ", ".join(f"{average(rate)} {side}" for side, rate in sides.items() if rate is not None)


def _mean(mean: float) -> str:
    return f"mean {mean:.4g}"
