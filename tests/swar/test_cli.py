import json
import re

import numpy as np
import pandas as pd
import pytest

import swar
from swar._selection.recipes import NAMED_RECIPES


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setitem(NAMED_RECIPES, "fast", swar.FastRecipe(steps=40))
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((200, 3)).round(3), columns=["a", "b", "c"])
    return frame.assign(y=np.where(frame["a"] > 0, "yes", "no"))


def select(run_swar, *arguments):
    status, out, _ = run_swar("select", "t.csv", "--json", *arguments)
    assert status == 0
    return json.loads(out)


def test_demo(run_swar, tmp_path):
    status, out, err = run_swar("demo", "--plot", "demo.svg")
    assert status == 0
    assert re.search(r"X1, X2, X11 *\n", out)
    assert re.search(r"X3, X4, X5, X6, X11 *\n", out)
    assert "Training the selector" in err
    assert "7 of 100 columns" in (tmp_path / "demo.svg").read_text()


def test_select_reports_and_writes_everything(run_swar, orders, tmp_path):
    X, hours, truth = orders
    X = X.rename(columns={"wait": "=[bold]wait$_$"})
    X.assign(hours=hours.mask(np.arange(len(X)) < 5)).to_csv("t.csv", index=False)
    status, out, err = run_swar(
        "select", "t.csv", "--target", "HOURS", "--masks", "m.csv", "--plot", "m.png", "--save", "m.swar"
    )

    assert status == 0
    assert "Rows with no target: 5" in err
    assert re.search(rf"distance +{truth[:, 0].mean():.1%}", out)
    assert "Never selected: price, payment, items" in out
    assert re.search(rf"{truth[:, 3].sum()} +mode, =\[bold\]wait\$_\$", out)
    assert re.search(r"All 6 +gradient boosting +0\.9\d+\s+The 3 selected +gradient boosting +0\.9", out)
    written = pd.read_csv("m.csv")
    assert written.columns[3] == "'=[bold]wait$_$"
    np.testing.assert_array_equal(written, truth)
    np.testing.assert_array_equal(swar.load("m.swar").select(X), truth)
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")


def test_json_is_the_same_for_a_file_saved_another_way(run_swar, small):
    small.to_csv("t.csv", index=False)
    result = select(run_swar, "--target", "y")
    assert result["task"] == "classification"
    assert result["selection_rates"] == {"a": 1, "b": 0, "c": 0}
    assert result["commonest_masks"] == [{"columns": ["a"], "rows": 200, "share": 1}]
    assert result["scores"]["selected_values"] > 0.9 > 0.7 > result["scores"]["no_columns"]

    small.to_csv("t.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    assert select(run_swar, "--target", "y", "--decimal", ",") == result


@pytest.mark.parametrize(
    ("target", "options", "task", "selected"),
    [
        (lambda a: (a > 0).astype(int).mask(a.index == 0), [], "classification", ["a"]),
        (lambda a: (a > 0).astype("boolean").mask(a.index == 0), [], "classification", ["a"]),
        (lambda a: (a > 0) + 0.5, [], "classification", ["a"]),
        (lambda a: a.round(), ["--task", "regression"], "regression", ["a"]),
        (lambda a: (10 * a).round(), [], "regression", ["a"]),
        (lambda a: a, ["--target", "b", "--ignore", "C"], "regression", ["a"]),
        (lambda a: a > 0, ["--ignore", "a"], "classification", []),
    ],
)
def test_the_task_follows_the_target(run_swar, small, target, options, task, selected):
    small.assign(y=target(small["a"])).to_csv("t.csv", index=False)
    result = select(run_swar, "--target", "y", *options)
    assert (result["task"], result["selected"]) == (task, selected)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y %H:%M", "%d %b %Y", "%d/%m/%y"])
def test_dates_keep_their_order(run_swar, small, spelling):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta((400 * small["a"]).round(), "D")
    small.assign(a=days.dt.strftime(spelling).mask(small.index == 5)).to_csv("t.csv", index=False)
    result = select(run_swar, "--target", "y", *(["--time-format", spelling] if "%y" in spelling else []))
    assert result["selected"] == ["a"]
    assert result["scores"]["selected_values"] > 0.9


def test_nothing_found_is_said_in_words(run_swar, small):
    small.to_csv("t.csv", index=False)
    assert "No column tells more" in run_swar("select", "t.csv", "--target", "c")[1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, ["--target", "z"], "no column 'z'. The columns are 'a', 'b', 'c', 'y'"),
        (None, ["--target", "a"], "'y' is not numeric"),
        (None, ["--task", "regression"], "'y' is not numeric"),
        (None, ["--masks", "t.csv"], "would replace another file"),
        (None, ["--masks", "no/m.csv"], "does not exist"),
        (None, ["--plot", "m.bmp"], "end its name in .png"),
        (None, ["--ignore", "a", "--ignore", "b", "--ignore", "c"], "No column is left"),
        (lambda t: t.assign(b="01/02/2024"), [], "day or month first"),
        (lambda t: t.assign(b=["soon", *199 * ["2024-01-02"]]), [], "'b' holds 'soon', which is no time"),
        (lambda t: t.head(5), [], "at least 20 rows"),
        (lambda t: t.assign(y=1), [], "one value on every row"),
        (lambda t: t.assign(y=[f"id{i}" for i in range(200)]), [], "200 different values"),
        (lambda t: t.assign(y=t["a"].mask(t.index == 3, np.inf)), [], "'y' contains infinity"),
        (lambda t: t.assign(b=t["b"].mask(t.index == 3, np.inf)), [], "'b' contains infinity"),
        (
            lambda t: t.assign(b=t["b"].astype(object).mask(t.index == 7, "oops")),
            [],
            "'b' holds numbers, but also 'oops'",
        ),
    ],
)
def test_a_mistake_is_one_line(run_swar, small, tmp_path, change, options, message):
    (change(small) if change else small).to_csv("t.csv", index=False)
    status, out, err = run_swar("select", "t.csv", "--target", "y", *options)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
