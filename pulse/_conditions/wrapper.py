"""What the kinds share that say something about another kind's event: that it was the last, say, or never occurred."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from pulse._conditions.predicate import Alphabets, Clause, Domain, Predicate, Spell, condition_from_json, parse
from pulse._features import Condition
from swar._kernels.intervals import FOREVER

EVER = range(1, FOREVER)


class Wrapper(Predicate, is_kind=False):
    """Its value is a frozen dataclass, whose `value` is a symbol, a range or a set."""

    VALUE: ClassVar[type]
    PRECEDENCE = 2
    FITS_A_WINDOW = False
    NEEDS_INTERVALS = True

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return isinstance(condition.value, cls.VALUE)

    @property
    def event(self) -> Predicate:
        return parse(Condition(self.channel, 1, self.value.value))

    def about(self, value: Any) -> Condition:
        """The same statement about another event."""
        return Condition(self.channel, self.lag, replace(self.value, value=value))

    @property
    def lags(self) -> range:
        return EVER if self.lag is None else super().lags

    def clause(self, alphabets: Alphabets) -> Clause:
        return self._clause_of(self.event, alphabets, "it must be about")._replace(lags=self.lags)

    def statement(self) -> str:
        return self.event.statement()

    def value_to_json(self, spell: Spell) -> Any:
        (key,) = self.JSON_KEYS
        return {key: self.event.value_to_json(spell)}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        (key,) = cls.JSON_KEYS
        return cls.VALUE(event_from_json(stored[key]))

    def cost(self, domain: Domain) -> float:
        return self.event.cost(domain)

    def plainer(self, domain: Domain) -> Iterator[Condition]:
        return (self.about(each.value) for each in self.event.plainer(domain))

    @classmethod
    def neighbours(cls, predicate: Predicate, domain: Domain) -> Iterator[Condition]:
        """With a neighbour of its event."""
        if isinstance(predicate, cls):
            near = (each for kind in domain.kinds for each in kind.neighbours(predicate.event, domain))
            yield from (predicate.about(each.value) for each in near if each.lag == 1)

    @classmethod
    def merge(cls, one: Predicate, other: Predicate, domain: Domain) -> Condition | None:
        if not (isinstance(one, cls) and isinstance(other, cls) and one.about(other.event.value) == other.condition):
            return None
        merged = next(filter(None, (kind.merge(one.event, other.event, domain) for kind in domain.kinds)), None)
        return merged and one.about(merged.value)


class OneValue(Wrapper, is_kind=False):
    """About one event of the channel, which so has just one of its values."""

    def opposite(self, domain: Domain) -> Condition | None:
        opposite = self.event.opposite(domain)
        return opposite and self.about(opposite.value)


def event_from_json(stored: Any) -> Any:
    return condition_from_json({"channel": None, "lag": 0, "value": stored}).value
