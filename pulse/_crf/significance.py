"""The default objective: a feature stays only if it saves more log-likelihood than it takes to name it."""

import math
from collections import Counter

import numpy as np

from pulse._candidates import Batch, Fingerprint, Offers, RowVectors
from pulse._crf.elimination import Elimination
from pulse._crf.likelihood import Key
from pulse._crf.search import Extend, Problem, Search
from pulse._data.encoded import Slots
from swar._kernels.expansion import likeliest_terms

FALSE_ALARM = 0.01  # bounds the chance that pure noise yields any feature
RIDGE = 0.1  # keeps weights finite under perfect prediction
WORTH_A_FIT = 0.6  # estimated gains can be this far below the true ones
SHORTLIST = 512  # candidates kept from each level of the search
MIN_ADMITTED = 32
MAX_TRIES = 3
SCOUT_LEVELS = 3
MIN_SCOUTS, MAX_SCOUTS = 8, 256  # in the first level; each further one has half as many
SCOUT_WORK = 2e9  # scouts x rows x channels x lags: small logs, where parts are weakest, afford the most scouts


class Echoes:
    """Tells the candidates that mostly repeat a better one. They wait for the next round, which most do not reach."""

    def __init__(self, places: np.ndarray) -> None:
        self._places = places
        self._terms: dict[int, set[int]] = {}  # by slot
        self._directions: set[tuple[int, int, bool]] = set()  # place, term, whether it rises

    def add(self, key: Key, gain: float) -> None:
        slots, term = key
        for slot in slots:
            self._terms.setdefault(slot, set()).add(term)
            self._directions.add((self._places.item(slot), term, gain > 0))

    def include(self, key: Key, gain: float) -> bool:
        """It shares a condition, and the outcome or a fall; or it is another value of a place, moving the other way."""
        slots, term = key
        return any(
            (slot in self._terms and (gain < 0 or term in self._terms[slot]))
            or (self._places.item(slot), term, gain < 0) in self._directions
            for slot in slots
        )


class Significance(Search):
    """Minimises negative log-likelihood + the sum of the features' costs + a weak ridge.

    A cost is the log of the number of features of that size, over FALSE_ALARM. By Chernoff's bound, chance saves
    t nats with probability below 2 exp(-t), however rare the events. The costs so cover every conjunction that
    there is, and the search may look wherever it likes.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, RIDGE)
        encoded, slots = self._encoded, problem.basis._slots
        lag, atom = np.divmod(np.arange((encoded.horizon + 1) * encoded.n_atoms), max(encoded.n_atoms, 1))
        channel = encoded.channel_of_atom[atom]
        self._places = lag * len(encoded.alphabets) + channel  # a place is a channel at a lag
        self._n_places = max(len(np.unique(self._places[slots])), 1)
        self._slot_costs = np.log(2.0 * self._n_places * np.bincount(encoded.channel_of_atom)[channel])
        self._base_cost = math.log(2 * max(len(self._terms), 1) / FALSE_ALARM)
        self._elimination = Elimination()
        self._searches: dict[tuple[Slots, ...], dict[Key, float]] = {}  # for the current fit, by the parents searched
        self._tries: Counter[object] = Counter()
        self._failed_at: dict[object, float] = {}  # the gain that a feature promised when it last failed
        self._shortened: set[Key] = set()
        self._value = math.inf
        self._stalled = False

    def cost(self, slots: Slots) -> float:
        return self._base_cost + sum(map(self._slot_costs.item, slots)) - math.lgamma(len(slots) + 1)

    def _propose(self, offers: Offers, extend: Extend) -> list[Key]:
        if tuple(offers) not in self._searches:
            self._searches[tuple(offers)] = self._search(offers, extend)
        gains = self._searches[tuple(offers)]
        bar = 1 if self._stalled else WORTH_A_FIT
        promising = self._distinct([key for key, gain in gains.items() if abs(gain) > bar * self.cost(key[0])])
        admitted, echoes = [], Echoes(self._places)
        for key, identity in zip(promising, self._identities(promising), strict=True):
            gain = gains[key]
            exhausted = self._tries[identity] >= MAX_TRIES or abs(gain) <= 1.25 * self._failed_at.get(identity, 0)
            if exhausted or echoes.include(key, gain):
                continue
            echoes.add(key, gain)
            admitted.append(key)
            self._tries[identity] += 1
            self._failed_at[identity] = abs(gain)
            if len(admitted) >= max(MIN_ADMITTED, len(self.keys)):
                break
        return list(dict.fromkeys(admitted + self._shorter_forms()))

    def _search(self, offers: Offers, extend: Extend) -> dict[Key, float]:
        """Estimated gains, best first. The best candidates scout ahead as parents, significant or not.

        That finds a conjunction whose parts are too weak to be kept, and spares fitting the parts of any other.
        """
        residuals = self._residuals(with_variance=True)
        gains: dict[Key, float] = {}
        seen = set(self._candidates.fingerprints([(), *(slots for slots, _ in self.keys)]))
        to_beat: dict[Slots, float] = {}
        alone = np.zeros(len(self._slot_costs) + 1)
        n_scouts = int(np.clip(SCOUT_WORK / (self.n_rows * self._n_places), MIN_SCOUTS, MAX_SCOUTS))
        for level in range(SCOUT_LEVELS + 1):
            found = self._best(offers, residuals, to_beat, alone)
            gains = found | gains
            if level == SCOUT_LEVELS or not (to_beat := self._scouts(found, seen, n_scouts >> level)):
                break
            offers = extend(list(to_beat))
        return self._ranked(gains)

    def _best(
        self, offers: Offers, residuals: RowVectors, to_beat: dict[Slots, float], alone: np.ndarray
    ) -> dict[Key, float]:
        """A scout's extension must beat the scout, and the added slot's gain `alone`, which the first level fills in."""
        kept_terms: dict[Slots, list[int] | slice] = {(): slice(None)}
        for slots, term in self.keys:
            kept_terms[slots] = [*kept_terms.get(slots, []), term]  # type: ignore[misc]
        found: dict[Key, float] = {}
        bar, best_margins = -math.inf, np.empty(0)
        for batch, table in self._candidates.sums(offers, residuals, 1):
            fitted = np.zeros((len(batch.parents), len(self._terms)), np.uint8)
            for row, parent in zip(fitted, batch.parents, strict=True):
                row[kept_terms.get(parent, [])] = 1
            terms, gains = likeliest_terms(table, batch.starts, fitted)
            margins = np.abs(gains) - self._costs(batch)
            if to_beat:
                floor = np.maximum(
                    batch.per_candidate([to_beat[parent] for parent in batch.parents]), alone[batch.slots]
                )
            else:
                floor, single = np.zeros(1), batch.per_candidate([not parent for parent in batch.parents])
                alone[batch.slots[single]] = np.abs(gains[single])
            rows = np.flatnonzero((np.abs(gains) > floor + 1) & (margins > bar))
            best_margins = np.sort(np.r_[best_margins, margins[rows]])[-SHORTLIST:]
            if len(best_margins) == SHORTLIST:
                bar = best_margins[0]
                rows = rows[margins[rows] >= bar][: 2 * SHORTLIST]
            for slots, term, gain in zip(
                batch.conjunctions(rows), terms[rows].tolist(), gains[rows].tolist(), strict=True
            ):
                if slots:
                    found[slots, term] = max(gain, found.get((slots, term), 0), key=abs)
        return self._ranked(found)

    def _costs(self, batch: Batch) -> np.ndarray:
        costs = batch.per_candidate([self.cost(parent) for parent in batch.parents])
        orderings = batch.per_candidate([math.log(len(parent) + 1) for parent in batch.parents])
        return costs + np.where(batch.slots >= 0, self._slot_costs[batch.slots] - orderings, 0)

    def _ranked(self, gains: dict[Key, float]) -> dict[Key, float]:
        return dict(sorted(gains.items(), key=lambda item: self.cost(item[0][0]) - abs(item[1])))

    def _scouts(self, gains: dict[Key, float], seen: set[Fingerprint], n_scouts: int) -> dict[Slots, float]:
        """The next level's parents, each with its gain: the significant candidates, and `n_scouts` more."""
        ranked, echoes = [], Echoes(self._places)
        for key, gain in gains.items():
            if len(key[0]) > 1 or not echoes.include(key, gain):
                ranked.append(key)
                echoes.add(key, gain)
        n_scouts += min(sum(abs(gains[key]) > self.cost(key[0]) for key in ranked), MIN_ADMITTED)
        scouts: dict[Slots, float] = {}
        while ranked and (n_wanted := n_scouts - len(scouts)):
            keys, ranked = ranked[:n_wanted], ranked[n_wanted:]
            for key, (fingerprint, _) in zip(keys, self._identities(keys), strict=True):
                if fingerprint not in seen:
                    seen.add(fingerprint)
                    scouts[key[0]] = abs(gains[key])
        return scouts

    def _shorter_forms(self) -> list[Key]:
        """Kept features less a condition that rules out few rows. They gain nothing, but may do the job for less."""
        new = [key for key in self.keys if key not in self._shortened and len(key[0]) > 1]
        self._shortened.update(new)
        pairs = [(slots, tuple(s for s in slots if s != slot), term) for slots, term in new for slot in slots]
        longer, shorter = (self._candidates.fingerprints([pair[side] for pair in pairs]) for side in (0, 1))
        forms = [(pair[1], pair[2]) for pair, a, b in zip(pairs, longer, shorter, strict=True) if b[0] <= 2 * a[0]]
        return [key for key in forms if key not in set(self.keys)]

    def _fit(self, keys: list[Key], x: np.ndarray) -> tuple[list[Key], np.ndarray, float]:
        self._stalled = True
        if keys == self.keys and self._value < math.inf:
            return keys, x, self._value
        costs = np.array([self.cost(slots) for slots, _ in keys])
        x, loss = self._elimination.run(self.likelihood(keys), x, costs)
        kept = x[self._terms.n_classes :] != 0
        value, kept_keys = loss + costs[kept].sum(), [key for key, keep in zip(keys, kept, strict=True) if keep]
        if self._value < math.inf and (value >= self._value or kept_keys == self.keys):
            return self.keys, self.x, self._value
        for identity in self._identities(kept_keys):
            self._failed_at.pop(identity, None)
        self._value, self._stalled = value, False
        self._searches.clear()
        return keys, x, value
