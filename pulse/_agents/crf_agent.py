"""TEF+CRF, the model-based agent."""

from collections.abc import Hashable

from pulse._agents.auto_search import AutoSearch
from pulse._agents.experience import Experience
from pulse._agents.knowledge import AgentRule, Head, Knowledge
from pulse._agents.policies import Planning
from pulse._agents.rich import from_channels
from pulse._agents.tef_agent import MAX_BEAM_WIDTH, InTime, TEFAgent, WithEachAction, reporting, weights_of
from pulse._agents.watch import Watch
from pulse._crf.problem import CRFProblem
from pulse._envs.channels import ACTION, REWARD
from pulse._execution.workers import Workers
from pulse._expansion import AllLags, Expansion
from pulse._features import Feature
from pulse._limits import MAX_NODES, check_count, check_l1
from pulse._model.preparing import rule_set_from
from pulse._rules.wording import outcome_in_words
from pulse._search.lasso import Lasso
from pulse._search.search import Search
from pulse._search.settings import Settings
from pulse._search.significance import Significance
from pulse._search.validation import cross_validated
from pulse._shards.encoded import EncodedLog
from pulse._shards.labels import Labels
from pulse._targets.classes import ClassTarget

N_PASSES = 3  # of l1="auto". A turn of `learn` has one, since it begins where the last one ended
REWARDS_SHARE_OF_TIME = 0.5


class CRFAgent(TEFAgent):
    """Discovers a model of what follows each action, and plans in it.

    The model is a chain of CRFs: each observed channel in turn, then the reward, then whether the episode ends, each
    given the action and those before it. With a discount of 0, only the reward is modelled.

    Args:
        horizon: How many past steps the features may use.
        discount: From 0 to below 1.
        l1: "auto" keeps weaker rules than "significant" does, or an exact model if that is small, and bounds the
            search. "significant", "cv" and a number are as for `pulse.CRF`.
        expansion: N+, as for `pulse.CRF`.
        lookahead: 2 also tries every two conditions at once.
        conditions: "exact" means a value at a lag. "rich" adds what reaches beyond the horizon: first and last values,
            counts, leads, and whether something ever happened. By default `learn` uses "rich", and `fit` "exact".
        bins: The number of quantile bins of a numeric channel.
        max_nodes: The most memories whose outcomes the plan works out. The others take the value of similar ones.
        n_threads: For fitting. By default, one per core.
        max_seconds: Of each fit, which then keeps the best model that it has, and warns.
        verbose: Print progress to standard error.
    """

    _KIND = "pulse.CRFAgent"
    _SETTINGS = ("l1", "lookahead", "conditions", "max_nodes")

    def __init__(
        self,
        horizon: int = 3,
        discount: float = 0.95,
        *,
        l1: float | str = "auto",
        expansion: Expansion | None = None,
        lookahead: int = 1,
        conditions: str | None = None,
        bins: int = 5,
        max_nodes: int = 10_000,
        n_threads: int | None = None,
        max_seconds: float | None = None,
        verbose: bool = False,
    ) -> None:
        self.l1 = l1
        self.lookahead = lookahead
        self.conditions = conditions
        self.max_nodes = max_nodes
        self.n_threads = n_threads
        self.expansion = AllLags() if expansion is None else expansion
        super().__init__(horizon, discount, bins, max_seconds, verbose)

    def _check(self) -> None:
        super()._check()
        check_l1(self.l1, "auto", "significant", "cv")
        check_count("max_nodes", self.max_nodes, 1, MAX_NODES)

    def _learn(self, experience: Experience, earlier: list[Head], watch: Watch) -> list[Head]:
        self._offer_conditions(experience, earlier)
        steps = experience.distinct_steps(self.horizon, in_folds=self.l1 == "cv")
        log = experience.encode(steps, self.horizon, Workers(self.n_threads))
        chain = experience.predicted(self.discount)
        heads: dict[Hashable, Head] = {}
        for channel in dict.fromkeys([REWARD, *reversed(chain)]):  # nothing else is of use without the reward
            share = 1 / (len(chain) - len(heads))
            watch.begin_part(max(share, REWARDS_SHARE_OF_TIME) if channel == REWARD else share)
            known = [rule for head in earlier if head.channels == [channel] for rule in head.rules]
            heads[channel] = self._head(experience, log, chain[: chain.index(channel) + 1], known, watch)
        return [heads[channel] for channel in chain]

    def _head(
        self, experience: Experience, log: EncodedLog, chain: list[Hashable], known: list[AgentRule], watch: Watch
    ) -> Head:
        """For the last channel of the chain, given the others."""
        *given, channel = chain
        target = ClassTarget.learn([channel], log.source, experience.alphabets, log.workers)
        problem = CRFProblem(
            Labels(log, target),
            experience.basis(log, known_now=[ACTION, *given]),
            target.terms,
            Settings(self.horizon, lookahead=self.lookahead),
            max_beam_width=MAX_BEAM_WIDTH if self.l1 == "auto" else None,
        )
        rule_set = rule_set_from(self._discover(problem, weights_of(known), experience, watch, str(channel)))
        rules = [
            AgentRule(from_channels(rule.conditions), rule.outcome, rule.weight, rule.support)
            for rule in rule_set.rules
        ]
        return Head([channel], target.classes, rule_set.intercepts, rules)

    def _discover(
        self, problem: CRFProblem, start: dict[Feature, float], experience: Experience, watch: Watch, subject: str
    ) -> Search:
        expansion = InTime(self.expansion, watch)
        report = reporting(watch, subject)
        if self.l1 == "cv":
            return cross_validated(problem, expansion, watch.report)[0]
        if self.l1 == "auto":
            with_actions = WithEachAction(expansion, experience.actions())
            auto = AutoSearch(problem, with_actions, experience.rich_clauses(problem.vocabulary), report)
            return auto.run(start, 1 if experience.is_a_turn else N_PASSES, self._max_rounds(experience))
        search = Search(Significance(problem) if isinstance(self.l1, str) else Lasso(problem, self.l1 * problem.n_rows))
        search.run(expansion, start, report)
        search.warn_if_full()
        return search

    def _make_policy(self, knowledge: Knowledge) -> Planning:
        return Planning(knowledge, self.discount, self.max_nodes, softmax=True)

    def _effect(self, rule: AgentRule) -> str:
        return outcome_in_words(rule.outcome, rule.weight)
