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
START.__doc__ = """As a condition's value: the episode's first step.

`Condition(episode_column, 3, pulse.START)` says that the episode began 3 steps earlier.
"""


@dataclass(frozen=True)
class Not:
    """As a condition's value: anything but this value, or no value at all.

    The rules of the U-Tree agents have it.

    Parameters
    ----------
    value
        The symbol, or the `pandas.Interval`, that the channel did not have.
    """

    value: Any


@dataclass(frozen=True)
class Scalar:
    """As a condition's value: the channel's number, which multiplies the rule.

    The rules of a model with `scalars` have it. Where the channel has no number, the rule is multiplied by 0. On a
    clock, a step's number is the mean of its events.

    Parameters
    ----------
    offset
        What is subtracted from the number first. A fit takes the rounded mean if that lies over two standard deviations
        from zero, and otherwise 0.
    """

    offset: float = 0


class Window(NamedTuple):
    """As a condition's lag: at least once in a range of lags.

    Both ends are included. They are numbers of steps or, where the horizon is a duration, of type `pandas.Timedelta`.

    Parameters
    ----------
    nearest
        The shortest lag.
    furthest
        The longest lag.
    """

    nearest: Any
    furthest: Any


class Condition(NamedTuple):
    """One part of a rule: a channel had a value, some time ago.

    Parameters
    ----------
    channel
        The name of a column of the log, or of a `WindowFunction`.
    lag
        How long ago: a number of steps, a `pandas.Timedelta`, or a `Window` of either. It is None where no lag applies,
        as for an attribute.
    value
        A symbol, in the log's own labels, or a `pandas.Interval` of a numeric channel. Other kinds of condition have a
        value of their own type, such as `OneOf`, `AtLeast`, `Absent` or `Scalar`.
    """

    channel: Hashable
    lag: Any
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
    """A rule without its weight, as `discover` and an `Objective` handle it.

    Its value is 1 where all its conditions hold, times its scalars if it has any, and otherwise 0.

    Parameters
    ----------
    conditions
        A tuple of `Condition`.
    outcome
        What its weight goes to, as a tuple of `Condition`: for a CRF, the target's value at lag 0.
    """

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
    """A fitted rule, with its weight and its evidence: an entry of a model's `features_`.

    Where all `conditions` hold, `weight` is added to the log-odds of `outcome`, or to a numeric target.

    Parameters
    ----------
    conditions
        A tuple of `Condition`, all of which must hold.
    outcome
        What the rule makes more or less likely, or higher or lower, as a tuple of `Condition`.
    weight
        Its effect with the other rules in place. With a scalar, it is per unit of that number.
    support
        The number of training rows on which the conditions hold. On a clock, rows are steps.
    rate_with
        The outcome's share of those rows, or a numeric target's mean there. It is a plain count, which does not allow
        for the other rules.
    rate_without
        The same on the other rows. A rule of scalars alone holds wherever its number is not zero, so this rate may
        rest on a row or two, or on none. Judge such a rule by its weight.
    strength
        What rules are ranked by, in nats: the lesser of the log-likelihood that it gains alone, and that the model
        loses without it.
    interval
        The low and the high end of a 95% interval for the weight. It is wider where the rule rests on few episodes or
        few stretches of time. It does not allow for the search having picked the rule.
    episodes
        The number of episodes in which the conditions hold.
    held_out
        A named tuple of `support`, `rate_with`, `rate_without` and `is_blind`, on the fifth of the log that the search
        leaves out at first. A rate is None where it has no rows. `is_blind` tells whether the search had found this
        very rule before it saw that fifth; if not, the rates may flatter it. None if the log is too small to hold any
        rows out.
    corrects
        Where the rates say the opposite of the weight: the position in `features_` of the rule whose effect this one
        takes back in part.
    alternatives
        Up to three other tuples of conditions that hold on nearly the same rows and fit as well, as with a copied
        channel. The data cannot say which is the cause. Scalars get none, nor does any rule beside weak ones.
    is_weak
        Whether it is a forecast's weak rule: not significant, though such rules together predict better. Use it for
        ranking, and do not take it as a finding. It has no `interval`.

    Notes
    -----
    The fields from `interval` on are evidence of significance. They keep their defaults with a number for `l1`, or
    with a penalty that "cv" chose.
    """

    conditions: Conjunction
    outcome: Conjunction
    weight: float
    support: int
    rate_with: float
    rate_without: float
    strength: float
    interval: tuple[float, float] | None = None
    episodes: int | None = None
    held_out: HeldOutRates | None = None
    corrects: int | None = None
    alternatives: tuple[Conjunction, ...] = ()
    is_weak: bool = False
