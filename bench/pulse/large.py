"""Logs beyond memory and on a cluster.  python -m bench.pulse.large [PART …]

It writes about 1 GB of Parquet files and 4 GB of scratch files under TMPDIR, and reads Linux's /proc.
"""

import multiprocessing
import resource
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import pulse
from bench.common import megabytes, run_parts
from bench.pulse.cluster import HORIZON, client_costs
from pulse.datasets import PlantedRule, planted_log

STEPS = 100_000_000
FILES = 10
CLUSTER_STEPS = 2**21  # and four times as many
CAP_BYTES = 1_500_000_000


def write_log(folder: Path, steps: int, n_rules: int = 12, with_level: bool = False) -> set[PlantedRule]:
    """A `level` is a number that tells something of the next target."""
    log = planted_log(steps, rules=n_rules)
    columns = log.columns()
    if with_level:
        columns["level"] = np.random.default_rng(0).normal(0.5 * np.roll(log.target, -1)).astype(np.float32)
    for number, rows in enumerate(np.array_split(np.arange(steps), FILES)):
        frame = pd.DataFrame({name: values[rows] for name, values in columns.items()})
        duckdb.from_df(frame).write_parquet(str(folder / f"part-{number}.parquet"))
    return log.rules


def fit_in_memory() -> tuple[list[pulse.Rule], float]:
    columns = planted_log(STEPS).columns()
    began = time.perf_counter()
    return pulse.CRF("y", HORIZON).fit(pulse.History(columns)).features_, time.perf_counter() - began


def fit_under_the_cap(path: Path, **keys: str) -> tuple[list[pulse.Rule], float, float]:
    """RLIMIT_DATA counts the heap and all other private writable memory, but no mapped file."""
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    samples = []
    began = time.perf_counter()

    def watch() -> None:
        while True:
            samples.append(megabytes("RssAnon"))
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    model = pulse.CRF("y", HORIZON, verbose=True).fit(pulse.History.read(path, **keys))
    return model.features_, time.perf_counter() - began, max(samples)


def beyond_memory() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        truth = pool.apply(write_log, (Path(name), STEPS))
        rules, seconds, peak = pool.apply(fit_under_the_cap, (Path(name),))
        found = len(truth & {frozenset(rule.conditions) for rule in rules})
        print(f"{STEPS:,} steps from disk: {seconds:.0f} s, {peak:.0f} MB private, {found} true rules of {len(rules)}")
        expected, seconds = pool.apply(fit_in_memory)
        print(f"In memory: {seconds:.0f} s. The same model: {rules == expected}")


if __name__ == "__main__":
    run_parts(__doc__, {"disk": beyond_memory, "cluster": partial(client_costs, write_log, CLUSTER_STEPS)})
