"""The split of some rows that best tells their classes apart, by Gini's measure, in round numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from swar._selection.conditions import Between, Condition, OneOf
from swar._selection.scaling import mean_and_deviation
from swar._selection.variables import Category, Quantity, Variable, Words

_KEPT_GAIN_SHARE = 0.97  # rounding may cost the rest: under one row in a hundred, for an even split
_MIN_SUM_GAIN_RATIO = 1.15  # a sum is harder to read than one column, and must be this much better
_MAX_STRAY_SHARE = 0.02  # a split is clean if it parts no more rows than this from the rest of their class
_MAX_TERMS = 6
# Weakens the ridge on a sum's weights. It scales the rows, since scikit-learn 1.10 replaces the argument `C`.
_DATA_WEIGHT = 10
_MIN_TERM_SHARE = 0.1  # of the largest term's spread


@dataclass(frozen=True)
class Split:
    gain: float
    left: Condition
    right: Condition


def best_split(variables: list[Variable], rows: np.ndarray, votes: np.ndarray, with_sums: bool) -> Split | None:
    """`votes` is (classes, rows), and holds each row's weight under its class."""
    splits = [
        _split_labels(each, rows, votes) if isinstance(each, Category) else _split_values(each, rows, votes)
        for each in variables
    ]
    best = max(splits, key=lambda split: split.gain)
    if best.gain <= 0:
        return None
    if not with_sums:
        return best

    on_left = votes @ best.left.covers(rows)
    strays = np.minimum(on_left, votes.sum(axis=1) - on_left).sum()
    numbers = [each for each in variables if type(each) is Quantity]
    if strays <= _MAX_STRAY_SHARE * votes.sum() or len(numbers) < 2:
        return best

    slanted = [_split_values(each, rows, votes) for each in _sums(numbers, rows, votes)]
    top_gain = max((split.gain for split in slanted), default=0)
    if top_gain < _MIN_SUM_GAIN_RATIO * best.gain:
        return best
    return next(split for split in slanted if split.gain >= _KEPT_GAIN_SHARE * top_gain)


def _gains(left: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The fall in impurity for each column of `left`, which holds the votes on one side of a cut."""
    total = total[:, None]
    return _purity(left) + _purity(total - left) - _purity(total)


def _purity(votes: np.ndarray) -> np.ndarray:
    return np.square(votes).sum(axis=0) / np.maximum(votes.sum(axis=0), 1e-12)


def _split_labels(variable: Category, rows: np.ndarray, votes: np.ndarray) -> Split:
    """Parts the labels in which one class has the majority from the others. Labels too rare to judge stay out."""
    n_labels = len(variable.labels)
    codes = variable.values[rows]
    by_label = np.stack([np.bincount(codes, each, n_labels) for each in votes])
    repeated = np.bincount(codes, minlength=n_labels) > 1
    shares = repeated * by_label / np.maximum(by_label.sum(axis=0), 1e-12)

    # For two classes, the best subset is a run of the labels in order of one class's share.
    orders = np.argsort(-shares, axis=1, kind="stable")
    gains = np.stack([_gains(by_label[:, order].cumsum(axis=1), votes.sum(axis=1)) for order in orders])
    gains[np.take_along_axis(shares, orders, axis=1) == 0] = 0
    best_class, last = np.unravel_index(gains.argmax(), gains.shape)
    chosen = np.isin(np.arange(n_labels), orders[best_class, : last + 1])
    return Split(gains.max(), OneOf(variable, chosen), OneOf(variable, ~chosen))


def _split_values(variable: Quantity, rows: np.ndarray, votes: np.ndarray) -> Split:
    values = variable.values[rows]
    missing = np.isnan(values)
    order = np.argsort(values)[: len(values) - missing.sum()]  # gaps sort last
    ends = np.flatnonzero(np.diff(values[order], append=np.inf))
    distinct = values[order[ends]]

    # Cut number i has i distinct values below it. The gaps go right in the first row of gains, and left in the second.
    below = np.c_[np.zeros(len(votes)), votes.take(order, axis=1).cumsum(axis=1).take(ends, axis=1)]
    sides = [below, below + (votes @ missing)[:, None]] if missing.any() else [below]
    gains = np.stack([_gains(left, votes.sum(axis=1)) for left in sides])
    gaps_go_left, cut = np.unravel_index(gains.argmax(), gains.shape)

    if cut == 0:
        threshold = -np.inf
    elif cut == len(distinct):
        threshold = np.inf
    else:
        # A tie must round up: between 36 and 37, only "< 37" is right.
        middle = float(np.nextafter(distinct[cut - 1] / 2 + distinct[cut] / 2, np.inf))
        good_enough = gains[gaps_go_left] >= _KEPT_GAIN_SHARE * gains.max()
        rounded = (each for each in variable.round_values_near(middle) if good_enough[distinct.searchsorted(each)])
        threshold = next(rounded, distinct[cut])
    left = Between(variable, -np.inf, threshold, bool(gaps_go_left))
    right = Between(variable, threshold, np.inf, not gaps_go_left)
    return Split(gains.max(), left, right)


def _sums(numbers: list[Quantity], rows: np.ndarray, votes: np.ndarray) -> Iterator[Quantity]:
    """The weighted sum that parts the two largest classes, with its weights from the roundest to the most exact."""
    second, first = votes[np.argsort(votes.sum(axis=1))[-2:]]
    in_either = (first + second) > 0
    x = np.column_stack([each.values[rows[in_either]] for each in numbers])
    means, spreads = np.transpose([_centre_and_spread(column) for column in x.T])
    standardised = np.nan_to_num((x - means) / spreads)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-3)
    slopes = model.fit(standardised, first[in_either] > 0, _DATA_WEIGHT * (first + second)[in_either]).coef_[0]

    largest = np.argsort(-np.abs(slopes))[:_MAX_TERMS]
    terms = np.sort(largest[np.abs(slopes[largest]) > _MIN_TERM_SHARE * np.abs(slopes).max()])
    if len(terms) < 2:
        return
    weights = slopes[terms] / spreads[terms]
    weights /= weights[0]
    summed = [numbers[term] for term in terms]
    yield _sum(summed, np.sign(weights).tolist())
    for digits in (1, 2, 3):
        yield _sum(summed, [float(f"{weight:.{digits}g}") for weight in weights])


def _centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    present = values[~np.isnan(values)]
    if len(present) == 0 or present.min() == present.max():
        return 0.0, np.inf  # it then gets no weight
    return mean_and_deviation(present)


def _sum(terms: list[Quantity], weights: list[float]) -> Quantity:
    """The first weight is 1."""
    name: Words = terms[0].name
    values = terms[0].values
    for term, weight in zip(terms[1:], weights[1:], strict=True):
        factor = "" if abs(weight) == 1 else f"{term.text(abs(weight))} × "
        name = (*name, f" {'+' if weight > 0 else '-'} {factor}", *term.name)
        values = values + weight * term.values
    return Quantity(name, values)
