"""Held-out loss with l1="cv" on real sequences.  python -m bench.pulse.prediction --data FOLDER

The folder holds sepsis.csv and chorales.csv, which docs/pulse-benchmarks.md describes. Without it, nothing is run.
"""

import argparse
import math
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pulse
from bench.pulse.boosting import log_losses


def pulse_log_loss(frame: pd.DataFrame, target: str, episode: str, horizon: int, test: np.ndarray) -> float:
    model = pulse.CRF(target, horizon, l1="cv", n_threads=1).fit(pulse.History(frame[~test], episode))
    return model.log_loss(pulse.History(frame[test], episode))


def sepsis(path: Path) -> None:
    log = pd.read_csv(path, sep=";", keep_default_na=False, na_values=[""]).drop(columns="Complete Timestamp")
    fold = pd.factorize(log["Case ID"])[0] % 5  # the file is sorted by case and time
    print("sepsis, next activity, horizon 5, five folds of cases, nats")
    for name, frame in {"all columns": log, "activity alone": log[["Case ID", "Activity"]]}.items():
        losses, seconds = np.zeros(3), np.zeros(2)
        for test in (fold == number for number in range(5)):
            began = time.process_time()
            ours = pulse_log_loss(frame, "Activity", "Case ID", 5, test)
            between = time.process_time()
            losses += test.mean() * np.array([ours, *log_losses(frame, "Activity", "Case ID", 5, test)])
            seconds += np.array([between - began, time.process_time() - between]) / 5
        print(
            f"  {name}: pulse {losses[0]:.4f} in {seconds[0]:.0f} s a fold; "
            f"LightGBM {losses[1]:.4f}, tuned and refitted {losses[2]:.4f} in {seconds[1]:.0f} s",
            flush=True,
        )


def chorales(path: Path) -> None:
    notes = pd.read_csv(path)
    tests = [(notes["melody"] % 10 == number).to_numpy() for number in range(10)]
    nats = sum(test.mean() * pulse_log_loss(notes, "pitch", "melody", 4, test) for test in tests)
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
