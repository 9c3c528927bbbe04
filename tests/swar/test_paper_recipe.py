from dataclasses import replace

import numpy as np
import pytest
import torch

import swar
from swar._selection.paper import curriculum_for, steps_for
from swar._selection.recipes import NAMED_RECIPES

SMALL = swar.InvaseRecipe(
    penalty=0.2, steps=700, batch_size=256, learning_rate=0.003, selector_hidden=(32,), predictor_hidden=(32, 32)
)


@pytest.fixture(scope="module")
def switched():
    X = np.random.default_rng(0).standard_normal((4_000, 5))
    return X, np.where(X[:, 0] < 0, X[:, 1], X[:, 2])


@pytest.mark.parametrize(
    ("recipe", "n_columns", "steps", "penalty", "proportion"),
    [
        (NAMED_RECIPES["ic-invase"], 11, 5_000, (0, 0.3), (0.5, 0)),
        (NAMED_RECIPES["ic-invase"], 100, 10_000, (0, 2), (0.5, 0)),
        (NAMED_RECIPES["ic-invase"], 200, 10_000, (0, 4), (0.5, 0)),
        (NAMED_RECIPES["invase"], 11, 5_000, (0.1, 0.1), (0, 0)),
        (swar.InvaseRecipe(penalty_curriculum=False), 100, 10_000, (2 / 3, 2 / 3), (0.5, 0)),
        (swar.InvaseRecipe(proportion_curriculum=False), 100, 10_000, (0, 2), (0, 0)),
        (swar.InvaseRecipe(penalty=0.2, steps=7), 11, 7, (0, 0.2), (0.5, 0)),
    ],
)
def test_the_published_schedules(recipe, n_columns, steps, penalty, proportion):
    curriculum = curriculum_for(recipe, n_columns)
    assert steps_for(recipe, n_columns) == steps
    assert curriculum.penalty == pytest.approx(penalty)
    assert curriculum.proportion == proportion


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"))],
)
def test_ic_invase_learns_a_switch(switched, device):
    X, y = switched
    selector = swar.InvaseClassifier(SMALL, random_state=0, device=device).fit(X, y > 0)
    masks = selector.select(X)
    assert masks[X[:, 0] < 0, 1].mean() > 0.8 > 0.3 > masks[X[:, 0] < 0, 2].mean()
    assert masks[X[:, 0] > 0, 2].mean() > 0.8 > 0.3 > masks[X[:, 0] > 0, 1].mean()
    assert masks[:, 3:].mean() < 0.05
    assert selector.score(X, y > 0) > 0.9


def test_plain_invase_learns_a_regression(switched):
    X, _ = switched
    recipe = replace(SMALL, steps=300, penalty_curriculum=False, proportion_curriculum=False, batch_norm=False)
    selector = swar.InvaseRegressor(recipe, random_state=0).fit(X, X[:, [1, 3]])
    assert selector.get_support(indices=True).tolist() == [1, 3]
    assert selector.score(X, X[:, [1, 3]]) > 0.9


def test_an_iteration_selects_again_from_the_masked_row(switched):
    X, y = switched
    selector = swar.InvaseRegressor(replace(SMALL, steps=5), random_state=0).fit(X, y)
    first, second, third = (selector.select(X, iterations) for iterations in (1, 2, 3))
    np.testing.assert_array_equal(second, first & selector.select(np.where(first, X, X.mean(0))))
    np.testing.assert_array_equal(third, second & selector.select(np.where(second, X, X.mean(0))))
    assert first.sum() > second.sum() > third.sum()


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        (swar.InvaseRecipe, {"penalty": -1}),
        (swar.InvaseRecipe, {"steps": 0}),
        (swar.InvaseRecipe, {"batch_size": 1}),
        (swar.FastRecipe, {"significance": 0}),
        (swar.FastRecipe, {"learning_rate": 0}),
        (swar.FastRecipe, {"predictor_hidden": ()}),
    ],
)
def test_impossible_settings_are_refused_by_name(kind, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        kind(**setting)
