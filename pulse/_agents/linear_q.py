"""TEF+Linear Q, the model-free agent."""

from typing import cast

import numpy as np

from pulse._agents.bellman import BellmanLoss, BellmanProblem
from pulse._agents.experience import Experience
from pulse._agents.knowledge import AgentRule, Head, Knowledge
from pulse._agents.policies import Greedy
from pulse._agents.rich import from_channels
from pulse._agents.tef_agent import MAX_BEAM_WIDTH, InTime, TEFAgent, reporting, weights_of
from pulse._agents.watch import Watch
from pulse._envs.channels import ACTION
from pulse._execution.workers import Workers
from pulse._expansion import AllLags, Expansion
from pulse._limits import MAX_LINEAR_FEATURES, check_l1
from pulse._rules.wording import value_in_words
from pulse._search.costs import Costs
from pulse._search.lasso import Lasso
from pulse._search.search import Search
from pulse._search.settings import Settings
from pulse._search.significance import Significance
from pulse._shards.labels import EveryStep, Labels
from pulse._targets.terms import Terms

STRICTNESS = {"auto": 0.5, "significant": 1}  # to a policy, a missing feature costs more than a false one
MAX_LASSO_TRIES = 6  # of one feature: the policy can swing between two sets of features for ever


class LinearQAgent(TEFAgent):
    """An agent that learns rules for each action's value, without a model of the world.

    Its Q-function is a sum of rules, fitted by least-squares policy iteration (LSPI), and it takes the action with the
    best Q. A rule's outcome is an action, or is empty if the rule is about all actions. Its weight is in units of
    reward. The PULSE paper calls this agent TEF+Linear Q. It is used as `CRFAgent` is, which has an example.

    Parameters
    ----------
    horizon
        How many steps back a rule may look.
    discount
        What a reward is worth if it comes one step later: at least 0, and below 1.
    l1
        Which rules are kept.

        - "significant" keeps those that explain more of the Bellman error than chance could.
        - "auto" asks half of that evidence, since to a policy a missing rule costs more than a false one. It also
          bounds the search.
        - A number gives the paper's objective: half the mean squared error, plus `l1` times the sum of the absolute
          weights. Rewards are then in units of the largest one.
    method
        "fixed-point" is LSPI's solution. "residual" minimises the Bellman error itself. That is biased where
        transitions are random, and fails on the Cheese Maze.
    expansion
        Which rules the search tries next, as for `CRF`. None means `AllLags()`.
    lookahead
        1 or 2. With 2, the search also tries pairs of conditions, to find those that matter only together.
    conditions
        "exact" allows only a value at a lag. "rich" adds the conditions on the whole episode that `CRFAgent` describes.
        Use it only where the task needs them, since this agent keeps false ones more often.
    bins
        The number of quantile bins for each number of a `Box` observation, and for a reward with many values.
    n_threads
        The number of threads for fitting. None means one per core.
    max_seconds
        A time budget for each fit, which then keeps its best model and warns. None means no limit.
    verbose
        Whether to print progress to standard error.

    Notes
    -----
    It keeps at most 2,000 rules. There may be at most 1,024 actions, and 1,024 numbers in an observation.
    """

    _KIND = "pulse.LinearQAgent"
    _SETTINGS = ("l1", "method", "lookahead", "conditions")

    def __init__(
        self,
        horizon: int = 3,
        discount: float = 0.95,
        *,
        l1: float | str = "auto",
        method: str = "fixed-point",
        expansion: Expansion | None = None,
        lookahead: int = 1,
        conditions: str = "exact",
        bins: int = 5,
        n_threads: int | None = None,
        max_seconds: float | None = None,
        verbose: bool = False,
    ) -> None:
        self.l1 = l1
        self.method = method
        self.lookahead = lookahead
        self.conditions = conditions
        self.n_threads = n_threads
        self.expansion = AllLags() if expansion is None else expansion
        super().__init__(horizon, discount, bins, max_seconds, verbose)

    def _check(self) -> None:
        super()._check()
        check_l1(self.l1, *STRICTNESS)
        if self.method not in ("fixed-point", "residual"):
            raise ValueError(f"method must be 'fixed-point' or 'residual', not {self.method!r}.")

    def _learn(self, experience: Experience, earlier: list[Head], watch: Watch) -> list[Head]:
        self._offer_conditions(experience, earlier)
        problem = self._problem(experience)
        scale = experience.reward_scale
        # The targets move with the fit. A better Q makes them sharper, and so can have the larger error.
        if isinstance(self.l1, str):
            search = Search(Significance(problem, Costs(problem, STRICTNESS[self.l1]), moving_targets=True))
        else:
            search = Search(Lasso(problem, self.l1 * problem.n_rows, max_tries=MAX_LASSO_TRIES))
        known = [rule for head in earlier for rule in head.rules]
        expansion = InTime(self.expansion, watch)
        search.run(expansion, weights_of(known, scale), reporting(watch, "Q"), max_rounds=self._max_rounds(experience))
        search.warn_if_full()
        loss = cast(BellmanLoss, search.loss())
        rules = [
            AgentRule(from_channels(feature.conditions), feature.outcome, scale * weight, support)
            for (feature, weight), support in zip(search.weights().items(), loss.supports().tolist(), strict=True)
        ]
        ranked = [rules[i] for i in np.argsort(-loss.strengths(search.fit.x), kind="stable")]
        return [Head([ACTION], np.arange(experience.n_actions)[:, None], scale * search.fit.intercepts, ranked)]

    def _problem(self, experience: Experience) -> BellmanProblem:
        transitions = experience.transitions(self.horizon)
        log = experience.encode(transitions.log, self.horizon, Workers(self.n_threads))
        actions = range(experience.n_actions)
        outcomes = experience.actions()
        return BellmanProblem(
            labels=Labels(log, EveryStep(1)),
            basis=experience.basis(log, known_now=[]),
            terms=Terms([*outcomes, ()], [*((action,) for action in actions), tuple(actions)], len(actions)),
            settings=Settings(self.horizon, lookahead=self.lookahead, max_features=MAX_LINEAR_FEATURES),
            transitions=transitions,
            discount=self.discount,
            residual=self.method == "residual",
            max_beam_width=MAX_BEAM_WIDTH if self.l1 == "auto" else None,
        )

    def _make_policy(self, knowledge: Knowledge) -> Greedy:
        return Greedy(knowledge)

    def _effect(self, rule: AgentRule) -> str:
        return f"{value_in_words(rule.outcome)} {'higher' if rule.weight > 0 else 'lower'}"
