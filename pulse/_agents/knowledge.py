"""What an agent has learned, in one form for all of them, and how it is saved."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from pulse._conditions.predicate import cases_of
from pulse._data.alphabet import Alphabet
from pulse._features import Conjunction
from pulse._rules.codebook import Codebook

VERSION = 2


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

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        book = Codebook(self.alphabets)
        arrays = {"rewards": self.rewards}
        heads = []
        for number, head in enumerate(self.heads):
            rules = [[book.encode(r.conditions), book.encode(r.outcome), r.weight, r.support] for r in head.rules]
            heads.append({"channels": [book.names.index(name) for name in head.channels], "rules": rules})
            arrays |= {f"classes.{number}": head.classes, f"intercepts.{number}": head.intercepts}
        return {"channels": book.to_json(), "heads": heads}, arrays

    @classmethod
    def from_stored(cls, content: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        book = Codebook.from_json(content["channels"])
        heads = [
            Head(
                [book.names[channel] for channel in head["channels"]],
                arrays[f"classes.{number}"],
                arrays[f"intercepts.{number}"],
                [AgentRule(book.decode(c), book.decode(outcome), *numbers) for c, outcome, *numbers in head["rules"]],
            )
            for number, head in enumerate(content["heads"])
        ]
        return cls(book.alphabets, heads, arrays["rewards"])
