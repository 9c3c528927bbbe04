"""Finds windows ("5 to 12 steps ago") and thresholds ("at least 80"), which are unions of plain slots."""

from collections.abc import Iterator

import numpy as np

from pulse._data.vocabulary import Extent, Slots, Vocabulary
from pulse._search.batches import Batch, extended

PER_PARENT, AT_THE_ROOT = 4, 32
CUT_MOVES = (-8, -4, -2, -1, 1, 2, 4, 8)


class Unions:
    """A union's sums are about those of its members, added up: exactly so for bins, and for events that are rare.

    So a scan of a parent's table suggests unions at little cost. They are then scored exactly.
    """

    def __init__(self, vocabulary: Vocabulary, windows: bool, thresholds: bool) -> None:
        self._vocabulary, self._windows = vocabulary, windows
        channels = zip(vocabulary.alphabets.values(), vocabulary.channel_starts.tolist(), strict=False)
        self._cut = [range(at, at + len(a.labels)) for a, at in channels if thresholds and a.numeric and a.edges]
        widths = {round(2 ** (step / 2)) for step in range(25 if windows else 1)}  # `neighbours` finds those between
        self._widths = sorted(width for width in widths if width <= max(vocabulary.horizon, 1))

    def best(self, batch: Batch, table: np.ndarray, with_variances: bool) -> Iterator[Slots]:
        n_atoms = self._vocabulary.n_atoms
        for parent, own, past in zip(batch.parents, batch.starts[:-1], batch.starts[1:], strict=True):
            if past - own < 3:
                continue
            slots, sums = batch.slots[own + 1 : past], table[own + 1 : past]
            if with_variances:  # as splits of the parent
                (gradient, variance), (own_gradient, own_variance) = np.hsplit(sums, 2), np.split(table[own], 2)
                share = variance / (own_variance + 1e-300)
                sums = np.hstack([gradient - share * own_gradient, variance, share])
            grid = np.zeros((slots[-1] // n_atoms + 1, n_atoms, sums.shape[1]))
            grid.reshape(-1, sums.shape[1])[slots] = sums
            found = [self._scan(grid, np.arange(n_atoms), np.ones(n_atoms, int), with_variances, self._widths[1:])]
            for atoms in self._cut:
                below, n_below = grid[:, atoms.start : atoms.stop].cumsum(axis=1), np.arange(1, len(atoms))
                sides = np.concatenate([below[:, :-1], below[:, -1:] - below[:, :-1]], axis=1)
                firsts, n_values = atoms.start + np.r_[0 * n_below, n_below], np.r_[n_below, len(atoms) - n_below]
                found.append(self._scan(sides, firsts, n_values, with_variances, self._widths)[:2])
            ranked = sorted((each for some in found for each in some), reverse=True)
            for _, extent in ranked[: PER_PARENT if parent else AT_THE_ROOT]:
                yield extended(parent, self._vocabulary.slot(extent))

    def _scan(
        self, grid: np.ndarray, atoms: np.ndarray, n_values: np.ndarray, with_variances: bool, widths: list[int]
    ) -> list[tuple[float, Extent]]:
        """The best run of lags for each column of lags x columns x sums, best first."""
        totals = np.concatenate([0 * grid[:1], grid.cumsum(axis=0)])
        scores, lags, chosen = np.zeros(len(atoms)), np.zeros(len(atoms), int), np.zeros(len(atoms), int)
        for width in widths:
            first = int(width > 1)  # no window takes in the present step
            if not len(sums := totals[first + width :] - totals[first:-width]):
                break
            if with_variances:
                gradient, variance, share = np.split(sums, 3, axis=2)
                # A window shows whether an event occurred, not how often, and so loses some of a frequent one's signal.
                once = share / np.expm1(np.clip(share, 1e-9, 50)) if width > 1 else 1 / np.maximum(1 - share, 1e-3)
                score = (gradient**2 / (variance + 1) * once).max(axis=2)
            else:
                score = np.square(sums).max(axis=2) / width
            better = score.max(axis=0) > scores
            scores[better], lags[better], chosen[better] = (
                score.max(axis=0)[better],
                first + score.argmax(axis=0)[better],
                width,
            )
        best = [i for i in np.argsort(-scores, kind="stable")[:AT_THE_ROOT] if scores[i] > 0]
        extents = [(scores.item(i), Extent(*(each.item(i) for each in (lags, atoms, chosen, n_values)))) for i in best]
        return [(score, extent) for score, extent in extents if self._widens(extent.atom) or extent.n_lags == 1]

    def neighbours(self, slot: int) -> list[int]:
        """With one end of its window, or its cut, moved."""
        lag, atom, n_lags, n_values = extent = self._vocabulary.extent(slot)
        moved = []
        if self._widens(atom) and lag:
            ends = [(lag + i, n_lags + j - i) for i, j in [(-1, 0), (1, 0), (0, -1), (0, 1)]]
            moved += [
                Extent(at, atom, n, n_values)
                for at, n in ends
                if min(at, n) > 0 and at + n - 1 <= self._vocabulary.horizon
            ]
        if (atoms := self._vocabulary.atoms_like(atom)) in self._cut:
            spans = [(atom + move, atom + n_values) for move in CUT_MOVES if atom > atoms.start]
            spans += [(atom, atom + n_values + move) for move in CUT_MOVES if atom + n_values < atoms.stop]
            spans += [(atoms.start, atom + n_values), (atom, atoms.stop)]
            inside = [(a, b) for a, b in spans if atoms.start <= a < b <= atoms.stop and b - a < len(atoms)]
            moved += [extent._replace(atom=a, n_values=b - a) for a, b in inside]
        return [self._vocabulary.slot(each) for each in moved if each != extent]

    def hull(self, slot: int, other: int) -> int | None:
        """The least union that covers both, if there is one."""
        one, two = self._vocabulary.extent(slot), self._vocabulary.extent(other)
        lag, atom, atoms = min(one.lag, two.lag), min(one.atom, two.atom), self._vocabulary.atoms_like(one.atom)
        n_lags = max(one.lag + one.n_lags, two.lag + two.n_lags) - lag
        n_values = max(one.atom + one.n_values, two.atom + two.n_values) - atom
        values_fit = n_values == 1 or (atoms in self._cut and two.atom in atoms and n_values < len(atoms))
        lags_fit = n_lags == 1 or (self._widens(atom) and lag > 0)
        return self._vocabulary.slot(Extent(lag, atom, n_lags, n_values)) if values_fit and lags_fit else None

    def _widens(self, atom: int) -> bool:
        return self._windows and atom < self._vocabulary.first_scalar
