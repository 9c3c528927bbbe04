"""A second look at a short window on a long clock, which compares its steps only with those around them.

Where a cause comes in bursts, most of its effect lies in a few blocks of the log, which then count as few witnesses.
But each time that the effect keeps to its delay within a burst is a witness too.

A scalar, a member of a set and the cut of an absence get no second look, since they are no plain split of the rows.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from pulse._conditions.vocabulary import Packed
from pulse._dependence.axes import Axis, along_log, along_time
from pulse._dependence.neighbourhoods import Neighbourhoods, neighbourhood_length, neighbourhood_starts
from pulse._dependence.sums import Column, Contrast, Moments, cell_moments, cells_at, column_sums, run_cuts, unpacked
from pulse._dependence.witnesses import Witnesses
from pulse._shards.encoded import EncodedLog
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels, merged, runs_at
from pulse._shards.parts import Part
from pulse._shards.places import Place
from pulse._shards.vectors import RowVectors, ShardVectors

MAX_FINE_BLOCKS = 2**15


def timing_witnesses(
    labels: Labels, errors: RowVectors, contrast: Contrast, window_steps: int, axes: Sequence[Axis]
) -> Witnesses | None:
    """The evidence for a contrast once its feature is centred in each neighbourhood.

    None where the usual `axes` look as closely, and for anything but a plain split of the parent's rows.
    """
    log = labels.encoded
    length = neighbourhood_length(window_steps)
    has_long_blocks = log.places.step is not None and axes[0].width > length
    is_plain_split = contrast.without is None and not log.vocabulary.factors(contrast.feature)
    if not (has_long_blocks and is_plain_split):
        return None
    axes = [_finer(axis, log, length) for axis in axes]
    packed = log.vocabulary.pack([contrast.parent, contrast.feature])
    of_shard = partial(_shard_sums, packed, contrast.term, length, axes)
    table = log.workers.total(of_shard, log.parts, labels.shards, errors.shards, log.places.shards)
    return Witnesses(unpacked(table[:1], table[1:], axes), axes)


def _finer(axis: Axis, log: EncodedLog, min_block_steps: int) -> Axis:
    ruler = {"log": along_log(log.source, log.places), "time": along_time(log.places)}.get(axis.kind)
    if ruler is None:
        return axis
    width = max(ruler.length / MAX_FINE_BLOCKS, min_block_steps * ruler.step)
    return ruler.axis(axis.kind, math.ceil(ruler.length / width), width)


def _shard_sums(
    packed: Packed,
    term: int,
    length: int,
    axes: Sequence[Axis],
    part: Part,
    labels: ShardLabels,
    errors: ShardVectors,
    place: Place,
) -> np.ndarray:
    """The sums of the parent, and of the feature less its mean in each neighbourhood of that length."""
    n_steps = len(place.steps)
    runs = part.runs(packed, labels, run_cuts(errors, place))
    run_bounds = np.arange(n_steps + 1) if runs.bounds is None else runs.bounds
    # The feature is constant in any other neighbourhood, so those need no bounds of their own.
    starts = neighbourhood_starts(place, run_bounds[:-1], length)
    bounds = merged([run_bounds, starts.clip(0), (starts + length).clip(max=n_steps)])

    run_of_piece = runs_at(run_bounds, bounds[:-1])
    in_parent, in_feature = (np.isin(run_of_piece, listed, kind="table") for listed in runs.lists)
    cells = cells_at(bounds[:-1], errors)
    of_cells = cell_moments(errors, term)
    variances = Moments(*of_cells.T).variance
    pieces = np.flatnonzero(in_parent).astype(np.int32)
    steps = bounds[pieces]
    neighbourhoods = Neighbourhoods.of(
        neighbourhood_starts(place, steps, length), bounds[pieces + 1] - steps, variances[cells[pieces]]
    )
    centred = neighbourhoods.centred(in_feature[pieces])
    columns = [Column(pieces, values, of_cells) for values in (None, centred)]
    return column_sums(columns, bounds, cells, place, axes)
