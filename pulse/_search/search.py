"""What all searches share: the data, the current fit, and the translation of features to keys."""

import contextlib
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from pulse._basis import Basis
from pulse._data.history import History
from pulse._data.vocabulary import Slots
from pulse._discovery import NPlus, Weights
from pulse._features import Conjunction, Feature
from pulse._search.batches import NOTHING, Offers, Sweep, extended
from pulse._search.candidates import Candidates
from pulse._search.problem import Key, Loss, Problem
from pulse._search.unions import Unions

Extend = Callable[[Sequence[Slots]], Offers]

RARE = 0.1  # the odds of an event


class Search(ABC):
    """An `Objective` on a prepared problem. `keys` and `x` are the last fit, without its zero weights."""

    def __init__(self, problem: Problem, ridge: float) -> None:
        self.problem, self.ridge, self.n_rows = problem, ridge, problem.n_rows
        self._terms, self._vocabulary, settings = problem.terms, problem.basis._vocabulary, problem.settings
        widens = settings.windows or settings.thresholds
        self._unions = Unions(self._vocabulary, settings.windows, settings.thresholds) if widens else None
        self._candidates = Candidates(problem.basis, problem.labels, self._unions)
        self.keys: list[Key] = []
        self.x = problem.intercepts()
        self._keys: dict[Feature, Key] = {}
        self._conditions: dict[Slots, Conjunction] = {}
        self._loss: Loss | None = None

    @abstractmethod
    def _propose(self, offers: Offers, extend: Extend) -> list[Key]:
        """The best new features among `offers`. `extend` gives what N+ would offer conjunctions that are not kept."""

    @abstractmethod
    def _fit(self, keys: list[Key], x: np.ndarray) -> tuple[list[Key], np.ndarray, float]:
        """Optimise from x. Returns features, x and the objective, summed over the rows."""

    def prepare(self, history: History) -> Basis:
        """With windows, the absence of a rare event is no condition.

        An exception says the same with one window ("A", less "A and B within 3 steps"), and leaves the cause plain.
        """
        basis, vocabulary = self.problem.basis, self._vocabulary
        if not self.problem.settings.windows:
            return basis
        paired = [atom for atom in range(vocabulary.n_atoms) if vocabulary.opposite(atom) is not None]
        rows = [n_rows for n_rows, _ in self._candidates.fingerprints([(atom,) for atom in paired])]
        absences = [atom for i, atom in enumerate(paired) if rows[i ^ 1] < RARE * rows[i]]
        return basis._part(~np.isin(basis._slots % vocabulary.n_atoms, absences))

    def screen(self, weights: Weights, n_plus: NPlus) -> list[Feature]:
        self.keys, self.x = self._unpack(weights)
        if not len(self._terms) or self.is_full:
            return []
        kept = list(dict.fromkeys(slots for slots, _ in self.keys))
        offers = self._offers(n_plus, kept)

        def extend(parents: Sequence[Slots]) -> Offers:
            """Looking ahead adds conditions, but no lags that N+ holds back."""
            further = self._offers(n_plus, [*kept, *parents])
            n_atoms = self._vocabulary.n_atoms
            bound = (max((slots[-1] for slots in offers.values() if len(slots)), default=0) // n_atoms + 1) * n_atoms
            near = {
                id(slots): slots if not len(slots) or slots[-1] < bound else slots[slots < bound]
                for slots in further.values()
            }
            return {parent: near[id(further[parent])] for parent in parents if parent in further}

        proposed = self._propose(offers, extend)
        if not proposed and self.problem.settings.lookahead == 2:
            proposed = self._propose(_pairs(offers, extend), extend)
        return [self.feature(key) for key in proposed[: self.problem.settings.max_features - len(self.keys)]]

    def _offers(self, n_plus: NPlus, parents: Sequence[Slots]) -> dict[Slots, np.ndarray]:
        offers = self._candidates.offers(n_plus([self._conjunction(slots) for slots in parents]))
        if (most := self.problem.settings.max_order) is None:
            return offers
        return {
            parent: slots if len(parent) < most else NOTHING for parent, slots in offers.items() if len(parent) <= most
        }

    def optimize(self, weights: Weights) -> tuple[Weights, float]:
        keys, x, value = self._fit(*self._unpack(weights))
        n_classes = self._terms.n_classes
        kept = np.flatnonzero(x[n_classes:])
        self.keys, self.x = [keys[i] for i in kept], np.r_[x[:n_classes], x[n_classes + kept]]
        return self.weights(), float(value / self.n_rows)

    @property
    def is_full(self) -> bool:
        return len(self.keys) >= self.problem.settings.max_features

    def warn_if_full(self) -> None:
        if self.is_full:
            message = (
                f"The search stopped at max_features={self.problem.settings.max_features:,}, so more rules may exist."
            )
            warnings.warn(f"{message} A larger l1 keeps fewer.", stacklevel=3)

    def weights(self) -> dict[Feature, float]:
        return dict(zip(map(self.feature, self.keys), self.x[self._terms.n_classes :].tolist(), strict=True))

    def unit(self, feature: Feature) -> float:
        """What a weight of 1 is in the data's units. A search sees the outcome and each scalar at a size of about 1."""
        scales = {source.atom: source.scale for source in self._vocabulary.scalars}
        return self.problem.unit / math.prod(scales.get((c.channel, c.value), 1) for c in feature.conditions)

    def loss(self, keys: list[Key]) -> Loss:
        if self._loss is None or keys != self._loss.keys:
            self._loss = None  # its memory is freed first
            self._loss = self.problem.loss(keys, self.ridge)
        return self._loss

    def resume(self, weights: Weights) -> dict[Feature, float]:
        """Refit those of an earlier fit's features that this problem has the conditions and outcomes for."""
        usable = {}
        for feature, weight in weights.items():
            with contextlib.suppress(ValueError):
                usable[self.feature(self._key(feature))] = weight
        return dict(self.optimize(usable)[0]) if usable else {}

    def feature(self, key: Key) -> Feature:
        feature = Feature(self._conjunction(key[0]), self._terms.outcomes[key[1]])
        self._keys[feature] = key
        return feature

    def _conjunction(self, slots: Slots) -> Conjunction:
        if slots not in self._conditions:
            self._conditions[slots] = self._vocabulary.conditions(slots)
        return self._conditions[slots]

    def _unpack(self, weights: Weights) -> tuple[list[Key], np.ndarray]:
        keys = [self._keys.get(feature) or self._key(feature) for feature in weights]
        return keys, np.r_[self.x[: self._terms.n_classes], list(weights.values())]

    def _key(self, feature: Feature) -> Key:
        if not feature.conditions or feature.outcome not in self._terms.numbers:
            raise ValueError(f"{feature} needs conditions, and an outcome such as {self._terms.outcomes[:1]}.")
        return self._candidates.slots(feature.conditions), self._terms.numbers[feature.outcome]

    def _identities(self, keys: Iterable[Key]) -> list[tuple[tuple[int, int], int]]:
        """Features with one identity hold on the same rows and have the same outcome: one of them is enough."""
        keys = list(keys)
        prints = self._candidates.fingerprints([slots for slots, _ in keys])
        return [(fingerprint, term) for fingerprint, (_, term) in zip(prints, keys, strict=True)]

    def _distinct(self, keys: Sequence[Key]) -> list[Key]:
        """In order, the simplest of each set of identical features, less those that are kept already."""
        kept = set(self._identities(self.keys))
        simplest: dict[object, Key] = {}
        for key, identity in zip(keys, self._identities(keys), strict=True):
            rival = simplest.get(identity)
            if identity not in kept and (rival is None or (len(key[0]), key) < (len(rival[0]), rival)):
                simplest[identity] = key
        return list(simplest.values())


def _pairs(offers: Offers, extend: Extend) -> Sweep:
    """Every candidate as a parent. Where N+ offers a pair in both orders, it is scored once, from its further slot."""
    origins: dict[Slots, list[tuple[np.ndarray, int]]] = {}
    for parent, slots in offers.items():
        for position, slot in enumerate(slots.tolist()):
            origins.setdefault(extended(parent, slot), []).append((slots, position))
    further, alike, pairs = extend([child for child in origins if child not in offers]), {}, Sweep()
    for child, slots in further.items():
        needed = 0
        for siblings, position in origins[child]:
            if (key := (id(slots), id(siblings))) not in alike:
                alike[key] = np.array_equal(slots, siblings)
            needed = max(needed, position if alike[key] else len(slots))
        if needed:
            pairs[child] = slots[:needed]
    return pairs
