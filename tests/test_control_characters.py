"""Users' text stays text in every output."""

import io
import json
import sys
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pulse
import swar
from swar._io.csv_output import csv_text, write_csv
from swar._selection.recipes import NAMED_RECIPES

ODD = "\x1b]0;\x07\r=\n\b\x7f\x9b\u202e<i>"
SPELT = r"\x1b]0;\x07\r=\n\x08\x7f\x9b\u202e<i>"


def assert_plain(*texts):
    for text in texts:
        assert {character for character in text if not character.isprintable()} <= {"\n"}


def assert_plain_picture(path):
    ElementTree.parse(path)
    assert_plain(Path(path).read_bytes().decode())


def read_csv(text):
    return pd.read_csv(io.StringIO(text, newline=""))


@pytest.fixture
def log():
    """Every name and value is odd. A failure mostly follows an alarm."""
    rng = np.random.default_rng(0)
    alarm = rng.random(1_200) < 0.2
    fails = np.roll(alarm, 1) & (rng.random(1_200) < 0.8)
    events = np.where(fails, "fail", np.where(alarm, "alarm", "idle"))
    columns = {"unit": [f"u{ODD}{row // 200}" for row in range(1_200)], "event": [event + ODD for event in events]}
    return pd.DataFrame({name + ODD: values for name, values in columns.items()}).assign(time=np.arange(1_200) % 200)


def test_swar_select(run_swar, monkeypatch):
    monkeypatch.setitem(NAMED_RECIPES, "fast", swar.FastRecipe(steps=40))
    x = np.random.default_rng(0).normal(size=200)
    table = {f"x{ODD}": x, f"id{ODD}": [f"{ODD}{row}" for row in range(200)], f"y{ODD}": np.where(x > 0, ODD, "no")}
    pd.DataFrame(table).to_json("t.jsonl", orient="records", lines=True)
    with warnings.catch_warnings(action="always", category=UserWarning):
        status, out, err = run_swar("select", "t.jsonl", "--target", f"y{ODD}", "--plot", "m.svg", "--masks", "m.csv")
    assert status == 0
    assert_plain(out, err)
    assert f"Explaining y{SPELT}" in out and f" x{SPELT[:20]}" in out and f"id{SPELT}" in err
    assert_plain_picture("m.svg")
    assert list(pd.read_csv("m.csv")) == [f"x{ODD}", f"id{ODD}"]


def test_pulses_commands(run_pulse, log, monkeypatch):
    file = f"log{ODD}.jsonl"
    log.to_json(file, orient="records", lines=True)
    layout = [file, "--episode", f"unit{ODD}", "--time", "time", "--horizon", "2"]
    outputs = ["--save", "model", "--plot", f"rules{ODD}.svg", "--report", "page.html"]
    for command in (
        ["discover", *layout, "--target", f"event{ODD}", "--test-from", "150", *outputs],
        ["graph", *layout, "--plot", "graph.svg"],
        ["forecast", "model", file, "--out", "risks.csv"],
    ):
        status, out, err = run_pulse(*command)
        assert status == 0 and f"alarm{SPELT}" in out, err
        assert_plain(out, err)
    assert_plain_picture(f"rules{ODD}.svg")
    assert_plain_picture("graph.svg")
    page = Path("page.html").read_bytes().decode()
    assert_plain(page)
    assert "&lt;i&gt;" in page and "u202e<i>" not in page

    units = set(log[f"unit{ODD}"])
    assert set(pd.read_csv("risks.csv")[f"unit{ODD}"]) == units
    as_json = run_pulse("forecast", "model", file, "--json")[1]
    assert_plain(as_json)
    assert {each["episode"] for each in json.loads(as_json)["episodes"]} == units

    assert set(read_csv(run_pulse("predict", "model", file)[1])[f"unit{ODD}"]) == units
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    on_terminal = run_pulse("predict", "model", file)[1]
    assert_plain(on_terminal)
    assert f"u{SPELT}0" in on_terminal


@pytest.mark.parametrize(
    "arguments",
    [
        ["select", f"t{ODD}.csv", "--target", "y"],
        ["select", "t.csv", ODD, "--target", "y"],
        ["select", "--\x1b\u202e"],
        ["--\x1b\u202e"],
        ["actions", f"Env{ODD}-v0"],
    ],
    ids=["file", "extra argument", "option", "option before the command", "environment"],
)
def test_errors(arguments, run_swar):
    status, out, err = run_swar(*arguments)
    assert status in (1, 2) and r"\u202e" in err
    assert_plain(out, err)


def test_progress_in_python(capsys):
    rng = np.random.default_rng(0)
    times = pd.to_datetime(rng.integers(1, 100, 300).cumsum(), unit="s")
    readings = pd.DataFrame({f"x{ODD}": rng.normal(size=300), "time": times})
    pulse.graph(pulse.History(readings, time="time"), "2min", verbose=True)
    progress = capsys.readouterr().err
    assert f"x{SPELT}" in progress
    assert_plain(progress)


def test_a_carriage_return_starts_no_row(tmp_path):
    frame = pd.DataFrame({"note": ["a\r=1+1", "b"], "n": [0.5, np.nan]})
    write_csv(frame, tmp_path / "out.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), frame)
    pd.testing.assert_frame_equal(read_csv(csv_text(frame)), frame)
