"""A count since an event: "observation = left (at least 2 times since the last step where action = open)"."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from pulse._conditions.kinds.absence import Absent
from pulse._conditions.kinds.count import AtLeast
from pulse._conditions.kinds.lead import Ahead, Lead
from pulse._conditions.predicate import Alphabets, Clause, Predicate, Spell, condition_from_json, parse
from pulse._conditions.words import times_in_words
from pulse._conditions.wrapper import EVER
from pulse._data.timeline import Step
from pulse._features import Condition


@dataclass(frozen=True)
class Since:
    """A condition's value: a count that starts again after each occurrence of another event.

    `Condition("observation", None, Since(AtLeast(3, 2), "reward", 10))` reads "observation = 2 (at least 3 times
    since the last step where reward = 10)". The lag is None. Until that event first occurs, the whole episode counts.

    Only the agents search for it, with `conditions="rich"`.

    Parameters
    ----------
    count
        What must hold in the steps after the event last occurred: an `AtLeast`, an `Ahead` or an `Absent`.
    channel
        The channel of the event that restarts the count.
    value
        That event's value.
    """

    count: AtLeast | Ahead | Absent
    channel: Hashable
    value: Any

    def __post_init__(self) -> None:
        if not isinstance(self.count, AtLeast | Ahead | Absent):
            raise TypeError(f"count must be a pulse.AtLeast, a pulse.Ahead or a pulse.Absent, not {self.count!r}.")


class CountSince(Predicate):
    PRECEDENCE = 2
    JSON_KEYS = frozenset({"count", "since"})
    FITS_A_WINDOW = False
    NEEDS_INTERVALS = True
    AGENTS_ONLY = True

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return isinstance(condition.value, Since)

    @property
    def lags(self) -> range:
        return EVER

    @property
    def count(self) -> Predicate:
        return parse(Condition(self.channel, None, self.value.count))

    @property
    def restart(self) -> Predicate:
        return parse(Condition(self.value.channel, 1, self.value.value))

    def clause(self, alphabets: Alphabets) -> Clause:
        since = self._clause_of(self.restart, alphabets, "it must count from")
        return self.count.clause(alphabets)._replace(since=since)

    def statement(self) -> str:
        return f"{self.count.statement()} since {self.restart.statement()}"

    def in_words(self, step: Step | None) -> str:
        since = f"since the last step where {self.restart.statement()}"  # a bare "since" can read as "because"
        if isinstance(self.value.count, Absent):
            return f"{self.count.statement()} ({since})"
        count = self.count
        amount = count.count_in_words() if isinstance(count, Lead) else f"at least {times_in_words(count.value.times)}"
        return f"{count.event.statement()} ({amount} {since})"

    def value_to_json(self, spell: Spell) -> Any:
        return {"count": self.count.value_to_json(spell), "since": self.restart.to_json(spell)}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        count = condition_from_json({"channel": None, "lag": None, "value": stored["count"]})
        restart = condition_from_json(stored["since"])
        return Since(count.value, restart.channel, restart.value)
