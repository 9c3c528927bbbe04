"""The sums over a log, in all and block by block, that tell what a feature adds to its parent."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from pulse._conditions.vocabulary import Ids, Packed
from pulse._dependence.axes import Axis
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels, runs_at
from pulse._shards.parts import Part
from pulse._shards.places import Place
from pulse._shards.sparse_vectors import SparseVectors
from pulse._shards.vectors import RowVectors, ShardVectors
from swar._kernels.blocks import block_sums

CONTRASTS_AT_ONCE = 64  # bounds the memory of their lists of rows, and of their sums
ROUNDING = 1e-12  # as a share of a sum


class Contrast(NamedTuple):
    """Among the rows where `parent` holds, those where `feature` does, against the others."""

    feature: Ids
    parent: Ids
    term: int
    without: Ids | None = None  # holds on some of the feature's rows, which are then left out


class Moments(NamedTuple):
    """The five sums that `block_sums` adds: of an error, of the variance that the model expects, and of products."""

    variance: np.ndarray
    error: np.ndarray
    squared_error: np.ndarray
    variance_by_error: np.ndarray
    squared_variance: np.ndarray


# The `Moments` of a row that expects p and observes nothing are the sum of these, each times that power of p.
MOMENTS_BY_POWER = {1: (1, -1, 0, 0, 0), 2: (-1, 0, 1, -1, 1), 3: (0, 0, 0, 1, -2), 4: (0, 0, 0, 0, 1)}


class Blocks(NamedTuple):
    """The sums of some `Moments` along one axis, each as contrasts x blocks. A feature's are times its value."""

    variance: np.ndarray
    error: np.ndarray
    squared_variance: np.ndarray
    variance_by_square: np.ndarray  # times the value's square


# Their columns in what `block_sums` gives: the moments, and then the variance times the square.
BLOCK_MOMENTS = [(*Moments._fields, "variance_by_square").index(name) for name in Blocks._fields]


class Sums(NamedTuple):
    """Each contrast's summed `Moments`: on its parent's rows, and there times the feature's value or its square."""

    parent: np.ndarray  # contrasts x moments
    feature: np.ndarray
    squared: np.ndarray
    parent_by_block: list[Blocks]  # per axis
    feature_by_block: list[Blocks]


class Column(NamedTuple):
    """Runs of one shard, each with a value."""

    runs: np.ndarray
    values: np.ndarray | None  # if not 1
    moments: np.ndarray  # of each cell or, if there are no cells, of each of these runs


def moments(variances: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """A row of `Moments` for each error."""
    return np.column_stack(Moments(variances, errors, errors**2, variances * errors, variances**2))


def contrast_sums(
    labels: Labels, errors: RowVectors, contrasts: Sequence[Contrast], axes: Sequence[Axis]
) -> Iterator[Sums]:
    """The `Sums` of a few contrasts at a time, in their order. `errors` must have variances."""
    for first in range(0, len(contrasts), CONTRASTS_AT_ONCE):
        yield _sums_in_one_pass(labels, errors, contrasts[first : first + CONTRASTS_AT_ONCE], axes)


def _sums_in_one_pass(labels: Labels, errors: RowVectors, contrasts: Sequence[Contrast], axes: Sequence[Axis]) -> Sums:
    log = labels.encoded

    def column(ids: Ids, term: int, *, has_values: bool) -> tuple[Ids, bool, int]:
        return ids, has_values and bool(log.vocabulary.factors(ids)), term

    parents = [column(each.parent, each.term, has_values=False) for each in contrasts]
    features = [column(each.feature, each.term, has_values=True) for each in contrasts]
    left_out = {
        number: [column(each.without, each.term, has_values=has_values) for has_values in (False, True)]
        for number, each in enumerate(contrasts)
        if each.without is not None
    }
    columns = {key: number for number, key in enumerate(dict.fromkeys(chain(parents, features, *left_out.values())))}
    lists = {key: number for number, key in enumerate(dict.fromkeys(key[:2] for key in columns))}
    packed = log.vocabulary.pack([ids for ids, _ in lists])
    if packed.factors:  # a parent only says which rows are compared
        factors = [own if is_valued else () for own, (_, is_valued) in zip(packed.factors, lists, strict=True)]
        packed = packed._replace(factors=factors)
    wanted = [(lists[ids, is_valued], term) for ids, is_valued, term in columns]
    of_shard = partial(_shard_sums, packed, wanted, axes)
    table = log.workers.total(of_shard, log.parts, labels.shards, errors.shards, log.places.shards)

    of_parents = table[[columns[key] for key in parents]]
    of_features = table[[columns[key] for key in features]]
    for number, (plain, valued) in left_out.items():
        of_parents[number] = _less(of_parents[number], table[columns[plain]])
        of_features[number] = _less(of_features[number], table[columns[valued]])
    return unpacked(of_parents, of_features, axes)


def _less(sums: np.ndarray, part: np.ndarray) -> np.ndarray:
    """The sums less a part of them, and exactly 0 where only rounding would be left."""
    remainder = sums - part
    return remainder * (np.abs(remainder) > ROUNDING * np.abs(sums))


def column_sums(
    columns: Sequence[Column],
    bounds: np.ndarray | None,
    cell_of_run: np.ndarray | None,
    place: Place,
    axes: Sequence[Axis],
) -> np.ndarray:
    """One shard's part, with a row for each column. `unpacked` reads the total of those."""
    steps = np.arange(len(place.steps)) if bounds is None else bounds[:-1]
    lengths = None if bounds is None else np.diff(bounds).astype(float)
    by_axis = []
    for axis in axes:
        positions = axis.positions(place, steps)
        extents = np.broadcast_to(1.0 if lengths is None else lengths, len(steps)) * axis.pace if axis.pace else None
        where = positions, extents, axis.n_blocks
        by_axis.append(
            [block_sums(each.runs, each.values, lengths, cell_of_run, each.moments, *where) for each in columns]
        )
    rows = []
    for column, *by_block in zip(columns, *by_axis, strict=True):
        total = squared = np.ones(axes[0].n_blocks) @ by_block[0][:, :-1]
        if column.values is not None:
            in_one_block = np.zeros(len(steps)), None, 1
            sums = block_sums(column.runs, column.values**2, lengths, cell_of_run, column.moments, *in_one_block)
            squared = sums[0, :-1]
        rows.append(np.concatenate([total, squared, *(each.T[BLOCK_MOMENTS].ravel() for each in by_block)]))
    return np.array(rows)


def unpacked(of_parents: np.ndarray, of_features: np.ndarray, axes: Sequence[Axis]) -> Sums:
    """The `Sums` in the totals of `column_sums`, with a row for each contrast in both arguments."""
    n_moments = len(Moments._fields)
    ends = np.cumsum([n_moments, n_moments, *(len(BLOCK_MOMENTS) * axis.n_blocks for axis in axes)])[:-1]
    parent, _, *parent_by_block = np.hsplit(of_parents, ends)
    feature, squared, *feature_by_block = np.hsplit(of_features, ends)
    return Sums(parent, feature, squared, _blocks(parent_by_block), _blocks(feature_by_block))


def _blocks(by_axis: Sequence[np.ndarray]) -> list[Blocks]:
    return [Blocks(*np.hsplit(each, len(BLOCK_MOMENTS))) for each in by_axis]


def _shard_sums(
    packed: Packed,
    wanted: Sequence[tuple[int, int]],
    axes: Sequence[Axis],
    part: Part,
    labels: ShardLabels,
    errors: ShardVectors | SparseVectors,
    place: Place,
) -> np.ndarray:
    """`wanted` has each column's conjunction and term."""
    runs = part.runs(packed, labels, run_cuts(errors, place))
    if isinstance(errors, SparseVectors):
        return _sparse_shard_sums(runs.lists, wanted, axes, errors, place)
    of_terms = {term: cell_moments(errors, term) for term in {term for _, term in wanted}}
    columns = [Column(runs.lists[number], runs.values[number], of_terms[term]) for number, term in wanted]
    cell_of_run = errors.cell_of_row if runs.bounds is None else cells_at(runs.bounds[:-1], errors)
    return column_sums(columns, runs.bounds, cell_of_run, place, axes)


def _sparse_shard_sums(
    lists: Sequence[np.ndarray],
    wanted: Sequence[tuple[int, int]],
    axes: Sequence[Axis],
    errors: SparseVectors,
    place: Place,
) -> np.ndarray:
    """A pass over all rows for each of a thousand terms would be slow, and most rows only follow the base rates.

    Their moments are polynomials in a term's rate, so four columns serve all terms. Each then corrects its few rows.
    """
    all_rows = np.flatnonzero(errors.cell_of_row >= 0).astype(np.int32)
    scales = errors.scales(all_rows)
    columns = [Column(all_rows, None, np.outer(scales**power, row)) for power, row in MOMENTS_BY_POWER.items()]
    factors = np.zeros((len(wanted), len(columns)))
    terms = list(dict.fromkeys(term for _, term in wanted))
    of_terms = dict(zip(terms, errors.exceptions(terms), strict=True))
    for own_factors, (number, term) in zip(factors, wanted, strict=True):
        is_whole = len(lists[number]) == len(all_rows)
        rows = of_terms[term].rows if is_whole else lists[number]
        usual = errors.scales(rows) * errors.base_rates[term]
        p = usual + of_terms[term].changes_at(rows)
        of_rows = moments(p * (1 - p), (errors.label[errors.cell_of_row[rows]] == term) - p)
        if is_whole:
            of_rows -= moments(usual * (1 - usual), -usual)
            own_factors[:] = [errors.base_rates[term] ** power for power in MOMENTS_BY_POWER]
        columns.append(Column(rows, None, of_rows))
    of_powers, of_wanted = np.split(column_sums(columns, None, None, place, axes), [len(MOMENTS_BY_POWER)])
    return of_wanted + np.einsum("wp,ps->ws", factors, of_powers)


def run_cuts(errors: ShardVectors | SparseVectors, place: Place) -> np.ndarray:
    """The steps at which a run must begin, so that it has one error and lies in one episode."""
    if place.step is None:  # only on a clock can a run be spread over the blocks that it passes
        return np.arange(len(place.steps))
    return place.starts.clip(0) if errors.bounds is None else np.r_[errors.bounds, place.starts.clip(0)]


def cell_moments(errors: ShardVectors, term: int) -> np.ndarray:
    """A row of `Moments` for each cell."""
    n_terms = errors.width // 2
    return moments(errors.column(n_terms + term), -errors.column(term))


def cells_at(steps: np.ndarray, errors: ShardVectors) -> np.ndarray:
    """The cell of `errors` that each of these steps has."""
    return errors.cell_of_row[steps if errors.bounds is None else runs_at(errors.bounds, steps)]
