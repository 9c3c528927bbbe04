"""How often the default keeps nothing of a table that tells nothing about its target.

python -m bench.swar.noise [--tables 30] [--first-seed 101]
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

import swar
from bench.common import SEEDS, parser_for, print_table
from bench.swar.common import prepare

Noise = tuple[object, np.ndarray, np.ndarray | None]  # X, y and the groups


def rare_class(rng, n_rows: int) -> np.ndarray:
    return rng.random(n_rows) < 0.05


def categories(rng) -> Noise:
    shares = 1 / np.arange(1, 61) ** 1.5
    X = pd.DataFrame(rng.choice(60, (5_000, 15), p=shares / shares.sum())).astype("category")
    return X, rare_class(rng, 5_000), None


def panel(rng, classification: bool) -> Noise:
    """500 people with 8 rows each. The target and half of the columns follow the person."""
    person = np.repeat(np.arange(500), 8)
    constant = np.c_[rng.normal(size=(500, 5)), rng.random((500, 5)) < 0.05][person]
    y = rng.normal(size=500)[person] + 0.5 * rng.normal(size=len(person))
    return np.c_[constant, rng.normal(size=(len(person), 10))], y > 1.5 if classification else y, person


TABLES: dict[str, Callable[[np.random.Generator], Noise]] = {
    "Normal, 1,000 × 40": lambda rng: (rng.normal(size=(1_000, 40)), rng.normal(size=1_000), None),
    "Normal, 100 × 2,000, two classes": lambda rng: (rng.normal(size=(100, 2_000)), rng.random(100) < 0.5, None),
    "Flags on 0.5% of 10,000 × 30, a rare class": lambda rng: (
        rng.random((10_000, 30)) < 0.005,
        rare_class(rng, 10_000),
        None,
    ),
    "Counts with mean 0.02, 5,000 × 50, a rare class": lambda rng: (
        rng.negative_binomial(0.05, 0.7, (5_000, 50)),
        rare_class(rng, 5_000),
        None,
    ),
    "60 categories, 5,000 × 15, a rare class": categories,
    "Sparse, 2,000 × 3,000, a rare class": lambda rng: (
        sparse.random_array((2_000, 3_000), density=0.005, rng=rng),
        rare_class(rng, 2_000),
        None,
    ),
    "Groups of 8 rows, 4,000 × 20, numeric": lambda rng: panel(rng, classification=False),
    "Groups of 8 rows, 4,000 × 20, a rare class": lambda rng: panel(rng, classification=True),
}


def rows(seeds: range) -> Iterator[list[str]]:
    for name, make in TABLES.items():
        n_empty = 0
        for seed in seeds:
            X, y, groups = make(np.random.default_rng(seed))
            estimator = swar.InvaseClassifier if y.dtype == bool else swar.InvaseRegressor
            n_empty += not estimator(random_state=seed, device="cpu").fit(X, y, groups=groups).get_support().any()
        yield [name, f"{n_empty} of {len(seeds)}"]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--tables", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=SEEDS[0])
    options = parser.parse_args()
    prepare()
    print_table(["Noise", "Empty selections"], rows(range(options.first_seed, options.first_seed + options.tables)))


if __name__ == "__main__":
    main()
