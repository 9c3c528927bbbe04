"""Estimates conditions beyond the basis from sums that are there already.

The sums of "any of these values" are those of the values, added up. So once a search has scored a parent with every
condition of the basis, ranges, sets and windows can be compared at little cost.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pulse._conditions.template import Template
from pulse._data.alphabet import Alphabet
from pulse._features import Condition


class Suggestion(NamedTuple):
    score: float
    condition: Condition


class Events(NamedTuple):
    """Things that can happen in one step."""

    sums: np.ndarray  # templates x events x statistics
    describe: Callable[[int], tuple[Hashable, Any]]  # an event's channel and value
    n_wanted: int = 2  # of them, the most that are worth an exact score

    def best(self, scores: np.ndarray, template_of: Callable[[int], Template]) -> Iterator[Suggestion]:
        """Those with the highest scores, each in the template that gave it its score."""
        for event in np.argsort(-scores, kind="stable")[: self.n_wanted].tolist():
            if scores[event] > 0:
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
    _events: dict[object, list[Events]] = field(default_factory=dict)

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
        """templates x values x statistics."""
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

    def scores(self, sums: np.ndarray, n_parts: int | np.ndarray) -> np.ndarray:
        """Of the best term, for sums that are added over `n_parts` lags."""
        if not self.with_variances:
            return (np.square(sums) / n_parts).max(axis=-1)
        gradient, variance, share = _thirds(sums)
        # A window shows whether an event occurred, not how often, and so loses some of a frequent one's signal.
        of_window = share / np.expm1(share.clip(1e-9, 50))
        factor = np.where(n_parts == 1, 1 / np.maximum(1 - share, 1e-3), of_window)
        return (gradient**2 / (variance + 1) * factor).max(axis=-1)

    def worth_naming(self, sums: np.ndarray) -> np.ndarray:
        """Which events to keep. Without a parent, an event and its absence say the same, and the rarer reads better."""
        if self.has_parent or not self.with_variances:
            return np.arange(sums.shape[1])
        return np.flatnonzero(sums[self.n_parts == 1, :, -1].max(axis=0) <= 0.5)

    def best(self, events: Events) -> Iterator[Suggestion]:
        """The best events, each in the best of the scan's templates."""
        scores = self.scores(events.sums, self.n_parts[:, None, None])
        return events.best(scores.max(axis=0), lambda event: self.templates[int(scores[:, event].argmax())])


def _thirds(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `np.split`, which takes longer than the arithmetic on such small tables."""
    n_terms = sums.shape[-1] // 3
    return sums[..., :n_terms], sums[..., n_terms : 2 * n_terms], sums[..., 2 * n_terms :]
