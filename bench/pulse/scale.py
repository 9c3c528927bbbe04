"""How a fit's time and memory grow, and where the time goes.  python -m bench.pulse.scale [PART …]

Each fit has a process of its own, so that its peak memory is its own. Memory is read from Linux's /proc.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa

import pulse
from bench.common import megabytes, run_parts
from bench.pulse.workloads import Workload, planted, rare_events, with_rules
from pulse._shards import bit_parts
from swar._kernels import simd


def fifty_classes() -> Workload:
    rng = np.random.default_rng(0)
    return with_rules(rng.integers(5, size=(1_000_000, 10)), rng, -2, 50)


STANDARD = partial(planted, 1_000_000, 0)
TENFOLD = {
    "planted_log(1_000_000)": STANDARD,
    "10 times the steps": partial(planted, 10_000_000, 0),
    "10 times the channels": partial(STANDARD, channels=200),
    "10 times the horizon": partial(STANDARD, horizon=160),
    "10 times the symbols": partial(STANDARD, symbols=80),
}
HARD = {
    "100 rules": partial(STANDARD, rules=100),
    "50 classes": fifty_classes,
    "1,000 rare kinds, horizon 200": partial(rare_events, 1_000_000, 1_000, 200, 0),
}


def measure(make: Callable[[], Workload], n_threads: int = 1) -> tuple[float, float, int, int, int]:
    """Seconds, peak megabytes, and the numbers of true rules found, of true rules and of features."""
    columns, horizon, rules = make()
    pa.set_cpu_count(n_threads)  # for `History`, which OMP_NUM_THREADS would hold to one
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of making the log
    before = megabytes("VmRSS")
    began = time.perf_counter()
    model = pulse.CRF("y", horizon, n_threads=n_threads).fit(pulse.History(columns))
    seconds = time.perf_counter() - began
    found = {frozenset(rule.conditions) for rule in model.features_}
    return seconds, megabytes("VmHWM") - before, len(found & rules), len(rules), len(model.features_)


def apart(make: Callable[[], Workload], n_threads: int = 1, repeats: int = 3) -> list[float]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        results = [pool.apply(measure, (make, n_threads)) for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


def shapes(workloads: dict[str, Callable[[], Workload]]) -> None:
    for label, make in workloads.items():
        seconds, memory, found, true, features = apart(make)
        print(
            f"{label:<32}{seconds:6.2f} s{memory:6.0f} MB   {found} of {true} rules in {features} features", flush=True
        )


def two_fits(n_threads: int) -> list[float]:
    """The first fit of a process also pays for the system to hand it memory."""
    workload = TENFOLD["10 times the steps"]()
    return [measure(lambda: workload, n_threads)[0] for _ in range(2)]


def threads() -> None:
    with multiprocessing.get_context("spawn").Pool(2, maxtasksperchild=1) as pool:
        turns = [
            [pool.apply(two_fits, (1,)), pool.apply(two_fits, (2,)), np.mean(pool.map(two_fits, [1, 1]), axis=0)]
            for _ in range(7)
        ]
    for label, one, two, side_by_side in zip(["first", "second"], *np.median(turns, axis=0), strict=True):
        print(f"10,000,000 steps, {label} fit: {one:.2f} s on one thread, {two:.2f} s on two, {one / two:.2f}x")
        print(f"  the machine's ceiling, from two separate processes at once: {2 * one / side_by_side:.2f}x")


def kernel() -> None:
    """A cell update is what a plain histogram does once for each row of a parent, lag and channel."""
    columns, horizon, _ = STANDARD()
    original = bit_parts.candidate_sums
    calls = []

    def timed(shard, among, starts, slots, *rest):
        began = time.perf_counter()
        table = original(shard, among, starts, slots, *rest)
        calls.append((time.perf_counter() - began, partial(shard.fingerprint, starts, slots, among, 0)))
        return table

    for path in reversed(simd.available()):
        simd.use(path)
        runs = []
        for _ in range(5):
            calls.clear()
            with mock.patch.object(bit_parts, "candidate_sums", timed):
                began = time.perf_counter()
                pulse.CRF("y", horizon, n_threads=1).fit(pulse.History(columns))
                runs.append((time.perf_counter() - began, sum(seconds for seconds, _ in calls)))
        (whole, counting) = sorted(runs)[2]
        rows = sum(int(supports()[:, 0].sum()) for _, supports in calls)
        rate = rows * horizon * len(columns) / counting
        print(
            f"{path:<10}{whole:.2f} s, {counting / whole:.0%} of it counting, {rate / 1e9:.1f} G cell updates a second"
        )


if __name__ == "__main__":
    parts = {"kernel": kernel, "threads": threads, "tenfold": partial(shapes, TENFOLD), "hard": partial(shapes, HARD)}
    run_parts(__doc__, parts)
