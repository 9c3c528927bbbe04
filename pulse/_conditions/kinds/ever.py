"""At any earlier step: "event = offer sent (earlier in this episode)"."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pulse._conditions.predicate import Domain, Predicate
from pulse._conditions.template import Template
from pulse._conditions.wrapper import Wrapper
from pulse._data.timeline import Step
from pulse._features import START, Condition


@dataclass(frozen=True)
class Ever:
    """A condition's value: the channel had `value` at some earlier step of the episode.

    `Condition("event", None, Ever("offer"))` reads "event = offer (earlier in this episode)". The lag is None, and
    the horizon does not limit it.

    Parameters
    ----------
    value
        A symbol, a `OneOf` or, for a numeric channel, a `pandas.Interval`.
    """

    value: Any


class EverBefore(Wrapper):
    VALUE = Ever
    JSON_KEYS = frozenset({"ever"})

    def in_words(self, step: Step | None) -> str:
        return f"{self.statement()} (earlier in this episode)"

    @classmethod
    def templates(cls, domain: Domain) -> Iterator[Template]:
        yield Template(None, Ever)

    @classmethod
    def neighbours(cls, predicate: Predicate, domain: Domain) -> Iterator[Condition]:
        """A window that ends at the horizon may have no end."""
        yield from super().neighbours(predicate, domain)
        if predicate.FITS_A_WINDOW and predicate.lags[-1] == domain.horizon and predicate.value is not START:
            yield Condition(predicate.channel, None, Ever(predicate.value))
