"""Copies and near-copies of kept columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import spearmanr

from swar._selection import copies
from swar._selection.copies import find_copies

N_ROWS = 2_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def copies_of(first, **others):
    table = pd.DataFrame({"first": first, **others})
    return {table.columns[other]: similarity for _, other, similarity in find_copies(table, [0])}


def test_a_copy_may_be_bent_turned_or_noisy(rng):
    x, noise = rng.standard_normal((2, N_ROWS))
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(x, unit="D")
    found = copies_of(x, near=x + 0.1 * noise, bent=np.exp(x), turned=-x, day=day, far=x + noise, constant=1.0)
    assert found == {"bent": 1, "turned": 1, "day": 1, "near": pytest.approx(spearmanr(x, x + 0.1 * noise)[0])}
    assert list(found)[-1] == "near"


def test_a_category_matches_its_relabelling_and_its_code(rng):
    code = rng.integers(5, size=N_ROWS)
    label = np.array(["d", "a", None, "b", "c"])[code]
    mistyped = np.where(rng.random(N_ROWS) < 0.02, "a", label)
    found = copies_of(label, code=code, other=pd.Categorical(code * 3 % 5), mistyped=mistyped, coarser=code // 2)
    assert found == {"code": 1, "other": 1, "mistyped": pytest.approx(0.98, abs=0.01)}
    assert copies_of(code, label=label) == {"label": 1}


def test_a_flag_matches_in_any_form(rng):
    flag = rng.random(N_ROWS) < 0.01
    found = copies_of(flag, opposite=~flag, number=flag * 1.0, word=np.where(flag, "yes", "no"), other=flag[::-1])
    assert found == {"opposite": 1, "number": 1, "word": 1}


def test_ids_and_free_text_are_no_copies(rng):
    ids = rng.permutation(N_ROWS).astype(str)
    blank = rng.random(N_ROWS) < 0.7
    assert copies_of(rng.choice(["a", "b"], N_ROWS), ids=ids) == {}
    assert copies_of(ids, other_ids=ids[::-1], number=rng.random(N_ROWS)) == {}
    assert copies_of(np.where(blank, "", ids), note=np.where(blank, "", ids[::-1])) == {}


@pytest.mark.parametrize("filler", [0, np.nan])
def test_shared_zeros_or_gaps_make_no_copy(rng, filler):
    one, other = np.where(rng.random(N_ROWS) < 0.05, rng.random((2, N_ROWS)), filler)
    assert copies_of(one, other=other, square=one**2, empty=np.nan) == {"square": 1}


@pytest.mark.parametrize("layout", [sparse.csc_array, sparse.csr_array, pd.DataFrame])
def test_every_layout_gives_what_an_array_gives(rng, layout, monkeypatch):
    monkeypatch.setattr(copies, "_BLOCK_VALUES", 500)
    X = rng.integers(-3, 6, (300, 12)) * (rng.random((300, 12)) < 0.6) * 1.0
    X[rng.random(X.shape) < 0.02] = np.nan
    X[:, 5] = 0
    X[:, 9] = -(X[:, 2] ** 3)
    expected = find_copies(X, [2, 5, 7], min_similarity=0.02)
    assert expected[0] == (2, 9, 1)
    np.testing.assert_allclose(find_copies(layout(X), [2, 5, 7], min_similarity=0.02), expected, atol=1e-8)


def test_nothing_kept_has_no_copies():
    assert find_copies(np.eye(3), []) == []
