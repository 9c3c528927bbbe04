"""Each test fails without one heuristic of the default recipe. Where a stage needs a model, a formula stands in."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import swar
from swar._selection.fast import gate_search, screen
from swar._selection.fast.committee import Fit, Run, fit_committee
from swar._selection.fast.folds import MEMBERS, by_member
from swar._selection.fast.gating import train_gate
from swar._selection.fast.idleness import CellTotals
from swar._selection.fast.importance import column_gains, prune
from swar._selection.fast.proposals import propose
from swar._selection.fast.switches import Suggestion, suggest
from swar._selection.problem import Problem

DEFAULT = swar.FastRecipe()


def normal(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).standard_normal(shape), dtype=torch.float32)


def noise(x, scale=1.0, seed=1_000):
    return scale * normal(len(x), seed=seed)


def regression(x, y):
    return Problem(x, y[:, None], [1] * x.shape[1], classification=False)


def two_classes(x, logits):
    uniform = torch.rand(len(x), generator=torch.Generator().manual_seed(0))
    return Problem(x, torch.eye(2)[(uniform < logits.sigmoid()).long()], [1] * x.shape[1], classification=True)


def run(seed=0, report=lambda stage, done: None):
    return Run(DEFAULT, torch.Generator().manual_seed(seed), report)


class FormulaFit(Fit):
    """Its first layer passes the inputs on as they are."""

    def first_layer(self):
        return torch.eye(self.problem.x.shape[1]).expand(MEMBERS, -1, -1), by_member(self.problem.x)

    def held_out_from(self, sums, changes, weights):
        return torch.stack([self.held_out((sums + by_member(change) @ weights).flatten(0, 1)) for change in changes])


def formula_fit(problem, formula, n_columns=None, masks=None):
    """A fit to the first `n_columns`, whose output is `formula(x)`, where `x[j]` is column j."""
    columns = list(range(problem.n_columns if n_columns is None else n_columns))

    def committee(x, masks):
        output = x.new_zeros(x.shape[:-1]) + formula(x.movedim(-1, 0))
        return torch.stack([-output / 2, output / 2], -1) if problem.classification else output[..., None]

    return FormulaFit(columns, problem.keeping(columns), masks, committee)


def proposed(x, y, n_kept=0, formula=lambda x: 0, significance=DEFAULT.significance):
    problem = regression(x, y)
    return propose(problem, formula_fit(problem, formula, n_kept), significance, DEFAULT.min_gain)


def suggested(x, formula, masks=None, switches=()):
    fit = formula_fit(regression(x, formula(x.T) + noise(x, 0.1)), formula, masks=masks)
    return list(suggest(fit, list(switches)))


def selection_rates(x, y):
    return swar.InvaseRegressor(random_state=0).fit(x.numpy(), y.numpy()).selection_rates_


# Proposing columns


@pytest.mark.parametrize(
    ("effect", "columns"),
    [
        (lambda x: (5 * x[0]).sin(), {0}),
        (lambda x: x[0] * x[1], {0, 1}),
        (lambda x: x[0] * x[1] * x[2], {0, 1, 2}),
    ],
    ids=["wave", "pair", "triple"],
)
def test_effects_with_no_linear_part_are_proposed(effect, columns):
    x = normal(1_000, 20)
    assert proposed(x, effect(x.T) + noise(x)) == columns


@pytest.mark.parametrize(
    ("effect", "columns"),
    [(lambda x: x[1].abs() - 0.8, {1}), (lambda x: x[1] * x[2], {1, 2})],
    ids=["magnitude", "pair"],
)
def test_effects_whose_sign_depends_on_a_kept_column_are_proposed(effect, columns):
    x = normal(1_000, 20)
    x[:, 0] = x[:, 0].sign()
    assert proposed(x, x[:, 0] * effect(x.T) + noise(x), n_kept=1) == columns


def test_a_table_too_wide_for_all_triples_scans_the_likely_factors():
    x = normal(1_000, 700)
    assert proposed(x, x[:, [100, 400, 650]].prod(1)) == {100, 400, 650}


def test_a_column_is_judged_by_what_it_adds_to_the_kept_ones():
    x = normal(1_000, 10)
    y = x[:, 1] + noise(x)
    x[:, 1] = x[:, 0] + 0.05 * x[:, 1]
    assert proposed(x, y, n_kept=1) == {1}


def test_outliers_of_the_target_hide_no_column():
    x = normal(1_000, 10)
    y = 0.3 * x[:, 0] + noise(x)
    y[:4] = -60 * x[:4, 0].sign()
    assert proposed(x, y) == {0}


def test_uneven_noise_brings_in_no_columns():
    x = normal(2_000, 50)
    problem = two_classes(x, torch.full((2_000,), -5.5))
    assert propose(problem, formula_fit(problem, lambda x: -5.5, 0), DEFAULT.significance, 0) == set()


def test_all_scans_together_keep_near_the_significance_level():
    tables = (normal(200, 11, seed=seed) for seed in range(100))
    assert sum(bool(proposed(table[:, 1:], table[:, 0], significance=0.1)) for table in tables) <= 15


def test_the_bar_falls_as_columns_are_found():
    x = normal(1_000, 60)
    assert len(proposed(x, x[:, 30:].sum(1) + noise(x, 8), n_kept=30)) >= 24


def test_the_bar_does_not_fall_to_nothing():
    tables = (normal(200, 33, seed=seed) for seed in range(50))
    assert sum(bool(proposed(table[:, 1:], table[:, 0], n_kept=31)) for table in tables) <= 3


def test_a_sure_effect_below_min_gain_is_not_proposed():
    x = normal(50_000, 3)
    assert proposed(x, 0.03 * x[:, 0] + noise(x)) == set()


# Pruning them, and adding what the scans miss


def test_a_redundant_column_goes_though_the_model_leans_on_it():
    x = normal(2_000, 2)
    x[:, 1] = x[:, 0] + 0.1 * x[:, 1]
    fit = formula_fit(regression(x, x[:, 0] + noise(x, 0.1)), lambda x: (x[0] + x[1]) / 2)
    assert prune(fit, (), DEFAULT.min_gain) == [0]


def test_of_two_copies_one_stays():
    x = normal(2_000, 1).repeat(1, 2)
    fit = formula_fit(regression(x, x[:, 0] + noise(x)), lambda x: (x[0] + x[1]) / 2)
    assert len(prune(fit, (), DEFAULT.min_gain)) == 1


def test_a_perfect_model_does_not_need_a_column_for_its_last_digits():
    x = normal(1_000, 2)
    fit = formula_fit(regression(x, x[:, 0] + 0.001 * x[:, 1]), lambda x: x[0] + 0.001 * x[1])
    assert prune(fit, (), DEFAULT.min_gain) == [0]


def test_a_pruned_column_that_is_proposed_again_stays(monkeypatch):
    monkeypatch.setattr(screen, "propose", lambda problem, fit, *_: {0, 1} - {*fit.columns})
    x = normal(400, 2)
    x[:, 1] = 0  # so that pruning is sure to refuse it
    assert screen.screen(regression(x, x[:, 0] + noise(x)), run()).columns == [0, 1]


def test_a_small_table_is_redrawn_often_enough_for_steady_gains():
    x = normal(400, 1)
    gains = column_gains(formula_fit(regression(x, x[:, 0]), lambda x: x[0]))
    expected = (1 + x[:, 0].square()) / 2
    assert (gains[0] - expected).std() < 0.6


def test_the_full_model_adds_a_product_of_four():
    x = normal(2_000, 12).sign()
    assert screen.screen(two_classes(x, 3 * x[:, :4].prod(1)), run()).columns == [0, 1, 2, 3]


def test_the_full_model_adds_no_more_columns_than_it_takes_to_match_it(monkeypatch):
    monkeypatch.setattr(screen, "propose", lambda *_: set())
    monkeypatch.setattr(screen, "column_gains", lambda fit: torch.tensor([[3.0], [2.0], [1.0]]).expand(3, 400))
    x = normal(400, 3)
    assert screen.screen(regression(x, x[:, 0] + noise(x)), run()).columns == [0]


# Training a committee


def test_overfitting_stops_the_training_and_is_undone():
    x = normal(400, 20)
    progress = []
    fit = fit_committee(
        regression(x, x[:, 0] + noise(x)), list(range(20)), run(0, lambda _, done: progress.append(done)), ""
    )
    assert progress[-1] < 1
    assert fit.errors.mean() < 1.25


def test_steps_grow_with_the_square_root_of_the_rows():
    assert [run().steps_for(n_rows) for n_rows in (100, 10_000, 90_000)] == [400, 400, 1_200]


def test_a_masked_value_is_told_from_a_zero():
    masks = (normal(400, 1) > 0).float()
    fit = fit_committee(regression(torch.zeros(400, 1), masks[:, 0]), [0], run(), "", masks)
    assert fit.errors.mean() < 0.01


# Suggesting switches


def two_regimes(x):
    return torch.where(x[0] < 0, x[1], x[2])


def test_two_switches_that_show_nothing_alone_are_found_together():
    (suggestion,) = suggested(normal(4_000, 4), lambda x: torch.where(x[0] * x[1] < 0, x[2], x[3]))
    assert suggestion.switches == [0, 1]


def test_a_second_switch_must_save_much_more_than_one():
    (suggestion,) = suggested(normal(4_000, 5), lambda x: torch.where(x[0] < 0, x[1] + (x[3] > 0) * x[4], x[2] + x[3]))
    assert suggestion.switches == [0]


def test_a_small_table_gets_cells_large_enough_to_judge():
    (suggestion,) = suggested(normal(160, 3), two_regimes)
    assert suggestion.gated == [1, 2]


def test_a_tiny_cell_is_not_judged():
    x = normal(2_000, 3)
    x[:, 0] = x[:, 0].sign()
    x[:5, 0] = -2
    problem = regression(x, two_regimes(x.T))
    problem = Problem(torch.cat([x[:, :1], x[:, :1] < -1, x[:, 1:]], 1), problem.y, [2, 1, 1], classification=False)
    (suggestion,) = suggest(formula_fit(problem, lambda x: torch.where(x[0] < 0, x[2], x[3])), [])
    assert suggestion.masks[:5].all()


def test_a_switch_that_saves_little_is_not_suggested():
    assert suggested(normal(4_000, 2), lambda x: x[0] + (x[0] < 1) * x[1]) == []


def test_a_column_that_is_seldom_idle_is_not_gated():
    (suggestion,) = suggested(normal(4_000, 4), lambda x: two_regimes(x) + (x[0] < 1.4) * x[3])
    assert suggestion.gated == [1, 2]


def test_the_first_masks_drop_a_column_whose_effect_is_blurred():
    def formula(x, leak):
        return (x[0] < 0) * x[1] + torch.where(x[0] < 0, leak, 1) * x[2] + x[0]

    x = normal(4_000, 3)
    (suggestion,) = suggest(formula_fit(regression(x, formula(x.T, 0)), lambda x: formula(x, 0.45)), [])
    assert suggestion.gated == [1, 2]


def test_the_usual_effect_leaves_out_the_idle_cells():
    x = normal(8_000, 2)
    (suggestion,) = suggested(x, lambda x: (x[0] > 0) * torch.where(x[0] > 0.67, 1, 0.37) * x[1])
    assert suggestion.masks[x[:, 0] < 0.6, 1].mean() < 0.1


def test_sure_predictions_make_no_switch():
    x = normal(4_000, 3)

    def logits(x):
        return 8 * x[0] + x[1] + x[2]

    assert list(suggest(formula_fit(two_classes(x, logits(x.T)), logits), [])) == []


def test_a_column_that_a_gate_overlooked_is_dropped_from_large_regimes_only():
    x = normal(4_000, 4)
    x[:, 0] = x[:, 0].sign()
    masks = torch.ones_like(x)
    masks[:, 1] = x[:, 0] < 0
    masks[:100, 3] = 0
    narrowed = suggested(x, two_regimes, masks, switches=[0])[0].masks
    assert torch.equal(narrowed[100:, 2], (x[100:, 0] > 0).float())
    assert narrowed[:100, 2].all()


def test_a_regime_that_the_held_out_errors_do_not_confirm_is_not_suggested():
    x = normal(1_000, 3)
    problem = regression(x, x[:, 0] + x[:, 1] + 0.3 * x[:, 2] + noise(x))
    fit = formula_fit(problem, lambda x: x[0] + x[1] + torch.where(x[0] < 0, 0.15, 0.5) * x[2])
    assert list(suggest(fit, [])) == []


def test_a_fold_has_no_say_in_where_its_own_rows_are_idle():
    cells = torch.arange(400) % 2
    effects = torch.ones(400, 1)
    effects[:100] += 100 * cells[:100, None]  # beside the first fold's odd rows, all even rows look idle
    idle = CellTotals(cells, effects, torch.ones(400, 1)).idle_by_other_folds(0.15)
    assert by_member(idle).sum((1, 2)).tolist() == [0, 50, 50, 50]


@pytest.mark.parametrize(
    ("is_first", "switches"),
    [
        (lambda x: x[0] - x[1] + x[2] + 0.5 * x[3] > 0.3, [0, 1, 2, 3]),
        (lambda x: (x[0] + x[1] - x[2]).abs() > 1.2, [0, 1, 2]),
        (lambda x: x[0] + 0.3 * x[1] > 0, [0, 1]),
    ],
    ids=["side", "band", "slight tilt"],
)
def test_every_term_of_a_slanted_boundary_is_a_switch(is_first, switches):
    (suggestion,) = suggested(normal(6_000, 8), lambda x: torch.where(is_first(x), x[4] + x[5], x[6] - x[7]))
    assert (suggestion.switches, suggestion.gated) == (switches, [4, 5, 6, 7])


def test_no_term_of_a_sum_that_levels_off_is_switched_by_the_others():
    assert suggested(normal(4_000, 4), lambda x: (3 * x.sum(0)).tanh()) == []


def test_discrete_switches_that_each_save_much_share_one_gate():
    x = normal(6_000, 9)
    x[:, ::3] = x[:, ::3].sign()
    (suggestion,) = suggested(x, lambda x: sum(two_regimes(x[first:]) for first in (0, 3, 6)))
    assert suggestion.switches == [0, 3, 6]


def test_a_switch_that_is_often_idle_is_masked_before_it_switches():
    x = normal(6_000, 5)
    x[:, 2] = x[:, 2].sign()
    suggestion, _ = suggested(x, lambda x: torch.where(x[0] < 0, x[1], two_regimes(x[2:])))
    assert (suggestion.switches, suggestion.gated) == ([0], [1, 2, 3, 4])


def test_the_band_of_a_product_neither_hides_a_regime_nor_joins_it():
    (suggestion,) = suggested(normal(6_000, 8), lambda x: 2 * two_regimes(x) + x[3] * x[4:].sum(0))
    assert (suggestion.switches, suggestion.gated) == ([0], [1, 2])


# Training a gate


def three_regimes(x):
    """The logits, and the true masks of the columns after the switch."""
    regime = torch.bucketize(x[0].contiguous(), torch.tensor([-0.5, 0.5]))
    logits = torch.stack([2 * x[1] - 2 * x[2], 2 * x[3] * x[4], 3 * (2 * x[5]).sin() + x[6].square() - 1])
    return logits.gather(0, regime[None])[0], regime[:, None] == torch.arange(6) // 2


def test_a_gate_finds_sharp_boundaries_from_a_coarse_guess():
    x = normal(10_000, 7)
    logits, truth = three_regimes(x.T)
    fit = fit_committee(two_classes(x, logits), list(range(7)), run(), "")
    (suggestion,) = suggest(fit, [])
    error_rates = [((train_gate(fit, suggestion, run(seed))(x) > 0) != truth).float().mean() for seed in range(4)]
    assert np.mean(error_rates) < 0.01


def test_a_selector_that_was_too_careful_at_first_recovers():
    x = normal(5_000, 6)
    inside = x[:, :2].norm(dim=1) < 1.2
    fit = fit_committee(
        regression(x, torch.where(inside, x[:, 2:4].sum(1), x[:, 4:].sum(1))), list(range(6)), run(), ""
    )
    truth = torch.stack([inside, inside, ~inside, ~inside], 1)
    (suggestion,) = suggest(fit, [])
    assert ((train_gate(fit, suggestion, run())(x) > 0) != truth).float().mean() < 0.13


def test_a_precise_model_selects_an_effect_that_is_small_beside_the_usual():
    x = normal(3_000, 2)
    x[:, 0] = x[:, 0].sign()
    y = torch.where(x[:, 0] < 0, 0.15, 1) * x[:, 1] + noise(x, 0.05)
    fit = fit_committee(regression(x, y), [0, 1], run(), "")
    guess = torch.ones_like(x)
    gate = train_gate(fit, Suggestion([0], [1], guess, usual_gains=torch.ones(2)), run())
    assert (gate(x) > 0).all()


def test_a_gate_is_not_rewarded_for_what_the_critic_has_memorised():
    x = normal(400, 8)
    fit = fit_committee(regression(x, x[:, 0] + noise(x)), list(range(8)), run(), "")
    guess = (normal(400, 8, seed=1) > 0).float()
    gate = train_gate(fit, Suggestion([0], list(range(1, 8)), guess, usual_gains=torch.full((8,), 0.2)), run())
    assert (gate(x) > 0).float().mean() < 0.3


# Accepting a gate


def test_the_band_where_a_factor_is_near_zero_is_no_regime():
    x = normal(1_000, 4)
    assert selection_rates(x, x[:, 0] * x[:, 1:].sum(1) + noise(x)).tolist() == [1, 1, 1, 1]


def test_a_wide_regime_needs_no_better_error():
    x = normal(1_000, 2)
    assert selection_rates(x, x[:, 0] + x[:, 0].relu() * x[:, 1] + noise(x))[1] < 0.6


def test_a_narrow_regime_of_a_discrete_switch_needs_no_better_error():
    x = normal(2_000, 3)
    x[:, 0] = x[:, 0] < 0.5
    assert selection_rates(x, x[:, 0] * (x[:, 1] + x[:, 2] + 1) + noise(x)) == pytest.approx([1, 0.7, 0.7], abs=0.03)


def test_a_narrow_regime_is_accepted_if_the_error_falls():
    x = normal(3_000, 3)
    y = (x[:, 0] < 0.5) * (x[:, 1] + x[:, 2] + 1) + noise(x, 0.3)
    assert selection_rates(x, y) == pytest.approx([1, 0.7, 0.7], abs=0.03)


@pytest.mark.parametrize(("saved_share", "counts"), [(0.005, False), (0.02, True)])
def test_a_lead_within_the_noise_of_training_does_not_count_however_sure(saved_share, counts):
    worse = SimpleNamespace(errors=torch.ones(10), lead_over=lambda other: -10)
    better = SimpleNamespace(errors=torch.ones(10) - saved_share, lead_over=lambda other: 10)
    assert gate_search._leads(better, worse) == counts


def test_a_regime_set_by_a_sum_of_many_columns_is_masked():
    x = normal(5_000, 8)
    y = torch.where(x[:, :6].sum(1) > 0, 2 * x[:, 6], 2 * x[:, 7]) + noise(x, 0.2)
    assert selection_rates(x, y) == pytest.approx([1] * 6 + [0.5] * 2, abs=0.03)


def test_a_gate_that_raises_the_error_is_refused(monkeypatch):
    def inverted_gate(*arguments):
        gate = train_gate(*arguments)
        for parameter in gate.selector.layers[-1].parameters():
            parameter.data.neg_()
        return gate

    monkeypatch.setattr(gate_search, "train_gate", inverted_gate)
    x = normal(1_000, 3)
    assert selection_rates(x, two_regimes(x.T) + noise(x, 0.3)).tolist() == [1, 1, 1]


def test_a_heavy_tailed_target_is_selected_on_by_its_normal_scores():
    x = normal(1_000, 5, seed=2)
    y = (2 * (x[:, 0] + x[:, 1] + 0.4 * x[:, 2]) + noise(x, 0.3)).exp()
    assert selection_rates(x, y).tolist() == [1, 1, 1, 0, 0]
