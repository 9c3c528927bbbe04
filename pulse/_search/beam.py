"""Proposing: a beam search for the features that promise the most, while the fit stands still."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile, tee

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._limits import MAX_ORDER
from pulse._search.batches import NOTHING, Batch, Offers, Table
from pulse._search.best_terms import likeliest
from pulse._search.candidates import Candidates
from pulse._search.costs import Costs
from pulse._search.frontier import Frontier
from pulse._search.problem import Key
from pulse._search.redundancy import MIN_GAIN_SHARE, Estimate, Redundancy, ranked
from pulse._search.refinement import Refinement
from pulse._shards.vectors import RowVectors
from swar._kernels.terms import likeliest_terms

BEAM_DEPTH = 2  # finds a rule of three conditions in one round, however weak its parts
MIN_BEAM_WIDTH = 4
MAX_BEAM_WIDTH = 256
MAX_INTERVAL_WIDTH = 64  # on intervals, where a parent is slow to score
# A budget bounds the beam's width times the work for one parent.
# Width x rows x lagged channels. Small logs, where a rule's parts are weakest, so get a wide beam.
BEAM_BUDGET = 2e9
# Width x lagged bins, with thresholds. Scanning such fine bins for cuts is the larger part of a parent's cost, and they
# give one rule hundreds of significant variants. Without this budget, thirty sensors take six times as long.
THRESHOLD_BUDGET = 5e5
MIN_THRESHOLD_WIDTH = 16
# As BEAM_BUDGET, for the parents on columns that are scalars. A product's sums take many times as long as
# counting, and such a column's bins mostly repeat what the scalar says.
SCALAR_BUDGET = 2e6
MAX_FACTORS = 16  # scalars that become parents for their products alone
# On intervals: width x the root of (events x lags), since the evidence for a rule's parts grows as that root does.
INTERVAL_BUDGET = 25_000
LOOK_UPS_BEYOND_LAGS = 30  # per event, for counts and the other kinds
SHORTLIST_SIZE = 1_024  # per level: building a key for each of a million candidates would outlast scoring them
MIN_JOINT_GAIN = 1  # nats beyond its two parts, or a conjunction only imitates their sum
MAX_FURTHER_OUTCOMES = 16  # of one fitted conjunction, in one round


class BeamSearch:
    """The best candidates become parents in turn, significant or not.

    That finds a conjunction whose parts are too weak to be fitted, and spares fitting the parts of any other.
    """

    def __init__(
        self,
        candidates: Candidates,
        costs: Costs,
        fitted: Sequence[Key],
        residuals: RowVectors,
        variances: np.ndarray,
        refinement: Refinement | None = None,
    ) -> None:
        self._candidates = candidates
        self._costs = costs
        self._residuals = residuals
        self._variances = variances
        self._refinement = refinement
        self._fitted_terms: dict[Ids, list[int]] = {(): list(range(len(variances)))}
        for ids, term in fitted:
            self._fitted_terms.setdefault(ids, []).append(term)
        self._expanded = set(candidates.fingerprints(list(self._fitted_terms)))
        # Each plain condition's best term and gain as a feature by itself. The last entry serves "no condition".
        self._lone_terms = np.zeros(candidates.vocabulary.n_plain + 1, np.int32)
        self._lone_gains = np.zeros(candidates.vocabulary.n_plain + 1)

    def estimates(self, frontier: Frontier) -> list[Estimate]:
        """The shortlisted features of the frontier, and of the beam's levels beyond it. The best come first."""
        width, most_significant = self._widths()
        max_order = frontier.translator.max_order or MAX_ORDER
        latest = self._refined(self._level(frontier.offers, is_pairs=frontier.is_pairs), depth=0)
        found = list(latest)
        for depth in range(min(BEAM_DEPTH, max_order - 1)):
            beam = self._beam(latest, width // 2**depth, most_significant)
            if not beam:
                break
            latest = self._refined(self._level_beyond(frontier, beam), depth + 1)
            found += latest
        return ranked(found)

    def narrow_estimates(self, frontier: Frontier, n_parents: int) -> list[Estimate]:
        """A quicker search: the frontier's estimates, and then those that extend only its best `n_parents`."""
        found = self._refined(self._level(frontier.offers), depth=0)
        beam = self._beam(found, n_parents, most_significant=0)
        if not beam:
            return found
        return found + self._refined(self._level_beyond(frontier, beam), depth=1)

    def products_of_scalars(self, frontier: Frontier) -> list[Estimate]:
        """Estimates that extend the scalars which promise the most in a product, whatever they do alone."""
        offered = frontier.offers.get((), NOTHING)
        scalars = offered[self._candidates.vocabulary.are_scalars(offered)]
        if len(scalars) < 2:
            return []
        gains = self._candidates.gains_with_partners(scalars, self._residuals)
        least = MIN_GAIN_SHARE * self._costs(tuple(scalars[:2].tolist()))
        best = [number for number in np.argsort(-gains, kind="stable")[:MAX_FACTORS] if gains[number] > least]
        beam: dict[Ids, float] = {(scalars.item(number),): 0 for number in best}
        return self._level_beyond(frontier, beam) if beam else []

    def _refined(self, estimates: list[Estimate], depth: int) -> list[Estimate]:
        return self._refinement.refined(estimates, depth) if self._refinement else estimates

    def _widths(self) -> tuple[int, int]:
        """The beam's width, and the most parents that significant candidates may add to it."""
        vocabulary = self._candidates.vocabulary
        if (
            vocabulary.atoms.on_intervals
        ):  # a parent is slow to score, and one rule has hundreds of significant variants
            look_ups = self._candidates.n_events * (len(vocabulary.domain.grid.lags) + LOOK_UPS_BEYOND_LAGS)
            width = int(np.clip(INTERVAL_BUDGET / math.sqrt(look_ups), MIN_BEAM_WIDTH, MAX_INTERVAL_WIDTH))
            return width, width
        most = int(np.clip(THRESHOLD_BUDGET / max(vocabulary.n_fine_bins, 1), MIN_THRESHOLD_WIDTH, MAX_BEAM_WIDTH))
        most = min(most, self._candidates.max_beam_width or most)
        return int(np.clip(BEAM_BUDGET / self._work_per_parent(), MIN_BEAM_WIDTH, most)), most

    def _work_per_parent(self) -> int:
        (n_rows,) = self._candidates.supports([()])
        return n_rows * self._costs.n_lagged_channels

    def _beam(self, estimates: list[Estimate], width: int, most_significant: int) -> dict[Ids, float]:
        """The next level's parents, each with its gain. No two hold on the same rows."""
        pending, ahead = tee(self._affordable(estimates))
        # Significant candidates come on top: else many strong rules would fill the beam, and hide the weak ones.
        significant = takewhile(lambda estimate: estimate.gain > estimate.cost, ahead)
        width += len(list(islice(significant, most_significant)))
        beam: dict[Ids, float] = {}
        while best := list(islice(pending, width - len(beam))):
            fingerprints = self._candidates.fingerprints([estimate.key[0] for estimate in best])
            for estimate, fingerprint in zip(best, fingerprints, strict=True):
                if fingerprint not in self._expanded:
                    self._expanded.add(fingerprint)
                    beam[estimate.key[0]] = estimate.gain
        return beam

    def _affordable(self, estimates: list[Estimate]) -> Iterator[Estimate]:
        """Without single conditions that are redundant, since they hold on many rows and so are slow parents.

        Few are on scalars' columns, significant or not: where columns move together, all are significant if one is.
        """
        vocabulary = self._candidates.vocabulary
        redundancy = Redundancy(vocabulary)
        room_on_scalars = (
            int(max(SCALAR_BUDGET / self._work_per_parent(), MIN_BEAM_WIDTH)) if vocabulary.atoms.scalars else 0
        )
        for estimate in estimates:
            ids, _ = estimate.key
            if len(ids) == 1 and redundancy.covers(estimate):
                continue
            if vocabulary.atoms.scalars and any(map(vocabulary.is_on_scalar, ids)):
                if not room_on_scalars:
                    continue
                room_on_scalars -= 1
            redundancy.add(estimate)
            yield estimate

    def _level_beyond(self, frontier: Frontier, beam: Mapping[Ids, float]) -> list[Estimate]:
        """The shortlist of the conjunctions that extend the beam's."""
        return self._level(frontier.beyond(list(beam)), beam)

    def _level(self, offers: Offers, beam: Mapping[Ids, float] | None = None, is_pairs: bool = False) -> list[Estimate]:
        """The shortlist of the offers, whose parents are those of the frontier if there is no beam yet."""
        found: list[Estimate] = []
        shortlist = _Shortlist()
        for batch, table in self._candidates.sums(
            offers, self._residuals, min_support=1, fitted=self._fitted_terms, is_pairs=is_pairs
        ):
            is_fitted = np.zeros((len(batch.parents), len(self._variances)), np.uint8)
            for of_parent, parent in zip(is_fitted, batch.parents, strict=True):
                of_parent[self._fitted_terms.get(parent, [])] = 1
            terms, signed_gains = likeliest(batch, table, is_fitted, self._variances)
            gains = np.abs(signed_gains)
            if not beam:
                self._note_lone_gains(batch, terms, gains)
                found += self._further_outcomes(batch, table, is_fitted, gains)
            of_parts = self._gains_of_parts(batch, terms, beam) if beam else 0
            rows = np.flatnonzero(gains > of_parts + MIN_JOINT_GAIN)
            costs = self._costs.of_extensions(batch.parents, batch.parent_numbers(rows), batch.added[rows])
            best = shortlist.select(gains[rows] - costs)
            rows = rows[best]
            keys = zip(batch.conjunctions(rows), terms[rows].tolist(), strict=True)
            found += map(Estimate, keys, gains[rows].tolist(), costs[best].tolist(), (signed_gains[rows] > 0).tolist())
        return ranked(estimate for estimate in found if estimate.key[0])

    def _note_lone_gains(self, batch: Batch, terms: np.ndarray, gains: np.ndarray) -> None:
        is_lone = batch.per_candidate([not parent for parent in batch.parents])
        self._lone_terms[batch.added[is_lone]] = terms[is_lone]
        self._lone_gains[batch.added[is_lone]] = gains[is_lone]

    def _gains_of_parts(self, batch: Batch, terms: np.ndarray, beam: Mapping[Ids, float]) -> np.ndarray:
        """For each candidate, what its parent and its added condition would gain as two separate features."""
        of_parents = batch.per_candidate([_gain_in(beam, parent) for parent in batch.parents])
        return of_parents + self._lone_gains[batch.added] * (self._lone_terms[batch.added] == terms)

    def _further_outcomes(
        self, batch: Batch, table: Table, is_fitted: np.ndarray, best_gains: np.ndarray
    ) -> Iterator[Estimate]:
        """Of many classes, one conjunction often moves several, and a round for each would be slow."""
        if batch.has_scalar is not None:
            return
        costs = np.array([self._costs(parent) for parent in batch.parents])
        parents = np.flatnonzero(best_gains[batch.parent_rows] > costs)
        sums = table[batch.parent_rows[parents]]
        starts = np.arange(len(parents) + 1)
        costs = costs[parents]
        for _ in range(min(len(self._variances) // 4, MAX_FURTHER_OUTCOMES)):
            terms, gains = likeliest_terms(sums, starts, is_fitted[parents], self._variances)
            for row in np.flatnonzero(np.abs(gains) > costs):
                key = batch.parents[parents[row]], int(terms[row])
                yield Estimate(key, abs(gains[row]), costs[row], gains[row] > 0)
            sums[starts[:-1], terms] = 0


class _Shortlist:
    """Passes the candidates that are among the best so far, batch by batch."""

    def __init__(self) -> None:
        self._best = np.empty(0)
        self._bar = -math.inf

    def select(self, margins: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(margins > self._bar)
        self._best = np.sort(np.r_[self._best, margins[rows]])[-SHORTLIST_SIZE:]
        if len(self._best) == SHORTLIST_SIZE:
            self._bar = self._best[0]
        return rows[margins[rows] >= self._bar][: 2 * SHORTLIST_SIZE]  # ties could pass without end


def _gain_in(beam: Mapping[Ids, float], parent: Ids) -> float:
    """A parent's own gain. One that is not in the beam is one that is, with a suggested condition."""
    if parent in beam:
        return beam[parent]
    return max(beam.get(parent[:omitted] + parent[omitted + 1 :], 0) for omitted in range(len(parent)))
