"""The default against IC-INVASE on Syn4, and how its time and memory grow. Times are CPU seconds on one thread.

    python -m bench.swar.speed [--only scaling]

Each size runs in a process of its own. Memory is the rise in its peak resident size during the fit (Linux).
"""

import re
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import swar
from bench.common import SEEDS, parser_for, print_table
from bench.swar.common import prepare

SIZES = [(10_000, 100), (100_000, 100), (10_000, 1_000)]


def time_fit(X, y, recipe: str, seed: int) -> float:
    start = time.process_time()
    swar.InvaseClassifier(recipe, random_state=seed, device="cpu").fit(X, y)
    return time.process_time() - start


def against_the_paper() -> None:
    def seconds(recipe: str, seed: int) -> float:
        X, y, _ = swar.datasets.make_syn("syn4", *SIZES[0], random_state=seed)
        return time_fit(X, y, recipe, seed)

    prepare()
    # The default runs before and after, so that a change in the machine's load shows in both.
    before = [seconds("fast", seed) for seed in SEEDS[:2]]
    paper = seconds("ic-invase", SEEDS[0])
    fast = statistics.mean(before + [seconds("fast", seed) for seed in SEEDS[2:]])
    print_table(["ic-invase", "fast", "Ratio"], [[f"{paper:.0f} s", f"{fast:.1f} s", f"{paper / fast:.0f}×"]])


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(n_rows: int, n_columns: int) -> tuple[float, float]:
    prepare()
    X, y, _ = swar.datasets.make_syn("syn4", n_rows, n_columns, random_state=SEEDS[0])
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident = megabytes("VmRSS")
    return time_fit(X, y, "fast", SEEDS[0]), megabytes("VmHWM") - resident


def scaling() -> Iterator[list[str]]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = [pool.submit(measure, *size).result() for size in SIZES]
    for (n_rows, n_columns), (seconds, memory) in zip(SIZES, results, strict=True):
        growth = seconds / results[0][0], memory / results[0][1]
        yield [
            f"{n_rows:,} × {n_columns:,}",
            f"{seconds:.1f} s ({growth[0]:.1f}×)",
            f"{memory:.0f} MB ({growth[1]:.1f}×)",
        ]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", choices=["ratio", "scaling"])
    only = parser.parse_args().only
    if only != "scaling":
        against_the_paper()
    if only != "ratio":
        print_table(["Rows × columns", "Fit", "Memory"], scaling())


if __name__ == "__main__":
    main()
