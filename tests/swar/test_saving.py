import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import swar
from swar._io.archive import load_archive, save_archive

SAVED = Path(__file__).parent / "saved"


def reloaded(estimator, folder):
    estimator.save(folder / "model.swar")
    return swar.load(folder / "model.swar")


def test_a_selector_comes_back_exactly(orders, order_regressor, tmp_path):
    X = orders[0]
    loaded = reloaded(order_regressor, tmp_path)
    assert type(loaded) is swar.InvaseRegressor
    assert loaded.get_params() == order_regressor.get_params()
    np.testing.assert_array_equal(loaded.feature_importances_, order_regressor.feature_importances_)
    pd.testing.assert_frame_equal(loaded.regimes(), order_regressor.regimes())
    for method in ("predict", "select", "selection_proba", "transform"):
        np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(order_regressor, method)(X), strict=True)


@pytest.mark.parametrize(
    "classes", [[False, True], np.int8([3, -1]), ["né", "b"], np.array(["a", "b"], object), [1.0, 2.0]]
)
def test_classes_and_settings_come_back_with_their_types(brief_recipe, classes, tmp_path):
    X = np.random.default_rng(0).standard_normal((100, 3))
    selector = swar.InvaseClassifier(replace(brief_recipe, steps=np.int64(5)), random_state=np.int64(0))
    loaded = reloaded(selector.fit(X, np.asarray(classes)[(X[:, 0] > 0).astype(int)]), tmp_path)
    assert loaded.get_params() == selector.get_params()
    np.testing.assert_array_equal(loaded.predict(X), selector.predict(X), strict=True)
    np.testing.assert_array_equal(loaded.predict_proba(X), selector.predict_proba(X))


def test_a_selector_of_nothing_with_one_output_column(tmp_path):
    X = np.ones((8, 2))
    y = np.arange(8.0)[:, None]
    loaded = reloaded(swar.InvaseRegressor(random_state=np.random.default_rng(0)).fit(X, y), tmp_path)
    np.testing.assert_allclose(loaded.predict(X), np.full((8, 1), 3.5), atol=1e-6, strict=True)


@pytest.mark.parametrize("name", ["format-1-fast-regressor", "format-1-paper-classifier", "format-2-budget-regressor"])
def test_files_of_every_released_format_still_open(name):
    """These files are never regenerated: a new format adds files of its own."""
    expected = json.loads((SAVED / f"{name}.json").read_text())
    X = pd.DataFrame(expected["X"])
    selector = swar.load(SAVED / f"{name}.swar")
    predict = getattr(selector, "predict_proba", selector.predict)
    assert selector.select(X).tolist() == expected["masks"]
    np.testing.assert_allclose(predict(X), expected["predictions"], rtol=1e-6)
    if "ranking" in expected:
        assert selector.ranking_.tolist() == expected["ranking"]
        assert selector.get_feature_names_out().tolist() == expected["kept"]
        assert selector.regimes()["when"].tolist() == expected["regimes"]


def test_a_file_from_before_rankings_says_so_and_can_be_saved_again(tmp_path):
    selector = reloaded(swar.load(SAVED / "format-1-fast-regressor.swar"), tmp_path)
    assert selector.get_support().any()
    with pytest.raises(ValueError, match="before regimes were recorded"):
        selector.regimes()
    with pytest.raises(AttributeError, match="before columns were ranked"):
        _ = selector.ranking_


def test_damaged_newer_and_unfitted_are_refused(order_regressor, tmp_path):
    path = tmp_path / "model.swar"
    order_regressor.save(path)
    whole = path.read_bytes()
    with pytest.raises(NotFittedError):
        swar.InvaseRegressor().save(path)
    assert path.read_bytes() == whole

    save_archive(path, replace(load_archive(path, {"swar.InvaseRegressor": 2}), version=99))
    with pytest.raises(ValueError, match=r"model\.swar has format 99"):
        swar.load(path)
    path.write_bytes(whole[:-10])
    with pytest.raises(ValueError, match=r"model\.swar is damaged"):
        swar.load(path)
