"""The evidence that a feature needs in `CRFAgent(l1="auto")`, in nats."""

import math
from collections.abc import Sequence

import numpy as np

from pulse._conditions.predicate import Clause
from pulse._conditions.vocabulary import Ids
from pulse._search.costs import Costs
from pulse._search.problem import Problem

STRICTNESS = 0.5  # the share of a feature's cost that it must pay
REBATE_NATS = 6  # off each feature's cost, since an agent needs no bound on the chance of a false feature
LAG_POWER = 1.5  # a lag's prior falls with this power of it
REUSE_SHARE = 0.8  # the share of the prior that goes to the conditions of the fitted features
RICH_SURCHARGE_NATS = 20  # on top of a rich condition's cost: see `_surcharge`


class AgentCosts(Costs):
    """Far less than significance asks, since to a policy a missing feature costs more than a false one.

    A condition costs minus the log of its prior. That favours the recent past, which says the most about a hidden
    state, and the conditions that several `fitted` features share. `rich` has, per atom, the clause of its rich
    condition, or None.
    """

    def __init__(self, problem: Problem, rich: Sequence[Clause | None], fitted: Sequence[Ids]) -> None:
        super().__init__(problem, STRICTNESS)
        vocabulary = problem.vocabulary
        lags, atoms = vocabulary.atoms.locate(np.arange(vocabulary.n_plain))
        is_rich = np.array([clause is not None for clause in rich])[atoms]
        exact = problem.basis[~is_rich[problem.basis]]
        # As `Costs` has it for the beam search, but without the rich conditions' channels.
        self.n_lagged_channels = max(len(np.unique(vocabulary.lagged_channels(exact))), 1)
        of_lags = np.maximum(lags, 1.0) ** -LAG_POWER
        of_lags /= of_lags[exact].mean() if len(exact) else 1
        of_exact = of_lags * np.exp(-vocabulary.plain_costs) / self.n_lagged_channels
        n_rich = sum(clause is not None for clause in rich)
        prior = np.where(is_rich, 1 / max(n_rich, 1), of_exact) / 2  # half for the rich ones, and half for the exact

        uses = np.bincount([vocabulary.plain_part(each) for ids in fitted for each in ids], minlength=len(prior))
        if (uses > 1).any():  # one use does not count, or a false feature would vouch for itself
            prior = (1 - REUSE_SHARE) * prior + REUSE_SHARE * np.maximum(uses - 1, 0) / uses.sum()
        surcharges = np.array([_surcharge(clause) for clause in rich])[atoms]
        self._of_conditions = surcharges - np.log(prior)
        self._of_outcome -= REBATE_NATS

    def __call__(self, ids: Ids) -> float:
        of_conditions = sum(map(self._of_condition, ids))
        log_orderings = math.lgamma(len(ids) + 1)
        return self._strictness * (self._of_outcome + of_conditions - log_orderings)

    def of_extensions(self, parents: Sequence[Ids], numbers: np.ndarray, added: np.ndarray) -> np.ndarray:
        of_parents = np.array([self(parent) for parent in parents])[numbers]
        of_added = self._of_conditions[added] - np.log([len(parent) + 1 for parent in parents])[numbers]
        return of_parents + self._strictness * np.where(added >= 0, of_added, 0)

    def _of_condition(self, number: int) -> float:
        """A window, or a range of several bins, also pays for what sets it apart from its plain part."""
        plain = self._vocabulary.plain_part(number)
        if number == plain:
            return self._of_conditions.item(plain)
        return self._of_conditions.item(plain) + self._vocabulary.cost(number) - self._vocabulary.cost(plain)


def _surcharge(clause: Clause | None) -> float:
    """A count can hold for ever, so a false one can trap a policy. A value at a lag passes, and a lead can be lost."""
    if clause is None or clause.rivals:
        return 0
    return RICH_SURCHARGE_NATS * (1 + math.log(clause.at_least))
