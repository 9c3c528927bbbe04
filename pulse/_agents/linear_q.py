"""TEF+Linear Q, the model-free agent."""

from typing import cast

import numpy as np

from pulse._agents.base import Agent
from pulse._agents.bellman import BellmanLoss, BellmanProblem
from pulse._agents.experience import Experience
from pulse._agents.knowledge import AgentRule, Head, Knowledge
from pulse._agents.policies import Greedy
from pulse._envs.channels import ACTION
from pulse._execution.workers import Workers
from pulse._expansion import AllLags, Expansion, check_expansion
from pulse._features import Condition, Conjunction, Feature
from pulse._limits import MAX_LINEAR_FEATURES, check_count, check_l1
from pulse._rules.wording import value_in_words
from pulse._search.lasso import Lasso
from pulse._search.search import Search
from pulse._search.settings import Settings
from pulse._search.significance import Significance
from pulse._shards.labels import EveryStep, Labels
from pulse._targets.terms import Terms

STRICTNESS = {"auto": 0.5, "significant": 1}  # to a policy, a missing feature costs more than a false one
MAX_LASSO_TRIES = 6  # of one feature: the policy can swing between two sets of features for ever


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

    _KIND = "pulse.LinearQAgent"
    _SETTINGS = ("l1", "method", "lookahead")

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
        self.l1 = l1
        self.method = method
        self.lookahead = lookahead
        self.n_threads = n_threads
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
        problem = self._problem(experience)
        scale = experience.reward_scale
        # The targets move with the fit. A better Q makes them sharper, and so can have the larger error.
        if isinstance(self.l1, str):
            search = Search(Significance(problem, STRICTNESS[self.l1], moving_targets=True))
        else:
            search = Search(Lasso(problem, self.l1 * problem.n_rows, max_tries=MAX_LASSO_TRIES))
        known = [rule for head in earlier for rule in head.rules]
        search.run(self.expansion, {Feature(rule.conditions, rule.outcome): rule.weight / scale for rule in known})
        search.warn_if_full()
        loss = cast(BellmanLoss, search.loss())
        rules = [
            AgentRule(*feature, scale * weight, support)
            for (feature, weight), support in zip(search.weights().items(), loss.supports().tolist(), strict=True)
        ]
        ranked = [rules[i] for i in np.argsort(-loss.strengths(search.fit.x), kind="stable")]
        return [Head([ACTION], np.arange(experience.n_actions)[:, None], scale * search.fit.intercepts, ranked)]

    def _problem(self, experience: Experience) -> BellmanProblem:
        transitions = experience.transitions(self.horizon)
        log = experience.encode(transitions.log, self.horizon, Workers(self.n_threads))
        actions = range(experience.n_actions)
        outcomes: list[Conjunction] = [(Condition(ACTION, 0, label),) for label in experience.alphabets[ACTION].labels]
        return BellmanProblem(
            labels=Labels(log, EveryStep(1)),
            basis=log.vocabulary.atoms.basis(known_now=[]),
            terms=Terms([*outcomes, ()], [*((action,) for action in actions), tuple(actions)], len(actions)),
            settings=Settings(self.horizon, lookahead=self.lookahead, max_features=MAX_LINEAR_FEATURES),
            transitions=transitions,
            discount=self.discount,
            residual=self.method == "residual",
        )

    def _make_policy(self, knowledge: Knowledge) -> Greedy:
        return Greedy(knowledge)

    def _effect(self, rule: AgentRule) -> str:
        return f"{value_in_words(rule.outcome)} {'higher' if rule.weight > 0 else 'lower'}"
