"""Several tables as one log, attributes, and times that are numbers."""

import io
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._data.frames import chunk_from_frame
from pulse._data.history import source_of
from pulse._data.source import whole_log
from pulse._data.stacking import stacked
from tests.pulse.logs import write_parquet

ERRORS = {"id": [2, 1], "t": [5, 3], "code": [2**53 + 1, 7], "bad": [True, False]}
REPAIRS = {"ID": [1, 1], " T": [3, 1], "part": ["fan", "belt"]}
MACHINES = {"id": [9, 2, 1], "model": ["z", "b", "a"], "age": [1, 4, 18]}


def values(history):
    """Each channel's labels, in order of episode and time."""
    columns = whole_log(source_of(history)).columns
    return {name: [[*each.symbols.labels, None][code] for code in each.symbols.codes] for name, each in columns.items()}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, table):
        if name.endswith(".parquet"):
            write_parquet(table, name)
        else:
            pd.DataFrame(table).to_csv(name, index=False)
        return name

    return save


@pytest.mark.parametrize("form", ["mapping", "object", "category", "csv", "parquet"])
def test_tables_are_one_log_with_their_values_as_written(form, saved):
    tables = [ERRORS, REPAIRS, {"id": [2], "t": [4], "Code": [8]}]
    if form in ("csv", "parquet"):
        history = pulse.History.read([saved(f"{n}.{form}", each) for n, each in enumerate(tables)], None, "id", "t")
    else:
        history = pulse.History(
            [each if form == "mapping" else pd.DataFrame(each).astype(form) for each in tables], "id", "t"
        )
    expected = {
        "code": [None, 7, None, 8, 2**53 + 1],
        "bad": [None, False, None, None, True],
        "part": ["belt", None, "fan", None, None],
    }
    assert repr(values(history)) == repr(expected)  # unlike ==, this tells 7 from 7.0
    assert history.index["t"].tolist() == [5, 3, 3, 1, 4]
    assert source_of(history).schema.several_tables


def test_a_list_of_one_table_is_that_table(saved):
    for history in (pulse.History([ERRORS]), pulse.History.read([saved("errors.csv", ERRORS)])):
        assert values(history) == ERRORS
        assert source_of(history).schema == source_of(pulse.History(ERRORS)).schema


def test_a_frame_without_rows_adds_a_channel_without_values():
    history = pulse.History([ERRORS, pd.DataFrame(columns=["id", "t", "part"])], "id", "t")
    assert values(history) == {"code": [7, 2**53 + 1], "bad": [False, True], "part": [None, None]}


def test_names_in_arguments_may_be_of_any_table(saved):
    paths = [saved("errors.csv", ERRORS), saved("repairs.csv", REPAIRS)]
    options = {"episode": "id", "time": "t", "attributes": saved("machines.csv", MACHINES)}
    history = pulse.History.read(paths, ["CODE", "age"], text=["code"], kinds={"age": "numeric"}, **options)
    assert history.kinds == {"code": "symbol", "age": "numeric"}
    assert values(history)["code"] == [None, "7", None, str(2**53 + 1)]
    assert list(pulse.History.read(paths, ["part"], **options).kinds) == ["part", "model", "age"]


@pytest.mark.parametrize(("settling", "month"), [("13/01/2024", 2), ("01/13/2024", 1)])
def test_each_table_spells_its_own_times_and_one_settles_the_order_of_day_and_month(settling, month):
    tables = [{"t": [time], "x": [1]} for time in ("01/02/2024 10:00", "2024-03-04T00:00:00Z", settling)]
    times = pulse.History(tables, time="t").index["t"]
    assert times.dt.month.tolist() == [month, 3, 1]
    assert times.dt.hour.tolist() == [10, 0, 0]


@pytest.mark.parametrize("others", [["2024-01-13"], ["13 Jan 2024"], ["01/01/2024"], ["13/01/2024", "01/13/2024"]])
def test_an_order_that_no_table_settles_is_not_guessed(others):
    with pytest.raises(ValueError, match=r"Table 1 of .*day or month first"):
        pulse.History([{"t": [time], "x": [1]} for time in ("01/02/2024", *others)], time="t")


@pytest.mark.parametrize("step", [None, 2])
def test_attributes_hold_on_every_row_of_their_episode(step):
    history = pulse.History([ERRORS, REPAIRS], "id", "t", step=step, attributes=MACHINES)
    assert values(history)["model"] == ["a", "a", "a", "b"]
    assert values(history)["age"] == [18, 18, 18, 4]
    assert source_of(history).schema.attributes == ("model", "age")
    assert source_of(history).columns["model"].symbol_counts() == {"a": 3, "b": 1}


def test_attributes_are_judged_before_they_are_repeated():
    ids = np.arange(40)
    attributes = {"id": ids, "serial": [f"s{each}" for each in ids], "size": ids / 7, "rate": ids % 2 / 2}
    history = pulse.History({"id": np.repeat(ids, 5)}, "id", attributes=attributes)
    assert history.kinds == {"serial": "identifier", "size": "numeric", "rate": "symbol"}
    np.testing.assert_array_equal(source_of(history).columns["size"].numbers(), np.repeat(ids / 7, 5))


def test_episodes_without_attributes_get_one_warning_and_no_values():
    with pytest.warns(UserWarning, match="lack 1 of the 2 episodes, such as 2") as caught:
        history = pulse.History(ERRORS, "id", attributes={"id": [1], "age": [3], "new": [True]})
    assert len(caught) == 1
    assert repr([values(history)["age"], values(history)["new"]]) == "[[3, None], [True, None]]"


@pytest.mark.parametrize("ids", [[2, 1], [2.0, 1.0], ["2", "1"]])
def test_a_frame_of_attributes_serves_files(ids, saved):
    history = pulse.History.read(saved("log.csv", ERRORS), episode="id", attributes={"id": ids, "model": ["b", "a"]})
    assert values(history)["model"] == ["a", "b"]


def test_a_plain_frame_fits_the_schema_of_such_a_log():
    schema = source_of(pulse.History([ERRORS, REPAIRS], "id", "t", attributes=MACHINES, time_unit="D")).schema
    chunk = chunk_from_frame(*stacked([("", {"id": [1], "t": [2], "Model": ["a"]})], schema), {})
    assert chunk.schema == replace(schema, attributes=("Model",))
    assert chunk.timeline.index["t"].tolist() == [pd.Timestamp("1970-01-03")]


def test_histories_that_joining_would_change_are_refused():
    for history in (pulse.History(ERRORS, "id", attributes=MACHINES), pulse.History([ERRORS, REPAIRS], "id", "t")):
        with pytest.raises(ValueError, match="cannot be joined"):
            pulse.History.concat([history])


@pytest.mark.parametrize("unit", ["D", "h", "min", "s", "ms", "us", "ns"])
def test_numbers_become_timestamps(unit):
    history = pulse.History({"t": [-3, 20_001], "x": [0, 1]}, time="t", time_unit=unit)
    assert history.index["t"].tolist() == [pd.Timestamp(0) + pd.Timedelta(count, unit) for count in (-3, 20_001)]
    assert source_of(history).schema.time_unit == unit


def test_fractions_fall_in_their_own_steps_and_timestamps_ignore_the_unit():
    tables = [{"t": 1_700_000_000 + np.arange(9) / 10, "x": range(9)}, {"t": [pd.Timestamp("2023-11-14 22:13:21")]}]
    history = pulse.History(tables, time="t", step="100ms", time_unit="s")
    assert whole_log(source_of(history)).timeline.event_steps.tolist() == [*range(9), 10]


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([], {}, "no tables"),
        ([ERRORS, REPAIRS], {"time": None}, "Several tables need a time"),
        ([ERRORS, {"t": [1]}], {}, "Table 2 of 2: There is no column 'id'"),
        ([{"id": [1]}, ERRORS], {}, "Table 1 of 2: There is no column 't'"),
        ([ERRORS, {"id": [1, None], "t": [1, 2]}], {}, "Table 2 of 2: .* no value in data row 2"),
        ([ERRORS, {"id": ["1"], "t": [1]}], {}, "'id' holds numbers in Table 1 of 2, but text in Table 2 of 2"),
        ([ERRORS, {"id": [1], "t": ["2024-01-01"]}], {}, "timestamps in Table 2 of 2.*--time-unit"),
        ([ERRORS, {"id": [1], "t": [1], "bad": [1]}], {}, "'bad' holds booleans in Table 1 of 2, but numbers"),
        (ERRORS, {"attributes": {"id": ["1"], "a": [1]}}, "numbers in the log, but text in the attributes"),
        (ERRORS, {"attributes": {"id": [1, 1], "a": [1, 2]}}, "attributes: Episode 1 has more than one row"),
        (ERRORS, {"attributes": {"a": [1]}}, "attributes: There is no column 'id'"),
        (ERRORS, {"attributes": {"id": [1], "Code": [1]}}, "attributes: Column 'Code' is also a column of the log"),
        (ERRORS, {"attributes": MACHINES, "episode": None}, "--episode"),
        (ERRORS, {"step": "1h"}, r"--time-unit \(time_unit=\)"),
        (ERRORS, {"time_unit": "weeks"}, "must be one of"),
        ({"id": [1], "t": [1_700_000_000_000], "x": [1]}, {"time_unit": "s"}, "too far from 1970"),
    ],
)
def test_bad_frames_are_named(tables, options, message):
    with pytest.raises(ValueError, match=f"(?i){message}"):
        pulse.History(tables, **{"episode": "id", "time": "t"} | options)


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize(
    ("other", "attributes", "message"),
    [
        ({"t": [1]}, None, "b.parquet: There is no column 'id'"),
        ({"id": [1]}, None, "b.parquet: There is no column 't'"),
        ({"id": [1, 1], "t": [1, None], "part": "fan"}, None, "b.parquet: .* no value in data row 2"),
        ({"id": [1.0], "t": [1]}, None, "'id' holds .* in a.parquet, but floats in b.parquet"),
        ({"id": [1], "t": [pd.Timestamp("2024-01-01")]}, None, "timestamps in b.parquet.*--time-unit"),
        ({"id": [1], "t": [1], "code": ["x"]}, None, "'code' holds numbers in a.parquet, but text in b.parquet"),
        (REPAIRS, {"id": [1, 1], "a": [1, 2]}, "c.csv: Episode '1' has more than one row"),
        (REPAIRS, {"a": [1]}, "c.csv: There is no column 'id'"),
        (REPAIRS, {"id": [1], "part": [1]}, "c.csv: Column 'part' is also a column of the log"),
    ],
)
def test_bad_files_are_named(other, attributes, message, in_memory, saved):
    paths = [saved("a.parquet", ERRORS), saved("b.parquet", other)]
    attributes = attributes and saved("c.csv", attributes)
    with pytest.raises(ValueError, match=message):
        repr(pulse.History.read(paths, episode="id", time="t", attributes=attributes, in_memory=in_memory))


def test_ids_that_one_file_writes_as_floats_are_not_taken_for_other_episodes(saved):
    paths = [saved("a.csv", ERRORS), saved("b.csv", {"id": [1.0], "t": [1]})]
    with pytest.raises(ValueError, match=r"'1.0' in b.csv, but '1' in a.csv"):
        pulse.History.read(paths, episode="id", time="t")


@pytest.fixture
def fleet(saved):
    """Machines of model "old" fail far more often."""
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(20), 50)
    seconds = np.tile(np.arange(50) * 60, 20)
    fails = rng.random(1_000) < np.where(ids % 2, 0.8, 0.1)
    saved("states.csv", {"id": ids, "t": seconds, "state": np.where(fails, "down", "up")})
    saved("notes.csv", {"id": ids[::7], "t": seconds[::7], "note": "checked"})
    saved("machines.csv", {"id": range(20), "model": ["new", "old"] * 10})
    keys = ["--episode", "id", "--time", "t", "--time-unit", "s", "--step", "1min", "--attributes", "machines.csv"]
    return ["discover", "states.csv", "notes.csv", *keys, "--target", "state=down", "--no-holdout"]


def test_the_commands_read_several_tables_and_attributes(fleet, run_pulse):
    status, out, err = run_pulse(*fleet, "--horizon", "2", "--save", "model")
    assert status == 0
    assert "Read 1,143 rows from 2 tables in 20 episodes, on 1,000 steps of 1 min." in err
    assert "model  attribute, 2 symbols" in err
    assert "model = " in out

    status, out, _ = run_pulse("predict", "model", "states.csv", "notes.csv", "--attributes", "machines.csv")
    chances = pd.read_csv(io.StringIO(out))
    assert chances["t"][1] == "1970-01-01 00:01:00"
    assert chances.groupby(chances["id"] % 2)["P(state=down)"].median().tolist() == pytest.approx([0.1, 0.8], abs=0.06)
    status, _, err = run_pulse("predict", "model", "states.csv", "notes.csv")
    assert (status, err.count("\n")) == (1, 1)
    assert "'model'" in err
    assert "--attributes" in err


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--horizon", "12"], {"horizon": 12, "exclude": ()}),
        (["--horizon", "60D", "--exclude", "a", "--exclude", "b"], {"horizon": "60D", "exclude": ["a", "b"]}),
    ],
)
def test_the_horizon_and_exclusions_reach_the_model(options, expected, fleet, run_pulse, monkeypatch):
    passed = {}

    def record(**settings):
        passed.update(settings)
        raise ValueError("That is far enough.")

    monkeypatch.setattr(import_module("pulse._cli.discover"), "CRF", record)
    run_pulse(*fleet, *options)
    assert {name: passed.get(name) for name in expected} == expected


@pytest.mark.parametrize("path", ["notes.csv", "machines.csv"])
def test_no_table_is_overwritten(path, fleet, run_pulse):
    before = Path(path).read_bytes()
    assert run_pulse(*fleet, "--horizon", "2", "--save", path)[0] == 1
    assert Path(path).read_bytes() == before
