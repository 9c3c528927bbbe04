"""The last known value, however old: "volt ≥ 178 (its last known value)"."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pulse._conditions.predicate import Alphabets, Clause, Domain
from pulse._conditions.template import Template
from pulse._conditions.wrapper import OneValue
from pulse._data.timeline import Step
from swar._kernels.intervals import LAST


@dataclass(frozen=True)
class Last:
    """A condition's value: the channel's latest earlier value in the episode was `value`.

    `Condition("mode", None, Last("manual"))` reads "mode = manual (its last known value)". The lag is None, and the
    horizon does not limit it: steps in which the channel has no value are passed over, however many they are.

    Parameters
    ----------
    value
        A symbol, a `OneOf` or, for a numeric channel, a `pandas.Interval`.
    """

    value: Any


class LastValue(OneValue):
    VALUE = Last
    JSON_KEYS = frozenset({"last"})

    def clause(self, alphabets: Alphabets) -> Clause:
        return super().clause(alphabets)._replace(among=LAST)

    def in_words(self, step: Step | None) -> str:
        return f"{self.statement()} (its last known value)"

    @classmethod
    def templates(cls, domain: Domain) -> Iterator[Template]:
        yield Template(None, Last, adds_up=True)
