"""The default selector's time and memory. Times are CPU seconds on one thread.

    python -m bench.swar.speed [--only scaling] [--data FOLDER]

ratio: against IC-INVASE on Syn4. real: on real tables, beside LightGBM's 100 trees. scaling: at ten times the rows or
the columns, each size in a process of its own. Memory is the rise in its peak resident size during the fit (Linux).
"""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from scipy import sparse

import swar
from bench.common import SEEDS, megabytes, parser_for, print_table
from bench.swar.common import prepare
from bench.swar.real_tables import MATRICES, load

BUDGET = 50
DENSE_SIZES = [(10_000, 100), (100_000, 100), (10_000, 1_000)]
SPARSE_SIZES = [(10_000, 10_000), (100_000, 10_000), (10_000, 100_000), (100_000, 100_000)]
DENSITY = 0.001
RELEVANT_WORDS = 20


def seconds_to_fit(estimator, X, y) -> float:
    start = time.process_time()
    estimator.fit(X, y)
    return time.process_time() - start


def classifier(seed: int, **parameters) -> swar.InvaseClassifier:
    return swar.InvaseClassifier(random_state=seed, device="cpu", **parameters)


def against_the_paper() -> None:
    def seconds(recipe: str, seed: int) -> float:
        X, y, _ = swar.datasets.make_syn("syn4", *DENSE_SIZES[0], random_state=seed)
        return seconds_to_fit(classifier(seed, recipe=recipe), X, y)

    # The default runs before and after, so that a change in the machine's load shows in both.
    before = [seconds("fast", seed) for seed in SEEDS[:2]]
    paper = seconds("ic-invase", SEEDS[0])
    fast = statistics.mean(before + [seconds("fast", seed) for seed in SEEDS[2:]])
    print_table(["ic-invase", "fast", "Ratio"], [[f"{paper:.0f} s", f"{fast:.1f} s", f"{paper / fast:.0f}×"]])


def with_a_budget(folder: Path) -> Iterator[list[str]]:
    for name in MATRICES:
        X, y = load(folder, name)
        times = [
            statistics.median(seconds_to_fit(classifier(seed, n_features_to_select=size), X, y) for seed in SEEDS)
            for size in (10, BUDGET)
        ]
        times.append(seconds_to_fit(LGBMClassifier(n_jobs=1, verbose=-1), X, y))
        yield [name, *(f"{seconds:.2f} s" for seconds in times)]


def with_no_budget(folder: Path) -> Iterator[list[str]]:
    estimators = {
        "ames": swar.InvaseRegressor,
        "mlc_churn": swar.InvaseClassifier,
        "lending_club": swar.InvaseClassifier,
    }
    for name, estimator in estimators.items():
        X, y, _ = load(folder, name)
        times = [seconds_to_fit(estimator(random_state=seed, device="cpu"), X, y) for seed in SEEDS]
        yield [name, f"{statistics.median(times):.2f} s"]


def word_counts(n_rows: int, n_columns: int) -> tuple[sparse.csr_array, np.ndarray]:
    """The label is likelier where a row has any of the first few words."""
    rng = np.random.default_rng(SEEDS[0])
    X = sparse.random_array((n_rows, n_columns), density=DENSITY, format="csr", rng=rng)
    return X, rng.random(n_rows) < np.where(X[:, :RELEVANT_WORDS].sum(axis=1) > 0, 0.9, 0.2)


def measure(is_sparse: bool, size: tuple[int, int], budget: int | None) -> tuple[float, float, float]:
    prepare()
    X, y = word_counts(*size) if is_sparse else swar.datasets.make_syn("syn4", *size, random_state=SEEDS[0])[:2]
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident = megabytes("VmRSS")
    seconds = seconds_to_fit(classifier(SEEDS[0], n_features_to_select=budget), X, y)
    return seconds, megabytes("VmHWM") - resident, megabytes("VmHWM")


def scaling() -> Iterator[list[str]]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for is_sparse, sizes in ((False, DENSE_SIZES), (True, SPARSE_SIZES)):
            for size in sizes:
                row = ["{} {:,} × {:,}".format("Sparse" if is_sparse else "Dense", *size)]
                for budget in (BUDGET, None):
                    seconds, memory, peak = pool.submit(measure, is_sparse, size, budget).result()
                    row += [f"{seconds:.1f} s", f"{memory:,.0f} MB ({peak:,.0f} in all)"]
                yield row


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", choices=["ratio", "real", "scaling"])
    parser.add_argument("--data", type=Path, help="a folder that holds tables/")
    options = parser.parse_args()
    prepare()
    if options.only in (None, "ratio"):
        against_the_paper()
    if options.only in (None, "real") and options.data is not None:
        print_table(["Table", "10 columns", f"{BUDGET} columns", "LightGBM"], with_a_budget(options.data / "tables"))
        print_table(["Table", "No budget"], with_no_budget(options.data / "tables"))
    if options.only in (None, "scaling"):
        print_table(["Table", f"{BUDGET} columns", "Memory", "No budget", "Memory"], scaling())


if __name__ == "__main__":
    main()
