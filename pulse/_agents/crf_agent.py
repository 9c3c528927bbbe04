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
MIN_REWARD_TIME_SHARE = 0.5  # of `max_seconds`, for the reward's rules


class CRFAgent(TEFAgent):
    """An agent that learns rules for what follows each action, and plans with them.

    It is for tasks with discrete actions in which the right action depends on what happened earlier. Start with this
    one of the four agents. Train it with `learn`, which acts in an environment, or with `fit`, on recorded steps. Then
    score it with `evaluate`, or run it yourself with `reset`, `act` and `observe`.

    Its model predicts each observed channel in turn, then the reward, then whether the episode ends. So a rule's
    outcome is a value of one of those, and its weight is in log-odds. The PULSE paper calls this agent TEF+CRF, and its
    rules temporally extended features.

    Parameters
    ----------
    horizon
        How many steps back a rule may look. Noisy sensors need about 6.
    discount
        What a reward is worth if it comes one step later: at least 0, and below 1. With 0, the agent cares for the next
        reward alone, and models nothing else.
    l1
        Which rules are kept.

        - "auto" serves the policy, to which a missing rule costs more than a false one. It keeps rules with modest
          evidence, and a few more if they make the model exact. Even on pure noise it keeps a few dozen.
        - "significant" keeps fewer. Use it to read the rules as findings. Unlike a `CRF`, the agent does not review
          them for dependent rows, which would cost weak rules.
        - "cv" takes the best held-out likelihood, and a number is the paper's L1 penalty, both as for `CRF`.
    expansion
        Which rules the search tries next, as for `CRF`. None means `AllLags()`.
    lookahead
        1 or 2. With 2, the search also tries pairs of conditions, to find those that matter only together.
    conditions
        "exact" allows only a value at a lag. "rich" adds conditions that reach beyond the horizon: see the notes.
        With None, `learn` uses "rich" and `fit` uses "exact". `refit` uses "rich" if a present rule does.
    bins
        The number of quantile bins for each number of a `Box` observation, and for a reward with many values.
        The plan uses the mean reward of each bin, and a rare large reward gets a bin of its own.
    max_nodes
        The plan is exact if the rules tell at most this many situations apart. Beyond that, a situation takes the value
        of similar ones.
    n_threads
        The number of threads for fitting. None means one per core.
    max_seconds
        A time budget for each fit, of which `learn` has about a dozen. When it is spent, the fit ends its round, keeps
        its best model and warns. None means no limit.
    verbose
        Whether to print progress to standard error.

    Notes
    -----
    A rich condition is about the whole episode so far, and its lag is None. Its value says which kind it is:

    - `First(2)` and `Last(2)`: the channel's first value, or its last known one, is 2.
    - `Ever(2)` and `Absent(2)`: 2 has occurred, or has not.
    - `AtLeast(5, ...)` of any action: so many steps have passed.
    - `Exactly(3, 2)`: 2 has occurred exactly 3 times. Counts go up to 32.
    - `Ahead(3, 2, 1)`: 2 has occurred at least 3 times more than 1, which weighs a noisy sensor's evidence. Leads of 1
      to 3 are tried. A lead stops growing at 4, so that new evidence can soon overturn it.
    - `Since(AtLeast(3, 2), "reward", 10)`: a count, a lead or an absence since an unusual reward, which often ends a
      trial. Until that reward first comes, the whole episode counts.

    A fit tries at most 512 of them, the plainest first. A step's cost does not grow with the episode.

    The limits are these:

    - An agent knows only what its history covers. Random steps rarely reach the end of a long chain of actions, so use
      `learn` for such tasks.
    - A rich condition is about one channel. A joint event, such as "used the key at the door", is remembered only
      within the horizon.
    - With dozens of observed channels, as in a picture, this agent is slow and plans poorly. Set `max_seconds`, or
      `discount=0.0` if only the next reward matters.
    - With a discount above 0.999, the plan's values fall short of the true ones.
    - There may be at most 1,024 actions, and 1,024 numbers in an observation.

    Examples
    --------
    This maze pays in cell 3, if the agent was in cell 0 two steps earlier. The best policy earns 1 in every 4 steps.

    >>> import gymnasium as gym
    >>> import pulse
    >>> env = gym.make("pulse/DelayedMaze2x2-v0")
    >>> agent = pulse.CRFAgent(horizon=2).learn(env, 500, seed=0)
    >>> pulse.evaluate(agent, env, 1_000)
    0.25

    To run it in a loop of your own:

    >>> observation, _ = env.reset()
    >>> agent.reset(observation)
    >>> for _ in range(2):
    ...     action = agent.act()
    ...     observation, reward, *_ = env.step(action)
    ...     agent.observe(action, observation, reward)
    >>> observation, reward
    (3, 1.0)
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
            watch.begin_part(max(share, MIN_REWARD_TIME_SHARE) if channel == REWARD else share)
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
