"""What a set of rules remembers of the past, as one bit per rule and step to go."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from pulse._conditions.predicate import Clause, parse
from pulse._data.alphabet import MISSING, STARTS, Alphabet
from pulse._envs.channels import ACTION, OBSERVATION, REWARD, TERMINATED, observed_values
from pulse._features import Conjunction


class Memory:
    """Matches all conjunctions at once as steps come in, by the Shift-And method of string search.

    A conjunction has a bit for each lag from its furthest down to 0, which is set while all its conditions from the
    furthest lag to that one hold. A step shifts every bit one lag on, and clears those that its values contradict.
    States are Python integers. Each condition has one lag: `cases_of` turns any others into such.
    """

    def __init__(self, conjunctions: Sequence[Conjunction], alphabets: Mapping[Hashable, Alphabet]) -> None:
        self._alphabets = alphabets
        spans = [max((condition.lag for condition in conditions), default=0) for conditions in conjunctions]
        self.final_bits = np.cumsum(np.add(spans, 1), dtype=np.int64) - 1  # lag 0; the bit of lag k is k lower
        self.n_words = sum(spans, len(spans)) // 64 + 1
        self.everything = (1 << 64 * self.n_words) - 1
        self.firsts = sum(1 << bit for bit in (self.final_bits - spans).astype(int).tolist())
        self.finals = sum(1 << bit for bit in self.final_bits.tolist())
        self._tested: dict[Hashable, int] = {}  # by channel, the bits that need some value of it
        self._flips: dict[tuple[Hashable, int], int] = {}  # by value, the bits that it treats unlike no value
        for conditions, final in zip(conjunctions, self.final_bits.tolist(), strict=True):
            by_step: dict[tuple[Hashable, int], list[Clause]] = {}
            for condition in conditions:
                by_step.setdefault((condition.channel, condition.lag), []).append(parse(condition).clause(alphabets))
            for (channel, lag), clauses in by_step.items():
                self._add_test(channel, clauses, bit=1 << final - lag)
        self._blank = 0
        for _ in range(max(spans, default=0)):  # a negated condition holds before the episode
            self._blank = self._advance(self._blank, {})

    def _add_test(self, channel: Hashable, clauses: list[Clause], bit: int) -> None:
        needed = [set(clause.positions) for clause in clauses if not clause.negated]
        barred = {position for clause in clauses if clause.negated for position in clause.positions}
        self._tested[channel] = self._tested.get(channel, 0) | (bit if needed else 0)
        for position in set.intersection(*needed) - barred if needed else barred:
            self._flips[channel, position] = self._flips.get((channel, position), 0) | bit

    def mask(self, positions: Mapping[Hashable, int]) -> int:
        """The bits that survive these values, which are given by their positions in the alphabets."""
        mask = self.everything
        for channel, position in positions.items():
            mask &= ~(self._tested.get(channel, 0) ^ self._flips.get((channel, position), 0))
        return mask

    def words(self, bits: int) -> np.ndarray:
        return np.frombuffer(bits.to_bytes(8 * self.n_words, "little"), np.uint64)

    def unpack(self, bits: int) -> np.ndarray:
        return np.unpackbits(self.words(bits).view(np.uint8), bitorder="little")

    def start(self, observation: Any) -> int:
        """The state after a reset."""
        starts = {name: 0 for name in self._tested if self._alphabets[name] == STARTS}
        return self._advance(self._blank, self._positions(observation, {}) | starts)

    def step(self, state: int, action: Any, observation: Any, reward: Any, terminated: bool = False) -> int:
        others = {ACTION: action, REWARD: reward, TERMINATED: terminated}
        return self._advance(state, self._positions(observation, others))

    def due(self, state: int) -> int:
        """The bits of the coming step, before any of its values is known."""
        return state << 1 | self.firsts

    def _advance(self, state: int, positions: Mapping[Hashable, int]) -> int:
        return self.due(state) & self.mask({name: positions.get(name, MISSING) for name in self._tested}) & ~self.finals

    def _positions(self, observation: Any, others: Mapping[str, Any]) -> dict[Hashable, int]:
        values: dict[Any, Any] = observed_values(observation)
        positions: dict[Hashable, int] = {}
        for name in self._tested:
            alphabet = self._alphabets[name]
            if name in (ACTION, REWARD, TERMINATED):
                positions[name] = alphabet.position(others.get(str(name)))
            elif name in values or f"{OBSERVATION}.{name}" in values:
                positions[name] = alphabet.position(values[name if name in values else f"{OBSERVATION}.{name}"])
            elif alphabet != STARTS:
                raise ValueError(f"The rules use the channel {name!r}, but the observation gives {list(values)}.")
        return positions
