"""Reading text files, beside DuckDB.  python -m bench.pulse.reading [PART …]

`large` writes 1 GB of text and about as much in scratch files under TMPDIR, and reads Linux's /proc.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

import pulse
from bench.common import run_parts
from bench.pulse.large import HORIZON, fit_under_the_cap
from pulse.datasets import planted_log

ROWS = 1_000_000
KEYS = {"episode": "machine", "time": "time"}


def events(n_rows: int, seed: int = 0) -> pd.DataFrame:
    """500 machines, interleaved. The seed also picks the year."""
    rng = np.random.default_rng(seed)
    seconds = np.cumsum(rng.integers(1, 30, n_rows))
    return pd.DataFrame(
        {
            "machine": np.char.add("m", rng.integers(500, size=n_rows).astype(str)),
            "time": pd.Timestamp(2000 + seed, 1, 1) + pd.to_timedelta(seconds, "s"),
            "event": np.char.add("event ", rng.integers(30, size=n_rows).astype(str)),
            "code": rng.integers(10, size=n_rows),
            "load": rng.normal(1_500, 400, n_rows).round(2),
            "y": rng.integers(2, size=n_rows),
        }
    )


def best_seconds(*functions: Callable[[], object]) -> list[float]:
    """In turns, so that a noisy moment meets them alike."""
    return np.min([[timeit.timeit(function, number=1) for function in functions] for _ in range(5)], axis=0).tolist()


def bare_read(path: Path, n_threads: int, **options: str) -> pd.DataFrame:
    with duckdb.connect(config={"threads": n_threads}) as database:
        return database.read_csv(str(path), **options).df()


def speed() -> None:
    with tempfile.TemporaryDirectory() as name:
        planted, plain, european = (Path(name, f"{each}.csv") for each in ("planted", "events", "european"))
        pd.DataFrame(planted_log(ROWS).columns()).to_csv(planted, index=False)
        events(ROWS).to_csv(plain, index=False)
        events(ROWS).to_csv(european, index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M:%S")
        told = {"decimal": ",", "timestamp_format": "%d/%m/%Y %H:%M:%S"}  # or DuckDB would leave those as text
        for n_threads in (1, 2):
            pa.set_cpu_count(n_threads)
            for path, keys, options in ((planted, {}, {}), (plain, KEYS, {}), (european, KEYS, told)):
                bare, ours = best_seconds(
                    partial(bare_read, path, n_threads, **options), partial(pulse.History.read, path, **keys)
                )
                print(f"{path.stem}, {n_threads} threads: {ours:.2f} s, DuckDB {bare:.2f} s, {ours / bare:.2f}x")
        command = [sys.executable, "-m", "pulse", "discover", planted, "--target", "y", "--horizon", str(HORIZON)]
        (seconds,) = best_seconds(
            partial(subprocess.run, [*command, "--threads", "1"], check=True, capture_output=True)
        )
        print(f"pulse discover on {planted.name}, from start to exit: {seconds:.2f} s")


def write_planted(path: Path, n_millions: int) -> None:
    pd.DataFrame(planted_log(n_millions * ROWS).columns()).to_csv(path, index=False)


def write_events(path: Path, n_millions: int) -> None:
    with path.open("w") as file:
        for year in range(n_millions):
            if path.suffix == ".csv":
                events(ROWS, year).to_csv(file, index=False, header=not year)
            else:
                events(ROWS, year).to_json(file, orient="records", lines=True, date_format="iso")


def large() -> None:
    logs = [
        ("planted.csv", write_planted, 24, {}),
        ("events.csv", write_events, 23, KEYS),
        ("events.jsonl", write_events, 10, KEYS),
    ]
    for file, write, n_millions, keys in logs:
        with (
            tempfile.TemporaryDirectory() as name,
            multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
        ):
            path = Path(name, file)
            pool.apply(write, (path, n_millions))
            rules, seconds, peak = pool.apply(fit_under_the_cap, (path,), keys)
            size = f"{n_millions} million rows, {path.stat().st_size / 1e9:.2f} GB"
            print(f"{file}, {size}: read and fitted in {seconds:.0f} s, {peak:.0f} MB private, {len(rules)} rules")


if __name__ == "__main__":
    run_parts(__doc__, {"speed": speed, "large": large})
