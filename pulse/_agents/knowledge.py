"""What an agent has learned, in one form for all of them, and how it is saved."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from pulse._conditions.predicate import cases_of, parse
from pulse._data.alphabet import MISSING, Alphabet
from pulse._data.timescale import Timescale
from pulse._envs.channels import ACTION, REWARD
from pulse._features import Conjunction
from pulse._limits import MAX_ACTIONS
from pulse._rules.codebook import Codebook
from pulse._rules.soundness import check_condition
from pulse._targets.classes import require_classes
from swar._io.damage import COUNT, require, require_array, require_fields, require_finite, require_names

VERSION = 3
MAX_STARTS = 256  # episodes whose first rows are kept, for a plan to start from
_MAX_CONDITIONS_IN_CASES = 1_000_000  # of one rule, whose windows multiply its cases


class AgentRule(NamedTuple):
    """Where all `conditions` hold, `weight` is added to the score of whatever matches `outcome`."""

    conditions: Conjunction
    outcome: Conjunction
    weight: float
    support: int


@dataclass(frozen=True)
class Head:
    """Scores the values of some channels: an outcome's log-odds or probability, or an action's Q."""

    channels: list[Hashable]
    classes: np.ndarray  # classes x channels, as positions in the alphabets
    intercepts: np.ndarray
    rules: list[AgentRule]

    def weights(self, alphabets: dict[Hashable, Alphabet]) -> tuple[list[Conjunction], sparse.csr_array]:
        """The distinct conjunctions that a `Memory` must match, and what each adds to each class."""
        rows: dict[Conjunction, int] = {}
        entries: list[tuple[float, int, Any]] = []
        for rule in self.rules:
            columns = [self.channels.index(channel) for channel, _, _ in rule.outcome]
            wanted = [alphabets[channel].position(value) for channel, _, value in rule.outcome]
            classes = np.flatnonzero((self.classes[:, columns] == wanted).all(axis=1))
            for case in cases_of(rule.conditions):
                row = rows.setdefault(case, len(rows))
                entries += [(rule.weight, row, each) for each in classes]
        weight, *cell = np.reshape(entries, (-1, 3)).T
        return list(rows), sparse.csr_array((weight, np.array(cell, np.int32)), (len(rows), len(self.classes)))


@dataclass(frozen=True)
class Knowledge:
    alphabets: dict[Hashable, Alphabet]
    heads: list[Head]
    rewards: np.ndarray  # the mean of each symbol or bin of the reward
    starts: np.ndarray  # some episodes x channels: their first rows, as positions in the alphabets
    n_steps: int  # that it was learned from

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "starts" not in state:  # a pickle from the first release
            state = state | {"starts": _unknown_starts(state["alphabets"]), "n_steps": _fewest_steps(state["heads"])}
        vars(self).update(state)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        book = Codebook(self.alphabets)
        arrays = {"rewards": self.rewards, "starts": self.starts}
        heads = []
        for number, head in enumerate(self.heads):
            rules = [[book.encode(r.conditions), book.encode(r.outcome), r.weight, r.support] for r in head.rules]
            heads.append({"channels": [book.names.index(name) for name in head.channels], "rules": rules})
            arrays |= {f"classes.{number}": head.classes, f"intercepts.{number}": head.intercepts}
        return {"channels": book.to_json(), "heads": heads, "n_steps": self.n_steps}, arrays

    @classmethod
    def from_stored(cls, content: dict[str, Any], arrays: dict[str, np.ndarray], version: int) -> Self:
        book = Codebook.from_json(content["channels"])
        heads = [_stored_head(stored, number, book, arrays) for number, stored in enumerate(content["heads"])]
        require(heads, "it has learned nothing")
        actions = book.alphabets[ACTION]
        require(not actions.numeric, "its actions are no symbols")
        require(0 < len(actions.labels) <= MAX_ACTIONS, f"it cannot have {len(actions.labels):,} actions")
        of_heads = [f"{name}.{number}" for name in ("classes", "intercepts") for number in range(len(heads))]
        if version < 3:
            arrays = arrays | {"starts": _unknown_starts(book.alphabets)}
            content = content | {"n_steps": _fewest_steps(heads)}
        require_names(arrays, ["rewards", "starts", *of_heads])
        require_fields(content, n_steps=COUNT)
        starts = arrays["starts"]
        require_array(arrays, "starts", (len(starts), len(book.names)), np.int32)
        sizes = [len(alphabet.labels) for alphabet in book.alphabets.values()]
        is_in_range = (starts >= MISSING).all() and (starts < sizes).all()
        require(0 < len(starts) <= MAX_STARTS and is_in_range, "the array 'starts' names no first steps")
        require_array(arrays, "rewards", (len(book.alphabets[REWARD].labels),), np.float64)
        require_finite(arrays, "rewards")
        return cls(book.alphabets, heads, arrays["rewards"], starts, content["n_steps"])


def _unknown_starts(alphabets: dict[Hashable, Alphabet]) -> np.ndarray:
    return np.full((1, len(alphabets)), MISSING, np.int32)


def _fewest_steps(heads: list[Head]) -> int:
    """That these rules can have been learned from."""
    return max((rule.support for head in heads for rule in head.rules), default=0)


def _stored_head(stored: dict[str, Any], number: int, book: Codebook, arrays: dict[str, np.ndarray]) -> Head:
    require_fields(stored, channels=[range(len(book.names))], rules=[(list, list, float, COUNT)])
    channels = [book.names[channel] for channel in stored["channels"]]
    classes = f"classes.{number}"
    intercepts = f"intercepts.{number}"
    require_classes(arrays, classes, [len(book.alphabets[name].labels) for name in channels])
    require_array(arrays, intercepts, (len(arrays[classes]),), np.float64)
    require_finite(arrays, intercepts)
    rules = [AgentRule(book.decode(c), book.decode(outcome), *numbers) for c, outcome, *numbers in stored["rules"]]
    _check_rules(rules, channels, book.alphabets)
    return Head(channels, arrays[classes], arrays[intercepts], rules)


def _check_rules(rules: list[AgentRule], channels: list[Hashable], alphabets: dict[Hashable, Alphabet]) -> None:
    """A tree has many rules, but few distinct conditions."""
    n_lags = {}
    for condition in dict.fromkeys(each for rule in rules for each in (*rule.conditions, *rule.outcome)):
        predicate = parse(condition)
        require(not predicate.NEEDS_INTERVALS or condition.lag is None, f"an agent cannot remember {condition}")
        check_condition(condition, alphabets, Timescale(), scalars=())
        n_lags[condition] = 1 if condition.lag is None else len(predicate.lags)
    for rule in rules:
        widths = [n_lags[condition] for condition in rule.conditions]
        require(math.prod(widths) * sum(widths) <= _MAX_CONDITIONS_IN_CASES, "a rule's windows are too wide")
        require(all(each.channel in channels for each in rule.outcome), "a rule's outcome is of another channel")
