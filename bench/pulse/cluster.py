"""What a fit on a cluster costs its client, as the log grows. `bench.pulse.large` runs it."""

import multiprocessing
import os
import socket
import statistics
import struct
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from distributed import Client, LocalCluster

import pulse
from bench.common import megabytes
from pulse._execution.cluster import ClusterWorkers

N_WORKERS = 2
HORIZON = 16
MODELS = {"12 rules": (12, {}), "100 rules": (100, {}), "12 rules and a scalar": (12, {"scalars": "level"})}


class Costs(NamedTuple):
    n_rules: int
    reading_seconds: float
    seconds: float
    traffic_mb: float
    memory_mb: float
    n_passes: int
    n_round_trips: int
    n_tasks: int


def own_traffic() -> int:
    """The bytes that this process has sent and received on its open connections, by Linux's `tcp_info`."""
    n_bytes = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        if descriptor.is_socket():
            with socket.socket(fileno=os.dup(int(descriptor.name))) as connection:
                if connection.family == socket.AF_INET and connection.type == socket.SOCK_STREAM:
                    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
                    n_bytes += sum(struct.unpack_from("QQ", info, 120))  # bytes_acked and bytes_received
    return n_bytes


def fit(address: str, folder: Path, settings: dict[str, Any]) -> Costs:
    """In a process that has only the client. Reading ends with the first pass that is not over the files."""
    pulse.CRF("y", HORIZON).fit(pulse.History(pulse.datasets.planted_log(20_000).columns()))  # loads the code
    tasks_by_pass: list[int] = []
    n_round_trips = 0
    reading_ended = 0.0
    with Client(address) as client:
        get, gather = client.get, client.gather

        def counted_get(graph: dict[str, Any], *arguments: Any, **options: Any) -> Any:
            nonlocal reading_ended
            if not reading_ended and next(iter(graph)).startswith("pulse-hold"):
                reading_ended = time.perf_counter()
            tasks_by_pass.append(len(graph))
            return get(graph, *arguments, **options)

        def counted_gather(*arguments: Any, **options: Any) -> Any:
            nonlocal n_round_trips
            n_round_trips += 1
            return gather(*arguments, **options)

        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        memory = megabytes("VmRSS")
        traffic = own_traffic()
        began = time.perf_counter()
        with mock.patch.multiple(client, get=counted_get, gather=counted_gather):
            model = pulse.CRF("y", HORIZON, client=client, **settings).fit(pulse.History.read(folder, in_memory=False))
        return Costs(
            len(model.features_),
            reading_ended - began,
            time.perf_counter() - began,
            (own_traffic() - traffic) / 1e6,
            megabytes("VmHWM") - memory,
            len(tasks_by_pass),
            n_round_trips,
            sum(tasks_by_pass),
        )


def round_trip(address: str) -> float:
    """The seconds of a sum that takes no work."""
    with Client(address) as client:
        workers = ClusterWorkers(client, 1, None)
        held = workers.hold([np.ones(100)] * 64)
        seconds = []
        for _ in range(200):
            began = time.perf_counter()
            workers.total(np.copy, held)
            seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def client_costs(write_log: Callable[..., object], steps: int) -> None:
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60, "memory_limit": 0}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=N_WORKERS, threads_per_worker=1, **local) as cluster,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        seconds = pool.apply(round_trip, (cluster.scheduler_address,))
        print(f"A round trip to {N_WORKERS} workers: {seconds * 1e3:.0f} ms")
        for label, (n_rules, settings) in MODELS.items():
            print(label)
            costs = []
            for size in (steps, 4 * steps):
                with tempfile.TemporaryDirectory() as name:
                    pool.apply(write_log, (Path(name), size, n_rules, bool(settings)))
                    costs.append(pool.apply(fit, (cluster.scheduler_address, Path(name), settings)))
                print(f"  {size:,} steps: {in_words(costs[-1])}", flush=True)
            small, large = costs
            traffic, memory = large.traffic_mb / small.traffic_mb, large.memory_mb / small.memory_mb
            print(f"  At four times the steps: {traffic:.2f}x the traffic, {memory:.2f}x the memory")


def in_words(costs: Costs) -> str:
    return (
        f"{costs.n_rules} rules in {costs.seconds:.1f} s, {costs.reading_seconds:.1f} s of it reading; "
        f"the client's traffic {costs.traffic_mb:.1f} MB, and peak memory {costs.memory_mb:.0f} MB; "
        f"{costs.n_passes} passes of {costs.n_tasks / costs.n_passes:.1f} tasks, {costs.n_round_trips} round trips"
    )
