"""The episode's age: "the episode is at least 10 d old"."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pulse._conditions.grid import N_SPANS, LagGrid
from pulse._conditions.predicate import Alphabets, Clause, Domain, Predicate, Spell, positions_of
from pulse._conditions.template import Template
from pulse._conditions.words import lag_in_words
from pulse._data.timeline import Step
from pulse._features import START, Condition
from swar._kernels.intervals import FOREVER


@dataclass(frozen=True)
class Age:
    """A condition's value: the episode has reached some age, or has not.

    The condition's channel is the episode column, and its lag is the age, which the horizon does not limit.
    `Condition("machine", 10, Age())` reads "the episode is at least 10 steps old".

    Parameters
    ----------
    reached
        True for "at least so old", and False for "under that age".
    """

    reached: bool = True


class EpisodeAge(Predicate):
    PRECEDENCE = 2
    JSON_KEYS = frozenset({"age reached"})
    FITS_A_WINDOW = False
    NEEDS_INTERVALS = True

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return isinstance(condition.value, Age)

    @property
    def lags(self) -> range:
        return range(self.lag, FOREVER)

    def clause(self, alphabets: Alphabets) -> Clause:
        return Clause(self.channel, positions_of(alphabets, self.channel, START), self.lags, not self.value.reached)

    def statement(self) -> str:
        return f"the episode is {'older' if self.value.reached else 'younger'}"

    def in_words(self, step: Step | None) -> str:
        return f"the episode is {'at least' if self.value.reached else 'under'} {lag_in_words(self.lag, step)} old"

    def value_to_json(self, spell: Spell) -> Any:
        return {"age reached": self.value.reached}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        return Age(stored["age reached"])

    def cost(self, domain: Domain) -> float:
        return _ages(domain).precision(self.lag)

    @classmethod
    def complement(cls, predicate: Predicate) -> Condition | None:
        if not isinstance(predicate, cls):
            return None
        return Condition(predicate.channel, predicate.lag, Age(not predicate.value.reached))

    @classmethod
    def templates(cls, domain: Domain) -> Iterator[Template]:
        """The horizon does not limit an age."""
        for age in _ages(domain).geometric(1, max(domain.oldest, 1), 2 * N_SPANS, min_ratio=1.5):
            if age > 1:
                yield from (Template(age, partial(_age, reached), channels="starts") for reached in (True, False))

    @classmethod
    def neighbours(cls, predicate: Predicate, domain: Domain) -> Iterator[Condition]:
        if isinstance(predicate, cls):
            ages = _ages(domain).moved(predicate.lag, outward=1, width=predicate.lag)
            yield from (predicate.at(age) for age in ages if age > 1)


def _age(reached: bool, start: object) -> Age:
    return Age(reached)


def _ages(domain: Domain) -> LagGrid:
    return LagGrid(domain.oldest, domain.timescale)
