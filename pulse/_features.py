"""What a temporally extended feature is made of."""

import enum
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple


class _Marker(enum.Enum):
    START = "start"

    def __repr__(self) -> str:
        return "pulse.START"


START = _Marker.START
"""The value that the episode column takes, as a channel, in each episode's first step."""


@dataclass(frozen=True)
class Not:
    """As a condition's value: anything but `value`, no value included. Only the U-Tree agents use it."""

    value: Any


class Condition(NamedTuple):
    """`channel` had `value`, `lag` steps ago. The value of a numeric channel is a `pandas.Interval`."""

    channel: Hashable
    lag: int
    value: Any


Conjunction = tuple[Condition, ...]


class Feature(NamedTuple):
    """1 where all `conditions` hold. In a CRF, its weight goes to the classes that match `outcome`."""

    conditions: Conjunction
    outcome: Conjunction = ()
