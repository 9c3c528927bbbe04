import json
import re

import numpy as np
import pandas as pd
import pytest

import swar
from swar._io.names import match_column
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
    assert re.search(r"% +X11 < .*\s+→ X1, X2 *\n", out)
    assert re.search(r"% +X11 ≥ .*\s+→ X3, X4, X5, X6 *\n", out)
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
    assert re.search(r"[4-6] +price +- ", out)
    assert re.search(r"% +mode .*\s+→ =\[bold\]wait\$_\$", out)
    assert "loses much" not in err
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


def test_a_budget_that_loses_much_is_warned_of(run_swar, small):
    small.assign(y=small["a"] + 0.8 * small["b"] > 0, twin=2 * small["a"]).to_csv("t.csv", index=False)
    options = ["--target", "y", "--n-features", "1", "--stability", "2"]
    result = select(run_swar, *options)
    assert len(result["selected"]) == 1 and result["loses_much"]
    assert result["auc"]["no_columns"] == 0.5 and result["auc"]["all_columns"] > 0.95
    assert [entry["rank"] for entry in result["ranking"]] == [1, 2, 3, 4]
    assert sum(entry["stability"] for entry in result["ranking"]) == pytest.approx(1)
    assert [{copy["column"], copy["copy"]} for copy in result["copies"]] == [{"a", "twin"}]

    _, out, err = run_swar("select", "t.csv", *options)
    assert "Stability" in out and "near-copy" in out and re.search("AUC +Accuracy", out)
    assert "Warning: The selection loses much: AUC is" in err


def test_auc_is_a_mean_over_the_held_out_classes(run_swar, small):
    small.assign(y=np.digitize(small["a"], [-0.5, 0.5])).to_csv("t.csv", index=False)
    result = select(run_swar, "--target", "y")
    assert result["metric"] == "accuracy" and result["auc"]["selected_columns"] > 0.95


def test_whole_groups_are_held_out(run_swar, small, monkeypatch):
    seen = {}
    fit = swar.InvaseClassifier.fit
    monkeypatch.setattr(swar.InvaseClassifier, "fit", lambda *data, **rest: seen.update(rest) or fit(*data, **rest))
    small.assign(person=[f"p{row % 20}" for row in range(200)]).to_csv("t.csv", index=False)
    result = select(run_swar, "--target", "y", "--groups", "person")
    assert "person" not in result["selection_rates"] and result["rows"]["held_out"] == 40
    assert np.unique(seen["groups"], return_counts=True)[1].tolist() == 16 * [10]


def test_rows_of_no_weight_are_neither_learnt_from_nor_scored(run_swar, small):
    counts = small.index % 2 == 0
    small.assign(y=np.where(counts, small["a"], 9 * small["b"]), w=counts * 3).to_csv("t.csv", index=False)
    result = select(run_swar, "--target", "y", "--weight", "w")
    assert result["selected"] == ["a"] and result["auc"] is None
    assert result["scores"]["selected_columns"] > 0.6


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
        (None, ["--n-features", "4"], "only 3 columns"),
        (None, ["--weight", "b"], "The weight 'b' holds '-"),
        (None, ["--groups", "y"], "only one of the target"),
        (lambda t: t.assign(b=0), ["--weight", "b"], "is 0 on all"),
        (lambda t: t.assign(b=t.index % 3), ["--groups", "b"], "at least 10 groups, but there are 3"),
        (lambda t: t.assign(b=t["b"].mask(t.index == 3)), ["--groups", "b"], "'b' is empty on 1 of"),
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


def test_a_misspelt_name_in_a_wide_table_lists_the_likeliest_first():
    names = [*(f"column {j}" for j in range(50)), "Sale_Price"]
    with pytest.raises(ValueError, match="The columns are 'Sale_Price', 'column"):
        match_column("SalePrice", names)
