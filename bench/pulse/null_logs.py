"""Logs whose rows depend on each other, but whose target `y` depends on no other channel."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import pulse
from bench.pulse import shapes

STEPS = 30_000
CHANNELS = [f"x{number}" for number in range(5)]
CAUSE = "cause"
DELAY = 3
Rng = np.random.Generator


@dataclass(frozen=True)
class Null:
    frame: pd.DataFrame
    layout: dict[str, Any] = field(default_factory=dict)  # the arguments of `pulse.History`
    horizon: int | str = 10

    @property
    def history(self) -> pulse.History:
        return pulse.History(self.frame, **self.layout)

    @property
    def is_numeric(self) -> bool:
        return self.frame["y"].dtype.kind == "f"

    def with_cause(self, rng: Rng) -> "Null":
        """A random event in one row of 20 is followed by `y` three times in ten, or raises it by half a deviation."""
        cause = pd.Series(rng.random(len(self.frame)) < 0.05, self.frame.index)
        episodes = self.frame.get(self.layout.get("episode"), np.zeros(len(cause)))
        is_due = cause.groupby(episodes).shift(DELAY, fill_value=False)
        y = self.frame["y"]
        y = y + 0.5 * y.std() * is_due if self.is_numeric else y | (is_due & (rng.random(len(y)) < 0.3))
        return replace(self, frame=self.frame.assign(**{CAUSE: cause, "y": y}))


def _alike(rng: Rng, pattern: Callable[[], np.ndarray], **keys: Any) -> pd.DataFrame:
    """Every channel, and the target's log-odds, follow a draw of their own from one pattern.

    Two channels are noisy numbers, one is a clean number, and two are events.
    """
    first, second, third, fourth, fifth, own = (pattern() for _ in range(6))
    n_rows = len(own)
    channels = [
        first + rng.normal(0, 1, n_rows),
        second + rng.normal(0, 0.3, n_rows),
        third + rng.normal(0, 0.01, n_rows) * (np.unique(third).size > 100),
        rng.random(n_rows) < expit(fourth - 2),
        rng.random(n_rows) < expit(3 * fifth - 3),
    ]
    return pd.DataFrame(
        {**keys, **dict(zip(CHANNELS, channels, strict=True)), "y": rng.random(n_rows) < expit(own - 2)}
    )


def _cycles(rng: Rng, n_rows: int, day: float) -> np.ndarray:
    """Each has the same periods, with phases and a slow drift of its own."""
    days = np.arange(n_rows) / day
    is_weekend = (days + rng.integers(7)) % 7 >= 5
    return np.sin(2 * np.pi * (days + rng.random())) - 0.7 * is_weekend + rng.normal(0, 0.3, n_rows)


def daily_and_weekly(rng: Rng) -> Null:
    time = pd.date_range("2024-01-01", periods=STEPS, freq="h")
    return Null(_alike(rng, lambda: _cycles(rng, STEPS, 24), time=time), {"time": "time", "step": "1h"})


def cycles_without_times(rng: Rng) -> Null:
    day = rng.choice([24, 48, 96, 37.3])
    return Null(_alike(rng, lambda: _cycles(rng, STEPS, day)))


def rugged_cycles(rng: Rng) -> Null:
    """Each phase has a level of its own, so the cycle is mostly shorter waves."""
    period = rng.choice([7, 24, 60])
    return Null(_alike(rng, lambda: rng.normal(size=period)[np.arange(STEPS) % period] + rng.normal(0, 0.3, STEPS)))


def cycles_in_numeric_times(rng: Rng) -> Null:
    """The rows come at random moments, which are plain numbers."""
    time = rng.exponential(0.02, STEPS).cumsum()
    frame = _alike(rng, lambda: np.sin(2 * np.pi * (time + rng.random())) + rng.normal(0, 0.3, STEPS), time=time)
    return Null(frame, {"time": "time"})


def trends(rng: Rng) -> Null:
    return Null(_alike(rng, lambda: rng.choice([-1, 1]) * rng.uniform(0.5, 1.5) * np.linspace(-1, 1, STEPS)))


def random_walks(rng: Rng) -> Null:
    return Null(pd.DataFrame({name: rng.normal(size=STEPS).cumsum() for name in [*CHANNELS[:3], "y"]}))


def _spells(rng: Rng, starts: float, length: int) -> np.ndarray:
    """Whether each step lies in a spell of about that length, of which so many begin in the log."""
    is_in = np.zeros(STEPS, bool)
    for start in rng.integers(STEPS, size=rng.poisson(starts) + 1):
        is_in[start : start + rng.geometric(1 / length)] = True
    return is_in


def long_bursts(rng: Rng) -> Null:
    return Null(_alike(rng, lambda: 4.0 * _spells(rng, 15, 150) - 1))


def short_bursts(rng: Rng) -> Null:
    return Null(_alike(rng, lambda: 5.0 * _spells(rng, 150, 10) - 2))


def regime_changes(rng: Rng) -> Null:
    def levels() -> np.ndarray:
        changes = np.sort(rng.integers(STEPS, size=rng.integers(1, 6)))
        return rng.normal(size=len(changes) + 1)[np.searchsorted(changes, np.arange(STEPS))]

    return Null(_alike(rng, levels))


def _episodes(rng: Rng, lengths: np.ndarray, spread: float) -> Null:
    episode = np.repeat(np.arange(len(lengths)), lengths)
    frame = _alike(rng, lambda: rng.normal(0, spread, len(lengths))[episode], episode=episode)
    return Null(frame, {"episode": "episode"})


def few_long_episodes(rng: Rng) -> Null:
    return _episodes(rng, rng.integers(2_000, 6_000, size=rng.integers(4, 13)), spread=1)


def many_short_episodes(rng: Rng) -> Null:
    return _episodes(rng, rng.geometric(1 / 8, size=4_000), spread=3)


def a_fleet_in_one_season(rng: Rng) -> Null:
    """The machines share each channel's drift, since they live through the same days."""
    n_machines = 40
    n_days = STEPS // n_machines
    keys = {
        "episode": np.repeat(np.arange(n_machines), n_days),
        "time": np.tile(pd.date_range("2024-01-01", periods=n_days), n_machines),
    }
    frame = _alike(rng, lambda: np.tile(shapes.slow(rng, n_days, 0.98), n_machines), **keys)
    return Null(frame, {"episode": "episode", "time": "time", "step": "1D"})


SIMULATED: dict[str, Callable[[Rng], Null]] = {
    "drifting": lambda rng: Null(pd.DataFrame(shapes.drifting(rng))),
    "unlike_episodes": lambda rng: Null(pd.DataFrame(shapes.unlike_episodes(rng)), {"episode": "episode"}),
    "unrelated_series": lambda rng: Null(pd.DataFrame(shapes.unrelated_series(rng))),
    **{
        make.__name__: make
        for make in (
            daily_and_weekly,
            cycles_without_times,
            rugged_cycles,
            cycles_in_numeric_times,
            trends,
            random_walks,
            long_bursts,
            short_bursts,
            regime_changes,
            few_long_episodes,
            many_short_episodes,
            a_fleet_in_one_season,
        )
    },
}


def real(folder: Path) -> dict[str, Callable[[Rng], Null]]:
    """Sepsis cases, with a target that is drawn for each case or taken from another one."""
    cases = pd.read_csv(folder / "sepsis.csv", sep=";", keep_default_na=False, na_values=[""])
    cases = cases.drop(columns="Complete Timestamp").rename(columns={"Case ID": "episode"})
    codes = pd.factorize(cases["episode"])[0]
    lengths = np.bincount(codes)
    starts = lengths.cumsum() - lengths

    def coin_for_each_case(rng: Rng) -> Null:
        return Null(cases.assign(y=(rng.random(len(lengths)) < 0.3)[codes]), {"episode": "episode"}, horizon=5)

    def another_cases_events(rng: Rng) -> Null:
        """Its CRP tests, step by step. Where that case is shorter, it begins again."""
        partners = rng.permutation(len(lengths))
        ages = np.arange(len(cases)) - starts[codes]
        rows = starts[partners[codes]] + ages % lengths[partners[codes]]
        return Null(cases.assign(y=(cases["Activity"] == "CRP").to_numpy()[rows]), {"episode": "episode"}, horizon=5)

    return {"sepsis, a coin for each case": coin_for_each_case, "sepsis, another case's tests": another_cases_events}
