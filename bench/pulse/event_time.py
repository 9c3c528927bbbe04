"""Horizons as durations, on one thread.  python -m bench.pulse.event_time [PART ...]"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import pulse
from bench.common import SEEDS, megabytes, print_table, run_parts
from bench.pulse.shapes import quiet_fleet
from bench.pulse.timed_logs import PLANTED, is_recovered, planted_history

N_NOISE_LOGS = 100


def fit_quiet_fleet(events: int, step: str) -> tuple[int, float, float]:
    """The steps, the median seconds of three logs from their columns to the model, and the peak in MB."""
    seconds = []
    for seed in SEEDS[:3]:
        columns = quiet_fleet(np.random.default_rng(seed), events)
        began = time.process_time()
        history = pulse.History(columns, "device", "time", step=step)
        pulse.CRF("event=A", "1D", n_threads=1).fit(history)
        seconds.append(time.process_time() - began)
    return len(history), float(np.median(seconds)), megabytes("VmHWM")


def scale() -> None:
    rows = []
    for events, step in [(200_000, "1s"), (200_000, "100ms"), (2_000_000, "1s")]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:  # so that its peak is its own
            rows.append((events, step, *process.submit(fit_quiet_fleet, events, step).result()))
    first_seconds = rows[0][3]
    print_table(
        ["Events", "Step", "Steps", "Seconds", "Times the first", "Peak MB"],
        (
            [f"{events:,}", step, f"{steps:.2g}", f"{seconds:.2f}", f"{seconds / first_seconds:.2f}", f"{peak:.0f}"]
            for events, step, steps, seconds, peak in rows
        ),
    )


def recovery() -> None:
    def row(name: str) -> list[str]:
        planted = PLANTED[name]
        model = pulse.CRF("failure=down", planted.horizon, n_threads=1)
        found = [is_recovered(planted, model.fit(planted_history(seed, planted)).features_) for seed in SEEDS]
        return [name, f"{sum(found)} of {len(found)}"]

    print_table(["Planted", "Back as one rule"], map(row, PLANTED))


def noise() -> None:
    n_with_rules = 0
    n_with_edges = 0
    for seed in range(SEEDS[0], SEEDS[0] + N_NOISE_LOGS):
        history = pulse.History(quiet_fleet(np.random.default_rng(seed), 10_000, 200), "device", "time", step="1s")
        n_with_rules += bool(pulse.CRF("event=A", "30D", n_threads=1).fit(history).features_)
        n_with_edges += not pulse.graph(history, "30D", n_threads=1).empty
    print(f"\nOf {N_NOISE_LOGS} logs of noise, {n_with_rules} have a rule, and {n_with_edges} an edge.")


if __name__ == "__main__":
    run_parts(__doc__, {"scale": scale, "recovery": recovery, "noise": noise})
