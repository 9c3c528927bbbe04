"""An exact count: "card = heart (exactly 3 times in this episode)"."""

from dataclasses import dataclass
from typing import Any

from pulse._conditions.predicate import Alphabets, Clause, Spell
from pulse._conditions.words import times_in_words
from pulse._conditions.wrapper import Wrapper, event_from_json
from pulse._data.timeline import Step
from pulse._limits import MAX_EPISODE_COUNT, check_count


@dataclass(frozen=True)
class Exactly:
    """A condition's value: the channel had `value` exactly so many times in the episode so far.

    `Condition("card", None, Exactly(3, "heart"))` reads "card = heart (exactly 3 times in this episode)". The lag
    is None.

    Only the agents search for it, with `conditions="rich"`.

    Parameters
    ----------
    times
        The count, from 1 to 32.
    value
        A symbol, a `OneOf` or, for a numeric channel, a `pandas.Interval`.
    """

    times: int
    value: Any

    def __post_init__(self) -> None:
        check_count("times", self.times, 1, MAX_EPISODE_COUNT)


class ExactCount(Wrapper):
    VALUE = Exactly
    JSON_KEYS = frozenset({"exactly", "of"})
    AGENTS_ONLY = True

    def clause(self, alphabets: Alphabets) -> Clause:
        return super().clause(alphabets)._replace(at_least=self.value.times, no_more=True)

    def statement(self) -> str:
        return f"{self.event.statement()}, exactly {times_in_words(self.value.times)}"

    def in_words(self, step: Step | None) -> str:
        return f"{self.event.statement()} (exactly {times_in_words(self.value.times)} in this episode)"

    def value_to_json(self, spell: Spell) -> Any:
        return {"exactly": self.value.times, "of": self.event.value_to_json(spell)}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        return Exactly(stored["exactly"], event_from_json(stored["of"]))
