import numpy as np
import pytest

import swar


def formulas(X):
    x = dict(enumerate(X.T, start=1))
    one = x[1] * x[2]
    two = x[3] ** 2 + x[4] ** 2 + x[5] ** 2 + x[6] ** 2 - 4
    three = -10 * np.sin(0.2 * x[7]) + abs(x[8]) + x[9] + np.exp(-x[10]) - 2.4
    return [one, two, three, *(np.where(x[11] < 0, a, b) for a, b in [(one, two), (one, three), (two, three)])]


@pytest.mark.parametrize(
    ("number", "below", "above"),
    [
        (1, [1, 2], [1, 2]),
        (2, [3, 4, 5, 6], [3, 4, 5, 6]),
        (3, [7, 8, 9, 10], [7, 8, 9, 10]),
        (4, [1, 2, 11], [3, 4, 5, 6, 11]),
        (5, [1, 2, 11], [7, 8, 9, 10, 11]),
        (6, [3, 4, 5, 6, 11], [7, 8, 9, 10, 11]),
    ],
)
def test_labels_and_truth_follow_the_formula(number, below, above):
    X, y, truth = swar.datasets.make_syn(f"Syn{number}", 50_000, 12, random_state=0)
    chance = 1 / (1 + np.exp(formulas(X)[number - 1]))
    for rows in np.array_split(np.argsort(chance), 10):
        assert y[rows].mean() == pytest.approx(chance[rows].mean(), abs=0.025)
    columns = np.arange(1, 13)
    np.testing.assert_array_equal(truth, np.where(X[:, [10]] < 0, np.isin(columns, below), np.isin(columns, above)))


def test_a_seed_fixes_the_data():
    first, same, other = (swar.datasets.make_syn("syn4", 50, random_state=seed) for seed in (1, 1, 2))
    np.testing.assert_equal(first, same)
    assert not np.array_equal(first[0], other[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("syn7",), "Choose from syn1"), (("syn1", 5, 10), "at least 11"), (("syn1", 0), "n_samples")],
)
def test_impossible_data_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        swar.datasets.make_syn(*arguments)


@pytest.mark.parametrize(
    ("truth", "mask", "expected"),
    [
        ([[1, 1, 0, 0], [1, 0, 0, 0]], [[1, 0, 0, 0], [1, 1, 1, 1]], (75, 37.5)),  # pooled would be 66.7 and 60
        ([[1, 0]], [[0, 0]], (0, 0)),
        ([[0, 0]], [[0, 1]], (100, 100)),
        ([[1, 0], [0, 1]], [True, False], (50, 50)),
    ],
)
def test_rates_are_averaged_over_rows(truth, mask, expected):
    assert swar.metrics.tpr_fdr(truth, mask) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("mask", "message"),
    [(np.ones((3, 2)), "shape"), (np.ones((2, 1)), "shape"), (np.ones((0, 2)), "shape"), ([0.3, 1], "threshold")],
)
def test_masks_that_do_not_fit_are_refused(mask, message):
    with pytest.raises(ValueError, match=message):
        swar.metrics.tpr_fdr(np.ones((2, 2)), mask)
