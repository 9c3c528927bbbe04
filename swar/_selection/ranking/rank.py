"""The order of all columns, and the importance of each."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from swar._selection.fast.proposals import significant_products
from swar._selection.ranking.binning import BinnedTable
from swar._selection.ranking.booster import Booster
from swar._selection.ranking.stagewise import Credits, boost
from swar._selection.sample import Sample

MIN_BOOSTED_COLUMNS = 50  # so that all budgets up to this share one ranking
_SURE_EVIDENCE = 20.0  # beyond Bonferroni's bar: odds of 20,000 to 1, as rare values make the tests too bold
_PRODUCT_SIGNIFICANCE = 0.005
_MIN_PRODUCT_FACTORS = 64  # of a sparse table, the best columns whose products are scanned
_MULTIPLICATIONS_PER_VALUE = 2_000  # in a scan of products, which then costs about as much as the boosting
_TIE_BREAK = 1e-9  # each importance is at least this share below the last, so that sorting gives back the order


@dataclass(frozen=True)
class Ranking:
    order: np.ndarray  # every column, the best first
    worth: np.ndarray  # for each column, the loss that it saves or would save; 0 only for a constant one
    sure: np.ndarray  # for each column, whether chance cannot explain its gain

    def best(self, n_columns: int) -> list[int]:
        """In rising order."""
        return sorted(self.order[:n_columns].tolist())

    def importances(self, kept: np.ndarray) -> np.ndarray:
        """Shares of the whole, which fall along the order once the `kept` columns are moved to its front."""
        order = self.order[np.argsort(~kept[self.order], kind="stable")]
        falling = np.minimum.accumulate(self.worth[order]) * (1 - _TIE_BREAK) ** np.arange(len(order))
        importances = np.zeros(len(order))
        importances[order] = falling / (falling.sum() or 1)
        return importances


def rank_columns(table: BinnedTable, sample: Sample, n_wanted: int) -> Ranking:
    """The first `n_wanted` complement each other. The others follow by what each would add to those."""
    model = Booster(sample)
    credits = boost(table, model, max(n_wanted, MIN_BOOSTED_COLUMNS))
    for factors, evidence in _products(table, order_by(table, credits), model, sample.groups):
        credits.gains[factors] += evidence * model.variance
        credits.peak_evidence[factors] = np.inf

    worth = np.where(credits.gains > 0, credits.gains, credits.prospects)
    least_worth = _TIE_BREAK * (worth.max() or 1)
    sure = credits.peak_evidence > 2 * math.log(table.n_columns) + _SURE_EVIDENCE
    return Ranking(order_by(table, credits), np.where(table.widths > 0, np.maximum(worth, least_worth), 0), sure)


def order_by(table: BinnedTable, credits: Credits) -> np.ndarray:
    """The model's columns, then those outside it, then the constant ones."""
    return np.lexsort((-credits.prospects, -credits.gains, table.widths == 0))


def _products(
    table: BinnedTable, order: np.ndarray, model: Booster, groups: np.ndarray | None
) -> list[tuple[np.ndarray, float]]:
    """Boosting adds a column at a time, so it misses products of which no factor shows alone."""
    numeric = order[(table.widths[order] > 0) & ~table.is_categorical[order]]
    columns = numeric[: table.affordable_columns(_MIN_PRODUCT_FACTORS)]
    if len(columns) < 2:
        return []
    by_column = np.empty((len(columns), table.n_rows), np.float32)
    for values, column in zip(by_column, columns, strict=True):
        values[:] = table.levels_of(column).take(table.bins_of(column))
    found = significant_products(
        torch.from_numpy(by_column).T,
        torch.from_numpy(model.residuals).float(),
        None if groups is None else torch.from_numpy(groups),
        _PRODUCT_SIGNIFICANCE,
        _MULTIPLICATIONS_PER_VALUE * len(table.bins),
    )
    return [(columns[term.inputs], term.score) for term in found]
