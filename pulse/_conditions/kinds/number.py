"""A scalar, which multiplies its feature: "per unit of load − 55"."""

from typing import Any

from pulse._conditions.predicate import Alphabets, Clause, Predicate, Spell
from pulse._conditions.words import number_in_words, printable
from pulse._features import Condition, Conjunction, Scalar


class Number(Predicate):
    JSON_KEYS = frozenset({"number less"})
    FITS_A_WINDOW = False
    IS_NUMBER = True

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return isinstance(condition.value, Scalar)

    def clause(self, alphabets: Alphabets) -> Clause:
        """Where it has a number. A scalar is a channel of its own, apart from the bins of the same column."""
        return Clause((self.channel, self.value), (0,), self.lags)

    def cases(self) -> list[Conjunction]:
        raise ValueError("A memory holds conditions, not numbers. Fit the model without scalars.")

    def statement(self) -> str:
        offset = self.value.offset
        shift = f" {'−' if offset > 0 else '+'} {number_in_words(abs(offset))}" if offset else ""
        return f"per unit of {printable(self.channel)}{shift}"

    def value_to_json(self, spell: Spell) -> Any:
        return {"number less": self.value.offset}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        return Scalar(stored["number less"])
