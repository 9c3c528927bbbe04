"""On real clusters, on loopback."""

import copy
import os
import pickle
import re
import shlex
import signal
import socket
import sys

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.base import clone

import pulse
from pulse._cli import scheduler
from pulse._data import chunk
from pulse._execution import cluster, connection, release
from pulse._execution.cluster import ClusterWorkers
from pulse._execution.workers import Workers
from tests.pulse.logs import found, local_cluster, mixed_log, write_parquet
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


def assert_other_releases_are_refused(client):
    """Before any work, and when a worker gets its first task later. This spoils a worker."""
    workers = ClusterWorkers(client, 1, None)
    address, worker = min(client.scheduler_info()["workers"].items())
    named = re.escape(f"The worker {worker['name']!r} at {address} has")
    client.run(setattr, release, "release", lambda: "swar-pulse 0.0.1", workers=[address])
    with pytest.raises(OSError, match=f"{named} swar-pulse 0.0.1, but the client has swar-pulse"):
        workers.total(abs, [1, 2])
    client.run(lambda: sys.modules.update({"pulse._execution.release": None}), workers=[address])
    with pytest.raises(OSError, match=f"{named} no swar-pulse"):
        ClusterWorkers(client, 1, None)


@pytest.mark.no_cover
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
        assert_other_releases_are_refused(client)


class Bracketed(str):
    """A sum that shows its order."""

    __slots__ = ()

    def __add__(self, other):
        return Bracketed(f"({self}+{other})")


def stop_workers(local):
    for worker in local.workers.values():
        local.sync(worker.close)


def test_tasks_follow_the_workers_and_sums_keep_their_order_on_any_of_them(tmp_path, monkeypatch):
    with local_cluster(tmp_path, n_workers=3, processes=False) as local, Client(local) as client:
        workers = ClusterWorkers(client, 1, None)
        n_tasks = set()
        for n_shards in (1, 5, 70, 600):
            numbers = list(range(n_shards))
            held = workers.hold(numbers)
            expected = Workers(1).total(Bracketed, numbers)
            assert workers.map(max, workers.hold_earlier_sums(held, 0), numbers)[-1] == max(
                sum(numbers[:-1]), n_shards - 1
            )
            n_before = local.scheduler.n_tasks
            assert list(workers.totals([Bracketed, abs], held)) == [expected, sum(numbers)]
            n_tasks.add(local.scheduler.n_tasks - n_before)
        assert n_tasks == {1, 4}
        monkeypatch.setattr(cluster, "SHARES_PER_JOIN", 2)
        assert workers.total(Bracketed, held) == expected

        monkeypatch.setattr(connection, "POLL_SECONDS", 0.05)
        stop_workers(local)
        local.scale(4)  # a new one takes over
        assert workers.total(Bracketed, held) == expected


class StopsAllWorkers(pulse.AllLags):
    """Once a round is written."""

    def __init__(self, local, path):
        vars(self).update(local=local, path=path)

    def expand(self, kept, basis):
        if self.path.exists():
            stop_workers(self.local)
        return super().expand(kept, basis)


def test_a_fit_resumes_after_losing_all_workers_and_its_model_outlives_the_cluster(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(connection, "WAIT_SECONDS", 0.1)
    monkeypatch.setattr(connection, "POLL_SECONDS", 0.05)
    write_parquet(mixed_log()[["word", "level", "y"]], tmp_path / "log.parquet")
    stored = pulse.History.read(tmp_path / "log.parquet", in_memory=False)
    path = tmp_path / "checkpoint"
    with (
        local_cluster(tmp_path, n_workers=1, processes=False) as local,
        Client(local) as client,
        pytest.raises(OSError, match=r"The cluster has had no worker for 0\.1 seconds"),
    ):
        pulse.CRF("y", 4, client=client, expansion=StopsAllWorkers(local, path)).fit(stored, checkpoint=path)

    with local_cluster(tmp_path, n_workers=1, processes=False) as local, Client(local) as client:
        model = pulse.CRF("y", 4, client=client, verbose=True).fit(stored, checkpoint=path)
        assert "resuming from" in capsys.readouterr().err
        assert found(model) == found(pulse.CRF("y", 4).fit(stored))
        expected = model.predict_proba(stored)
        assert [each(model).client for each in (clone, copy.copy, copy.deepcopy)] == [client] * 3
        unpickled = pickle.loads(pickle.dumps(model))
    assert unpickled.client is None
    model.save(tmp_path / "model")
    for each in (
        model,
        unpickled,
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
        pulse.load(tmp_path / "model"),
    ):
        np.testing.assert_array_equal(each.predict_proba(stored), expected)
    with pytest.raises(ValueError, match="The client is closed"):
        clone(model).fit(stored)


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
