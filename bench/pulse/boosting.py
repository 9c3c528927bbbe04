"""LightGBM on lagged columns: the usual answer to the question that PULSE answers."""

import time

import lightgbm
import numpy as np
import pandas as pd

COMMON = {"num_threads": 1, "verbose": -1, "seed": 0}


def lagged(frame: pd.DataFrame, episode: str, horizon: int) -> pd.DataFrame:
    """Each column at each lag. Floats stay numbers, the rest become categories, and lags stop at an episode's start."""
    channels = frame.drop(columns=episode)
    channels = channels.astype({name: "category" for name in channels if channels[name].dtype.kind != "f"})
    shifted = pd.concat([channels.groupby(frame[episode]).shift(lag) for lag in range(1, horizon + 1)], axis=1)
    return shifted.set_axis([f"x{number}" for number in range(shifted.shape[1])], axis=1)


def log_losses(frame: pd.DataFrame, target: str, episode: str, horizon: int, test: np.ndarray) -> np.ndarray:
    """Held-out nats of default trees stopped early on a fifth of the training episodes, and of the best of three
    tree sizes, refitted to all of them; and below those, the seconds that each took."""
    began = time.process_time()
    inputs = lagged(frame, episode, horizon)
    (labels, classes) = pd.factorize(frame[target])
    validation = np.zeros(len(frame), bool)
    validation[~test] = pd.factorize(frame[episode][~test])[0] % 5 == 4

    def rows(mask: np.ndarray) -> lightgbm.Dataset:
        return lightgbm.Dataset(inputs[mask], labels[mask])

    def log_loss(booster: lightgbm.Booster) -> float:
        chances = np.asarray(booster.predict(inputs[test]))[np.arange(test.sum()), labels[test]]
        seen = np.isin(labels[test], labels[~test])  # an unseen class costs what it costs pulse
        return float(-np.log(np.where(seen, chances, 1 / ((~test).sum() + 1))).mean())

    common = COMMON | {"objective": "multiclass", "num_class": len(classes), "learning_rate": 0.05}

    def stopped_early(leaves: int) -> lightgbm.Booster:
        stop = lightgbm.early_stopping(30, verbose=False)
        training = rows(~test & ~validation)
        return lightgbm.train(common | {"num_leaves": leaves}, training, 2_000, [rows(validation)], callbacks=[stop])

    boosters = {31: stopped_early(31)}
    first_done = time.process_time()
    boosters |= {leaves: stopped_early(leaves) for leaves in (4, 8)}
    best = min(boosters, key=lambda leaves: boosters[leaves].best_score["valid_0"]["multi_logloss"])
    refitted = lightgbm.train(common | {"num_leaves": best}, rows(~test), boosters[best].best_iteration)
    seconds = first_done - began, time.process_time() - began
    return np.array([[log_loss(boosters[31]), log_loss(refitted)], seconds])
