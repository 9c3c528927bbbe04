"""A log in memory, cut at a moment."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pulse._data.attributes import Attributes
from pulse._data.chunk import Chunk
from pulse._data.frames import chunk_from_frame
from pulse._data.moments import Moment, moment_in
from pulse._data.source import MemorySource, Source, whole_log
from pulse._data.spacing import ticks_of_rows

# The same log, with these channels as its files spell them. None if the files state their columns' types.
Spelling = Callable[[list[Any]], Source | None]


@dataclass(frozen=True)
class Split:
    moment: Moment
    whole: Source
    training: Source
    is_later: np.ndarray  # per step of the whole log, in input order: whether it begins at or after the moment
    n_open_episodes: int  # that had begun, but were left out of training since their outcome was yet to come

    @classmethod
    def at(
        cls, given: str, source: Source, kinds: Mapping[str, str], spelling: Spelling, needs_whole_episodes: bool
    ) -> Self:
        """`kinds` are those that the user forced. All others are guessed from the training rows."""
        moment = moment_in(source, given, "--test-from")
        chunk = whole_log(source)
        times = pd.Series(ticks_of_rows(chunk, None))
        is_kept = (times < moment).to_numpy()
        advice = f"The log runs from {times.min()} to {times.max()}: choose a time well inside it."
        if not is_kept.any():
            raise ValueError(f"No row lies before --test-from {given}, so there is nothing to train on. {advice}")
        # A step that the moment cuts in two is trained on, so it is not scored.
        is_later = (chunk.timeline.index[source.schema.time] >= moment).to_numpy()
        if not is_later.any():
            unit = "row lies" if source.schema.step is None else "step begins"
            raise ValueError(f"No {unit} at or after --test-from {given}, so there is nothing to test on. {advice}")
        n_open_episodes = 0
        if needs_whole_episodes:
            first_rows = chunk.timeline.episode_first_rows
            has_ended = np.logical_and.reduceat(is_kept, first_rows)
            if not has_ended.any():
                raise ValueError(
                    f"No episode ends before --test-from {given}, so no outcome was known by then. Choose a later time."
                )
            n_open_episodes = int(np.sum(is_kept[first_rows] & ~has_ended))
            is_kept = np.repeat(has_ended, chunk.timeline.rows_per_episode)
        return cls(moment, source, _training_part(chunk, is_kept, kinds, spelling), is_later, n_open_episodes)


def _training_part(chunk: Chunk, is_kept: np.ndarray, kinds: Mapping[str, str], spelling: Spelling) -> Source:
    """As if the files had no other rows."""
    schema = chunk.schema
    channels = _kept_values(chunk, is_kept)
    channels |= _as_integers(channels, is_kept, spelling)
    frame = {name: values for name, values in channels.items() if name not in schema.attributes}
    frame[schema.time] = pd.Series(ticks_of_rows(chunk, None)[is_kept])
    if schema.episode is not None:
        frame[schema.episode] = pd.Series(np.repeat(chunk.episode_names(), chunk.timeline.rows_per_episode)[is_kept])
    tables = []
    if schema.attributes:
        episodes = frame[schema.episode].drop_duplicates().reset_index(drop=True)
        tables.append(Attributes("The attributes", episodes, {name: channels[name] for name in schema.attributes}))
    return MemorySource(chunk_from_frame(frame, replace(schema, attributes=()), kinds, tables))


def _kept_values(chunk: Chunk, is_kept: np.ndarray) -> dict[Hashable, pd.Series]:
    """A value for each row that is kept; of an attribute, for each episode."""
    first_rows = chunk.timeline.episode_first_rows
    first_rows = first_rows[is_kept[first_rows]]
    channels = {}
    for name, column in chunk.columns.items():
        if name not in chunk.schema.attributes:
            values = column.values.array[is_kept]
        elif column.kind == "numeric":
            values = column.numbers()[first_rows]
        else:
            values = pd.array(column.symbols.labels).take(column.symbols.codes[first_rows], allow_fill=True)
        channels[name] = pd.Series(values)
    return channels


def _as_integers(
    channels: Mapping[Hashable, pd.Series], is_kept: np.ndarray, spelling: Spelling
) -> dict[Hashable, pd.Series]:
    """The channels that are floats only because of a later row, such as 2.5. Integers would be guessed as symbols."""
    floats = {name: values.dropna() for name, values in channels.items() if values.dtype.kind == "f"}
    whole_numbers = [name for name, values in floats.items() if len(values) and (values % 1 == 0).all()]
    if not whole_numbers or (spelt := spelling(whole_numbers)) is None:
        return {}
    words = _kept_values(whole_log(spelt), is_kept)
    return {
        name: channels[name].astype("Int64")
        for name in whole_numbers
        if words[name][channels[name].notna()].str.fullmatch(r"[+-]?\d{1,15}").all()
    }
