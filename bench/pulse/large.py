"""Logs beyond memory and on a cluster.  python -m bench.pulse.large [PART …]

It writes about 1 GB of Parquet files and 4 GB of scratch files under TMPDIR, and reads Linux's /proc.
"""

import multiprocessing
import resource
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import pulse
from bench.common import megabytes, run_parts
from pulse.datasets import PlantedRule, planted_log

STEPS = 100_000_000
FILES = 10
HORIZON = 16
CAP_BYTES = 1_500_000_000


def write_log(folder: Path, steps: int) -> set[PlantedRule]:
    log = planted_log(steps)
    for number, rows in enumerate(np.array_split(np.arange(steps), FILES)):
        frame = pd.DataFrame({name: values[rows] for name, values in log.columns().items()})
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


def loopback_bytes() -> int:
    """All traffic between client, scheduler and workers, on every hop."""
    line = next(line for line in Path("/proc/net/dev").read_text().splitlines() if line.strip().startswith("lo:"))
    return int(line.split(":")[1].split()[0])


def traffic(folder: Path, cluster: LocalCluster, client: Client) -> None:
    marks = []
    with mock.patch.object(client, "gather", wraps=client.gather) as gather:

        def mark(_: object = None) -> None:
            marks.append([time.perf_counter(), loopback_bytes() / 1e6, gather.call_count, cluster.scheduler.n_tasks])

        class Marked(pulse.CRFObjective):
            def prepare(self, history: pulse.History) -> pulse.Basis:
                basis = super().prepare(history)
                mark()
                return basis

        mark()
        history = pulse.History.read(folder, in_memory=False)
        pulse.discover(history, pulse.AllLags(), Marked("y", HORIZON, client=client), on_round=mark)
    print(f"{len(history):,} steps")
    for number, figures in enumerate(np.diff(marks, axis=0)):
        stage = f"round {number}" if number else "reading"
        print("  {}: {:.1f} s, {:.1f} MB, {:.0f} round trips, {:.0f} tasks".format(stage, *figures), flush=True)


def on_a_cluster() -> None:
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        for chunks in (8, 32):
            with tempfile.TemporaryDirectory() as name:
                write_log(Path(name), chunks * 2**20)
                traffic(Path(name), cluster, client)
        began = time.perf_counter()
        client.gather(client.map(abs, range(5_000)))
        print(f"Empty tasks: {5_000 / (time.perf_counter() - began):,.0f} a second")


if __name__ == "__main__":
    run_parts(__doc__, {"disk": beyond_memory, "cluster": on_a_cluster})
