"""Tells the episodes that are over from those of which the log merely has no more.

An episode is over if its last step has a symbol that ends episodes, as "Closed" or a fatal failure does.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pulse._data.alphabet import Alphabet
from pulse._data.chunk import Chunk
from pulse._execution.workers import Workers
from pulse._shards.censoring import MIN_ENDING_NATS
from pulse._shards.event_axis import EventAxis
from pulse._shards.event_encoding import Untied

# Of a symbol's rows, the share that lie in an episode's last step.
MIN_ENDING_SHARE = 0.25  # a discharge ends a case, though many patients come back
MIN_ENDING_LIFT = 2  # times the share of all rows


class _LastRows(NamedTuple):
    """Those of a chunk that lie in an episode's last step."""

    episode_ends: np.ndarray  # that step, in the whole log
    positions: list[np.ndarray]  # per channel, in its alphabet


def ends_of_finished_episodes(log: Untied, workers: Workers) -> np.ndarray:
    """Their last steps."""
    source = log.source
    events = [name for name in source.columns if name not in source.schema.attributes]
    counts = {name: source.columns[name].symbol_counts() for name in events if source.columns[name].kind == "symbol"}
    alphabets = {name: Alphabet(tuple(of_symbols)) for name, of_symbols in counts.items()}
    chunks = list(workers.map_chunks(partial(_last_rows, log, alphabets), log, list(alphabets)))
    ends = np.concatenate([chunk.episode_ends for chunk in chunks])
    chance = len(ends) / source.n_events
    n_symbols = max(sum(map(len, counts.values())), 1)
    is_ending = np.zeros(len(ends), bool)
    for number, of_symbols in enumerate(counts.values()):
        positions = np.concatenate([chunk.positions[number] for chunk in chunks])
        n_rows = np.array(list(of_symbols.values()))
        n_last = np.bincount(positions[positions >= 0], minlength=len(n_rows))
        ends_episodes = gather_at_ends(n_last, n_rows, chance, n_symbols)
        is_ending |= np.isin(positions, np.flatnonzero(ends_episodes))
    return np.unique(ends[is_ending])


def gather_at_ends(n_at_ends: Any, n_rows: Any, chance: float, n_tried: int = 1) -> Any:
    """Whether so many of these rows lie at an episode's end, where a share of `chance` of all rows does."""
    shares = n_at_ends / n_rows
    nats = n_rows * (special.rel_entr(shares, chance) + special.rel_entr(1 - shares, 1 - chance))
    return (shares >= max(MIN_ENDING_SHARE, MIN_ENDING_LIFT * chance)) & (nats > MIN_ENDING_NATS + math.log(n_tried))


def _last_rows(log: Untied, alphabets: Mapping[Any, Alphabet], chunk: Chunk) -> _LastRows:
    axis = EventAxis(chunk, log.tick, log.hides_ties)
    is_last = axis.ends_episode[axis.tie_ends]
    is_last[: chunk.n_context] = False
    positions = [alphabet.positions(chunk.column(name))[is_last] for name, alphabet in alphabets.items()]
    return _LastRows(axis.steps[axis.tie_ends][is_last], positions)
