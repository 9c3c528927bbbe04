"""Finds windows ("5 to 12 steps ago") and thresholds ("at least 80"), which are unions of plain slots."""

from collections.abc import Iterator, Sequence

import numpy as np

from pulse._data.vocabulary import Extent, Slots, Vocabulary
from pulse._search.batches import Batch, extended
from pulse._search.problem import Key

PER_CHANNEL, PER_PARENT, AT_THE_ROOT = 2, 4, 32
CUT_MOVES = (-8, -4, -2, -1, 1, 2, 4, 8)


class Unions:
    """A union's sums are about those of its members, added up: exactly so for bins, and for events that are rare.

    So a scan of a parent's table suggests unions at little cost. They are then scored exactly.
    """

    def __init__(self, vocabulary: Vocabulary, windows: bool, thresholds: bool) -> None:
        self._vocabulary, self._windows = vocabulary, windows
        channels = zip(vocabulary.alphabets.values(), vocabulary.channel_starts.tolist(), strict=False)
        self._cut = [range(at, at + len(a.labels)) for a, at in channels if thresholds and a.numeric and a.edges]
        widths = {round(2 ** (step / 2)) for step in range(25 if windows else 1)}  # `reshapings` finds those between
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
            most, singles = PER_PARENT if parent else AT_THE_ROOT, np.ones(n_atoms, int)
            found = self._scan(grid, np.arange(n_atoms), singles, with_variances, self._widths[1:], most)
            for atoms in self._cut:
                below, n_below = grid[:, atoms.start : atoms.stop].cumsum(axis=1), np.arange(1, len(atoms))
                sides = np.concatenate([below[:, :-1], below[:, -1:] - below[:, :-1]], axis=1)
                firsts = atoms.start + np.concatenate([0 * n_below, n_below])
                n_values = np.concatenate([n_below, len(atoms) - n_below])
                if with_variances and not parent:  # alone, both sides say the same, and the rarer says it better
                    rarer = sides[..., -1].max(axis=0) <= 0.5
                    sides, firsts, n_values = sides[:, rarer], firsts[rarer], n_values[rarer]
                found += self._scan(sides, firsts, n_values, with_variances, self._widths, PER_CHANNEL)
            for _, extent in sorted(found, reverse=True)[:most]:
                yield extended(parent, self._vocabulary.slot(extent))

    def _scan(
        self,
        grid: np.ndarray,
        atoms: np.ndarray,
        n_values: np.ndarray,
        with_variances: bool,
        widths: list[int],
        most: int,
    ) -> list[tuple[float, Extent]]:
        """The `most` columns of lags x columns x sums that have the best runs of lags, each with its run."""
        if not widths:
            return []
        totals, n = np.concatenate([0 * grid[:1], grid.cumsum(axis=0)]), grid.shape[2] // 3
        scores = np.zeros((len(widths), *grid.shape[:2]))
        for score, width in zip(scores, widths, strict=True):
            first = int(width > 1)  # no window takes in the present step
            sums = totals[first + width :] - totals[first:-width]
            if with_variances:
                gradient, variance, share = sums[..., :n], sums[..., n : 2 * n], sums[..., 2 * n :]
                # A window shows whether an event occurred, not how often, and so loses some of a frequent one's signal.
                once = share / np.expm1(share.clip(1e-9, 50)) if width > 1 else 1 / np.maximum(1 - share, 1e-3)
                score[first : first + len(sums)] = (gradient**2 / (variance + 1) * once).max(axis=2)
            else:
                score[first : first + len(sums)] = np.square(sums).max(axis=2) / width
        found, tops = [], scores.max(axis=(0, 1))
        for column in np.argsort(-tops, kind="stable")[:most].tolist():
            nth, lag = divmod(int(scores[..., column].argmax()), len(grid))
            if tops[column] > 0 and (widths[nth] == 1 or self._widens(atoms.item(column))):
                found.append((tops.item(column), Extent(lag, atoms.item(column), widths[nth], n_values.item(column))))
        return found

    def reshapings(self, kept: Sequence[Key]) -> Iterator[tuple[Key, Key]]:
        """Each feature with a window's end or a cut moved, or merged with one that differs in one condition."""
        rivals: dict[Key, list[int]] = {}  # by the rest of the feature
        used = [self._vocabulary.extent(slot) for slot in {slot for slots, _ in kept for slot in slots}]
        cuts = sorted({end for extent in used for end in (extent.atom, extent.atom + extent.n_values)})
        for slots, term in kept:
            for slot in slots:
                rest = tuple(other for other in slots if other != slot)
                hulls = [self._hull(slot, other) for other in rivals.setdefault((rest, term), [])]
                rivals[rest, term].append(slot)
                for moved in [*self._neighbours(slot, cuts), *(hull for hull in hulls if hull is not None)]:
                    yield (slots, term), (extended(rest, moved), term)

    def _neighbours(self, slot: int, cuts: list[int]) -> list[int]:
        """With one end of its window moved, or its cut: a little, or to the nearest other `cuts` in use."""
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
            spans = [(end, atom + n_values) for end in _near(atom, cuts) if atom > atoms.start]
            spans += [(atom, end) for end in _near(atom + n_values, cuts) if atom + n_values < atoms.stop]
            spans += [(atoms.start, atom + n_values), (atom, atoms.stop)]
            inside = [(a, b) for a, b in spans if atoms.start <= a < b <= atoms.stop and b - a < len(atoms)]
            moved += [extent._replace(atom=a, n_values=b - a) for a, b in inside]
        return [self._vocabulary.slot(each) for each in moved if each != extent]

    def _hull(self, slot: int, other: int) -> int | None:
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


def _near(cut: int, cuts: list[int]) -> list[int]:
    at = cuts.index(cut)
    return [*(cut + move for move in CUT_MOVES), *cuts[max(at - 2, 0) : at + 3]]
