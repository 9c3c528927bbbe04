"""From raw columns to a fitted model, side by side on one thread.  python -m bench.pulse.speed

Each fit has a process of its own, so that its peak memory is its own. Memory is read from Linux's /proc.
"""

import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lightgbm
import numpy as np
from scipy import special

import pulse
from bench.common import megabytes
from bench.pulse import boosting, scipy_pulse
from pulse.datasets import PlantedLog, planted_log
from swar._kernels import simd

STEPS = 1_000_000
HELD_OUT = 200_000
HORIZON = 16

Predictor = Callable[[PlantedLog], np.ndarray] | None  # the chance of a 1 at each step from HORIZON on


def fit_pulse(log: PlantedLog) -> Predictor:
    model = pulse.CRF("y", HORIZON, n_threads=1).fit(pulse.History(log.columns()))
    return lambda later: model.predict_proba(pulse.History(later.columns()))[HORIZON:, 1]


def fit_scipy(log: PlantedLog) -> Predictor:
    scipy_pulse.discover(log.codes, log.target, symbols=8, horizon=HORIZON)
    return None  # it gives rules, and no weights


def fit_lightgbm(log: PlantedLog) -> Predictor:
    def windows(codes: np.ndarray) -> np.ndarray:
        return np.hstack([codes[HORIZON - lag : -lag] for lag in range(1, HORIZON + 1)])

    inputs = windows(log.codes)
    rows = lightgbm.Dataset(inputs, log.target[HORIZON:], categorical_feature=list(range(inputs.shape[1])))
    booster = lightgbm.train(boosting.COMMON | {"objective": "binary"}, rows, num_boost_round=100)
    return lambda later: np.asarray(booster.predict(windows(later.codes)))


def log_loss(chances: np.ndarray, log: PlantedLog) -> float:
    outcomes = log.target[HORIZON:]
    return float(-(special.xlogy(outcomes, chances) + special.xlogy(1 - outcomes, 1 - chances)).mean())


def held_out_log() -> PlantedLog:
    """The same rules, on steps that the training log does not hold."""
    longer = planted_log(STEPS + HELD_OUT)
    return PlantedLog(longer.codes[STEPS:], longer.target[STEPS:], longer.chance[STEPS:], longer.rules)


def measure(fit: Callable[[PlantedLog], Predictor], path: str, folder: Path) -> tuple[float, float, float]:
    simd.use(path)
    log = PlantedLog(np.load(folder / "codes.npy"), np.load(folder / "target.npy"), np.empty(0), set())
    before = megabytes("VmRSS")
    began = time.perf_counter()
    predict = fit(log)
    seconds = time.perf_counter() - began
    memory = megabytes("VmHWM") - before
    later = held_out_log()
    return seconds, memory, log_loss(predict(later), later) if predict else np.nan


def main() -> None:
    log = planted_log(STEPS)
    later = held_out_log()
    runs = {"SciPy baseline": (fit_scipy, "portable", 3)}
    runs |= {f"pulse, {path}": (fit_pulse, path, 5) for path in reversed(simd.available())}
    runs |= {"LightGBM, 100 trees": (fit_lightgbm, "portable", 1)}
    print(f"{'':<22}{'seconds':>9}{'speed-up':>10}{'peak MB':>9}{'held-out nats':>15}")
    with (
        tempfile.TemporaryDirectory() as name,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        np.save(Path(name) / "codes.npy", log.codes)
        np.save(Path(name) / "target.npy", log.target)
        baseline = 0.0
        for label, (fit, path, repeats) in runs.items():
            results = [pool.apply(measure, (fit, path, Path(name))) for _ in range(repeats)]
            seconds, memory, loss = map(statistics.median, zip(*results, strict=True))
            baseline = baseline or seconds
            print(f"{label:<22}{seconds:>9.2f}{baseline / seconds:>9.1f}x{memory:>9.0f}{loss:>15.4f}", flush=True)
    print(f"{'the true model':<50}{log_loss(later.chance[HORIZON:], later):>15.4f}")


if __name__ == "__main__":
    main()
