"""Which step of a clock a forecast looks back from."""

import pandas as pd

from pulse._data.moments import Moment, Time
from pulse._data.timeline import Step, whole_steps


def tick_of(moment: Moment, length: Step) -> int:
    """The number of whole lengths from 0, or from 1970."""
    if isinstance(length, pd.Timedelta) and isinstance(moment, Time):
        return _nanoseconds(moment) // length.value
    if isinstance(length, pd.Timedelta) or isinstance(moment, Time):
        wanted = "dates or durations" if isinstance(length, pd.Timedelta) else "numbers"
        raise ValueError(f"The model's times are {wanted}, not like {moment}.")
    if isinstance(moment, int) and length.is_integer():
        return moment // int(length)
    return int(whole_steps(moment, length))


def begins_a_step(moment: Moment, step: Step) -> bool:
    if isinstance(moment, Time):
        return isinstance(step, pd.Timedelta) and _nanoseconds(moment) % step.value == 0
    return True  # numbers name their steps


def _nanoseconds(moment: Time) -> int:
    try:
        return int(moment.value)
    except OverflowError:
        raise ValueError(f"The time {moment} is too far from 1970. Correct it.") from None


def last_step_seen(moment: Moment, step: Step, has_times_within_steps: bool) -> int:
    """Midnight ends the day before, unless the log stamps all of a day's events with its midnight."""
    return tick_of(moment, step) - (has_times_within_steps and begins_a_step(moment, step))
