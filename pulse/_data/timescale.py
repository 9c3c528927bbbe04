"""What a lag counts: steps, or time."""

import datetime
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pulse._features import Condition, Window
from pulse._limits import MAX_DURATION

Horizon: TypeAlias = int | str | datetime.timedelta | np.timedelta64

EPISODE = "episode"  # as `within`: until the episode ends
MICROSECOND = pd.Timedelta(1, "us")
# The lengths that people count time in, up to a day. Each decade has about three.
ROUND_DURATIONS = [
    *(digit * 10**power * MICROSECOND for power in range(6) for digit in (1, 2, 5)),
    *(pd.Timedelta(count, unit) for unit in ("s", "min") for count in (1, 2, 5, 10, 30)),
    *(pd.Timedelta(count, "h") for count in (1, 2, 6, 12, 24)),
]


@dataclass(frozen=True)
class Timescale:
    """A search counts lags in whole ticks, from 1 up. Without a `tick`, they are steps and users see them as such.

    On a clock, a tick is a step. Between events, lag 1 is the time of the latest earlier event.
    A forecast looks back from just after its row, so lag 1 is the row's own step.
    """

    tick: pd.Timedelta | None = None
    between_events: bool = False
    sees_own_step: bool = False

    @property
    def origin(self) -> int:
        """The lag that stands for no time at all."""
        return int(self.between_events)

    def furthest_lag(self, horizon: Horizon) -> int:
        duration = as_duration(horizon)
        return int(horizon) if duration is None else self.lag_in_ticks(duration)  # type: ignore[arg-type]

    def in_time(self, condition: Condition) -> Condition:
        """As users see it. Lag 0, the step itself, stays a number."""
        return condition._replace(lag=_each_end(self._in_time, condition.lag)) if self.tick else condition

    def in_ticks(self, condition: Condition) -> Condition:
        return condition._replace(lag=_each_end(self.lag_in_ticks, condition.lag)) if self.tick else condition

    def _in_time(self, lag: int | None) -> Any:
        return (lag - self.origin) * self.tick if lag and self.tick else lag

    def lag_in_ticks(self, lag: Any) -> Any:
        return lag // self.tick + self.origin if self.tick and isinstance(lag, datetime.timedelta) else lag


def _each_end(convert: Any, lag: Any) -> Any:
    return Window(*map(convert, lag)) if isinstance(lag, tuple) else convert(lag)


def as_duration(horizon: object, name: str = "horizon") -> pd.Timedelta | None:
    """None for anything that is not meant as one."""
    if not isinstance(horizon, str | datetime.timedelta | np.timedelta64):
        return None
    has_unit = not isinstance(horizon, str) or ":" in horizon or any(map(str.isalpha, horizon))
    try:
        duration = pd.Timedelta(horizon) if has_unit else pd.NaT
    except ValueError:
        duration = pd.NaT
    if not MICROSECOND <= duration <= MAX_DURATION:
        raise ValueError(
            f"{name} must be a whole number of steps, or a duration of up to 100 years "
            f"such as '90s', '10min', '12h' or '60D', not {horizon!r}."
        )
    return duration.as_unit("us")
