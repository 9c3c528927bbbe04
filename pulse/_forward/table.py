"""Each ladder's level on each step of a sample."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple, Self, cast

import numpy as np

from pulse._conditions.atoms import Atoms
from pulse._forward.ladders import Ladder
from pulse._shards.encoded import EncodedLog
from pulse._shards.event_parts import EventPart
from pulse._shards.parts import Part
from swar._kernels.ladders import histograms

ROWS_AT_ONCE = 2_048


class Cut(NamedTuple):
    """A condition: one side of a level of one ladder, as the module `ladders` describes it."""

    ladder: int
    level: int


Cuts = tuple[Cut, ...]  # a conjunction


class LevelTable:
    @classmethod
    def of(cls, ladders: Sequence[Ladder], log: EncodedLog, steps: Sequence[np.ndarray]) -> Self:
        """Without the ladders that tell none of these steps apart, or that repeat an earlier one."""
        levels = _levels(ladders, log, steps)
        distinct: dict[bytes, int] = {}
        for number in np.flatnonzero(levels.min(axis=1) < levels.max(axis=1)).tolist():
            distinct.setdefault(hashlib.sha1(levels[number]).digest(), number)
        kept = list(distinct.values())
        return cls([ladders[number] for number in kept], levels[kept])

    def on(self, log: EncodedLog, steps: Sequence[np.ndarray]) -> Self:
        """The same ladders on other steps."""
        return type(self)(self.ladders, _levels(self.ladders, log, steps))

    def __init__(self, ladders: Sequence[Ladder], levels: np.ndarray) -> None:
        self.ladders = ladders
        self.n_rows = levels.shape[1]
        self.offsets = np.cumsum([0, *(ladder.n_levels for ladder in self.ladders)])
        self.sides = np.array([ladder.sides for ladder in self.ladders], np.uint8).reshape(-1, 2)
        priors = np.array([ladder.prior for ladder in self.ladders], float)
        self.priors = priors / priors.sum()
        # Neighbouring cuts are much alike, so they count as the root of their number.
        self.cut_costs = np.log(np.maximum(np.diff(self.offsets) - 2, 1)) / 2
        self._levels = levels
        # A row lists only the ladders on which it is not at the commonest level. `histograms` fills in the rest.
        usual = np.array([np.bincount(each).argmax() for each in self._levels], np.uint8)
        self._usual_bins = self.offsets[:-1] + usual
        n_listed = []
        bins = []
        for first in range(0, self.n_rows, ROWS_AT_ONCE):
            by_row = np.ascontiguousarray(levels[:, first : first + ROWS_AT_ONCE].T)
            is_listed = by_row != usual
            n_listed.append(is_listed.sum(axis=1))
            bins.append((by_row + self.offsets[:-1].astype(np.int32))[is_listed])
        self._row_starts = np.r_[0, np.cumsum(np.concatenate(n_listed))]
        self._row_bins = np.concatenate(bins)

    def holds(self, cuts: Iterable[Cut]) -> np.ndarray:
        """Per row, whether all of these cuts hold."""
        mask = np.ones(self.n_rows, bool)
        for ladder, level in cuts:
            levels = self._levels[ladder]
            mask &= levels >= level if level > 0 else (levels < -level) & (levels > 0)
        return mask

    def minimal(self, cuts: Cuts) -> Cuts:
        """Without the conditions that the others imply."""
        n_rows = np.count_nonzero(self.holds(cuts))
        for nth in range(len(cuts) if len(cuts) > 1 else 0):
            rest = cuts[:nth] + cuts[nth + 1 :]
            if np.count_nonzero(self.holds(rest)) == n_rows:
                return self.minimal(rest)
        return cuts

    def histograms(self, rows: np.ndarray, gradients: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """For each level of each ladder, the sums of the gradients and the variances of these rows."""
        return histograms(self._row_starts, self._row_bins, self.offsets, self._usual_bins, rows, gradients, variances)


def _levels(ladders: Sequence[Ladder], log: EncodedLog, steps: Sequence[np.ndarray]) -> np.ndarray:
    """ladders x steps. `steps` has each shard's."""
    return np.hstack(log.workers.map(partial(_shard_levels, ladders, log.vocabulary.atoms), log.parts, steps))


def _shard_levels(ladders: Sequence[Ladder], atoms: Atoms, part: Part, steps: np.ndarray) -> np.ndarray:
    shard = cast(EventPart, part).shard
    levels = [ladder.levels(atoms, shard, steps) for ladder in ladders]
    return np.array(levels, np.uint8).reshape(len(ladders), len(steps))
