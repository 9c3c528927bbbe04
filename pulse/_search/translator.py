"""Between the features that users and expansions see, and the ids that a search works with."""

import contextlib
from collections.abc import Iterable, Mapping

import numpy as np

from pulse._basis import ids_in
from pulse._conditions.vocabulary import Ids
from pulse._expansion import Extension, checked_extensions
from pulse._features import Condition, Conjunction, Feature, as_conjunction
from pulse._search.batches import NOTHING, extended
from pulse._search.problem import Key, Problem


class Translator:
    def __init__(self, problem: Problem) -> None:
        self.vocabulary = problem.vocabulary
        self._terms = problem.terms
        self.max_order = problem.settings.max_order
        self._is_allowed = np.zeros(self.vocabulary.n_plain, bool)
        self._is_allowed[problem.basis] = True
        # Every round translates the same conjunctions again.
        self._ids: dict[Conjunction, Ids] = {}
        self._conjunctions: dict[Ids, Conjunction] = {}

    def feature(self, key: Key) -> Feature:
        ids, term = key
        return Feature(self.conjunction(ids), self._terms.outcomes[term])

    def key(self, feature: Feature) -> Key:
        if not feature.conditions or feature.outcome not in self._terms.numbers:
            raise ValueError(f"{feature} needs conditions, and an outcome such as {self._terms.outcomes[:1]}.")
        return self.ids(feature.conditions), self._terms.numbers[feature.outcome]

    def usable(self, weights: Mapping[Feature, float]) -> dict[Feature, float]:
        """Those features that suit this problem, spelt as it does."""
        usable = {}
        for feature, weight in weights.items():
            with contextlib.suppress(ValueError):
                usable[self.feature(self.key(feature))] = weight
        return usable

    def conjunction(self, ids: Ids) -> Conjunction:
        if ids not in self._conjunctions:
            self._conjunctions[ids] = self.vocabulary.conditions(ids)
            self._ids[self._conjunctions[ids]] = ids
        return self._conjunctions[ids]

    def ids(self, conditions: Iterable[Condition]) -> Ids:
        conjunction = tuple(map(Condition._make, as_conjunction(conditions)))
        if conjunction not in self._ids:
            self._ids[conjunction] = self._checked_ids(conjunction)
        return self._ids[conjunction]

    def offers(self, extensions: Iterable[Extension]) -> dict[Ids, np.ndarray]:
        """Each parent, with the plain conditions that may extend it. With any other kind, it is a further parent."""
        offers: dict[Ids, np.ndarray] = {}
        previous = None
        for parent_conditions, conditions in checked_extensions(extensions):
            parent = self.ids(parent_conditions)
            if conditions is not previous or not isinstance(conditions, tuple):  # one tuple often serves every parent
                plain, others = self._plain_and_others(conditions)
                previous = conditions
            for other in others:
                offers.setdefault(extended(parent, other), NOTHING)
            earlier = offers.get(parent, plain)
            offers[parent] = plain if earlier is plain else np.union1d(earlier, plain)
        if self.max_order is None:
            return offers
        short_enough = (parent for parent in offers if len(parent) <= self.max_order)
        return {parent: offers[parent] if len(parent) < self.max_order else NOTHING for parent in short_enough}

    def _plain_and_others(self, conditions: Iterable[Condition]) -> tuple[np.ndarray, Ids]:
        if (of_basis := ids_in(conditions, self.vocabulary)) is not None:
            return of_basis, ()
        ids = self._checked_ids(as_conjunction(conditions))
        plain = [each for each in ids if each < self.vocabulary.n_plain]
        return np.array(plain, np.int32), ids[len(plain) :]

    def _checked_ids(self, conditions: Conjunction) -> Ids:
        ids = self.vocabulary.ids(conditions)
        for each in ids:
            if not self._is_allowed[self.vocabulary.plain_part(each)]:
                predicate = self.vocabulary.predicate(each)
                is_now = predicate.lag is not None and predicate.lags[0] == 0
                reason = "only `given` channels are known at lag 0" if is_now else "its channel is excluded or constant"
                raise ValueError(f"{predicate.condition} is not in the basis: {reason}.")
        return ids
