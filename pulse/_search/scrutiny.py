"""Tests each condition of a fit's features against the rest of its feature, allowing for dependent rows."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple, Protocol, cast

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._dependence.axes import Axis
from pulse._dependence.fitted_axes import axes_for
from pulse._dependence.sums import contrast_sums
from pulse._dependence.timing import timing_witnesses
from pulse._dependence.witnesses import Witnesses
from pulse._search.claims import Claim, ValueShares, claims_of, excuses, is_own_past
from pulse._search.costs import Costs
from pulse._search.groups import Groups
from pulse._search.problem import Fit, Key, Loss, Problem
from pulse._shards.vectors import RowVectors

TOLERANCE = 0.05  # of a rough fit, in standard errors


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


def base_rate(problem: Problem, fit: Fit) -> np.ndarray:
    """Like `fit.x`, for the model without any of its features."""
    return np.r_[problem.intercepts(), np.zeros(len(fit.keys))]


def fitted_alone(problem: Problem, fit: Fit, loss: Loss, is_kept: Sequence[bool]) -> np.ndarray:
    """Like `fit.x`, for a rough fit of only some of its features."""
    if not any(is_kept):
        return base_rate(problem, fit)
    pins = np.r_[np.zeros(len(fit.intercepts)), np.where(is_kept, 0, np.inf)]
    return loss.solve(np.where(pins == 0, fit.x, 0), pins, TOLERANCE)[0]


class _Failure(NamedTuple):
    claim: Claim
    margin: float  # of its gain over its lone cost, on independent rows
    sign: float  # of its effect


class Scrutiny:
    """A feature is trusted once all its conditions stand beside the features that are trusted already.

    Beside all of the others, false features would vouch for each other: together they absorb a drift, and so leave
    errors that look independent.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        costs = Costs(problem, strictness=1)
        shares = ValueShares(problem)
        self._claims_of = cache(lambda key: list(claims_of(problem, costs, shares, key)))
        self._trusted: set[Key] = set()
        self.spreads: dict[Key, float] = {}  # per feature, the widest that `Witnesses` gave any of its conditions
        self._axes: list[Axis] = []  # the first errors tell the cycles

    def failures(self, fit: Fit, loss: Loss) -> dict[Key, Ids]:
        """The features that cannot be trusted, each with what is left of it without its weakest claim."""
        self._trusted.update(
            key for key in fit.keys if len(key[0]) == 1 and is_own_past(self._problem, key[0][0], key[1])
        )
        while suspects := [key for key in fit.keys if key not in self._trusted]:
            is_trusted = [key in self._trusted for key in fit.keys]
            errors = cast(ModelLoss, loss).errors(fitted_alone(self._problem, fit, loss, is_trusted))
            failures = self._failures(suspects, errors)
            if len(failures) == len(suspects):
                return failures
            self._trusted.update(key for key in suspects if key not in failures)
        return {}

    def _failures(self, suspects: Sequence[Key], errors: RowVectors) -> dict[Key, Ids]:
        """One pass of `failures`, against the `errors` of a fit to the trusted features."""
        labels = self._problem.labels
        claims = [claim for key in suspects for claim in self._claims_of(key)]
        self._axes = self._axes or axes_for(labels, errors, [term for _, term in suspects])
        pending = iter(claims)
        failed: dict[Key, list[_Failure]] = {}
        for sums in contrast_sums(labels, errors, [claim.contrast for claim in claims], self._axes):
            witnesses = Witnesses(sums, self._axes)
            some = list(islice(pending, len(sums.parent)))
            withstands = self._withstand(witnesses, some, excuses(witnesses, some, self._axes))
            for claim, gain, stands, spread, sign in zip(
                some, witnesses.gains, withstands, witnesses.spreads, witnesses.signs, strict=True
            ):
                key = claim.contrast.feature, claim.contrast.term
                if not claim.is_detail:
                    self.spreads[key] = max(self.spreads.get(key, 0), spread)
                pays = gain > claim.lone_cost or not claim.fallback  # the search has shown that a lone condition does
                if not (pays and (stands or claim.is_own_past)):
                    failed.setdefault(key, []).append(_Failure(claim, gain - claim.lone_cost, sign))
        fallbacks = {}
        for key, failures in failed.items():
            for failure in sorted(failures, key=_weakness):
                if not self._stands_on_timing(failure, errors):
                    fallbacks[key] = failure.claim.fallback
                    break
        return fallbacks

    def _withstand(self, witnesses: Witnesses, claims: Sequence[Claim], are_excused: np.ndarray) -> np.ndarray:
        gains = witnesses.normal_gains if self._problem.is_numeric else witnesses.gains
        costs = np.array([claim.cost for claim in claims])
        return witnesses.withstand(costs, gains, are_excused, np.array([claim.lone_cost for claim in claims]))

    def _stands_on_timing(self, failure: _Failure, errors: RowVectors) -> bool:
        """Whether a claim that failed passes the second look of `timing_witnesses`."""
        claim = failure.claim
        if failure.margin < 0:
            return False
        witnesses = timing_witnesses(self._problem.labels, errors, claim.contrast, claim.n_lags, self._axes)
        if witnesses is None or witnesses.signs[0] != failure.sign or witnesses.gains[0] < claim.cost:
            return False
        return bool(self._withstand(witnesses, [claim], np.zeros((len(self._axes), 1), bool))[0])


def _weakness(failure: _Failure) -> tuple[bool, float]:
    """A condition that fails as a whole goes first."""
    return failure.claim.is_detail, failure.margin
