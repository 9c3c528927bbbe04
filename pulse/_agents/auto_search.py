"""The search of `CRFAgent(l1="auto")`: an exact model if a small one exists, and else a cautious one."""

import math
from dataclasses import dataclass

import numpy as np

from pulse._agents.costs import AgentCosts
from pulse._conditions.predicate import Clause
from pulse._discovery import OnRound, Weights
from pulse._expansion import Expansion
from pulse._search.lasso import Lasso
from pulse._search.penalties import favouring
from pulse._search.problem import Fit, Problem
from pulse._search.search import Search
from pulse._search.significance import Significance
from pulse._search.translator import Translator

SHRINKAGE = 0.7  # in nats: what a feature pays for keeping its whole weight
SHRINKAGE_TOLERANCE = 0.01  # in standard errors
# An exact fit may have so many times the cautious one's features, and some more.
MAX_GROWTH = 2
SPARE_FEATURES = 80
NATS_PER_FEATURE = 3  # about what one feature can learn by heart
PENALTY_PER_ROOT_STEP = 1.5e-4  # of the exact fit, in nats, beside the cautious fit's loss per step
MAX_EXACT_ROUNDS = 12


@dataclass(frozen=True)
class AutoSearch:
    problem: Problem
    expansion: Expansion
    rich: list[Clause | None]  # as for `AgentCosts`
    on_round: OnRound

    def run(self, start: Weights, n_passes: int, max_rounds: float) -> Search:
        """Each pass takes its costs from the features of the one before."""
        translator = Translator(self.problem)
        weights = translator.usable(start)
        for _ in range(n_passes):
            fitted = [translator.ids(feature.conditions) for feature in weights]
            search = Search(Significance(self.problem, AgentCosts(self.problem, self.rich, fitted)))
            search.run(self.expansion, weights, self.on_round, max_rounds=max_rounds)
            if search.weights().keys() == weights.keys():
                break
            weights = search.weights()
        return self._exact(search) or _shrunk(search)

    def _exact(self, cautious: Search) -> Search | None:
        """A nearly unpenalised fit, if few further features make it.

        A door that opened three times is weak evidence, but a planner needs it. Noise takes a feature for each
        surprise, so a small exact fit has found structure.
        """
        problem = self.problem
        budget = MAX_GROWTH * len(cautious.fit.keys) + SPARE_FEATURES
        mean_loss = cautious.loss().value(cautious.fit.x) / problem.n_rows
        if mean_loss * problem.labels.n_distinct_rows > NATS_PER_FEATURE * budget:
            return None
        penalty = PENALTY_PER_ROOT_STEP * math.sqrt(problem.n_rows) + mean_loss
        bounded = problem.but(max_features=budget, lookahead=1)
        exact = Search(Lasso(bounded, penalty, factors=favouring(cautious.fit.keys)))
        _, atoms = problem.vocabulary.atoms.locate(problem.basis)
        at_lags = problem.basis[[self.rich[atom] is None for atom in atoms]]
        exact.run(self.expansion, cautious.weights(), self.on_round, among=at_lags, max_rounds=MAX_EXACT_ROUNDS)
        return None if exact.is_full else exact


def _shrunk(search: Search) -> Search:
    """Breiman's garrote. A feature that barely passed owes part of its weight to luck; a strong one loses little."""
    fit = search.fit
    if fit.keys:
        penalties = np.r_[np.zeros(len(fit.intercepts)), SHRINKAGE / np.abs(fit.weights)]
        search.fit = Fit(fit.keys, search.loss().solve(fit.x, penalties, SHRINKAGE_TOLERANCE)[0]).without_zeros()
    return search
