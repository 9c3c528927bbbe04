"""The graph of a log whose rows depend on each other."""

import numpy as np
import pandas as pd
import pytest

import pulse
from bench.pulse import null_events, null_logs
from pulse._data import chunk
from tests.pulse.logs import write_parquet


def between_nodes(history, horizon, **options):
    edges = pulse.graph(history, horizon, **options)
    return {(source, target) for source, target in edges[["source", "target"]].to_numpy() if source != target}


@pytest.mark.parametrize(
    "name", ["many_unlike_devices", "daily_and_weekly_events", "event_trends", "events_on_all_devices"]
)
def test_clustered_events_have_only_the_planted_edge(name):
    rng = np.random.default_rng(0)
    log = null_events.SIMULATED[name](rng).with_cause(rng)
    assert between_nodes(log.history, log.horizon) == {(null_events.SOURCE, null_events.TARGET)}


@pytest.mark.parametrize("name", ["daily_and_weekly", "cycles_in_numeric_times", "trends", "few_long_episodes"])
def test_series_and_flags_have_only_the_planted_edge(name):
    rng = np.random.default_rng(1)
    log = null_logs.SIMULATED[name](rng).with_cause(rng)
    assert between_nodes(log.history, log.horizon, exclude=["x0", "x3", "x4"]) == {("cause=True", "y=True")}


def test_readings_have_only_the_planted_edge():
    rng = np.random.default_rng(0)
    frame = null_logs.trends(rng).frame
    frame = null_logs.Null(pd.DataFrame({"flag": frame["x4"], "y": frame["x0"]})).with_cause(rng).frame
    frame["y"] = frame["y"].where(rng.random(len(frame)) < 0.2)
    assert between_nodes(pulse.History(frame), 10) == {("cause=True", "y")}


def test_a_series_that_shares_a_cycle_with_its_target_is_still_found():
    x, y = np.random.default_rng(0).normal(0, 0.1, (2, 5_000)) + np.sin(np.arange(5_000) * np.pi / 12)
    assert ("x", "y") in between_nodes(pulse.History({"x": x, "y": y + 0.5 * np.roll(x, 2)}), 3)


def test_shards_threads_and_disk_drop_the_same_edges(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    log = null_events.few_unlike_devices(rng).with_cause(rng)
    whole = pulse.graph(log.history, log.horizon, n_threads=1)
    monkeypatch.setattr(chunk, "SHARD_STEPS", 1_024)
    write_parquet(log.frame, tmp_path / "log.parquet")
    stored = pulse.History.read(tmp_path / "log.parquet", **log.layout, in_memory=False)
    pd.testing.assert_frame_equal(pulse.graph(stored, log.horizon, n_threads=2), whole, rtol=1e-2)


def test_an_event_that_opens_every_episode_is_a_source():
    rng = np.random.default_rng(0)
    opened = rng.uniform(0, 1e6, 500)
    replied = opened + rng.normal(300, 30, 500)
    times = np.r_[opened, replied, replied + rng.uniform(1_000, 3_000, 500)]
    log = {"case": np.tile(np.arange(500), 3), "time": times, "event": np.repeat(["open", "reply", "close"], 500)}
    history = pulse.History(log, "case", "time", step="1s", time_unit="s")
    assert ("event=open", "event=reply") in between_nodes(history, "1h")
