"""Any of a channel's symbols at all: "any repair"."""

from typing import Any

from pulse._conditions.kinds.symbol_set import OneOf, SymbolSet
from pulse._conditions.predicate import Alphabets, Clause, Predicate, Spell
from pulse._conditions.words import printable
from pulse._features import Condition
from swar._io.labels import label_from_json


class AllSymbols(OneOf):
    """The set of all the symbols of a channel that the fit saw."""


class AnySymbol(Predicate):
    JSON_KEYS = frozenset({"one of", "these are all"})

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return isinstance(condition.value, AllSymbols)

    def clause(self, alphabets: Alphabets) -> Clause:
        return SymbolSet(*self.condition).clause(alphabets)

    def statement(self) -> str:
        return f"any {printable(self.channel)}"

    def denial(self) -> str:
        return f"no {printable(self.channel)}"

    def value_to_json(self, spell: Spell) -> Any:
        return SymbolSet(*self.condition).value_to_json(spell) | {"these are all": True}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        return AllSymbols(map(label_from_json, stored["one of"]))
