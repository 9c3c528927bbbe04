"""Tables unlike Syn1 to Syn6. Each function takes a random generator and gives a `Workload`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import datasets

import swar


@dataclass(frozen=True)
class Workload:
    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    truth: np.ndarray | None  # like X, or None where it is unknown
    classification: bool
    train_share: float = 0.5

    def split(self) -> tuple[slice, slice]:
        n_train = round(len(self.y) * self.train_share)
        return slice(n_train), slice(n_train, None)


Regime = tuple[np.ndarray | bool, np.ndarray, Sequence[int]]  # its rows, its formula's value, its columns


def _labelled(rng, X, regimes: Sequence[Regime], switches: Sequence[int] = (), noise: float | None = None) -> Workload:
    """A numeric target with this much noise or, without `noise`, labels whose logit is the formula."""
    signal = np.zeros(len(X))
    truth = np.zeros(X.shape, dtype=bool)
    truth[:, list(switches)] = True
    for rows, value, columns in regimes:
        rows = np.broadcast_to(rows, len(X))
        signal[rows] = np.asarray(value)[rows]
        truth[np.ix_(rows, columns)] = True
    if noise is None:
        return Workload(X, (signal > rng.logistic(size=len(X))).astype(int), truth, True)
    return Workload(X, signal + noise * rng.standard_normal(len(X)), truth, False)


def _normal(rng, n_rows: int, n_columns: int, shared: float = 0.0, chained: float = 0.0) -> np.ndarray:
    """Every two columns correlate at `shared`, or neighbours do at `chained`."""
    X = rng.standard_normal((n_rows, n_columns))
    for j in range(1, n_columns if chained else 0):
        X[:, j] = chained * X[:, j - 1] + np.sqrt(1 - chained**2) * X[:, j]
    return np.sqrt(1 - shared) * X + np.sqrt(shared) * rng.standard_normal((n_rows, 1))


def correlated(rng):
    x = (X := _normal(rng, 20_000, 100, shared=0.5)).T
    regimes = [(x[50] < 0, 2 * x[3] * x[20], [3, 20]), (x[50] >= 0, 2 * x[7] - 2 * np.abs(x[60]) + x[81], [7, 60, 81])]
    return _labelled(rng, X, regimes, [50])


def chained_regression(rng):
    x = (X := _normal(rng, 10_000, 50, chained=0.9)).T
    regimes = [(x[25] < 0.5, np.sin(2 * x[5]) + x[6], [5, 6]), (x[25] >= 0.5, x[15] * x[40] + x[33], [15, 33, 40])]
    return _labelled(rng, X, regimes, [25], noise=0.3)


def triple_product(rng):
    x = (X := _normal(rng, 20_000, 100)).T
    return _labelled(rng, X, [(True, 2 * x[11] * x[47] * x[83], [11, 47, 83])])


def triple_in_a_regime(rng):
    x = (X := _normal(rng, 10_000, 50)).T
    regimes = [(x[0] < 0, x[10] * x[20] * x[30], [10, 20, 30]), (x[0] >= 0, x[5] + x[6], [5, 6])]
    return _labelled(rng, X, regimes, [0], noise=0.3)


def parity_of_four(rng):
    x = (X := rng.choice([-1.0, 1.0], (6_000, 12))).T
    return _labelled(rng, X, [(True, 3 * x[1] * x[4] * x[6] * x[9], [1, 4, 6, 9])])


def three_regimes(rng):
    x = (X := _normal(rng, 20_000, 50)).T
    regimes = [
        (x[9] < -0.5, 2 * x[0] - 2 * x[1], [0, 1]),
        (np.abs(x[9]) <= 0.5, 2 * x[2] * x[3], [2, 3]),
        (x[9] > 0.5, 3 * np.sin(2 * x[4]) + x[5] ** 2 - 1, [4, 5]),
    ]
    return _labelled(rng, X, regimes, [9])


def four_regimes(rng):
    x = (X := rng.uniform(-2, 2, (10_000, 40))).T
    quadrant = 2 * (x[38] > 0) + (x[39] > 0)
    regimes = [(quadrant == q, x[2 * q] + np.cos(2 * x[2 * q + 1]), [2 * q, 2 * q + 1]) for q in range(4)]
    return _labelled(rng, X, regimes, [38, 39], noise=0.3)


def overlapping_regimes(rng):
    x = (X := rng.uniform(0, 3, (8_000, 30))).T
    regimes = [(x[7].astype(int) == i, x[a] - 0.5 * x[b], [a, b]) for i, (a, b) in enumerate([(0, 1), (1, 2), (2, 0)])]
    return _labelled(rng, X, regimes, [7], noise=0.2)


def slanted_switch(rng):
    x = (X := _normal(rng, 10_000, 30)).T
    side = x[0] + x[1] > 0
    return _labelled(rng, X, [(side, x[2] + x[3] ** 2, [2, 3]), (~side, x[4] - x[5], [4, 5])], [0, 1], noise=0.5)


def unequal_effects(rng):
    X = _normal(rng, 4_000, 60)
    return _labelled(rng, X, [(True, X[:, :8] @ (4 * 0.6 ** np.arange(8)), range(8))], noise=0.5)


def friedman(rng):
    X, y = datasets.make_friedman1(4_000, 100, noise=1.0, random_state=rng.integers(2**31))
    return Workload(X, y, np.broadcast_to(np.arange(100) < 5, X.shape), False)


def skewed_and_categorical(rng):
    n_rows = 10_000
    X = pd.DataFrame({f"amount {j}": rng.lognormal(3, 1.5, n_rows) for j in range(15)})
    X = X.assign(**{f"count {j}": rng.poisson(2, n_rows) for j in range(5)})
    X = X.assign(**{f"kind {j}": pd.Categorical(rng.choice(list("abcdefgh"), n_rows)) for j in range(9)})
    X["plan"] = pd.Categorical(rng.choice(["basic", "plus", "pro"], n_rows, p=[0.5, 0.3, 0.2]))
    regimes = [
        (X["plan"] == "basic", 1.5 * (np.log(X["amount 0"]) - 3) + X["count 0"] - 2, [0, 15]),
        (X["plan"] == "plus", np.where(X["kind 0"].isin(list("abc")), 2.5, -1.5), [20]),
        (X["plan"] == "pro", np.where(X["amount 1"] > 20, 2, -2), [1]),
    ]
    return _labelled(rng, X, regimes, [29])


def rare_class(rng):
    x = (X := _normal(rng, 20_000, 50)).T
    return _labelled(rng, X, [(True, x[0] - x[1] + 0.5 * x[2] ** 2 - 5.5, [0, 1, 2])])


def few_rows(rng):
    x = (X := _normal(rng, 1_000, 20)).T
    return _labelled(rng, X, [(x[4] < 0, 2 * x[0], [0]), (x[4] >= 0, x[1] - x[2], [1, 2])], [4], noise=0.5)


def hypercube_clusters(rng):
    """`make_classification`: 2,000 training rows, and 10 of 500 columns informative."""
    X, y = datasets.make_classification(
        4_000, 500, n_informative=10, n_redundant=0, shuffle=False, random_state=rng.integers(2**31)
    )
    order = rng.permutation(len(y))
    return Workload(X[order], y[order], np.broadcast_to(np.arange(500) < 10, X.shape), True)


def redundant_clusters(rng):
    """As above with 5 informative columns and 15 mixtures of them, so that many sets of five are right."""
    X, y = datasets.make_classification(
        4_000, 500, n_informative=5, n_redundant=15, n_clusters_per_class=8, random_state=rng.integers(2**31)
    )
    return Workload(X, y, None, True)


def thousand_columns(rng):
    x = (X := _normal(rng, 10_000, 1_000)).T
    regimes = [(x[500] < 0, 2 * x[100] * x[900], [100, 900]), (x[500] >= 0, 2 * x[1] + x[700] ** 2 - 1, [1, 700])]
    return _labelled(rng, X, regimes, [500])


def _bundled(loader: Callable, classification: bool) -> Callable[[np.random.Generator], Workload]:
    def workload(rng):
        X, y = loader(return_X_y=True)
        order = rng.permutation(len(y))
        return Workload(X[order], y[order], None, classification, train_share=0.75)

    return workload


def _syn(name: str, n_features: int) -> Callable[[np.random.Generator], Workload]:
    return lambda rng: Workload(*swar.datasets.make_syn(name, 20_000, n_features, rng), True)


SYN = {f"syn{i}-{width}": _syn(f"syn{i}", width) for width in (100, 11) for i in range(1, 7)}
PLANTED = {
    workload.__name__: workload
    for workload in (
        correlated,
        chained_regression,
        triple_product,
        triple_in_a_regime,
        parity_of_four,
        three_regimes,
        four_regimes,
        overlapping_regimes,
        slanted_switch,
        unequal_effects,
        friedman,
        skewed_and_categorical,
        rare_class,
        few_rows,
        hypercube_clusters,
        thousand_columns,
    )
}
UNKNOWN = {
    "redundant_clusters": redundant_clusters,
    "iris": _bundled(datasets.load_iris, True),
    "wine": _bundled(datasets.load_wine, True),
    "breast_cancer": _bundled(datasets.load_breast_cancer, True),
    "digits": _bundled(datasets.load_digits, True),
    "diabetes": _bundled(datasets.load_diabetes, False),
}
WORKLOADS = SYN | PLANTED | UNKNOWN
