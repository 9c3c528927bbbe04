"""Sparse logs in time, each with one planted rule of a rich kind, or with none."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import pulse
from pulse import Condition, Window

SECOND = pd.Timedelta(1, "s")
MINUTE = 60
HOUR = 3_600
DAY = 86_400


class Past(NamedTuple):
    """One device's background events, as seen from some moments. All times are in seconds."""

    events: pd.DataFrame
    moments: np.ndarray
    model: str

    def count(self, kinds: str, nearest: float, furthest: float) -> np.ndarray:
        times = self.events["time"][self.events["event"].isin(list(kinds))].to_numpy()
        entered = np.searchsorted(times, self.moments - nearest, side="right")
        return entered - np.searchsorted(times, self.moments - furthest)

    def last(self, channel: str) -> np.ndarray:
        known = self.events.dropna(subset=channel)
        return np.append(known[channel], np.nan)[np.searchsorted(known["time"], self.moments) - 1]


class Planted(NamedTuple):
    horizon: str
    span: int  # of a device's log, in seconds
    holds: Callable[[Past], np.ndarray]
    conditions: list[Condition]


def window(nearest: int, furthest: int) -> Window:
    return Window(nearest * SECOND, furthest * SECOND)


HIGH = pd.Interval(178.0, np.inf, closed="left")
PLANTED = {
    "seconds": Planted("1h", DAY, lambda past: past.count("A", 17, 43) > 0, [Condition("event", window(17, 43), "A")]),
    "hours": Planted(
        "7D",
        700 * DAY,
        lambda past: past.count("B", 20 * HOUR, 28 * HOUR) > 0,
        [Condition("event", window(20 * HOUR, 28 * HOUR), "B")],
    ),
    "days": Planted(
        "60D",
        3_000 * DAY,
        lambda past: past.count("B", 9 * DAY, 13 * DAY) > 0,
        [Condition("event", window(9 * DAY, 13 * DAY), "B")],
    ),
    "count": Planted(
        "2h",
        8 * HOUR,
        lambda past: past.count("C", 1, 10 * MINUTE) >= 3,
        [Condition("event", window(1, 10 * MINUTE), pulse.AtLeast(3, "C"))],
    ),
    "absence": Planted(
        "90D",
        700 * DAY,
        lambda past: past.count("D", 1, 45 * DAY) == 0,
        [Condition("event", window(1, 45 * DAY), pulse.Absent("D"))],
    ),
    "ever": Planted(
        "1h", 30 * DAY, lambda past: past.count("Z", 1, np.inf) > 0, [Condition("event", None, pulse.Ever("Z"))]
    ),
    "first": Planted(
        "1h",
        30 * DAY,
        lambda past: np.full(len(past.moments), past.events["event"].iloc[0] == "A"),
        [Condition("event", None, pulse.First("A"))],
    ),
    "last": Planted("1h", 30 * DAY, lambda past: past.last("volt") >= 178, [Condition("volt", None, pulse.Last(HIGH))]),
    "set": Planted(
        "1h",
        10 * DAY,
        lambda past: past.count("ACE", 5 * MINUTE, 9 * MINUTE) > 0,
        [Condition("event", window(5 * MINUTE, 9 * MINUTE), pulse.OneOf(list("ACE")))],
    ),
    "attribute": Planted(
        "1h", 30 * DAY, lambda past: np.full(len(past.moments), past.model == "m3"), [Condition("model", None, "m3")]
    ),
    "age": Planted(
        "1D", 13 * DAY, lambda past: past.moments >= 10 * DAY, [Condition("device", 10 * DAY * SECOND, pulse.Age())]
    ),
    "window and attribute": Planted(
        "1D",
        30 * DAY,
        lambda past: (past.count("A", 2 * HOUR, 5 * HOUR) > 0) & (past.model == "m3"),
        [Condition("event", window(2 * HOUR, 5 * HOUR), "A"), Condition("model", None, "m3")],
    ),
    "count and last": Planted(
        "2h",
        8 * HOUR,
        lambda past: (past.count("C", 1, 15 * MINUTE) >= 2) & (past.last("volt") >= 178),
        [Condition("event", window(1, 15 * MINUTE), pulse.AtLeast(2, "C")), Condition("volt", None, pulse.Last(HIGH))],
    ),
    "window and absence": Planted(
        "2D",
        30 * DAY,
        lambda past: (past.count("A", 1 * HOUR, 3 * HOUR) > 0) & (past.count("B", 1, 20 * HOUR) == 0),
        [Condition("event", window(HOUR, 3 * HOUR), "A"), Condition("event", window(1, 20 * HOUR), pulse.Absent("B"))],
    ),
}


def planted_history(seed: int, planted: Planted, **sizes: int) -> pulse.History:
    tables, attributes = planted_tables(np.random.default_rng(seed), planted, **sizes)
    return pulse.History(tables, "device", "time", step="1s", attributes=attributes)


def is_recovered(planted: Planted, rules: list[pulse.Rule], tolerance: float = 0.15) -> bool:
    """As one rule, with each end within a share of the true window's width, and each cut within 1 of the true one."""
    found = [condition for rule in rules for condition in rule.conditions]
    has_all = all(any(_is_near(each, true, tolerance) for each in found) for true in planted.conditions)
    return len(rules) == 1 and rules[0].weight > 0 and len(found) == len(planted.conditions) and has_all


def _is_near(found: Condition, true: Condition, tolerance: float) -> bool:
    if found.channel != true.channel or type(found.lag) is not type(true.lag):
        return False
    if true.value == pulse.Last(HIGH) and isinstance(found.value, pulse.Last):
        return found.value.value.right == np.inf and abs(found.value.value.left - HIGH.left) < 1
    if true.lag is None or found.value != true.value:
        return found.value == true.value
    ends, true_ends = (lag if isinstance(lag, Window) else Window(0 * SECOND, lag) for lag in (found.lag, true.lag))
    slack = tolerance * (true_ends.furthest - true_ends.nearest)
    return all(abs(end - true_end) <= slack for end, true_end in zip(ends, true_ends, strict=True))


def planted_tables(
    rng, planted: Planted, devices=100, events=200, failures=6
) -> tuple[list[pd.DataFrame], pd.DataFrame]:
    """Events, readings and failures, and the devices' attributes. The rule makes failures 30 times as likely."""
    models = rng.choice(["m1", "m2", "m3", "m4"], devices)
    logs = []
    trials = []
    for device, model in enumerate(models):
        times = np.r_[0, np.sort(rng.integers(planted.span, size=events - 2)), planted.span]
        kinds = rng.choice(list("ABCDEFZ"), events, p=[0.1664] * 6 + [0.0016]).astype(object)
        is_reading = rng.random(events) < 0.15
        is_reading[0] = False
        volt = np.where(is_reading, rng.normal(170, 10, events), np.nan)
        logs.append(
            pd.DataFrame({"device": device, "time": times, "event": np.where(is_reading, None, kinds), "volt": volt})
        )
        moments = np.sort(rng.integers(1, planted.span, size=400 * failures))
        odds = np.where(planted.holds(Past(logs[-1], moments, model)), 30, 1)
        trials.append(pd.DataFrame({"device": device, "time": moments, "failure": "down", "odds": odds}))
    log = pd.concat(logs)
    chances = pd.concat(trials, ignore_index=True)
    failed = chances[rng.random(len(chances)) < chances["odds"] * devices * failures / chances["odds"].sum()]
    tables = [log.drop(columns="volt").dropna(), log.drop(columns="event").dropna(), failed.drop(columns="odds")]
    in_time = [table.assign(time=pd.Timestamp("2024-01-01") + table["time"] * SECOND) for table in tables]
    return in_time, pd.DataFrame({"device": range(devices), "model": models})
