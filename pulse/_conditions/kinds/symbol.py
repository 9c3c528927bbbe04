"""One symbol: "fan = off"."""

from typing import Any

from pulse._conditions.predicate import Alphabets, Clause, Domain, Predicate, Spell, lag_from_json, positions_of
from pulse._conditions.words import printable
from pulse._features import Condition
from swar._io.labels import label_from_json


class Symbol(Predicate):
    PRECEDENCE = -1  # any value that no other kind takes is a symbol

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return True

    def clause(self, alphabets: Alphabets) -> Clause:
        return Clause(self.channel, positions_of(alphabets, self.channel, self.value), self.lags)

    def statement(self) -> str:
        return f"{printable(self.channel)} = {printable(self.value)}"

    def value_to_json(self, spell: Spell) -> Any:
        return spell(self.value)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Condition:
        value = label_from_json(stored["value"])
        return Condition(label_from_json(stored["channel"]), lag_from_json(stored["lag"]), value)

    def opposite(self, domain: Domain) -> Condition | None:
        alphabet = domain.alphabets[self.channel]
        if len(alphabet.labels) != 2:
            return None
        return Condition(self.channel, self.lag, alphabet.labels[1 - alphabet.position(self.value)])
