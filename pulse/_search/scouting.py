"""Estimates what candidates would gain, and looks past the best of them while the fit stands still."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pulse._data.vocabulary import Slots
from pulse._search.batches import Batch, Offers
from pulse._search.candidates import Candidates
from pulse._search.costs import Costs
from pulse._search.problem import Key
from pulse._search.search import Extend
from pulse._search.vectors import RowVectors
from swar._kernels.expansion import likeliest_terms

SHORTLIST = 1_024  # candidates kept from each level
LEVELS = 3
FORGETFUL, PERSISTENT = 0.02, 0.3  # correlations of an atom with its own past
MAX_OUTCOMES = 16  # of one kept conjunction, in one round
MAX_SIGNIFICANT_SCOUTS = 128
MIN_SCOUTS, MAX_SCOUTS = 8, 256  # beyond the significant ones, in the first level; each further level has half
SCOUT_WORK = 2e9  # scouts x rows x places: small logs, where a rule's parts are weakest, afford the most scouts


class Estimate(NamedTuple):
    key: Key
    gain: float
    cost: float
    raises: bool


class Echoes:
    """Tells the candidates that mostly repeat a better one. They wait for the next round, which most do not reach."""

    def __init__(self, costs: Costs, candidates: Candidates, expected: Iterable[Key]) -> None:
        self._place, self._candidates, self._vocabulary = costs.place, candidates, candidates.vocabulary
        # One pass rules out the atoms that forget their last step, each of which would take passes of its own.
        n_atoms, has_past = self._vocabulary.n_atoms, self._vocabulary.horizon > 0
        atoms = list({slot % n_atoms for slots, _ in expected for slot in slots if has_past})
        correlations = candidates.correlations([(atom, 1) for atom in atoms])
        self._forgetful = {atom for atom, r in zip(atoms, correlations, strict=True) if abs(r) < FORGETFUL}
        self._covered: set[tuple[int, int]] = set()  # the members of unions, with the term
        self._raised: set[int] = set()  # slots
        self._directions: set[tuple[int, int, bool]] = set()  # place, term, whether it rises
        self._slots: dict[tuple[int, int], list[int]] = {}  # by atom and term

    def add(self, estimate: Estimate) -> None:
        slots, term = estimate.key
        self._raised.update(slots if estimate.raises else ())
        for slot in slots:
            self._directions.add((self._place(slot), term, estimate.raises))
            if slot < self._vocabulary.n_slots:
                self._slots.setdefault((slot % self._vocabulary.n_atoms, term), []).append(slot)
            else:
                self._covered.update((member, term) for member in self._vocabulary.members(slot))

    def include(self, estimate: Estimate) -> bool:
        slots, term = estimate.key
        for slot in slots:
            if not estimate.raises and slot in self._raised:  # where one outcome rises, the others fall
                return True
            if (self._place(slot), term, not estimate.raises) in self._directions:  # as does one value's rest
                return True
            if (slot, term) in self._covered:
                return True
            alike = (
                self._slots.get((slot % self._vocabulary.n_atoms, term), ()) if slot < self._vocabulary.n_slots else ()
            )
            if alike and self._persists(slot, min(abs(other - slot) for other in alike)):
                return True
        return False

    def _persists(self, slot: int, distance: int) -> bool:
        """Whether its atom correlates with itself so many slots away, as a slow channel's does."""
        atom, lag = slot % self._vocabulary.n_atoms, distance // self._vocabulary.n_atoms
        return not lag or (atom not in self._forgetful and self._candidates.correlations([(atom, lag)])[0] > PERSISTENT)


class Scouting:
    """The best candidates become parents in turn, significant or not.

    That finds a conjunction whose parts are too weak to be kept, and spares fitting the parts of any other.
    """

    def __init__(
        self, candidates: Candidates, costs: Costs, kept: Sequence[Key], residuals: RowVectors, variances: np.ndarray
    ) -> None:
        self._candidates, self._costs, self._residuals = candidates, costs, residuals
        self._variances = variances
        self._kept_terms: dict[Slots, list[int]] = {(): list(range(len(self._variances)))}
        for slots, term in kept:
            self._kept_terms.setdefault(slots, []).append(term)
        prints = candidates.fingerprints(list(self._kept_terms))
        self._seen, self._n_rows = set(prints), prints[0][0]
        self._lone_gains, self._lone_terms = np.zeros((2, len(costs.places) + 1))

    def estimates(self, offers: Offers, extend: Extend) -> list[Estimate]:
        """Best first."""
        n_scouts = int(np.clip(SCOUT_WORK / (self._n_rows * self._costs.n_places), MIN_SCOUTS, MAX_SCOUTS))
        found = latest = self._level(offers, None)
        for level in range(LEVELS):
            if not (scouts := self._scouts(latest, n_scouts >> level)):
                break
            latest = self._level(extend(list(scouts)), scouts)
            found = found + latest
        return _ranked(found)

    def _level(self, offers: Offers, scout_gains: dict[Slots, float] | None) -> list[Estimate]:
        found: list[Estimate] = []
        bar, best_margins = -math.inf, np.empty(0)
        for batch, table in self._candidates.sums(offers, self._residuals, 1, self._kept_terms):
            fitted = np.zeros((len(batch.parents), len(self._variances)), np.uint8)
            for row, parent in zip(fitted, batch.parents, strict=True):
                row[self._kept_terms.get(parent, [])] = 1
            terms, signed_gains = likeliest_terms(table, batch.starts, fitted, self._variances, batch.valued)
            gains, costs, explained = np.abs(signed_gains), self._costs.of_batch(batch), np.zeros(1)
            if scout_gains is None:
                lone = batch.per_candidate([not parent for parent in batch.parents])
                self._lone_gains[batch.slots[lone]], self._lone_terms[batch.slots[lone]] = gains[lone], terms[lone]
                found += self._further_outcomes(batch, table, fitted)
            else:  # a conjunction that gains no more than its two parts only imitates their sum
                explained = batch.per_candidate([_inherited(scout_gains, parent) for parent in batch.parents])
                explained += self._lone_gains[batch.slots] * (self._lone_terms[batch.slots] == terms)
            rows = np.flatnonzero((gains > explained + 1) & (gains - costs > bar))
            best_margins = np.sort(np.r_[best_margins, (gains - costs)[rows]])[-SHORTLIST:]
            if len(best_margins) == SHORTLIST:
                bar = best_margins[0]
                rows = rows[(gains - costs)[rows] >= bar][: 2 * SHORTLIST]
            keys = zip(batch.conjunctions(rows), terms[rows].tolist(), strict=True)
            found += map(Estimate, keys, gains[rows].tolist(), costs[rows].tolist(), (signed_gains[rows] > 0).tolist())
        return _ranked([estimate for estimate in found if estimate.key[0]])

    def _further_outcomes(self, batch: Batch, table: np.ndarray, fitted: np.ndarray) -> Iterator[Estimate]:
        """Of many classes, one conjunction often moves several, and a round for each would be slow."""
        if batch.valued is not None:
            return
        own, numbers = table[batch.starts[:-1]], np.arange(len(batch.parents) + 1)
        costs = np.array([self._costs(parent) for parent in batch.parents])
        for _ in range(min(len(self._variances) // 4, MAX_OUTCOMES)):
            terms, gains = likeliest_terms(own, numbers, fitted, self._variances)
            for row in np.flatnonzero(np.abs(gains) > costs):
                yield Estimate((batch.parents[row], int(terms[row])), abs(gains[row]), costs[row], gains[row] > 0)
            own[numbers[:-1], terms] = 0

    def _scouts(self, estimates: list[Estimate], n_scouts: int) -> dict[Slots, float]:
        """The next level's parents, each with its gain: the significant candidates, and `n_scouts` more."""
        ranked, echoes = [], Echoes(self._costs, self._candidates, (each.key for each in estimates))
        for estimate in estimates:
            if len(estimate.key[0]) > 1 or not echoes.include(estimate):
                ranked.append(estimate)
                echoes.add(estimate)
        n_scouts += min(sum(estimate.gain > estimate.cost for estimate in ranked), MAX_SIGNIFICANT_SCOUTS)
        scouts: dict[Slots, float] = {}
        while ranked and (n_wanted := n_scouts - len(scouts)):
            some, ranked = ranked[:n_wanted], ranked[n_wanted:]
            prints = self._candidates.fingerprints([estimate.key[0] for estimate in some])
            for estimate, fingerprint in zip(some, prints, strict=True):
                if fingerprint not in self._seen:
                    self._seen.add(fingerprint)
                    scouts[estimate.key[0]] = estimate.gain
        return scouts


def _inherited(gains: dict[Slots, float], parent: Slots) -> float:
    """A parent that is no scout is a scout and a union."""
    return (
        gains[parent]
        if parent in gains
        else max(gains.get(parent[:i] + parent[i + 1 :], 0) for i in range(len(parent)))
    )


def _ranked(estimates: list[Estimate]) -> list[Estimate]:
    """Best first, each feature once: it may have been reached from several parents."""
    best: dict[Key, Estimate] = {}
    for estimate in sorted(estimates, key=lambda estimate: estimate.cost - estimate.gain):
        best.setdefault(estimate.key, estimate)
    return list(best.values())
