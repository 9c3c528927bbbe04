"""Tables as users hold them."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import swar
from swar._selection import fitted

BRIEF = swar.FastRecipe(steps=60)


@pytest.fixture
def linear():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 5))
    return X, X[:, 0] - X[:, 2] + 0.3 * rng.standard_normal(400)


def regress(X, y, recipe=BRIEF, random_state=0):
    return swar.InvaseRegressor(recipe, random_state=random_state).fit(X, y)


def test_a_mixed_frame_with_a_shuffled_index(orders, order_regressor):
    X, hours, truth = orders
    np.testing.assert_array_equal(order_regressor.select(X), truth)
    np.testing.assert_array_equal(order_regressor.selection_proba(X) > 0.5, truth)
    np.testing.assert_allclose(order_regressor.selection_rates_, truth.mean(0))
    assert order_regressor.get_feature_names_out().tolist() == ["distance", "mode", "wait"]
    assert order_regressor.score(X, hours) > 0.95


def test_string_labels_and_one_mask_entry_for_a_categorical_column(orders, brief_recipe):
    X, hours, _ = orders
    labels = pd.Series(np.where(hours > 5, "late", "on time"), X.index, dtype="category")
    selector = swar.InvaseClassifier(brief_recipe, random_state=0).fit(X, labels)
    assert selector.select(X).shape == X.shape
    assert set(selector.predict(X)) == {"late", "on time"}


def test_categories_are_matched_by_label_and_unseen_ones_are_allowed(orders, order_regressor):
    X = orders[0].head(50)
    reordered = X.assign(mode=X["mode"].cat.set_categories(["sea", "road", "air"]))
    np.testing.assert_array_equal(order_regressor.predict(reordered), order_regressor.predict(X))
    assert np.isfinite(order_regressor.predict(X.assign(mode="sea"))).all()


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: pd.Series((100 * x).round(), dtype="Int64").mask(np.arange(len(x)) == 3),
        lambda x: pd.Series(x > 0, dtype="boolean").mask(np.arange(len(x)) == 3),
        lambda x: pd.Series([None, *x[1:]], dtype=object),
        lambda x: pd.Series([pd.NA, *x[1:]], dtype=object),
        lambda x: pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(x, "D"),
        lambda x: (pd.Timestamp("2020-01-01") + pd.to_timedelta(30 * x, "D")).date,
        lambda x: pd.to_timedelta(x, "h"),
        lambda x: pd.cut(x, 6),
        lambda x: np.where(x > 0, "yes", None),
        lambda x: np.where(x > 0, 1.0, np.nan),
        lambda x: np.where(x > 0, np.nan, -x),
        lambda x: np.exp(6 * x),
        lambda x: np.r_[1e12, x[1:]],
    ],
    ids="Int64 boolean None NA zoned dates durations intervals text-or-gap gap-alone gap long-tail outlier".split(),  # noqa: SIM905
)
def test_each_kind_of_column_is_understood(linear, convert, tmp_path):
    X, _ = linear
    frame = pd.DataFrame({"noise": X[:, 1], "signal": convert(X[:, 0])})
    y = X[:, 0] > 0
    selector = swar.InvaseClassifier(BRIEF, random_state=0).fit(frame, y)
    assert selector.get_feature_names_out().tolist() == ["signal"]
    assert selector.score(frame, y) > 0.85
    assert selector.transform(frame).shape == (400, 1)
    selector.save(tmp_path / "model")
    np.testing.assert_array_equal(swar.load(tmp_path / "model").predict_proba(frame), selector.predict_proba(frame))


def test_a_column_of_ids_is_named_and_left_out(linear):
    X, y = linear
    frame = pd.DataFrame({"id": [f"row {i}" for i in range(400)], "x": X[:, 0]})
    with pytest.warns(UserWarning, match=r"'id' is not numeric and has 400 different values.*'row 0'. It is left out"):
        assert regress(frame, y).get_support().tolist() == [False, True]


def test_scale_and_offset_change_nothing(linear, brief_recipe):
    X, y = linear
    moved = X * [1e6, 1e-6, 1e200, 1, 1] + [0, 0, 0, 1e6, 0]
    np.testing.assert_array_equal(
        regress(moved, 1e6 * y, brief_recipe).select(moved), regress(X, y, brief_recipe).select(X)
    )


def test_constant_and_empty_columns_are_never_selected(linear, brief_recipe):
    X, y = linear
    X = np.c_[np.full(400, 0.1), np.full(400, np.nan), X]
    assert not regress(X, y, brief_recipe).selection_proba(X + 1)[:, :2].any()
    selector = regress(X[:, :2], y, brief_recipe)
    assert not selector.select(X[:, :2]).any()
    assert np.isfinite(selector.predict(X[:, :2])).all()


def test_a_constant_target(linear):
    X, _ = linear
    assert regress(X, np.full(400, 0.1)).predict(X) == pytest.approx(0.1)
    selector = swar.InvaseClassifier(BRIEF).fit(X, ["only"] * 400)
    assert not selector.get_support().any()
    assert set(selector.predict(X)) == {"only"}


@pytest.mark.parametrize("n_rows", [2, 3, 5, 101])
def test_any_number_of_rows_at_batch_size_four(linear, brief_recipe, n_rows):
    X, y = linear
    assert np.isfinite(regress(X[:n_rows], y[:n_rows], replace(brief_recipe, batch_size=4)).predict(X)).all()


def test_bad_values_are_refused_by_column_and_the_last_fit_survives(linear):
    X, y = linear
    frame = pd.DataFrame(X, columns=list("abcde"))
    selector = regress(frame, y)
    expected = selector.predict(frame)
    with pytest.raises(ValueError, match="Column 'f' contains infinity"):
        selector.fit(frame.assign(f=np.r_[np.inf, np.zeros(399)]), 5 * y)
    with pytest.raises(ValueError, match="Column 'a' contains infinity"):
        selector.select(frame.assign(a=-np.inf))
    with pytest.raises(ValueError, match=r"Column 'c' held numbers.*'many'"):
        selector.predict(frame.assign(c="many"))
    np.testing.assert_array_equal(selector.predict(frame), expected)


@pytest.mark.parametrize(
    ("parameters", "labels", "message"),
    [
        ({"recipe": "quick"}, [0, 1] * 200, "recipe must be 'fast', 'ic-invase', 'invase'"),
        ({"device": "gpu"}, [0, 1] * 200, "device must be"),
        ({"device": "cuda:99"}, [0, 1] * 200, "no CUDA device"),
        ({"min_selection_rate": 2}, [0, 1] * 200, "min_selection_rate"),
        ({}, ["a", None] * 200, "missing value"),
        ({}, [0, 1] * 100, "inconsistent numbers of samples"),
    ],
)
def test_mistakes_are_named(linear, parameters, labels, message):
    with pytest.raises(ValueError, match=message):
        swar.InvaseClassifier(**parameters).fit(linear[0], labels)


def test_select_streams_a_memory_mapped_table(linear, brief_recipe, tmp_path, monkeypatch):
    X, y = linear
    selector = regress(X, y, brief_recipe)
    masks = selector.select(X)
    predictions = selector.predict(X)
    np.save(tmp_path / "X.npy", np.asfortranarray(X))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    sizes = []
    encode = fitted.Encoder.encode
    monkeypatch.setattr(fitted, "_BATCH_ROWS", 133)
    monkeypatch.setattr(fitted.Encoder, "encode", lambda self, table: sizes.append(len(table)) or encode(self, table))

    np.testing.assert_array_equal(selector.select(mapped), masks)
    assert sizes == [133, 133, 133, 1]
    np.testing.assert_allclose(selector.predict(mapped), predictions, atol=1e-12)


def test_a_seed_fixes_the_result_and_no_global_state_is_touched(orders, brief_recipe):
    def global_state():
        return torch.get_rng_state().tolist(), np.random.get_state(), random.getstate(), torch.get_num_threads()  # noqa: NPY002

    X, hours, _ = orders
    before = global_state()
    first, same, fresh = (regress(X, hours, brief_recipe, seed).predict(X) for seed in (1, 1, None))
    np.testing.assert_array_equal(first, same)
    assert not np.array_equal(first, fresh)
    np.testing.assert_equal(global_state(), before)


def test_the_callers_torch_settings_change_nothing(orders, brief_recipe):
    X, hours, _ = orders
    expected = regress(X, hours, brief_recipe).predict(X)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            np.testing.assert_array_equal(regress(X, hours, brief_recipe).predict(X), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_regressor_given_classes_names_the_classifier(linear):
    with pytest.raises(ValueError, match="use InvaseClassifier"):
        regress(linear[0], ["yes", "no"] * 200)
