"""A value that holds throughout an episode: "model = model3"."""

from typing import Any

from pulse._conditions.predicate import Predicate, Spell, condition_from_json, parse
from pulse._conditions.wrapper import OneValue
from pulse._data.timeline import Step
from pulse._features import Condition
from swar._kernels.intervals import FOREVER


class Attribute(OneValue):
    """Its lag is None, and its value is not wrapped. The log has it as an event in the episode's first step."""

    PRECEDENCE = 1

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return condition.lag is None

    @property
    def event(self) -> Predicate:
        return parse(self.at(1))

    def about(self, value: Any) -> Condition:
        return Condition(self.channel, None, value)

    @property
    def lags(self) -> range:
        return range(FOREVER)

    def in_words(self, step: Step | None) -> str:
        return self.statement()

    def value_to_json(self, spell: Spell) -> Any:
        return self.event.value_to_json(spell)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Condition | None:
        return condition_from_json(stored | {"lag": 0})._replace(lag=None) if stored["lag"] is None else None
