"""Synthetic tables in which the features that matter to each row are known."""

from collections.abc import Callable

import numpy as np

__all__ = ["make_syn"]

# Each formula, and the columns that it reads.
_FORMULAS: dict[str, tuple[Callable[..., np.ndarray], slice]] = {
    "syn1": (lambda x1, x2: x1 * x2, slice(0, 2)),
    "syn2": (lambda x3, x4, x5, x6: x3**2 + x4**2 + x5**2 + x6**2 - 4, slice(2, 6)),
    "syn3": (lambda x7, x8, x9, x10: -10 * np.sin(0.2 * x7) + np.abs(x8) + x9 + np.exp(-x10) - 2.4, slice(6, 10)),
}
_SWITCHED = {"syn4": ("syn1", "syn2"), "syn5": ("syn1", "syn3"), "syn6": ("syn2", "syn3")}
_SWITCH_COLUMN = 10  # X11, whose sign picks the formula


def make_syn(
    name: str, n_samples: int = 20_000, n_features: int = 11, random_state: int | np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make a table for classification in which the columns that matter to each row are known.

    These are the six benchmarks of the INVASE and SWAR papers. `X` is standard normal, and the chance that `y` is 1 is
    `1 / (1 + exp(f))`. With columns counted from 1, `f` is:

    - `"syn1"`: `X1·X2`
    - `"syn2"`: `X3² + X4² + X5² + X6² − 4`
    - `"syn3"`: `−10·sin(0.2·X7) + |X8| + X9 + exp(−X10) − 2.4`
    - `"syn4"`: that of syn1 where `X11 < 0`, and of syn2 elsewhere
    - `"syn5"`: that of syn1 where `X11 < 0`, and of syn3 elsewhere
    - `"syn6"`: that of syn2 where `X11 < 0`, and of syn3 elsewhere

    Parameters
    ----------
    name
        From `"syn1"` to `"syn6"`.
    n_samples
        The number of rows.
    n_features
        The number of columns, at least 11. Those that `f` does not use are noise.
    random_state
        Fixes the table. None takes a fresh seed.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The table.
    y : ndarray of shape (n_samples,)
        The labels, 0 or 1.
    truth : ndarray of shape (n_samples, n_features)
        True for the values that a row's label depends on. In syn4 to syn6, `X11` is one of them on every row.

    Notes
    -----
    Syn3 is the formula behind the SWAR paper's tables, which is not the one that the paper prints.

    Examples
    --------
    >>> import swar
    >>> X, y, truth = swar.datasets.make_syn("syn4", n_samples=1_000, random_state=0)
    >>> X.shape, y.shape
    ((1000, 11), (1000,))
    >>> truth[X[:, 10] < 0][0].nonzero()
    (array([ 0,  1, 10]),)
    """
    key = name.lower()
    if key not in _FORMULAS and key not in _SWITCHED:
        raise ValueError(f"There is no data set {name!r}. Choose from {', '.join([*_FORMULAS, *_SWITCHED])}.")
    if n_features <= _SWITCH_COLUMN:
        raise ValueError(f"n_features must be at least {_SWITCH_COLUMN + 1}, not {n_features}.")
    if n_samples < 1:
        raise ValueError(f"n_samples must be at least 1, not {n_samples}.")

    rng = np.random.default_rng(random_state)
    X = rng.standard_normal((n_samples, n_features))
    truth = np.zeros(X.shape, dtype=bool)
    if key in _SWITCHED:
        truth[:, _SWITCH_COLUMN] = True
        first, second = _SWITCHED[key]
        negative = X[:, _SWITCH_COLUMN] < 0
        regimes = {first: negative, second: ~negative}
    else:
        regimes = {key: np.ones(n_samples, dtype=bool)}

    f = np.empty(n_samples)
    for regime, rows in regimes.items():
        formula, columns = _FORMULAS[regime]
        f[rows] = formula(*X[rows, columns].T)
        truth[rows, columns] = True
    y = (rng.logistic(size=n_samples) > f).astype(np.int64)
    return X, y, truth
