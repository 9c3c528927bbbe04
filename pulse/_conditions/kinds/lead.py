"""A lead of one value over another: "sound = left (at least 2 ahead of sound = right in this episode)"."""

from dataclasses import dataclass
from typing import Any

from pulse._conditions.predicate import Alphabets, Clause, Predicate, Spell, parse
from pulse._conditions.wrapper import Wrapper, event_from_json
from pulse._data.timeline import Step
from pulse._features import Condition
from pulse._limits import MAX_LEAD, check_count


@dataclass(frozen=True)
class Ahead:
    """A condition's value: one value of the channel has occurred more often than another.

    It weighs the evidence of a noisy sensor. `Condition("sound", None, Ahead(2, "left", "right"))` reads
    "sound = left (at least 2 ahead of sound = right in this episode)". The lag is None.

    The lead goes up by 1 with each `value`, and down by 1 with each `rival`. It stays between −4 and 4, so that new
    evidence can soon overturn it.

    Only the agents search for it, with `conditions="rich"`.

    Parameters
    ----------
    by
        The least lead, from 1 to 4. A search tries 1 to 3.
    value
        The value that leads.
    rival
        Another value of the same channel, which counts against it.
    """

    by: int
    value: Any
    rival: Any

    def __post_init__(self) -> None:
        check_count("by", self.by, 1, MAX_LEAD)


class Lead(Wrapper):
    VALUE = Ahead
    JSON_KEYS = frozenset({"ahead", "of", "rival"})
    AGENTS_ONLY = True

    @property
    def rival(self) -> Predicate:
        return parse(Condition(self.channel, 1, self.value.rival))

    def clause(self, alphabets: Alphabets) -> Clause:
        clause = super().clause(alphabets)
        rivals = self._clause_of(self.rival, alphabets, "its rival must be").positions
        if set(rivals) & set(clause.positions):
            raise ValueError(f"{self.condition} is not in the basis: a value cannot be its own rival.")
        return clause._replace(positions=clause.positions if rivals else (), at_least=self.value.by, rivals=rivals)

    def statement(self) -> str:
        return f"{self.event.statement()}, {self.count_in_words()}"

    def count_in_words(self) -> str:
        return f"at least {self.value.by} ahead of {self.rival.statement()}"

    def in_words(self, step: Step | None) -> str:
        return f"{self.event.statement()} ({self.count_in_words()} in this episode)"

    def value_to_json(self, spell: Spell) -> Any:
        return {
            "ahead": self.value.by,
            "of": self.event.value_to_json(spell),
            "rival": self.rival.value_to_json(spell),
        }

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        return Ahead(stored["ahead"], event_from_json(stored["of"]), event_from_json(stored["rival"]))
