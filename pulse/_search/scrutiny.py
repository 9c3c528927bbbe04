"""Tests each condition of a fit's features against the rest of its feature, allowing for dependent rows."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple, Protocol, cast

import numpy as np

from pulse._conditions.predicate import Predicate
from pulse._conditions.vocabulary import Ids
from pulse._dependence.axes import Axis
from pulse._dependence.fitted_axes import axes_for
from pulse._dependence.sums import Contrast, contrast_sums
from pulse._dependence.witnesses import Witnesses
from pulse._search.costs import Costs
from pulse._search.groups import Groups
from pulse._search.moves import each_with_the_rest
from pulse._search.problem import Fit, Key, Loss, Problem
from pulse._shards.vectors import RowVectors

CHERNOFF_SLACK = 2.5  # in nats: a cost rests on a bound that overstates a normal tail by this much
MAX_SELECTIVE_SHARE = 0.95  # of a channel's values
TOLERANCE = 0.05  # of the fits that features are tested against, in standard errors


class ModelLoss(Loss, Protocol):
    """That of a CRF or a Regressor. An agent's rows are merged, and have no order to depend along."""

    groups: Groups

    def errors(self, x: np.ndarray) -> RowVectors:
        """As `scores` gives them, but exact."""
        ...

    def rates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per feature: its support, and the outcome's rate or mean with and without it."""
        ...

    def squared_error(self, x: np.ndarray) -> float:
        """Summed over the rows. For classes, it is Brier's score."""
        ...

    def intervals(self, x: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """Per feature, the least and the greatest weight within so many standard errors."""
        ...


class _Test(NamedTuple):
    """Of one condition of a feature."""

    contrast: Contrast
    cost: float  # as if it stood alone, so that it cannot ride on the rest
    is_own_past: bool
    is_on_age: bool
    is_selective: bool  # or else it holds for nearly any value, and only tells when its channel has one
    may_mark_phases: bool  # as the earlier activities of a case do, where the next one is predicted


class Scrutiny:
    """A feature is trusted once all its conditions stand beside the features that are trusted already.

    Beside all of the others, false features would vouch for each other: together they absorb a drift, and so leave
    errors that look independent.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._costs = Costs(problem, strictness=1)
        self._trusted: set[Key] = set()
        self.spreads: dict[Key, float] = {}  # per feature, the widest that `Witnesses` gave any of its conditions
        self._axes: list[Axis] = []  # the first errors tell the cycles

    def failures(self, fit: Fit, loss: Loss) -> dict[Key, Ids]:
        """The features that cannot be trusted, each with its conditions but the weakest."""
        self._trusted.update(
            key for key in fit.keys if len(key[0]) == 1 and is_own_past(self._problem, key[0][0], key[1])
        )
        while suspects := [key for key in fit.keys if key not in self._trusted]:
            errors = cast(ModelLoss, loss).errors(self._trusted_fit(fit, loss))
            failures = self._failures(suspects, errors)
            if len(failures) == len(suspects):
                return failures
            self._trusted.update(key for key in suspects if key not in failures)
        return {}

    def _trusted_fit(self, fit: Fit, loss: Loss) -> np.ndarray:
        is_trusted = np.array([key in self._trusted for key in fit.keys])
        if not is_trusted.any():
            return np.r_[self._problem.intercepts(), np.zeros(len(fit.keys))]
        pins = np.r_[np.zeros(len(fit.intercepts)), np.where(is_trusted, 0, np.inf)]
        return loss.solve(np.where(pins == 0, fit.x, 0), pins, TOLERANCE)[0]

    def _failures(self, suspects: Sequence[Key], errors: RowVectors) -> dict[Key, Ids]:
        tests = [self._test(key, condition, rest) for key in suspects for condition, rest in each_with_the_rest(key[0])]
        axes = self._axes = self._axes or axes_for(self._problem.labels, errors, [term for _, term in suspects])
        pending = iter(tests)
        failed = []
        for sums in contrast_sums(self._problem.labels, errors, [test.contrast for test in tests], axes):
            witnesses = Witnesses(sums, axes)
            some = list(islice(pending, len(sums.parent)))
            costs = np.array([self._costs(test.contrast.feature) for test in some]) - CHERNOFF_SLACK
            gains = witnesses.normal_gains if self._problem.is_numeric else witnesses.gains
            are_excused = _excuses(witnesses, some, axes)
            withstands = witnesses.withstand(costs, gains, are_excused, np.array([test.cost for test in some]))
            for test, gain, stands, spread in zip(some, witnesses.gains, withstands, witnesses.spreads, strict=True):
                key = test.contrast.feature, test.contrast.term
                self.spreads[key] = max(self.spreads.get(key, 0), spread)
                pays = gain > test.cost or not test.contrast.parent  # the search has shown that a lone condition does
                if not (pays and (stands or test.is_own_past)):
                    failed.append((gain - test.cost, test.contrast))
        failures: dict[Key, Ids] = {}
        for _, (ids, rest, term) in sorted(failed):  # the weakest first
            failures.setdefault((ids, term), rest)
        return failures

    def _test(self, key: Key, condition: int, rest: Ids) -> _Test:
        ids, term = key
        problem = self._problem
        schema = problem.labels.encoded.source.schema
        predicate = problem.vocabulary.predicate(condition)
        is_on_target = predicate.channel in problem.labels.outcome.channels
        return _Test(
            contrast=Contrast(ids, rest, term),
            cost=self._costs((condition,)) - CHERNOFF_SLACK,
            is_own_past=is_own_past(problem, condition, term),
            is_on_age=predicate.channel == schema.episode,
            is_selective=_share_of_values(problem, predicate) < MAX_SELECTIVE_SHARE,
            may_mark_phases=is_on_target and (len(problem.terms) > 1 or schema.step is None),
        )


def _excuses(witnesses: Witnesses, tests: Sequence[_Test], axes: Sequence[Axis]) -> np.ndarray:
    """Axes x tests: whether the condition may follow that axis, since that is just what it tells."""
    are_calendars = witnesses.are_calendars & [test.is_selective for test in tests]
    may_repeat = witnesses.are_exact | [test.may_mark_phases for test in tests]
    on_cycles = np.outer([axis.repeats for axis in axes], may_repeat)
    # Episodes that begin together, or are equally long, age in step with the calendar or with a cycle.
    on_clocks = np.outer([axis.kind not in ("log", "episodes") for axis in axes], [test.is_on_age for test in tests])
    return are_calendars | on_cycles | on_clocks


def _share_of_values(problem: Problem, predicate: Predicate) -> float:
    """Of those that its channel has in the log. It is 0 for a scalar, and for the episode's age."""
    source = problem.labels.encoded.source
    alphabets = problem.vocabulary.atoms.alphabets
    if predicate.IS_NUMBER or predicate.channel not in source.columns:
        return 0
    column = source.columns[predicate.channel]
    labels = [alphabets[predicate.channel].labels[position] for position in predicate.clause(alphabets).positions]
    if column.kind == "numeric":
        numbers = column.sample()
        inside = (labels[0].left <= numbers) & (numbers < labels[-1].right)
        return float(inside[~np.isnan(numbers)].mean())
    counts = column.symbol_counts()
    return sum(counts.get(label, 0) for label in labels) / max(sum(counts.values()), 1)


def is_own_past(problem: Problem, condition: int, term: int) -> bool:
    """Whether it is about the outcome itself. Such a condition is how a model follows a drift, and no false finding."""
    vocabulary = problem.vocabulary
    alphabets = vocabulary.atoms.alphabets
    predicate = vocabulary.predicate(condition)
    for channel, _, value in problem.terms.outcomes[term]:
        if channel != predicate.channel:
            continue
        if predicate.IS_NUMBER or problem.is_numeric or len(alphabets[channel].labels) <= 2:
            return True
        return predicate.clause(alphabets).positions == tuple(alphabets[channel].span(value))
    return False
