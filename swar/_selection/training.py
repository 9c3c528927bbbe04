"""A fit from end to end: rank the columns, decide which to keep, and train a selector on those."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import torch

from swar._parts.ambient import own_torch_settings
from swar._selection.encoding import Encoder
from swar._selection.fast.committee import Fit, Run, fit_committee
from swar._selection.fast.folds import MAX_ROWS, into_folds
from swar._selection.fast.gate_search import find_gates
from swar._selection.fast.model import FastModel
from swar._selection.fast.screen import screen
from swar._selection.fitted import Fitted
from swar._selection.paper import train_paper
from swar._selection.problem import Problem, Report
from swar._selection.ranking.binning import BinnedTable
from swar._selection.ranking.rank import Ranking, rank_columns
from swar._selection.ranking.sizes import n_columns_needed
from swar._selection.recipes import InvaseRecipe, Recipe
from swar._selection.sample import Sample
from swar._selection.scaling import normal_scores_if_heavy_tailed

_MIN_SCREENED_COLUMNS = 256  # of a sparse table, the best-ranked
_MIN_DENSE_VALUES = 30_000_000  # the networks may always take this many inputs, before rows are left out


@own_torch_settings()
@torch.enable_grad()
def train(
    sample: Sample, recipe: Recipe, budget: int | None, seed: int, device: torch.device, report: Report
) -> tuple[Fitted, Ranking]:
    """`budget` is the number of columns to keep, or None for those that help."""
    rng = np.random.default_rng(seed)
    generator = torch.Generator().manual_seed(seed)
    learnt = sample.at_most(MAX_ROWS, rng)
    normal_scores = None if sample.classification else normal_scores_if_heavy_tailed(learnt.y)
    for_selection = learnt if normal_scores is None else replace(learnt, y=normal_scores)

    table = BinnedTable.of(learnt.table)
    report("Ranking the columns", 0.0)
    ranking = rank_columns(table, for_selection, budget or 0)
    n_outputs = sample.y.shape[1]
    if isinstance(recipe, InvaseRecipe):
        encoder = Encoder.fit(sample.table, ranking.best(budget or table.n_columns))
        model = train_paper(_problem(sample, encoder, rng, device), recipe, generator, report)
        return Fitted(recipe, encoder, model, n_outputs), ranking

    trainer = _FastTrainer(for_selection, table, ranking, Run(recipe, generator, report), rng, device)
    encoder, fit = trainer.fit_to(ranking.best(budget)) if budget else trainer.fit_to_needed_columns()
    gates, fit = find_gates(fit, trainer.run)
    if normal_scores is not None:
        fit = trainer.refit(learnt, encoder, FastModel(gates, fit.committee))
    return Fitted(recipe, encoder, FastModel(gates, fit.committee), n_outputs), ranking


@dataclass(frozen=True)
class _FastTrainer:
    """Each `fit_to` gives the encoder of the kept columns, and a committee on them."""

    sample: Sample
    table: BinnedTable
    ranking: Ranking
    run: Run
    rng: np.random.Generator
    device: torch.device

    def fit_to(self, columns: Collection[int]) -> tuple[Encoder, Fit]:
        encoder = Encoder.fit(self.sample.table, sorted(columns))
        problem = self._in_folds(self.sample, encoder)
        return encoder, fit_committee(problem, list(range(problem.n_columns)), self.run, "Training the predictor")

    def fit_to_needed_columns(self) -> tuple[Encoder, Fit]:
        """Those that pass the screen, and the best of the rest if they clearly help together."""
        screened = self.ranking.best(self.table.affordable_columns(_MIN_SCREENED_COLUMNS))
        encoder = Encoder.fit(self.sample.table, screened)
        sure = np.flatnonzero(self.ranking.sure[encoder.columns]).tolist()
        n_passed_over = int(np.count_nonzero(self.table.widths[self.ranking.order[len(screened) :]]))
        fit = screen(self._in_folds(self.sample, encoder), self.run, sure, n_passed_over)
        encoder = encoder.keeping(fit.columns)

        self.run.report("Trying more columns", 0.0)
        n_needed = n_columns_needed(self.table, self.sample, len(fit.columns))
        if n_needed == len(fit.columns):
            return encoder, fit
        return self.fit_to({*encoder.columns, *self.ranking.best(n_needed)})

    def refit(self, sample: Sample, encoder: Encoder, model: FastModel) -> Fit:
        """A committee for other targets, under the model's masks."""
        problem = self._in_folds(sample, encoder)
        with torch.no_grad():
            masks = (model.selection_logits(problem.x) > 0).float() if model.gates else None
        return fit_committee(problem, list(range(problem.n_columns)), self.run, "Fitting the targets", masks)

    def _in_folds(self, sample: Sample, encoder: Encoder) -> Problem:
        """Of a sparse table only some rows, if many columns are kept: the networks' inputs are dense."""
        n_values = max(self.table.affordable_columns(0) * sample.n_rows, _MIN_DENSE_VALUES)
        sample = sample.at_most(n_values // max(len(encoder.columns), 1), self.rng)
        return into_folds(_problem(sample, encoder, self.rng, self.device), self.run.generator)


def _problem(sample: Sample, encoder: Encoder, rng: np.random.Generator, device: torch.device) -> Problem:
    rows, groups = sample.unweighted_rows(rng)
    return Problem(
        torch.from_numpy(encoder.encode(sample.table)[rows]).to(device),
        torch.tensor(sample.y[rows], dtype=torch.float32, device=device),
        encoder.widths,
        sample.classification,
        None if groups is None else torch.from_numpy(groups).to(device),
    )
