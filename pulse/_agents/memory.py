"""What a set of rules remembers of the past, as the bits of one number."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pulse._conditions.predicate import Clause, parse
from pulse._data.alphabet import MISSING, STARTS, UNSEEN, Alphabet
from pulse._envs.channels import ACTION, OBSERVATION, REWARD, TERMINATED, as_reward, observed_values
from pulse._features import Conjunction, reach
from pulse._limits import MAX_LEAD
from swar._kernels.intervals import FIRST, FOREVER, LAST

Positions = Mapping[Hashable, int]  # a step's values, by their positions in the alphabets


class Gate(NamedTuple):
    """The bit `target` can be set in a step only if the bit `source` has this value before it."""

    source: int
    value: bool
    target: int


class Masks:
    """Says which bits survive a step's values. Each bit may test any number of channels."""

    def __init__(self) -> None:
        self.tested: dict[Hashable, int] = {}  # by channel, the bits that need some value of it
        self._flips: dict[tuple[Hashable, int], int] = {}  # by value, the bits that it treats unlike no value

    def add(self, bits: int, clauses: Iterable[Clause]) -> None:
        """These bits survive only a step in which all the clauses hold."""
        by_channel: dict[Hashable, list[Clause]] = {}
        for clause in clauses:
            by_channel.setdefault(clause.channel, []).append(clause)
        for channel, of_channel in by_channel.items():
            needed = [set(clause.positions) for clause in of_channel if not clause.negated]
            barred = {position for clause in of_channel if clause.negated for position in clause.positions}
            self.tested[channel] = self.tested.get(channel, 0) | (bits if needed else 0)
            for position in set.intersection(*needed) - barred if needed else barred:
                self._flips[channel, position] = self._flips.get((channel, position), 0) | bits

    def survivors(self, bits: int, positions: Positions) -> int:
        for channel, position in positions.items():
            bits &= ~(self.tested.get(channel, 0) ^ self._flips.get((channel, position), 0))
        return bits


class Memory:
    """Matches all conjunctions at once as steps come in, by the Shift-And method of string search.

    A conjunction has a bit for each lag from its furthest down to 0, which is set while all its conditions from the
    furthest lag to that one hold. A step shifts every bit one place on, and clears those that its values contradict.

    A condition on the whole episode reads a counter: a run of bits of which the first k are set after k events. An
    event shifts them as it does any others, but they also stay set until something clears them. A `Gate` ties the
    counter to the conjunction's last bit. A lead is a counter that a rival's event shifts back again. The rival has one
    too, and either can leave zero only while the other is at zero.

    States are Python integers. Any other condition must have one lag: `cases_of` turns windows into such.
    """

    def __init__(self, conjunctions: Sequence[Conjunction], alphabets: Mapping[Hashable, Alphabet]) -> None:
        self._alphabets = alphabets
        self.entering = Masks()  # of the bits that the shift sets
        self.staying = Masks()  # of the counters' bits that were set before
        self.falling = Masks()  # of the leads' bits that a shift back sets
        self.gates: list[Gate] = []
        self.n_bits = 0
        self.firsts = 0  # the bits that the shift always sets
        self.counters = 0
        self.can_fall = 0  # of those, the bits that a shift back can set
        self._counter_bits: dict[Clause, range] = {}

        clauses = {each: parse(each).clause(alphabets) for conditions in conjunctions for each in conditions}
        lasting = {each: clause for each, clause in clauses.items() if clause.lags.stop == FOREVER}
        finals = []
        spans = []
        for conditions in conjunctions:
            lagged = [each for each in conditions if each not in lasting]
            spans.append(reach(lagged))
            finals.append(self._new_bits(spans[-1] + 1)[-1])
            for lag in {each.lag for each in lagged}:
                self.entering.add(1 << (finals[-1] - lag), [clauses[each] for each in lagged if each.lag == lag])
        self.final_bits = np.array(finals, np.int64)  # lag 0; the bit of lag k is k lower
        self.finals = sum(1 << bit for bit in finals)

        # The longest first, so that shorter counts of the same events can read its bits.
        tests = {each: self._tests(lasting[each]) for each in sorted(lasting, key=lambda c: -_length(lasting[c]))}
        for conditions, final in zip(conjunctions, finals, strict=True):
            self.gates += [Gate(*test, final) for each in conditions for test in tests.get(each, ())]
        self._gated: dict[tuple[int, bool], int] = {}
        for source, value, target in self.gates:
            self._gated[source, value] = self._gated.get((source, value), 0) | (1 << target)

        self.n_words = self.n_bits // 64 + 1
        self.everything = (1 << 64 * self.n_words) - 1
        self._channels = list(self.entering.tested | self.staying.tested)
        self.blank = 0  # the state before a reset
        for _ in range(max(spans, default=0)):  # a negated condition holds before the episode
            self.blank = self.advance(self.blank, {}) & ~self.counters

    def words(self, bits: int) -> np.ndarray:
        return np.frombuffer(bits.to_bytes(8 * self.n_words, "little"), np.uint64)

    def unpack(self, bits: int) -> np.ndarray:
        return np.unpackbits(self.words(bits).view(np.uint8), bitorder="little")

    def start(self, observation: Any) -> int:
        """The state after a reset."""
        return self.start_at(self._positions(observation, {}))

    def start_at(self, positions: Positions) -> int:
        starts = {name: 0 for name in self._channels if self._alphabets[name] == STARTS}
        return self.advance(self.blank, {**positions, **starts})

    def step(self, state: int, action: Any, observation: Any, reward: Any, terminated: bool = False) -> int:
        if isinstance(reward, np.ndarray | list):
            reward = as_reward(reward)
        others = {ACTION: action, REWARD: reward, TERMINATED: terminated}
        return self.advance(state, self._positions(observation, others))

    def due(self, state: int) -> int:
        """The bits of the coming step, before any of its values is known."""
        bits = (state << 1) | self.firsts
        for (source, value), targets in self._gated.items():
            if ((state >> source) & 1) != value:
                bits &= ~targets
        return bits

    def advance(self, state: int, positions: Positions) -> int:
        values = {name: positions.get(name, MISSING) for name in self._channels}
        bits = self.entering.survivors(self.due(state), values) & ~self.finals
        bits |= self.staying.survivors(state & self.counters, values)
        if self.can_fall:
            bits |= self.falling.survivors((state >> 1) & self.can_fall, values)
        return bits & ((1 << self.n_bits) - 1)

    def _new_bits(self, length: int) -> range:
        self.firsts |= 1 << self.n_bits
        self.n_bits += length
        return range(self.n_bits - length, self.n_bits)

    def _tests(self, clause: Clause) -> list[tuple[int, bool]]:
        """The bits that tell whether a clause on the whole episode holds, each with the value that it needs."""
        if clause.lags.start > 1:  # an age: so many steps have passed, whatever they held
            steps = self._counter(Clause(None, (), range(0)), clause.lags.start)
            return [(steps[clause.lags.start - 1], not clause.negated)]
        bits = self._counter(clause.events, _length(clause))
        too_many = [(bits[clause.at_least], False)] if clause.no_more else []
        return [(bits[clause.at_least - 1], not clause.negated), *too_many]

    def _counter(self, events: Clause, length: int) -> range:
        if len(self._counter_bits.get(events, ())) >= length:
            return self._counter_bits[events]
        self._counter_bits[events] = numbers = self._new_bits(length)
        bits = sum(1 << number for number in numbers)
        self.counters |= bits
        if not events.lags:
            return numbers
        not_restarted = [events.since._replace(negated=True)] if events.since else []
        self.entering.add(bits, [events, *not_restarted])
        any_value = Clause(events.channel, (UNSEEN, *range(len(self._alphabets[events.channel].labels))), events.lags)
        no_rival = [events._replace(positions=events.rivals, negated=True)] if events.rivals else []
        no_value = [any_value._replace(negated=True)] if events.among == LAST else []
        self.staying.add(bits, [*no_value, *no_rival, *not_restarted])
        if events.rivals:
            self._let_fall(numbers, events, not_restarted)
        if events.among == FIRST:
            self.gates.append(Gate(self._counter(any_value, 1)[0], False, numbers[0]))
        return numbers

    def _let_fall(self, numbers: range, events: Clause, not_restarted: list[Clause]) -> None:
        bits = sum(1 << number for number in numbers)
        below_the_top = bits & (bits >> 1)
        rival = events._replace(positions=events.rivals, rivals=events.positions)
        self.can_fall |= below_the_top
        self.falling.add(below_the_top, not_restarted)
        self.gates.append(Gate(self._counter(rival, MAX_LEAD)[0], False, numbers[0]))

    def _positions(self, observation: Any, others: Mapping[str, Any]) -> dict[Hashable, int]:
        values: dict[Any, Any] = observed_values(observation)
        positions: dict[Hashable, int] = {}
        for name in self._channels:
            alphabet = self._alphabets[name]
            if name in (ACTION, REWARD, TERMINATED):
                positions[name] = alphabet.position(others.get(str(name)))
            elif name in values or f"{OBSERVATION}.{name}" in values:
                positions[name] = position_of(values[name if name in values else f"{OBSERVATION}.{name}"], alphabet)
            elif alphabet != STARTS:
                raise ValueError(f"The rules use the channel {name!r}, but the observation gives {list(values)}.")
        return positions


def position_of(observed: Any, alphabet: Alphabet) -> int:
    """A history holds the type of the observation space, but environments often give a float64 for a float32."""
    position = alphabet.position(observed)
    if position == UNSEEN and isinstance(observed, float) and abs(observed) < np.finfo(np.float32).max:
        return alphabet.position(float(np.float32(observed)))
    return position


def _length(clause: Clause) -> int:
    """Of the counter that a clause on the whole episode needs."""
    return MAX_LEAD if clause.rivals else max(clause.lags.start, clause.at_least + clause.no_more)
