"""Anything but a value: "not fan = off". It also holds where there is no value, and before the episode."""

from typing import Any

from pulse._conditions.predicate import Alphabets, Clause, Predicate, Spell, parse
from pulse._conditions.wrapper import event_from_json
from pulse._features import Condition, Not


class Negation(Predicate):
    JSON_KEYS = frozenset({"not"})
    FITS_A_WINDOW = False  # it could mean "never" or "not always"

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return isinstance(condition.value, Not)

    @property
    def inner(self) -> Predicate:
        return parse(Condition(self.channel, self.lag, self.value.value))

    def clause(self, alphabets: Alphabets) -> Clause:
        if self.inner.IS_NUMBER:
            raise ValueError(f"{self.condition} is not in the basis: a number cannot be negated.")
        clause = self.inner.clause(alphabets)
        return clause._replace(negated=not clause.negated)

    def statement(self) -> str:
        return f"not {self.inner.statement()}"

    def value_to_json(self, spell: Spell) -> Any:
        return {"not": self.inner.value_to_json(spell)}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        return Not(event_from_json(stored["not"]))
