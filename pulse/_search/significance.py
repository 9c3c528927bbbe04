"""The default objective: a feature stays only if it saves more log-likelihood than it takes to name it."""

import math
from collections import Counter
from itertools import combinations

import numpy as np

from pulse._data.vocabulary import Slots
from pulse._search.batches import Offers
from pulse._search.costs import Costs
from pulse._search.problem import Key, Problem
from pulse._search.scouting import Echoes, Estimate, Scouting
from pulse._search.search import Extend, Search

RIDGE = 0.1  # keeps weights finite under perfect prediction
WORTH_A_FIT = 0.6  # estimated gains can be this far below the true ones
MIN_ADMITTED = 64
MAX_TRIES = 3
PATIENCE = 4  # fruitless rounds, after which echoes stop waiting: outliers suggest hundreds that all fail
MAX_IMPLIED = 16


class Significance(Search):
    """Minimises negative log-likelihood + the sum of the features' costs + a weak ridge."""

    def __init__(self, problem: Problem, strictness: float = 1) -> None:
        super().__init__(problem, RIDGE)
        self._costs = Costs(problem.basis, len(self._terms), strictness)
        self._notes: dict[Key, float] = {}
        self._estimates: dict[tuple[Slots, ...], list[Estimate]] = {}  # for the current fit, by the parents searched
        self._tries: Counter[object] = Counter()
        self._failed_at: dict[object, float] = {}  # the gain that a feature promised when it last failed
        self._rewordings_tried: set[tuple[Key, Key]] = set()
        self._shortest: dict[Slots, Slots] = {}
        self._value = math.inf
        self._stalls = 0  # rounds since the fit last improved

    def _propose(self, offers: Offers, extend: Extend) -> list[Key]:
        if tuple(offers) not in self._estimates:
            scouting = Scouting(self._candidates, self._costs, self.keys, *self.loss(self.keys).scores(self.x))
            self._estimates[tuple(offers)] = scouting.estimates(offers, extend)
        bar = 1 if self._stalls else WORTH_A_FIT
        promising = {each.key: each for each in self._estimates[tuple(offers)] if each.gain > bar * each.cost}
        keys = self._distinct(list(promising))
        admitted, echoes = [], Echoes(self._costs, self._candidates, keys)
        for key, identity in zip(keys, self._identities(keys), strict=True):
            estimate = promising[key]
            exhausted = self._tries[identity] >= MAX_TRIES or estimate.gain <= 1.25 * self._failed_at.get(identity, 0)
            if exhausted or (self._stalls < PATIENCE and echoes.include(estimate)):
                continue
            echoes.add(estimate)
            admitted.append(key)
            self._tries[identity] += 1
            self._failed_at[identity] = estimate.gain
            if len(admitted) >= max(MIN_ADMITTED, len(self.keys)):
                break
        return list(dict.fromkeys(admitted + self._rewordings()))

    def _rewordings(self) -> list[Key]:
        """Neighbours of kept features that gain nothing beside them, but may do the same job for less."""
        kept, forms, place = set(self.keys), [], self._costs.place
        kept_places = {(tuple(map(place, slots)), term) for slots, term in kept}
        for slots, term in self.keys:
            for slot in slots:
                shorter = tuple(other for other in slots if other != slot)
                opposite = self._vocabulary.opposite(slot)
                flipped = None if opposite is None else tuple(sorted({*shorter, opposite}))
                if not shorter:
                    continue
                if flipped and (tuple(map(place, shorter)), term) in kept_places:  # A, with A and not B, is A and B
                    forms.append(((slots, term), (flipped, term)))
                (support, _), (wider, _) = self._candidates.fingerprints([slots, shorter])
                if wider <= 1.5 * support or (flipped, term) in kept:  # the condition rules out little
                    forms.append(((slots, term), (shorter, term)))
        forms += self._unions.reshapings(self.keys) if self._unions else ()
        new = [form for key, form in forms if (key, form) not in self._rewordings_tried and form not in kept]
        self._rewordings_tried.update(forms)
        return new

    def _abbreviated(self, keys: list[Key], kept: np.ndarray) -> list[Key]:
        """Where events entail each other, two conditions may pick the very rows of a longer feature."""
        long = {slots for (slots, _), keep in zip(keys, kept, strict=True) if keep and len(slots) > 2}
        for slots, implied in self._candidates.implied(list(long - self._shortest.keys())).items():
            pairs = list(combinations(implied if len(implied) <= MAX_IMPLIED else slots, 2))
            own, *prints = self._candidates.fingerprints([slots, *pairs])
            self._shortest[slots] = pairs[prints.index(own)] if own in prints else slots
        shorter = [(self._shortest[slots] if slots in long else slots, term) for slots, term in keys]
        uses = Counter(key for key, keep in zip(shorter, kept, strict=True) if keep)
        return [short if uses[short] == 1 else key for key, short in zip(keys, shorter, strict=True)]

    def _is_better(self, value: float) -> bool:
        return value < self._value

    def _fit(self, keys: list[Key], x: np.ndarray) -> tuple[list[Key], np.ndarray, float]:
        self._stalls += 1
        if keys == self.keys and self._value < math.inf:
            return keys, x, self._value
        costs = np.array([self._costs(slots) for slots, _ in keys])
        x, loss = self.loss(keys).eliminate(x, costs, self._notes)
        kept = x[self._terms.n_classes :] != 0
        keys = self._abbreviated(keys, kept)
        kept_keys = [key for key, keep in zip(keys, kept, strict=True) if keep]
        value = loss + sum(self._costs(slots) for slots, _ in kept_keys)
        if self._value < math.inf and (not self._is_better(value) or kept_keys == self.keys):
            return self.keys, self.x, self._value
        for identity in self._identities(kept_keys):
            self._failed_at.pop(identity, None)
        self._value, self._stalls = value, 0
        self._estimates.clear()
        return keys, x, value
