"""The rich conditions that an agent's search tries, and the steps after which each one holds.

A search sees each of them as a channel of its own, at lag 1. It so runs on bits, which suit a log without quiet steps.
"""

from collections.abc import Hashable, Iterator, Mapping
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pulse._conditions.kinds.absence import Absent
from pulse._conditions.kinds.any_symbol import AllSymbols
from pulse._conditions.kinds.count import AtLeast
from pulse._conditions.kinds.count_since import Since
from pulse._conditions.kinds.ever import Ever
from pulse._conditions.kinds.exact_count import Exactly
from pulse._conditions.kinds.first_value import First
from pulse._conditions.kinds.last_value import Last
from pulse._conditions.kinds.lead import Ahead
from pulse._conditions.kinds.symbol_set import MAX_SET_SIZE, OneOf
from pulse._conditions.predicate import Alphabets, Clause, parse
from pulse._data.alphabet import MISSING, Alphabet
from pulse._data.windows import joint_ids
from pulse._envs.channels import ACTION, REWARD
from pulse._features import Condition, Conjunction
from pulse._limits import MAX_EPISODE_COUNT, MAX_LEAD
from swar._kernels.intervals import FIRST, LAST
from swar._kernels.leads import running_leads

HOLDS = Alphabet((1,))  # of such a channel: its one value says that the condition holds
MAX_CONDITIONS = 512
MAX_TRIED = 8 * MAX_CONDITIONS  # of which many are too rare, or repeat another
MAX_LEAD_CONDITIONS = 96  # or a channel of many values would leave no room for exact counts
MIN_ONSETS = 5  # a condition that comes true less often marks a few stretches of the log, whatever happened in them
COUNTS = (1, 2, 3, 4)
LEADS = (1, 2, 3)
STEP_COUNTS = (2, 3, 4, 5, 6, 8, 12, 16, 24, 32)


class Event(NamedTuple):
    channel: Hashable
    value: Any


class Tallies:
    """Evaluates conditions on whole episodes. Row t says whether one holds for step t + 1."""

    def __init__(self, codes: Mapping[Hashable, np.ndarray], alphabets: Alphabets, episode_lengths: np.ndarray) -> None:
        self.codes = codes
        self.alphabets = alphabets
        self._rows = np.arange(episode_lengths.sum())
        self._episode_starts = np.repeat(episode_lengths.cumsum() - episode_lengths, episode_lengths)
        self._last_counted: tuple[Clause, np.ndarray] | None = None  # one count serves several conditions in turn

    def holds(self, condition: Condition) -> np.ndarray:
        clause = parse(condition).clause(self.alphabets)
        events = clause.events
        if self._last_counted is None or self._last_counted[0] != events:
            self._last_counted = events, self._counts(events)
        counts = self._last_counted[1]
        return (counts == clause.at_least if clause.no_more else counts >= clause.at_least) != clause.negated

    def onsets(self, holds: np.ndarray) -> int:
        """How often a condition comes true."""
        is_first = self._episode_starts == self._rows
        return int(np.count_nonzero(holds & (is_first | ~np.roll(holds, 1))))

    def only_ends_episodes(self, event: Event) -> bool:
        occurs = self._occurs(parse(Condition(event.channel, 1, event.value)).clause(self.alphabets))
        is_last = np.roll(self._episode_starts == self._rows, -1)
        return not (occurs & ~is_last).any()

    def _counts(self, clause: Clause) -> np.ndarray:
        occurs = self._occurs(clause)
        has_value = self.codes[clause.channel] != MISSING
        if clause.among == FIRST:
            return self._running(occurs & (self._running(has_value) == 1))
        if clause.among == LAST:
            return self._running(occurs, restarts=has_value & ~occurs)
        restarts = clause.since and self._occurs(clause.since)
        if clause.rivals:
            against = self._occurs(clause._replace(positions=clause.rivals))
            return running_leads(np.subtract(occurs, against, dtype=np.int8), self._firsts(restarts), MAX_LEAD)
        return self._running(occurs, restarts)

    def _occurs(self, clause: Clause) -> np.ndarray:
        return np.isin(self.codes[clause.channel], clause.positions)

    def _running(self, occurs: np.ndarray, restarts: np.ndarray | None = None) -> np.ndarray:
        before = np.r_[0, np.cumsum(occurs)]
        return before[1:] - before[self._firsts(restarts)]

    def _firsts(self, restarts: np.ndarray | None) -> np.ndarray:
        """The row from which each one counts: its episode's first, or that after the last restart."""
        if restarts is None:
            return self._episode_starts
        return np.maximum(self._episode_starts, np.maximum.accumulate(restarts * (self._rows + 1)))


def rich_channels(tallies: Tallies, kept: list[Condition]) -> dict[Condition, np.ndarray]:
    """Those that earlier rules have `kept`, and then the plainest others. No two hold on the same steps."""
    channels: dict[Condition, np.ndarray] = {}
    seen = {np.packbits(codes == code).tobytes() for codes in tallies.codes.values() for code in np.unique(codes)}
    for number, condition in enumerate(dict.fromkeys([*kept, *islice(_candidates(tallies), MAX_TRIED)])):
        if len(channels) >= MAX_CONDITIONS and number >= len(kept):
            break
        if not _is_known(parse(condition).clause(tallies.alphabets)):
            continue
        holds = tallies.holds(condition)
        fingerprint = np.packbits(holds).tobytes()
        if fingerprint not in seen and min(tallies.onsets(holds), tallies.onsets(~holds)) >= MIN_ONSETS:
            seen.add(fingerprint)
            channels[condition] = holds
    return channels


def as_channels(conditions: Conjunction) -> Conjunction:
    """As the search knows them."""
    return tuple(Condition(each, 1, *HOLDS.labels) if each.lag is None else each for each in conditions)


def from_channels(conditions: Conjunction) -> Conjunction:
    return tuple(each.channel if isinstance(each.channel, Condition) else each for each in conditions)


def _is_known(clause: Clause) -> bool:
    """Whether this history has its values. An earlier rule's may have gone."""
    return bool(clause.positions) and (clause.since is None or bool(clause.since.positions))


def _candidates(tallies: Tallies) -> Iterator[Condition]:
    """In the order in which they get room."""
    alphabets = tallies.alphabets
    events = [Event(name, label) for name, each in alphabets.items() if len(each.labels) > 1 for label in each.labels]
    actions = [event for event in events if event.channel == ACTION]
    rewards = _unusual_rewards(tallies)
    observations = [event for event in events if event.channel not in (ACTION, REWARD)]
    any_step = Event(ACTION, AllSymbols(alphabets[ACTION].labels))

    for kind, (channel, value) in product([First, Last, Ever, Absent], [*observations, *rewards]):
        yield Condition(channel, None, kind(value))
    yield from (Condition(ACTION, None, AtLeast(times, any_step.value)) for times in STEP_COUNTS)
    for reward in rewards[:1]:
        restart = None if tallies.only_ends_episodes(reward) else reward
        yield from _counts_since(restart, [any_step], STEP_COUNTS)
        yield from _counts_since(restart, [*observations, *actions], (0, *COUNTS))
        sensors = dict.fromkeys(channel for channel, _ in observations)
        leads = (lead for sensor in sensors for lead in _leads_since(restart, tallies, sensor))
        yield from islice(leads, MAX_LEAD_CONDITIONS)
    for kind, (channel, value) in product([Ever, Absent], actions):
        yield Condition(channel, None, kind(value))
    for (channel, value), times in product(observations, range(1, MAX_EPISODE_COUNT + 1)):
        yield Condition(channel, None, Exactly(times, value))


def _unusual_rewards(tallies: Tallies) -> list[Event]:
    """Any but the usual one, and then each of those. Such a reward often ends a trial."""
    alphabet = tallies.alphabets[REWARD]
    usual = _usual_reward(tallies.codes[REWARD], alphabet)
    others = [label for position, label in enumerate(alphabet.labels) if position != usual]
    together = [OneOf(others)] if not alphabet.numeric and 1 < len(others) <= MAX_SET_SIZE else []
    return [Event(REWARD, value) for value in [*together, *others]]


def _usual_reward(codes: np.ndarray, alphabet: Alphabet) -> int:
    """The position of the commonest. Random actions can make several about as common: then that nearest to zero."""
    counts = np.bincount(codes[codes >= 0])
    if alphabet.numeric:
        return int(counts.argmax())
    common = np.flatnonzero(2 * counts >= counts.max()).tolist()
    return min(common, key=lambda position: (abs(float(alphabet.labels[position])), -counts[position]))


def _counts_since(restart: Event | None, events: list[Event], counts: tuple[int, ...]) -> Iterator[Condition]:
    """Without a restart, since the episode began."""
    for (channel, value), times in product(events, counts):
        count: Any = AtLeast(times, value) if times else Absent(value)
        yield Condition(channel, None, Since(count, *restart) if restart else count)


def _leads_since(restart: Event | None, tallies: Tallies, channel: Hashable) -> Iterator[Condition]:
    """A noisy sensor's evidence for one state against another."""
    labels = tallies.alphabets[channel].labels
    for (one, other), by in product(_rival_pairs(tallies.codes[channel], tallies.codes[ACTION]), LEADS):
        lead = Ahead(by, labels[one], labels[other])
        yield Condition(channel, None, Since(lead, *restart) if restart else lead)


def _rival_pairs(codes: np.ndarray, actions: np.ndarray) -> list[tuple[int, int]]:
    """Each value with its rival, in both orders. The rival is the value that comes in the most similar situations.

    A situation is the previous value and the action.
    """
    situations = joint_ids([np.roll(codes, 1), actions])
    has_value = codes != MISSING
    if len(np.unique(codes[has_value])) < 2:
        return []
    counts = sparse.csr_array((np.ones(has_value.sum()), (codes[has_value], situations[has_value])))
    overlaps = (counts @ counts.T).toarray()
    similarities = overlaps / np.sqrt(np.maximum(overlaps.diagonal(), 1))  # orders each row as cosines would
    np.fill_diagonal(similarities, -1)
    pairs = list(enumerate(similarities.argmax(axis=1).tolist()))
    return sorted({*pairs, *((rival, value) for value, rival in pairs)})
