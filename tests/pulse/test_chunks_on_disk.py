"""The chunks of a log on disk, put together, are the log in memory."""

import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pulse
from pulse._data import chunk
from pulse._data.folds import N_FOLDS, step_folds
from pulse._data.history import source_of
from pulse._data.source import whole_log
from pulse._execution.cluster import ClusterWorkers
from tests.pulse.logs import local_cluster, write_parquet

SHARD_STEPS = 8
CHUNK_ROWS = 64


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    monkeypatch.setattr(chunk, "SHARD_STEPS", SHARD_STEPS)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def both_sources(tables, **options):
    folder = Path(tempfile.mkdtemp())
    paths = [folder / f"{number}.parquet" for number in range(len(tables))]
    for table, path in zip(tables, paths, strict=True):
        write_parquet(table, path)
    return [source_of(pulse.History.read(paths, in_memory=where, **options)) for where in (True, False)]


def labels(column):
    return [[*column.symbols.labels, None][code] for code in column.symbols.codes]


@st.composite
def logs(draw):
    """Tables, and the arguments to read them with. Times come in bursts, so that boundaries fall in ties."""
    rng = np.random.default_rng(draw(st.integers(0, 1_000)))
    n_episodes = draw(st.sampled_from([1, 2, 12, 60]))
    n_tables = draw(st.integers(1, 3))
    n_rows = draw(st.sampled_from([CHUNK_ROWS, CHUNK_ROWS + 1, 200, 330]))
    bursts = np.arange(n_rows) // 3
    seconds = np.cumsum(rng.choice([7, 11, 500], n_rows))[bursts] + rng.integers(2, size=n_rows) / 2 - 2_000
    rows = pd.DataFrame({"id": rng.integers(n_episodes, size=n_rows)[bursts], "t": seconds})
    rows = rows.sort_values(["id", "t"]) if draw(st.booleans()) else rows.sample(frac=1, random_state=0)
    table_of_row = rng.integers(n_tables, size=n_rows)
    tables = []
    for number in range(n_tables):
        table = rows[table_of_row == number].copy()
        if draw(st.booleans()):
            table["t"] = pd.to_datetime(table["t"], unit="s")
        table["WORD" if number else "word"] = rng.choice(["a", "b", None], len(table))
        table[f"own{number}"] = [rng.integers(3, size=len(table)), rng.random(len(table)), table["id"] % 2 == 0][number]
        tables.append(table)
    options = {"time": "t", "time_unit": "s", "step": draw(st.sampled_from([None, "1s", "5s"]))}
    if n_episodes > 1:
        attributes = {"id": range(1, 70), "serial": [f"s{each}" for each in range(69)], "size": rng.random(69)}
        options |= {"episode": "id", "attributes": draw(st.sampled_from([None, attributes]))}
    return tables, options


def tie_numbers(whole, tick):
    """For each sorted row."""
    timeline = whole.timeline
    if timeline.event_steps is not None:
        return timeline.event_steps
    if tick is None and not whole.schema.several_tables:
        return np.arange(len(whole))
    keys = timeline.keys if timeline.order is None else timeline.keys.take(timeline.order)
    keys = keys if tick is None else keys.assign(t=keys["t"].dt.floor(tick))
    return keys.groupby(list(keys), sort=False).ngroup().to_numpy()


@settings(max_examples=15)
@given(logs(), st.sampled_from([None, pd.Timedelta("4s")]))
def test_untied_chunks_put_together_are_the_log_in_memory(log, tick):
    tables, options = log
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        memory, disk = both_sources(tables, **options)
        names = list(disk.columns)
    messages = [str(each.message) for each in caught]
    assert messages == messages[:1] * 2
    for fact in ("schema", "n_events", "n_steps", "n_episodes", "longest_episode"):
        assert getattr(disk, fact) == getattr(memory, fact)
    assert names == list(memory.columns)
    for name, column in memory.columns.items():
        assert disk.columns[name].kind == column.kind
        assert column.kind == "numeric" or disk.columns[name].symbol_counts() == column.symbol_counts()
    pd.testing.assert_frame_equal(
        pd.concat(disk.indexes(), ignore_index=True), next(memory.indexes()), check_dtype=False
    )
    all_steps = np.arange(memory.n_steps)
    np.testing.assert_array_equal(all_steps[disk.input_order()], all_steps[memory.input_order()])

    whole = whole_log(memory)
    steps = all_steps if whole.timeline.event_steps is None else whole.timeline.event_steps
    episodes = np.searchsorted(whole.timeline.episode_starts, steps, side="right") - 1
    ties = tie_numbers(whole, tick)
    starts = [int(np.argmax(ties == ties[row])) for row in range(0, len(steps), CHUNK_ROWS)]
    by_episode = memory.longest_episode * N_FOLDS <= memory.n_steps
    folds = episodes % N_FOLDS if by_episode else steps * N_FOLDS // memory.n_steps
    np.testing.assert_array_equal(step_folds(whole)[steps], folds)
    results = []
    for load, start, stop in zip(disk.untied_chunks(names, tick), starts, [*starts[1:], len(steps)], strict=True):
        piece = pickle.loads(pickle.dumps(load))()
        assert piece.n_context == min(start, 1)
        rows = slice(start - piece.n_context, stop)
        assert (piece.first_row, piece.first_step) == (rows.start, steps[rows.start])
        assert piece.ends_episode == (stop == len(steps) or episodes[stop] != episodes[stop - 1])
        assert piece.timeline.step == whole.timeline.step
        if options["step"]:
            np.testing.assert_array_equal(piece.first_step + piece.timeline.event_steps, steps[rows])
        spans = pd.Series(steps[rows]).groupby(episodes[rows]).agg(np.ptp) + 1
        np.testing.assert_array_equal(piece.timeline.episode_lengths, spans)
        np.testing.assert_array_equal(step_folds(piece)[steps[rows] - piece.first_step], folds[rows])
        for name in names:
            assert labels(piece.column(name)) == labels(whole.column(name))[rows]
        results.append(pd.DataFrame({"step": piece.first_step + np.arange(piece.n_context, len(piece))}))

    ordered = list(disk.in_input_order(results))
    assert list(map(len, ordered)) == list(map(len, disk.indexes()))
    np.testing.assert_array_equal(pd.concat(ordered)["step"], all_steps[memory.input_order()])


@pytest.mark.parametrize("as_text", [False, True])
def test_a_clock_numbers_episodes_by_name_and_needs_no_room_for_quiet_steps(as_text):
    times = pd.to_datetime(np.tile(np.arange(50) * 10**8, 3), unit="s")
    table = {"id": np.repeat([10, 9, 2], 50), "t": times.astype(str) if as_text else times, "x": 1}
    memory, disk = both_sources([table], episode="id", time="t", step="1ms")
    assert disk.n_steps == memory.n_steps == 3 * (49 * 10**11 + 1)
    pieces = [load() for load in disk.chunks(["x"], 0)]
    assert [(piece.n_context, piece.timeline.event_steps[0]) for piece in pieces] == [(0, 0)] * 3
    assert pieces[0].timeline.keys["id"].tolist() == ["2", "9"]
    steps = np.concatenate([piece.first_step + piece.timeline.event_steps for piece in pieces])
    np.testing.assert_array_equal(steps, whole_log(memory).timeline.event_steps)


def test_a_boundary_moves_back_by_less_than_a_shard():
    def source_with_tie(n_before):
        times = np.arange(100)
        times[CHUNK_ROWS - n_before : CHUNK_ROWS] = CHUNK_ROWS
        return both_sources([{"t": times, "x": 1}], time="t", step=1)[1]

    assert source_with_tie(SHARD_STEPS - 1).untied_chunks(["x"])[1]().first_row == CHUNK_ROWS - SHARD_STEPS
    with pytest.raises(ValueError, match="Over 8 rows of one episode happen at once, at 64"):
        source_with_tie(SHARD_STEPS).untied_chunks(["x"])


def test_times_with_and_without_an_offset_are_sorted_in_utc():
    naive = pd.to_datetime(["2024-01-01 10:00", "2024-01-01 12:00"])
    tables = [{"t": naive, "x": [0, 2]}, {"t": pd.to_datetime(["2024-01-01 20:00+09:00"]), "x": [1]}]
    for source in both_sources(tables, time="t"):
        assert labels(source.untied_chunks(["x"])[0]().column("x")) == [0, 1, 2]


def test_several_tables_with_times_as_text_are_sorted_on_disk():
    _, disk = both_sources([{"t": ["02/01/2024"], "x": [1]}, {"t": ["13/12/2023"], "x": [0]}], time="t")
    (load,) = disk.chunks(["x"], 0)
    assert labels(load().column("x")) == [0, 1]


def test_a_cluster_reads_several_tables_with_attributes_on_a_clock(tmp_path):
    tables = [{"id": np.arange(100) % 4, "t": np.arange(100) * 9, name: 1} for name in "xy"]
    attributes = {"id": range(4), "model": list("aabc")}
    memory, disk = both_sources(tables, episode="id", time="t", time_unit="s", step="2s", attributes=attributes)
    with local_cluster(tmp_path, n_workers=1, processes=False) as cluster, cluster.get_client() as client:
        workers = ClusterWorkers(client, 1, None)
        disk.scan(workers)
        pieces = list(workers.map_chunks(lambda piece: labels(piece.column("model")), disk, ["model"]))
    assert disk.n_steps == memory.n_steps
    assert [label for piece in pieces for label in piece] == labels(memory.columns["model"])
