"""On a real cluster of worker processes, on loopback."""

import os
import shlex
import signal
import socket

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import pulse
from pulse._cli import scheduler
from pulse._data import chunk
from tests.pulse.logs import local_cluster, mixed_log, write_parquet
from tests.pulse.slow_conditions import MEANINGS, random_log

# Dask leaves sockets of a killed worker to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


class KillsAWorker(pulse.AllLags):
    def __init__(self, client):
        vars(self).update(client=client, killed=[])

    def expand(self, kept, basis):
        if kept and not self.killed:
            holder = max(held := self.client.has_what(), key=lambda worker: len(held[worker]))
            self.killed.append(self.client.run(os.getpid, workers=[holder])[holder])
            os.kill(self.killed[0], signal.SIGKILL)
        return super().expand(kept, basis)


def assert_event_time_is_as_here(client, folder, monkeypatch):
    """With shards made small, so that an episode runs across two chunks."""
    monkeypatch.setattr(chunk, "SHARD_STEPS", 64)
    client.run(setattr, chunk, "SHARD_STEPS", 64)
    log = random_log(MEANINGS["duration on a clock"], (530, 1, 40))
    whole = log.in_memory()
    stored = log.on_disk(folder)
    left_out = ["level", "amount", "rare"]
    here = pulse.CRF("state=fail", "3min", exclude=left_out, max_order=1).fit(whole)
    there = pulse.CRF("state=fail", "3min", exclude=left_out, max_order=1, client=client).fit(stored)
    assert here.features_
    assert there.features_ == here.features_
    edges = pulse.graph(whole, "3min", exclude=left_out)
    assert len(edges)
    pd.testing.assert_frame_equal(pulse.graph(stored, "3min", exclude=left_out, client=client), edges)


def test_a_cluster_gives_the_same_model_even_if_a_worker_dies(run_pulse, tmp_path, monkeypatch):
    """One test, since workers take seconds to start."""
    log = pulse.datasets.planted_log(2_200_000, channels=3, horizon=3, rules=3)  # three chunks
    write_parquet(log.columns(), tmp_path / "planted.parquet")
    write_parquet(mixed_log(), tmp_path / "mixed.parquet")
    expected = pulse.CRF("y", 3).fit(pulse.History(log.columns()))
    with local_cluster(tmp_path, n_workers=2) as workers, Client(workers) as client:
        stored = pulse.History.read(tmp_path / "planted.parquet", in_memory=False)
        model = pulse.CRF("y", 3, client=client, expansion=(killer := KillsAWorker(client))).fit(stored)
        assert killer.killed
        assert {frozenset(rule.conditions) for rule in model.features_} == log.rules
        assert (model.features_, model.rounds_) == (expected.features_, expected.rounds_)

        small = pulse.History(mixed_log(), "case", "time")
        here, there = (pulse.Regressor("amount", 3, l1=0.05, client=each).fit(small) for each in (None, client))
        np.testing.assert_array_equal(there.predict(small), here.predict(small))

        options = shlex.split("discover mixed.parquet --target y --horizon 4 --episode case --time time")
        assert run_pulse(*options, "--scheduler", workers.scheduler_address)[:2] == (0, run_pulse(*options)[1])

        assert_event_time_is_as_here(client, tmp_path, monkeypatch)


def test_a_scheduler_that_drops_the_work_is_named(tmp_path):
    with (
        local_cluster(tmp_path, n_workers=0) as empty,
        pytest.raises(OSError, match=r"The scheduler at .* has stopped"),
        scheduler.connect(empty.scheduler_address) as client,
    ):
        waiting = client.submit(abs, -1)
        waiting.cancel()
        waiting.result()


def test_an_unreachable_scheduler_is_named(run_pulse, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "CONNECT_SECONDS", 0.5)
    write_parquet(mixed_log(), tmp_path / "log.parquet")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, _, err = run_pulse("discover", "log.parquet", "--target", "y", "--horizon", "2", "--scheduler", address)
    assert status == 1
    assert err.startswith(f"Error: Cannot reach a Dask scheduler at {address}")
