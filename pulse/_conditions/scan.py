"""Estimates conditions beyond the basis from sums that are there already.

The sums of "any of these values" are those of the values, added up. So once a search has scored a parent with every
condition of the basis, ranges, sets and windows can be compared at little cost.
"""

from bisect import insort
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pulse._conditions.template import Template
from pulse._data.alphabet import Alphabet
from pulse._features import Condition
from swar._kernels.windows import best_lags


class Suggestion(NamedTuple):
    score: float
    condition: Condition


class Events(NamedTuple):
    """Things that can happen in one step, such as symbols, ranges or sets, with their sums."""

    sums: np.ndarray  # templates x events x statistics
    describe: Callable[[int], tuple[Hashable, Any]]  # an event's channel and value
    n_wanted: int = 2  # of them, the most that are worth an exact score

    def best(self, scores: np.ndarray, template_of: Callable[[int], Template]) -> Iterator[Suggestion]:
        """Those with the highest scores, each in the template that gave it its score."""
        if len(events := scores.nonzero()[0]):
            for event in events[np.argsort(-scores[events], kind="stable")[: self.n_wanted]].tolist():
                yield Suggestion(scores.item(event), template_of(event).condition(*self.describe(event)))


@dataclass(frozen=True)
class Scan:
    """One parent's sums. The statistics are each term's gradient; then, if `with_variances`, its variance and its
    share of the parent's variance."""

    basis: Events
    templates: Sequence[Template]  # those whose sums add up over values. The first have the grid's lags
    lags: Sequence[range]  # of those first ones
    alphabets: Mapping[Hashable, Alphabet]
    spans: Mapping[Hashable, range]  # each channel's events in the basis
    with_variances: bool
    has_parent: bool
    n_wanted: int  # of all suggestions
    leaders: list[Suggestion] = field(default_factory=list)  # the best so far, best first
    _events: dict[object, list[Events]] = field(default_factory=dict)

    @property
    def bar(self) -> float:
        """The score that a further suggestion must beat."""
        return self.leaders[-1].score if len(self.leaders) == self.n_wanted else 0

    def consider(self, suggestions: Iterable[Suggestion]) -> None:
        """Keeps the best of these as `leaders`. It takes one at a time, so that each raises the `bar` for the next."""
        for suggestion in suggestions:
            insort(self.leaders, suggestion, key=lambda each: -each.score)
            del self.leaders[self.n_wanted :]

    def cached(self, events: Callable[["Scan"], Iterable[Events]]) -> list[Events]:
        """A kind's events serve both its own suggestions and the windows around them."""
        if events not in self._events:
            self._events[events] = list(events(self))
        return self._events[events]

    @cached_property
    def n_parts(self) -> np.ndarray:
        """Per template. Several values can occur in one band of lags, so it counts as a window of two parts."""
        return np.array([1 + isinstance(template.lag, tuple) for template in self.templates])

    def of_channel(self, channel: Hashable) -> np.ndarray:
        """The sums of one channel: templates x values x statistics."""
        span = self.spans[channel]
        return self.basis.sums[:, span.start : span.stop]

    def gradients(self, sums: np.ndarray) -> np.ndarray:
        return _thirds(sums)[0] if self.with_variances else sums

    def effects(self, sums: np.ndarray) -> np.ndarray:
        """Per term, a number that orders events as their weights would."""
        if not self.with_variances:
            return -sums
        gradient, variance, _ = _thirds(sums)
        return -gradient / (variance + 1)

    def scores(self, sums: np.ndarray, template: int) -> np.ndarray:
        """The score of each event's best term, from sums of events x statistics in that template."""
        return best_lags(sums[None], self.n_parts[template : template + 1], self.with_variances, 0)[0]

    def worth_naming(self, events: Events) -> Events:
        """The events, less any that hold on most rows if there is no parent: their absence says the same."""
        if self.has_parent or not self.with_variances:
            return events
        rarer = np.flatnonzero(events.sums[self.n_parts == 1, :, -1].max(axis=0) <= 0.5)
        return Events(events.sums[:, rarer], lambda event: events.describe(rarer.item(event)), events.n_wanted)

    def best(self, events: Events) -> Iterator[Suggestion]:
        """The best events, each in the best of the scan's templates."""
        scores, templates = best_lags(np.asarray(events.sums, float), self.n_parts, self.with_variances, self.bar)
        return events.best(scores, lambda event: self.templates[templates[event]])


def _thirds(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `np.split`, which takes longer than the arithmetic on such small tables."""
    n_terms = sums.shape[-1] // 3
    return sums[..., :n_terms], sums[..., n_terms : 2 * n_terms], sums[..., 2 * n_terms :]
