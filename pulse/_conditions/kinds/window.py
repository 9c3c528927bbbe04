"""Another kind's event, at least once in a range of lags: "fault = True (5 to 12 steps earlier)"."""

import datetime
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pulse._conditions.predicate import (
    Alphabets,
    Clause,
    Domain,
    Predicate,
    Spell,
    condition_from_json,
    lag_from_json,
    parse,
)
from pulse._conditions.scan import Events, Scan, Suggestion
from pulse._conditions.template import Template
from pulse._conditions.words import span_in_words, window_in_words
from pulse._data.timeline import Step
from pulse._features import Condition, Conjunction, Not, Window
from pulse._limits import MAX_HORIZON
from swar._kernels.windows import best_windows

# The scan tries these numbers of lags, each √2 times the last. `neighbours` finds those between.
WIDTHS = np.array(sorted({round(2 ** (half / 2)) for half in range(2, 2 * MAX_HORIZON.bit_length())}), np.int64)


class Within(Predicate):
    PRECEDENCE = 1  # its lag decides, whatever its value
    SETTING = "windows"

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return isinstance(condition.lag, tuple)

    @property
    def event(self) -> Predicate:
        """At the nearest lag."""
        return parse(self.at(self.lag[0]))

    def clause(self, alphabets: Alphabets) -> Clause:
        if len(self.lags) > 1 and not self.event.FITS_A_WINDOW:
            raise ValueError(f"{self.condition} is not in the basis: a scalar or a negation has one lag.")
        return self.event.clause(alphabets)._replace(lags=self.lags)

    def cases(self) -> list[Conjunction]:
        """One for each lag at which the event may last have occurred."""
        absences = [Condition(self.channel, lag, Not(self.value)) for lag in self.lags]
        return [(self.at(lag), *absences[:n_nearer]) for n_nearer, lag in enumerate(self.lags)]

    def statement(self) -> str:
        return self.event.statement()

    def in_words(self, step: Step | None) -> str:
        in_time = isinstance(self.lag[0], datetime.timedelta)
        return f"{self.statement()} ({(span_in_words if in_time else window_in_words)(self.lag, step)})"

    def value_to_json(self, spell: Spell) -> Any:
        return self.event.value_to_json(spell)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Condition | None:
        if not isinstance(lag := lag_from_json(stored["lag"]), Window):
            return None
        return condition_from_json(stored | {"lag": 0})._replace(lag=lag)

    def cost(self, domain: Domain) -> float:
        grid = domain.grid
        return self.event.cost(domain) + math.log(grid.n_far_ends) + sum(map(grid.precision, self.lag))

    def plainer(self, domain: Domain) -> Iterator[Condition]:
        return (each._replace(lag=self.lag) for each in self.event.plainer(domain))

    @classmethod
    def suggestions(cls, scan: Scan, domain: Domain) -> Iterator[Suggestion]:
        yield from _best_windows(scan, scan.basis)
        for kind in domain.kinds:
            for events in scan.cached(kind.events):
                yield from _best_windows(scan, events)

    @classmethod
    def neighbours(cls, predicate: Predicate, domain: Domain) -> Iterator[Condition]:
        """With one end moved, with only one end left, or with a neighbour of its event."""
        nearest = predicate.lags[0]
        furthest = predicate.lags[-1]
        if nearest == 0 or not predicate.FITS_A_WINDOW:
            return
        starts = domain.grid.moved(nearest, outward=-1, width=len(predicate.lags))
        yield from (predicate.at(Window(start, furthest)) for start in starts if 1 <= start <= furthest)
        yield from map(predicate.at, domain.other_spans(predicate.lags))
        if isinstance(predicate, cls):
            yield from (predicate.at(Window(end, end)) for end in (nearest, furthest))
            for kind in domain.kinds:
                if kind is not cls:
                    near = kind.neighbours(predicate.event, domain)
                    yield from (each._replace(lag=predicate.lag) for each in near if each.lag == nearest)

    @classmethod
    def merge(cls, one: Predicate, other: Predicate, domain: Domain) -> Condition | None:
        window = Window(min(one.lags[0], other.lags[0]), max(one.lags[-1], other.lags[-1]))
        if window.nearest in (0, window.furthest) or not (one.FITS_A_WINDOW and other.FITS_A_WINDOW):
            return None
        if one.value == other.value:
            return one.at(window)
        events = parse(one.at(window.nearest)), parse(other.at(window.nearest))
        merged = next(filter(None, (kind.merge(*events, domain) for kind in domain.kinds)), None)
        return merged and merged._replace(lag=window)


def _best_windows(scan: Scan, events: Events) -> Iterator[Suggestion]:
    """For rare events, a window's sums are about those of its lags, added up. No window takes in the present step."""
    sums = np.asarray(events.sums[: len(scan.lags)], float)
    scores, widths, firsts = best_windows(sums, WIDTHS, scan.with_variances, scan.bar, events.n_wanted)

    def window_of(event: int) -> Template:
        last = firsts[event] + widths[event] - 1
        return Template(Window(scan.lags[firsts[event]][0], scan.lags[last][-1]))

    return events.best(scores, window_of)
