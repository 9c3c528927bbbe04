"""A small fleet for the tests of the commands that forecast."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2025-01-01")
DAY = pd.Timedelta("1D")
KEYS = ["--episode", "unit", "--time", "time", "--threads", "1"]
DISCOVER = ["discover", "log.csv", *KEYS, "--horizon", "4"]
DAILY = [*DISCOVER, "--step", "1D", "--conditions", "exact"]
FAULT_SOON = [*DAILY, "--target", "event=fault", "--within", "2D"]


def plant_log(n_units=20, n_days=120):
    """Each unit has a check every evening. A leak is mostly followed by a fault two days later."""
    rng = np.random.default_rng(0)
    shape = (n_units, n_days)
    leaks = rng.random(shape) < 0.08
    faults = (np.pad(leaks, ((0, 0), (2, 0)))[:, :n_days] & (rng.random(shape) < 0.9)) | (rng.random(shape) < 0.01)
    noise = rng.random(shape) < 0.2
    hours_and_days = {"noise": (3, noise), "fault": (6, faults), "leak": (14, leaks), "check": (20, np.ones(shape))}
    tables = []
    for event, (hour, occurs) in hours_and_days.items():
        units, days = np.nonzero(occurs)
        times = START + pd.to_timedelta(24 * days + hour, "h")
        tables.append(pd.DataFrame({"unit": [f"u{unit}" for unit in units], "time": times, "event": event}))
    log = pd.concat(tables).sort_values("time", kind="stable", ignore_index=True)
    return log.assign(load=(rng.normal(50, 5, len(log)) + 20 * (log["event"] == "fault")).round(1))


def case_log(n_cases=300):
    """Cases of six days, one beginning each day, and their outcomes. Those with a complaint are mostly lost."""
    rng = np.random.default_rng(0)
    case = np.repeat(np.arange(n_cases), 6)
    times = START + pd.to_timedelta(case + np.tile(np.arange(6), n_cases), "D")
    event = rng.choice(["note", "call", "complaint"], len(case), p=[0.5, 0.43, 0.07])
    is_lost = (event == "complaint").reshape(-1, 6).any(axis=1) ^ (rng.random(n_cases) < 0.05)
    outcomes = {
        "unit": range(n_cases),
        "end": np.where(is_lost, "lost", "won"),
        "grade": np.where(is_lost, "c", rng.choice(["a", "b"], n_cases)),
        "cost": (50 * is_lost + rng.normal(size=n_cases)).round(2),
    }
    return pd.DataFrame({"unit": case, "time": times, "event": event}), pd.DataFrame(outcomes)


def write_cases(outcome, n_open=0):
    """Gives the arguments that forecast it. The last cases have none yet."""
    log, outcomes = case_log()
    log.to_csv("log.csv", index=False)
    outcomes.loc[len(outcomes) - n_open :, outcome] = None
    outcomes[["unit", outcome]].to_csv("cases.csv", index=False)
    return [*DISCOVER, "--attributes", "cases.csv", "--target", outcome]
