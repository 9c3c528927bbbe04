"""The parts of a model's rules that are satisfied so far, as further numbers in an observation."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from pulse._agents.base import Agent
from pulse._agents.memory import Memory
from pulse._agents.mismatch import MismatchCheck, Model, alphabets_of
from pulse._conditions.predicate import Predicate, cases_of, parse
from pulse._features import Conjunction, lags_of
from pulse._model.estimator import RuleModel
from swar._kernels.intervals import FOREVER


class Parts:
    def __init__(self, model: Model, inner_space: spaces.Space, action_space: spaces.Space) -> None:
        if not isinstance(model, RuleModel | Agent):
            raise TypeError(f"Expected a fitted pulse.CRF or agent, not a {type(model).__name__}.")
        tracked = list(dict.fromkeys(each for rule in model.features_ for each in _to_track(rule.conditions)))
        self.memory = Memory(tracked, alphabets_of(model))
        bits: dict[Conjunction, int] = {}
        for conditions, final in zip(tracked, self.memory.final_bits.tolist(), strict=True):
            for part, steps_to_go in _parts_of(conditions):
                bits.setdefault(part, final + 1 - steps_to_go)
        self.conjunctions = list(bits)
        self._bits = np.array(list(bits.values()), int)
        self._inner_space = inner_space
        self.space = _widened(inner_space, len(bits))
        self._mismatch = MismatchCheck(model, inner_space, action_space)
        if not bits:
            warnings.warn(
                "The model has no rule about the past, so there is nothing to remember. Try a longer horizon or more "
                "steps, or give it the action and the observation to predict from.",
                stacklevel=3,
            )

    def extended(self, observation: Any, state: int) -> np.ndarray:
        self._mismatch.note(observation)
        flat = np.asarray(spaces.flatten(self._inner_space, observation))
        return np.concatenate([flat, self.memory.unpack(self.memory.due(state))[self._bits]], dtype=np.float32)


def _widened(space: spaces.Space, n_bits: int) -> spaces.Box:
    flat = spaces.flatten_space(space)
    if not isinstance(flat, spaces.Box):
        raise ValueError(f"The observations cannot be flattened into one vector: {space}.")
    low = np.r_[flat.low, np.zeros(n_bits)]
    high = np.r_[flat.high, np.ones(n_bits)]
    with np.errstate(over="ignore"):  # the largest float64, as a bound, means none
        return spaces.Box(low.astype(np.float32), high.astype(np.float32))


def _to_track(conditions: Conjunction) -> Iterator[Conjunction]:
    """A rule's conditions at exact lags together, and each other one alone.

    The ways in which several windows can hold together are too many to list. So a window's event is remembered at each
    lag, for as long as it can count.
    """
    predicates = [_in_steps(parse(condition)) for condition in conditions]
    exact = [each for each in predicates if len(each.lags) == 1 and not each.NEEDS_INTERVALS]
    yield from cases_of(tuple(each.condition for each in exact))
    for each in predicates:
        if each not in exact:
            yield (each.condition if each.lags.stop == FOREVER else each.event.at(each.lags[-1]),)


def _in_steps(predicate: Predicate) -> Predicate:
    if predicate.IS_NUMBER or not (predicate.lag is None or lags_of(predicate.condition)):
        raise ValueError(
            f"A memory cannot hold {predicate.in_words(None)!r}. Fit the model with a horizon in steps, and no scalars."
        )
    return predicate


def _parts_of(conditions: Conjunction) -> Iterator[tuple[Conjunction, int]]:
    """Each with the number of steps until the whole is due."""
    if any(parse(each).lags.stop == FOREVER for each in conditions):
        yield conditions, 1
        return
    for to_go in range(1, max((each.lag for each in conditions), default=0) + 1):
        yield tuple(each._replace(lag=each.lag - to_go) for each in conditions if each.lag >= to_go), to_go
