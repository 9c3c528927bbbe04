"""Warnings about a fit that is not what its user hoped for."""

import warnings
from collections.abc import Hashable, Sequence
from typing import cast

from pulse._data.scalars import ScalarSource
from pulse._rules.rule_set import HeldOut
from pulse._search.scrutiny import ModelLoss, base_rate, fitted_alone
from pulse._search.search import Search
from pulse._targets.spans import SpanTarget
from swar._io.names import listed

MAX_ERROR_LEFT = 0.2  # as a share of the base rate's: a channel that leaves less by itself is as good as the answer
MAX_ERROR_LEFT_BY_REPEATS = 0.5  # likewise, for classes that repeat those of the step before


def warn_if_no_better(held_out: HeldOut | None, is_numeric: bool) -> None:
    if held_out and held_out.loss >= held_out.base_rate_loss:
        warnings.warn(
            f"On held-out rows, the model is no better than the {'mean' if is_numeric else 'base rate'}. "
            "Before acting on its rules, check them on more data, or on a part of the log that does not change.",
            stacklevel=2,
        )


def warn_of_giveaways(search: Search) -> None:
    """A channel that foretells the outcome by itself is often written once the outcome is known."""
    problem = search.problem
    vocabulary = problem.vocabulary
    outcome = problem.labels.outcome
    targets = outcome.outlook.channels if isinstance(outcome, SpanTarget) else outcome.channels
    by_channel: dict[Hashable, list[int]] = {}
    repeats = []
    for feature, (ids, _) in enumerate(search.fit.keys):
        first, *others = map(vocabulary.predicate, ids)
        if all(each.channel == first.channel for each in others):
            by_channel.setdefault(first.channel, []).append(feature)
        if not others and _is_a_repeat(search, feature):
            repeats.append(feature)
    loss = cast(ModelLoss, search.loss())
    base_error = loss.squared_error(base_rate(problem, search.fit))
    share_left = loss.squared_error(search.fit.x) / base_error if base_error else 1

    def leave_less(features: list[int], share: float) -> bool:
        return share_left <= share and _squared_error_of(search, features) < share * base_error

    for channel, features in by_channel.items():
        is_input = channel not in (*targets, problem.labels.encoded.source.schema.episode)
        if is_input and leave_less(features, MAX_ERROR_LEFT):
            warnings.warn(_giveaway_in_words(channel, vocabulary.atoms.scalars), stacklevel=2)
    if repeats and leave_less(repeats, MAX_ERROR_LEFT_BY_REPEATS):
        warnings.warn(
            f"The past of {targets[0]!r} gives the outcome away, which mostly repeats it. {_remedy(targets[0])} "
            "To forecast what comes later, name the event with --within (within=), or make it an attribute.",
            stacklevel=2,
        )


def _is_a_repeat(search: Search, feature: int) -> bool:
    """Whether it expects the class of the step before again. That a number resembles its past is no news."""
    problem = search.problem
    (condition,), term = search.fit.keys[feature]
    predicate = problem.vocabulary.predicate(condition)
    if problem.is_numeric or predicate.IS_NUMBER or predicate.lags[0] != 1:
        return False
    (channel, _, value), *_ = problem.terms.outcomes[term]
    is_the_same = predicate.event.value == value and not predicate.clause(problem.vocabulary.atoms.alphabets).negated
    if search.fit.weights[feature] > 0:
        return predicate.channel == channel and is_the_same
    return predicate.channel == channel and not is_the_same and len(problem.terms) == 1


def _squared_error_of(search: Search, features: list[int]) -> float:
    """Alone. Log-loss would not do: on a fine clock, any precursor of a rare event removes most of it."""
    fit = search.fit
    loss = cast(ModelLoss, search.loss())
    is_kept = [feature in features for feature in range(len(fit.keys))]
    return loss.squared_error(fitted_alone(search.problem, fit, loss, is_kept))


def _giveaway_in_words(channel: Hashable, scalars: Sequence[ScalarSource]) -> str:
    for scalar in scalars:
        if scalar.function and scalar.name == channel:  # it is no column, so `exclude` would refuse its name
            return (
                f"The function {channel!r} of {listed(scalar.channels)} gives the outcome away. "
                "If what it reads is not known in time, leave it out of scalars."
            )
    return f"Column {channel!r} gives the outcome away. {_remedy(channel)}"


def _remedy(channel: Hashable) -> str:
    return f"If it is not known in time, leave it out with --exclude (exclude={channel!r})."
