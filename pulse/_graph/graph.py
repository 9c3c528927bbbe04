"""Which event kinds and numeric channels precede which."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pulse._conditions.atoms import Atoms
from pulse._conditions.kinds.number_range import NumberRange
from pulse._conditions.kinds.window import Within
from pulse._conditions.vocabulary import Vocabulary
from pulse._conditions.words import duration_in_words, printable
from pulse._data.alphabet import learn_alphabets
from pulse._data.chunk import Chunk
from pulse._data.history import History, source_of
from pulse._data.source import Source, find_channel, n_counted_steps
from pulse._data.spacing import common_spacing, learn_timescale, require_timestamps
from pulse._data.timescale import ROUND_DURATIONS, Horizon, Timescale, as_duration
from pulse._execution import workers_for
from pulse._execution.workers import Workers
from pulse._graph.edge import Edge
from pulse._graph.events import edges_into_events
from pulse._graph.nodes import is_quiet_value
from pulse._graph.readings import edges_into_readings
from pulse._graph.series import MAX_LAGGED_COLUMNS, count_lagged_columns, series_edges
from pulse._limits import MAX_GRAPH_NODES
from pulse._model.preparing import MIN_THRESHOLD_BINS
from pulse._search.settings import Names, Settings
from pulse._shards.encoded import EncodedLog, domain_of
from swar._io.names import as_names
from swar._io.printable import print_progress

STEPS_PER_HORIZON = 10_000  # at most, of the clock that a log without one is put on


def graph(
    history: History,
    horizon: Horizon,
    *,
    exclude: Names = (),
    n_threads: int | None = None,
    client: Any = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """For all event kinds and numeric channels at once: which precedes which, given all the others.

    Args:
        horizon: The longest delay: a number of steps, or a duration such as "1h".
        exclude: Channels to leave out.
        n_threads, client, verbose: As for `pulse.CRF`.

    Returns:
        A row for each edge, strongest first. `source` and `target` are "channel=value", or a numeric channel's name.
        `delay` is a duration if the horizon is one, and else a number of steps. `strength` is in nats.
        An edge between events says that the source makes the target more likely.
    """
    Settings(horizon, exclude=exclude, n_threads=n_threads, client=client)  # checks them
    source = source_of(history)
    workers = workers_for(source, n_threads, client, print_progress if verbose else None)
    source.scan(workers)
    if (duration := as_duration(horizon)) is not None and source.schema.step is None:
        source = _on_a_fine_clock(source, duration, workers)
    timescale = learn_timescale(horizon, source, workers)
    excluded = [find_channel(source, name) for name in as_names(exclude) if name != source.schema.episode]
    edges = _edges(source, timescale.furthest_lag(horizon), timescale, excluded, workers)
    table = pd.DataFrame(edges, columns=["source", "target", "delay", "strength"])
    table = table.astype({"source": str, "target": str, "delay": np.int64, "strength": float})
    if timescale.tick:
        table["delay"] = table["delay"].to_numpy() * timescale.tick.to_timedelta64()
    return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def _on_a_fine_clock(source: Source, horizon: pd.Timedelta, workers: Workers) -> Source:
    """Without a clock, kinds would compete for the next row, and none could be said to set off another."""
    require_timestamps(source)
    short_enough = max([ROUND_DURATIONS[0], *(each for each in ROUND_DURATIONS if each * STEPS_PER_HORIZON <= horizon)])
    if (spacing := common_spacing(source, workers, horizon)) > horizon:
        raise ValueError(f"The log's times are {duration_in_words(spacing)} apart or more. Choose a longer horizon.")
    source = source.on_clock(max(spacing, short_enough))
    source.scan(workers)
    return source


def _edges(
    source: Source, horizon: int, timescale: Timescale, excluded: list[Hashable], workers: Workers
) -> list[Edge]:
    names = [name for name in source.columns if name not in excluded]
    alphabets = learn_alphabets(source, MIN_THRESHOLD_BINS, names=names)
    channels = {name: alphabet for name, alphabet in alphabets.items() if name not in source.schema.attributes}
    numbers = [name for name, alphabet in channels.items() if alphabet.numeric]
    events = [(name, label) for name in channels if name not in numbers for label in channels[name].labels]
    events = [event for event in events if not is_quiet_value(source, *event)]
    if (n_nodes := len(events) + len(numbers)) > MAX_GRAPH_NODES:
        raise ValueError(
            f"The graph would have {n_nodes:,} nodes; the limit is {MAX_GRAPH_NODES:,}. "
            "Choose fewer columns with --columns (columns=), or if they hold amounts, say so with --numeric (kinds=)."
        )
    series = _regular_series(source, numbers, workers)
    edges = []
    if series and count_lagged_columns(source, series, channels, horizon) <= MAX_LAGGED_COLUMNS:
        workers.say(f"fitting {len(series):,} series")
        edges += series_edges(source, series, channels, horizon, workers)
        numbers = [name for name in numbers if name not in series]
    if not numbers and not events:
        return edges
    domain = domain_of(source, alphabets, horizon, (Within, NumberRange), timescale)
    log = EncodedLog(source, Vocabulary(Atoms(domain, (), source.schema.attributes, on_intervals=True)), workers)
    for name in numbers:
        workers.say(f"fitting {printable(name)} by rules, since it is no regular series")
        edges += edges_into_readings(log, name, n_nodes)
    if events:
        workers.say(f"fitting {len(events):,} kinds of event")
        edges += edges_into_events(log, events)
    return edges


def _regular_series(source: Source, numbers: list[Hashable], workers: Workers) -> list[Hashable]:
    """Those that have a number in most steps, so that each lag has one too."""
    if not numbers or source.schema.has_unordered_ties or (source.schema.step is not None and not source.in_memory):
        return []
    counts = sum(workers.map_chunks(partial(_count_numbers, numbers), source, numbers), np.zeros(len(numbers)))
    return [name for name, count in zip(numbers, counts, strict=True) if 2 * count > n_counted_steps(source)]


def _count_numbers(names: list[Hashable], chunk: Chunk) -> np.ndarray:
    return np.array([np.count_nonzero(~np.isnan(chunk.column(name).numbers())) for name in names])
