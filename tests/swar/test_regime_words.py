"""From masks to conditions in words. The masks are made by hand, so nothing is fitted."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from swar._selection.regimes import find_regimes, regimes_frame, regimes_from_json, regimes_to_json

ARRAY_NAMES = [f"x{j}" for j in range(100)]

N_ROWS = 4_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def x(rng):
    return rng.standard_normal((6, N_ROWS))


def described(table, masks, weights=None):
    """Every column of the table is a switch."""
    masks = np.column_stack(masks)
    regimes = find_regimes(table, masks, range(masks.shape[1]), range(table.shape[1]), weights)
    assert sum(regime.share for regime in regimes) == pytest.approx(1)
    without_columns = [replace(regime, columns=()) for regime in regimes]  # the masks stand for no real ones
    return regimes_frame(without_columns, getattr(table, "columns", ARRAY_NAMES))["when"].tolist()


def either_way(table, rows):
    return set(described(table, [rows, ~rows]))


def test_the_frame_has_words_shares_and_names_largest_first(orders):
    X, _, truth = orders
    frame = regimes_frame(find_regimes(X, truth[:, [0, 1, 3]], [0, 1, 3], [1], None), X.columns)
    assert frame.to_dict("list") == {
        "when": ["mode is 'road'", "mode is 'air'"],
        "share": pytest.approx(X["mode"].value_counts(normalize=True).tolist()),
        "columns": [("distance", "mode"), ("mode", "wait")],
    }


@pytest.mark.parametrize("columns", [[], [1, 4]])
def test_a_table_without_regimes_says_so(x, columns):
    regimes = find_regimes(x.T, np.ones((N_ROWS, len(columns)), bool), columns, [], None)
    assert regimes_frame(regimes, ARRAY_NAMES).to_numpy().tolist() == [
        ["always (no regimes were found)", 1.0, tuple(f"x{j}" for j in columns)]
    ]


def test_a_sliver_goes_to_its_neighbours(x):
    assert set(described(x.T, [x[2] < 0.05, x[2] > -0.04])) == {"x2 < 0", "x2 ≥ 0"}


def test_a_small_regime_with_a_column_of_its_own_is_no_sliver(x):
    assert described(x.T, [x[0] < 0, (x[0] >= 0) & (x[0] < 2), x[0] >= 2]) == ["x0 < 0", "0 ≤ x0 < 2", "x0 ≥ 2"]


def test_a_corner_of_two_switches_is_no_sliver(x):
    assert described(x.T, [x[0] > 0.8, x[1] > 0.8])[-1] == "x0 ≥ 0.8 and x1 ≥ 0.8"


def test_a_rare_label_is_no_sliver(rng):
    plan = rng.choice(["a", "b", "c"], N_ROWS, p=[0.5, 0.47, 0.03])
    assert described(pd.DataFrame({"plan": plan}), [plan == "a", plan == "b"])[-1] == "plan is 'c'"


@pytest.mark.parametrize(
    ("mean", "spread", "threshold"), [(0, 1, -0.5), (2000, 10, 2003), (0, 1e-8, 1e-8), (1e9, 1, 1e9)]
)
def test_thresholds_have_the_digits_that_they_need(x, mean, spread, threshold):
    table = mean + spread * x.T
    text = repr(float(threshold)).removesuffix(".0")
    assert either_way(table, table[:, 0] < threshold + 0.003 * spread) == {f"x0 < {text}", f"x0 ≥ {text}"}


def test_conditions_are_joined(x):
    assert either_way(x.T, (x[0] > 0) & (x[1] > 0.5)) == {"x0 ≥ 0 and x1 ≥ 0.5", "x0 < 0 or x1 < 0.5"}
    assert either_way(x.T, np.abs(x[0]) < 1) == {"-1 ≤ x0 < 1", "x0 < -1 or x0 ≥ 1"}
    assert "(x0 < 0 and x1 < 0) or (x0 ≥ 0 and x1 ≥ 0)" in either_way(x[:2].T, x[0] * x[1] > 0)


def test_a_slanted_boundary_is_a_sum(x):
    assert "x0 + x1 + x2 + x3 + x4 ≥ 0" in either_way(x.T, x[:5].sum(axis=0) > 0)
    assert "x0 + x1 ≥ 0" in either_way(x.T * [1e300, 1e300, 0, np.nan, 1, 1], x[0] + x[1] > 0)
    assert "x1 - 0.02 × x3 < 1" in either_way(x.T * [1, 1, 1, 100, 1, 1], x[1] - 2 * x[3] < 1)
    assert "-1 ≤ x0 + x1 < 1" in described(x.T, [x[0] + x[1] < -1, abs(x[0] + x[1]) < 1, x[0] + x[1] > 1])


def test_labels_flags_and_gaps(rng):
    table = pd.DataFrame(
        {
            "plan": rng.choice(np.array([*"abcdef", None]), N_ROWS),
            "age": np.where(rng.random(N_ROWS) < 0.2, np.nan, rng.integers(18, 80, N_ROWS)),
            "member": rng.random(N_ROWS) < 0.3,
            "flag": rng.integers(2, size=N_ROWS),
        }
    )
    plan, age = table["plan"], table["age"]
    assert either_way(table, plan.isin(["a", "b"])) == {"plan is one of 'a', 'b'", "plan is none of 'a', 'b'"}
    assert either_way(table, plan.isna()) == {"plan is missing", "plan is not missing"}
    assert either_way(table, age.isna()) == {"age is missing", "age is not missing"}
    assert either_way(table, age >= 37) == {"age ≥ 37", "age < 37 or age is missing"}
    assert either_way(table, age < 37) == {"age < 37", "age ≥ 37 or age is missing"}
    assert "(age < 40 or age is missing) and member is True" in either_way(table, ~(age >= 40) & table["member"])
    assert either_way(table, table["flag"] == 1) == {"flag is 0", "flag is 1"}


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_times_and_durations(rng, zone):
    days = pd.Series(pd.to_timedelta(rng.random(N_ROWS), unit="D"))
    start = pd.Timestamp("2024-01-01", tz=zone)
    table = pd.DataFrame({"day": start + 365 * days})
    assert "day < 2024-07-01" in either_way(table, table["day"] < pd.Timestamp("2024-07-02", tz=zone))
    assert "at < 2024-01-01 09:00" in either_way(pd.DataFrame({"at": start + days}), days < pd.Timedelta(hours=9))
    assert "wait < 6 hours" in either_way(pd.DataFrame({"wait": days}), days < pd.Timedelta(hours=6))


@pytest.mark.parametrize("layout", [sparse.csc_array, sparse.csr_array])
def test_a_sparse_table(rng, layout):
    counts = rng.poisson(0.5, (N_ROWS, 3))
    assert either_way(layout(counts), counts[:, 1] > 0) == {"x1 is 0", "x1 ≥ 1"}


def test_shares_are_weighted():
    rows = np.arange(N_ROWS) % 2 == 0
    regimes = find_regimes(rows[:, None], np.c_[rows, ~rows], [1, 2], [0], np.where(rows, 1.0, 3.0))
    assert [(regime.share, regime.columns) for regime in regimes] == [
        (pytest.approx(0.75), (2,)),
        (pytest.approx(0.25), (1,)),
    ]


def test_words_that_fit_badly_say_so(x, rng):
    noisy = x[0] + rng.standard_normal(N_ROWS) > 0
    assert all(when.startswith("roughly, x0") for when in either_way(x.T, noisy))
    assert "no short condition" in described(x.T, rng.random((12, N_ROWS)) < 0.5)[0]
    assert "no short condition" in described(x.T, [rng.random(N_ROWS) < 0.5])[0]


def test_regimes_survive_json(x):
    regimes = find_regimes(x.T, (x[:1] > 0).T, np.array([3]), np.array([0]), None)
    assert regimes_from_json(json.loads(json.dumps(regimes_to_json(regimes))), 6) == regimes


@pytest.mark.parametrize("damage", [{"when": [6]}, {"when": "x"}, {"share": 1.5}, {"share": None}, {"columns": [-1]}])
def test_damaged_regimes_are_refused(damage):
    with pytest.raises(ValueError, match=next(iter(damage))):
        regimes_from_json([{"when": [0, " < 1"], "share": 1.0, "columns": [0]} | damage], 6)
