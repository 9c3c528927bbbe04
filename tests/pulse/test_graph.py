"""The graph of a log of events, in Python and on the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import optimize

import pulse
from bench.pulse.hawkes import hawkes_network
from bench.pulse.shapes import quiet_fleet
from pulse._data import chunk
from pulse._graph.mixture import Mixture
from tests.pulse.logs import write_parquet
from tests.strategies import seeds

NETWORK = hawkes_network(0, n_kinds=6, n_edges=7, n_devices=8, offspring=(0.3, 0.6), self_exciting=0.3, bumps=1)


def pairs(edges):
    return set(zip(edges["source"], edges["target"], strict=True))


def in_seconds(log, *keys, **options):
    return pulse.History(log, *keys, time="time", time_unit="s", **options)


@pytest.mark.parametrize("step", ["1s", None])
def test_a_hawkes_network_comes_back_with_its_delays(step):
    edges = pulse.graph(in_seconds(NETWORK.events, "device", step=step), "15min")
    truth = NETWORK.edges.assign(source="event=" + NETWORK.edges["source"], target="event=" + NETWORK.edges["target"])
    assert list(edges) == ["source", "target", "delay", "strength"]
    assert edges["strength"].is_monotonic_decreasing
    assert pairs(edges) == pairs(truth)
    both = edges.merge(truth, on=["source", "target"], suffixes=("", "_true"))
    np.testing.assert_allclose(both["delay"].dt.total_seconds(), both["delay_true"], rtol=0.12)


def test_shards_threads_and_disk_give_one_graph(monkeypatch, tmp_path):
    whole = pulse.graph(in_seconds(NETWORK.events, "device"), "15min", n_threads=1)
    monkeypatch.setattr(chunk, "SHARD_STEPS", 256)
    write_parquet(NETWORK.events, tmp_path / "log.parquet")
    stored = pulse.History.read(tmp_path / "log.parquet", None, "device", "time", time_unit="s", in_memory=False)
    pd.testing.assert_frame_equal(pulse.graph(stored, "15min", n_threads=2), whole, rtol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_noise_has_no_edges(seed):
    log = quiet_fleet(np.random.default_rng(seed), 5_000, 500)
    edges = pulse.graph(pulse.History(log, "device", "time", step="1s"), "30D")
    assert edges.empty
    assert edges["delay"].dtype.kind == "m"


def test_a_chain_of_flags_has_no_shortcut_and_counts_steps():
    rng = np.random.default_rng(0)
    a = rng.random(5_000) < 0.1
    b = np.roll(a, 3) & (rng.random(5_000) < 0.8) | (rng.random(5_000) < 0.02)
    c = np.roll(b, 7) & (rng.random(5_000) < 0.8) | (rng.random(5_000) < 0.02)
    edges = pulse.graph(pulse.History({"a": a, "b": b, "c": c, "copy": c}), 12, exclude="copy")
    assert set(edges[["source", "target", "delay"]].itertuples(index=False)) == {
        ("a=True", "b=True", 3),
        ("b=True", "c=True", 7),
    }


def test_an_attribute_explains_why_two_kinds_go_together():
    rng = np.random.default_rng(0)
    device = np.r_[rng.integers(40, size=2_000), rng.integers(20, size=6_000)]
    log = {"device": device, "time": rng.integers(10**6, size=8_000), "event": rng.choice(["a", "b"], 8_000)}
    attributes = {"device": np.arange(40), "is_old": np.arange(40) < 20}
    assert not pulse.graph(in_seconds(log, "device"), "1D").empty
    assert pulse.graph(in_seconds(log, "device", attributes=attributes), "1D").empty


def test_readings_are_sources_and_targets_among_events():
    rng = np.random.default_rng(0)
    times = np.arange(4_000) * 3_600
    is_shocked = rng.random(4_000) < 0.05
    level = rng.normal(size=4_000) + 2 * is_shocked
    alarms = times[(level > 2) & (rng.random(4_000) < 0.7)] + 600
    events = {
        "time": np.r_[times[is_shocked] - 1_200, alarms],
        "event": ["shock"] * is_shocked.sum() + ["alarm"] * len(alarms),
    }
    edges = pulse.graph(in_seconds([events, {"time": times, "level": level}], step="1min"), "50min")
    delays = edges.set_index(["source", "target"])["delay"].dt.total_seconds()
    assert (delays["event=shock", "level"], delays["level", "event=alarm"]) == (1_200, 600)


@pytest.mark.parametrize(("start", "period"), [("2024-01-01", "1D"), ("2024-01-01 16:07", "1D"), ("2024-01-03", "7D")])
def test_regular_series_with_times_are_series_whatever_their_period(start, period, monkeypatch):
    monkeypatch.delattr("pulse._graph.graph.edges_into_readings")
    x = np.random.default_rng(0).normal(size=(2, 1_000))
    log = {"time": pd.date_range(start, periods=1_000, freq=period), "x": x[0], "y": np.roll(x[0], 2) + x[1]}
    (edge,) = pulse.graph(pulse.History(log, time="time"), 5 * pd.Timedelta(period)).itertuples(index=False)
    assert edge[:3] == ("x", "y", 2 * pd.Timedelta(period))
    with pytest.raises(ValueError, match="d apart or more"):
        pulse.graph(pulse.History(log, time="time"), "1h")


def test_a_false_flag_is_no_event_in_a_sparse_log_but_a_kind_called_zero_is():
    times = np.random.default_rng(0).integers(10**6, size=300)
    kinds = np.repeat([0, 1], 300)
    log = {"time": np.r_[times, times + 20]}
    assert pairs(pulse.graph(in_seconds(log | {"a": kinds == 0, "b": kinds == 1}), "1min")) == {("a=True", "b=True")}
    assert pairs(pulse.graph(in_seconds(log | {"kind": kinds}), "1min")) == {("kind=0", "kind=1")}


@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_that_is_on_only_while_errors_are_logged_is_no_source(seed):
    rng = np.random.default_rng(seed)
    day = 86_400
    machines, days = np.indices((30, 200)).reshape(2, -1)
    sensors = {"id": machines, "time": days * day, "volt": rng.normal(size=len(days))}
    errors = {"id": rng.choice(machines, 800), "time": rng.integers(200 * day, size=800), "event": ["error"] * 800}
    installs = {"id": np.arange(30), "time": np.full(30, -200 * day), "event": ["install"] * 30}
    assert pulse.graph(in_seconds([sensors, errors, installs], "id", step="1h"), "14D").empty


def test_episodes_of_one_event_have_no_edges():
    assert pulse.graph(in_seconds({"id": [1, 2], "time": [5, 9], "event": ["a", "b"]}, "id"), "1h").empty


def test_too_many_nodes_are_refused():
    with pytest.raises(ValueError, match="1,001 nodes; the limit is 1,000"):
        pulse.graph(pulse.History({"code": np.arange(3_003) % 1_001}), 2)


@given(seeds)
def test_a_mixture_reaches_the_optimum_of_a_general_solver(rng):
    densities = rng.exponential(size=(40, 5)) * (rng.random((40, 5)) < 0.4)
    densities[:, 0] = 0.5
    densities[0] = 0.5
    counts = rng.integers(1, 5, 40)

    def loss(offspring):
        return offspring.sum() - counts @ np.log(densities @ offspring) - 0.5 * np.log(0.5 * offspring[0])

    reference = optimize.minimize(loss, np.full(5, 20.0), bounds=[(1e-6, None)] * 5)
    fit = Mixture(densities, counts).solve(np.ones(5), np.ones(5, bool))
    assert fit.loss == pytest.approx(loss(fit.offspring))
    assert fit.loss <= reference.fun + 0.01
    assert fit.offspring.min() >= 0


def test_the_command_prints_writes_and_draws(run_pulse):
    NETWORK.events.replace({"event": {"e0": "\x1b[31m[red]"}}).rename(columns={"event": "=kind"}).to_csv(
        "log.csv", index=False
    )
    command = ["graph", "log.csv", "--episode", "device", "--time", "time", "--time-unit", "s", "--horizon", "15min"]
    status, out, _ = run_pulse(*command, "--plot", "graph.png", "--out", "edges.csv")
    assert status == 0
    assert out.startswith("7 edges:")
    assert out.partition("These follow themselves")[2].count("=kind=") == 2
    assert r"=kind=\x1b[31m[red]" in out
    assert Path("graph.png").exists()
    written = pd.read_csv("edges.csv")
    assert written["source"].str.startswith("'=kind=").all()
    listed = json.loads(run_pulse(*command, "--json")[1])["edges"]
    assert [edge["delay"]["seconds"] for edge in listed] == written["delay_seconds"].tolist()
    assert run_pulse(*command[:-1], "1")[1].count("after 1 step") > 0
    assert run_pulse("graph", "log.csv", "--horizon", "1h")[2].splitlines()[-1].endswith("Name it with --time (time=).")
