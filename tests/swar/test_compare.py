from types import MethodType

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.feature_selection import (
    RFE,
    SelectFdr,
    SelectFromModel,
    SelectKBest,
    VarianceThreshold,
    f_classif,
    f_regression,
)
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import swar
from swar._comparison import judges
from swar._comparison.fingerprint import fingerprint
from swar._comparison.numbers import numeric_inputs
from swar._comparison.results import stability
from swar._comparison.table import checked_table
from tests.pulse.logs import local_cluster

F_TEST = {"classification": SelectKBest(f_classif), "regression": SelectKBest(f_regression)}
FITS = []


class Spy(BaseEstimator):
    """Takes the first columns, and records what it is given."""

    def __init__(self, k=1, fails=False):
        self.k = k
        self.fails = fails

    def fit(self, X, y, groups=None):
        FITS.append((X, y, groups))
        if self.fails:
            raise RuntimeError("out of luck")
        self.support_ = np.arange(X.shape[1]) < self.k
        return self


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    FITS.clear()
    monkeypatch.setattr(judges, "ExtraTreesClassifier", lambda **settings: ExtraTreesClassifier(10, **settings))
    monkeypatch.setattr(judges, "ExtraTreesRegressor", lambda **settings: ExtraTreesRegressor(10, **settings))


@pytest.fixture
def table():
    """The last two of six columns matter."""
    X = np.random.default_rng(0).standard_normal((150, 6))
    return X, X[:, 4] + X[:, 5] > 0


def linear(results):
    return results[results["judge"] == "linear"].set_index("selector")


def test_results_are_tidy_and_progress_goes_to_standard_error(table, capsys):
    results = swar.compare({"t": table}, {"f": SelectKBest()}, sizes=[1, 2, 50])
    assert " ".join(results) == "table selector size judge metric score score_std kept seconds stability error"
    rows = linear(results)
    assert list(rows.index) == ["all columns", "f", "f", "f"]
    assert rows["size"].tolist() == [pd.NA, 1, 2, 50]
    assert rows["kept"].tolist() == [6, 1, 2, 6]
    everything, one, two, too_many = rows["score"]
    assert one < 0.9 < 0.99 < two and too_many == everything
    assert rows["stability"].iloc[2] == 1
    out, err = capsys.readouterr()
    assert out == "" and "15 of 15 trials done" in err


def test_selection_never_sees_the_held_out_rows():
    rng = np.random.default_rng(0)
    results = swar.compare({"noise": (rng.standard_normal((100, 1000)), np.arange(100) % 2)}, {"f": F_TEST}, [20])
    assert linear(results).loc["f", "score"] < 0.7  # chosen on all rows, they score above 0.9
    assert linear(results).loc["f", "stability"] < 0.6


@pytest.mark.parametrize(
    "selector",
    [
        RFE(LogisticRegression()),
        SelectFromModel(LogisticRegression(), threshold=100),
        make_pipeline(StandardScaler(), FunctionTransformer(np.tanh), SelectKBest()),
        make_pipeline(VarianceThreshold(0.1), make_pipeline("passthrough", SelectKBest())),
    ],
)
def test_any_selector_gives_the_size_in_the_tables_own_columns(table, selector):
    X, y = table
    X[:, 0] *= 0.01  # for VarianceThreshold to drop
    row = linear(swar.compare({"t": (X, y)}, {"s": selector}, [2], n_folds=2)).loc["s"]
    assert row["kept"] == 2 and row["score"] > 0.99


def test_a_selector_runs_as_configured_without_a_size(table):
    selectors = {"none": SelectFdr(alpha=1e-99), "sizeless": SelectFdr(alpha=0.001), "k": SelectKBest(k=3)}
    with_none = linear(swar.compare({"t": table}, selectors, [1, None], n_folds=2))
    assert with_none["kept"].tolist() == [6, 0, 2, 1, 3]
    assert with_none.loc["none", "score"] == 0.5
    assert selectors["k"].k == 3


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("n_classes", [2, 3, None])
def test_text_counts_as_one_column_and_ids_do_not_fool_a_selector(convert, n_classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=200)
    frame = pd.DataFrame(
        {
            "id": [f"r{row}" for row in range(200)],
            "gaps": np.where(rng.random(200) < 0.2, np.nan, rng.random(200)),
            "day": pd.date_range("2024-01-01", periods=200),
            "town": [f"t{code}" if code else None for code in codes],
        }
    )
    y = np.array(list("abc"))[codes % n_classes] if n_classes else 1000 * codes**2
    row = linear(swar.compare({"t": (convert(frame), y)}, {"f": F_TEST}, [1], n_folds=2)).loc["f"]
    assert row["metric"] == {2: "roc_auc", 3: "accuracy", None: "r2"}[n_classes]
    assert row["kept"] == 1 and row["score"] > 0.95


def test_our_selector_takes_the_frame_as_it_is(orders, monkeypatch):
    X, hours, _ = orders
    seen = []
    fit = swar.InvaseRegressor.fit
    monkeypatch.setattr(swar.InvaseRegressor, "fit", lambda self, X, y: seen.append(X) or fit(self, X, y))
    selector = swar.InvaseRegressor(swar.FastRecipe(steps=20))
    results = swar.compare({"t": (X[:400], hours[:400])}, {"swar": selector}, [None], n_folds=2)
    assert results["error"].isna().all()
    assert seen[0].dtypes.equals(X.dtypes)


def test_a_sparse_table_stays_sparse(table, monkeypatch):
    X, y = table
    X[0, 0] = np.nan
    X = sparse.coo_array(np.where(np.abs(X) < 0.3, 0, X))
    toarray = sparse.csr_matrix.toarray

    def labels_only(matrix):
        assert matrix.dtype.kind == "i"  # scikit-learn 1.6 passes the classes through a sparse matrix
        return toarray(matrix)

    monkeypatch.setattr(sparse.csr_matrix, "toarray", labels_only)
    results = swar.compare({"t": (X, y)}, {"f": SelectKBest(), "spy": Spy()}, [2], n_folds=2)
    assert linear(results).loc["f", "score"] > 0.95
    assert sparse.issparse(FITS[0][0])


@pytest.mark.parametrize("classes", [True, False])
def test_groups_stay_whole_and_reach_the_selector(table, classes):
    X, y = table
    groups = [f"g{row % 15}" for row in range(150)]
    swar.compare({"t": (X, y if classes else X[:, 5], groups)}, {"spy": make_pipeline(StandardScaler(), Spy())}, [1])
    assert len(FITS) == 5
    assert all(set(np.unique(seen, return_counts=True)[1]) == {10} for _, _, seen in FITS)


def test_tasks_may_be_mixed_and_stated(table):
    X, y = table
    ranks = X[:, 5].argsort().argsort()
    tables = {"classes": (X, y), "stated": (X, ranks // 50), "numbers": (X, ranks * 7)}
    selectors = {"f": F_TEST, "only": {"regression": Spy()}}
    scoring = {"classification": "f1"}
    results = swar.compare(tables, selectors, [1], task={"stated": "regression"}, scoring=scoring, n_folds=2)
    assert results.groupby("table")["metric"].first().to_dict() == {"classes": "f1", "numbers": "r2", "stated": "r2"}
    assert set(results.loc[results["selector"] == "only", "table"]) == {"stated", "numbers"}
    with pytest.warns(UserWarning, match="values 0 to 14 could be classes"):
        swar.compare({"t": (X, ranks // 10)}, {"f": F_TEST}, [1], n_folds=2)


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (Spy(fails=True), "RuntimeError: out of luck"),
        (make_pipeline(PCA(), Spy()), "PCA makes new columns"),
        (ExtraTreesRegressor(2), "wrap it in SelectFromModel"),
        (swar.InvaseClassifier(), "It is a classifier"),
    ],
)
def test_a_failure_leaves_the_rest(table, selector, message):
    X, _ = table
    with pytest.warns(UserWarning, match=f"'bad' failed on 't'. .*{message}"):
        rows = linear(swar.compare({"t": (X, X[:, 5])}, {"bad": selector, "f": F_TEST}, [1], n_folds=2))
    assert message in rows.loc["bad", "error"] and np.isnan(rows.loc["bad", "score"])
    assert pd.isna(rows.loc["f", "error"]) and rows.loc["f", "score"] > 0.99


def test_resuming_reuses_only_what_is_unchanged(table, tmp_path):
    X, y = table

    def n_fits(X=X, selector=None, sizes=(1,), **settings):
        FITS.clear()
        swar.compare({"t": (X, y)}, {"../spy": selector or Spy()}, sizes, n_folds=2, resume=tmp_path, **settings)
        return len(FITS)

    assert [n_fits(), n_fits(X.copy()), n_fits(sizes=[1, 2])] == [2, 0, 2]
    for path in tmp_path.iterdir():
        path.write_text(path.read_text()[:10])
    assert n_fits() == 2
    assert n_fits(X + np.eye(150, 6)) == n_fits(selector=Spy(3)) == n_fits(random_state=1) == n_fits(scoring="f1") == 2
    with pytest.warns(UserWarning, match="out of luck"):
        assert n_fits(selector=Spy(fails=True)) == n_fits(selector=Spy(fails=True)) == 2


def test_a_function_counts_by_its_code_and_what_it_captures():
    def scaled(factor):
        return SelectKBest(lambda X, y: factor * X.var(axis=0))

    assert fingerprint(scaled(1)) == fingerprint(scaled(1)) != fingerprint(scaled(-1))
    assert fingerprint(SelectKBest(lambda X, y: X.min(0))) != fingerprint(SelectKBest(lambda X, y: X.max(0)))


@pytest.mark.no_cover
def test_a_cluster_gives_the_same_results(table, tmp_path):
    def run(**settings):
        selectors = {"f": SelectKBest(), "trees": SelectFromModel(ExtraTreesClassifier(3))}
        return swar.compare({"t": table}, selectors, [1, 3], n_folds=2, **settings).drop(columns="seconds")

    cluster = local_cluster(tmp_path, n_workers=2, processes=False)
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        on_cluster = run(resume=tmp_path / "results")
    pd.testing.assert_frame_equal(on_cluster, run())
    pd.testing.assert_frame_equal(on_cluster, run(resume=tmp_path / "results"))


def test_stability_has_its_known_values():
    assert stability([[0, 1], [0, 1]], 4) == 1
    assert stability([[0, 1], [0, 2]], 4) == 0  # the overlap that chance gives
    assert stability([[0, 1], [2, 3]], 4) == -1
    assert np.isnan(stability([[], []], 4))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"tables": {"t": (X, y, np.arange(150) % 3)}}, r"'t': There are fewer groups \(3\) than folds"),
        (lambda X, y: {"tables": {"t": X}}, r"as \(X, y\)"),
        (lambda X, y: {"tables": {"t": (X, y[1:])}}, "one value for each of X's 150 rows"),
        (lambda X, y: {"tables": {"t": (X, np.where(y, np.nan, 1))}}, "y has no value on"),
        (lambda X, y: {"tables": {"t": (X, np.arange(150) < 2)}}, r"class has fewer rows \(2\)"),
        (lambda X, y: {"tables": {"t": (X + np.array([0, np.inf, 0, 0, 0, 0]), y)}}, "Column 1 contains infinity"),
        (lambda X, y: {"selectors": [SelectKBest()]}, "selectors must name"),
        (lambda X, y: {"selectors": {"f": SelectKBest}}, "Give a scikit-learn estimator"),
        (lambda X, y: {"selectors": {"f": {"classes": SelectKBest()}}}, "keys must be among"),
        (lambda X, y: {"sizes": [0.5]}, "whole numbers from 1"),
        (lambda X, y: {"task": {"other": "regression"}}, "task names 'other'"),
        (lambda X, y: {"task": "ranking"}, "task must be"),
        (lambda X, y: {"scoring": "best"}, "'best' is not a valid scoring"),
    ],
)
def test_mistakes_are_refused_before_any_fit(table, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        swar.compare(**{"tables": {"t": table}, "selectors": {"spy": Spy()}, "sizes": [1], **change(*table)})
    assert FITS == []


def test_the_plot_has_a_row_of_panels_for_each_table(table, tmp_path):
    selectors = {"$f_$": SelectKBest(k=2), "bad": Spy(fails=True)}
    with pytest.warns(UserWarning, match="out of luck"):
        results = swar.compare({"a": table, "$b_$": table}, selectors, [1, 50, None], n_folds=2)
    figure = swar.plot_comparison(results)
    figure.savefig(tmp_path / "results.svg")
    assert len(figure.axes) == 8
    assert [text.get_text() for text in figure.legends[0].texts] == ["size 1", "size 50", "own choice", "all columns"]
    with pytest.raises(ValueError, match="no column 'score'"):
        swar.plot_comparison(results.drop(columns="score"))


def test_a_constant_category_does_not_give_the_target_away():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 30)
    X = pd.DataFrame({"country": "DE", "x": rng.normal(size=600)})
    table = checked_table("t", (X, rng.normal(size=20)[groups], groups), "auto", 5, 0)
    assert np.ptp(numeric_inputs(table, np.arange(600), 0)[:, 0]) == 0


def test_the_function_inside_a_scorer_or_a_method_counts_in_a_fingerprint():
    assert fingerprint(make_scorer(lambda y, guess: 0.0)) != fingerprint(make_scorer(lambda y, guess: 1.0))
    assert fingerprint(MethodType(lambda self: 0.0, Spy())) != fingerprint(MethodType(lambda self: 1.0, Spy()))
