"""`pulse.graph` against PCMCI and LightGBM, on one thread.  python -m bench.pulse.graphs [--data FOLDER]

The folder holds returns/ and alarms/, which docs/results/event-logs.md describes. Without it, only simulated networks
are run. F1 is of all edges, a node's to itself included. PCMCI's level and bins are chosen with the truth in hand.
"""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

import pulse
from bench.common import SEEDS, megabytes, parser_for
from bench.pulse.graph_peers import Pairs, binned, boost_each_kind, f1, pcmci_at_best_level, window_counts
from bench.pulse.hawkes import hawkes_network

NETWORKS = {
    "exponential delays": {"bumps": 0},
    "delayed bumps, self-exciting": {"bumps": 1, "self_exciting": 0.5},
    "weak edges, few events": {"offspring": (0.05, 0.3), "spontaneous": 20, "self_exciting": 0.5},
    "dense": {"n_edges": 24, "self_exciting": 0.25},
}
# Small, since PCMCI's time grows with the bins and with the square of the kinds.
EACH_NETWORK = {"n_kinds": 8, "n_edges": 12, "n_devices": 5, "duration": 14_400, "spontaneous": 60, "delays": (5, 120)}
HAWKES_HORIZON = "4min"  # twice the longest mean delay
BINNINGS = [(20, 7), (50, 3), (120, 2)]  # seconds a bin, and PCMCI's horizon in bins


def pairs_of(edges: pd.DataFrame, prefix: str = "") -> Pairs:
    return {(prefix + source, prefix + target) for source, target in edges[["source", "target"]].to_numpy()}


def pulse_in_words(make_history: Callable[[], pulse.History], horizon: int | str, truth: Pairs) -> str:
    began = time.process_time()
    edges = pulse.graph(make_history(), horizon=horizon, n_threads=1)
    seconds = time.process_time() - began
    best = max(f1(pairs_of(edges.head(count)), truth) for count in range(len(edges) + 1))  # as PCMCI is judged
    return f"pulse: F1 {f1(pairs_of(edges), truth):.3f} in {seconds:.2f} s; {best:.3f} if cut at the best strength"


def returns(folder: Path) -> None:
    series = pd.read_csv(folder / "returns.csv.gz")
    truth = pairs_of(pd.read_csv(folder / "edges.csv"))
    for horizon in (1, 3, 5):
        print(f"returns, horizon {horizon}")
        peer = pcmci_at_best_level([series], horizon, truth)
        print(f"  PCMCI: F1 {peer.f1:.3f} in {peer.seconds:.1f} s, at level {peer.level:.1g}")
        print(" ", pulse_in_words(lambda: pulse.History(series), horizon, truth), flush=True)


def hawkes(name: str, seed: int) -> None:
    events, edges = hawkes_network(seed, **EACH_NETWORK | NETWORKS[name])
    print(f"Hawkes, {name}: {len(events):,} events")
    peers = {width: pcmci_at_best_level(binned(events, width), lags, pairs_of(edges)) for width, lags in BINNINGS}
    width = max(peers, key=lambda width: (peers[width].f1, -peers[width].seconds))
    peer = peers[width]
    print(f"  PCMCI: F1 {peer.f1:.3f} in {peer.seconds:.1f} s, at level {peer.level:.1g}, with bins of {width} s")
    log = events.assign(time=pd.to_datetime(events["time"], unit="s"))
    truth = pairs_of(edges, "event=")
    print(" ", pulse_in_words(lambda: pulse.History(log, "device", "time", step="1s"), HAWKES_HORIZON, truth))


def alarms_by_pulse(path: Path) -> str:
    began = time.process_time()
    history = pulse.History.read(path, ["alarm_id"], "device_id", "start_timestamp", "1s", time_unit="s")
    edges = pulse.graph(history, horizon="1h", n_threads=1)
    return f"pulse: {len(edges)} edges in {time.process_time() - began:.1f} s"


def alarms_by_lightgbm(path: Path) -> str:
    began = time.process_time()
    log = pd.read_csv(path)
    devices = pd.factorize(log["device_id"])[0]
    table = window_counts(devices, log["start_timestamp"].to_numpy(), pd.factorize(log["alarm_id"])[0])
    built = time.process_time()
    boost_each_kind(table)
    fitting = time.process_time() - built
    return f"LightGBM: {len(table.weights):,} distinct rows built in {built - began:.1f} s, fitted in {fitting:.1f} s"


def with_peak_memory(method: Callable[[Path], str], path: Path) -> str:
    with threadpool_limits(1):
        return f"{method(path)}, {megabytes('VmHWM'):.0f} MB at the peak"


def alarms(path: Path) -> None:
    print("alarms, all 24 kinds, steps of 1 s, horizon 1 h")
    for method in (alarms_by_lightgbm, alarms_by_pulse):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:  # so that its peak is its own
            print(" ", process.submit(with_peak_memory, method, path).result(), flush=True)


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--data", type=Path)
    folder = parser.parse_args().data
    with threadpool_limits(1):
        for name, seed in zip(NETWORKS, SEEDS, strict=False):
            hawkes(name, seed)
        if folder:
            returns(folder / "returns")
            alarms(folder / "alarms" / "alarms.csv")
        else:
            print("Real data skipped: run `make bench DATA=folder` with returns/ and alarms/ in it.")
