"""One bin of a numeric channel, or a run of them: "60 ≤ load < 70", "load ≥ 80"."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import pandas as pd

from pulse._conditions.predicate import Alphabets, Clause, Domain, Predicate, Spell, positions_of
from pulse._conditions.scan import Events, Scan
from pulse._conditions.words import number_in_words, printable
from pulse._data.alphabet import Alphabet
from pulse._data.round_numbers import unit_of
from pulse._features import Condition
from swar._kernels.windows import tail_sums

CUT_MOVES = (-16, -8, -4, -2, -1, 1, 2, 4, 8, 16)  # in bins
NEXT_DIGIT_RATIO = 15  # of two units: above 10, whatever the rounding, and below 50


class NumberRange(Predicate):
    JSON_KEYS = frozenset({"from", "below"})
    SETTING = "thresholds"

    @classmethod
    def accepts(cls, condition: Condition) -> bool:
        value = condition.value
        return isinstance(value, pd.Interval) and value.closed == "left" and isinstance(value.left, float)

    def clause(self, alphabets: Alphabets) -> Clause:
        return Clause(self.channel, positions_of(alphabets, self.channel, self.value), self.lags)

    def statement(self) -> str:
        channel = printable(self.channel)
        low = number_in_words(self.value.left)
        high = number_in_words(self.value.right)
        if self.value.left == -math.inf:
            return f"{channel} has a value" if self.value.right == math.inf else f"{channel} < {high}"
        return f"{channel} ≥ {low}" if self.value.right == math.inf else f"{low} ≤ {channel} < {high}"

    def denial(self) -> str:
        is_any_number = self.value.left == -math.inf and self.value.right == math.inf
        return f"{printable(self.channel)} has no value" if is_any_number else super().denial()

    def value_to_json(self, spell: Spell) -> Any:
        ends = {"from": self.value.left, "below": self.value.right}
        return {name: end if math.isfinite(end) else None for name, end in ends.items()}

    @classmethod
    def value_from_json(cls, stored: Any) -> Any:
        low = -math.inf if stored["from"] is None else stored["from"]
        high = math.inf if stored["below"] is None else stored["below"]
        return pd.Interval(low, high, closed="left")

    def cost(self, domain: Domain) -> float:
        """Beside each bin are two thresholds, and as many closed ranges as there are bins. Round cuts cost least.

        A cut's precision is the log of its multiple of a round unit: 1 or 5 times a power of ten.
        """
        alphabet = domain.alphabets[self.channel]
        bins = alphabet.span(self.value)
        if len(bins) == 1:
            return 0
        of_cuts = sum(alphabet.precisions[cut - 1] for cut in (bins.start, bins.stop) if 0 < cut < len(alphabet.labels))
        return of_cuts + math.log(len(alphabet.labels) if math.isfinite(self.value.length) else 2)

    def opposite(self, domain: Domain) -> Condition | None:
        """The other side of a threshold."""
        alphabet = domain.alphabets[self.channel]
        n_bins = len(alphabet.labels)
        if not alphabet.numeric or not (n_bins == 2 or type(self) in domain.kinds):
            return None
        bins = alphabet.span(self.value)
        if (bins.start == 0) == (bins.stop == n_bins):
            return None
        ends = (bins.stop, n_bins) if bins.start == 0 else (0, bins.start)
        return Condition(self.channel, self.lag, alphabet.interval(*ends))

    def plainer(self, domain: Domain) -> Iterator[Condition]:
        """That there is any number at all."""
        alphabet = domain.alphabets[self.channel]
        if alphabet.numeric and len(alphabet.span(self.value)) < len(alphabet.labels):
            yield Condition(self.channel, self.lag, alphabet.interval(0, len(alphabet.labels)))

    @classmethod
    def events(cls, scan: Scan) -> Iterator[Events]:
        for channel, alphabet in scan.alphabets.items():
            if alphabet.numeric and alphabet.edges:
                yield _thresholds(scan, channel)

    @classmethod
    def neighbours(cls, predicate: Predicate, domain: Domain) -> Iterator[Condition]:
        """With one cut moved, or left out."""
        if not isinstance(predicate, cls) or not (alphabet := domain.alphabets[predicate.channel]).numeric:
            return
        bins = alphabet.span(predicate.value)
        n_bins = len(alphabet.labels)
        ends = [(0, bins.stop), (bins.start, n_bins)]
        if bins.start > 0:
            ends += [(start, bins.stop) for start in _moved(bins.start, alphabet)]
        if bins.stop < n_bins:
            ends += [(bins.start, stop) for stop in _moved(bins.stop, alphabet)]
        for start, stop in ends:
            if 0 <= start < stop <= n_bins and stop - start < n_bins:
                yield Condition(predicate.channel, predicate.lag, alphabet.interval(start, stop))

    @classmethod
    def merge(cls, one: Predicate, other: Predicate, domain: Domain) -> Condition | None:
        if not (isinstance(one, cls) and isinstance(other, cls) and one.lag == other.lag):
            return None
        low = min(one.value.left, other.value.left)
        high = max(one.value.right, other.value.right)
        if not domain.alphabets[one.channel].numeric or (low, high) == (-math.inf, math.inf):
            return None
        return Condition(one.channel, one.lag, pd.Interval(low, high, closed="left"))


def _moved(cut: int, alphabet: Alphabet) -> list[int]:
    """The cuts that the one below that bin may move to: some bins away, with a digit more, or with fewer."""
    others = [cut + move for move in CUT_MOVES]
    own_unit = unit_of(alphabet.edges[cut - 1])
    for side in (range(cut - 1, 0, -1), range(cut + 1, len(alphabet.labels))):
        largest = 0.0  # of the units that were passed
        for other in side:
            unit = unit_of(alphabet.edges[other - 1])
            # From 64 down, these are 63.9 to 63.1, and then 63, 60 and 50.
            is_next_digit = largest < own_unit and unit > own_unit / NEXT_DIGIT_RATIO
            if is_next_digit or unit > largest:
                others.append(other)
            largest = max(largest, unit)
    return list(dict.fromkeys(others))


def _thresholds(scan: Scan, channel: Hashable) -> Events:
    """The numbers below each cut, and then those from each cut up."""
    alphabet = scan.alphabets[channel]
    n_cuts = len(alphabet.edges)

    def describe(event: int) -> tuple[Hashable, pd.Interval]:
        is_above, cut = divmod(event, n_cuts)
        return channel, alphabet.interval(cut + 1, n_cuts + 1) if is_above else alphabet.interval(0, cut + 1)

    return scan.worth_naming(Events(tail_sums(scan.of_channel(channel)), describe))
