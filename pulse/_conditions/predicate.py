"""What every kind of condition can do. A `Condition` is plain data, and `parse` gives it its kind's behaviour."""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, product
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from pulse._conditions.grid import LagGrid
from pulse._conditions.scan import Events, Scan, Suggestion
from pulse._conditions.template import Template
from pulse._conditions.words import lag_in_words, span_in_words
from pulse._data.alphabet import Alphabet
from pulse._data.timeline import Step
from pulse._data.timescale import Timescale
from pulse._features import Condition, Conjunction, Window, lags_of
from swar._io.damage import UnknownContentError, require
from swar._io.labels import label_from_json, label_to_json
from swar._kernels.intervals import ALL

Alphabets = Mapping[Hashable, Alphabet]
Spell = Callable[[Any], Any]  # turns a user's label into JSON

KINDS: list[type["Predicate"]] = []  # in the order in which `parse` asks them


class Clause(NamedTuple):
    """Holds where the channel had any of these values at any of these lags; if negated, everywhere else.

    The kernels and the agents' memory both run on clauses, and know no kinds. Only intervals can count events, tell
    the first or the last one, or look back FOREVER. Only the agents' memory knows `no_more`, `since` and `rivals`.
    """

    channel: Hashable
    positions: tuple[int, ...]  # in the channel's alphabet, sorted
    lags: range
    negated: bool = False
    at_least: int = 1
    among: int = ALL  # of the channel's earlier events: or only the FIRST, or the LAST
    no_more: bool = False  # than `at_least`
    since: "Clause | None" = None  # only the steps after the last with one of its values count
    rivals: tuple[int, ...] = ()  # positions that count -1, in a sum that stays within ±MAX_LEAD

    @property
    def timing(self) -> "Clause":
        """The clause without its channel and values."""
        return self._replace(channel=None, positions=())

    @property
    def events(self) -> "Clause":
        """What it counts: the clause that holds from the first of them on."""
        return self._replace(negated=False, at_least=1, no_more=False)


@dataclass(frozen=True)
class Domain:
    """What a search builds its conditions from."""

    alphabets: Alphabets
    horizon: int
    kinds: Sequence[type["Predicate"]] = ()  # those that it tries beyond the basis
    timescale: Timescale = field(default_factory=Timescale)
    oldest: int = 0  # the greatest age of an episode, as a lag

    @cached_property
    def grid(self) -> LagGrid:
        return LagGrid(self.horizon, self.timescale)

    def other_spans(self, lags: range) -> Iterator[Window]:
        """The window, with its far end moved."""
        ends = self.grid.moved(lags[-1], outward=1, width=len(lags))
        return (Window(lags[0], end) for end in ends if lags[0] <= end <= self.horizon)


@dataclass(frozen=True)
class Predicate(ABC):
    """A condition with the behaviour of its kind. Each subclass in `kinds` is one kind, and registers itself."""

    channel: Hashable
    lag: Any
    value: Any

    PRECEDENCE: ClassVar[int] = 0  # of the kinds that accept a condition, the highest gets it
    JSON_KEYS: ClassVar[frozenset[str]] = frozenset()  # of the object that stands for its value
    SETTING: ClassVar[str | None] = None  # a flag that makes the search try it, as conditions="rich" does
    FITS_A_WINDOW: ClassVar[bool] = True  # whether it is an event, which a window, a count or an absence can be about
    IS_NUMBER: ClassVar[bool] = False  # whether it multiplies a feature, beyond holding or not
    NEEDS_INTERVALS: ClassVar[bool] = False  # whether its clause is beyond the shards of bits
    AGENTS_ONLY: ClassVar[bool] = False  # whether it is beyond those of events too

    def __init_subclass__(cls, is_kind: bool = True) -> None:
        if is_kind:
            KINDS.append(cls)
            KINDS.sort(key=lambda kind: (-kind.PRECEDENCE, kind.__name__))

    @classmethod
    @abstractmethod
    def accepts(cls, condition: Condition) -> bool:
        """Whether the condition is of this kind."""

    @property
    def condition(self) -> Condition:
        return Condition(self.channel, self.lag, self.value)

    @property
    def lags(self) -> range:
        return lags_of(self.condition)

    @property
    def event(self) -> "Predicate":
        """What it is about, at one lag: a symbol, a range or a set."""
        return self

    def at(self, lag: Any) -> Condition:
        """The same statement about other steps."""
        return Condition(self.channel, lag, self.value)

    # Its rows.

    @abstractmethod
    def clause(self, alphabets: Alphabets) -> Clause:
        """Where it holds. The clause has no positions if the alphabets lack its value."""

    def _clause_of(self, part: "Predicate", alphabets: Alphabets, demand: str) -> Clause:
        """The clause of an event that this is built on. `demand` begins the error for a part of any other kind."""
        if not part.FITS_A_WINDOW:
            raise ValueError(f"{self.condition} is not in the basis: {demand} a symbol, a range or a set.")
        return part.clause(alphabets)

    def cases(self) -> list[Conjunction]:
        """For a memory that takes a step at a time: the ways in which it can hold, in conditions of one lag each.

        No two of them hold together.
        """
        return [(self.condition,)]

    # Its words and JSON.

    @abstractmethod
    def statement(self) -> str:
        """What it says, without when."""

    def denial(self) -> str:
        """The statement that it did not occur."""
        return f"no {self.statement()}"

    def in_words(self, step: Step | None) -> str:
        if self.lag == pd.Timedelta(0):
            return f"{self.statement()} ({span_in_words(self.lag, step)})"
        when = f"{lag_in_words(self.lag, step)} earlier" if self.lag else "this step"
        return f"{self.statement()} ({when})"

    @abstractmethod
    def value_to_json(self, spell: Spell) -> Any: ...

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        return label_from_json(stored)

    def to_json(self, spell: Spell = label_to_json) -> dict[str, Any]:
        return {"channel": spell(self.channel), "lag": lag_to_json(self.lag), "value": self.value_to_json(spell)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Condition | None:
        """The stored condition, or None if it is of another kind."""
        if not isinstance(stored["value"], dict) or stored["value"].keys() != cls.JSON_KEYS:
            return None
        value = cls.value_from_json(stored["value"])
        return Condition(label_from_json(stored["channel"]), lag_from_json(stored["lag"]), value)

    # Its part in the search. The class methods give conditions of their own kind, so no kind needs to know another.

    def cost(self, domain: Domain) -> float:
        """The log of the number of conditions like it, for each one in the basis. It must gain that much more."""
        return 0

    def opposite(self, domain: Domain) -> Condition | None:
        """The condition that holds on the channel's other values, if the search has one."""
        return None

    def plainer(self, domain: Domain) -> Iterator[Condition]:
        """The same with one detail less, for each detail. Each is either wider than this one, or narrower."""
        return iter(())

    @classmethod
    def complement(cls, predicate: "Predicate") -> Condition | None:
        """The condition that holds on exactly the other steps, if either of the two is of this kind."""
        return None

    @classmethod
    def templates(cls, domain: Domain) -> Iterator[Template]:
        """Ways of looking back, beside the grid's lags, that are scored for every value at once."""
        return iter(())

    @classmethod
    def events(cls, scan: Scan) -> Iterator[Events]:
        """Values worth scoring at every lag, in groups that are much alike."""
        return iter(())

    @classmethod
    def suggestions(cls, scan: Scan, domain: Domain) -> Iterator[Suggestion]:
        """The conditions that look best beside the scan's parent. The search then scores them exactly."""
        for events in scan.cached(cls.events):
            yield from scan.best(events)

    @classmethod
    def neighbours(cls, predicate: "Predicate", domain: Domain) -> Iterator[Condition]:
        """The conditions of this kind that are a small change away from a condition of any kind."""
        return iter(())

    @classmethod
    def merge(cls, one: "Predicate", other: "Predicate", domain: Domain) -> Condition | None:
        """The narrowest that holds wherever either of two conditions on one channel does, if there is one."""
        return None


def parse(condition: Iterable[Any]) -> Predicate:
    """The condition as a predicate of the first kind that accepts it."""
    condition = Condition._make(condition)
    return next(kind for kind in KINDS if kind.accepts(condition))(*condition)


def cases_of(conditions: Conjunction) -> list[Conjunction]:
    """The ways in which they can all hold, as `Predicate.cases` describes them."""
    return [tuple(chain(*cases)) for cases in product(*(parse(condition).cases() for condition in conditions))]


def condition_from_json(stored: dict[str, Any]) -> Condition:
    try:
        return next(filter(None, (kind.from_json(stored) for kind in KINDS)))
    except (KeyError, ValueError) as error:  # it was taken for a symbol
        message = f"This release knows no condition such as {stored!r:.130}. Upgrade swar-pulse."
        raise UnknownContentError(message) from error


def lag_to_json(lag: Any) -> Any:
    if isinstance(lag, tuple):
        return Window(*map(lag_to_json, lag))._asdict()
    return {"seconds": lag / datetime.timedelta(seconds=1)} if isinstance(lag, datetime.timedelta) else lag


def lag_from_json(stored: Any) -> Any:
    if not isinstance(stored, dict):
        require(stored is None or type(stored) is int, f"{stored!r} is no lag")
        return stored
    if "seconds" in stored:
        return pd.Timedelta(round(stored["seconds"] * 1e6), "us")
    return Window(lag_from_json(stored["nearest"]), lag_from_json(stored["furthest"]))


def positions_of(alphabets: Alphabets, channel: Hashable, value: Any) -> tuple[int, ...]:
    """The positions in the channel's alphabet of a symbol, or of the bins that make up an interval."""
    return tuple(alphabets[channel].span(value)) if channel in alphabets else ()
