"""TEF+Linear Q, the model-free agent."""

from collections import Counter
from typing import cast

import numpy as np

from pulse._agents.base import Agent
from pulse._agents.bellman import BellmanLoss, BellmanProblem
from pulse._agents.experience import Experience
from pulse._agents.knowledge import AgentRule, Head, Knowledge
from pulse._agents.policies import Greedy
from pulse._basis import Basis
from pulse._data.labels import EveryStep, Labels
from pulse._data.workers import Workers
from pulse._discovery import discover
from pulse._envs.channels import ACTION
from pulse._expansion import AllLags, Expansion, check_expansion
from pulse._features import Condition, Conjunction, Feature
from pulse._limits import MAX_LINEAR_FEATURES, check_count, check_l1
from pulse._search.batches import Offers
from pulse._search.lasso import Lasso
from pulse._search.problem import Key, Terms
from pulse._search.search import Extend, Search
from pulse._search.settings import Settings
from pulse._search.significance import MAX_TRIES, Significance
from pulse._wording import value_in_words

STRICTNESS = {"auto": 0.5, "significant": 1}  # to a policy, a missing feature costs more than a false one


class LinearQAgent(Agent):
    """Discovers the features of a linear Q-function, and fits it by least-squares policy iteration.

    Args:
        horizon: How many past steps the features may use.
        discount: From 0 to below 1.
        l1: "significant" keeps the features that explain more of the Bellman error than chance could, and
            "auto" asks half of that evidence. A number gives the paper's objective: half the mean squared
            error + l1 * sum |weight|, with rewards in units of the largest one.
        method: "fixed-point" is LSPI's solution. "residual" minimises the Bellman error itself, which is biased
            where transitions are random.
        expansion: N+, as for `pulse.CRF`. Each conjunction is tried with each action, and with all.
        lookahead: 2 also tries every two conditions at once.
        bins: The number of quantile bins of a numeric channel.
        n_threads: For fitting. By default, one per core.
    """

    _KIND, _SETTINGS = "pulse.LinearQAgent", ("l1", "method", "lookahead")

    def __init__(
        self,
        horizon: int = 3,
        discount: float = 0.95,
        *,
        l1: float | str = "auto",
        method: str = "fixed-point",
        expansion: Expansion | None = None,
        lookahead: int = 1,
        bins: int = 5,
        n_threads: int | None = None,
    ) -> None:
        self.l1, self.method, self.lookahead, self.n_threads = l1, method, lookahead, n_threads
        self.expansion = AllLags() if expansion is None else expansion
        super().__init__(horizon, discount, bins)

    def _check(self) -> None:
        super()._check()
        check_l1(self.l1, *STRICTNESS)
        check_expansion(self.expansion)
        check_count("lookahead", self.lookahead, 1, 2)
        if self.method not in ("fixed-point", "residual"):
            raise ValueError(f"method must be 'fixed-point' or 'residual', not {self.method!r}.")

    def _learn(self, experience: Experience, earlier: list[Head]) -> list[Head]:
        problem, scale, n_actions = self._problem(experience), experience.reward_scale, experience.n_actions
        if isinstance(self.l1, str):
            search: Search = _SignificantQ(problem, STRICTNESS[self.l1])
        else:
            search = _LassoQ(problem, self.l1 * problem.n_rows)
        start = {Feature(*rule[:2]): rule.weight / scale for head in earlier for rule in head.rules}
        discover(problem.transitions.history, self.expansion, search, start=search.resume(start))
        search.warn_if_full()
        loss = cast(BellmanLoss, search.loss(search.keys))
        rules = [
            AgentRule(*feature, scale * weight, support)
            for (feature, weight), support in zip(search.weights().items(), loss.supports().tolist(), strict=True)
        ]
        ranked = [rules[i] for i in np.argsort(-loss.strengths(search.x), kind="stable")]
        return [Head([ACTION], np.arange(n_actions)[:, None], scale * search.x[:n_actions], ranked)]

    def _problem(self, experience: Experience) -> BellmanProblem:
        transitions, actions = experience.transitions(self.horizon), range(experience.n_actions)
        basis = Basis._of_past(transitions.history, experience.remembered, self.horizon, Workers(self.n_threads))
        outcomes: list[Conjunction] = [(Condition(ACTION, 0, label),) for label in experience.alphabets[ACTION].labels]
        terms = Terms([*outcomes, ()], [*((action,) for action in actions), tuple(actions)], len(actions))
        settings = Settings(self.horizon, lookahead=self.lookahead, max_features=MAX_LINEAR_FEATURES)
        labels, residual = Labels(basis._encoded, EveryStep(1)), self.method == "residual"
        return BellmanProblem(basis, terms, labels, settings, transitions, self.discount, residual)

    def _make_policy(self, knowledge: Knowledge) -> Greedy:
        return Greedy(knowledge)

    def _effect(self, rule: AgentRule) -> str:
        return f"{value_in_words(rule.outcome)} {'higher' if rule.weight > 0 else 'lower'}"


class _SignificantQ(Significance):
    def _is_better(self, value: float) -> bool:
        """A better Q makes sharper targets, and so can have the larger error. The limit on tries ends the search."""
        return True


class _LassoQ(Lasso):
    """The policy can swing between two sets of features for ever, so a feature has a limited number of tries."""

    def __init__(self, problem: BellmanProblem, penalty: float) -> None:
        super().__init__(problem, penalty)
        self._tries: Counter[Key] = Counter()

    def _propose(self, offers: Offers, extend: Extend) -> list[Key]:
        admitted = [key for key in super()._propose(offers, extend) if self._tries[key] < 2 * MAX_TRIES]
        self._tries.update(admitted)
        return admitted
