"""Tells the user when a model meets another environment than the one that it was fitted to.

A model keeps the values that it has seen, but not the spaces. And it may do well in a related environment, such as a
shorter corridor. So a difference is a warning, and no error.
"""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterator
from numbers import Real
from typing import Any

from gymnasium import spaces

from pulse._agents.base import Agent, knowledge_of
from pulse._agents.memory import position_of
from pulse._data.alphabet import UNSEEN, Alphabet
from pulse._envs.channels import ACTION, OBSERVATION, channel_spaces, observed_values
from pulse._model.estimator import RuleModel, rule_set_of

Model = RuleModel[Any] | Agent

N_CHECKED_OBSERVATIONS = 100  # enough to tell another world from a rare value, and later steps cost nothing


def alphabets_of(model: Model) -> dict[Hashable, Alphabet]:
    return dict(rule_set_of(model).alphabets if isinstance(model, RuleModel) else knowledge_of(model).alphabets)


class MismatchCheck:
    """Compares the spaces with the model's values at once, and then the first observations as they come."""

    def __init__(self, model: Model, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        alphabets = alphabets_of(model)
        observed_spaces = _spaces_by_channel(observation_space)
        used = {each.channel for rule in model.features_ for each in rule.conditions}
        self._used = {name: alphabets[name] for name in observed_spaces if name in used}
        self._n_observations = 0
        self._n_new_values: Counter[str] = Counter()

        differences = list(_impossible_values(alphabets, {ACTION: action_space} | observed_spaces))
        # A CRF may have been told to exclude a channel, and an agent's history may have had names of its own.
        if isinstance(model, Agent) and any(str(name).startswith(OBSERVATION) for name in alphabets):
            unknown = [name for name in observed_spaces if name not in alphabets]
            differences += [f"The model has never seen this environment's channel {name!r}." for name in unknown]
        self._has_warned = False
        if differences:
            self._warn(f"{differences[0]} Check that it was fitted to this environment.")

    def note(self, observation: Any) -> None:
        if self._n_observations >= N_CHECKED_OBSERVATIONS:
            return
        self._n_observations += 1
        values = observed_values(observation)
        for name, alphabet in self._used.items():
            if position_of(values.get(name), alphabet) == UNSEEN:
                self._note_new_value(name, values[name])

    def _note_new_value(self, name: str, value: Any) -> None:
        self._n_new_values[name] += 1
        if 2 * self._n_new_values[name] > N_CHECKED_OBSERVATIONS:
            self._warn(
                f"Most of the first values of {name!r}, such as {value!r}, are new to the model. "
                "Fit it to more steps, or check that it was fitted to this environment."
            )

    def _warn(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(message, stacklevel=1)


def _spaces_by_channel(observation_space: spaces.Space) -> dict[str, spaces.Space]:
    try:
        return dict(channel_spaces(observation_space))
    except ValueError:  # such as Text: `collect` refuses it, but a model from the user's own history can act on it
        return {}


def _impossible_values(alphabets: dict[Hashable, Alphabet], by_channel: dict[str, spaces.Space]) -> Iterator[str]:
    """A sentence for each value that the model has seen, though its channel's space lacks it."""
    for name, space in by_channel.items():
        if name in alphabets and not alphabets[name].numeric:
            for label in alphabets[name].labels:
                if not _allows(space, label):
                    yield f"The model knows {name} = {label!r}, which this environment's space, {space}, lacks."


def _allows(space: spaces.Space, value: Any) -> bool:
    """Whether the value can be one number of the space. Many environments overstep a Box, so that allows any."""
    if isinstance(space, spaces.MultiBinary):
        return value in (0, 1)
    if isinstance(space, spaces.Discrete):
        start, stop = space.start, space.start + space.n
    elif isinstance(space, spaces.MultiDiscrete):
        start, stop = space.start.min(), (space.start + space.nvec).max()
    else:
        return True
    return isinstance(value, Real) and value % 1 == 0 and int(start) <= float(value) < int(stop)
