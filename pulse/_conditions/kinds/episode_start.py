"""An episode's first step: "the episode began"."""

from typing import Any

from pulse._conditions.predicate import Alphabets, Clause, Predicate, Spell, positions_of
from pulse._features import START, Condition


class EpisodeStart(Predicate):
    JSON_KEYS = frozenset({"episode"})

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return condition.value is START

    def clause(self, alphabets: Alphabets) -> Clause:
        return Clause(self.channel, positions_of(alphabets, self.channel, START), self.lags)

    def statement(self) -> str:
        return "the episode began"

    def value_to_json(self, spell: Spell) -> Any:
        return {"episode": "start"}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        return START
