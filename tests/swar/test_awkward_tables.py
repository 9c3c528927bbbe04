"""Tables on which a careless encoding or target loses a column silently."""

import numpy as np
import pandas as pd
import pytest
import torch

import swar


@pytest.fixture
def X():
    return np.random.default_rng(2).standard_normal((3_000, 6))


def noise(scale):
    return scale * np.random.default_rng(9).standard_normal(3_000)


def fit(X, y):
    return swar.InvaseRegressor(random_state=0).fit(X, y)


@pytest.mark.parametrize("codes", [[-999], [-999, 9_999]])
def test_a_code_for_no_value_does_not_hide_its_column(X, codes):
    y = X[:, 0] + X[:, 1] + noise(0.3)
    X[:900, 0] = np.resize(codes, 900)
    selector = fit(X, y)
    assert selector.get_support(indices=True).tolist() == [0, 1]
    assert selector.score(X[900:], y[900:]) > 0.9


def test_a_skewed_target_makes_no_false_regimes_and_keeps_its_units(X):
    y = np.exp(1.5 * (X[:, 0] + X[:, 1] + 0.5 * X[:, 2]) + noise(0.3))
    selector = fit(X, y)
    assert selector.selection_rates_.tolist() == [1, 1, 1, 0, 0, 0]
    assert selector.score(X, y) > 0.3


def test_a_column_of_a_rare_regime_stays_in_the_support(X):
    X[:, 2] = np.arange(3_000) < 27
    selector = fit(X, np.where(X[:, 2], 10 * X[:, 1], X[:, 0]) + noise(0.2))
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]


def test_a_column_that_changed_type_is_refused(X, tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(30 * X[:, 1], "D")
    table = pd.DataFrame({"plan": np.where(X[:, 0] > 0, "10", "20"), "day": days})
    fit(table, (X[:, 0] > 0) + X[:, 1]).save(tmp_path / "model")
    selector = swar.load(tmp_path / "model")
    with pytest.raises(ValueError, match=r"'plan' held values like '[12]0'"):
        selector.predict(table.astype({"plan": int}))
    with pytest.raises(ValueError, match="'day' held times"):
        selector.predict(table.astype({"day": "int64"}))


def test_a_stray_word_and_merged_categories_are_named(X):
    with pytest.raises(ValueError, match=r"'age' holds numbers, but also '\?'"):
        fit(pd.DataFrame({"age": [*range(2_999), "?"]}), X[:, 0])
    with pytest.warns(UserWarning, match=r"'shop'.*Only its 100 commonest"):
        fit(pd.DataFrame({"shop": pd.Categorical(np.arange(3_000) % 150)}), X[:, 0])


def test_a_column_of_lists_is_named(X):
    with pytest.raises(TypeError, match="'tags' must hold one value"):
        fit(pd.DataFrame({"tags": X.tolist()}), X[:, 0])


def test_fitting_works_in_inference_mode(X):
    with torch.inference_mode():
        assert fit(X, X[:, 3] + noise(0.3)).get_support(indices=True).tolist() == [3]


def test_settings_must_be_finite(X):
    with pytest.raises(ValueError, match="learning_rate"):
        swar.FastRecipe(learning_rate=np.nan)
    with pytest.raises(ValueError, match="min_selection_rate"):
        swar.InvaseRegressor(min_selection_rate=np.nan).fit(X, X[:, 0])
