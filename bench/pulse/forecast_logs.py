"""The logs and questions of the forecasts' benchmark."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special

import pulse
from swar._io.opening import open_table

Task = tuple[pd.DataFrame, pd.Series]  # the events that prefixes end in, and each case's outcome
RELEASES = [f"Release {letter}" for letter in "ABCDE"]


class Fleet(NamedTuple):
    tables: dict[str, pd.DataFrame]
    machines: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> "Fleet":
        read = partial(pd.read_csv, parse_dates=["datetime"], dayfirst=True)
        tables = {name: read(folder / f"{name}.csv") for name in ("errors", "repairs", "failures", "sensors")}
        return cls(tables, pd.read_csv(folder / "machines.csv"))

    @property
    def failures(self) -> pd.DataFrame:
        return self.tables["failures"]

    def before(self, time: pd.Timestamp) -> "Fleet":
        return self._replace(tables={name: table[table["datetime"] < time] for name, table in self.tables.items()})

    def history(self) -> pulse.History:
        return pulse.History(list(self.tables.values()), "machineID", "datetime", step="1D", attributes=self.machines)


def case_outcomes(folder: Path) -> dict[str, Task]:
    """The method's settings were chosen on those that have a star."""
    sepsis = pd.read_csv(folder / "sepsis.csv", sep=";", keep_default_na=False, na_values=[""])
    sepsis = _in_order(sepsis, "Case ID", "Activity", "Complete Timestamp")
    table = open_table(folder / "helpdesk.xes.gz")
    desk = _in_order(table.load(table.names).frame(), "case:concept:name", "concept:name", "time:timestamp")
    return {
        "Sepsis: returns to the emergency room*": _occurs(sepsis, "Return ER"),
        "Sepsis: goes to intensive care*": _occurs(sepsis, "Admission IC", RELEASES),
        "Sepsis: ends in Release A*": _occurs(sepsis, "Release A", RELEASES),
        "Sepsis: lasts longer than the median*": _is_slow(sepsis[sepsis["activity"] != "Return ER"]),
        "Sepsis: is admitted to normal care": _occurs(sepsis, "Admission NC"),
        "Sepsis: gets antibiotics": _occurs(sepsis, "IV Antibiotics"),
        "Sepsis: has over 15 events": _is_long(sepsis, 15),
        "Help desk: lasts longer than the median*": _is_slow(desk),
        "Help desk: has to wait*": _occurs(desk, "Wait"),
        "Help desk: has over 4 events": _is_long(desk, 4),
        "Help desk: is resolved twice": _occurs(desk, "Resolve ticket", times=2),
    }


def _in_order(log: pd.DataFrame, case: str, activity: str, time: str) -> pd.DataFrame:
    log = log.rename(columns={case: "case", activity: "activity", time: "time"})
    log["time"] = pd.to_datetime(log["time"], utc=True).dt.tz_convert(None)
    return log.sort_values(["case", "time"], kind="stable", ignore_index=True)


def _occurs(log: pd.DataFrame, activity: str, endings: Sequence[str] = (), times: int = 1) -> Task:
    """Prefixes stop before the outcome shows."""
    has_occurred = (log["activity"] == activity).groupby(log["case"]).cumsum() >= times
    has_ended = log["activity"].isin(endings).groupby(log["case"]).cummax()
    return log[~has_occurred & ~has_ended], has_occurred.groupby(log["case"]).max()


def _is_slow(log: pd.DataFrame) -> Task:
    times = log.groupby("case")["time"]
    durations = times.max() - times.min()
    return log[log.duplicated("case", keep="last")], durations > durations.median()


def _is_long(log: pd.DataFrame, n_events: int) -> Task:
    return log[log.groupby("case").cumcount() < n_events], log.groupby("case").size() > n_events


def _null(n_episodes: int, n_steps: int, rng: np.random.Generator, drift: float = 0, spread: float = 0) -> pd.DataFrame:
    """`fault` depends on no other channel. Each channel may drift, and may differ among episodes."""

    def levels() -> np.ndarray:
        slow = signal.lfilter([np.sqrt(1 - 0.99**2)], [1, -0.99], rng.normal(size=n_episodes * n_steps))
        return drift * slow + spread * np.repeat(rng.normal(size=n_episodes), n_steps)

    n_rows = n_episodes * n_steps
    return pd.DataFrame(
        {
            "episode": np.arange(n_rows) // n_steps,
            "word": rng.choice(list("abcdef"), n_rows),
            "flag": rng.random(n_rows) < special.expit(levels() - 3),
            "level": levels() + rng.normal(size=n_rows),
            "fault": rng.random(n_rows) < special.expit(levels() - 4),
        }
    )


NULLS = {
    "one long episode": partial(_null, 1, 6_000),
    "50 episodes": partial(_null, 50, 200),
    "400 short episodes": partial(_null, 400, 20),
    "drift": partial(_null, 1, 6_000, drift=1),
    "unlike episodes": partial(_null, 50, 200, spread=1),
}


def with_cause(rng: np.random.Generator, null: pd.DataFrame) -> pd.DataFrame:
    """Half of its events bring a fault 7 steps later."""
    cause = pd.Series(rng.random(len(null)) < 0.05)
    follows = cause.groupby(null["episode"]).shift(7, fill_value=False) & (rng.random(len(null)) < 0.5)
    return null.assign(cause=cause, fault=null["fault"] | follows)
