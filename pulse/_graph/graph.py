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
    """Find which events and numeric channels precede which others, and by how long.

    It asks of every kind of event and every numeric channel at once: what precedes it, by how long, and how strongly,
    given all the others? **An edge predicts. On observational data it is no proof of cause.**

    Parameters
    ----------
    history
        The log, in memory or on disk. The nodes are its numeric channels, and each value of its other channels. In a
        column of flags, False or 0 is no event. Attributes are no nodes, but they can explain why an event is commoner
        in some episodes.
    horizon
        The longest delay: a number of steps, or a duration such as "1h". With a duration, a log without a `step` is put
        on a clock. Its step divides all gaps between the log's times, but is at least about 1/10,000 of the horizon.
    exclude
        Channels to leave out.
    n_threads
        The number of threads. None means one per core.
    client
        A Dask client, to run on its cluster.
    verbose
        Whether to print progress to standard error.

    Returns
    -------
    pandas.DataFrame
        A row for each edge, the strongest first, with these columns:

        - `source` and `target`: "channel=value", or a numeric channel's name. A node can be its own source.
        - `delay`: the typical delay. It is a duration if the horizon is one, and else a number of steps.
        - `strength`: the log-likelihood, in nats, that the target would lose without the source. It grows with the log.

    Notes
    -----
    **What an edge means** depends on its target:

    - *A kind of event* is modelled as a Hawkes process: each source event adds to the target's rate for some time. So
      an edge always makes the target more likely. A numeric source acts by its high or low readings. The delay is the
      median over the events that the source accounts for.
    - *A series*, which is a number with a value in most steps, is linear in the lagged channels, with either sign.
      Hidden factors that move many series together are allowed for. The delay is the strongest lag.
    - *A number with a value now and then* gets rules of one condition, as a `Regressor` finds them. The delay is the
      median in the strongest rule's window.

    **Dependent rows.** Two unrelated events go together if both are commoner on some devices, by day or in one season.
    That makes no edge, because an edge has to pass two more tests:

    - Its evidence must lie in the timing. A step is compared only with its neighbourhood: eight horizons of its own
      episode, or 64 steps if that is more. So a horizon that is much longer than needed weakens this test.
    - Dependent rows count as less evidence: along time, across episodes and over cycles. A source that shares a drift
      or a cycle with its target is still found where it departs from that.

    A node's edge to itself is not tested, since its own past is how a model follows a drift. `strength` is not
    discounted either.

    **Limits.**

    - Events of one step cannot precede each other. If the step is longer than some delays, those edges are missed, and
      false ones stand in for them.
    - A cause that is not in the log gives edges between whatever it moves, if it changes within a neighbourhood and is
      no cycle. A number with a value now and then has no test of timing, so for it a slow cause can too.
    - A source that keeps to a cycle exactly, or hardly changes within a neighbourhood, gets no edge. It cannot be told
      from one that only shares that with the target.
    - Two series that share a cycle, and of which one drives the other, may get an edge in both directions.
    - Causes that act only together are not found as such. A `CRF` finds those for one target.
    - Linear effects that cancel are lost. With ten series or fewer, a hidden factor that reaches some later than others
      leaves false edges.
    - Series are linear only up to 4,096 lagged columns, and on a clock only in memory. Past that they get rules, which
      know no hidden factors.
    - A graph has at most 1,000 nodes. Its time grows with the events, and with the kinds of event that lie within a
      horizon of each.

    Examples
    --------
    A fault sets off an alarm after about 40 seconds, and the alarm a restart after about 10 minutes. So a fault
    precedes a restart too, but the alarm explains that, and it is no edge.

    >>> import numpy as np
    >>> import pulse
    >>> rng = np.random.default_rng(0)
    >>> faults = rng.uniform(0, 30 * 86_400, 500)
    >>> alarms = faults[:400] + rng.normal(40, 3, 400)
    >>> restarts = alarms[:300] + rng.normal(600, 60, 300)
    >>> events = ["fault"] * 500 + ["alarm"] * 400 + ["restart"] * 300
    >>> log = {"time": np.r_[faults, alarms, restarts], "event": events}
    >>> history = pulse.History(log, time="time", time_unit="s", step="1s")
    >>> edges = pulse.graph(history, horizon="1h")
    >>> edges[["source", "target"]]
            source         target
    0  event=fault    event=alarm
    1  event=alarm  event=restart
    >>> edges["delay"].dt.round("20s").dt.total_seconds().tolist()
    [40.0, 600.0]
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
