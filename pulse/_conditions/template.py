"""The ways of looking back that a search scores for every value at once."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

from pulse._features import Condition

# "events" are all channels but the attributes. "values" leaves out the episodes' starts, and "symbols" numbers too.
Channels = Literal["events", "values", "symbols", "attributes", "starts"]


class Template(NamedTuple):
    """A condition without its channel and value. With them, it is a plain condition."""

    lag: Any
    wrap: Callable[[Any], Any] | None = None  # makes the condition's value from the channel's
    channels: Channels = "values"  # those that it is tried on
    adds_up: bool = False  # whether its sums for a range or a set are about those of their members, added

    def condition(self, channel: Hashable, value: Any) -> Condition:
        return Condition(channel, self.lag, self.wrap(value) if self.wrap else value)
