"""An agent's history, checked and counted: equal windows appear once, with their number."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pulse._agents.binning import still_fit, with_jackpots_apart
from pulse._agents.knowledge import MAX_STARTS
from pulse._agents.rich import HOLDS, Tallies, rich_channels
from pulse._conditions.predicate import Clause, parse
from pulse._conditions.vocabulary import Vocabulary
from pulse._data.alphabet import MISSING, Alphabet, learn_alphabets, require_usable
from pulse._data.chunk import Chunk
from pulse._data.columns import Column
from pulse._data.folds import assign_folds
from pulse._data.source import MemorySource, Source, whole_log
from pulse._data.windows import earlier, first_rows, joint_ids, window_ids, with_context
from pulse._envs.channels import ACTION, REWARD, TERMINATED
from pulse._execution.workers import Workers
from pulse._features import Condition, Conjunction
from pulse._shards.encoded import EncodedLog, atoms_of


@dataclass(frozen=True)
class Transitions:
    """The distinct steps between distinct states. A state is the window that an agent has seen when it must act."""

    log: Chunk  # holds the states; the weight of a state's row is its number of visits
    rows: np.ndarray  # per state, the row of `log` whose lags from 1 up are that state
    step: np.ndarray  # the rest is per transition: its first step in the whole history
    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray  # the mean, in units of the experience's `reward_scale`
    following: np.ndarray  # the next state, or -1 after a terminal step
    count: np.ndarray
    reward_noise: float  # the sum of squares that the means leave out


class Experience:
    """The channels "action" and "reward" are required, and "terminated" is optional. All others are observed."""

    def __init__(
        self, source: Source, bins: int, kept_bins: Mapping[Hashable, Alphabet], is_a_turn: bool = False
    ) -> None:
        self.is_a_turn = is_a_turn  # of `learn`
        self.log = log = whole_log(source)
        self._lengths = log.timeline.episode_lengths
        if log.schema.step is not None:
            raise ValueError("An agent needs one row per step. Make its history without step=.")
        for name in (ACTION, REWARD):
            if name not in log.columns:
                raise ValueError(
                    f"An agent's history needs the channel {name!r}, as pulse.collect records it. "
                    f"This one has {list(log.columns)}."
                )
        require_usable(log.columns[REWARD], "the reward")
        if log.columns[ACTION].kind != "symbol":
            raise ValueError(f"The actions must be symbols. If they are, say so with kinds={{{ACTION!r}: 'symbol'}}.")
        actions = log.columns[ACTION].symbols
        rewards = log.columns[REWARD].numbers()
        self.acted = (actions.codes >= 0) & ~np.isnan(rewards)
        if not self.acted.any():
            raise ValueError("No row of the history has both an action and a reward.")
        self.rewards = np.where(self.acted, rewards, 0)
        if not np.isfinite(self.rewards).all():
            raise ValueError(f"The reward in row {np.isfinite(self.rewards).argmin() + 1:,} is infinite.")
        self.alphabets = self._alphabets(bins, kept_bins)
        self.codes = {
            name: np.maximum(alphabet.positions(log.columns[name]), MISSING)
            for name, alphabet in self.alphabets.items()
        }
        self.remembered = {name: alphabet for name, alphabet in self.alphabets.items() if name != TERMINATED}
        self.reward_scale = float(np.abs(self.rewards).max()) or 1.0
        self.terminal = np.zeros(len(log), bool)
        if TERMINATED in log.columns:
            self.terminal = np.nan_to_num(log.columns[TERMINATED].numbers()) != 0
        if self.terminal.sum() > self.terminal[np.cumsum(self._lengths) - 1].sum():
            raise ValueError("An episode goes on after a terminated step. Name each row's episode with episode=.")
        self._row_ids = joint_ids([*self.codes.values(), log.timeline.depth(1)])
        self._rich: dict[Condition, np.ndarray] = {}
        self._clauses: dict[Hashable, Clause] = {}

    def add_rich_conditions(self, kept: list[Condition]) -> None:
        """To the logs that it encodes, each as a channel."""
        codes = {name: self.codes[name] for name in self.remembered}
        self._rich = rich_channels(Tallies(codes, self.remembered, self._lengths), kept)
        self._clauses = {each: parse(each).clause(self.remembered) for each in self._rich}

    def _alphabets(self, bins: int, earlier: Mapping[Hashable, Alphabet]) -> dict[Hashable, Alphabet]:
        alphabets = learn_alphabets(MemorySource(self.log), bins)
        columns = self.log.columns
        # An action that never got a reward, such as a placeholder in a reset's row, has no value to go by.
        actions = columns[ACTION].symbols
        taken = [actions.labels[code] for code in np.flatnonzero(np.bincount(actions.codes[self.acted]))]
        # A column of integers with gaps arrives as floats, which environments refuse.
        whole = all(isinstance(label, float) and label.is_integer() for label in taken)
        alphabets[ACTION] = Alphabet(tuple(map(int, taken) if whole else taken))
        if alphabets[REWARD].numeric:
            alphabets[REWARD] = with_jackpots_apart(alphabets[REWARD], self.rewards[self.acted])
        for name, fresh in alphabets.items():
            if fresh.numeric and name in earlier and still_fit(earlier[name], fresh, columns[name].sample()):
                alphabets[name] = earlier[name]
        return alphabets

    def predicted(self, discount: float) -> list[Hashable]:
        """What a model must say of a step, in order. A channel that only resets show is left out."""
        if not discount:
            return [REWARD]
        observed = [name for name in self.remembered if name not in (ACTION, REWARD)]
        shown = [name for name in observed if (self.codes[name][self.acted] >= 0).any()]
        return [*shown, REWARD, *([TERMINATED] if self.terminal.any() else [])]

    @property
    def n_actions(self) -> int:
        return len(self.alphabets[ACTION].labels)

    def actions(self) -> list[Conjunction]:
        """Each as a condition on this step."""
        return [(Condition(ACTION, 0, label),) for label in self.alphabets[ACTION].labels]

    def mean_rewards(self) -> np.ndarray:
        """Per symbol or bin of the reward."""
        codes = self.codes[REWARD][self.acted]
        size = len(self.alphabets[REWARD].labels)
        sums = np.bincount(codes, self.rewards[self.acted], size)
        counts = np.bincount(codes, minlength=size)
        return sums / np.maximum(counts, 1)

    def starts(self, channels: Iterable[Hashable]) -> np.ndarray:
        """The first rows of some episodes, as positions in the alphabets of these channels."""
        rows = self.log.timeline.episode_starts
        rows = rows[:: math.ceil(len(rows) / MAX_STARTS)]
        missing = np.full(len(rows), MISSING)
        columns = [self.codes[name][rows] if name in self.remembered else missing for name in channels]
        return np.column_stack(columns).astype(np.int32)

    def encode(self, log: Chunk, horizon: int, workers: Workers) -> EncodedLog:
        """Of an excerpt, the channels that an agent remembers."""
        source = MemorySource(log)
        alphabets = self.remembered | dict.fromkeys(self._rich, HOLDS)
        return EncodedLog(source, Vocabulary(atoms_of(source, alphabets, horizon)), workers)

    def basis(self, log: EncodedLog, known_now: list[Hashable]) -> np.ndarray:
        """The plain conditions that a search may use. A rich one is offered at lag 1 alone."""
        atoms = log.vocabulary.atoms
        plain = atoms.basis(known_now)
        lags, of_plain = atoms.locate(plain)
        is_exact = np.array([clause is None for clause in self.rich_clauses(log.vocabulary)])
        return plain[(lags == 1) | is_exact[of_plain]]

    def rich_clauses(self, vocabulary: Vocabulary) -> list[Clause | None]:
        """Per atom, that of its rich condition, if it has one."""
        return [self._clauses.get(name) for name, _ in vocabulary.atoms.pairs]

    def _excerpt(
        self, rows: np.ndarray, lengths: np.ndarray, weights: np.ndarray, folds: np.ndarray | None = None
    ) -> Chunk:
        excerpt = self.log.excerpt(rows, lengths, weights, folds)
        rich: dict[Hashable, Column] = {}
        for condition, holds in self._rich.items():
            rich[condition] = Column(condition, pd.Series(holds[rows].view(np.int8)), "symbol")
        return replace(excerpt, columns={**excerpt.columns, **rich})

    @cached_property
    def _rich_ids(self) -> np.ndarray:
        """Rows after which the same rich conditions hold share a number."""
        if not self._rich:
            return np.zeros(len(self.acted), int)
        return joint_ids(np.packbits(list(self._rich.values()), axis=0).astype(np.int64))

    def distinct_steps(self, horizon: int, in_folds: bool) -> Chunk:
        """A log with each distinct window once, or once per fold, weighted by its count."""
        timeline = self.log.timeline
        folds = assign_folds(self.log, self.acted) if in_folds else np.zeros(len(self.acted), np.int8)
        depth = timeline.depth(horizon)
        windows = joint_ids([window_ids(self._row_ids, depth, horizon + 1), earlier(self._rich_ids, depth, 1), folds])
        firsts = first_rows(windows)
        weights = np.zeros(len(windows))
        weights[firsts] = np.bincount(windows) * self.acted[firsts]
        steps, lengths = with_context(np.flatnonzero(weights), self._lengths, horizon)
        return self._excerpt(steps, lengths, weights[steps], folds[steps])

    def transitions(self, horizon: int) -> Transitions:
        # Each episode's last row comes twice, so that the state after it has a row too.
        ends = np.cumsum(self._lengths)
        lengths = self._lengths + 1
        step_of_row = np.insert(np.arange(ends[-1]), ends, ends - 1)
        depth = np.arange(len(step_of_row)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        states = window_ids(earlier(self._row_ids[step_of_row], depth, 1), depth, horizon)
        states = joint_ids([states, earlier(self._rich_ids[step_of_row], depth, 1)])

        # Steps with the same state, action and outcome are one transition.
        steps = np.flatnonzero(self.acted)
        rows = steps + np.searchsorted(ends, steps, side="right")
        transition = joint_ids([states[rows], self._row_ids[steps]])
        count = np.bincount(transition).astype(float)
        firsts = first_rows(transition)
        rewards = np.round(self.rewards[steps] / self.reward_scale, 12)  # so that their unit cannot break a tie
        means = np.round(np.bincount(transition, rewards) / count, 12)
        goes_on = ~self.terminal[steps[firsts]]
        state = states[rows[firsts]]
        following = states[rows[firsts] + 1]

        # Only the states that a transition leaves or enters are kept, each as one row with those that it looks back on.
        visits = np.bincount(np.r_[state, following[goes_on]], np.r_[count, count[goes_on]], states.max() + 1)
        number = np.cumsum(visits > 0) - 1
        state_rows = first_rows(states)[visits > 0]
        excerpt_rows, excerpt_lengths = with_context(state_rows, lengths, horizon)
        weights = np.zeros(len(excerpt_rows))
        positions = np.searchsorted(excerpt_rows, state_rows)
        weights[positions] = visits[visits > 0]
        return Transitions(
            log=self._excerpt(step_of_row[excerpt_rows], excerpt_lengths, weights),
            rows=positions,
            step=steps[firsts],
            state=number[state],
            action=self.codes[ACTION][steps[firsts]],
            reward=means,
            following=np.where(goes_on, number[following], -1),
            count=count,
            reward_noise=float(np.square(rewards - means[transition]).sum()),
        )
