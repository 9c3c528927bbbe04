"""An absence, or the time since an event: "no repair = comp2 (in the last 45 d)"."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pulse._conditions.kinds.ever import Ever
from pulse._conditions.predicate import Alphabets, Clause, Domain, Predicate
from pulse._conditions.template import Template
from pulse._conditions.words import span_in_words
from pulse._conditions.wrapper import Wrapper
from pulse._data.timeline import Step
from pulse._features import START, Condition, Window


@dataclass(frozen=True)
class Absent:
    """A condition's value: the channel did not have `value` in a window.

    `Condition("repair", Window(1, 45), Absent("pump"))` reads "no repair = pump (in the last 45 steps)". With the lag
    None, it is about the whole episode so far. It also holds while the episode is younger than the window.

    Parameters
    ----------
    value
        A symbol, a `OneOf` or, for a numeric channel, a `pandas.Interval`.
    """

    value: Any


class Absence(Wrapper):
    VALUE = Absent
    JSON_KEYS = frozenset({"absent"})

    def clause(self, alphabets: Alphabets) -> Clause:
        return super().clause(alphabets)._replace(negated=True)

    def statement(self) -> str:
        return self.event.denial()

    def in_words(self, step: Step | None) -> str:
        return f"{self.statement()} ({'so far in this episode' if self.lag is None else span_in_words(self.lag, step)})"

    def cost(self, domain: Domain) -> float:
        return self.event.cost(domain) + (0 if self.lag is None else domain.grid.precision(self.lags[-1]))

    @classmethod
    def complement(cls, predicate: Predicate) -> Condition | None:
        """Between an absence and the event's occurrence."""
        channel, lag, value = predicate.condition
        if isinstance(predicate, cls):
            return Condition(channel, lag, Ever(value.value) if lag is None else value.value)
        if isinstance(value, Ever):
            return Condition(channel, None, Absent(value.value))
        is_recent_past = predicate.FITS_A_WINDOW and predicate.lags[0] == 1 < len(predicate.lags)
        return Condition(channel, lag, Absent(value)) if is_recent_past and value is not START else None

    @classmethod
    def templates(cls, domain: Domain) -> Iterator[Template]:
        """Each with its complement, which takes no further work."""
        yield Template(None, Absent, channels="symbols")
        for span in domain.grid.spans[1:]:
            yield Template(Window(1, span), Absent, channels="symbols")
            yield Template(Window(1, span), channels="symbols")

    @classmethod
    def neighbours(cls, predicate: Predicate, domain: Domain) -> Iterator[Condition]:
        """With a longer or a shorter window."""
        yield from super().neighbours(predicate, domain)
        if isinstance(predicate, cls) and predicate.lag is not None:
            yield from map(predicate.at, domain.other_spans(predicate.lags))
