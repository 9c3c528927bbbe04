"""Random shards of events, and what holds on them, from a table of every step against every event."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from swar._kernels.intervals import ALL, FIRST, FOREVER, LAST, EventShard


class Timing(NamedTuple):
    nearest: int
    furthest: int
    at_least: int = 1
    among: int = ALL


class Clause(NamedTuple):
    timing: Timing
    negated: bool
    atoms: list[int]


@dataclass
class Events:
    now: np.ndarray  # of each step
    episode_of_step: np.ndarray
    episode_end: np.ndarray
    steps_are_times: bool
    channel_of_atom: np.ndarray
    channel: np.ndarray  # of each event, as are the rest
    time: np.ndarray
    step: np.ndarray
    episode: np.ndarray
    atom: np.ndarray

    @property
    def n_steps(self):
        return len(self.now)

    @property
    def n_atoms(self):
        return len(self.channel_of_atom)

    def shard(self):
        channel_starts = np.searchsorted(self.channel, np.arange(self.channel_of_atom.max() + 2))
        return EventShard(
            self.n_steps,
            self.time,
            self.atom.astype(np.int32),
            self.episode.astype(np.int32),
            self.episode_end,
            channel_starts.astype(np.int32),
            self.channel_of_atom.astype(np.int32),
            *(() if self.steps_are_times else (self.now, self.step)),
        )

    def sees(self, nearest, furthest):
        """steps x events."""
        lags = self.now[:, None] - self.time
        return (self.episode_of_step[:, None] == self.episode) & (nearest <= lags) & (lags <= furthest)

    def count(self, atoms, nearest, furthest):
        return self.sees(nearest, furthest)[:, np.isin(self.atom, atoms)].sum(axis=1)

    def occurs(self, timing, atoms):
        is_named = np.isin(self.atom, atoms)
        if timing.furthest == 0:
            return np.isin(np.arange(self.n_steps), self.step[is_named])
        if timing.among == ALL:
            return self.count(atoms, timing.nearest, timing.furthest) >= timing.at_least
        earlier = self.sees(1, FOREVER) & (self.channel == self.channel_of_atom[atoms[0]])
        rank = 1 if timing.among == FIRST else earlier.sum(axis=1, keepdims=True)
        return (earlier & (earlier.cumsum(axis=1) == rank) & is_named).any(axis=1)

    def holds(self, conjunction):
        holds = np.ones(self.n_steps, bool)
        for timing, negated, atoms in conjunction:
            holds &= self.occurs(timing, atoms) != negated
        return holds

    def counts_by_lag(self, atoms, edges):
        """steps x bands."""
        return np.column_stack([self.count(atoms, edges[i], edges[i + 1] - 1) for i in range(len(edges) - 1)])


def random_events(rng, steps_are_times):
    """The first episode may have begun before the shard. Channels may be empty, or have several events in a step."""
    lengths = rng.integers(1, rng.choice([3, 40]), rng.integers(1, 5))
    episode_of_step = np.repeat(np.arange(len(lengths)), lengths)
    begins = np.diff(episode_of_step, prepend=-1) > 0
    gaps = np.ones(len(begins), int) if steps_are_times else rng.choice([0, 0, 1, 1, 2, 7], len(begins))
    times = np.where(begins, 1, gaps).cumsum() - 1
    n_context = rng.choice([0, 12])
    context_times = np.sort(rng.integers(-20, 0, n_context))
    now = times.copy()
    for step in () if steps_are_times else range(len(times)):
        earlier = times[(episode_of_step == episode_of_step[step]) & (times < times[step])]
        if episode_of_step[step] == 0:
            earlier = np.r_[context_times, earlier]
        if len(earlier):
            now[step] = earlier.max() + 1

    sizes = rng.integers(1, 4, rng.integers(1, 4))
    channel_of_atom = np.repeat(np.arange(len(sizes)), sizes)
    n_rows = n_context + len(times)
    rows = [np.sort(rng.integers(n_rows, size=int(n_rows * rng.choice([0, 0.1, 0.5, 2])))) for _ in sizes]
    channel = np.repeat(np.arange(len(sizes)), list(map(len, rows)))
    rows = np.concatenate(rows)
    atom = (sizes.cumsum() - sizes)[channel] + rng.integers(sizes[channel])
    return Events(
        now=now,
        episode_of_step=episode_of_step,
        episode_end=times[lengths.cumsum() - 1] + 1,
        steps_are_times=steps_are_times,
        channel_of_atom=channel_of_atom,
        channel=channel,
        time=np.r_[context_times, times][rows],
        step=np.maximum(rows - n_context, -1),
        episode=np.r_[np.zeros(n_context, int), episode_of_step][rows],
        atom=np.where(rng.random(len(atom)) < 0.15, -1, atom),
    )


def random_timings(rng):
    """Every sort of family, in any order, so that one may run into the next."""
    ends = np.sort(rng.choice(np.arange(2, 30), 4, replace=False)).tolist()
    nearest = int(rng.integers(1, 3))
    at_least = int(rng.integers(2, 5))
    families = [
        [Timing(0, 0)],
        [Timing(0, FOREVER - 1)],
        [Timing(lag, lag) for lag in range(1, 4)],
        [Timing(ends[i], ends[i + 1]) for i in range(3)],
        [Timing(end, end + 6) for end in ends],
        [Timing(end, FOREVER - 1) for end in ends],
        [Timing(nearest, end) for end in [*ends, FOREVER - 1]],
        [Timing(nearest, end, at_least) for end in [*ends, FOREVER - 1]],
        [Timing(end, end + 9, at_least) for end in ends[:2]],
        [Timing(1, FOREVER - 1, among=FIRST)],
        [Timing(1, FOREVER - 1, among=LAST)],
    ]
    return [timing for i in rng.permutation(len(families)) for timing in families[i][: rng.integers(1, 7)]]


def random_atoms(rng, events):
    """Of one channel."""
    atoms = np.flatnonzero(events.channel_of_atom == rng.choice(events.channel_of_atom))
    return rng.permutation(atoms)[: rng.integers(1, 4)].tolist()


def random_conjunctions(rng, events, n_conjunctions):
    timings = random_timings(rng)

    def clause():
        return Clause(timings[rng.integers(len(timings))], rng.random() < 0.4, random_atoms(rng, events))

    return [[clause() for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 4]))] for _ in range(n_conjunctions)]


def pack(conjunctions):
    lists = [
        [number for timing, negated, atoms in clauses for number in (*timing, negated, len(atoms), *atoms)]
        for clauses in conjunctions
    ]
    return np.cumsum([0, *map(len, lists)]), np.array([number for each in lists for number in each], np.int64)


def as_intervals(mask):
    """The fewest that cover it."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False))
