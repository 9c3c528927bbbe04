"""Loads any rows of a log on disk as a chunk."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pulse._data.attributes import Attributes
from pulse._data.chunk import Chunk, FoldPlan
from pulse._data.columns import Column
from pulse._data.log_table import LogTable
from pulse._data.schema import Schema
from pulse._data.timeline import Timeline, on_clock


class Layout(NamedTuple):
    """Where the chunks lie in the whole log. It holds for any row of the tie that a chunk begins in."""

    n_episodes: int
    first_steps: Sequence[int]  # per chunk
    first_episodes: Sequence[int]  # per chunk
    fold_plan: FoldPlan | None = None  # None until the stretches are known


@dataclass(frozen=True)
class ChunkReader:
    """Reads the files in the order in which their rows lie. It is all that a worker needs to load a chunk."""

    log: LogTable
    schema: Schema
    kinds: Mapping[Hashable, str]
    attributes: Sequence[Attributes]
    chunk_size: int
    layout: Layout | None = None  # until a survey has found it, rows are steps
    in_memory = False

    @property
    def chunk_starts(self) -> range:
        return range(0, self.log.table.n_rows, self.chunk_size)

    def chunks(self, names: Sequence[Hashable], context: int) -> Sequence[Callable[[], Chunk]]:
        return self.chunks_from(self.chunk_starts, names, context)

    def chunks_from(
        self, starts: Sequence[int], names: Sequence[Hashable], context: int
    ) -> Sequence[Callable[[], Chunk]]:
        """`starts` are the `chunk_starts`, each perhaps moved back within its tie."""
        attributes = [table.only(names) for table in self.attributes]
        reader = replace(self, attributes=[table for table in attributes if table.values])  # no others need travel
        spans = pairwise([*starts, self.log.table.n_rows])
        return [partial(reader.load, names, number, range(*span), context) for number, span in enumerate(spans)]

    def keys(self, rows: range) -> pd.DataFrame:
        """The episode and time of these rows."""
        return self.log.keys(self.schema, rows)

    def load(self, names: Sequence[Hashable], number: int, own_rows: range, context: int) -> Chunk:
        n_context = min(context, own_rows.start)
        rows = range(own_rows.start - n_context, own_rows.stop)
        with_next_row = range(rows.start, min(rows.stop + 1, self.log.table.n_rows))  # it may end the episode
        keys = self.keys(with_next_row)
        starts = np.array([0])
        if self.schema.episode is not None:
            starts = np.flatnonzero(np.diff(pd.factorize(keys[self.schema.episode])[0], prepend=-1))
        ends_episode = len(keys) == len(rows) or bool(starts[-1] == len(rows))
        timeline = Timeline(None, np.diff(starts[starts < len(rows)], append=len(rows)), None, keys.iloc[: len(rows)])
        columns = self._columns(names, rows, timeline)
        chunk = Chunk(
            self.schema, columns, timeline, rows.start, n_context, first_row=rows.start, ends_episode=ends_episode
        )
        return chunk if self.layout is None else _laid_out(chunk, self.layout, number)

    def _columns(self, names: Sequence[Hashable], rows: range, timeline: Timeline) -> dict[Hashable, Column]:
        def read(name: Any) -> Column:  # one by one, since text takes far more memory than its codes
            return Column(name, self.log.table.column(name, rows), self.kinds.get(name)).compact()

        spread: dict[Hashable, Column] = {}
        for table in self.attributes:
            ids = timeline.keys[self.schema.episode].take(timeline.episode_starts)
            spread |= table.columns(ids, timeline.episode_lengths, self.kinds)
        return {name: spread[name] if name in spread else read(name) for name in names}


def _laid_out(chunk: Chunk, layout: Layout, number: int) -> Chunk:
    """On its clock, if there is one, and with its place in the whole log."""
    schema = chunk.schema
    timeline = chunk.timeline
    n_episodes_of_context = int(np.searchsorted(timeline.episode_starts, chunk.n_context, side="right")) - 1
    first_step = chunk.first_row
    if schema.step is not None:
        keys = timeline.keys
        timeline = on_clock(None, timeline.episode_lengths, keys.get(schema.episode), keys[schema.time], schema.step)
        assert timeline.event_steps is not None
        first_step = layout.first_steps[number] - timeline.event_steps.item(chunk.n_context)
    if layout.fold_plan is not None:
        timeline = replace(timeline, stretches=layout.fold_plan.stretches.shifted(-first_step))
    return replace(
        chunk,
        timeline=timeline,
        first_step=first_step,
        first_episode=layout.first_episodes[number] - n_episodes_of_context,
        n_episodes_in_log=layout.n_episodes,
        fold_plan=layout.fold_plan,
    )
