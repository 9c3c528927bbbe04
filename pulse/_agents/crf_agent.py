"""TEF+CRF, the model-based agent."""

import math

from pulse._agents.base import Agent
from pulse._agents.experience import Experience
from pulse._agents.knowledge import AgentRule, Head, Knowledge
from pulse._agents.policies import Planning
from pulse._crf.problem import CRFProblem
from pulse._envs.channels import ACTION
from pulse._execution.workers import Workers, say_nothing
from pulse._expansion import AllLags, Expansion, check_expansion
from pulse._features import Feature
from pulse._limits import MAX_NODES, check_count, check_l1
from pulse._model.preparing import rule_set_from
from pulse._rules.wording import outcome_in_words
from pulse._search.lasso import Lasso
from pulse._search.penalties import favouring
from pulse._search.search import Search
from pulse._search.settings import Settings
from pulse._search.significance import Significance
from pulse._search.validation import cross_validated
from pulse._shards.labels import Labels
from pulse._targets.classes import ClassTarget

# The fine penalty, in nats, grows with the root of the steps and with the noise that the significant rules leave.
PENALTY_PER_ROOT_STEP = 1.5e-4
PENALTY_PER_NAT = 1.0
MAX_FINE_FEATURES = 1_000
STEPS_PER_FEATURE = 5  # a fine fit with fewer has learned noise by heart
NATS_PER_FEATURE = 3  # about what one feature can learn by heart


class CRFAgent(Agent):
    """Discovers a model of what follows each action, and plans in it by forward search.

    The model is a chain of CRFs: each observed channel in turn, then the reward, then whether the episode ends, each
    given the action and those before it. With a discount of 0, only the reward is modelled.

    Args:
        horizon: How many past steps the features may use.
        discount: From 0 to below 1.
        l1: "auto" finds the significant rules and then, where few features fit the rest, adds those. "significant",
            "cv" and a number are as for `pulse.CRF`.
        expansion: N+, as for `pulse.CRF`.
        lookahead: 2 also tries every two conditions at once.
        bins: The number of quantile bins of a numeric channel.
        max_nodes: The most outcomes that one decision may add to the search.
        n_threads: For fitting. By default, one per core.
    """

    _KIND = "pulse.CRFAgent"
    _SETTINGS = ("l1", "lookahead", "max_nodes")

    def __init__(
        self,
        horizon: int = 3,
        discount: float = 0.95,
        *,
        l1: float | str = "auto",
        expansion: Expansion | None = None,
        lookahead: int = 1,
        bins: int = 5,
        max_nodes: int = 10_000,
        n_threads: int | None = None,
    ) -> None:
        self.l1 = l1
        self.lookahead = lookahead
        self.max_nodes = max_nodes
        self.n_threads = n_threads
        self.expansion = AllLags() if expansion is None else expansion
        super().__init__(horizon, discount, bins)

    def _check(self) -> None:
        super()._check()
        check_l1(self.l1, "auto", "significant", "cv")
        check_expansion(self.expansion)
        check_count("lookahead", self.lookahead, 1, 2)
        check_count("max_nodes", self.max_nodes, 1, MAX_NODES)

    def _learn(self, experience: Experience, earlier: list[Head]) -> list[Head]:
        steps = experience.distinct_steps(self.horizon, in_folds=self.l1 == "cv")
        log = experience.encode(steps, self.horizon, Workers(self.n_threads))
        settings = Settings(self.horizon, lookahead=self.lookahead)
        chain = experience.predicted(self.discount)
        heads = []
        for number, channel in enumerate(chain):
            target = ClassTarget.learn([channel], log.source, experience.alphabets, log.workers)
            basis = log.vocabulary.atoms.basis(known_now=[ACTION, *chain[:number]])
            problem = CRFProblem(Labels(log, target), basis, target.terms, settings)
            known = [rule for head in earlier if head.channels == [channel] for rule in head.rules]
            start = {Feature(rule.conditions, rule.outcome): rule.weight for rule in known}
            rule_set = rule_set_from(self._discover(problem, start))
            rules = [AgentRule(rule.conditions, rule.outcome, rule.weight, rule.support) for rule in rule_set.rules]
            heads.append(Head([channel], target.classes, rule_set.intercepts, rules))
        return heads

    def _discover(self, problem: CRFProblem, start: dict[Feature, float]) -> Search:
        if self.l1 == "cv":
            return cross_validated(problem, self.expansion, say_nothing)[0]
        search = Search(Significance(problem) if isinstance(self.l1, str) else Lasso(problem, self.l1 * problem.n_rows))
        search.run(self.expansion, start)
        search.warn_if_full()
        return self._refined(search) if self.l1 == "auto" else search

    def _refined(self, significant: Search) -> Search:
        """A nearly unpenalised fit, if it is still far smaller than the data; else the significant rules.

        A door that opened three times is not significant, but a planner needs it. Noise takes about a feature per
        step to fit, so a small exact fit has found structure.
        """
        problem = significant.problem
        budget = min(MAX_FINE_FEATURES, problem.n_rows // STEPS_PER_FEATURE)
        mean_loss = significant.loss().value(significant.fit.x) / problem.n_rows
        if mean_loss * problem.labels.n_distinct_rows > NATS_PER_FEATURE * budget:
            return significant
        penalty = PENALTY_PER_ROOT_STEP * math.sqrt(problem.n_rows) + PENALTY_PER_NAT * mean_loss
        bounded = problem.but(max_features=max(budget, 1), lookahead=1)
        fine = Search(Lasso(bounded, penalty, factors=favouring(significant.fit.keys)))
        fine.run(self.expansion, significant.weights())
        return significant if len(fine.fit.keys) >= budget else fine

    def _make_policy(self, knowledge: Knowledge) -> Planning:
        return Planning(knowledge, self.discount, self.max_nodes, softmax=True)

    def _effect(self, rule: AgentRule) -> str:
        return outcome_in_words(rule.outcome, rule.weight)
