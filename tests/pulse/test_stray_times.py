"""A few times far from all others are named, and the steps that they add to a clock make no rules."""

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._data import chunk
from pulse._data.folds import step_folds
from pulse._data.history import source_of
from pulse._data.runs import in_runs
from tests.pulse.logs import write_parquet

N_ROWS = 3_000
EARLY = pd.Timestamp("1970-01-01")
LATE = pd.Timestamp("2099-01-01")
STRAYS = {
    "early": {1_500: EARLY},
    "late": {1_500: LATE},
    "several": {10: EARLY, 11: EARLY, 12: pd.Timestamp("1970-03-01"), 13: LATE, 2_000: pd.Timestamp("1900-01-01")},
}


def hourly(n_episodes=1, strays=None):
    """B tends to follow A by two hours."""
    rng = np.random.default_rng(0)
    event = rng.choice(list("ABCD"), N_ROWS)
    event[np.roll(event == "A", 2) & (rng.random(N_ROWS) < 0.6) & (event != "A")] = "B"
    unit, hour = np.divmod(np.arange(N_ROWS), N_ROWS // n_episodes)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(hour, "h")
    frame = pd.DataFrame({"unit": unit, "time": time.as_unit("us"), "event": event})
    for row, stray in (strays or {}).items():
        frame.loc[row, "time"] = stray
    return frame


def on_clock(frame, step="1h", **options):
    return pulse.History(frame, "unit", "time", step=step, **options)


def warned(function, *arguments):
    with pytest.warns(UserWarning, match="lies far from all others") as caught:
        result = function(*arguments)
    assert len(caught) == 1
    return result


def conditions(model):
    return {rule.conditions for rule in model.features_}


def edges(table):
    return set(zip(table["source"], table["target"], strict=True))


def test_the_warning_names_the_time_its_episode_and_the_remedy():
    history = on_clock(hourly(10, STRAYS["late"]))
    with pytest.warns(UserWarning, match=r"^The time 2099-01-01 00:00:00 of episode '5' .* remove the row\.$"):
        model = pulse.CRF("event=B", 3).fit(history)
    assert len(model.predict_proba(history)) == len(history) > 600_000


@pytest.mark.parametrize("strays", STRAYS)
@pytest.mark.parametrize("n_episodes", [1, 10])
@pytest.mark.parametrize("horizon", [4, "4h"])
def test_the_rules_are_those_of_the_sound_rows(horizon, n_episodes, strays):
    frame = hourly(n_episodes, STRAYS[strays])
    model = warned(pulse.CRF("event=B", horizon).fit, on_clock(frame))
    sound = pulse.CRF("event=B", horizon).fit(on_clock(frame.drop(index=STRAYS[strays])))
    assert conditions(model) == conditions(sound) != set()
    assert model.features_[0].weight == pytest.approx(sound.features_[0].weight, abs=0.02)


@pytest.mark.parametrize("strays", STRAYS)
@pytest.mark.parametrize("n_episodes", [1, 10])
def test_the_graph_is_that_of_the_sound_rows(n_episodes, strays):
    frame = hourly(n_episodes, STRAYS[strays])
    found = warned(pulse.graph, on_clock(frame), 4)
    sound = pulse.graph(on_clock(frame.drop(index=STRAYS[strays])), 4)
    assert edges(found) == edges(sound) >= {("event=A", "event=B")}
    np.testing.assert_allclose(found["strength"], sound["strength"], rtol=0.03)


def test_series_stay_regular_on_a_fine_clock():
    x, noise = np.random.default_rng(0).normal(size=(2, N_ROWS))
    frame = pd.DataFrame({"time": 1_700_000_000 + np.arange(N_ROWS), "x": x, "y": np.roll(x, 2) + noise})
    frame.loc[7, "time"] = 0
    found = warned(pulse.graph, pulse.History(frame, time="time", step=1), 3)
    assert found[["source", "target", "delay"]].to_numpy().tolist() == [["x", "y", 2]]


def test_a_regressor_finds_only_the_true_rule():
    frame = hourly(10, STRAYS["several"])
    frame["y"] = np.roll(frame["event"] == "C", 1) + np.random.default_rng(1).normal(size=N_ROWS)
    assert conditions(warned(pulse.Regressor("y", 3).fit, on_clock(frame))) == {(("event", 1, "C"),)}


def test_an_episodes_age_counts_from_its_first_sound_row():
    frame = hourly(10, {1_550: EARLY})
    is_old = np.arange(N_ROWS) % 300 >= 240
    frame["event"] = np.where(np.random.default_rng(0).random(N_ROWS) < np.where(is_old, 0.8, 0.05), "B", "C")
    model = warned(pulse.CRF("event=B", "2h").fit, on_clock(frame))
    assert conditions(model) == {(("unit", pd.Timedelta("10D"), pulse.Age()),)}


@pytest.mark.parametrize("n_episodes", [1, 10])
def test_a_log_on_disk_gives_the_same(n_episodes, tmp_path, monkeypatch):
    """With a stretch across the boundary of two chunks, or just before it."""
    monkeypatch.setattr(chunk, "SHARD_STEPS", 75)
    frame = hourly(n_episodes, {**STRAYS["several"], 599: LATE, 600: EARLY})
    write_parquet(frame, tmp_path / "log.parquet")
    memory, disk = (
        pulse.History.read(tmp_path / "log.parquet", None, "unit", "time", "1h", in_memory=where)
        for where in (True, False)
    )
    here, there = (warned(pulse.CRF("event=B", "4h").fit, history) for history in (memory, disk))
    assert here.features_ == there.features_
    pd.testing.assert_frame_equal(warned(pulse.graph, memory, 4), warned(pulse.graph, disk, 4))
    for history in (memory, disk):
        pieces = [in_runs(load())[0] for load in source_of(history).chunks([], 0)]
        folds = np.concatenate([step_folds(piece)[piece.timeline.event_steps] for piece in pieces])
        np.testing.assert_allclose(np.bincount(folds), N_ROWS / 5, rtol=0.02)


def test_a_pause_between_two_halves_is_not_stray():
    frame = hourly()
    frame.loc[N_ROWS // 2 :, "time"] += pd.Timedelta("10000D")
    assert not source_of(on_clock(frame)).strays.stretches


def test_an_episode_that_is_elsewhere_as_a_whole_is_not_stray():
    frame = hourly(150)
    frame.loc[frame["unit"] == 3, "time"] -= pd.Timedelta("10000D")
    assert not source_of(on_clock(frame)).strays.stretches


@pytest.mark.parametrize("seed", range(10))
def test_bursts_are_not_stray(seed):
    times = np.random.default_rng(seed).pareto(0.8, N_ROWS).cumsum()
    assert not source_of(pulse.History({"t": times, "a": ["x"] * N_ROWS}, time="t", step=1)).strays.stretches
