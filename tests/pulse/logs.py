"""Small logs with known rules, and conditions evaluated the slow way."""

import duckdb
import numpy as np
import pandas as pd
from distributed import LocalCluster

import pulse
from pulse._data.history import source_of


def shifted(values, lag, fill=False):
    return np.r_[np.full(lag, fill), values[: len(values) - lag]]


def numbers_of(history):
    """Each channel of a history in memory, as floats."""
    return {name: column.numbers() for name, column in source_of(history).columns.items()}


def chance_target(rng, holds, high=0.9, low=0.1):
    return (rng.random(len(holds)) < np.where(holds, high, low)).astype(int)


def alarm_log(n=4_000, seed=0):
    """y follows `a` = 2 three steps earlier together with `b` = "on" one step earlier."""
    rng = np.random.default_rng(seed)
    a = rng.integers(4, size=n)
    b = rng.choice(["on", "off", "idle"], n)
    return pd.DataFrame({"a": a, "b": b, "y": chance_target(rng, shifted(a == 2, 3) & shifted(b == "on", 1))})


ALARM_RULE = frozenset({("a", 3, 2), ("b", 1, "on")})


def found(model):
    return {frozenset(feature.conditions) for feature in model.features_}


def holds(frame, conditions, episode=None):
    """For a frame in time order."""
    episodes = frame[episode] if episode else np.zeros(len(frame))
    result = np.ones(len(frame), bool)
    for channel, lag, value in conditions:
        if value is pulse.START:
            result &= (frame.groupby(episodes).cumcount() == lag).to_numpy()
            continue
        past = frame[channel].groupby(episodes).shift(lag)
        matches = (past >= value.left) & (past < value.right) if isinstance(value, pd.Interval) else past == value
        result &= matches.fillna(False).to_numpy(bool)
    return result


def mixed_log(steps=7_000):
    """Sorted cases with text, numbers and gaps. `y` and `amount` follow the word and the level of earlier steps."""
    rng = np.random.default_rng(0)
    word = rng.choice(["on", "off", "idle"], steps)
    level = rng.normal(size=steps).round(3)
    cause = shifted(word == "on", 3) & shifted(level > 0.8, 1)
    case = np.arange(steps) // 90
    time = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(steps), "min")
    columns = {"case": case, "time": time, "word": word, "level": np.where(rng.random(steps) < 0.05, np.nan, level)}
    outcomes = {"y": (rng.random(steps) < 0.1 + 0.7 * cause).astype(int), "amount": rng.normal(3 * cause).round(3)}
    return pd.DataFrame(columns | outcomes)


def write_parquet(columns, path):
    with duckdb.connect() as connection:
        connection.from_df(pd.DataFrame(columns).copy()).write_parquet(str(path))


def local_cluster(folder, **settings):
    """On loopback, with no dashboard."""
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        host="127.0.0.1", protocol="tcp", dashboard_address=None, scheduler_kwargs=scheduler,
        threads_per_worker=1, local_directory=folder, silence_logs=60, **settings,
    )  # fmt: skip
