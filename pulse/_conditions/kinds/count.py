"""A count: "event = retry (at least 3 times in the last 10 min)"."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pulse._conditions.predicate import Alphabets, Clause, Domain, Predicate, Spell
from pulse._conditions.template import Template
from pulse._conditions.words import span_in_words
from pulse._conditions.wrapper import Wrapper, event_from_json
from pulse._data.timeline import Step
from pulse._features import START, Condition, Window
from pulse._limits import MAX_COUNT, MAX_EPISODE_COUNT, check_count

SCANNED_COUNTS = (2, 3, 4, 6, 10, 20)  # `neighbours` finds the others
COUNT_MOVES = (0.75, 1.33)  # as factors, beside a count more or fewer


@dataclass(frozen=True)
class AtLeast:
    """A condition's value: the channel had `value` at least so many times in a window.

    `Condition("event", Window(1, 10), AtLeast(3, "retry"))` reads "event = retry (at least 3 times in the last 10
    steps)". With the lag None, it counts in the whole episode so far.

    Parameters
    ----------
    times
        The least count, from 1 up. In a whole episode, it is at most 32.
    value
        A symbol, a `OneOf` or, for a numeric channel, a `pandas.Interval`.
    """

    times: int
    value: Any

    def __post_init__(self) -> None:
        check_count("times", self.times, 1, MAX_COUNT)


class Count(Wrapper):
    VALUE = AtLeast
    JSON_KEYS = frozenset({"at least", "of"})

    def clause(self, alphabets: Alphabets) -> Clause:
        if self.lag is None:
            check_count("A count in a whole episode", self.value.times, 1, MAX_EPISODE_COUNT)
        return super().clause(alphabets)._replace(at_least=self.value.times)

    def statement(self) -> str:
        return f"{self.event.statement()}, at least {self.value.times} times"

    def in_words(self, step: Step | None) -> str:
        when = "in this episode" if self.lag is None else span_in_words(self.lag, step)
        return f"{self.event.statement()} (at least {self.value.times} times {when})"

    def value_to_json(self, spell: Spell) -> Any:
        return {"at least": self.value.times, "of": self.event.value_to_json(spell)}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        return AtLeast(stored["at least"], event_from_json(stored["of"]))

    def cost(self, domain: Domain) -> float:
        of_window = 0 if self.lag is None else domain.grid.precision(self.lags[-1])
        of_count = 0 if self.value.times in SCANNED_COUNTS else math.log(self.value.times)
        return self.event.cost(domain) + of_window + of_count

    @classmethod
    def templates(cls, domain: Domain) -> Iterator[Template]:
        for times in SCANNED_COUNTS:
            spans = [span for span in domain.grid.spans if domain.grid.has_bands or span >= times]
            lags = [*(Window(1, span) for span in spans), None]
            yield from (Template(lag, partial(AtLeast, times), channels="symbols") for lag in lags)

    @classmethod
    def neighbours(cls, predicate: Predicate, domain: Domain) -> Iterator[Condition]:
        """With another count, or another window. Any window of the recent past is a count of one."""
        yield from super().neighbours(predicate, domain)
        if isinstance(predicate, cls):
            times = predicate.value.times
            others = {times - 1, times + 1, *(round(times * factor) for factor in COUNT_MOVES)} - {times}
            most = MAX_EPISODE_COUNT if predicate.lag is None else MAX_COUNT
            for other in sorted(each for each in others if 2 <= each <= most):
                yield Condition(predicate.channel, predicate.lag, AtLeast(other, predicate.value.value))
            if predicate.lag is not None:
                yield from map(predicate.at, domain.other_spans(predicate.lags))
        elif predicate.FITS_A_WINDOW and predicate.lags[0] == 1 < len(predicate.lags) and predicate.value is not START:
            yield Condition(predicate.channel, predicate.lag, AtLeast(2, predicate.value))
