"""Histories that stay on disk, with shards and chunks made small."""

import errno
import gc
import io
import tempfile
from dataclasses import replace
from itertools import chain, pairwise

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pulse
from pulse._data import chunk, columns, files
from pulse._data.folds import Split
from pulse._data.history import source_of
from pulse._execution import scratch, sums
from pulse._model.estimator import task_of
from tests.pulse.logs import mixed_log, write_parquet


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 256)
    monkeypatch.setattr(columns, "SAMPLE_ROWS", 2_000)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))


def in_files(frame, folder, cuts=(1, 3, 2_047, 2_049, 5_000)):
    """Names that only sort right by number, and columns in changing order."""
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for number, (first, past) in enumerate(pairwise([0, *cuts, len(frame)]), start=7):
        write_parquet(frame.iloc[first:past, :: 1 if number % 2 else -1], folder / f"part-{number}.parquet")
    return folder


def predictions(model, log):
    return model.predict(log) if isinstance(model, pulse.Regressor) else model.predict_proba(log)


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (pulse.CRF("y", 4), {"episode": "case", "time": "time"}),
        (pulse.CRF(["y", "word"], 3, l1=3e-3), {"episode": "case"}),
        (pulse.CRF("y", 4, l1="cv", max_order=1), {"episode": "case"}),
        (
            pulse.Regressor("amount", 3, windows=True, thresholds=True, scalars="level", max_order=2),
            {"episode": "case"},
        ),
    ],
    ids=repr,
)
@pytest.mark.no_cover
def test_the_model_is_the_one_in_memory(model, keys, tmp_path):
    frame = mixed_log().drop(columns=[] if "time" in keys else "time")
    whole = pulse.History(frame, **keys)
    stored = pulse.History.read(in_files(frame, tmp_path / "log"), **keys, in_memory=False)
    assert (len(stored), stored.n_episodes, stored.kinds) == (len(whole), whole.n_episodes, whole.kinds)
    rules = model.fit(whole).features_
    expected = predictions(model, whole)
    assert rules
    assert model.fit(stored).features_ == rules
    np.testing.assert_array_equal(predictions(model, stored), expected)


def steps_in_folds(history, horizon):
    """Of the held-out fifth, of each fold of `l1="cv"`, and of the fifth that a second fit leaves out."""
    task = task_of(pulse.CRF("y", horizon), history)
    labels = task.problem().labels
    second_fit = replace(task, splits=(Split(4, inside=True),)).problem().labels
    log = labels.encoded

    def steps(own, place):
        counts = own.classes >= 0
        return place.steps.start + np.flatnonzero(counts if own.bounds is None else counts.repeat(np.diff(own.bounds)))

    parts = [labels.held_out(inside=True), *(labels.within(fold, inside=True) for fold in range(5)), second_fit]
    assert labels.within(2, inside=False).n_rows == labels.n_rows - parts[3].n_rows
    return [np.concatenate(log.workers.map(steps, each.shards, log.places.shards)).tolist() for each in parts]


@pytest.mark.parametrize(("n_cases", "step"), [(40, None), (2, None), (40, 1), (2, 1)])
def test_the_folds_are_those_in_memory(n_cases, step, tmp_path):
    """The files have the cases against the order of their names. Events thin out, and some have no target."""
    rng = np.random.default_rng(0)
    rows = np.arange(3_000)
    case = n_cases - rows * n_cases // len(rows)
    y = np.where((rng.random(len(rows)) < 0.2) | (case == 7), None, rng.choice(["a", "b"], len(rows)))
    frame = pd.DataFrame({"case": case, "t": np.cumsum(1 + rows // 700), "y": y})
    write_parquet(frame, tmp_path / "log.parquet")
    whole, stored = (
        pulse.History.read(tmp_path / "log.parquet", None, "case", "t", step, in_memory=where)
        for where in (True, False)
    )
    fifth, *folds, _ = expected = steps_in_folds(whole, 2)
    assert steps_in_folds(stored, 2) == expected
    counted = sorted(chain(*folds))
    assert len(set(counted)) == frame["y"].count()
    if n_cases == 2:
        assert (list(chain(*folds)), fifth) == (counted, folds[-1])
        assert np.ptp(list(map(len, folds))) <= 1
    else:
        cases = whole.index["case"].astype(int).to_numpy()
        cases = cases if step else np.sort(cases)
        assert [set(cases[fold]) for fold in folds] == [set(np.setdiff1d(case, 7)[fold::5]) for fold in range(5)]


def test_one_episode_runs_across_files_and_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_CELLS_IN_MEMORY", 1_000)
    frame = mixed_log()[["word", "y"]]
    stored = pulse.History.read(in_files(frame, tmp_path / "log") / "part-*.parquet")
    assert not source_of(stored).in_memory
    conditions = [[("word", lag, "on")] for lag in (1, 300)]
    expected = np.column_stack([frame["word"].shift(lag) == "on" for lag in (1, 300)])
    np.testing.assert_array_equal(pulse.Basis(stored, 300).evaluate(conditions).toarray(), expected)


def test_interleaved_episodes_are_sorted_on_disk_and_the_copy_is_removed(tmp_path):
    frame = mixed_log().sample(frac=1, random_state=0, ignore_index=True)
    whole = pulse.History(frame, "case", "time")
    stored = pulse.History.read(in_files(frame, tmp_path / "log"), episode="case", time="time", in_memory=False)
    model = pulse.CRF("y", 4).fit(stored)
    assert model.features_ == pulse.CRF("y", 4).fit(whole).features_
    np.testing.assert_array_equal(model.predict_proba(stored), model.predict_proba(whole))
    assert stored.index["time"].tolist() == whole.index["time"].tolist()
    assert list((tmp_path / "scratch").iterdir())
    del stored
    gc.collect()
    assert not list((tmp_path / "scratch").iterdir())


def test_the_commands_read_a_folder_like_one_table_and_keep_its_order(run_pulse, tmp_path, monkeypatch):
    frame = mixed_log().sample(frac=1, random_state=0)
    in_files(frame, tmp_path / "log")
    frame.to_csv("log.csv", index=False)
    options = ["--target", "y", "--horizon", "4", "--episode", "case", "--time", "time", "--save", "model"]
    expected = run_pulse("discover", "log.csv", *options)[1], run_pulse("predict", "model", "log.csv")[1]
    monkeypatch.setattr(files, "MAX_CELLS_IN_MEMORY", 1_000)
    status, out, err = run_pulse("discover", "log", *options)
    assert (status, out) == (0, expected[0])
    predicted = run_pulse("predict", "model", "log")[1]
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(text)) for text in (predicted, expected[1])), rtol=1e-12)
    assert "reading 4 columns: 100%" in err
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_partitioned_folder_has_its_keys_as_columns_and_no_unfinished_copies(in_memory, tmp_path):
    frame = pd.DataFrame({"t": [3, 2, 1, 0], "word": ["a b", "c", "c", "c"], "y": [0, 1, 0, 0]})
    duckdb.from_df(frame).write_parquet(str(tmp_path / "log"), partition_by=["word"])
    (tmp_path / "log" / "_temporary").mkdir()
    write_parquet(frame, tmp_path / "log" / "_temporary" / "0.parquet")
    for path in (tmp_path / "log", tmp_path / "log" / "*" / "*.parquet"):
        log = pulse.History.read(path, time="t", in_memory=in_memory)
        holds = pulse.Basis(log, 1).evaluate([[("word", 1, "c"), ("y", 1, 1)]]).toarray()
        assert (log.index["t"].tolist(), holds.ravel().tolist()) == ([3, 2, 1, 0], [1, 0, 0, 0])


@pytest.mark.parametrize("in_memory", [True, False])
def test_whole_numbers_may_be_floats_in_some_files(in_memory, tmp_path):
    frame = pd.DataFrame({"case": 1, "count": np.arange(3_000) // 10})
    write_parquet(frame[:2_500], tmp_path / "1.parquet")
    write_parquet(frame[2_500:].astype(float), tmp_path / "2.parquet.gzip")
    log = pulse.History.read(tmp_path, episode="case", in_memory=in_memory)
    assert log.n_episodes == 1
    assert [value.right for name, _, value in pulse.Basis(log, 1) if name == "count"] == [60, 120, 180, 240, np.inf]


def test_an_array_that_is_passed_on_is_not_written_again():
    workers = scratch.ScratchWorkers(1)
    first = workers.hold([np.arange(100)])
    ((same, doubled),) = workers.hold_map(lambda numbers: (numbers[10:], 2 * numbers), first)
    assert np.shares_memory(same, first[0])
    del first
    gc.collect()
    np.testing.assert_array_equal(2 * same, doubled[10:])


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    stored = pulse.History.read(in_files(mixed_log()[["word", "y"]], tmp_path / "log"), in_memory=False)
    monkeypatch.setattr(scratch.tempfile, "TemporaryFile", full)
    with pytest.raises(OSError, match=r"no room for scratch files in .*TMPDIR"):
        pulse.CRF("y", 2).fit(stored)


@pytest.mark.parametrize("in_memory", [True, False])
def test_files_that_disagree_are_named(in_memory, tmp_path):
    write_parquet(pd.DataFrame({"a": [1] * 3_000, "y": 0}), tmp_path / "1.parquet")
    for other, message in [
        ({"a": ["x"], "y": 0}, "numbers in .*, but text in"),
        ({"b": [1], "y": 0}, "2.parquet has the columns"),
    ]:
        write_parquet(pd.DataFrame(other), tmp_path / "2.parquet")
        with pytest.raises(ValueError, match=message):
            pulse.CRF("y", 1).fit(pulse.History.read(tmp_path, in_memory=in_memory))
    with pytest.raises(FileNotFoundError, match="no Parquet file"):
        pulse.History.read(tmp_path / "*.csv")


class Interrupting(pulse.AllLags):
    """Stops a fit once it has written a round."""

    def __init__(self, path):
        vars(self)["path"] = path

    def expand(self, kept, basis):
        if self.path.exists():
            raise KeyboardInterrupt
        return super().expand(kept, basis)


def test_an_interrupted_fit_goes_on_from_its_last_round(tmp_path, capsys):
    frame = mixed_log()[["word", "level", "y"]]
    log = pulse.History(frame)
    path = tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        pulse.CRF("y", 4, expansion=Interrupting(path)).fit(log, checkpoint=path)
    with pytest.raises(ValueError, match="a fit with another horizon"):
        pulse.CRF("y", 3).fit(log, checkpoint=path)
    for other in (frame.assign(more=1), frame.assign(level=2 * frame["level"]), frame.replace("on", "up")):
        with pytest.raises(ValueError, match="a fit with another log"):
            pulse.CRF("y", 4).fit(pulse.History(other), checkpoint=path)
    write_parquet(frame, tmp_path / "log.parquet")
    stored = pulse.History.read(tmp_path / "log.parquet", in_memory=False)
    whole = pulse.CRF("y", 4).fit(log)
    resumed = pulse.CRF("y", 4, verbose=True).fit(stored, checkpoint=path)
    assert "resuming from" in capsys.readouterr().err
    assert sum(each.n_candidates for each in resumed.rounds_) < sum(each.n_candidates for each in whole.rounds_)
    assert [rule.conditions for rule in resumed.features_] == [rule.conditions for rule in whole.features_]
    assert resumed.rounds_[-1].objective == pytest.approx(whole.rounds_[-1].objective, rel=1e-6)
    assert not path.exists()


@given(st.integers(1, 600), st.sets(st.integers(1, 599), max_size=20))
def test_a_sum_has_one_order_however_its_terms_are_shared_out(count, cuts):
    terms = level = list(np.random.default_rng(count).normal(size=(count, 20)))
    while len(level) > 1:
        level = [sum(level[first : first + sums.FAN_IN]) for first in range(0, len(level), sums.FAN_IN)]
    np.testing.assert_array_equal(sums.tree_sum(term.copy() for term in terms), level[0])
    bounds = [0, *sorted(cut for cut in cuts if cut < count), count]
    shares = [sums.subtotals(map(np.copy, terms[first:stop]), first) for first, stop in pairwise(bounds)]
    halves = [sums.joined(chain(*some)) for some in (shares[:3], shares[3:])]
    np.testing.assert_array_equal(sums.completed(sums.joined(chain(*halves))), level[0])
