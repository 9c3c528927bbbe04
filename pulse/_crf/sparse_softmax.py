"""The CRF's predictions for thousands of classes, at a cost that follows the features that hold in each group."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pulse._crf.softmax import Entries
from pulse._limits import check_predictions
from pulse._search.groups import GroupTable
from pulse._targets.terms import Terms

MIN_CLASSES = 100  # with fewer, a pass over all of them is as fast
MIN_OTHER_SHARE = 1e-12  # of the base rates, for the classes that no feature moves: below it, 1 - the rest is rounding


def has_many_classes(terms: Terms) -> bool:
    """And whether term k is class k, as it is for a target of one channel."""
    return terms.n_classes >= MIN_CLASSES and np.array_equal(terms.classes.indices, np.arange(terms.n_classes))


class Predictions(NamedTuple):
    """Class k has the probability scale[g] * base_rates[k] in group g, unless a feature moves it there."""

    base_rates: np.ndarray
    scale: np.ndarray
    moved: np.ndarray  # the probability of each pair of a group and a class that a feature moves
    unmoved: np.ndarray  # likewise, scale * base rate
    log_normalisers: np.ndarray

    @property
    def variance_changes(self) -> np.ndarray:
        return self.moved * (1 - self.moved) - self.unmoved * (1 - self.unmoved)


class SparseSoftmax:
    """As `Softmax`. In any group, features move only a few classes, and the others keep their proportions."""

    def __init__(self, terms: Terms, entries: Entries, table: GroupTable) -> None:
        self._n_classes = n_classes = terms.n_classes
        self._table = table
        self._feature_classes = entries.label[n_classes:]
        by_group = table.design.take(entries.column[n_classes:])
        pairs = by_group.groups * np.int64(n_classes) + self._feature_classes[by_group.column_of_entries()]
        pairs, numbers = np.unique(pairs, return_inverse=True)
        self._groups, self._classes = np.divmod(pairs, n_classes)  # of each pair
        self._by_pair = by_group._replace(groups=numbers.astype(np.int32), n_groups=len(pairs))
        self._pair_size = table.size[self._groups]

    def predict(self, x: np.ndarray) -> Predictions:
        n_groups = len(self._table.size)
        intercepts = x[: self._n_classes]
        base_odds = np.exp(intercepts - intercepts.max())  # SciPy's softmax would take longer than all the rest
        base_rates = base_odds / base_odds.sum()
        log_total = intercepts.max() + np.log(base_odds.sum())
        logits = intercepts[self._classes] - log_total + self._by_pair.times(x[self._n_classes :])
        highest = np.zeros(n_groups)
        np.maximum.at(highest, self._groups, logits)
        odds = np.exp(logits - highest[self._groups])
        own_rates = base_rates[self._classes]
        other_share = np.maximum(1 - np.bincount(self._groups, own_rates, n_groups), MIN_OTHER_SHARE)
        unit = np.exp(-highest)
        totals = other_share * unit + np.bincount(self._groups, odds, n_groups)
        scale = unit / totals
        moved = odds / totals[self._groups]
        return Predictions(
            base_rates, scale, moved, scale[self._groups] * own_rates, np.log(totals) + highest + log_total
        )

    def by_group(self, per_pair: np.ndarray) -> sparse.csr_array:
        """groups x classes."""
        starts = np.searchsorted(self._groups, np.arange(len(self._table.size) + 1))
        return sparse.csr_array((per_pair, self._classes, starts), (len(self._table.size), self._n_classes))

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        p = self.predict(x)
        return np.append(self._expected_counts(p), self._total(p.log_normalisers))

    def curvature(self, x: np.ndarray) -> np.ndarray:
        p = self.predict(x)
        of_features = self._by_pair.power(2).sums(self._pair_size * p.moved * (1 - p.moved))
        return np.concatenate([self._variances(p), of_features])

    def hessian(self, x: np.ndarray, covered: np.ndarray) -> np.ndarray:
        """The sum over the groups of E[f f'] - E[f] E[f]', where E[f] is scale * base rates + a sparse part."""
        p = self.predict(x)
        size = self._table.size
        classes = covered[covered < self._n_classes]
        features = covered[len(classes) :] - self._n_classes
        by_pair = self._by_pair.take(features)

        counts = self._expected_counts(p)[covered]
        second_moments = np.diag(counts)
        of_features = slice(len(classes), None)
        second_moments[of_features, of_features] = by_pair.cross_products(self._pair_size * p.moved)
        mixed = np.equal.outer(classes, self._feature_classes[features]) * counts[of_features]
        second_moments[: len(classes), of_features] = mixed
        second_moments[of_features, : len(classes)] = mixed.T

        to_groups = sparse.csr_array((p.moved, (self._groups, np.arange(len(p.moved)))), (len(size), len(p.moved)))
        parts = sparse.hstack([self.by_group(p.moved - p.unmoved)[:, classes], to_groups @ by_pair.matrix()], "csr")
        products = (parts.T @ (parts * size[:, None])).tocoo()
        second_moments[products.row, products.col] -= products.data
        rates = p.base_rates[classes]
        pulls = parts.T @ (size * p.scale)
        pulls[: len(classes)] += rates * self._total(p.scale**2) / 2
        with_base_rates = np.outer(rates, pulls)
        second_moments[: len(classes)] -= with_base_rates
        second_moments[:, : len(classes)] -= with_base_rates.T
        return second_moments

    def term_probabilities(self, x: np.ndarray) -> np.ndarray:
        p = self.predict(x)
        check_predictions(len(p.scale), self._n_classes)
        probabilities = np.outer(p.scale, p.base_rates)
        probabilities[self._groups, self._classes] = p.moved
        return probabilities

    def term_variances(self, x: np.ndarray) -> np.ndarray:
        return self._variances(self.predict(x))

    def probabilities_at(self, x: np.ndarray, groups: np.ndarray, terms: np.ndarray) -> np.ndarray:
        return self._look_up(self.predict(x), groups, terms)

    def squared_error(self, x: np.ndarray) -> float:
        p = self.predict(x)
        cells = self._table.cells
        squares = self._total(p.scale**2) * np.square(p.base_rates).sum()
        squares += (self._pair_size * (p.moved**2 - p.unmoved**2)).sum()
        return squares + (cells.steps * (1 - 2 * self._look_up(p, cells.group, cells.label))).sum()

    def _total(self, per_group: np.ndarray) -> float:
        return (self._table.size * per_group).sum()

    def _by_class(self, per_pair: np.ndarray) -> np.ndarray:
        return np.bincount(self._classes, self._pair_size * per_pair, self._n_classes)

    def _expected_counts(self, p: Predictions) -> np.ndarray:
        of_classes = p.base_rates * self._total(p.scale) + self._by_class(p.moved - p.unmoved)
        return np.concatenate([of_classes, self._by_pair.sums(self._pair_size * p.moved)])

    def _variances(self, p: Predictions) -> np.ndarray:
        if_unmoved = p.base_rates * self._total(p.scale) - p.base_rates**2 * self._total(p.scale**2)
        return np.maximum(if_unmoved + self._by_class(p.variance_changes), 0)

    def _look_up(self, p: Predictions, groups: np.ndarray, classes: np.ndarray) -> np.ndarray:
        pairs = np.append(self._groups * self._n_classes + self._classes, np.iinfo(np.int64).max)
        wanted = groups * np.int64(self._n_classes) + classes
        places = np.searchsorted(pairs, wanted)
        return np.where(pairs[places] == wanted, np.append(p.moved, 0)[places], p.scale[groups] * p.base_rates[classes])
