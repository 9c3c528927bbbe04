"""What a temporally extended feature is made of."""

import enum
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple


class _Marker(enum.Enum):
    START = "start"

    def __repr__(self) -> str:
        return "pulse.START"


START = _Marker.START
"""The value that the episode column takes, as a channel, in each episode's first step."""


@dataclass(frozen=True)
class Not:
    """As a condition's value: anything but `value`, no value included. The U-Tree agents' rules have it."""

    value: Any


@dataclass(frozen=True)
class Scalar:
    """As a condition's value: the feature is multiplied by the channel's number, less `offset`; by 0 if it has none."""

    offset: float = 0


class Window(NamedTuple):
    """As a condition's lag: at least once, from `nearest` to `furthest` ago, both included."""

    nearest: Any  # a number of steps or, where the horizon is a duration, a pandas.Timedelta
    furthest: Any


class Condition(NamedTuple):
    """`channel` had `value`, `lag` steps ago. The value of a numeric channel is a `pandas.Interval`."""

    channel: Hashable
    lag: Any  # a number of steps, a pandas.Timedelta, a Window of either, or None where no lag applies
    value: Any


def lags_of(condition: Condition) -> range:
    """Empty if the lag is no whole number."""
    nearest, furthest = condition.lag if isinstance(condition.lag, tuple) else (condition.lag, condition.lag)
    if not (isinstance(nearest, Integral) and isinstance(furthest, Integral)):
        return range(0)
    return range(int(nearest), int(furthest) + 1)


def lag_spanning(lags: range) -> int | Window:
    return lags[0] if len(lags) == 1 else Window(lags[0], lags[-1])


def reach(conditions: Iterable[Condition]) -> int:
    """The furthest lag that is a number of steps."""
    return max((lags[-1] for lags in map(lags_of, conditions) if lags), default=0)


Conjunction = tuple[Condition, ...]


def as_conjunction(conditions: Iterable[Condition]) -> Conjunction:
    """From a user's code, which easily gives one condition where several are due."""
    listed = tuple(conditions) if isinstance(conditions, Iterable) else (conditions,)
    if not all(isinstance(each, tuple | list) and len(each) == len(Condition._fields) for each in listed):
        raise TypeError(f"Expected a tuple or list of Condition(channel, lag, value), not {conditions!r:.200}.")
    return listed


class Feature(NamedTuple):
    """Where all `conditions` hold, 1 times any scalars. Its weight goes to whatever matches `outcome`."""

    conditions: Conjunction
    outcome: Conjunction = ()


class HeldOutRates(NamedTuple):
    """A rule's support and rates on the fifth of the log that the search leaves out at first."""

    support: int
    rate_with: float | None  # None where there are no such rows
    rate_without: float | None
    is_blind: bool  # whether the search had found this very rule before it saw those rows


@dataclass(frozen=True)
class Rule:
    """Where all `conditions` hold, `weight` is added to the log-odds of `outcome`, or to a numeric target.

    Counts are of the training rows. The fields that have a default are its evidence, which significant rules have.
    """

    conditions: Conjunction
    outcome: Conjunction
    weight: float
    support: int  # rows where the conditions hold
    rate_with: float  # the outcome's share of those rows, or a numeric target's mean there
    rate_without: float  # and of the others
    strength: float  # in nats: the lesser of what it gains alone, and what the model loses without it
    interval: tuple[float, float] | None = None  # of 95% for the weight, which allows for dependent rows
    episodes: int | None = None  # in which the conditions hold
    held_out: HeldOutRates | None = None
    corrects: int | None = None  # the position of the rule whose effect it only takes back in part
    alternatives: tuple[Conjunction, ...] = ()  # other conditions that the data cannot tell from its own
    is_weak: bool = False  # of a forecast: it is not significant alone, but such rules together predict better
