"""A year of a fleet of pumps, in the tables that a maintenance system exports."""

import numpy as np
import pandas as pd

FLEET_TRUTH = """The simulation makes a pump fail in three ways:
  - a worn bearing shakes more and more for about ten days, and then fails;
  - a seal that has gone 60 days without service often fails 3 to 5 days after a pressure spike;
  - a motor of model B often fails 2 to 4 days after it overheats.
The other errors, the temperature and the site have no effect."""

N_PUMPS = 150
N_DAYS = 365
FIRST_DAY = pd.Timestamp("2025-01-01")

_ERRORS_PER_DAY = {"pressure spike": 0.015, "overheat": 0.012, "door open": 0.03, "network timeout": 0.05}
_SERVICES_PER_DAY = {"seal": 1 / 80, "filter": 1 / 40}
_BEARING_FAILURES_PER_DAY = 1 / 400
_BEARING_WEAR_DAYS = 10
_SEAL_LIFE_DAYS = 60

_Events = dict[str, np.ndarray]  # for each kind, pumps × days: whether it occurs


def fleet_tables() -> dict[str, pd.DataFrame]:
    """The tables, by the paths of their files."""
    rng = np.random.default_rng(0)
    pumps = pd.DataFrame({"pump": [f"P{number:03}" for number in range(1, N_PUMPS + 1)]})
    pumps["model"] = rng.choice(["A", "B", "C"], N_PUMPS)
    pumps["site"] = rng.choice(["north", "south", "harbour"], N_PUMPS)

    errors = {kind: _at_random(rate, rng) for kind, rate in _ERRORS_PER_DAY.items()}
    services = {part: _at_random(rate, rng) for part, rate in _SERVICES_PER_DAY.items()}
    is_model_b = (pumps["model"] == "B").to_numpy()[:, None]
    has_old_seal = ~_in_the_last(_SEAL_LIFE_DAYS, services["seal"])
    bearing_failures, wear = _wearing_bearings(rng)
    failures = {
        "bearing": bearing_failures,
        "seal": _delayed(errors["pressure spike"] & has_old_seal & _at_random(0.7, rng), 3, 5, rng),
        "motor": _delayed(errors["overheat"] & is_model_b & _at_random(0.6, rng), 2, 4, rng),
    }
    return {
        "pumps.csv": pumps,
        "logs/errors.csv": _event_table(errors, "error", pumps["pump"], rng),
        "logs/failures.csv": _event_table(failures, "failure", pumps["pump"], rng),
        "logs/sensors.csv": _sensor_table(wear, pumps["pump"], rng),
        "logs/services.csv": _event_table(services, "service", pumps["pump"], rng),
    }


def _at_random(chance: float, rng: np.random.Generator) -> np.ndarray:
    return rng.random((N_PUMPS, N_DAYS)) < chance


def _in_the_last(days: int, occurs: np.ndarray) -> np.ndarray:
    return pd.DataFrame(occurs.T).rolling(days, min_periods=1).max().to_numpy(bool).T


def _delayed(causes: np.ndarray, least_days: int, most_days: int, rng: np.random.Generator) -> np.ndarray:
    pump, day = np.nonzero(causes)
    effects = np.zeros((N_PUMPS, N_DAYS + most_days), bool)
    effects[pump, day + rng.integers(least_days, most_days + 1, len(day))] = True
    return effects[:, :N_DAYS]


def _wearing_bearings(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The failures, and the wear that rises to 1 before each. Some bearings are wearing when the log ends."""
    fails = rng.random((N_PUMPS, N_DAYS + _BEARING_WEAR_DAYS)) < _BEARING_FAILURES_PER_DAY
    wear = np.zeros((N_PUMPS, N_DAYS))
    for days_left in range(_BEARING_WEAR_DAYS, 0, -1):
        wear[fails[:, days_left : days_left + N_DAYS]] = 1 - (days_left - 1) / _BEARING_WEAR_DAYS
    return fails[:, :N_DAYS], wear


def _event_table(events: _Events, column: str, names: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    kind, pump, day = np.nonzero(list(events.values()))
    minute = day * 24 * 60 + rng.integers(23 * 60, size=len(day))
    table = {
        "time": FIRST_DAY + pd.to_timedelta(minute, "min"),
        "pump": names.to_numpy()[pump],
        column: np.array(list(events))[kind],
    }
    return pd.DataFrame(table).sort_values("time", kind="stable", ignore_index=True)


def _sensor_table(wear: np.ndarray, names: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """Each day's means, stamped at 23:00."""
    day, pump = np.indices((N_DAYS, N_PUMPS)).reshape(2, -1)
    season = -np.cos(2 * np.pi * day / N_DAYS)
    table = {
        "time": FIRST_DAY + pd.to_timedelta(24 * day + 23, "h"),
        "pump": names.to_numpy()[pump],
        "vibration": rng.normal(3 + 4 * wear[pump, day], 0.5).round(2),
        "temperature": rng.normal(55 + 5 * season, 3).round(1),
    }
    return pd.DataFrame(table)
