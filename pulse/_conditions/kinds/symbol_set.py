"""Any of several symbols: "Activity is CRP or Leucocytes"."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np

from pulse._conditions.predicate import Alphabets, Clause, Domain, Predicate, Spell, positions_of
from pulse._conditions.scan import Events, Scan
from pulse._conditions.words import printable
from pulse._features import Condition
from swar._io.labels import label_from_json

MAX_SET_SIZE = 32  # a longer list is no rule that a person can read
SET_NATS = 3  # without these, chance adds a rare, useless symbol to one true rule in ten
MIN_RUN = 4  # consecutive whole numbers that are written as "3 to 6"
ORDERINGS = 4  # per channel: its symbols are sorted by their effect at this many pairs of a lag and an outcome


@dataclass(frozen=True, init=False, repr=False)
class OneOf:
    """A condition's value: any of several symbols.

    `Condition("code", 2, OneOf(["B", "E", "F"]))` reads "code is B, E or F (2 steps earlier)". With
    `conditions="rich"`, symbols that act alike make one such rule, and pool their evidence. A search builds sets of up
    to 32 symbols.

    Parameters
    ----------
    values
        The symbols, in any order. They are kept as a frozenset.
    """

    values: frozenset[Any]

    def __init__(self, values: Iterable[Any]) -> None:
        if isinstance(values, str):
            raise TypeError(f"OneOf takes a list of symbols, not the text {values!r}.")
        object.__setattr__(self, "values", frozenset(values))

    def __repr__(self) -> str:
        return f"OneOf({_in_order(self.values)})"


class SymbolSet(Predicate):
    JSON_KEYS = frozenset({"one of"})

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        return isinstance(condition.value, OneOf)

    def clause(self, alphabets: Alphabets) -> Clause:
        positions = {each for symbol in self.value.values for each in positions_of(alphabets, self.channel, symbol)}
        return Clause(self.channel, tuple(sorted(positions)), self.lags)

    def statement(self) -> str:
        *others, last = _in_words(self.value.values)
        return f"{printable(self.channel)} is {', '.join(others)}{' or ' if others else ''}{last}"

    def denial(self) -> str:
        return f"{printable(self.channel)} is none of {', '.join(_in_words(self.value.values))}"

    def value_to_json(self, spell: Spell) -> Any:
        return {"one of": [spell(symbol) for symbol in _in_order(self.value.values)]}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        return OneOf(map(label_from_json, stored["one of"]))

    def cost(self, domain: Domain) -> float:
        """Naming the size k with probability 1 / (k (k - 1)), and then one of the sets of that size.

        Beyond half the symbols there are fewer sets again. No discount is given, or useless symbols would pad a set.
        """
        n_symbols = len(domain.alphabets[self.channel].labels)
        size = len(self.clause(domain.alphabets).positions)
        n_sets = math.comb(n_symbols, min(size, n_symbols // 2))
        return math.log(max(size * (size - 1), 1)) + math.log(n_sets / n_symbols) + SET_NATS

    def opposite(self, domain: Domain) -> Condition | None:
        positions = set(range(len(domain.alphabets[self.channel].labels)))
        return _condition(self, positions.difference(self.clause(domain.alphabets).positions), domain)

    def plainer(self, domain: Domain) -> Iterator[Condition]:
        """With one symbol fewer."""
        members = set(self.clause(domain.alphabets).positions)
        return filter(None, (_condition(self, members - {position}, domain) for position in sorted(members)))

    @classmethod
    def events(cls, scan: Scan) -> Iterator[Events]:
        for channel, alphabet in scan.alphabets.items():
            if not alphabet.numeric and len(alphabet.labels) > 2:
                yield _promising_sets(scan, channel)

    @classmethod
    def neighbours(cls, predicate: Predicate, domain: Domain) -> Iterator[Condition]:
        """With one symbol fewer or, where there are few to try, one more."""
        if not isinstance(predicate, cls):
            return
        labels = domain.alphabets[predicate.channel].labels
        members = set(predicate.clause(domain.alphabets).positions)
        for position in range(len(labels)) if len(labels) <= MAX_SET_SIZE else sorted(members):
            if changed := _condition(predicate, members ^ {position}, domain):
                yield changed

    @classmethod
    def merge(cls, one: Predicate, other: Predicate, domain: Domain) -> Condition | None:
        if one.lag != other.lag or not (_names_symbols(one, domain) and _names_symbols(other, domain)):
            return None
        positions = {*one.clause(domain.alphabets).positions, *other.clause(domain.alphabets).positions}
        return _condition(one, positions, domain)


def _promising_sets(scan: Scan, channel: Hashable) -> Events:
    """For one outcome, the best set is a run from either end of the symbols sorted by effect, as in a decision tree."""
    labels = scan.alphabets[channel].labels
    sums = scan.of_channel(channel)
    effects = scan.effects(sums)
    signal = -(scan.gradients(sums) * effects).sum(axis=1)  # lags x terms
    strongest = np.argsort(-signal, axis=None, kind="stable")[:ORDERINGS]
    sets = []
    for lag, term in zip(*np.unravel_index(strongest, signal.shape), strict=True):
        occurring = np.flatnonzero(sums[lag].any(axis=1))
        longest = min(len(occurring) - 1, MAX_SET_SIZE)
        ascending = occurring[np.argsort(effects[lag, occurring, term], kind="stable")]
        for order in (ascending, ascending[::-1]) if longest > 1 else ():
            of_runs = sums[lag, order[:longest]].cumsum(axis=0)
            size = 2 + int(scan.scores(of_runs[1:], int(lag)).argmax())
            sets.append(tuple(sorted(order[:size].tolist())))
    sets = list(dict.fromkeys(sets))
    of_sets = np.zeros((len(sums), len(sets), sums.shape[2]))
    for number, members in enumerate(sets):
        of_sets[:, number] = sums[:, list(members)].sum(axis=1)
    return scan.worth_naming(Events(of_sets, lambda event: (channel, OneOf(labels[each] for each in sets[event]))))


def _names_symbols(predicate: Predicate, domain: Domain) -> bool:
    return predicate.FITS_A_WINDOW and not domain.alphabets[predicate.channel].numeric


def _condition(like: Predicate, positions: set[int], domain: Domain) -> Condition | None:
    """On these symbols, if they are neither none, all, nor too many."""
    labels = domain.alphabets[like.channel].labels
    if not 0 < len(positions) <= min(len(labels) - 1, MAX_SET_SIZE):
        return None
    symbols = [labels[position] for position in positions]
    return Condition(like.channel, like.lag, OneOf(symbols) if len(symbols) > 1 else symbols[0])


def _in_words(symbols: Iterable[Any]) -> list[str]:
    """A run of whole numbers is named by its ends."""
    ordered = _in_order(symbols)
    if not all(isinstance(symbol, Real) and symbol % 1 == 0 for symbol in ordered):
        return list(map(printable, ordered))
    words = []
    for _, numbered in groupby(enumerate(ordered), key=lambda pair: pair[1] - pair[0]):
        run = [printable(symbol) for _, symbol in numbered]
        words += [f"{run[0]} to {run[-1]}"] if len(run) >= MIN_RUN else run
    return words


def _in_order(symbols: Iterable[Any]) -> list[Any]:
    return sorted(symbols, key=lambda symbol: (0, symbol) if isinstance(symbol, Real) else (1, str(symbol)))
