"""Held-out loss with l1="cv" on real sequences.  python -m bench.pulse.prediction --data FOLDER

The folder holds sepsis.csv and chorales.csv, which docs/results/event-logs.md describes. Without it, nothing is run.
"""

import argparse
import itertools
import math
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pulse
from bench.pulse.boosting import log_losses


def fit_pulse(frame: pd.DataFrame, target: str, episode: str, horizon: int, test: np.ndarray, **settings) -> np.ndarray:
    """Held-out nats, and seconds."""
    began = time.process_time()
    settings = {"l1": "cv", "n_threads": 1} | settings
    model = pulse.CRF(target, horizon, **settings).fit(pulse.History(frame[~test], episode))
    seconds = time.process_time() - began
    return np.array([model.log_loss(pulse.History(frame[test], episode)), seconds])


def sepsis(path: Path) -> None:
    log = pd.read_csv(path, sep=";", keep_default_na=False, na_values=[""]).drop(columns="Complete Timestamp")
    fold = pd.factorize(log["Case ID"])[0] % 5  # the file is sorted by case and time
    tests = [fold == number for number in range(5)]
    print("sepsis, next activity, five folds of cases: nats, and seconds a fold")
    for name, frame in {"all columns": log, "activity alone": log[["Case ID", "Activity"]]}.items():
        task = frame, "Activity", "Case ID", 5
        nats, seconds = sum(test.mean() * np.c_[fit_pulse(*task, test), log_losses(*task, test)] for test in tests)
        for method, *figures in zip(["pulse", "LightGBM", "LightGBM, tuned"], nats, seconds, strict=True):
            print("  {}, horizon 5, {}: {:.4f} in {:.1f} s".format(name, method, *figures), flush=True)
    for l1 in ("significant", "cv"):
        task = log[["Case ID", "Activity"]], "Activity", "Case ID", 5
        nats, seconds = sum(test.mean() * fit_pulse(*task, test, l1=l1, conditions="rich") for test in tests)
        print(f"  activity alone, horizon 5, {l1=}, rich conditions: {nats:.4f} in {seconds:.1f} s", flush=True)
    for l1, horizon, windows in itertools.product(["significant", "cv"], [5, 15], [False, True]):
        task = log, "Activity", "Case ID", horizon
        nats, seconds = sum(test.mean() * fit_pulse(*task, test, l1=l1, windows=windows) for test in tests)
        print(f"  all columns, {horizon=}, {l1=}, {windows=}: {nats:.4f} in {seconds:.1f} s", flush=True)


def chorales(path: Path) -> None:
    notes = pd.read_csv(path)
    tests = [(notes["melody"] % 10 == number).to_numpy() for number in range(10)]
    nats = sum(test.mean() * fit_pulse(notes, "pitch", "melody", 4, test)[0] for test in tests)
    print(f"chorales, next pitch, horizon 4, ten folds of melodies: {nats / math.log(2):.3f} bits a note", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    warnings.filterwarnings("ignore", message=".*the fit never saw")
    if folder := parser.parse_args().data:
        chorales(folder / "chorales.csv")
        sepsis(folder / "sepsis.csv")
    else:
        print("Real data skipped: run `make bench DATA=folder` with sepsis.csv and chorales.csv in it.")
