"""Sparse logs on a clock of seconds, whose events come in clusters, but in which no kind depends on another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.pulse import shapes
from bench.pulse.null_logs import CAUSE, Null, Rng

KINDS = ["x0", "x1", "x2", "x3", CAUSE, "y"]
TARGET = "event=y"  # as `pulse.CRF` takes it, and as `pulse.graph` names it
SOURCE = f"event={CAUSE}"
DELAY_SECONDS = 120
EVENTS_PER_KIND = 2_000
DAY = 1_440  # rates are per minute
START = pd.Timestamp("2024-01-01")


@dataclass(frozen=True)
class EventNull(Null):
    """Its frame has the columns device, time and event."""

    @property
    def is_numeric(self) -> bool:
        return False

    def with_cause(self, rng: Rng) -> "EventNull":
        """One in five events of the kind `cause`, which clusters as the others do, sets off a `y` two minutes later."""
        causes = self.frame[self.frame["event"] == CAUSE].sample(frac=0.2, random_state=rng)
        delays = pd.to_timedelta(rng.normal(DELAY_SECONDS, 15, len(causes)).round(), unit="s")
        effects = causes.assign(time=causes["time"] + delays, event="y")
        return replace(self, frame=_in_order([self.frame, effects]))


def _in_order(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).sort_values(["device", "time"], ignore_index=True)


def _log(rng: Rng, pattern: Callable[[], np.ndarray], horizon: str = "1h") -> EventNull:
    """Each kind's rate follows a draw of its own from the pattern, which is devices x minutes."""
    tables = []
    for kind in KINDS:
        rates = pattern()
        cells = rng.choice(rates.size, rng.poisson(EVENTS_PER_KIND), p=rates.ravel() / rates.sum())
        devices, minutes = np.unravel_index(cells, rates.shape)
        seconds = 60 * minutes + rng.integers(60, size=len(cells))
        times = START + pd.to_timedelta(seconds, unit="s")
        tables.append(pd.DataFrame({"device": devices, "time": times, "event": kind}))
    return EventNull(_in_order(tables), {"episode": "device", "time": "time", "step": "1s"}, horizon)


def _levels(rng: Rng, n_devices: int) -> np.ndarray:
    return rng.lognormal(0, 1, (n_devices, 1))


def few_unlike_devices(rng: Rng) -> EventNull:
    n_devices = rng.integers(4, 13)
    return _log(rng, lambda: _levels(rng, n_devices) * np.ones(14 * DAY))


def many_unlike_devices(rng: Rng) -> EventNull:
    """A device that is busy with one kind is busy with all."""
    activity = _levels(rng, 300)
    return _log(rng, lambda: activity * _levels(rng, 300) * np.ones(DAY))


def _working_week(rng: Rng, n_days: int) -> np.ndarray:
    """Each kind peaks at its own time around noon, and is rare at weekends."""
    days = np.arange(n_days * DAY) / DAY
    return np.exp(1.5 * np.cos(2 * np.pi * (days - rng.normal(0.5, 0.1)))) * np.where(days % 7 >= 5, 0.2, 1)


def daily_and_weekly_events(rng: Rng) -> EventNull:
    return _log(rng, lambda: np.ones((10, 1)) * _working_week(rng, 28))


def _bursts(rng: Rng, n_devices: int, n_days: int, n_bursts: int, minutes: int) -> np.ndarray:
    """Four events in five lie in bursts of about that length."""
    is_in = np.zeros(n_devices * n_days * DAY)
    for start in rng.integers(len(is_in), size=n_bursts):
        is_in[start : start + rng.geometric(1 / minutes)] = 1
    return (1 + 4 * is_in / is_in.mean()).reshape(n_devices, -1)


def short_event_bursts(rng: Rng) -> EventNull:
    return _log(rng, lambda: _bursts(rng, 5, 14, n_bursts=150, minutes=5))


def long_event_bursts(rng: Rng) -> EventNull:
    return _log(rng, lambda: _bursts(rng, 5, 14, n_bursts=20, minutes=240))


def _trend(rng: Rng, n_days: int) -> np.ndarray:
    return np.exp(rng.choice([-1, 1]) * rng.uniform(1, 2) * np.linspace(-1, 1, n_days * DAY))


def event_trends(rng: Rng) -> EventNull:
    return _log(rng, lambda: np.ones((5, 1)) * _trend(rng, 28))


def event_regimes(rng: Rng) -> EventNull:
    def levels() -> np.ndarray:
        changes = np.sort(rng.integers(28 * DAY, size=rng.integers(1, 6)))
        return rng.lognormal(0, 1, len(changes) + 1)[np.searchsorted(changes, np.arange(28 * DAY))]

    return _log(rng, lambda: np.ones((3, 1)) * levels())


def events_in_one_season(rng: Rng) -> EventNull:
    """The devices share each kind's drift, since they live through the same days."""
    return _log(rng, lambda: np.ones((20, 1)) * np.exp(shapes.slow(rng, 28 * DAY, 0.9997)), horizon="6h")


def events_on_all_devices(rng: Rng) -> EventNull:
    """Each event reaches every device within the same minute, as a power cut or an update does."""

    def rates() -> np.ndarray:
        is_due = np.zeros(7 * DAY)
        is_due[rng.integers(7 * DAY, size=50)] = 1
        return np.ones((50, 1)) * is_due

    return _log(rng, rates)


def all_at_once(rng: Rng) -> EventNull:
    def rates() -> np.ndarray:
        bursts = _bursts(rng, 10, 21, n_bursts=200, minutes=30)
        return _levels(rng, 10) * _working_week(rng, 21) * _trend(rng, 21) * bursts

    return _log(rng, rates)


SIMULATED: dict[str, Callable[[Rng], EventNull]] = {
    make.__name__: make
    for make in (
        few_unlike_devices,
        many_unlike_devices,
        daily_and_weekly_events,
        short_event_bursts,
        long_event_bursts,
        event_trends,
        event_regimes,
        events_in_one_season,
        events_on_all_devices,
        all_at_once,
    )
}


def real(folder: Path) -> dict[str, Callable[[Rng], EventNull]]:
    """A fleet's errors and daily readings, with each machine's failures given to another. They keep their hours."""

    def read(name: str) -> pd.DataFrame:
        table = pd.read_csv(folder / "fleet" / f"{name}.csv", parse_dates=["datetime"], dayfirst=True)
        return table.rename(columns={"datetime": "time", "machineID": "device", "errorID": "event"})

    errors, sensors, failures = map(read, ["errors", "sensors", "failures"])

    def another_machines_failures(rng: Rng) -> EventNull:
        devices = 1 + rng.permutation(errors["device"].max())[failures["device"] - 1]
        shuffled = pd.DataFrame({"device": devices, "time": failures["time"], "event": "y"})
        times = errors["time"].min() + pd.to_timedelta(rng.integers(360 * DAY, size=EVENTS_PER_KIND), unit="min")
        causes = pd.DataFrame({"device": rng.choice(errors["device"], len(times)), "time": times, "event": CAUSE})
        frame = _in_order([errors, sensors, shuffled, causes])
        return EventNull(frame, {"episode": "device", "time": "time", "step": "1min"}, "2D")

    return {"fleet, another machine's failures": another_machines_failures}
