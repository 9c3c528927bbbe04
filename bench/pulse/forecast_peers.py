"""LightGBM on the features that people build by hand for a fleet's failures and for a case's outcome."""

import lightgbm
import numpy as np
import pandas as pd

SENSORS = ["volt", "rotate", "pressure", "vibration"]
ROLLING_DAYS = (1, 3, 7, 30)


def fitted(features: pd.DataFrame, labels: np.ndarray) -> lightgbm.LGBMClassifier:
    model = lightgbm.LGBMClassifier(n_estimators=300, learning_rate=0.05, n_jobs=1, verbose=-1, random_state=0)
    return model.fit(features, labels)


def fleet_features(tables: dict[str, pd.DataFrame], machines: pd.DataFrame) -> pd.DataFrame:
    """A row per machine and day with readings, as of its end: rolling means and counts, and days since each repair."""
    daily = {name: table.assign(day=table["datetime"].dt.floor("D")) for name, table in tables.items()}
    readings = daily["sensors"].set_index(["machineID", "day"])[SENSORS].sort_index()
    errors = pd.crosstab([daily["errors"]["machineID"], daily["errors"]["day"]], daily["errors"]["errorID"])
    signals = readings.join(errors).fillna(0)
    by_machine = signals.groupby("machineID")
    columns = [
        by_machine.rolling(days, min_periods=1).mean().droplevel(0).add_suffix(f"_{days}d") for days in ROLLING_DAYS
    ]
    features = pd.concat(columns, axis=1)

    days = features.index.to_frame(index=False).sort_values("day")
    for part, repairs in daily["repairs"].groupby("comp"):
        repaired = repairs[["machineID", "day"]].assign(repaired=repairs["day"]).sort_values("day")
        latest = pd.merge_asof(days, repaired, on="day", by="machineID").set_index(["machineID", "day"])["repaired"]
        features[f"since_{part}"] = (latest.index.get_level_values("day") - latest).dt.days
    return features.join(machines.set_index("machineID").astype({"model": "category"}))


def fails_within(index: pd.MultiIndex, failures: pd.DataFrame, n_days: int) -> np.ndarray:
    """For each machine and day: whether it fails on one of the next days."""
    days = failures["datetime"].dt.floor("D")
    earlier = [failures[["machineID"]].assign(day=days - pd.Timedelta(days=n + 1)) for n in range(n_days)]
    return index.isin(pd.MultiIndex.from_frame(pd.concat(earlier)))


def prefix_features(log: pd.DataFrame, case: str, activity: str, time: str) -> pd.DataFrame:
    """A row per event: the counts of activities so far, the other columns' last values, and the elapsed time."""
    cases = log[case]
    counts = pd.get_dummies(log[activity], dtype=int).groupby(cases).cumsum()
    others = log.drop(columns=[case, activity, time]).groupby(cases).ffill()
    others = others.astype({name: "category" for name in others if others[name].dtype.kind != "f"})
    elapsed = (log[time] - log[time].groupby(cases).transform("first")).dt.total_seconds()
    features = pd.concat([counts, others, elapsed], axis=1)
    return features.set_axis([f"x{number}" for number in range(features.shape[1])], axis=1)
