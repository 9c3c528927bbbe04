"""Event logs in each meaning of a lag, and conditions on them, evaluated step by step from their definitions."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

import pulse
from tests.pulse.logs import write_parquet

MINUTE = pd.Timedelta(1, "min")
ORIGIN = pd.Timestamp("2026-01-01")


class Meaning(NamedTuple):
    """Of a lag."""

    has_clock: bool = False
    has_duration: bool = False
    has_tables: bool = False

    def lag(self, count):
        return count * MINUTE if self.has_duration else count

    @property
    def nearest(self):
        """The least lag of an earlier event, in minutes, steps or rows."""
        return 0 if self.has_duration and not self.has_clock else 1


MEANINGS = {
    "rows": Meaning(),
    "clock": Meaning(has_clock=True),
    "duration on a clock": Meaning(has_clock=True, has_duration=True, has_tables=True),
    "duration": Meaning(has_duration=True),
    "tables": Meaning(has_tables=True),
}


class Step(NamedTuple):
    case: int
    minute: int
    own: list  # rows
    earlier: list  # rows, the oldest first
    now: int  # less an earlier row's "at", that row's lag
    row: int | None  # in the tables, one below another; on a clock, None


@dataclass
class Log:
    """`frame` has the columns `case` and `time`, and the number of each row's `table`."""

    frame: pd.DataFrame
    meaning: Meaning
    attributes: pd.DataFrame | None = None

    @cached_property
    def tables(self):
        parts = [part for _, part in self.frame.groupby("table")] if self.meaning.has_tables else [self.frame]
        return [part.drop(columns="table") for part in parts]

    @property
    def keys(self):
        step = "1min" if self.meaning.has_clock else None
        return {"episode": "case", "time": "time", "step": step, "attributes": self.attributes}

    def in_memory(self):
        return pulse.History(self.tables, **self.keys)

    def write(self, folder):
        paths = [folder / f"table-{number}.parquet" for number in range(len(self.tables))]
        for table, path in zip(self.tables, paths, strict=True):
            write_parquet(table, path)
        return paths

    def on_disk(self, folder):
        return pulse.History.read(self.write(folder), **self.keys, in_memory=False)

    @cached_property
    def steps(self):
        """In the order of a model's results."""
        frame = pd.concat(self.tables, ignore_index=True)
        frame["minute"] = (frame["time"] - ORIGIN) // MINUTE
        frame["row"] = frame.index
        steps = []
        for case, episode in frame.sort_values("time", kind="stable").groupby("case"):
            rows = episode.astype(object).where(episode.notna(), None).to_dict("records")
            for position, row in enumerate(rows):
                row["at"] = row["minute"] if self.meaning.has_clock or self.meaning.has_duration else position
            steps += _steps_of_clock(case, rows) if self.meaning.has_clock else self._steps_of_rows(case, rows)
        return steps if self.meaning.has_clock else sorted(steps, key=lambda step: step.row)

    def _steps_of_rows(self, case, rows):
        for position, row in enumerate(rows):
            earlier = rows[:position]
            if self.meaning.has_duration or self.meaning.has_tables:
                earlier = [other for other in rows if other["minute"] < row["minute"]]
            now = earlier[-1]["minute"] if earlier and self.meaning.has_duration else len(earlier)
            yield Step(case, row["minute"], [row], earlier, now, row["row"])

    @cached_property
    def holds(self):
        return cache(self._holds)

    def _holds(self, condition):
        """At each step."""
        channel, lag, value = condition
        if self.attributes is not None and channel in self.attributes.columns[1:]:
            of_cases = dict(zip(self.attributes["case"], self.attributes[channel], strict=True))
            return np.array([_matches(of_cases[step.case], value) for step in self.steps])
        if not isinstance(lag, tuple | pd.Timedelta) and lag == 0:
            return np.array([any(_matches(row[channel], value) for row in step.own) for step in self.steps])
        ends = (0, np.inf) if lag is None else lag if isinstance(lag, tuple) else (lag, lag)
        window = [end // MINUTE if isinstance(end, pd.Timedelta) else end for end in ends]
        return np.array([_holds(step, channel, *window, value) for step in self.steps])


def _steps_of_clock(case, rows):
    for minute in range(rows[0]["minute"], rows[-1]["minute"] + 1):
        own = [row for row in rows if row["minute"] == minute]
        earlier = [row for row in rows if row["minute"] < minute]
        yield Step(case, minute, own, earlier, minute, None)


def _holds(step, channel, nearest, furthest, value):
    age = step.now - step.earlier[0]["at"] if step.earlier else -1
    if isinstance(value, pulse.Age):
        return (age >= nearest) == value.reached
    if value is pulse.START:
        return nearest <= age <= furthest
    rows = step.earlier if isinstance(value, pulse.First) else reversed(step.earlier)
    in_reach = takewhile(lambda row: step.now - row["at"] <= furthest, rows)
    seen = (row[channel] for row in in_reach if row[channel] is not None and step.now - row["at"] >= nearest)
    match value:
        case pulse.AtLeast(times, event):
            return len(list(islice((each for each in seen if _matches(each, event)), times))) == times
        case pulse.Absent(event):
            return not any(_matches(each, event) for each in seen)
        case pulse.First(event) | pulse.Last(event):
            return _matches(next(seen, None), event)
        case pulse.Ever(event) | event:
            return any(_matches(each, event) for each in seen)


def _matches(found, event):
    if isinstance(event, pulse.OneOf):
        return found in event.values
    return found is not None and found in event if isinstance(event, pd.Interval) else found == event


def random_log(meaning, lengths, seed=0, unseen=False):
    """Episodes of so many rows, which often share a time. "fail" and `amount` follow an "a" in the row before."""
    rng = np.random.default_rng(seed)
    n_rows = sum(lengths)
    case = np.repeat(np.arange(len(lengths)), lengths)
    minutes = pd.Series(rng.choice([0, 0, 1, 1, 1, 2, 5], n_rows)).groupby(case).cumsum() + case % 7
    word = rng.choice(["a", "b", "c", "new" if unseen else "c", None], n_rows)
    follows = np.r_[False, word[:-1] == "a"]
    frame = pd.DataFrame(
        {
            "case": case,
            "time": ORIGIN + pd.to_timedelta(minutes, "min"),
            "table": np.arange(n_rows) // 2 % 2,
            "word": word,
            "rare": rng.choice(["x", "y", None], n_rows, p=[0.015, 0.015, 0.97]),
            "level": np.where(rng.random(n_rows) < 0.3, np.nan, rng.normal(size=n_rows).round(3)),
            "state": np.where(rng.random(n_rows) < 0.03 + 0.9 * follows, "fail", "ok"),
            "amount": rng.normal(5 * follows).round(3),
        }
    )
    cases = np.arange(len(lengths))
    return Log(frame, meaning, pd.DataFrame({"case": cases, "model": np.array(["p", "q", "r"])[cases % 3]}))
