"""Lends a model's memory to any agent."""

from collections.abc import Iterator
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from pulse._agents.base import Agent, knowledge_of
from pulse._agents.memory import Memory
from pulse._conditions.predicate import cases_of, parse
from pulse._features import Conjunction
from pulse._model.estimator import RuleModel, rule_set_of


class TEFObservation(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Adds to each observation which parts of the model's rules are already satisfied.

    The new observation is one float32 vector: the old one flattened (one-hot if discrete), then a 0 or 1 for each
    conjunction in `parts`. Their lags count back from the observation that they come with. A rule on "cell 0, two
    steps before the reward" so shows first as cell 0 at lag 0 and then at lag 1, in time for the agent to act.

    Args:
        model: A `pulse.CRF`, a `pulse.Regressor` or an agent, without scalars or rich conditions,
            fitted to the channels of `pulse.collect(env, ...)`.
    """

    def __init__(self, env: gym.Env, model: RuleModel[Any] | Agent) -> None:
        if not isinstance(model, RuleModel | Agent):
            raise TypeError(f"Expected a fitted pulse.CRF or agent, not a {type(model).__name__}.")
        gym.utils.RecordConstructorArgs.__init__(self, model=model, _disable_deepcopy=True)
        gym.Wrapper.__init__(self, env)
        alphabets = rule_set_of(model).alphabets if isinstance(model, RuleModel) else knowledge_of(model).alphabets
        conjunctions = list(dict.fromkeys(each for rule in model.features_ for each in _at_exact_lags(rule.conditions)))
        self._memory = Memory(conjunctions, alphabets)
        self._state = 0
        bits: dict[Conjunction, int] = {}
        for conditions, final in zip(conjunctions, self._memory.final_bits.tolist(), strict=True):
            for to_go in range(1, max((condition.lag for condition in conditions), default=0) + 1):
                part = tuple(c._replace(lag=c.lag - to_go) for c in conditions if c.lag >= to_go)
                bits.setdefault(part, final - to_go)
        self.parts = list(bits)
        self._bits = np.array(list(bits.values()), int)
        flat = spaces.flatten_space(env.observation_space)
        if not isinstance(flat, spaces.Box):
            raise ValueError(f"The observations cannot be flattened into one vector: {env.observation_space}.")
        low = np.r_[flat.low, np.zeros(len(bits))]
        high = np.r_[flat.high, np.ones(len(bits))]
        with np.errstate(over="ignore"):  # the largest float64, as a bound, means none
            self.observation_space = spaces.Box(low.astype(np.float32), high.astype(np.float32))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._state = self._memory.start(observation)
        return self._extended(observation), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._state = self._memory.step(self._state, action, observation, reward, bool(terminated))
        return self._extended(observation), reward, terminated, truncated, info

    def _extended(self, observation: Any) -> np.ndarray:
        flat = np.asarray(spaces.flatten(self.env.observation_space, observation))
        return np.concatenate([flat, self._memory.unpack(self._state)[self._bits]], dtype=np.float32)


def _at_exact_lags(conditions: Conjunction) -> Iterator[Conjunction]:
    """The rule without its windows, and each window's event alone, remembered for as long as it can count.

    The ways in which several windows can hold together are too many to list.
    """
    predicates = [parse(condition) for condition in conditions]
    for predicate in predicates:
        if predicate.NEEDS_INTERVALS or not predicate.lags:
            raise ValueError(
                f"A memory cannot hold {predicate.in_words(None)!r}. "
                "Fit the model with a horizon in steps, and with windows=True in place of conditions='rich'."
            )
    yield from cases_of(tuple(each.condition for each in predicates if len(each.lags) == 1))
    yield from ((each.at(each.lags[-1]),) for each in predicates if len(each.lags) > 1)
