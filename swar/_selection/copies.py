"""Finds the columns that say the same as a kept one."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata

from swar._selection.tables import Table
from swar._selection.variables import Category, Variable, as_category, read_variable

Copy = tuple[int, int, float]  # the kept column's position, the other's, and their similarity

_BLOCK_VALUES = 500_000  # ranked at a time
_MAX_LABELS_PER_ROW = 0.5  # a column with more different values is an id, or free text
_DECIMALS = 9  # so that an exact copy has a similarity of exactly 1


def find_copies(table: Table, kept: Sequence[int], min_similarity: float = 0.95) -> list[Copy]:
    """The copies and near-copies of each kept column among all others, the closest first.

    For two quantities, the similarity is the size of their rank correlation. Where either is a category, it is the
    share of errors that knowing one saves in guessing the other (Goodman and Kruskal's λ), in the worse direction.
    """
    if len(kept) == 0:
        return []
    positions = [int(position) for position in kept]
    if sparse.issparse(table):
        table = sparse.csc_array(table)
    pairs = [*_alike_in_rank(table, positions, min_similarity), *_alike_in_labels(table, positions, min_similarity)]
    return sorted(pairs, key=lambda pair: (pair[0], -pair[2], pair[1]))


def _alike_in_rank(table: Table, kept: list[int], min_similarity: float) -> Iterator[Copy]:
    n_rows = table.shape[0]
    kept_ranks = np.column_stack([_centred_ranks(_numbers(table, position)) for position in kept])
    kept_ranks /= _nonzero(np.linalg.norm(kept_ranks, axis=0))
    for start, ranks in _rank_blocks(table):
        squares = (ranks * ranks).sum(axis=0) - ranks.sum(axis=0) ** 2 / n_rows
        # Only one side of a covariance needs centring, so sparse ranks stay sparse.
        correlations = np.abs(ranks.T @ kept_ranks) / _nonzero(np.sqrt(squares.clip(0)))[:, None]
        correlations = correlations.round(_DECIMALS)
        for offset, index in np.argwhere(correlations >= min_similarity).tolist():
            one, other = kept[index], start + offset
            if one != other:
                beyond_ties = _similarity_beyond_ties(_numbers(table, one), _numbers(table, other))
                similarity = min(float(correlations[offset, index]), beyond_ties)
                if similarity >= min_similarity:
                    yield one, other, similarity


def _rank_blocks(table: Table) -> Iterator[tuple[int, np.ndarray | sparse.csc_array]]:
    """The ranks of a few columns at a time, each shifted by some constant, and the position of the first."""
    n_rows, n_columns = table.shape
    stored = np.diff(table.indptr) if isinstance(table, sparse.csc_array) else np.full(n_columns, n_rows)
    block_of_column = np.cumsum(stored + 1) // _BLOCK_VALUES
    _, starts = np.unique(block_of_column, return_index=True)
    for start, stop in zip(starts.tolist(), [*starts[1:], n_columns], strict=True):
        if isinstance(table, pd.DataFrame):
            yield start, _centred_ranks(np.stack([_numbers(table, j) for j in range(start, stop)]).T)
        elif sparse.issparse(table):
            yield start, _sparse_ranks(table[:, start:stop])
        else:
            yield start, _centred_ranks(table[:, start:stop].astype(np.float64))


def _numbers(table: Table, position: int) -> np.ndarray:
    variable = read_variable(table, position)
    if not isinstance(variable, Category):
        return variable.values
    if pd.api.types.infer_dtype(variable.labels) == "boolean":
        return np.array(variable.labels, np.float64)[variable.values]
    return np.zeros(len(variable.values))  # labels have no order


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """Down each column. A gap takes the middle rank, and so counts neither for a match nor against it."""
    missing = np.isnan(values)
    ranks = rankdata(np.where(missing, np.inf, values), axis=0)
    return np.where(missing, 0, ranks - ((~missing).sum(axis=0) + 1) / 2)


def _sparse_ranks(block: sparse.csc_array) -> sparse.csc_array:
    """As `_centred_ranks`, but shifted so that zeros stay zeros."""
    block = block.astype(np.float64)
    block.sum_duplicates()
    block.eliminate_zeros()
    n_rows, n_columns = block.shape
    n_stored = np.diff(block.indptr)
    column = np.repeat(np.arange(n_columns), n_stored)
    n_zeros = (n_rows - n_stored)[column]
    n_negative = np.bincount(column, block.data < 0, n_columns)[column]
    n_missing = np.bincount(column, np.isnan(block.data), n_columns)[column]

    ranks = pd.Series(block.data).groupby(column).rank().to_numpy() + n_zeros * (block.data > 0)
    ranks = np.where(np.isnan(ranks), (n_rows - n_missing + 1) / 2, ranks)
    block.data = ranks - (n_negative + (n_zeros + 1) / 2)
    return block


def _similarity_beyond_ties(one: np.ndarray, other: np.ndarray) -> float:
    """Two columns that are mostly zero, on the same rows, correlate whatever else they hold. This judges the rest."""
    rows = _apart_from_majority(one) & _apart_from_majority(other)
    ranks = _centred_ranks(np.column_stack([one[rows], other[rows]]))
    norms = np.linalg.norm(ranks, axis=0)
    if not norms.all():  # a flag has no rest to judge
        return 1.0
    return round(float(abs(ranks[:, 0] @ ranks[:, 1]) / norms.prod()), _DECIMALS)


def _apart_from_majority(values: np.ndarray) -> np.ndarray:
    """The rows without the value that most rows hold, or all if there is no such."""
    apart = values != np.nanmedian(values)
    return apart if apart[~np.isnan(values)].mean() < 0.5 else np.ones(len(values), bool)


def _alike_in_labels(table: Table, kept: list[int], min_similarity: float) -> Iterator[Copy]:
    if not isinstance(table, pd.DataFrame):
        return
    kept_variables = {position: read_variable(table, position) for position in kept}
    kept_codes = {position: _codes(variable) for position, variable in kept_variables.items()}
    labelled = [position for position, variable in kept_variables.items() if _has_labels(variable)]
    for other in range(table.shape[1]):
        variable = read_variable(table, other)
        partners = [one for one in (kept if _has_labels(variable) else labelled) if one != other]
        if not partners:
            continue
        codes = _codes(variable)
        for one in partners:
            similarity = _mutual_lambda(kept_codes[one], codes, min_similarity)
            if similarity >= min_similarity:
                yield one, other, similarity


def _has_labels(variable: Variable) -> bool:
    """Booleans are compared by rank."""
    return isinstance(variable, Category) and pd.api.types.infer_dtype(variable.labels) != "boolean"


def _codes(variable: Variable) -> np.ndarray:
    """0 for the commonest value, 1 for the next, and so on. All 0 for an id, which then matches nothing."""
    category = variable if isinstance(variable, Category) else as_category(variable.name, variable.values)
    is_id = len(category.labels) > _MAX_LABELS_PER_ROW * len(category.values)
    return np.zeros_like(category.values) if is_id else category.values


def _mutual_lambda(one: np.ndarray, other: np.ndarray, min_similarity: float) -> float:
    """0 stands for anything that cannot reach `min_similarity`."""
    # Knowing a column changes the guess only where it lacks its commonest value, which bounds the errors saved.
    fewer, more = sorted([np.count_nonzero(one), np.count_nonzero(other)])
    if fewer == 0 or fewer < min_similarity * more:
        return 0.0

    # Two values that each occur once would match whatever they are.
    telling = (np.bincount(one)[one] > 1) | (np.bincount(other)[other] > 1)
    counts = sparse.csr_array((np.ones(telling.sum()), (one[telling], other[telling])))
    return min(_errors_saved(counts), _errors_saved(counts.T))


def _errors_saved(counts: sparse.sparray) -> float:
    """In guessing the column of a table of counts from its row."""
    right_anyway = counts.sum(axis=0).max()
    return float((counts.max(axis=1).sum() - right_anyway) / max(counts.sum() - right_anyway, 1))


def _nonzero(norms: np.ndarray) -> np.ndarray:
    return np.where(norms > 0, norms, np.inf)
