"""The episodes about which a forecast at the log's end can still tell something."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pulse._data.chunk import Chunk
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._rules.rule_set import RuleSet
from pulse._shards.event_axis import EventAxis
from pulse._targets.endings import ends_of_finished_episodes
from swar._io.names import has_column


def open_episodes(rule_set: RuleSet[Any], source: Source, workers: Workers) -> np.ndarray:
    """The names of those that are not over, and in which an attribute that is the target has no value yet."""
    log = rule_set.untied(source)
    outcomes = [name for name in rule_set.outcome_attributes if has_column(name, source.columns)]
    chunks = workers.map_chunks(partial(_episode_ends, outcomes), log, outcomes)
    names, last_steps, has_outcome = map(np.concatenate, zip(*chunks, strict=True))
    return names[~has_outcome & ~np.isin(last_steps, ends_of_finished_episodes(log, workers))]


def _episode_ends(outcomes: Sequence[Hashable], chunk: Chunk) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of the episodes that end in the chunk: their names, their last steps, and whether their outcome is known."""
    axis = EventAxis(chunk, None, hides_ties=False)
    last_rows = np.flatnonzero(axis.ends_episode)
    last_rows = last_rows[last_rows >= chunk.n_context]
    has_outcome = np.full(len(last_rows), bool(outcomes))
    for name in outcomes:
        has_outcome &= chunk.column(name).values.notna().to_numpy()[last_rows]
    return chunk.episode_names()[axis.episodes[last_rows]], axis.steps[last_rows], has_outcome
