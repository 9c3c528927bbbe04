"""The graph among numeric series."""

import math

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy.signal import lfilter

import pulse
from pulse._data import chunk
from pulse._data.alphabet import learn_alphabets
from pulse._data.history import source_of
from pulse._execution import workers_for
from pulse._graph import series, series_selection
from pulse._graph.series import count_lagged_columns, series_edges
from tests.pulse.logs import local_cluster, write_parquet

CHAIN = {("a", "b", 1): 0.6, ("b", "c", 2): 0.6}
FEEDBACK = {("a", "b", 1): 0.4, ("b", "a", 3): -0.4}
PERSISTENT = {("a", "a", 1): 0.98, ("b", "b", 1): 0.95, ("c", "c", 1): 0.98, ("a", "b", 2): 0.05}
HUB = {("a", "a", 1): 0.8} | {("a", child, 1): 0.8 for child in "bcdefgh"}
SCATTERED = {("a", "b", 1): 0.3, ("b", "c", 2): -0.3, ("f", "k", 3): 0.3, ("p", "d", 1): 0.3}


def noise(n_series, n_steps=3_000, seed=0):
    return np.random.default_rng(seed).normal(size=(n_steps, n_series))


def simulate(effects, shocks):
    """Series named a, b, c and so on, with a weight for each (source, target, lag)."""
    names = [chr(ord("a") + number) for number in range(shocks.shape[1])]
    values = dict(zip(names, shocks.T.copy(), strict=True))
    for step in range(len(shocks)):
        for (source, target, lag), weight in effects.items():
            if step >= lag:
                values[target][step] += weight * values[source][step - lag]
    return pd.DataFrame(values)


def edges_of(log, horizon=3, targets=None, sources=None, n_threads=1, client=None):
    source = source_of(log if isinstance(log, pulse.History) else pulse.History(log))
    workers = workers_for(source, n_threads, client)
    source.scan(workers)
    alphabets = learn_alphabets(source, 5)
    targets = targets or [name for name, alphabet in alphabets.items() if alphabet.numeric]
    return series_edges(source, targets, {name: alphabets[name] for name in sources or alphabets}, horizon, workers)


def arrows(edges):
    return {edge[:3] for edge in edges}


def between_series(edges):
    return {edge[:3] for edge in edges if edge.source != edge.target}


def test_one_target_agrees_with_stepwise_regression_on_the_rows():
    frame = simulate({("a", "c", 1): 0.5, ("b", "c", 3): -0.2, ("c", "c", 2): 0.3, ("a", "b", 1): 0.5}, noise(3))
    lagged = {(name, "c", lag): frame[name].shift(lag) for name in frame for lag in (1, 2, 3)}

    def loss(chosen):
        design = np.column_stack([np.ones(len(frame)), *(lagged[key] for key in chosen)])[3:]
        return len(design) / 2 * math.log(np.linalg.lstsq(design, frame["c"][3:])[1][0])

    cost = math.log(2 / 0.01) + math.log(2 * len(lagged))
    chosen = set()
    while True:
        best = min((chosen ^ {key} for key in lagged), key=lambda keys: loss(keys) + cost * len(keys))
        if loss(best) + cost * len(best) >= loss(chosen) + cost * len(chosen):
            break
        chosen = best

    def squares(keys):
        return math.exp(2 * loss(keys) / (len(frame) - 3))

    def strength(key):
        own_past = {other for other in chosen - {key} if other[0] == "c"}
        rise = min(squares(chosen - {key}) - squares(chosen), squares(own_past) - squares(own_past | {key}))
        return len(frame) / 2 * math.log1p(rise / squares(chosen))

    expected = {key: strength(key) for key in chosen}

    edges = edges_of(frame, targets=["c"])
    assert len(expected) == 3
    assert {edge[:3]: edge.strength for edge in edges} == pytest.approx(expected, rel=0.01)
    assert [edge[:3] for edge in edges] == sorted(expected, key=expected.get, reverse=True)


@pytest.mark.parametrize(("effects", "n_series"), [(CHAIN, 3), (FEEDBACK, 2), (PERSISTENT, 3), (HUB, 8)])
@pytest.mark.parametrize("correlation", [0, 0.9])
def test_a_planted_graph_comes_back(effects, n_series, correlation):
    shocks = math.sqrt(1 - correlation) * noise(n_series) + math.sqrt(correlation) * noise(1, seed=1)
    assert arrows(edges_of(simulate(effects, shocks))) == set(effects)


def test_a_series_that_only_cancels_part_of_a_source_is_no_source():
    shocks = pd.DataFrame(noise(3), columns=list("abc"))
    frame = shocks.assign(b=shocks["b"] + shocks["a"].shift(1), c=shocks["c"] + shocks["b"].shift(1))
    assert arrows(edges_of(frame)) == {("a", "b", 1), ("b", "c", 1)}


def test_a_shock_that_is_not_passed_on_makes_no_shortcut_beside_a_factor():
    shocks = noise(12)
    values = shocks + np.outer(2 * lfilter([1], [1, -0.3], noise(1, seed=1)[:, 0]), np.linspace(0.7, 1.3, 12))
    chain = [(0, 1), (1, 2), (2, 3), (4, 5), (5, 6)]
    for source, target in chain:
        values[1:, target] += shocks[:-1, source]
    assert between_series(edges_of(simulate({}, values))) == {("abcdefg"[a], "abcdefg"[b], 1) for a, b in chain}


def test_a_source_may_act_by_its_change():
    frame = pd.DataFrame(noise(2), columns=list("ab"))
    frame["a"] = frame["a"].cumsum()
    frame["b"] += frame["a"].diff().shift(1)
    assert [edge[:2] for edge in between_series(edges_of(frame))] == [("a", "b")]


def test_an_effect_over_many_lags_is_one_edge_and_no_hidden_factor():
    frame = pd.DataFrame(lfilter([1], [1, -0.9], noise(4), axis=0), columns=list("abcd"))
    frame["d"] = lfilter([0, *[0.1] * 12], [1], frame["a"]) + noise(1, seed=1)[:, 0]
    assert [edge[:2] for edge in between_series(edges_of(frame, 12))] == [("a", "d")]


@pytest.mark.parametrize("n_delays", [1, 3])
@pytest.mark.parametrize("is_passed_on", [False, True])
def test_a_hidden_factor_makes_no_edges(n_delays, is_passed_on):
    factor = 2 * lfilter([1], [1, -0.4], noise(1, seed=1)[:, 0])
    common = np.column_stack([np.roll(factor, number % n_delays) for number in range(24)])
    frame = simulate(SCATTERED, noise(24) + common) if is_passed_on else simulate(SCATTERED, noise(24)) + common
    assert between_series(edges_of(frame)) == set(SCATTERED)


UNRELATED = {
    "normal": lambda random, shape: random.normal(size=shape),
    "cauchy": lambda random, shape: random.standard_cauchy(shape),
    "skewed": lambda random, shape: random.lognormal(0, 2.5, shape),
    "spikes": lambda random, shape: random.normal(size=shape) + 1_000 * (random.random(shape) < 0.002),
    "random walks": lambda random, shape: random.normal(size=shape).cumsum(axis=0),
    "smooth": lambda random, shape: lfilter([1], np.poly([0.95, 0.9, 0.8]), random.normal(size=shape), axis=0),
    "shared storms": lambda random, shape: random.normal(size=shape) * (1 + 20 * (np.indices(shape)[0] % 500 < 20)),
}


@pytest.mark.parametrize("kind", UNRELATED)
@pytest.mark.parametrize("horizon", [1, 4])
def test_unrelated_series_have_no_edges(kind, horizon):
    for seed in range(3):
        frame = pd.DataFrame(UNRELATED[kind](np.random.default_rng(seed), (2_000, 10)))
        assert between_series(edges_of(frame, horizon)) == set()


def test_heavy_tails_hide_no_edge():
    assert arrows(edges_of(simulate(CHAIN, np.random.default_rng(0).standard_t(2, (3_000, 3))))) == set(CHAIN)


def test_gaps_in_the_middle_of_a_chain_make_no_shortcut():
    frame = simulate(CHAIN, noise(3, 10_000))
    frame.loc[np.random.default_rng(1).random(len(frame)) < 0.4, "b"] = np.nan
    assert arrows(edges_of(frame)) == set(CHAIN)


def test_offsets_and_units_change_nothing():
    frame = simulate(CHAIN, noise(3))
    expected = edges_of(frame)
    edges = edges_of(frame * [1, 1e-9, 1e9] + [1e12, 0, -1e15])
    assert arrows(edges) == set(CHAIN)
    assert [edge.strength for edge in edges] == pytest.approx([edge.strength for edge in expected], rel=1e-3)


def test_constant_empty_and_exactly_copied_series():
    frame = pd.DataFrame(noise(2), columns=["a", "b"]).assign(constant=7.0, empty=np.nan)
    frame["copy"] = frame["a"].shift(2)
    frame["twin"] = frame["copy"]
    edges = edges_of(pulse.History(frame, kinds=dict.fromkeys(frame, "numeric")))
    assert arrows(edges) == {("a", "copy", 2), ("a", "twin", 2)}
    assert all(math.isfinite(edge.strength) for edge in edges)


@pytest.mark.parametrize("n_steps", [1, 2, 5, 30])
def test_more_columns_than_rows(n_steps):
    frame = pd.DataFrame(noise(40, n_steps))
    assert edges_of(pulse.History(frame, kinds=dict.fromkeys(frame, "numeric"))) == []


def test_lags_do_not_cross_episodes():
    frame = simulate({("a", "b", 1): 0.5}, noise(3))
    frame["case"] = np.arange(len(frame)) // 4
    frame.loc[::4, "c"] = 3 * frame["a"].shift(1)  # only from one episode's last step to the next one's first
    assert ("a", "c", 1) in arrows(edges_of(frame.drop(columns="case")))
    assert arrows(edges_of(pulse.History(frame, "case"))) == {("a", "b", 1)}


def with_a_valve(n_steps=3_000):
    frame = simulate(CHAIN, noise(3, n_steps))
    frame["valve"] = np.random.default_rng(1).choice(["open", "shut", "stuck", None], n_steps)
    frame["c"] += frame["valve"].shift(3) == "stuck"
    return frame


def test_sources_are_the_symbols_and_numbers_of_the_alphabets():
    assert arrows(edges_of(with_a_valve())) == {*CHAIN, ("valve=stuck", "c", 3)}
    assert arrows(edges_of(with_a_valve(), sources=["a"])) == {("a", "b", 1), ("a", "c", 3)}


def test_on_a_clock_a_step_has_all_of_its_events():
    frame = with_a_valve().rename_axis("time").reset_index()
    readings = frame.drop(columns="valve")
    events = pd.concat([readings, frame[["time", "valve"]], frame[["time", "valve"]]])
    edges = edges_of(pulse.History(events, time="time", step=1))
    assert edges == edges_of(with_a_valve())


def test_threads_disk_and_a_cluster_give_one_result(monkeypatch, tmp_path):
    frame = with_a_valve(5_000).assign(case=np.arange(5_000) // 700)
    frame.loc[::17, "b"] = np.nan
    write_parquet(frame, tmp_path / "log.parquet")
    in_one_shard = edges_of(pulse.History(frame, "case"))
    monkeypatch.setattr(chunk, "SHARD_STEPS", 256)
    expected = edges_of(pulse.History(frame, "case"))
    assert {edge[:3]: edge.strength for edge in expected} == pytest.approx({e[:3]: e.strength for e in in_one_shard})
    assert len(expected) == 3

    stored = pulse.History.read(tmp_path / "log.parquet", episode="case", in_memory=False)
    assert edges_of(pulse.History(frame, "case"), n_threads=3) == expected
    assert edges_of(stored) == expected
    with local_cluster(tmp_path, n_workers=1, processes=False) as cluster, Client(cluster) as client:
        assert edges_of(stored, client=client) == expected


def test_too_many_lagged_columns_get_rules_instead(monkeypatch):
    history = pulse.History(simulate({("a", "b", 2): 1}, noise(2, 500)))
    source = source_of(history)
    assert count_lagged_columns(source, ["a", "b"], learn_alphabets(source, 5), 3) == 8
    monkeypatch.setattr("pulse._graph.graph.MAX_LAGGED_COLUMNS", 7)
    monkeypatch.delattr("pulse._graph.graph.series_edges")
    assert pulse.graph(history, 3).to_numpy()[:, :3].tolist() == [["a", "b", 2]]


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(series, "MAX_WEIGHTS", 1)
    monkeypatch.setattr(series_selection, "MAX_WEIGHTS", 1)
    with pytest.warns(UserWarning, match="edges may be missing"):
        assert len(edges_of(simulate(FEEDBACK, noise(2)))) == 1


def test_an_infinite_value_is_refused():
    frame = simulate(CHAIN, noise(3))
    frame.loc[9, "b"] = np.inf
    with pytest.raises(ValueError, match="Column 'b' is infinite at step 10"):
        edges_of(frame)
