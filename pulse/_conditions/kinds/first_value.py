"""The first value: "card = heart (its first value in this episode)"."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pulse._conditions.predicate import Alphabets, Clause, Domain
from pulse._conditions.template import Template
from pulse._conditions.wrapper import OneValue
from pulse._data.timeline import Step
from swar._kernels.intervals import FIRST


@dataclass(frozen=True)
class First:
    """A condition's value: the channel's first value in the episode was `value`.

    `Condition("card", None, First("heart"))` reads "card = heart (its first value in this episode)". The lag is None,
    and the horizon does not limit it.

    Parameters
    ----------
    value
        A symbol, a `OneOf` or, for a numeric channel, a `pandas.Interval`.
    """

    value: Any


class FirstValue(OneValue):
    VALUE = First
    JSON_KEYS = frozenset({"first"})

    def clause(self, alphabets: Alphabets) -> Clause:
        return super().clause(alphabets)._replace(among=FIRST)

    def in_words(self, step: Step | None) -> str:
        return f"{self.statement()} (its first value in this episode)"

    @classmethod
    def templates(cls, domain: Domain) -> Iterator[Template]:
        yield Template(None, First, adds_up=True)
