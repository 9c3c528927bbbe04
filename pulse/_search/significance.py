"""The default objective: a feature stays only if it saves more log-likelihood than it takes to name it."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pulse._search.admission import Attempts, admit
from pulse._search.beam import BeamSearch
from pulse._search.candidates import Candidates
from pulse._search.costs import Costs
from pulse._search.frontier import Frontier
from pulse._search.moves import local_moves
from pulse._search.problem import Fit, Key, LastLoss, Problem
from pulse._search.redundancy import Estimate
from pulse._search.refinement import Refinement

RIDGE = 0.1  # keeps weights finite under perfect prediction


class _Proposals(NamedTuple):
    estimates: list[Estimate]
    moves: dict[Key, list[Key]]  # of each fitted feature
    last_resort: Callable[[], list[Estimate]]  # the products of scalars, which are too slow to screen in every round


class Significance:
    """Minimises negative log-likelihood + the sum of the features' costs + a weak ridge.

    A round that does not lower that is undone, unless the loss has `moving_targets` that change with the fit.
    Each failure is noted in `Attempts`, so in the end nothing is left to propose, and the search stops.
    """

    l1 = "significant"

    def __init__(self, problem: Problem, costs: Costs | None = None, moving_targets: bool = False) -> None:
        self.problem = problem
        self.candidates = Candidates(problem)
        self.loss = LastLoss(problem, RIDGE)
        self._costs = costs or Costs(problem, strictness=1)
        self._moving_targets = moving_targets
        self._has_scalars = bool(problem.vocabulary.atoms.scalars)
        self._best = Fit([], np.empty(0))
        self._best_value = math.inf
        self._attempts = Attempts()
        self._loss_notes: dict[Key, float] = {}
        self._proposed: dict[tuple[object, ...], _Proposals] = {}  # a cache: an undone round needs no new ones

    def propose(self, fit: Fit, frontier: Frontier) -> list[Key]:
        """The admitted estimates, and the local moves of the fitted features."""
        proposals = self._proposals(fit, frontier)
        explored = self._attempts.explored
        admitted = admit(proposals.estimates, fit.keys, self.candidates, self._attempts)
        moves = list(local_moves(self.candidates, fit.keys, explored))
        moves += [move for key, of_key in proposals.moves.items() if key not in explored for move in of_key]
        fitted = set(fit.keys)
        proposed = [key for key in dict.fromkeys([*admitted, *moves]) if key not in fitted]
        return proposed or admit(proposals.last_resort(), fit.keys, self.candidates, self._attempts)

    def optimize(self, start: Fit) -> tuple[Fit, float]:
        """Fits the features and drops those that do not pay. If that is no progress, the last fit stays."""
        if start.keys == self._best.keys and self._best_value < math.inf:
            return self._best, self._best_value
        self._note_attempt(start.keys)
        costs = np.array([self._costs(ids) for ids, _ in start.keys])
        x, loss = self.loss(start.keys).eliminate(start.x, costs, self._loss_notes)
        fit = Fit(start.keys, x).without_zeros()
        value = loss + sum(self._costs(ids) for ids, _ in fit.keys)
        is_progress = fit.keys != self._best.keys and (self._moving_targets or value < self._best_value)
        if is_progress:
            self._attempts.rejected.clear()
            self._proposed.clear()
        if is_progress or self._best_value == math.inf:
            self._best = fit
            self._best_value = value
        return self._best, self._best_value

    def _proposals(self, fit: Fit, frontier: Frontier) -> _Proposals:
        asked = tuple(fit.keys), fit.x.tobytes(), tuple(frontier.offers)
        if asked not in self._proposed:
            residuals, variances = self.loss(fit.keys).scores(fit.x)
            on_intervals = self.problem.vocabulary.atoms.on_intervals
            refinement = Refinement(self.candidates, self._costs, residuals, variances) if on_intervals else None
            beam = BeamSearch(self.candidates, self._costs, fit.keys, residuals, variances, refinement)
            estimates = beam.estimates(frontier)
            products = cache(partial(beam.products_of_scalars, frontier)) if self._has_scalars else list[Estimate]
            moves = refinement.moves(fit, self._attempts.explored) if refinement else {}
            self._proposed[asked] = _Proposals(estimates, moves, products)
        return self._proposed[asked]

    def _note_attempt(self, keys: list[Key]) -> None:
        fitted = set(self._best.keys)
        identities = set(self.candidates.identities([key for key in keys if key not in fitted]))
        self._attempts.tries.update(identities)
        self._attempts.rejected |= identities
        if self.problem.vocabulary.domain.kinds:
            for key in fitted - self._attempts.explored:  # it now meets its neighbours, which may do its job for less
                self._loss_notes.pop(key, None)
        self._attempts.explored |= fitted
