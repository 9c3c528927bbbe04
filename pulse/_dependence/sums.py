"""The sums over a log, in all and block by block, that tell what a feature adds to its parent."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pulse._conditions.vocabulary import Ids, Packed
from pulse._dependence.axes import Axis
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels
from pulse._shards.parts import Part
from pulse._shards.places import Place
from pulse._shards.vectors import RowVectors, ShardVectors
from swar._kernels.blocks import block_sums

CONTRASTS_AT_ONCE = 64  # bounds the memory of their lists of rows, and of their sums


class Contrast(NamedTuple):
    """Among the rows where `parent` holds, those where `feature` does, against the others."""

    feature: Ids
    parent: Ids
    term: int


class Moments(NamedTuple):
    """Of an error, and of the variance that the model expects of it. `block_sums` adds just five numbers."""

    variance: np.ndarray
    error: np.ndarray
    squared_error: np.ndarray
    variance_by_error: np.ndarray
    squared_variance: np.ndarray


class Sums(NamedTuple):
    """Of each contrast's `Moments`: on its parent's rows, and there times the feature's value or its square."""

    parent: np.ndarray  # contrasts x moments
    feature: np.ndarray
    squared: np.ndarray
    parent_by_block: list[np.ndarray]  # per axis: contrasts x blocks x the first two moments
    feature_by_block: list[np.ndarray]


class Column(NamedTuple):
    """Runs of one shard, each with a value."""

    runs: np.ndarray
    values: np.ndarray | None  # if not 1
    moments: np.ndarray  # of each cell


def moments(variances: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """A row of `Moments` for each error."""
    return np.column_stack(Moments(variances, errors, errors**2, variances * errors, variances**2))


def contrast_sums(
    labels: Labels, errors: RowVectors, contrasts: Sequence[Contrast], axes: Sequence[Axis]
) -> Iterator[Sums]:
    """For a few contrasts at a time, in their order. `errors` have variances."""
    log = labels.encoded
    for first in range(0, len(contrasts), CONTRASTS_AT_ONCE):
        some = contrasts[first : first + CONTRASTS_AT_ONCE]
        parents = [(each.parent, False, each.term) for each in some]
        features = [(each.feature, bool(log.vocabulary.factors(each.feature)), each.term) for each in some]
        columns = {column: number for number, column in enumerate(dict.fromkeys(parents + features))}
        lists = {key: number for number, key in enumerate(dict.fromkeys(column[:2] for column in columns))}
        packed = log.vocabulary.pack([ids for ids, _ in lists])
        if packed.factors:  # a parent only says which rows are compared
            factors = [own if is_valued else () for own, (_, is_valued) in zip(packed.factors, lists, strict=True)]
            packed = packed._replace(factors=factors)
        wanted = [(lists[ids, is_valued], term) for ids, is_valued, term in columns]
        of_shard = partial(_shard_sums, packed, wanted, axes)
        table = log.workers.total(of_shard, log.parts, labels.shards, errors.shards, log.places.shards)
        yield unpacked(table[[columns[each] for each in parents]], table[[columns[each] for each in features]], axes)


def column_sums(
    columns: Sequence[Column], bounds: np.ndarray | None, cell_of_run: np.ndarray, place: Place, axes: Sequence[Axis]
) -> np.ndarray:
    """One shard's part, with a row for each column. `unpacked` reads the total of those."""
    steps = np.arange(len(place.steps)) if bounds is None else bounds[:-1]
    lengths = None if bounds is None else np.diff(bounds).astype(float)
    sizes = [_sizes(column, lengths) for column in columns]
    by_axis = []
    for axis in axes:
        positions = axis.positions(place, steps)
        extents = np.broadcast_to(1.0 if lengths is None else lengths, len(steps)) * axis.pace if axis.pace else None
        add_up = partial(
            block_sums, cell_of_run=cell_of_run, positions=positions, extents=extents, n_blocks=axis.n_blocks
        )
        by_axis.append(
            [add_up(each.runs, size, vectors=each.moments) for each, size in zip(columns, sizes, strict=True)]
        )
    rows = []
    for column, size, *by_block in zip(columns, sizes, *by_axis, strict=True):
        total = squared = np.ones(axes[0].n_blocks) @ by_block[0]
        if column.values is not None:
            squared = (size * column.values * (cell_of_run[column.runs] >= 0)) @ column.moments[
                cell_of_run[column.runs]
            ]
        rows.append(np.concatenate([total, squared, *(each[:, :2].ravel() for each in by_block)]))
    return np.array(rows)


def unpacked(of_parents: np.ndarray, of_features: np.ndarray, axes: Sequence[Axis]) -> Sums:
    n_moments = len(Moments._fields)
    ends = np.cumsum([n_moments, n_moments, *(2 * axis.n_blocks for axis in axes)])[:-1]
    parent, _, *parent_by_block = np.hsplit(of_parents, ends)
    feature, squared, *feature_by_block = np.hsplit(of_features, ends)
    by_block = ([each.reshape(len(each), -1, 2) for each in lists] for lists in (parent_by_block, feature_by_block))
    return Sums(parent, feature, squared, *by_block)


def _sizes(column: Column, lengths: np.ndarray | None) -> np.ndarray | None:
    """Each run's value times its length. None if all are 1."""
    if lengths is None:
        return column.values
    return lengths[column.runs] if column.values is None else lengths[column.runs] * column.values


def _shard_sums(
    packed: Packed,
    wanted: Sequence[tuple[int, int]],
    axes: Sequence[Axis],
    part: Part,
    labels: ShardLabels,
    errors: ShardVectors,
    place: Place,
) -> np.ndarray:
    """`wanted` has each column's conjunction and term."""
    if place.step is None:  # only on a clock can a run be spread over the blocks that it passes
        cuts = np.arange(len(place.steps))
    else:
        cuts = place.starts.clip(0) if errors.bounds is None else np.r_[errors.bounds, place.starts.clip(0)]
    runs = part.runs(packed, labels, cuts)
    n_terms = errors.expected.shape[1] // 2
    terms = {term for _, term in wanted}
    of_terms = {term: moments(errors.column(n_terms + term), -errors.column(term)) for term in terms}
    columns = [Column(runs.lists[number], runs.values[number], of_terms[term]) for number, term in wanted]
    cell_of_run = errors.cell_of_row if runs.bounds is None else cells_at(runs.bounds[:-1], errors)
    return column_sums(columns, runs.bounds, cell_of_run, place, axes)


def cells_at(steps: np.ndarray, errors: ShardVectors) -> np.ndarray:
    return errors.cell_of_row[steps if errors.bounds is None else np.searchsorted(errors.bounds, steps, "right") - 1]
