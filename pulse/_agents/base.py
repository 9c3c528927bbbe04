"""What all four agents do alike: fit, act, show their rules and save."""

from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, ClassVar, Self

import pandas as pd

from pulse._agents.experience import Experience
from pulse._agents.knowledge import VERSION, AgentRule, Head, Knowledge
from pulse._agents.policies import Policy
from pulse._data.alphabet import STARTS
from pulse._data.history import History, source_of
from pulse._envs.channels import ACTION
from pulse._expansion import Gradual
from pulse._limits import MAX_ACTIONS, MAX_BINS, MAX_HORIZON, check_count
from pulse._model.parameters import raise_not_fitted
from pulse._rules.wording import conditions_in_words
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import require


class Agent(ABC):
    _KIND: ClassVar[str]
    _SETTINGS: ClassVar[tuple[str, ...]]  # those beside horizon, discount and bins that a file keeps

    def __init__(self, horizon: int, discount: float = 0.95, bins: int = 5) -> None:
        self.horizon = horizon
        self.discount = discount
        self.bins = bins
        self._learned: Knowledge | None = None
        self._policy: Policy | None = None
        self._state: int | None = None
        self._choice: int | None = None  # kept until the next step, since a planner that is asked again searches on
        self._check()

    def fit(self, history: History) -> Self:
        """Learn from a history with the channels "action" and "reward", such as `pulse.collect` records."""
        return self._fit(history, None)

    def refit(self, history: History) -> Self:
        """Like `fit`, but from the present features and bins. Those that this history does not suit are dropped."""
        return self._fit(history, self._learned)

    def reset(self, observation: Any) -> None:
        """Begin an episode."""
        self._acting.reset()
        self._state = self._acting.memory.start(observation)
        self._choice = None

    def act(self) -> Any:
        """The best of the actions seen in training. It changes nothing: tell the agent what happened with `observe`."""
        if self._choice is None:
            self._choice = self._acting.choose(self._present())
        return self._knowledge.alphabets[ACTION].labels[self._choice]

    def observe(self, action: Any, observation: Any, reward: float) -> None:
        """Take note of a step. The action need not be the agent's choice."""
        self._state = self._acting.memory.step(self._present(), action, observation, reward)
        self._choice = None

    def action_values(self) -> dict[Any, float]:
        """Each action's discounted value, now. A planner gives the middle of the bounds that `max_nodes` allows."""
        values = self._acting.values(self._present()).tolist()
        return dict(zip(self._knowledge.alphabets[ACTION].labels, values, strict=True))

    @property
    def features_(self) -> list[AgentRule]:
        """Each with `conditions`, `outcome`, `weight` and `support`, without intercepts."""
        return [rule for head in self._knowledge.heads for rule in head.rules]

    def rules(self) -> pd.DataFrame:
        """The features in words, with weight and support."""
        rows = []
        for rule in self.features_:
            conditions = " and ".join(conditions_in_words(rule.conditions, None)) or "always"
            rows.append((f"{conditions} → {self._effect(rule)}", rule.weight, rule.support))
        return pd.DataFrame(rows, columns=["rule", "weight", "support"])

    def save(self, path: PathLike) -> None:
        """Write the agent and its memory of the running episode, for `pulse.load`."""
        content, arrays = self._knowledge.to_stored()
        content["settings"] = {name: getattr(self, name) for name in ("horizon", "discount", "bins", *self._SETTINGS)}
        expansion = getattr(self, "expansion", None)
        content["stride"] = expansion.stride if isinstance(expansion, Gradual) else None
        content["memory"] = None if self._state is None else f"{self._state:x}"
        save_archive(path, Archive(self._KIND, VERSION, content, arrays))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_policy": None}  # compiled, and made again on demand

    def __repr__(self) -> str:
        return f"{type(self).__name__}(horizon={self.horizon}, discount={self.discount})"

    @abstractmethod
    def _learn(self, experience: Experience, earlier: list[Head]) -> list[Head]: ...

    @abstractmethod
    def _make_policy(self, knowledge: Knowledge) -> Policy: ...

    @abstractmethod
    def _effect(self, rule: AgentRule) -> str:
        """What the rule's weight does, in words."""

    def _check(self) -> None:
        check_count("horizon", self.horizon, 1, MAX_HORIZON)
        check_count("bins", self.bins, 2, MAX_BINS)
        if not isinstance(self.discount, Real) or not 0 <= self.discount < 1:
            raise ValueError(f"discount must be at least 0 and below 1, not {self.discount!r}.")

    def _check_saved(self) -> None:
        """The policy is made only to be tried, since the settings may yet be changed."""
        memory = self._make_policy(self._knowledge).memory
        state = self._state or 0
        require(state >= 0 and memory.due(state) <= memory.everything, "its memory is not that of its rules")
        for rule in {rule.outcome: rule for rule in self.features_}.values():
            self._effect(rule)  # fails on an outcome that this kind of agent cannot have

    def _fit(self, history: History, earlier: Knowledge | None) -> Self:
        self._check()
        experience = Experience(source_of(history), self.bins, earlier.alphabets if earlier else {})
        if experience.n_actions > MAX_ACTIONS:
            raise ValueError(f"The history has {experience.n_actions:,} actions; the limit is {MAX_ACTIONS:,}.")
        heads = self._learn(experience, earlier.heads if earlier else [])
        alphabets = experience.alphabets | ({history.episode: STARTS} if history.n_episodes > 1 else {})
        self._learned = Knowledge(alphabets, heads, experience.mean_rewards())
        self._policy = self._state = self._choice = None
        return self

    @property
    def _knowledge(self) -> Knowledge:
        if self._learned is None:
            raise_not_fitted(self)
        return self._learned

    @property
    def _acting(self) -> Policy:
        if self._policy is None:
            self._policy = self._make_policy(self._knowledge)
        return self._policy

    def _present(self) -> int:
        if self._state is None:
            raise ValueError("No episode is running. Call reset(observation) first, and again after each fit.")
        return self._state


# The library's ways into an agent. They are no methods, since those would be public.


def knowledge_of(agent: Agent) -> Knowledge:
    return agent._knowledge  # noqa: SLF001


def restore_agent(cls: type[Agent], archive: Archive) -> Agent:
    content = archive.content
    expansion = {"expansion": Gradual(content["stride"])} if content["stride"] else {}
    agent = cls(**content["settings"] | expansion)
    agent._learned = Knowledge.from_stored(content, archive.arrays)
    agent._state = None if content["memory"] is None else int(content["memory"], 16)
    agent._check_saved()
    return agent
