"""XES logs."""

import gzip

import pandas as pd
import pytest

import pulse
from pulse._data.history import source_of


def trace(name, age, events):
    return (
        f'<trace><string key="concept:name" value="{name}"/><int key="age" value="{age}"/>'
        + "".join(
            f'<event><string key="concept:name" value="{activity}"/>{more}'
            f'<date key="time:timestamp" value="2024-01-01T{hour:02}:00:00+01:00"/></event>'
            for hour, (activity, more) in enumerate(events, start=1)
        )
        + "</trace>"
    )


def document(traces):
    return f'<?xml version="1.0"?>\n<log xmlns="http://www.xes-standard.org/">{"".join(traces)}</log>'.encode()


EVENTS = [("open", '<int key="cost" value="3"/><boolean key="urgent" value="true"/>'), ("close", "")]
LOG = document([trace("007", 30, EVENTS), trace("008", 40, EVENTS[1:])])


@pytest.mark.parametrize("name", ["log.xes", "log.xes.gz"])
def test_traces_are_episodes_with_their_attributes(name, tmp_path):
    (tmp_path / name).write_bytes(gzip.compress(LOG) if name.endswith(".gz") else LOG)
    history = pulse.History.read(tmp_path / name)
    source = source_of(history)
    assert history.index["case:concept:name"].tolist() == ["007", "007", "008"]
    assert history.index["time:timestamp"].dt.hour.tolist() == [0, 1, 0]
    assert source.schema.attributes == ("case:age",)
    counts = {name: column.symbol_counts() for name, column in source.columns.items()}
    assert repr(counts) == repr(
        {"concept:name": {"close": 2, "open": 1}, "cost": {3: 1}, "urgent": {True: 1}, "case:age": {30: 2, 40: 1}}
    )


def test_columns_episodes_and_further_tables_can_be_chosen(tmp_path):
    path = tmp_path / "log.xes"
    path.write_bytes(LOG)
    (tmp_path / "more.xes").write_bytes(document([trace("009", 50, EVENTS)]))
    assert list(pulse.History.read(path, ["concept:name"]).kinds) == ["concept:name"]
    by_activity = pulse.History.read(path, episode="concept:name")
    assert "case:age" in by_activity.kinds
    assert source_of(by_activity).schema.attributes == ()
    sites = pd.DataFrame({"case:concept:name": ["007", "008", "009"], "site": ["a", "b", "b"]})
    columns = source_of(pulse.History.read([path, tmp_path / "more.xes"], attributes=sites)).columns
    assert columns["case:age"].symbol_counts() == {30: 2, 40: 1, 50: 2}
    assert columns["site"].symbol_counts() == {"a": 2, "b": 3}


def test_the_commands_need_no_episode_or_time(run_pulse, tmp_path):
    (tmp_path / "log.xes").write_bytes(document(trace(number, 30, EVENTS * 3) for number in range(50)))
    options = ["--target", "concept:name", "--horizon", "1", "--columns", "case:age", "--save", "model"]
    status, out, err = run_pulse("discover", "log.xes", *options)
    assert status == 0
    assert "Read 300 rows in 50 episodes" in err
    assert "concept:name = open (1 step earlier)" in out
    lines = run_pulse("predict", "model", "log.xes")[1].splitlines()
    assert len(lines) == 301
    assert lines[0].startswith("case:concept:name,time:timestamp,P(concept:name=close)")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.xes", b""),
        ("table.xes", b"a,b\n1,2\n"),
        ("page.xes", b"<html></html>"),
        ("no-events.xes", document([])),
        ("cut.xes", LOG[:200]),
        ("cut-between-traces.xes", LOG[: LOG.rindex(b"<trace>")]),
        ("cut.xes.gz", gzip.compress(LOG, mtime=0)[:100]),
        ("plain.xes.gz", LOG),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_and_rust_prints_nothing(name, content, tmp_path, capfd):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=name):
        pulse.History.read(tmp_path / name)
    assert capfd.readouterr() == ("", "")


def test_a_packed_log_with_a_name_in_capitals_is_not_called_damaged(tmp_path):
    (tmp_path / "LOG.XES.GZ").write_bytes(gzip.compress(LOG))
    with pytest.raises(ValueError, match="in lower case"):
        pulse.History.read(tmp_path / "LOG.XES.GZ")
